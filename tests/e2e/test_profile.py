"""`gpuvet profile` on saved traces of generated jobs, whose bottleneck is known."""

import csv
import json
import random
import shutil
from itertools import pairwise

import pytest
from driving import gpuvet, run, seeds
from profile_driving import STATES, answer, profile, write
from traced_jobs import Event, Job, Timeline, as_trace, save

BALANCED = ("none", [], ["job-balanced"])
CAUSES = {
    "balanced": ({}, BALANCED),
    "slower card": ({"slowness": {1: 2}}, ("compute", [1], ["rank-slower-card"])),
    "a little slower": ({"slowness": {1: 1.15}}, ("compute", [1], ["rank-slower-card"])),
    "hardly slower": ({"slowness": {1: 1.03}}, BALANCED),
    "larger batch": ({"work": {0: 1.5}}, ("compute", [0], ["rank-more-work"])),
    "work of its own": ({"extra": {0: 25}}, ("compute", [0], ["rank-more-work"])),
    "starved": ({"stall": {1: 30}}, ("host", [1], ["rank-starved"])),
    "turns by work": ({"takes_turns": "work", "steps": 10}, ("compute", [], ["straggler-changes"])),
    "turns by stalls": ({"takes_turns": "stall", "steps": 10}, ("host", [], ["straggler-changes"])),
    "slow links": ({"transfer": 15}, ("communication", [], ["communication-bound"])),
    "shares that suit the cards": ({"slowness": {1: 2}, "work": {1: 0.48}}, BALANCED),
}


def check_cause(folder, job, case, **how):
    changes, expected = CAUSES[case]
    timeline = save(job.but(**changes), folder, **how)
    result = profile(folder)
    assert answer(result) == expected
    assert result["profile"]["step_ms"] == pytest.approx(timeline.step_ms, rel=0.02)


@pytest.mark.parametrize("case", CAUSES)
@pytest.mark.parametrize("ranks", [2, 8, pytest.param(64, marks=pytest.mark.slow)])
def test_each_cause_is_named(tmp_path, ranks, case):
    check_cause(tmp_path, Job(ranks), case)


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_that_stall_in_turn_are_not_all_starved(tmp_path, ranks):
    """Each is idle for much of the time, but never both at once."""
    job = Job(ranks, steps=10, scale=0.3, transfer=0.3)
    without_stalls = Timeline(job).step_ms
    save(job.but(takes_turns="stall"), tmp_path)
    result = profile(tmp_path)
    found = result["profile"]
    assert answer(result) == ("host", [], ["straggler-changes"])
    assert found["step_ms"] - found["saving_ms"] == pytest.approx(without_stalls, rel=0.1)


def test_a_stall_of_all_ranks_is_told_from_those_in_turn(tmp_path):
    job = Job(2, steps=10, scale=0.3, transfer=0.3, takes_turns="stall", stall={0: 20, 1: 20})
    step_ms = save(job, tmp_path).step_ms
    savings = {f["code"]: f["saving"] * step_ms for f in profile(tmp_path)["findings"]}
    assert savings == pytest.approx({"straggler-changes": 30, "gpu-starved": 20}, rel=0.1)


@pytest.mark.parametrize("case", ["balanced", "slower card", "starved"])
@pytest.mark.parametrize(
    "job",
    [
        Job(4, gathers=True),
        Job(4, varies_shapes=True, steps=12),
        Job(4, optimizer="loop_add_fusion"),
        Job(8, tensor_parallel=2),
    ],
    ids=["fsdp", "changing shapes", "no known optimizer", "tensor parallel"],
)
@pytest.mark.parametrize("names_groups", [True, False])
def test_other_kinds_of_job(tmp_path, job, case, names_groups):
    check_cause(tmp_path, job, case, names_groups=names_groups)


@pytest.mark.parametrize("seed", seeds(2, 60))
def test_any_cause_shows_through_skewed_clocks(tmp_path, seed):
    chance = random.Random(seed)
    job = Job(chance.choice([2, 3, 6, 16]), layers=chance.randint(6, 12), seed=seed)
    offsets = {rank: chance.choice([0, 3, -40, 9e4]) for rank in range(job.ranks)}
    check_cause(tmp_path, job, chance.choice(list(CAUSES)), offsets=offsets)


