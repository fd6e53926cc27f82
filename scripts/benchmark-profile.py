#!/usr/bin/env python3
"""Plants each cause in unedited jobs on one real GPU, and holds `gpuvet profile` to its targets.

Needs PyTorch and torchvision. Two ranks need nvidia-cuda-mps-control; JAX and the Trainer are left
out if they are not installed. Exits 1 on a miss. No job is ever killed, since killing an MPS client
can wedge the card. Each line is printed, and the result saved, as soon as it is known.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "scripts" / "lib"))

from mps import CONTROL, own_mps_daemon  # noqa: E402

GPUVET = os.environ.get("GPUVET", str(ROOT / "build" / "gpuvet"))
JOB = [sys.executable, str(ROOT / "tests/gpu/profiled_job.py")]
LONGEST_WAIT_S = 90

MAX_STEP_ERROR = 0.05
MIN_GAIN, MAX_PREDICTION_ERROR = 1.4, 0.10
MAX_COST_INSIDE, MAX_COST_OUTSIDE = 0.08, 0.01
# gpuvet calls a GPU starved from 20%. Between these, an untraced job's own noise decides.
WELL_FED, STARVED = 0.15, 0.30

Phase = dict[str, Any]
RESNET: Phase = {"model": "resnet", "batches": [128, 128]}
ENCODER: Phase = {"model": "encoder", "batches": [128, 128]}
PROFILER_WAYS: dict[str, Phase] = {
    "torch.profiler": {},
    "with operators": {"activities": ["CPU", "CUDA"]},
    "with stacks": {"activities": ["CPU", "CUDA"], "stacks": True},
}


class OutOfTimeError(Exception):
    pass


class Job:
    """It is started at once, and touches the card from its first phase on."""

    def __init__(
        self, folder: Path, env: dict[str, str], shares: tuple[int, ...] = (), traced: bool = True
    ) -> None:
        folder.mkdir()
        self.folder, self.phases, self.ranks = folder, 0, len(shares) or 1
        self.is_lost = False  # then nobody waits for it again
        command = [*JOB, str(folder)]
        if shares:
            # NCCL takes two ranks on one GPU only if they seem to be on two hosts.
            ranks = (
                f"RANK={rank} WORLD_SIZE=2 NCCL_HOSTID={rank} NCCL_SOCKET_IFNAME=lo "
                f"NCCL_IB_DISABLE=1 CUDA_MPS_ACTIVE_THREAD_PERCENTAGE={share} {shlex.join(command)}"
                f" || touch {shlex.quote(str(folder / 'crashed'))}"
                for rank, share in enumerate(shares)
            )
            command = ["sh", "-c", " & ".join(ranks) + " & wait"]
        if traced:  # every window is opened later, with --pid
            command = [GPUVET, "profile", "--delay", "8h", "--", *command]
        paths = filter(None, [str(ROOT / "python"), env.get("PYTHONPATH")])
        env = env | {"PYTHONPATH": os.pathsep.join(paths), "GPUVET": GPUVET, "HF_HUB_OFFLINE": "1"}
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                command, env=env, stdout=log, stderr=log, start_new_session=True
            )

    def begin(self, phase: Phase) -> None:
        if phase and self.is_lost:
            raise RuntimeError("its job has failed")
        (partial := self.folder / "phase.partial").write_text(json.dumps(phase))
        partial.rename(self.folder / f"phase-{self.phases}.json")
        self.phases += 1

    def replies(self) -> list[Any]:
        paths = (self.folder / f"times-{self.phases - 1}-{rank}.json" for rank in range(self.ranks))
        return [json.loads(path.read_text()) if path.exists() else {} for path in paths]

    def wait_for(self, name: str) -> None:
        """Any rank's failure ends the wait, since the others would wait for that rank."""
        deadline = time.monotonic() + LONGEST_WAIT_S
        while True:
            is_there = (self.folder / name).exists()
            if errors := [reply["error"] for reply in self.replies() if "error" in reply]:
                self.is_lost = self.ranks > 1
                raise RuntimeError(errors[0])
            if is_there:
                return
            has_crashed = self.process.poll() is not None or (self.folder / "crashed").exists()
            if has_crashed or time.monotonic() > deadline:
                self.is_lost = True
                raise RuntimeError((self.folder / "log").read_text()[-3000:] or "no answer")
            time.sleep(0.01)

    def times(self) -> list[float]:
        self.wait_for(f"times-{self.phases - 1}-0.json")
        return list(self.replies()[0]["times"])

    def step_ms(self, phase: Phase, seconds: float) -> float:
        self.begin(phase | {"seconds": seconds})
        return mean_step(self.times())

    def profile(self, phase: Phase, output: Path, *options: str) -> tuple[Any, float]:
        """The result, and the job's own step inside the window."""
        self.begin(phase)
        self.wait_for(f"ready-{self.phases - 1}")
        command = [GPUVET, "profile", "--pid", str(self.process.pid), "--timeout", "8"]
        done = subprocess.run(
            [*command, "-v", "-o", str(output), *options],
            capture_output=True,
            text=True,
            check=False,
        )
        (self.folder / f"stop-{self.phases - 1}").touch()
        output.with_suffix(".txt").write_text(done.stdout + done.stderr)
        times = self.times()
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        result = json.loads(output.read_text())
        start = result["profile"]["start_us"] / 1e6
        end = start + result["profile"]["window_ms"] / 1000
        return result, mean_step([each for each in times if start <= each <= end])

    def end(self) -> None:
        (self.folder / f"stop-{self.phases - 1}").touch()
        self.begin({})
        if self.process.wait():
            print(f"A job ended with {self.process.returncode}:", (self.folder / "log").read_text())


