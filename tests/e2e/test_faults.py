"""Every effect in every place: the right verdict and GPUs, and nothing else lost."""

import bisect

import pytest
from driving import run

TIMEOUT = ["--timeout", 1]
LOAD_OF_PAIRS_S = 6
BENCHES = {"gemm", "memory", "host", "p2p", "allreduce"}
VERDICTS = {"hang": "hang", "crash": "error", "error": "error", "corrupt": "wrong"}

# place: the GPUs in the fault, the benchmark that meets it, those blamed, codes by verdict
CARD = {"hang": "gpu-hang", "error": "gpu-error"}
ALLREDUCE = {"hang": "allreduce-hang", "error": "allreduce-error", "wrong": "allreduce-wrong"}
PLACES = {
    "gemm": ([1], "gemm", [1], CARD | {"wrong": "compute-wrong"}),
    "memory": ([1], "memory", [1], CARD | {"wrong": "memory-wrong"}),
    "host-copy": ([1], "host", [1], CARD | {"wrong": "host-corrupt"}),
    "peer-copy": (
        [2, 1],
        "p2p",
        [2, 1],
        {"hang": "p2p-hang", "error": "p2p-error", "wrong": "p2p-corrupt"},
    ),
    "peer-access": ([0, 1], "allreduce", [0, 1, 2], ALLREDUCE),
    "allreduce": ([1], "allreduce", [0, 1, 2], ALLREDUCE),
    "nccl-init": ([1], "allreduce", [0, 1, 2], ALLREDUCE),
}


def run_with(node, effect, place, *options, **rule):
    fault = {"effect": effect, "in": place} | rule
    return run("--simulate", node(faults=[fault]), *TIMEOUT, *options)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("place", "effect"),
    [(p, e) for p in PLACES for e in VERDICTS if (p, e) != ("nccl-init", "corrupt")],
)
def test_a_fault_costs_only_its_measurement(node, place, effect):
    gpus, bench, blamed, codes = PLACES[place]
    verdict = VERDICTS[effect]
    result = run_with(node, effect, place, gpus=gpus)
    assert result["verdict"] == verdict
    assert result.errors() == [(codes[verdict], blamed)]
    failed = result.rows(status=verdict)
    assert {(row["bench"], tuple(result.gpus(row))) for row in failed} == {(bench, tuple(blamed))}
    for row in failed:
        assert row["phase"]
        assert "value" not in row
        assert ("signal 11" in row["reason"]) == (effect == "crash")
    for row in result.rows():
        if (row["bench"], result.gpus(row)) != (bench, blamed):
            assert row["status"] in ("ok", "unsupported"), row
    assert (1 in result.shares()) == (len(blamed) > 1)
    finding = result.finding(codes[verdict])
    assert failed[0]["phase"] in finding["evidence"][0]
    assert any("command" in remedy for remedy in finding["remedies"])
    assert not any(remedy["tested"] for remedy in finding["remedies"])


@pytest.mark.parametrize("place", ["context", "kernel"])
@pytest.mark.parametrize("effect", ["hang", "crash", "error"])
def test_a_card_that_does_not_answer_is_left_alone(node, place, effect):
    result = run_with(node, effect, place, gpus=[1])
    assert result.errors() == [(CARD[VERDICTS[effect]], [1])]
    assert result["verdict"] == VERDICTS[effect]
    assert result.row([1], bench="memory")["cause"] == "not-answering"
    assert result.statuses([0, 1], bench="p2p") == {"skipped"}
    for sound in [0], [2], [0, 2], [2, 0]:
        assert result.statuses(sound) == {"ok"}
    assert result.statuses([0, 2], bench="allreduce") == {"ok"}
    assert set(result.shares()) == {0, 2}


@pytest.mark.parametrize("only", ["p2p", "allreduce"])
def test_partners_of_a_dead_card_are_not_blamed(node, only):
    result = run_with(node, "hang", "kernel", "--only", only, gpus=[1])
    assert result.errors() == [("gpu-hang", [1])]
    assert "ok" in result.statuses([0, 2])


@pytest.mark.parametrize("only", ["gemm,memory,host,p2p", "p2p,allreduce", "allreduce"])
def test_a_card_whose_kernels_corrupt_is_the_only_one_blamed(node, only):
    result = run_with(node, "corrupt", "kernel", "--only", only, gpus=[1])
    assert result["verdict"] == "wrong"
    assert {tuple(gpus) for _, gpus in result.errors()} == {(1,)}
    assert result.statuses([0, 2]) == {"ok"}
    assert set(result.shares()) == {0, 2}


