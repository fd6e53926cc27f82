"""`gpuvet profile -- JOB`: the real tracer in a job that runs on strict stand-ins for CUDA."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from driving import PROGRAM, ROOT, devices, gpuvet, is_alive, run, wait_until
from schema import hold_to_schema
from stuck_jobs import own_session
from traced_jobs import Job, Timeline

STAND_INS = PROGRAM.parent / "stand-ins"
TRACER = PROGRAM.parent / "libgpuvet-tracer.so"
CUPTI = f"load={STAND_INS}/cupti/libcupti.so.99"
RUNTIME = f"load={STAND_INS}/runtime/libcudart.so.99"
TORCH = f"load={STAND_INS}/torch-now/libtorch_cpu.so"
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
KERNEL, MEMCPY, TO_DEVICE = 10, 1, 1
SMALL = Job(1, steps=1, layers=3, scale=0.25, transfer=0.5, jitter=0)

pytestmark = pytest.mark.skipif(not STAND_INS.exists(), reason="the stand-ins were not built")


class Traced:
    """Commands for the stand-in job, and gpuvet around them."""

    def __init__(self, folder):
        self.folder, self.stop, self.output = folder, folder / "stop", folder / "result.json"

    def process(self, job, ranks, *options):
        """One that has the GPUs of these ranks."""
        timeline = Timeline(job)
        self.step_ms = timeline.ends[0]
        lines = [str(round(1e6 * self.step_ms))] + [
            f"{MEMCPY if e.name.startswith('Memcpy') else KERNEL} {TO_DEVICE} {rank} {e.stream} "
            f"{e.threads} {round(1e6 * e.start)} {round(1e6 * e.end)} {e.name}"
            for rank in ranks
            for e in timeline.events[rank]
        ]
        (path := self.folder / f"step-{ranks[0]}").write_text("\n".join(lines) + "\n")
        return [str(word) for word in (STAND_INS / "job", path, self.stop, *options)]

    def alone(self, *options):
        return self.process(SMALL, [0], *options)

    def launcher(self, job, *options, variables=lambda rank: ""):
        ranks = (
            f"RANK={rank} WORLD_SIZE={job.ranks} {variables(rank)} "
            + " ".join(self.process(job, [rank], CUPTI, *options))
            for rank in range(job.ranks)
        )
        return ["sh", "-c", " & ".join(ranks) + " & wait"]

    def start(self, command, *options, env=None, program=PROGRAM):
        arguments = ["profile", "--window", 0.5, "-o", self.output, *options, "--", *command]
        return own_session([program, *map(str, arguments)], env=env, **PIPES)

    def result(self):
        wait_until(self.output.exists)
        hold_to_schema(result := json.loads(self.output.read_text()))
        return result

    def finish(self, process, status=0):
        self.stop.touch()
        output, errors = process.stdout.read(), process.stderr.read()
        assert process.wait(30) == status, errors
        assert "BREACH" not in errors
        return output.split(), " ".join(errors.split())

    def profile(self, command, *options, status=0, **more):
        with self.start(command, *options, **more) as process:
            result = self.result()
            self.states, self.report = self.finish(process, status)
        return result


@pytest.fixture
def traced(tmp_path):
    return Traced(tmp_path)


def codes(result):
    return [finding["code"] for finding in result["findings"]]


def await_state(process, state):
    assert f"{state}\n" in iter(process.stdout.readline, "")


def test_a_launched_job_is_explained_after_its_start_and_runs_on_untraced(traced):
    job = SMALL.but(ranks=2, slowness={1: 2.5})
    command = traced.launcher(job, "start-up=0.6", "fork")
    with traced.start(command, "--batch", 70, "--trace", traced.folder / "trace.json") as process:
        result = traced.result()
        await_state(process, "detached")
        await_state(process, "detached")
        states, report = traced.finish(process)
    found = result["profile"]
    assert (found["cause"], found["late_ranks"], found["steady"]) == ("compute", [1], True)
    assert found["step_ms"] == pytest.approx(traced.step_ms, rel=1e-3)
    assert states == ["done", "done"]
    assert "whose card takes 2.5 times as long" in report
    shares = result["split"]["shares"]
    assert shares[0]["device"] == "GPU-64646464-6464-6464-6464-646464646464"
    assert [share["samples"] for share in shares] == pytest.approx([51, 19], abs=1)
    saved = (traced.folder / "trace.json").read_text()
    assert "GPU-" not in saved
    assert "kernel_ratio_together" not in json.dumps(found)
    assert ("ncclDevKernel" in saved, "trial_" in saved, "unfinished" in saved) == (1, 0, 0)


def test_ranks_on_one_card_are_known_as_such_also_in_the_saved_trace(traced):
    command = traced.launcher(SMALL.but(ranks=2, slowness={1: 2.5}))
    path, trace = traced.folder / "step-1", traced.folder / "trace.json"
    path.write_text(re.sub(rf"(?m)^(\d+ {TO_DEVICE}) 1 ", r"\1 0 ", path.read_text()))
    first, again = (
        each["profile"]["ranks"][1]["kernel_ratio_together"]
        for each in (traced.profile(command, "--trace", trace), run(trace, command="profile"))
    )
    assert first == again > 2


def test_the_tracers_own_cost_starves_no_gpu_nor_does_it_in_the_saved_trace(traced):
    job = SMALL.but(layers=20, scale=0.05, copy=0.01, launch_gap=0.008)
    trace = traced.folder / "trace.json"
    result = traced.profile(traced.process(job, [0], CUPTI), "--trace", trace)
    for each in result, run(trace, command="profile"):
        (rank,) = each["profile"]["ranks"]
        assert (rank["idle"], rank["idle_by_tracing"]) == pytest.approx((0.25, 0.125), abs=0.01)
        assert codes(each) == ["job-balanced"]
    assert "should be kept busy when it is not traced" in traced.report


def test_a_short_job_keeps_its_output_and_status_and_is_still_profiled(traced):
    with traced.start(traced.alone(CUPTI, "seconds=0.9", "exit=7"), "--window", 30) as process:
        assert process.wait(30) == 7
        assert process.stdout.read() == "tracing\ndone\n"
    result = traced.result()
    assert codes(result) == ["job-balanced", "window-cut"]
    assert result["profile"]["step_ms"] == pytest.approx(traced.step_ms, rel=1e-3)


def test_a_job_without_cuda_is_as_it_would_be(traced):
    script = 'cat; echo "$0" >&2; exit 3'
    done = gpuvet("profile", "--", "sh", "-c", script, "own", input="in")
    assert (done.returncode, done.stdout, done.stderr[:4]) == (3, "in", "own\n")
    assert "no process of the job loaded the tracer" in " ".join(done.stderr.split())
    assert gpuvet("profile", "--", "sh", "-c", "kill -INT $$").returncode == -signal.SIGINT


def test_another_profiler_is_left_alone(traced):
    result = traced.profile(
        traced.alone(CUPTI, "profiler=first", "seconds=0.6", "exit=9"), status=9
    )
    assert (result["profile"]["cause"], codes(result)) == ("unknown", ["no-profile"])
    assert "another profiler holds CUPTI" in traced.report
    assert traced.states == ["tracing", "done"]


@pytest.mark.parametrize("binding", ["now", pytest.param("lazy", marks=pytest.mark.slow)])
def test_torch_profiler_takes_over_an_open_window_and_loses_nothing(traced, binding):
    command = traced.alone(TORCH.replace("torch-now", f"torch-{binding}"), "torch=12")
    with traced.start(command, "--window", 30, "-v") as process:
        await_state(process, "tracing")
        assert process.stdout.readline() == "kernels=30\n"
        report = traced.finish(process)[1]
    assert codes(result := traced.result()) == ["job-balanced", "window-cut"]
    assert result["profile"]["step_ms"] == pytest.approx(traced.step_ms, rel=1e-3)
    assert "torch.profiler started during the window" in report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "version"),
    [([], "130001"), (["never-waits"], "130001"), ([], "22")],
    ids=["detached", "about to detach", "attached"],
)
def test_torch_profiler_works_after_the_window(traced, options, version):
    command = traced.alone(TORCH, "torch=1e9", *options)
    result = traced.profile(command, env={"STAND_IN_VERSION": version})
    assert (codes(result), traced.states[-2:]) == (["job-balanced"], ["kernels=30", "done"])


def test_a_job_outlives_gpuvet_and_is_let_go(traced):
    with traced.start(traced.alone(CUPTI), "--window", 30) as process:
        await_state(process, "tracing")
        process.kill()
        await_state(process, "detached")
        assert traced.finish(process, -signal.SIGKILL) == (["done"], "")


def test_the_tracer_exports_one_symbol_and_needs_only_the_c_library():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", TRACER], text=True)
    assert re.findall(r" T ([A-Za-z]\w*)", symbols) == ["InitializeInjection"]
    needs = re.findall(r"NEEDED.*\[lib(\w+)", subprocess.getoutput(f"readelf -d '{TRACER}'"))
    assert set(needs) <= {"c", "dl", "pthread", "asan", "ubsan"}


def cupti_headers():
    """GPUVET_CUPTI_HEADERS lists further folders, such as those of NVIDIA's wheels."""
    more = os.environ.get("GPUVET_CUPTI_HEADERS", "").split(":")
    folders = [
        "/usr/local/cuda/include",
        "/usr/local/cuda/extras/CUPTI/include",
        *filter(None, more),
    ]
    return [folder for folder in map(Path, folders) if (folder / "cupti.h").exists()]


