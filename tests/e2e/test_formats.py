"""The schema, and the stored file of each format version. Those files are never made anew."""

import csv
import json
import sys

import pytest
import schema
from driving import ROOT, Result, gpuvet, run
from gate_driving import again, statuses
from stuck_jobs import reserved_port

FORMATS = ROOT / "tests" / "formats"
needs_jsonschema = pytest.mark.skipif(not schema.CAN_VALIDATE, reason="no jsonschema")


def stored(name):
    return Result(json.loads((FORMATS / name).read_text()))


def test_the_format_that_is_written_has_its_stored_files():
    version = run("--simulate", "k80-2", command="devices")["format"]
    names = {path.stem for path in FORMATS.iterdir()}
    assert names >= {f"{kind}-{version}" for kind in ("result", "plan", "timings", "node")}


def test_result_1_opens_whole(tmp_path):
    result, path = stored("result-1.json"), FORMATS / "result-1.json"
    assert json.loads(gpuvet("report", path, "--format", "json").stdout) == result
    (tmp_path / "later.json").write_text(json.dumps(again(result)))
    judged = run("--baseline", path, tmp_path / "later.json", command="compare")
    assert (judged["verdict"], statuses(judged)) == ("pass", {"same"})
    assert judged["comparison"]["compared"] == len(result.rows(status="ok"))
    assert run(path, "--batch", 256, command="split").shares() == result.shares()


def test_plan_1_opens_whole():
    plan, solved = stored("plan-1.json"), run(FORMATS / "plan-1.json", command="split")
    assert (solved["timings"], solved["options"]["batch"]) == (plan["timings"], 256)
    assert [share["samples"] for share in solved["split"]["shares"]] == [72, 184]


def test_a_profile_in_result_1_opens_whole():
    """It is of ResNet-50 on MPS shares of one H200."""
    result, path = stored("result-1-profile.json"), FORMATS / "result-1-profile.json"
    assert json.loads(gpuvet("report", path, "--format", "json").stdout) == result
    judged = run(path, "--batch", 256, command="profile")
    assert (judged.codes(), judged["profile"]["ranks"]) == (
        ["rank-slower-card"],
        result["profile"]["ranks"],
    )
    for each in judged, run(path, command="split"):
        assert [share["samples"] for share in each["split"]["shares"]] == [64, 192]


def test_timings_1_open_whole():
    path = FORMATS / "timings-1.csv"
    rows = run("--timings", path, "--batch", 256, command="split")["timings"]
    assert rows == stored("plan-1.json")["timings"]
    assert len(rows) == len(list(csv.DictReader(path.read_text().splitlines())))


def test_node_1_opens_whole():
    result, then = run("--simulate", FORMATS / "node-1.json", "--quick"), stored("result-1.json")
    for now, before in zip(result["devices"], then["devices"], strict=True):
        assert now.items() >= before.items()
    for row in then.rows(status="ok"):
        alike = {key: row.get(key) for key in ("bench", "variant", "metric", "bytes")}
        value = result.row(then.gpus(row), **alike)["value"]
        assert value == pytest.approx(row["value"], rel=0.02)


def test_the_tree_in_node_1_opens_whole():
    result = run("--simulate", FORMATS / "node-1-tree.json", "--only", "host")
    rates = [row["value"] for row in result.rows(bench="host", variant="to-gpu")]
    assert rates == pytest.approx([6.5, 13.17, 13.17], rel=0.03)


@needs_jsonschema
def test_the_schema_is_one_and_the_stored_results_keep_to_it():
    schema.validator().check_schema(schema.SCHEMA)
    for path in FORMATS / "result-1.json", FORMATS / "plan-1.json", *ROOT.glob("results/nvidia-*"):
        assert schema.violations(json.loads(path.read_text())) == []


@needs_jsonschema
def test_what_watch_saves_keeps_to_the_schema(tmp_path):
    options = ["--simulate", "k80-2", "--timeout", "0.5", "-o", tmp_path / "stall.json"]
    with reserved_port() as env:
        job = [sys.executable, "-c", "import time; time.sleep(60)"]
        assert gpuvet("watch", *options, "--", *job, env=env).returncode == 4
    assert schema.violations(json.loads((tmp_path / "stall.json").read_text())) == []


@needs_jsonschema
@pytest.mark.parametrize(
    "damage",
    [
        lambda r: r.update(verdict="fine"),
        lambda r: r.update(simulated="no"),
        lambda r: r.pop("devices"),
        lambda r: r["devices"][1].update(index="1"),
        lambda r: r["measurements"][5].update(status="good"),
        lambda r: r.rows(status="ok")[-1].update(value="92"),
        lambda r: r.rows(status="ok")[-1].update(value=-1.0),
        lambda r: r.rows(status="ok")[-1].pop("samples"),
        lambda r: r.rows(status="ok")[-1].update(status="hang"),
        lambda r: r["findings"][0].update(severity="fatal"),
        lambda r: r["findings"][0]["remedies"][0].update(tested=0),
        lambda r: r["split"]["shares"][0].update(samples=1.5),
        lambda r: r["comparison"]["figures"][3].update(status="worse"),
        lambda r: r["comparison"]["figures"][3].update(change=None),
    ],
)
def test_the_check_of_every_output_sees_one_wrong_field_among_known_rows(damage):
    result = stored("result-1.json")
    schema.hold_to_schema(result)
    damage(result)
    with pytest.raises(AssertionError):
        schema.hold_to_schema(result)