@pytest.mark.parametrize(
    ("effect", "code"), [("hang", "driver-hang"), ("crash", "no-gpu"), ("error", "no-gpu")]
)
def test_a_driver_that_does_not_start(node, effect, code):
    result = run_with(node, effect, "init")
    assert (result["verdict"], result.errors()) == (VERDICTS[effect], [(code, [])])
    assert [d["index"] for d in result["devices"]] == [0, 1, 2]
    assert result["split"] is None


@pytest.mark.parametrize("gpus", [None, [1]])
@pytest.mark.parametrize("effect", ["hang", "crash", "error"])
def test_failing_nvml_costs_no_figure(node, effect, gpus):
    result = run_with(node, effect, "nvml", **({"gpus": gpus} if gpus else {}))
    assert result["verdict"] == VERDICTS[effect]
    assert [code for code, _ in result.errors()] == [f"nvml-{VERDICTS[effect]}"]
    assert result.statuses() == {"ok"}
    assert len(result.rows(bench="memory")) == 3
    assert {d["index"] for d in result["devices"]} == ({0, None, 2} if gpus else {None})


@pytest.mark.parametrize("place", ["init", "nvml", "context", "nccl-init"])
def test_corruption_where_no_data_passes_changes_no_figure(node, place):
    result = run_with(node, "corrupt", place)
    assert result["verdict"] == "pass"
    assert {row["bench"] for row in result.rows(status="ok")} == {*BENCHES, "links"}


@pytest.mark.parametrize("place", [place for place in PLACES if place != "nccl-init"])
def test_a_slow_part_shows_in_its_figures_alone(node, place):
    gpus, bench, blamed, _ = PLACES[place]
    sound = run("--simulate", node())
    slow = run_with(node, "slow", place, gpus=gpus, factor=0.25)
    for before, after in zip(sound.rows(status="ok"), slow.rows(status="ok"), strict=True):
        if after["metric"] != "latency" and after["bench"] != "links":
            factor = 0.25 if (after["bench"], slow.gpus(after)) == (bench, blamed) else 1
            assert after["value"] == pytest.approx(factor * before["value"], rel=1e-3), after


def test_slow_checking_kernels_are_not_in_the_figures(node):
    result = run_with(node, "slow", "kernel", factor=0.01)
    assert result.row([0], bench="memory")["value"] == pytest.approx(800, rel=1e-3)


@pytest.mark.parametrize(
    ("place", "only"),
    [("init", "memory"), ("nvml", "memory"), ("context", "memory"), ("nccl-init", "allreduce")],
)
def test_slow_start_up_is_not_a_hang(node, place, only):
    two_deadlines = 0.05
    result = run_with(node, "slow", place, "--only", only, factor=two_deadlines)
    assert result["verdict"] == "pass"
    assert result["duration_s"] >= 2


@pytest.mark.parametrize("when", [{"times": 1}, {"after_s": 8}])
@pytest.mark.parametrize("place", ["gemm", "memory", "host-copy", "peer-copy", "allreduce"])
def test_the_first_operation_and_the_last_are_checked(node, place, when):
    if place != "gemm" and "after_s" in when:
        when = {"after_s": 1}
    result = run_with(node, "corrupt", place, "--only", PLACES[place][1], **when)
    assert result["verdict"] == "wrong"
    if place != "gemm":
        assert ("first" if "times" in when else "last") in result.rows(status="wrong")[0]["reason"]


def test_iommu_4_keeps_its_per_gpu_figures():
    result = run("--simulate", "iommu-4", *TIMEOUT)
    assert result["verdict"] == "hang"
    for gpu in range(4):
        assert result.statuses([gpu]) == {"ok"}
        assert result.row([gpu], variant="bf16", metric="sustained")["value"] == pytest.approx(
            118, rel=0.02
        )
    assert len(result.rows(bench="p2p", metric="bandwidth", status="hang", variant="direct")) == 3
    skipped = result.rows(bench="p2p", metric="bandwidth", status="skipped")
    assert len(skipped) == 9
    assert "three pairs" in skipped[0]["reason"]
    health = [check for check in result["checks"] if check["check"] == "health"]
    assert result.gpus(health[0]) + result.gpus(health[1]) == [0, 1]
    first = next(f for f in result["findings"] if f["code"] == "p2p-hang")
    assert any("IOMMU" in line for line in first["evidence"])
    assert first["remedies"][-1]["command"] == "gpuvet diagnose --simulate iommu-4 --gpus 0,1"


