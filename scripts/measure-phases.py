#!/usr/bin/env python3
"""Times each step of a default run on one card, and works out a run on eight such cards.

Pairs and NCCL are timed on eight slices of the card. Exits 1 if the estimate for cards that are
joined by NVLink, on a known tree, misses its target.
"""

import argparse
import dataclasses
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Steps = dict[str, float]
Result = dict[str, Any]

GPUS = 8
PAIRS = GPUS * (GPUS - 1)
TARGET_S = 20
MIB = 1 << 20

# The schedule, as in harness/measure/ and bench/.
SAMPLES = 11
WINDOW_S, HOST_WINDOW_S, LOAD_WINDOW_S = 0.002, 0.01, 0.004
MAX_REPEATS = 32
HOST_BYTES, PAIR_BYTES, STAGED_BYTES, LOAD_BYTES = 128 * MIB, 64 * MIB, 16 * MIB, 32 * MIB
STAGED_SAMPLES, LONE_SAMPLES = 1, 2
LOAD_ROUNDS = 8
WATCH_S = 0.01
ROUNDS = GPUS - 1  # of pairs, each with one watch
SETS = 16  # of NVLink pairs that go side by side
# All cards with the host each way, neighbours both ways, three rings, and all to one.
LOADS = [GPUS] * 2 + [2] * (GPUS - 1) + [GPUS] * 3 + [GPUS - 1]
SWEEP_SIZES = [8 * 8**step for step in range(9)]
SUMS_IN_A_SAMPLE, SUMMED_IN_A_SAMPLE = 8, 16 * MIB  # at most so many sums, and so many bytes

# What one card cannot show.
NVLINK_GBS = 200
SMALL_SUM_S = 30e-6
COPY_SETUP_S = 0.003
HOST_DATA_S = 0.006  # for a load's 32 MiB
PINNING_S = 0.02  # likewise

ASSUMPTIONS = f"""It assumes that:
- workers, contexts and communicators that start at once do not hold each other up;
- NCCL's two layouts together start, connect and end on eight cards as fast as one does on slices;
- NVLink carries {NVLINK_GBS} GB/s, and a staged copy crosses two host links with no overlap;
- a small sum takes {1e6 * SMALL_SUM_S:.0f} us;
- a copy that the slices did not make takes {1e3 * COPY_SETUP_S:.0f} ms to allocate and check;
- 32 MiB of host memory take {1e3 * PINNING_S:.0f} ms to pin, and \
{1e3 * HOST_DATA_S:.0f} ms to fill and check;
- nothing is measured again, and no load is repeated to find what is shared."""


@dataclasses.dataclass
class Phases:
    """What was measured: times in seconds, and rates in GB/s."""

    about: str
    looking: float
    starting: float
    gemm: float
    memory: float
    host: float  # to the end of the run
    has_both_ways: bool  # whether that includes the two-way copy
    other: float  # what a whole run takes beyond these
    context: float  # with the start of its process and of the driver
    pairs: float
    pairs_timing: float  # what of that went into samples and watches, which eight cards do anew
    nccl: float
    to_gpu_gbs: float
    from_gpu_gbs: float


@dataclasses.dataclass
class Machine:
    name: str
    has_nvlink: bool
    is_known: bool


MACHINES = [
    Machine("NVLink", has_nvlink=True, is_known=True),
    Machine("NVLink, tree unknown", has_nvlink=True, is_known=False),
    Machine("no peer access", has_nvlink=False, is_known=True),
]


def time_steps(command: list[str]) -> tuple[Steps, Result]:
    """From each line of progress to the next, and the result."""
    with tempfile.TemporaryFile("w+") as printed:
        marks = [("", time.monotonic())]
        said = []
        with subprocess.Popen(
            [*command, "--json"], stdout=printed, stderr=subprocess.PIPE, text=True
        ) as process:
            for line in process.stderr or ():
                said.append(line)
                if step := re.match(r"\[ *[\d.]+ s\] (.*)", line):
                    marks.append((step[1], time.monotonic()))
        if process.returncode:
            sys.exit(f"gpuvet exited with {process.returncode}:\n{''.join(said)}")
        ends = [at for _, at in marks[1:]] + [time.monotonic()]
        printed.seek(0)
        steps = {name: end - at for (name, at), end in zip(marks, ends, strict=True)}
        return steps, json.load(printed)


def seconds_of(steps: Steps, start: str) -> float:
    found = [seconds for name, seconds in steps.items() if name.startswith(start)]
    if not found:
        sys.exit(f"gpuvet had no step that starts with {start!r}")
    return sum(found)


