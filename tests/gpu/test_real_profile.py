"""`gpuvet profile` on unedited jobs, with the real CUPTI. Each test prints what it saw."""

import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
from driving import PROGRAM, environment, gpuvet, is_alive

pytestmark = pytest.mark.gpu

LAYERS = 8

# A machine that has yet to read PyTorch from its disk is slow to start a job.
LONGEST_START_S, LONGEST_WINDOW_S, LONGEST_END_S = 90, 12, 20

# Each job trains for so many steps or until the file `stop` appears, and tells what took how long.
BEGINNING = """
import json, os, signal, sys, time
began, times = time.time(), []
def tell(what):
    print(f"[job, {time.time() - began:.2f} s] {what}", flush=True)
def train(step, batches=range(int(sys.argv[1]))):
    tell("built the model")
    # After a KeyboardInterrupt, Python's status depends on what PyTorch imports as it exits.
    signal.signal(signal.SIGINT, lambda *_: sys.exit(9))
    for _ in batches:
        step()
        times.append(time.time())
        if len(times) == 2:
            tell("took two steps")
            open("training", "w").close()
        if os.path.exists("stop"):
            break
    tell(f"took {len(times)} steps; gpuvet has reported: {os.path.exists('result.json')}")
    with open("times.json", "w") as out:
        json.dump(times, out)
    maps = {line.split()[-1] for line in open("/proc/self/maps")}
    tell(sorted(path for path in maps if "cupti" in path or "gpuvet" in path))
"""

TORCH = f"""
import torch
assert torch.cuda.is_available(), "it sees no GPU"
tell("imported torch " + torch.__version__)
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range({LAYERS}))).cuda()
optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)
def update(batch):
    optimizer.zero_grad()
    (loss := model(batch).square().mean()).backward()
    optimizer.step()
    return loss
"""

# By a sleep, beside a forked loader. Then it runs its own profiler.
STARVED = f"""{TORCH}
batch = torch.randn(1024, 2048).cuda()
loader = torch.utils.data.DataLoader(range(int(sys.argv[1])), num_workers=1)
train(lambda: time.sleep(0.015) or update(batch).item(), loader)
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as own:
    model(batch).sum().item()
tell("own profiler's kernels: %d" % sum(e.device_type.name == "CUDA" for e in own.events()))
"""

# It is captured while it is traced.
GRAPH = f"""{TORCH}
batch = torch.randn(4096, 2048).cuda()
time.sleep(0.6)
with torch.cuda.stream(torch.cuda.Stream()):
    for _ in range(3):
        update(batch).item()
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    loss = update(batch)
train(lambda: graph.replay() or loss.item())
"""

JAX = f"""
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax
assert jax.default_backend() == "gpu", "it sees no GPU"
tell("imported jax " + jax.__version__)
batch = jax.random.normal(jax.random.key(0), (8192, 4096))
weights = [batch[:4096] / (64 + layer) for layer in range({LAYERS})]
@jax.jit
@jax.value_and_grad
def gradients(weights, x):
    for each in weights:
        x = jax.nn.gelu(x @ each)
    return (x * x).mean()
train(lambda: float(gradients(weights, batch)[0]))
"""


class Profiled:
    """It returns once the job trains."""

    def __init__(self, folder, *options, job=STARVED, steps=3000):
        self.folder, self.log = folder, folder / "log"
        (folder / "job.py").write_text(f"{BEGINNING}{job}sys.exit(7)\n")
        options = ["-v", "--window", "1", "-o", "result.json", "--trace", "trace.json", *options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "profile", *options, "--", sys.executable, "job.py", str(steps)],
                cwd=folder,
                env=environment(keep_machine=True),
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell has its background jobs ignore it.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.wait_for("training", LONGEST_START_S)

    def wait_for(self, name, seconds):
        path, deadline = self.folder / name, time.monotonic() + seconds
        while not path.exists() and self.process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        if not path.exists():
            print(gpuvet("diagnose", "--pid", self.process.pid, "--window", 0.5, "-v").stdout)
            self.end()
            pytest.fail(f"there is no {name} after {seconds} s")
        return path

    def result(self):
        return json.loads(self.wait_for("result.json", LONGEST_WINDOW_S).read_text())

    def end(self, asks_job=True):
        if asks_job:
            (self.folder / "stop").touch()
        try:
            self.process.wait(LONGEST_END_S)
        except subprocess.TimeoutExpired:
            print("The job did not end, and is killed.")
            os.killpg(self.process.pid, signal.SIGKILL)
        print(f"exit status {self.process.wait()}\n{self.log.read_text()[-7000:]}")
        if "AssertionError: it sees no GPU" in self.log.read_text():
            pytest.skip("the job's framework sees no GPU")
        return self.process.returncode

    def own_kernels(self):
        return int(re.search(r"own profiler's kernels: (\d+)", self.log.read_text())[1])

    def own_step_ms(self, start, end):
        times = [t for t in json.loads((self.folder / "times.json").read_text()) if start < t < end]
        return 1000 * (times[-1] - times[0]) / (len(times) - 1)