def mean_step(times: list[float]) -> float:
    if len(times) < 2:
        raise RuntimeError("the job took no step in that time")
    return 1000 * (times[-1] - times[0]) / (len(times) - 1)


class Contest:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.started = options, time.monotonic()
        self.rows: list[dict[str, Any]] = []
        self.window = ["--window", str(options.window)]

    def note(self, name: str, text: str, met: bool | None, **figures: Any) -> None:
        word = {True: "PASS", False: "MISSED", None: ""}[met]
        print(f"{time.monotonic() - self.started:4.0f} s {word:7}{name}: {text}", flush=True)
        self.rows.append({"name": name, "text": text, "met": met} | figures)
        (self.options.output / "figures.json").write_text(json.dumps(self.rows, indent=1) + "\n")

    @contextlib.contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        if time.monotonic() - self.started > self.options.seconds:
            raise OutOfTimeError
        try:
            yield
        except RuntimeError as error:
            self.note(name, f"failed: {error}", False)

    def check(
        self, job: Job, name: str, phase: Phase, code: str | None, late: list[int], *options: str
    ) -> Any:
        """With no `code`, any answer will do."""
        with self.attempt(name):
            output = self.options.output / f"{name.replace(', ', '-').replace(' ', '-')}.json"
            if self.options.traces:
                options += ("--trace", str(output.with_suffix(".trace.json")))
            result, own_ms = job.profile(phase, output, *self.window, *options)
            found, first = result["profile"], result["findings"][0]["code"]
            error = (found["step_ms"] or 0) / own_ms - 1
            shares = " | ".join(
                " ".join(
                    f"{rank[key]:.0%}" for key in ("compute", "communication", "waiting", "idle")
                )
                for rank in found["ranks"]
            )
            is_right = code is None or (first, found["late_ranks"]) == (code, late)
            is_right &= found["steady"]
            text = (
                f"{first} {found['late_ranks']}, step {own_ms:.1f} ms, error {error:+.1%}, {shares}"
            ) + ("" if found["steady"] else "; the window was cut")
            self.note(name, text, is_right and abs(error) <= MAX_STEP_ERROR, step_error=error)
            return result
        return None

    def plan(self, job: Job) -> None:
        name = "resnet, slower card"
        result = self.check(job, name, RESNET, "rank-slower-card", [0], "--batch", "256")
        with self.attempt("plan"):
            if not result or not result.get("split"):
                raise RuntimeError("there is no plan")
            phases = RESNET, RESNET | {"plan": str(self.options.output / "resnet-slower-card.json")}
            turns = [[job.step_ms(each, 1) for each in phases] for _ in range(self.options.rounds)]
            even, planned = map(statistics.median, zip(*turns, strict=True))
            sizes = [share["samples"] for share in result["split"]["shares"]]
            gain, error = even / planned, result["split"]["step_ms"] / planned - 1
            text = f"{sizes} takes {planned:.1f} ms against {even:.1f}, {gain:.3f} times as fast"
            self.note("plan's gain", text, gain >= MIN_GAIN, gain=gain)
            self.note("its prediction", f"{error:+.1%}", abs(error) <= MAX_PREDICTION_ERROR)
        self.check(job, "encoder, slower card", ENCODER, "rank-slower-card", [0])

    def causes(self, job: Job) -> None:
        cases: list[tuple[str, Phase, str, list[int]]] = [
            ("balanced", {}, "job-balanced", []),
            ("starved", {"sleep_ms": [0, 40]}, "rank-starved", [1]),
            ("changing", {"sleep_ms": [0, 40], "takes_turns": 1}, "straggler-changes", []),
            ("more work", {"batches": [64, 128]}, "rank-more-work", [1]),
            ("communication", {"batches": [4, 4]}, "communication-bound", []),
        ]
        for model in RESNET, ENCODER:
            for name, changes, code, late in cases:
                self.check(job, f"{model['model']}, {name}", model | changes, code, late)
        self.check(job, "fsdp", ENCODER | {"shards": True}, None, [])

    def single(self, job: Job) -> None:
        self.check(job, "one GPU, starved", RESNET | {"sleep_ms": [30]}, "gpu-starved", [])
        self.check(job, "graph", RESNET | {"way": "graph"}, "job-balanced", [])
        if importlib.util.find_spec("transformers"):
            self.check(job, "trainer", {"way": "trainer", "batches": [32]}, None, [])
        else:
            self.note("trainer", "transformers is not installed", None)

    def jax(self, job: Job) -> None:
        self.check(job, "jax", {"way": "jax"}, "job-balanced", [])

    def paired_cost(self, name: str, plain: Job, job: Job, phase: Phase) -> float:
        """Neighbours in time share their drift. Returns the plain job's step."""
        pairs = []
        for number in range(self.options.rounds):
            order = (plain, job) if number % 2 else (job, plain)
            times = {each: each.step_ms(phase, self.options.turn) for each in order}
            pairs.append((times[plain], times[job]))
        cost = statistics.median(own / usual - 1 for usual, own in pairs)
        steps = [usual for usual, _ in pairs]
        noise = max(steps) / min(steps) - 1
        limit = max(noise, MAX_COST_OUTSIDE) if phase["batches"][0] < 128 else MAX_COST_OUTSIDE
        self.note(name, f"{cost:+.1%}, with a noise of {noise:.1%}", cost < limit, pairs_ms=pairs)
        return statistics.median(steps)

    def cost(self, plain: Job, job: Job) -> None:
        # On a host with slow cores, launching a batch of 128 takes as long as computing it.
        loads = {
            "GPU-bound": RESNET | {"batches": [256]},
            "launch-bound": RESNET | {"batches": [16]},
        }
        usual = {}
        for name, phase in loads.items():
            with self.attempt(name):
                self.paired_cost(f"{name}, before any window", plain, job, phase)
        for name, phase in loads.items():
            with self.attempt(name):
                output = self.options.output / f"{name}.json"
                inside = job.profile(phase, output, *self.window)[1]
                usual[name] = self.paired_cost(f"{name}, after a window", plain, job, phase)
                cost = inside / usual[name] - 1
                met = cost <= MAX_COST_INSIDE if name == "GPU-bound" else None
                self.note(f"{name}, inside the window", f"{cost:+.1%}", met, cost=cost)
        for name, ms in usual.items():  # last, since it leaves CUPTI attached
            with self.attempt(name):
                cost = plain.step_ms(loads[name] | {"way": "profiler"}, 2) / ms - 1
                self.note(f"{name}, under torch.profiler", f"{cost:+.1%}", None, cost=cost)

    def note_idleness(self, name: str, result: Any, untraced_ms: float) -> None:
        found, code = result["profile"], result["findings"][0]["code"]
        if not found["step_ms"]:
            raise RuntimeError("no step was found")
        (rank,) = found["ranks"]
        judged = (rank["idle"] - rank["idle_by_tracing"]) / (1 - rank["idle_by_tracing"])
        true = 1 - rank["compute"] * found["step_ms"] / untraced_ms
        text = f"{code}, {rank['idle']:.0%} idle, judged as {judged:.0%}, untraced {true:.0%}"
        is_right = true > WELL_FED if code == "gpu-starved" else true < STARVED
        self.note(name, text, is_right, traced=rank["idle"], judged=judged, untraced=true)

    def idleness(self, job: Job) -> None:
        """Of jobs on either side of being bound by launches, as traced and as they are."""
        loads = {f"{size} images": RESNET | {"batches": [size]} for size in (48, 80, 112, 144)}
        loads |= {f"{size} sequences": ENCODER | {"batches": [size]} for size in (24, 48, 64)}
        untraced = {}
        for name, phase in loads.items():
            with self.attempt(name):
                before = job.step_ms(phase, self.options.turn)
                result, _ = job.profile(phase, self.options.output / f"{name}.json", *self.window)
                untraced[name] = min(before, job.step_ms(phase, self.options.turn))
                self.note_idleness(name, result, untraced[name])
        for way, settings in PROFILER_WAYS.items():  # last, since it leaves CUPTI attached
            for name, untraced_ms in untraced.items():
                with self.attempt(f"{name}, {way}"):
                    trace = str(job.folder / "trace.json")
                    job.step_ms(loads[name] | settings | {"way": "profiler", "trace": trace}, 0.15)
                    done = subprocess.run(
                        [GPUVET, "profile", "--json", trace], stdout=subprocess.PIPE, check=True
                    )
                    self.note_idleness(f"{name}, {way}", json.loads(done.stdout), untraced_ms)


