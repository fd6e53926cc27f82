"""Why `gpuvet profile` says that a GPU is idle, and what it puts down to tracing."""

import gzip
import json

import pytest
from driving import gpuvet
from profile_driving import answer, profile, write
from traced_jobs import Job, Timeline, as_trace, save


@pytest.mark.parametrize(
    ("changes", "suspect"),
    [
        ({"stall": {0: 40}}, "input"),
        ({"launch_gap": 0.1, "scale": 0.03}, "launches"),
        ({"copy": 40}, "host-copies"),
    ],
)
def test_a_starved_single_gpu_gets_its_reason(tmp_path, changes, suspect):
    save(Job(1, **changes), tmp_path)
    result = profile(tmp_path)
    assert answer(result) == ("host", [], ["gpu-starved"])
    assert [each["cause"] for each in result.finding("gpu-starved")["suspects"]] == [suspect]


def test_one_long_pause_is_not_first_put_down_to_the_loader(tmp_path):
    timeline = Timeline(Job(1, steps=10))
    events = [
        e._replace(start=e.start + 300, end=e.end + 300) if e.start > timeline.ends[3] else e
        for e in timeline.events[0]
    ]
    finding = profile(write(tmp_path / "t.json", as_trace({0: events}))).finding("gpu-starved")
    assert [each["cause"] for each in finding["suspects"]] == ["one-pause", "input"]
    assert "One pause of 300 ms" in finding["suspects"][0]["text"]
    assert finding["remedies"][0]["text"].startswith("Profile more steps")


def save_with_host_events(job, folder, **per_launch):
    """Rank 0 gets so many events of each category for each of its launches."""
    timeline = save(job, folder)
    trace = json.loads(gzip.decompress((path := folder / "rank-0.json.gz").read_bytes()))
    trace["traceEvents"] += [
        {"ph": "X", "cat": category, "name": "call", "ts": event["ts"], "dur": 1}
        for event in trace["traceEvents"]
        for category, count in per_launch.items()
        for _ in range(count)
    ]
    write(path, trace)
    return timeline


# Its kernels take 24 us each.
SHORT_KERNELS = Job(1, layers=20, scale=0.05, copy=0.01, jitter=0)


@pytest.mark.parametrize(
    ("gap_us", "host_events", "code"),
    [
        (9, {}, "gpu-starved"),
        (9, {"cuda_runtime": 1}, "job-balanced"),
        (17, {"cuda_runtime": 1}, "gpu-starved"),
        (17, {"cuda_runtime": 1, "cpu_op": 4}, "job-balanced"),
        (24, {"cuda_runtime": 1, "cpu_op": 4}, "gpu-starved"),
        (24, {"cuda_runtime": 1, "cpu_op": 4, "python_function": 6}, "job-balanced"),
    ],
)
def test_idleness_that_the_profiler_caused_is_no_fault(tmp_path, gap_us, host_events, code):
    save_with_host_events(SHORT_KERNELS.but(launch_gap=gap_us / 1000), tmp_path, **host_events)
    result = profile(tmp_path)
    assert result["profile"]["ranks"][0]["idle"] > 0.25
    assert result.codes() == [code]


def test_the_saving_leaves_out_what_the_profiler_cost(tmp_path):
    save_with_host_events(SHORT_KERNELS.but(launch_gap=0.04), tmp_path, cuda_runtime=1)
    untraced, fed = (Timeline(SHORT_KERNELS.but(launch_gap=gap)).step_ms for gap in (0.034, 0))
    result = profile(tmp_path)
    assert result["profile"]["saving_ms"] == pytest.approx(untraced - fed, rel=0.02)
    assert "may itself have left the GPU idle for 9%" in gpuvet("profile", tmp_path).stdout


@pytest.mark.parametrize(("gap", "advice"), [(0.017, "torch.profiler may"), (0.06, "Raise the b")])
def test_a_doubtful_alarm_is_first_to_be_confirmed(tmp_path, gap, advice):
    save_with_host_events(SHORT_KERNELS.but(launch_gap=gap), tmp_path, cuda_runtime=1)
    assert f"What to do: {advice}" in gpuvet("profile", tmp_path).stdout


def test_where_the_profiler_may_have_decided_both_suspects_are_named(tmp_path):
    job = SHORT_KERNELS.but(launch_gap=0.02, stall={0: 1.5})
    save_with_host_events(job, tmp_path, cuda_runtime=1, cpu_op=4)
    suspects = profile(tmp_path).finding("gpu-starved")["suspects"]
    assert [each["cause"] for each in suspects] == ["launches", "input"]


def test_a_fast_host_is_excused_less(tmp_path):
    """It launches every 15 us, and so is not one that takes 6 us to record a call."""
    save_with_host_events(
        SHORT_KERNELS.but(scale=0.0167, launch_gap=0.007), tmp_path, cuda_runtime=1
    )
    result = profile(tmp_path)
    assert result["profile"]["ranks"][0]["idle_by_tracing"] == pytest.approx(0.2, abs=0.001)
    assert result.codes() == ["gpu-starved"]


def test_a_flood_of_host_events_excuses_only_so_much(tmp_path):
    save_with_host_events(SHORT_KERNELS.but(launch_gap=0.04), tmp_path, cpu_op=30)
    assert profile(tmp_path).codes() == ["gpu-starved"]


def test_a_pause_is_never_put_down_to_the_profiler(tmp_path):
    job = SHORT_KERNELS.but(launch_gap=0.002, stall={0: 0.6})
    save_with_host_events(job, tmp_path, cuda_runtime=1, cpu_op=4)
    result = profile(tmp_path)
    assert result["profile"]["ranks"][0]["idle_by_tracing"] == 0
    assert result.codes() == ["gpu-starved"]


@pytest.mark.parametrize(
    ("calls", "changes", "code"),
    [
        (0, {}, "rank-starved"),
        (1, {}, "job-balanced"),
        (1, {"slowness": {0: 1.2}}, "rank-slower-card"),
        (1, {"work": {0: 1.2}}, "rank-more-work"),
    ],
)
def test_no_rank_is_blamed_for_what_the_profiler_cost_it(tmp_path, calls, changes, code):
    job = SHORT_KERNELS.but(ranks=2, transfer=0.01, launch_gap=0.001, slow_launches={0: 0.007})
    save_with_host_events(job.but(**changes), tmp_path, cuda_runtime=calls)
    assert profile(tmp_path).codes() == [code]