def rows_of(result: Result, bench: str, metric: str) -> list[dict[str, Any]]:
    return [
        row
        for row in result["measurements"]
        if (row["bench"], row["metric"], row["status"]) == (bench, metric, "ok")
    ]


def sampling_s(copy_s: float, samples: int, window_s: float = WINDOW_S) -> float:
    return samples * min(max(round(window_s / copy_s), 1), MAX_REPEATS) * copy_s


def copying_s(copy_s: float, samples: int, window_s: float = WINDOW_S) -> float:
    """Two single copies come before the samples."""
    return 2 * copy_s + sampling_s(copy_s, samples, window_s)


def summing_s(result: Result) -> float:
    """The time of all samples of the all-reduce, and of the window before them."""
    seconds = 0.0
    for row in rows_of(result, "allreduce", "algbw"):
        each_s = [1e-9 * row["bytes"] / rate for rate in row["samples"]]
        seconds += SUMS_IN_A_SAMPLE * (sum(each_s) + min(each_s))
    return seconds


def phases_of(
    card: tuple[Steps, Result], memory_alone: Steps, slices: tuple[Steps, Result]
) -> Phases:
    (steps, result), (sliced_steps, sliced) = card, slices
    starts = ("Looking", "Starting the cards", "GEMM", "Device memory", "Host link, ")
    looking, starting, gemm, memory, host = (seconds_of(steps, start) for start in starts)
    host_gbs = {row["variant"]: row["value"] for row in rows_of(result, "host", "bandwidth")}
    copies_s = [1e-9 * row["bytes"] / row["value"] for row in rows_of(sliced, "p2p", "bandwidth")]
    name = next(device["name"] for device in result["devices"] if device["selected"])
    return Phases(
        about=f"{'SIMULATED ' if result['simulated'] else ''}{name}",
        looking=looking,
        starting=starting,
        gemm=gemm,
        memory=memory,
        host=host,
        has_both_ways=bool(rows_of(result, "links", "both-ways")),
        other=sum(steps.values()) - (looking + starting + gemm + memory + host),
        # Alone, that step has to start the card too.
        context=max(seconds_of(memory_alone, "Device memory") - memory, 0),
        pairs=seconds_of(sliced_steps, "Peer to peer"),
        # Slices are watched one after another.
        pairs_timing=sum(copying_s(each, SAMPLES) for each in copies_s) + ROUNDS * GPUS * WATCH_S,
        # Processes take turns on one card, so there a sum of 8 bytes takes some 60 ms.
        nccl=seconds_of(sliced_steps, "All-reduce") - summing_s(sliced),
        to_gpu_gbs=host_gbs["to-gpu"],
        from_gpu_gbs=host_gbs["from-gpu"],
    )


def staged_byte_s(phases: Phases) -> float:
    return 1e-9 / phases.to_gpu_gbs + 1e-9 / phases.from_gpu_gbs


def host_turns_s(phases: Phases) -> float:
    rates = (phases.to_gpu_gbs, phases.from_gpu_gbs)
    return sum(copying_s(1e-9 * HOST_BYTES / rate, SAMPLES, HOST_WINDOW_S) for rate in rates)


def load_s(copies: int) -> float:
    return LOAD_ROUNDS * LOAD_WINDOW_S + WATCH_S + copies * COPY_SETUP_S


def pair_copies_s(phases: Phases, machine: Machine) -> float:
    if not machine.has_nvlink:
        return PAIRS * copying_s(PAIR_BYTES * staged_byte_s(phases), SAMPLES)
    copy_s = 1e-9 * PAIR_BYTES / NVLINK_GBS
    staged_s = copying_s(STAGED_BYTES * staged_byte_s(phases), STAGED_SAMPLES) + COPY_SETUP_S
    if not machine.is_known:
        return PAIRS * (copying_s(copy_s, SAMPLES) + staged_s)
    alone_s = copying_s(copy_s, LONE_SAMPLES) + staged_s + COPY_SETUP_S
    return PAIRS * alone_s + SETS * sampling_s(copy_s, SAMPLES)


