"""`gpuvet report` on the saved results of many nodes."""

import copy
import json
import re
import xml.etree.ElementTree as ET

import pytest
from clusters import HANGS, launch, read_fleet
from driving import ROOT, gpuvet, run

pytestmark = pytest.mark.sanitized

FORMATS = ["text", "html", "markdown", "junit", "csv", "prometheus", "json"]


@pytest.fixture(scope="module")
def sound():
    return run("--simulate", "k80-2")


@pytest.fixture
def saved(sound, tmp_path):
    """Saves a result for each of so many hosts, after `change(number, result)`."""

    def save(count, change=lambda number, result: None):
        for number in range(count):
            result = copy.deepcopy(dict(sound)) | {"host": f"rack{number}"}
            change(number, result)
            (tmp_path / f"{number}.json").write_text(json.dumps(result))
        return tmp_path

    return save


def report(*arguments, form="json"):
    done = gpuvet("report", *arguments, "--format", form)
    assert done.returncode == 0, done.stderr
    return read_fleet(done.stdout) if form == "json" else done.stdout


def slow_down(result, bench, factor):
    for row in result["measurements"]:
        if (
            row["bench"] == bench
            and result["devices"][1]["id"] in row["devices"]
            and "value" in row
        ):
            row["value"] *= factor


def one_slow_card(number, result):
    slow_down(result, "gemm", {3: 0.8, 1: 0.95}.get(number, 1))


def test_a_slow_card_is_named_and_its_node_comes_last(saved):
    fleet = report(saved(5, one_slow_card))
    assert (fleet["verdict"], fleet.errors()) == ("degraded", [("slower-than-fleet", ["rack3"])])
    assert re.search(r"GPU 1 runs at (79|80|81)%", fleet.finding("slower-than-fleet")["message"])
    assert [fleet.node(name)["rank"] for name in ("rack3", "rack1")] == [5, 4]


@pytest.mark.parametrize("form", ["text", "html", "markdown"])
def test_the_report_leads_with_the_outlier(saved, form):
    text = report(saved(40, one_slow_card), form=form)
    assert text.index("rack3") < text.index("rack1") < text.index("rack39")
    assert "SIMULATED" in text


def test_junit_fails_the_outlier_though_it_passed_alone(saved):
    cases = ET.fromstring(report(saved(5, one_slow_card), form="junit")).iter("testcase")
    failed = {case.get("name"): case[0].tag for case in cases if case[0].get("type")}
    assert failed == {"report": "failure", "rack3 speed": "failure"}


def drop_a_card(result):
    gone = result["devices"].pop()["id"]
    result["measurements"] = [row for row in result["measurements"] if gone not in row["devices"]]


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("driver-differs", lambda result: result["versions"].update(driver="470.1")),
        ("library-differs", lambda result: result["libraries"][-1].update(version="2.1.0")),
        ("gpuvet-differs", lambda result: result["versions"].update(gpuvet="0.0.1")),
        ("host-link-below-fleet", lambda result: slow_down(result, "host", 0.5)),
        ("allreduce-below-fleet", lambda result: slow_down(result, "allreduce", 0.5)),
        ("gpu-count-differs", drop_a_card),
        ("old-result", lambda result: result.update(time="2020-01-01T00:00:00Z")),
        ("split-leaves-out", lambda result: result["options"].update(precision="fp64")),
    ],
)
def test_what_differs_is_a_warning(saved, code, change):
    fleet = report(saved(4, lambda number, result: number == 2 and change(result)))
    assert [(f["code"], f["nodes"]) for f in fleet["findings"]] == [(code, ["rack2"])]
    assert fleet["verdict"] == "pass"


def test_a_batch_goes_over_more_gpus_than_a_node_can_have(saved):
    def half_are_slower(number, result):
        for device in result["devices"] if number % 2 else []:
            device["name"] = "Half"
        for row in result["measurements"] if number % 2 else []:
            row["value"] = row.get("value", 0) / 2

    fleet = report(saved(40, half_are_slower), "--batch", 12000)
    assert fleet["findings"] == []
    shares = [share["samples"] for share in fleet["split"]["shares"]]
    assert (len(shares), sum(shares)) == (80, 12000)
    assert shares[:4] == pytest.approx([200, 200, 100, 100], abs=3)


@pytest.mark.parametrize("verdict", ["hang", "unheard of"])
def test_a_bad_or_unknown_verdict_is_the_fleets(saved, verdict):
    fleet = report(saved(3, lambda number, result: number or result.update(verdict=verdict)))
    assert fleet["verdict"] == ("hang" if verdict == "hang" else "error")


def test_a_host_that_comes_twice_makes_a_trend_unless_a_fleet_is_asked_for(saved):
    def again(number, result):
        if number == 0:
            result.update(host="rack1", time="2020-01-01T00:00:00Z", verdict="hang")

    folder = saved(3, again)
    assert len(json.loads(gpuvet("report", folder, "--format", "json").stdout)) == 3
    fleet = report(folder, "--view", "fleet")
    assert (fleet["verdict"], len(fleet["fleet"]["nodes"])) == ("pass", 2)
    assert "The fleet" not in report(saved(3), "--view", "trend", form="markdown")


def test_real_and_simulated_nodes_are_not_merged(saved):
    done = gpuvet("report", saved(2), ROOT / "results/nvidia-h200.json", "--view", "fleet")
    assert (done.returncode, done.stdout) == (2, "")
    assert "is real" in done.stderr


def test_a_name_stays_text(saved):
    folder = saved(2, lambda number, result: number or result.update(host="<script>\x1b[2J"))
    assert "<script>" not in report(folder, form="html")
    assert "\x1b" not in report(folder, form="text")


def test_a_jobs_merged_result_reports_in_every_format(node, tmp_path):
    folder = tmp_path / "private"
    launch(folder, [node(1), node(1, faults=HANGS)], "--timeout", 2)
    merged = folder / "latest/fleet.json"
    for form in FORMATS:
        assert "n1" in str(report(merged, form=form))
        for source in merged, folder / "latest/nodes":
            assert not re.search(r"\bn1\b|private", str(report(source, "--redact", form=form)))
    assert report(folder / "latest")["verdict"] == "hang"
    assert report(folder / "latest/nodes").finding("rounds-left-out")["nodes"] == ["n0", "n1"]
    assert [s["samples"] for s in report(merged, "--batch", 10)["split"]["shares"]] == [5, 5]
