#!/usr/bin/env python3
"""Measures what gpuvet itself costs: time, memory, and how soon it reacts. Exits 1 on a miss.

It measures simulated nodes, or with --gpu that card; it must be idle, and --slices must fit it.
"""

import argparse
import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

TIMEOUT_S = 10
BAD_MASK = "CUDA_VISIBLE_DEVICES=0-1"


@dataclass
class Cost:
    what: str
    value: float
    limit: float
    unit: str


def start(command: list[str]) -> subprocess.Popen[str]:
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def expect_exit(process: subprocess.Popen[str], status: int) -> None:
    errors = process.communicate()[1]
    if process.returncode != status:
        sys.exit(f"gpuvet exited with {process.returncode}, not {status}:\n{errors}")


def read_until(process: subprocess.Popen[str], text: str) -> None:
    if not process.stderr or not any(text in line for line in process.stderr):
        sys.exit(f"gpuvet ended without saying {text!r}")


def workers_of(process: subprocess.Popen[str]) -> list[int]:
    pids = []
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{process.pid}\n" in status.read_text():
                pids.append(int(status.parent.name))
    return pids


def whole_run(what: str, command: list[str], limit_s: float, status: int = 0) -> list[Cost]:
    """The peak is read from /proc, since the usage that wait reports includes the workers'."""
    started = time.monotonic()
    peak_kib = 0
    with start(command) as process:
        while process.poll() is None:
            found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak_kib = int(found[1]) if found else peak_kib
            time.sleep(0.01)
        seconds = time.monotonic() - started
        expect_exit(process, status)
    return [
        Cost(what, seconds, limit_s, "s"),
        Cost("  supervisor's peak", peak_kib / 1024, 16, "MiB"),
    ]


def survivors(pids: list[int]) -> Cost:
    return Cost("  workers left", sum(Path(f"/proc/{pid}").exists() for pid in pids), 0, "")


def interruption(command: list[str]) -> list[Cost]:
    with start(command) as process:
        read_until(process, "GEMM in fp32")
        time.sleep(1)
        workers = workers_of(process)
        process.send_signal(signal.SIGINT)
        sent = time.monotonic()
        expect_exit(process, 6)
    return [Cost("Ctrl-C under load to exit", time.monotonic() - sent, 2, "s"), survivors(workers)]


def stopped_rank(command: list[str], after_s: float) -> list[Cost]:
    with start([*command, "--only", "allreduce", "--timeout", str(TIMEOUT_S)]) as process:
        read_until(process, "multi-process")
        time.sleep(after_s)
        while len(ranks := workers_of(process)) < 2 and process.poll() is None:
            time.sleep(0.01)
        os.kill(max(ranks), signal.SIGSTOP)
        sent = time.monotonic()
        read_until(process, "hang: allreduce")
        seconds = time.monotonic() - sent
        expect_exit(process, 4)
    what = f"rank stopped {after_s} s into NCCL, to the report"
    return [Cost(what, seconds, TIMEOUT_S + 2, "s"), survivors(ranks)]


def diagnoses(program: str) -> list[Cost]:
    """Eight simulated GPUs with peer access: sound, then with every direct transfer hanging."""
    node = json.loads((Path(__file__).parents[1] / "sim/nodes/iommu-4.json").read_text())
    node["gpus"] = [{"card": "rtx-a6000", "pci": f"0000:{bus:02x}:00.0"} for bus in range(1, 9)]
    node["peers"][0]["gpus"] = list(range(8))
    with tempfile.NamedTemporaryFile("w") as file:
        command = [program, "diagnose", "--simulate", file.name]
        Path(file.name).write_text(json.dumps(node | {"faults": []}))
        costs = whole_run("diagnose, 8 sound simulated GPUs", command, 10)
        Path(file.name).write_text(json.dumps(node))
        started = time.monotonic()
        with start(command) as process:
            read_until(process, "hang: ")
            costs.append(
                Cost("diagnose, every pair hangs: first hang", time.monotonic() - started, 15, "s")
            )
            expect_exit(process, 4)
    return [*costs, Cost("  to the end, with the cure", time.monotonic() - started, 90, "s")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuvet", type=Path, default=Path(__file__).parents[1] / "build/gpuvet")
    parser.add_argument("--gpu", help="as gpuvet's --gpus takes it")
    parser.add_argument("--slices", default="32,100")
    options = parser.parse_args()
    run = [str(options.gpuvet.resolve()), "run"]
    devices = [run[0], "devices"]

    costs = []
    if not options.gpu:
        for node, status in ("mixed-8", 0), ("pascal-10", 6), ("k80-2", 0):
            costs += whole_run(f"simulated {node}", [*run, "--simulate", node], 5, status)
        costs += whole_run("devices, simulated mixed-8", [*devices, "--simulate", "mixed-8"], 2)
        costs += diagnoses(run[0])
    else:
        costs += whole_run("devices", devices, 1)
        costs += whole_run("devices, with a remedy to try", ["env", BAD_MASK, *devices], 2)
        run += ["--gpus", options.gpu]
        costs += whole_run("default run", run, 10)
        costs += whole_run("--quick", [*run, "--quick"], 3)
        costs += interruption(run)
        for after_s in 0.5, 4:
            costs += stopped_rank([*run, "--slices", options.slices], after_s)
    for cost in costs:
        verdict = "met" if cost.value <= cost.limit else "MISSED"
        print(f"{cost.what:48}{cost.value:7.2f} {cost.unit:4} limit {cost.limit:<3g} {verdict}")
    return int(any(cost.value > cost.limit for cost in costs))


if __name__ == "__main__":
    sys.exit(main())