@pytest.mark.parametrize("folder", cupti_headers(), ids=str)
def test_the_records_are_as_nvidia_declares_them(folder):
    headers = "".join(path.read_text(errors="replace") for path in folder.glob("cupti_activity*.h"))
    families = {"Kernel": ("KERNEL", 8), "Memcpy": ("COPY", 5)}
    families |= {"MemcpyPtoP": ("COPY", 4), "Memset": ("TRANSFER", 4)}
    records = [
        f"{check}(CUpti_Activity{family}{number});"
        for family, (check, oldest) in families.items()
        for number in re.findall(rf"}} CUpti_Activity{family}(\d+);", headers)
        if int(number) >= oldest
    ]
    assert len(records) >= len(families)
    includes = [f"-I{path}" for path in (ROOT, folder, "/usr/local/cuda/include")]
    source = ROOT / "tests" / "tracer" / "check_abi.h"
    command = ["cc", "-fsyntax-only", "-xc", *includes, f"-DRECORDS={''.join(records)}", source]
    done = subprocess.run(command, check=False, **PIPES)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_later_windows_in_the_same_job(traced):
    with traced.start(traced.alone(CUPTI)) as process:
        traced.result()
        for _ in range(2):
            await_state(process, "detached")
            result = run("--pid", process.pid, "--window", 0.5, command="profile")
            assert result["profile"]["step_ms"] == pytest.approx(traced.step_ms, rel=1e-3)
        await_state(process, "detached")
        traced.finish(process)