def test_two_causes_among_64_ranks_are_told_apart(tmp_path):
    save(Job(64, steps=5, layers=3, slowness={5: 1.6, 6: 1.6}, stall={41: 36}), tmp_path)
    result = profile(tmp_path)
    assert result["profile"]["late_ranks"] == [5, 6, 41]
    assert result.finding("rank-slower-card")["ranks"] == [5, 6]
    assert result.finding("rank-starved")["ranks"] == [41]
    text = gpuvet("profile", tmp_path).stdout
    assert "Ranks 0 to 4, 7 to 40 and 42 to 63" in " ".join(text.split())
    assert len(text.splitlines()) <= 45


def test_shares_of_a_step_that_can_be_worked_out_by_hand(tmp_path):
    """Rank 1 joins at 20 and rank 0 at 50, which computes on until 60. The transfer ends at 70."""

    def steps(*events):
        return {
            0: [Event(n, 100 * i + a, 100 * i + b, s) for i in range(6) for n, a, b, s in events]
        }

    late = steps(("a", 0, 50, 7), ("b", 50, 60, 7), ("c", 5, 30, 8), ("ncclKernel_X", 50, 70, 9))
    prompt = steps(("a", 0, 20, 7), ("b", 20, 25, 7), ("ncclKernel_X", 20, 70, 9))
    for rank, events in enumerate([late, prompt]):
        write(tmp_path / f"{rank}.json", as_trace(events, rank, 2))
    found = profile(tmp_path)["profile"]
    assert found["step_ms"] == 100
    shares = [[rank[state] for state in STATES] for rank in found["ranks"]]
    assert shares == [[0.6, 0.1, 0, 0.3], [0.25, 0.1, 0.35, 0.3]]


def test_ranks_that_fill_each_others_gaps_do_not_wait_for_each_other(tmp_path):
    for rank in range(2):
        kernels = [
            Event(f"k{j}", 50 * i + j + rank / 2, 50 * i + j + rank / 2 + 0.4)
            for i in range(6)
            for j in range(50)
        ]
        transfers = [Event("ncclKernel_X", 50 * i, 50 * i + 49.95, 9) for i in range(6)]
        write(tmp_path / f"{rank}.json", as_trace({0: kernels + transfers}, rank, 2))
    assert answer(profile(tmp_path)) == ("communication", [], ["communication-bound"])


@pytest.mark.parametrize(
    "job",
    [
        Job(1, micro_batches=4),
        Job(1, micro_batches=2, optimizer="loop_add_fusion"),
        Job(1, steps=40, logs_every=5),
        Job(1, steps=40, logs_every=5, optimizer="loop_add_fusion"),
        Job(1, steps=30, layers=40, varies_shapes=True, optimizer="loop_add_fusion"),
    ],
    ids=["accumulation", "and no optimizer", "logging", "and no optimizer", "deep and changing"],
)
def test_the_step_is_neither_a_part_of_it_nor_several(tmp_path, job):
    timeline = save(job, tmp_path)
    assert profile(tmp_path)["profile"]["step_ms"] == pytest.approx(timeline.step_ms, rel=0.02)


def test_one_kernel_and_a_pause_make_a_step(tmp_path):
    events = [Event("gemm", 50 * i + j, 50 * i + j + 1) for i in range(8) for j in range(20)]
    found = profile(write(tmp_path / "t.json", as_trace({0: events})))["profile"]
    assert (found["step_ms"], found["cause"], found["ranks"][0]["idle"]) == (50, "host", 0.6)


def test_the_layers_of_one_annotated_step_are_no_steps(tmp_path):
    trace = as_trace({0: [Event(f"k{i % 2}", i, i + 1) for i in range(40)]})
    trace["traceEvents"].append({"ph": "X", "cat": "user_annotation", "name": "ProfilerStep#4"})
    found = profile(write(tmp_path / "t.json", trace))["profile"]
    assert (found["step_ms"], found["step_source"]) == (40, "annotations")


def test_the_layers_of_one_training_step_are_no_steps(tmp_path):
    save(Job(1, steps=1, layers=30), tmp_path)
    assert profile(tmp_path)["profile"]["step_ms"] is None


def test_without_steps_the_shares_are_of_the_whole(tmp_path):
    events = [Event(f"k{i}", i, i + 1) for i in range(9)]
    result = profile(write(tmp_path / "t.json", as_trace({0: events})))
    assert result["profile"]["step_ms"] is None
    assert result.codes() == ["job-balanced", "no-steps"]


