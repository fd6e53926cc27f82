"""The example in docs/architecture.md: a new benchmark is one file and one row."""

import json
import re
import shutil
import subprocess

import driving
import pytest
from driving import ROOT, gpuvet, run

pytestmark = pytest.mark.slow


@pytest.fixture
def extended(tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "architecture.md").read_text()
    source, row = re.findall(r"(?s)```c\n(.*?)```", manual)
    shutil.copytree(
        ROOT,
        tmp_path,
        ignore=lambda folder, names: [
            name for name in names if folder == str(ROOT) and name.startswith(("build", "."))
        ],
        dirs_exist_ok=True,
    )
    (tmp_path / "build").mkdir()
    (tmp_path / "build" / "deps").symlink_to(ROOT / "build" / "deps")

    (tmp_path / "bench" / "cache.c").write_text(source)
    table = tmp_path / "bench" / "benchmarks.h"
    start = "#define CARD_BENCHMARKS(ROW)"
    table.write_text(table.read_text().replace(start, f"{start} {row.strip()}"))

    subprocess.run([tmp_path / "scripts" / "run", "--help"], check=True, timeout=900)
    monkeypatch.setattr(driving, "PROGRAM", tmp_path / "build" / "gpuvet")


def test_the_example_is_measured_shown_and_gated(extended, tmp_path):
    saved, slower = tmp_path / "saved.json", tmp_path / "slower.json"
    result = run("--simulate", "k80-2", "--only", "cache", "-o", saved)
    assert [(row["bench"], row["status"]) for row in result.rows()] == [("cache", "ok")] * 2
    for form in "text", "html", "markdown", "csv", "junit", "prometheus":
        assert "cache" in gpuvet("report", saved, "--format", form).stdout, form

    result.row([1])["value"] *= 0.8
    slower.write_text(json.dumps(result))
    assert run("--baseline", saved, slower, command="compare").errors() == [("regression", [1])]
