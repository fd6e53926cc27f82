#!/usr/bin/env python3
"""Measures one GPU with gpuvet and with PyTorch, taking turns, and holds gpuvet to its targets.

Both use normal random data, copies of the same sizes, and medians of event-timed samples. PyTorch
multiplies the 8192 cube and gpuvet its own shape; compare-peers.py also gives PyTorch that shape.
Exits 1 on a miss.
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parent / "lib"))

from torch_rates import CUBE, Figures, torch_copies, torch_gemm

PRECISIONS = ("fp8", "bf16", "fp16", "tf32")
TARGETS = {"gemm": 0.99, "memory": 0.98, "host": 0.98}


def run_gpuvet(program: Path, uuid: str, only: str) -> tuple[Figures, dict[str, int]]:
    """Its figures, and the bytes that each benchmark copied."""
    # This process holds a context on the card, and its last load may still show.
    command = [str(program), "run", "--json", "--gpus", uuid, "--include-busy", "--only", only]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"gpuvet exited with {done.returncode}:\n{done.stderr}")
    rows = [row for row in json.loads(done.stdout)["measurements"] if row["status"] == "ok"]
    figures = {(row["bench"], row["variant"], row["metric"]): row["value"] for row in rows}
    return figures, {row["bench"]: row.get("bytes") for row in rows}


def gemm_round(program: Path, uuid: str) -> tuple[Figures, Figures]:
    ours = run_gpuvet(program, uuid, "gemm")[0]
    names = [name for name in PRECISIONS if ("gemm", name, "burst") in ours]
    return ours, torch_gemm({name: [CUBE] for name in names})


def copy_round(program: Path, uuid: str) -> tuple[Figures, Figures]:
    ours, sizes = run_gpuvet(program, uuid, "memory,host")
    return ours, torch_copies(sizes["memory"], sizes["host"])


def summary(values: list[float]) -> str:
    return f"{statistics.median(values):7.1f} ({min(values):.1f} to {max(values):.1f})"


def compare(rounds: list[tuple[Figures, Figures]]) -> bool:
    """Prints a line per figure, and says whether all met their targets."""
    all_met = True
    for key in rounds[0][1]:
        ours, theirs = ([figures[side][key] for figures in rounds] for side in (0, 1))
        ratio = statistics.median(ours) / statistics.median(theirs)
        target = TARGETS[key[0]]
        all_met &= ratio >= target
        verdict = "met" if ratio >= target else "MISSED"
        figures = f"{summary(ours):30}{summary(theirs):30}"
        print(f"{' '.join(key):24}{figures}{ratio:.3f}  {target} {verdict}")
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuvet", type=Path, default=Path(__file__).parents[1] / "build/gpuvet")
    parser.add_argument("--gemm-rounds", type=int, default=3)
    parser.add_argument("--copy-rounds", type=int, default=31, help="more: the host link is noisy")
    options = parser.parse_args()
    if min(options.gemm_rounds, options.copy_rounds) < 1:
        parser.error("each needs at least one round")
    if not torch.cuda.is_available():
        sys.exit("this PyTorch sees no GPU")

    card = torch.cuda.get_device_properties(0)
    where = options.gpuvet.resolve(), f"GPU-{card.uuid}"
    print(f"{card.name}, PyTorch {torch.__version__}: median and range of the rounds")
    print(f"{'':26}{'gpuvet':30}{'PyTorch':28}ratio  target")
    gemm_met = compare([gemm_round(*where) for _ in range(options.gemm_rounds)])
    copies_met = compare([copy_round(*where) for _ in range(options.copy_rounds)])
    return int(not (gemm_met and copies_met))


if __name__ == "__main__":
    sys.exit(main())