def test_a_job_that_ended_in_its_start_gets_no_advice(tmp_path):
    events = [Event(f"k{i}", i, i + 0.1) for i in range(9)]
    saved = profile(write(tmp_path / "t.json", as_trace({0: events})))
    assert saved.codes() == ["gpu-starved", "no-steps"]
    saved["profile"] |= {"source": "job", "steady": False}
    result = profile(write(tmp_path / "result.json", saved))
    assert answer(result) == ("unknown", [], ["no-steps"])
    assert (
        "No step of the job repeated"
        in gpuvet("profile", tmp_path / "result.json").stdout.split("Verdict")[1]
    )


def test_ranks_that_meet_on_the_host_wait_too(tmp_path):
    save(Job(slowness={0: 2}, meets_on_host=True), tmp_path)
    result = profile(tmp_path)
    assert answer(result) == ("compute", [0], ["rank-slower-card"])
    assert result["profile"]["ranks"][1]["waiting"] == pytest.approx(0.49, abs=0.03)


def test_the_gpus_of_one_process_are_its_ranks(tmp_path):
    events = Timeline(Job(3, slowness={2: 2}, meets_on_host=True)).events
    stray = {7: [Event("fill", 1, 1.01)]}
    result = profile(write(tmp_path / "t.json", as_trace(dict(enumerate(events)) | stray)))
    assert answer(result) == ("compute", [2], ["rank-slower-card"])
    assert len(result["profile"]["ranks"]) == 3


def test_separate_jobs_do_not_wait_for_each_other(tmp_path):
    for rank, job in enumerate([Job(1, steps=12), Job(1, scale=2)]):
        write(tmp_path / f"{rank}.json", as_trace({rank: Timeline(job).events[0]}))
    assert [rank["waiting"] for rank in profile(tmp_path)["profile"]["ranks"]] == [0, 0]


def test_with_a_rank_missing_it_cannot_tell(tmp_path):
    save(Job(3, slowness={2: 2}), tmp_path)
    (tmp_path / "rank-2.json.gz").unlink()
    assert answer(profile(tmp_path)) == ("unknown", [], ["ranks-missing"])


def test_a_lone_trace_with_collectives_cannot_tell_either(tmp_path):
    events = Timeline(Job(slowness={1: 2})).events[0]
    result = profile(write(tmp_path / "t.json", as_trace({0: events})))
    assert answer(result) == ("unknown", [], ["ranks-unmatched"])


@pytest.mark.parametrize("slowness", [{0: 2.6}, {1: 1.5, 2: 3}])
def test_the_plan_wins_what_it_promises(tmp_path, slowness):
    job = Job(max(slowness) + 2, slowness=slowness)
    before = save(job, tmp_path).step_ms
    split = profile(tmp_path, "--batch", 96 * job.ranks)["split"]
    work = {rank: share["samples"] / 96 for rank, share in enumerate(split["shares"])}
    after = Timeline(job.but(work=work)).step_ms
    assert before / after > 1.6
    assert split["step_ms"] == pytest.approx(after, rel=0.1)


@pytest.mark.parametrize(("cards", "samples"), [([0, 0], 30), ([1, 2], 30), ([1, 1], 25)])
def test_a_plan_knows_that_ranks_on_one_card_slow_each_other(tmp_path, cards, samples):
    """Rank 0 takes 3 ms for a kernel while rank 1 computes, and then 2: 2.33 in the mean."""
    ends = [*range(0, 30, 3), *range(30, 71, 2)]
    ranks = [list(pairwise(ends)), list(pairwise(range(31)))]
    events = {
        rank: [
            event._replace(start=event.start + 71 * step, end=event.end + 71 * step)
            for step in range(6)
            for event in [
                *(Event(f"k{i}", *span) for i, span in enumerate(kernels)),
                Event("ncclKernel_X", kernels[-1][1], 70.5, 9),
            ]
        ]
        for rank, kernels in enumerate(ranks)
    }
    trace = as_trace(events)
    for rank, device in enumerate(trace["deviceProperties"]):
        device |= {"rank": rank, "process": rank, "card": cards[rank]}
    split = profile(write(tmp_path / "t.json", trace), "--batch", 100)["split"]
    assert split["shares"][0]["samples"] == samples