def sweep_s(phases: Phases, machine: Machine) -> float:
    """Each size has one sum and a window before its samples, and a watch after them."""
    byte_s = 1e-9 / NVLINK_GBS if machine.has_nvlink else staged_byte_s(phases)
    seconds = 0.0
    for size in SWEEP_SIZES:
        repeats = min(max(round(SUMMED_IN_A_SAMPLE / size), 1), SUMS_IN_A_SAMPLE)
        sum_s = SMALL_SUM_S + size * byte_s * 2 * (GPUS - 1) / GPUS
        seconds += (1 + (1 + SAMPLES) * repeats) * sum_s + WATCH_S
    return seconds


def estimate(phases: Phases, machine: Machine) -> list[tuple[str, float | None, str, float]]:
    """Each step, its time as measured, how it grows, and its time on eight cards."""
    host = phases.host + (GPUS - 1) * host_turns_s(phases)
    two_way_cards = GPUS - phases.has_both_ways
    both_ways = two_way_cards * (load_s(2) + HOST_DATA_S)
    # The worker that looked for the GPUs has started the driver.
    pairs = phases.pairs - phases.pairs_timing - min(phases.looking, phases.context)
    copies = pair_copies_s(phases, machine) + ROUNDS * WATCH_S
    loads = sum(map(load_s, LOADS)) + GPUS * (PINNING_S + HOST_DATA_S)
    return [
        ("looking for GPUs", phases.looking, "8 times", GPUS * phases.looking),
        ("starting the card and cuBLAS", phases.starting, "at once", phases.starting),
        ("GEMM in every precision", phases.gemm, "at once", phases.gemm),
        ("device memory", phases.memory, "at once", phases.memory),
        ("the rest of a run on one card", phases.other, "at once", phases.other),
        ("host link, each way", phases.host, "at once, but the copies in turn", host),
        ("host link, both ways at once", None, f"{two_way_cards} cards in turn", both_ways),
        ("56 pairs of slices", phases.pairs, "less their samples and the driver's start", pairs),
        ("the pairs' samples and watches", None, "side by side, or in turn", copies),
        ("links loaded together", None, f"{len(LOADS)} loads", loads),
        ("NCCL's start and end on 8 slices", phases.nccl, "both layouts at once", phases.nccl),
        ("NCCL's sweeps", None, "in turn", 2 * sweep_s(phases, machine)),
        ("reading the sensors again", None, "as long as looking for one GPU", phases.looking),
    ]


def measure(run: list[str]) -> Phases:
    cut = ["--slices", ",".join(["8"] * GPUS), "--only", "p2p,allreduce", "-b", "8", "-e", "8"]
    card = time_steps(run)
    memory_alone, _ = time_steps([*run, "--only", "memory"])
    return phases_of(card, memory_alone, time_steps([*run, *cut]))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |")


def report(phases: Phases) -> bool:
    """Returns whether the target is met."""
    estimates = [estimate(phases, machine) for machine in MACHINES]
    totals = [sum(row[-1] for row in rows) for rows in estimates]
    print(f"{phases.about}\n")
    print_row("step", "measured, s", "on eight cards", *(machine.name for machine in MACHINES))
    print_row(*["---"] * (3 + len(MACHINES)))
    for rows in zip(*estimates, strict=True):
        step, measured, growth, _ = rows[0]
        shown = "no" if measured is None else f"{measured:.2f}"
        print_row(step, shown, growth, *(f"{row[-1]:.2f}" for row in rows))
    marks = ["**" if total > TARGET_S else "" for total in totals]
    sums = (f"{mark}{total:.2f}{mark}" for mark, total in zip(marks, totals, strict=True))
    print_row(f"in all; the target is {TARGET_S}", "", "", *sums)
    print(f"\n{ASSUMPTIONS}")
    in_turn_s = (GPUS - 1) * max(phases.context - phases.looking, 0)
    print(f"Contexts made one after another would add {in_turn_s:.1f} s,", end=" ")
    print(f"and layouts that start one after another {phases.nccl:.1f} s.")
    return totals[0] <= TARGET_S


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/gpuvet")
    parser.add_argument("--gpu", default="0", help="as gpuvet's --gpus takes it")
    parser.add_argument("--save", type=Path, help="write the measured times to this file")
    parser.add_argument("--times", type=Path, help="use such a file, and measure nothing")
    parser.add_argument("run_options", nargs="*")
    options = parser.parse_args()
    run = [str(options.program.resolve()), "run", "--gpus", options.gpu, *options.run_options]
    phases = Phases(**json.loads(options.times.read_text())) if options.times else measure(run)
    if options.save:
        options.save.write_text(json.dumps(dataclasses.asdict(phases), indent=2) + "\n")
    return int(not report(phases))


if __name__ == "__main__":
    sys.exit(main())