@pytest.fixture(autouse=True)
def _needs_pytorch_and_a_driver():
    if not importlib.util.find_spec("torch") or not os.access("/dev/nvidiactl", os.F_OK):
        pytest.skip("needs PyTorch and an NVIDIA GPU")


def show(found):
    ranks = [{key: rank[key] for key in rank if key != "by_step"} for rank in found["ranks"]]
    print(json.dumps(found | {"ranks": ranks}))


def check_window(job, cause):
    """The job runs on for a second, and ends by itself."""
    found = job.result()["profile"]
    time.sleep(1)
    status = job.end()
    show(found)
    if (trace := job.folder / "trace.json").exists():
        print("The trace begins:", *(line[:260] for line in trace.read_text().splitlines()[:6]))
    assert (status, found["cause"], found["steady"], found["dropped"]) == (7, cause, True, 0)
    start = found["start_us"] / 1e6
    end = start + found["window_ms"] / 1000
    inside, after = job.own_step_ms(start, end), job.own_step_ms(end, time.time())
    print(f"The job's own step: {inside:.2f} ms in the window, {after:.2f} ms after it.")
    assert found["step_ms"] == pytest.approx(inside, rel=0.05)
    return found


def test_a_starved_job_is_named_and_runs_on_unharmed(tmp_path):
    found = check_window(job := Profiled(tmp_path), "host")
    assert job.own_kernels() >= LAYERS
    assert found["ranks"][0]["idle"] * found["step_ms"] >= 15
    assert found["ranks"][0]["sensors"]["clock_mhz"] > 0


def test_torch_profiler_takes_over_an_open_window(tmp_path):
    job = Profiled(tmp_path, "--window", "60", steps=80)
    assert job.end(asks_job=False) == 7
    assert job.own_kernels() >= LAYERS
    show(found := job.result()["profile"])
    assert [refusal["cause"] for refusal in found["refusals"]] == ["other-profiler"]
    assert (found["cause"], found["steady"]) == ("host", False)


def test_a_later_window_and_then_ctrl_c(tmp_path):
    job = Profiled(tmp_path)
    first = job.result()
    time.sleep(0.5)  # for CUPTI to be detached
    options = "--pid", job.process.pid, "--window", 1, "--timeout", LONGEST_WINDOW_S
    later = gpuvet("profile", "--json", *options, keep_machine=True)
    os.killpg(job.process.pid, signal.SIGINT)
    assert job.end(asks_job=False) == 9
    show(found := json.loads(later.stdout)["profile"])
    assert (found["cause"], found["steady"], first["profile"]["cause"]) == ("host", True, "host")
    assert found["start_us"] > first["profile"]["start_us"]


def test_stop_ends_the_job(tmp_path):
    job = Profiled(tmp_path, "--stop")
    result = job.result()
    assert job.end(asks_job=False) == 0
    assert not is_alive(result["profile"]["ranks"][0]["pid"])


def test_a_graph_is_traced_and_runs_on(tmp_path):
    check_window(Profiled(tmp_path, job=GRAPH), "none")


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
def test_jax_is_traced_and_runs_on(tmp_path):
    check_window(Profiled(tmp_path, job=JAX), "none")
