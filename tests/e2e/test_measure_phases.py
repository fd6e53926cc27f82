"""The arithmetic of scripts/measure-phases.py, which only a real card can feed."""

import runpy

import pytest
from driving import PROGRAM, ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "measure-phases.py"))


def test_each_step_grows_as_the_schedule_has_it():
    card = {
        "Looking for GPUs": 0.1,
        "Starting the cards and cuBLAS": 0.5,
        "GEMM in fp32": 1,
        "GEMM in bf16": 2,
        "Device memory": 0.25,
        "Host link, one card at a time": 0.5,
    }
    slices = {"Peer to peer, one pair at a time": 2, "All-reduce on 8 GPUs, multi-process": 9}
    # Three samples of eight sums, each of 0.25 s.
    sums = {"metric": "algbw", "bytes": 8, "samples": [32e-9] * 3}
    taking_turns_s = SCRIPT["summing_s"]({"measurements": [sums, sums | {"metric": "busbw"}]})
    rows = SCRIPT["estimate"](card, {"Device memory": 0.75}, slices, 1e-10, taking_turns_s)
    # At 10 GB/s, a pair's 18 copies of 64 MiB take 0.121 s, and a sweep of 153 MB takes 0.349 s.
    expected = [0.8, 0.5, 3, 0.25, 4, 3.5, 2 + 56 * 0.1208, 2 * (3 + 0.349)]
    assert [row[-1] for row in rows] == pytest.approx(expected, rel=1e-3)


def test_it_finds_its_steps_in_a_run():
    command = ["env", "-i", str(PROGRAM), "run", "--simulate", "k80-2"]
    steps, result = SCRIPT["time_steps"](command)
    rows = SCRIPT["estimate"](steps, steps, steps, SCRIPT["staged_byte_s"](result), 0)
    assert [step for step, measured, *_ in rows if measured <= 0] == ["a context"]