def test_disabling_p2p_cures_all_reduce_but_not_copies():
    result = run("--simulate", "iommu-4", *TIMEOUT, "--gpus", "0,1", env={"NCCL_P2P_DISABLE": "1"})
    assert result.errors() == [("p2p-hang", [0, 1])]
    assert result.finding("p2p-hang")["shape"] == "pair"
    assert result["environment"]["NCCL_P2P_DISABLE"] == "1"


def test_a_sweep_keeps_the_sizes_before_a_hang(node):
    result = run_with(node, "hang", "allreduce", "--only", "allreduce", min_bytes=16384)
    for layout in "single-process", "multi-process":
        statuses = [row["status"] for row in result.rows(variant=layout, metric="busbw")]
        assert statuses == ["ok", "ok", "hang", "skipped", "skipped"]


def test_the_smallest_failing_group_is_named(node):
    fault = {"effect": "corrupt", "in": "allreduce", "gpus": [1, 2]}
    result = run("--simulate", node("mixed-8", faults=[fault]), "--only", "allreduce")
    assert result.errors() == [("allreduce-wrong", [1, 2, 3])]


def test_the_worst_verdict_wins(node):
    faults = [
        {"effect": "corrupt", "in": "memory", "gpus": [0]},
        {"effect": "hang", "in": "memory", "gpus": [1]},
        {"effect": "error", "in": "memory", "gpus": [2]},
    ]
    path = node(4, faults=faults, change_gpus={3: {"used_mib": 16000}})
    for gpus, verdict in (
        ("0,1,2,3", "wrong"),
        ("1,2,3", "hang"),
        ("2,3", "error"),
        ("3", "incomplete"),
    ):
        assert (
            run("--simulate", path, "--only", "memory", "--gpus", gpus, *TIMEOUT)["verdict"]
            == verdict
        )


@pytest.mark.parametrize("effect", ["hang", "error"])
def test_one_card_that_keeps_cuda_from_starting_is_found(node, effect):
    result = run_with(node, effect, "init", gpus=[1])
    assert result.errors() == [(CARD[effect], [1])]
    assert result.statuses([0]) == result.statuses([0, 2]) == {"ok"}


def test_a_refusal_of_fp32_does_not_pass(node):
    result = run_with(node, "error", "gemm", "--only", "gemm", code=15)
    assert result["verdict"] == "error"


def test_a_rank_may_wait_for_one_that_is_still_starting(node):
    result = run_with(node, "slow", "context", "--only", "allreduce", gpus=[1], factor=0.05)
    assert result["verdict"] == "pass"


@pytest.mark.parametrize(("effect", "status"), [("hang", "hang"), ("crash", "error")])
def test_a_card_that_fails_under_lasting_load_keeps_its_bursts(node, effect, status):
    def run_until(effect, load_s):
        fault = {"effect": effect, "in": "gemm", "gpus": [1], "after_s": load_s}
        return run("--simulate", node(2, faults=[fault], seed=1), "--only", "gemm", *TIMEOUT)

    def spares_the_bursts(load_s):
        return run_until("crash", load_s).statuses(metric="burst") == {"ok"}

    result = run_until(effect, bisect.bisect(range(128), False, key=spares_the_bursts))
    assert result["verdict"] == status
    assert result.statuses(metric="burst") == {"ok"}
    (failed,) = result.rows(status=status)
    assert (result.gpus(failed), failed["variant"], failed["metric"]) == ([1], "fp16", "sustained")
    for precision, rate in ("fp32", 14), ("fp64", 7):
        row = result.row([1], variant=precision, metric="sustained")
        assert row["value"] == pytest.approx(rate, rel=0.02)
        assert "choice" not in row


@pytest.mark.parametrize(
    ("pair_faults", "is_reused"),
    [([], True), ([{"effect": "corrupt", "in": "peer-copy", "gpus": [0, 1]}], False)],
)
def test_one_process_nccl_has_the_pairs_contexts_only_if_all_went_well(
    node, pair_faults, is_reused
):
    worn = {"effect": "slow", "in": "allreduce", "factor": 0.5, "after_s": LOAD_OF_PAIRS_S}
    path = node(faults=[*pair_faults, worn], allreduce_gbs=10)
    result = run("--simulate", path, "--only", "p2p,allreduce", "-b", "1M", "-e", "1M")
    rates = {row["variant"]: row["value"] for row in result.rows(metric="busbw")}
    expected = {"single-process": 5 if is_reused else 10, "multi-process": 10}
    assert rates == pytest.approx(expected, rel=0.02)
