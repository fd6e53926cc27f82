"""Includes go the ways that docs/architecture.md says."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def parts_included_by(part):
    """Folders of harness/ count as parts of their own."""
    files = list((ROOT / part).rglob("*.[ch]")) + list((ROOT / part).rglob("*.cu"))
    assert files
    pattern = r'#include "(harness/\w+|\w+)/'
    return {
        (found, file.name)
        for file in files
        for found in re.findall(pattern, file.read_text())
        if found != part
    }


def parts_in_order():
    """The manual's list, from the top down."""
    manual = (ROOT / "docs" / "architecture.md").read_text()
    folders = re.findall(r"^\| `(\w+)` \|", manual, re.M)
    return [f"harness/{name}" for name in folders] + ["bench", "kernels", "common"]


def test_the_manual_lists_every_folder_of_the_harness():
    folders = {f"harness/{path.name}" for path in (ROOT / "harness").iterdir() if path.is_dir()}
    assert folders == set(parts_in_order()[:-3])


@pytest.mark.parametrize("part", parts_in_order())
def test_a_part_knows_nothing_above_it(part):
    order = parts_in_order()
    below = order[order.index(part) + 1 :]
    assert {each for each in parts_included_by(part) if each[0] not in below} == set()
