"""The arithmetic of scripts/measure-phases.py, which only a real card can feed."""

import dataclasses
import runpy
import subprocess
import sys

import pytest
from driving import PROGRAM, ROOT

PATH = ROOT / "scripts" / "measure-phases.py"
SCRIPT = runpy.run_path(str(PATH))
NVLINK, UNKNOWN, STAGED = SCRIPT["MACHINES"]


def simulate(node):
    return SCRIPT["time_steps"](["env", "-i", str(PROGRAM), "run", "--simulate", str(node)])


def rows(bench, metric, *fields):
    return [{"bench": bench, "metric": metric, "status": "ok"} | each for each in fields]


@pytest.fixture
def phases():
    steps = {
        "": 0.05,
        "Looking for GPUs": 0.1,
        "Starting the cards and cuBLAS": 0.5,
        "GEMM in fp32": 1,
        "GEMM in bf16": 2,
        "Device memory": 0.25,
        "Host link, one card at a time": 0.4,
        "Host link, both ways at once": 0.1,
    }
    # 128 MiB take 10 ms.
    host = [{"variant": way, "value": 13.4217728} for way in ("to-gpu", "from-gpu")]
    card = {
        "simulated": False,
        "devices": [{"name": "Card", "selected": True}],
        "measurements": rows("host", "bandwidth", *host) + rows("links", "both-ways", {}),
    }
    sliced_steps = {"Peer to peer": 3, "All-reduce on 8 GPUs, multi-process": 11}
    # Copies of 1 ms, and a window and three samples of eight sums, each of 0.25 s.
    sliced = rows("p2p", "bandwidth", *[{"bytes": 1e6, "value": 1}] * 56)
    sliced += rows("allreduce", "algbw", {"bytes": 8, "samples": [32e-9] * 3})
    return SCRIPT["phases_of"](
        (steps, card), {"Device memory": 0.75}, (sliced_steps, {"measurements": sliced})
    )


def test_each_step_grows_as_the_schedule_has_it(phases):
    host, both_ways = 0.5 + 7 * 2 * 0.13, 7 * 0.054
    pairs = 3 - 56 * 0.024 - 0.56 - 0.1
    loads = 13 * 0.042 + 61 * 0.003 + 8 * 0.026
    # Staged, 64 MiB take 10 ms. Seven sizes are summed 97 times, and two 13 times.
    sums, summed = 7 * 97 + 2 * 13, 97 * 2396744 + 13 * (144 << 20)
    sweep = sums * 30e-6 + summed * 1.75 * 0.01 / (64 << 20) + 0.09
    expected = [0.8, 0.5, 3, 0.25, 0.05, host, both_ways, pairs, 56 * 0.13 + 0.07, loads]
    found = [row[-1] for row in SCRIPT["estimate"](phases, STAGED)]
    assert found == pytest.approx([*expected, 3, 2 * sweep, 0.1])


def test_only_a_known_tree_lets_pairs_go_side_by_side(phases):
    copy, staged = (64 << 20) / 200e9, 3 * 0.0025 + 0.003
    assert SCRIPT["pair_copies_s"](phases, UNKNOWN) == pytest.approx(56 * (68 * copy + staged))
    assert SCRIPT["pair_copies_s"](phases, NVLINK) == pytest.approx(
        56 * (14 * copy + staged + 0.003) + 16 * 66 * copy
    )


def test_it_knows_the_steps_and_the_loads_of_a_run():
    steps, result = simulate("dgx-8")
    measured = SCRIPT["phases_of"]((steps, result), steps, (steps, result))
    assert [name for name, value in dataclasses.asdict(measured).items() if not value] == [
        "context"
    ]
    loads = {}
    for row in result["measurements"]:
        if row["bench"] == "links" and (row["metric"] != "both-ways" or len(row["devices"]) == 2):
            loads[row["load_number"]] = loads.get(row["load_number"], 0) + 1
    assert list(loads.values()) == SCRIPT["LOADS"]


def test_the_manual_has_what_the_saved_times_work_out_to():
    command = [sys.executable, PATH, "--times", ROOT / "scripts" / "phases-h200.json"]
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout
    assert printed.split("\n\n")[1] in (ROOT / "docs" / "performance.md").read_text()
