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


@pytest.mark.parametrize(
    ("part", "below"),
    [
        ("common", ""),
        ("kernels", ""),
        ("bench", "common kernels"),
        ("harness/base", "common bench"),
        ("harness/result", "common bench harness/base"),
        ("harness/supervisor", "common bench harness/base harness/result"),
    ],
)
def test_a_lower_part_knows_nothing_above_it(part, below):
    assert {each for each in parts_included_by(part) if each[0] not in below.split()} == set()