def test_the_result_is_a_plan_for_the_python_package(tmp_path):
    from gpuvet.plan import Plan

    save(Job(slowness={0: 3}), tmp_path)
    assert gpuvet("profile", tmp_path, "-o", tmp_path / "first.json").returncode == 0
    gpuvet("profile", tmp_path / "first.json", "--batch", 256, "-o", tmp_path / "plan.json")
    plan = Plan.load(tmp_path / "plan.json")
    assert (plan.batch, plan.devices) == (256, ("0", "1"))
    assert plan.samples[0] == pytest.approx(60, abs=5)
    smaller = run(tmp_path / "plan.json", "--batch", 128, command="split")["split"]
    assert smaller["shares"][0]["samples"] == pytest.approx(28, abs=5)
    assert answer(profile(tmp_path))[1] == [0], "results in the folder are passed over"


def test_programs_get_the_shares_and_the_plan_as_rows(tmp_path):
    save(Job(slowness={0: 3}), tmp_path)
    found = profile(tmp_path)["profile"]
    rows = csv.DictReader(gpuvet("profile", tmp_path, "--format", "csv").stdout.splitlines())
    expected = {(str(r["rank"]), state): r[state] for r in found["ranks"] for state in STATES}
    expected |= {(str(rank), "share"): ratio for rank, ratio in enumerate(found["plan"]["ratios"])}
    expected |= {("", "step"): found["step_ms"], ("", "saving"): found["saving_ms"]}
    assert {(r["variant"], r["metric"]): float(r["value"]) for r in rows} == pytest.approx(expected)
    text = gpuvet("profile", tmp_path, "--format", "prometheus").stdout
    assert f'variant="1",metric="waiting"}} {found["ranks"][1]["waiting"]}\n' in text


def test_whoever_asks_for_a_plan_is_told_that_there_is_none(tmp_path):
    save(Job(stall={1: 30}), tmp_path)
    assert profile(tmp_path, "--batch", 256).codes() == ["rank-starved", "no-plan"]


def test_no_step_is_promised_that_is_shorter_than_its_transfers(tmp_path):
    job = Job(transfer=30)
    save(job, tmp_path)
    message = profile(tmp_path).finding("communication-bound")["message"]
    assert int(message.split()[-2]) == pytest.approx(job.layers * job.transfer, rel=0.03)


def test_a_card_that_costs_more_than_it_brings_is_dropped(tmp_path):
    save(Job(slowness={1: 6}, transfer=25), tmp_path)
    result = profile(tmp_path)
    assert result["profile"]["plan"]["fewer"]["ranks"] == [0]
    assert result["profile"]["plan"]["fewer"]["step_ms"] == pytest.approx(118, rel=0.05)
    assert "Drop the card of rank 1" in result.finding("rank-slower-card")["remedies"][0]["text"]


def test_a_trace_for_perfetto_reads_back_the_same(tmp_path):
    (folder := tmp_path / "in").mkdir()
    save(Job(3, stall={1: 30}), folder, cards={2: 'Odd "card"'})
    (folder / "rank-0.json.gz").unlink()
    first = profile(folder, "--trace", tmp_path / "all.json")["profile"]
    events = json.loads((tmp_path / "all.json").read_text())["traceEvents"]
    assert [e["args"]["name"] for e in events if e["ph"] == "M"][1] == 'rank 2: Odd "card"'
    again = profile(tmp_path / "all.json")["profile"]
    for rank in first["ranks"] + again["ranks"]:
        del rank["file"]
    assert again["ranks"] == first["ranks"]


def test_the_report_ends_with_the_answer(tmp_path):
    save(Job(slowness={0: 2.6}), tmp_path, cards={0: "NVIDIA GeForce RTX 3060"})
    lines = gpuvet("profile", tmp_path).stdout.splitlines()
    text = " ".join(" ".join(lines).split())
    assert "Rank 1 spends 61% of each 159 ms step waiting for rank 0" in " ".join(lines[-6:])
    assert "takes 2.6 times as long for the same work" in text
    assert "0 0 RTX 3060 99% 1% 0% 0%" in text


@pytest.mark.skipif(not shutil.which("gnuplot"), reason="needs gnuplot")
def test_the_page_has_both_plots(tmp_path):
    save(Job(stall={0: 30}), tmp_path, cards={0: "`id` <b>"})
    done = gpuvet("profile", tmp_path, "--report", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert (done.returncode, done.stderr, page.count("<svg")) == (0, "", 2)
    assert "<b>" not in page.replace("<b>", "", page.count("</b>"))