@pytest.mark.slow
def test_a_second_window_at_once_is_refused(traced):
    with traced.start(traced.alone(CUPTI), "--window", 30) as process:
        await_state(process, "tracing")
        result = run("--pid", process.pid, command="profile")
        assert "another gpuvet profile" in result.finding("no-profile")["evidence"][0]
        traced.finish(process)


def test_a_job_that_was_started_otherwise_cannot_be_traced():
    done = gpuvet("profile", "--pid", os.getpid())
    assert (done.returncode, "COMMAND. For any other job" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "code"), [(CUPTI, "job-balanced"), (RUNTIME, "no-profile")], ids=["own", "named"]
)
def test_where_callers_are_unknown_a_job_is_traced_but_loads_nothing_new(traced, library, code):
    env = {"LD_PRELOAD": f"{STAND_INS}/sandbox/libsandbox.so.1"}
    env["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    result = traced.profile(traced.alone(library), "--lib-dir", STAND_INS / "cupti", env=env)
    assert codes(result) == [code]


@pytest.mark.slow
def test_stop_ends_the_job_and_json_goes_to_standard_output(traced):
    command = ["sh", "-c", '"$@" >/dev/null', "sh", *traced.launcher(SMALL.but(ranks=2))]
    done = gpuvet("profile", "--json", "--stop", "--window", 0.5, "--", *command)
    result = json.loads(done.stdout)
    assert (done.returncode, codes(result)) == (0, ["job-balanced"])
    assert not any(is_alive(rank["pid"]) for rank in result["profile"]["ranks"])


@pytest.mark.slow
def test_nothing_is_traced_before_the_delay(traced):
    result = traced.profile(traced.alone(CUPTI, "seconds=0.8"), "--delay", 30)
    assert (traced.states, codes(result)) == (["done"], ["no-profile"])
    assert "the job ended before --delay had passed" in traced.report


@pytest.mark.slow
def test_trials_of_algorithms_are_no_steps(traced):
    """They come at even distances, and for longer than a window and the time before it."""
    result = traced.profile(traced.alone(CUPTI, "start-up=2.5"))
    assert codes(result) == ["job-balanced"]
    assert result["profile"]["step_ms"] == pytest.approx(traced.step_ms, rel=1e-3)


@pytest.mark.slow
def test_long_steps_get_a_longer_window(traced):
    found = traced.profile(traced.process(SMALL.but(scale=6), [0], CUPTI))["profile"]
    assert (found["steady"], found["steps"] >= 4) == (True, True)
    assert found["step_ms"] == pytest.approx(traced.step_ms, rel=1e-3)


@pytest.mark.slow
def test_a_throttled_card_is_told_from_a_slow_one(traced, node):
    hot = node(2, change_gpus={1: {"throttle": ["hw-thermal"]}})
    uuids = [re.sub("GPU|-", "", card["id"]) for card in devices("--simulate", hot)["devices"]]
    job = SMALL.but(ranks=2, slowness={1: 2})
    command = traced.launcher(job, variables=lambda rank: f"STAND_IN_UUID={uuids[rank]}")
    result = traced.profile(command, "--simulate", hot, "--window", 1)
    assert (result["profile"]["late_ranks"], codes(result)) == ([1], ["rank-throttled"])
    assert "whose card is slowed by heat" in traced.report


@pytest.mark.parametrize(
    ("ranks", "version", "options"),
    [
        pytest.param([0], "130001", ["launches-graph"], id="a graph"),
        pytest.param([0], "130001", ["makes-graph"], id="a new graph", marks=pytest.mark.slow),
        pytest.param([0], "22", [], id="CUDA 12.4", marks=pytest.mark.slow),
        pytest.param([0, 1], "130001", [], id="two GPUs", marks=pytest.mark.slow),
    ],
)
def test_cupti_stays_attached_where_detaching_is_not_safe(traced, ranks, version, options):
    command = traced.process(SMALL.but(ranks=len(ranks)), ranks, CUPTI, *options)
    with traced.start(command, env={"STAND_IN_VERSION": version}) as process:
        assert len(traced.result()["profile"]["ranks"]) == len(ranks)
        await_state(process, "attached")
        assert traced.finish(process)[0] == ["done"]


@pytest.mark.slow
def test_cupti_that_was_left_unwatched_is_never_detached(traced):
    """It may have seen a graph between the windows."""
    with traced.start(traced.alone(CUPTI, f"waits-after={traced.folder}/wait")) as process:
        await_state(process, "attached")
        (traced.folder / "wait").touch()
        assert run("--pid", process.pid, "--window", 0.5, command="profile")["profile"]["steady"]
        time.sleep(0.5)
        assert traced.finish(process)[0] == ["tracing", "attached", "done"]


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["cuda_runtime/lib", "cuda_cupti/lib", "own", None])
def test_the_cupti_of_the_jobs_runtime_is_found(traced, folder):
    for name in "cuda_runtime/lib", "cuda_cupti/lib", "own":
        (traced.folder / name).mkdir(parents=True)
    runtime = shutil.copy(STAND_INS / "runtime/libcudart.so.99", traced.folder / "cuda_runtime/lib")
    if folder:
        shutil.copy(STAND_INS / "cupti/libcupti.so.99", traced.folder / folder)
    result = traced.profile(traced.alone(f"load={runtime}"), "--lib-dir", traced.folder / "own")
    if folder:
        assert Path(result["profile"]["cupti"]["path"]).resolve().parent == traced.folder / folder
    else:
        assert "CUPTI, NVIDIA's tracing library, was not found" in traced.report
    assert traced.states[-1] == "done"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "env", "why"),
    [
        ([], {"STAND_IN_ERROR": "15"}, "cuptiSubscribe gave CUPTI_ERROR_NOT_INITIALIZED"),
        ([], {"STAND_IN_VERSION": "17"}, "older than that of CUDA 11.8"),
        ([], {"CUDA_INJECTION64_PATH": "/nsight.so"}, "CUDA_INJECTION64_PATH is /nsight.so"),
        (["profiler=later"], {}, "it started during the window"),
    ],
)
def test_without_a_profile_the_job_runs_on_even_under_stop(traced, options, env, why):
    command = traced.alone(CUPTI, "seconds=1.5", "exit=4", *options)
    assert codes(traced.profile(command, "--stop", env=env, status=4))[-1] == "no-profile"
    assert (why in traced.report, traced.states[-1]) == (True, "done"), traced.report