PARTS = ["plan", "cost", "idleness", "single", "jax", "causes"]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("output", type=Path, help="a folder for figures.json, and each result and report")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="what to run, in this order")
    add("--seconds", type=float, default=600, help="begin nothing new after this time")
    add("--window", type=float, default=0.7, help="seconds in each window")
    add("--rounds", type=int, default=3, help="pairs of turns behind each cost and gain")
    add("--turn", type=float, default=0.3, help="seconds in a turn of a cost")
    add("--traces", action="store_true", help="also save each trace")
    return parser.parse_args()


def start_jobs(part: str, folder: Path, mps: dict[str, str] | None) -> list[Job]:
    """None if this machine cannot run the part."""
    plain = dict(os.environ)
    if part in ("plan", "causes"):
        return [Job(folder / part, mps, (25, 75) if part == "plan" else (50, 50))] if mps else []
    if part == "jax":
        env = plain | {"FRAMEWORK": "jax", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        return [Job(folder / part, env)] if importlib.util.find_spec("jax") else []
    others = [Job(folder / "plain", plain, traced=False)] if part == "cost" else []
    return [*others, Job(folder / part, plain)]


def run_parts(contest: Contest, jobs: dict[str, list[Job]]) -> None:
    try:
        for part in list(jobs):
            work: Callable[..., None] = getattr(contest, part)
            if jobs[part]:
                work(*jobs[part])
            else:
                contest.note(part, f"left out, for want of JAX or {CONTROL}", None)
            for job in jobs.pop(part):
                job.end()
    except OutOfTimeError:
        contest.note("time", f"ran out before the end of: {', '.join(jobs)}", False)
    finally:
        for job in (job for each in jobs.values() for job in each):
            job.end()


def main() -> int:
    options = read_options()
    options.output = options.output.resolve()
    options.output.mkdir(parents=True, exist_ok=True)
    contest = Contest(options)
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: setattr(options, "seconds", 0))
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        needs_mps = {"plan", "causes"} & {*options.parts} and shutil.which(CONTROL)
        mps = stack.enter_context(own_mps_daemon(folder)) if needs_mps else None
        run_parts(contest, {part: start_jobs(part, Path(folder), mps) for part in options.parts})
    return int(any(row["met"] is False for row in contest.rows))


if __name__ == "__main__":
    sys.exit(main())