@pytest.mark.slow
def test_memory_in_the_job_is_bounded_while_nobody_reads(traced):
    """Its million records would take 88 MB, and the CUPTI of CUDA 12.8 must never lack a buffer."""
    command = traced.process(SMALL.but(scale=5), [0], CUPTI, "flood")
    with traced.start(command, env={"STAND_IN_VERSION": "26"}) as process:
        await_state(process, "tracing")
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        observer = next(int(pid) for pid in children if os.getpgid(int(pid)) != process.pid)
        os.kill(observer, signal.SIGSTOP)
        time.sleep(2)
        os.kill(observer, signal.SIGCONT)
        result = traced.result()
        traced.finish(process)
    assert result["profile"]["dropped"] > 50000
    assert "records-dropped" in codes(result)


@pytest.mark.slow
@pytest.mark.parametrize("option", ["-o", "--trace"])
def test_a_full_disk_costs_only_the_file(traced, option):
    with traced.start(traced.alone(CUPTI, "exit=5"), option, "/dev/full") as process:
        await_state(process, "detached")
        states, report = traced.finish(process, 5)
    assert states == ["done"]
    assert ("The GPU is kept busy" in report, "No space left" in report) == (True, True)


def test_without_its_library_no_job_is_started(traced):
    program = traced.folder / "gpuvet"
    shutil.copy(PROGRAM, program)
    with traced.start(["touch", traced.folder / "ran"], program=program) as process:
        assert "the tracer is missing" in traced.finish(process, 5)[1]
    assert not (traced.folder / "ran").exists()
