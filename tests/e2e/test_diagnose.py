"""`diagnose`: the ladder, the narrowing, the cures, and doing no harm."""

import itertools
import json
import re

import pytest
from driving import Result, diagnose, gpuvet, is_alive, run, start, wait_for_line, workers_of

TIMEOUT = ["--timeout", 1]
NO_P2P = {"NCCL_P2P_DISABLE": "1"}


def with_faults(node, *faults, base=4, env=None, **changes):
    return diagnose("--simulate", node(base, faults=list(faults), **changes), *TIMEOUT, env=env)


def patterns(result):
    return {pattern["code"]: pattern["pattern"] for pattern in result["patterns"]}


def working_set(result):
    return result.gpus({"devices": result["working_set"]})


@pytest.mark.parametrize("base", ["mixed-8", "k80-2", 1, 3, 11])
def test_a_sound_node_is_called_sound(node, base):
    result = diagnose("--simulate", node(base, iommu="translated"))
    assert result["verdict"] == "pass"
    assert [(f["code"], f["severity"]) for f in result["findings"]] == [("all-sound", "info")]
    assert "--pid" in result.finding("all-sound")["remedies"][0]["command"]
    assert len(result["working_set"]) == len(result["devices"])


def test_every_rung_is_climbed(node):
    result = diagnose("--simulate", node(5))
    for gpu, bench in itertools.product(range(5), ["card", "host", "memory", "gemm"]):
        assert result.statuses([gpu], bench=bench) == {"ok"}
    for pair, rung in itertools.product(itertools.permutations(range(5), 2), ["direct", "kernel"]):
        assert result.row(list(pair), variant=rung)["status"] == "ok"
    assert len(result.rows(variant="flag", status="ok")) == 10
    for variant in "multi-process", "single-process", "dataparallel":
        assert result.row(list(range(5)), variant=variant)["status"] == "ok"


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("place", "phase", "family"),
    [
        ("peer-copy", "first copy", "p2p"),
        ("peer-access", "kernel", "p2p"),
        ("peer-flag", "flag", "p2p"),
        ("nccl-init", "starting NCCL", "allreduce"),
        ("broadcast", "broadcast", "allreduce"),
        ("reduce", "first reduce", "allreduce"),
        ("allreduce", "all-reduce", "allreduce"),
    ],
)
def test_each_rung_catches_a_hang_of_its_own(node, place, phase, family):
    fault = {"effect": "hang", "in": place, "gpus": [0, 1]}
    if family == "allreduce":
        fault["unless"] = {"NCCL_CUMEM_HOST_ENABLE": "0"}
    path = node(2, faults=[fault])
    result = diagnose("--simulate", path, "--timeout", 0.4 if place == "nccl-init" else 1)
    finding = result.finding(f"{family}-hang")
    assert result.gpus(finding) == [0, 1]
    assert phase in finding["evidence"][0]


@pytest.mark.parametrize("place", ["peer-access", "peer-flag", "broadcast", "reduce", "allreduce"])
def test_each_rung_checks_its_data(node, place):
    assert with_faults(node, {"effect": "corrupt", "in": place}, base=2)["verdict"] == "wrong"


@pytest.mark.sampled
@pytest.mark.parametrize("effect", ["hang", "corrupt", "error", "crash"])
@pytest.mark.parametrize(
    ("place", "name"),
    [("broadcast", "NCCL's broadcast"), ("reduce", "NCCL's reduce"), ("allreduce", "All-reduce")],
)
def test_the_headline_names_the_collective_that_failed(node, place, name, effect):
    fault = {"effect": effect, "in": place, "gpus": [0, 1], "unless": NO_P2P}
    result = with_faults(node, fault, base=2)
    (finding,) = (each for each in result["findings"] if each["severity"] == "error")
    assert finding["message"].startswith(f"{name} over GPUs 0 and 1 ")
    assert [each["text"].startswith(name) for each in result["patterns"]] == [True]


def test_pairs_that_fail_in_different_collectives_are_not_blamed_on_one(node):
    one = {"effect": "corrupt", "in": "broadcast", "gpus": [0, 1]}
    result = with_faults(node, one, {"effect": "corrupt", "in": "allreduce", "gpus": [2, 3]})
    said = {each["message"] for each in result["findings"] if each["severity"] == "error"}
    assert said == {f"NCCL over GPUs {pair} gives wrong data." for pair in ("0 and 1", "2 and 3")}
    assert result["patterns"][0]["text"].startswith("NCCL gives wrong data on 2 sets")


OWN_RUNGS = {"peer-flag": "p2p", "broadcast": "allreduce", "reduce": "allreduce"}


@pytest.mark.parametrize("place", OWN_RUNGS)
@pytest.mark.parametrize("effect", ["error", "crash"])
def test_each_rung_survives_a_failed_call(node, place, effect):
    result = with_faults(node, {"effect": effect, "in": place, "gpus": [0, 1]}, base=2)
    assert (result["verdict"], result.errors()) == (
        "error",
        [(f"{OWN_RUNGS[place]}-error", [0, 1])],
    )


@pytest.mark.parametrize("place", OWN_RUNGS)
def test_a_slow_rung_is_not_taken_for_a_hang(node, place):
    result = with_faults(node, {"effect": "slow", "in": place, "factor": 0.1}, base=2)
    assert (result["verdict"], result.errors()) == ("pass", [])


def test_one_direction_of_one_pair(node):
    result = with_faults(node, {"effect": "hang", "in": "peer-copy", "gpus": [3, 1]})
    assert (result.errors(), patterns(result)) == ([("p2p-hang", [3, 1])], {"p2p-hang": "one-way"})
    assert result.cure(result.finding("p2p-hang")) is None
    assert any("DDP should" in line for line in result.finding("p2p-hang")["evidence"])
    assert working_set(result) == [0, 1, 2]
    mask = ",".join(result["working_set"])
    assert result.cure(result.finding("working-set")) == {"CUDA_VISIBLE_DEVICES": mask}


def test_the_working_set_really_works(node):
    path = node(4, faults=[{"effect": "corrupt", "in": "peer-access", "gpus": [0, 2]}])
    result = diagnose("--simulate", path)
    assert (
        run("--simulate", path, env=result.cure(result.finding("working-set")))["verdict"] == "pass"
    )
    assert len(result["working_set"]) == 3


def test_one_card_is_blamed_and_not_those_that_waited(node):
    result = with_faults(node, {"effect": "hang", "in": "peer-access", "gpus": [2]})
    assert result.errors() == [("p2p-hang", [2]), ("allreduce-hang", [2])]
    assert set(patterns(result).values()) == {"one-card"}
    assert working_set(result) == [0, 1, 3]
    for code in "p2p-hang", "allreduce-hang":
        assert result.cure(result.finding(code)) == NO_P2P
    text = result.finding("allreduce-hang")["remedies"][0]["text"]
    assert re.search(r"for DDP and DataParallel.*3 of 3 runs on GPUs 0, 1, 2 and 3.*5.0 GB/s", text)


def test_two_cards_with_different_faults_keep_their_own_cures(node):
    first = {"effect": "corrupt", "in": "allreduce", "gpus": [0], "unless": NO_P2P}
    second = {"effect": "error", "in": "allreduce", "gpus": [3], "unless": {"NCCL_IB_DISABLE": "1"}}
    result = with_faults(node, first, second)
    assert sorted(result.errors()) == [("allreduce-error", [3]), ("allreduce-wrong", [0])]
    assert result.cure(result.finding("allreduce-wrong")) == first["unless"]
    assert result.cure(result.finding("allreduce-error")) == second["unless"]


@pytest.mark.parametrize(
    ("sides", "pattern"),
    [
        (([0, 1, 2, 3], [4, 5, 6, 7]), "across-sockets"),
        (([1, 2, 3], [0, 4, 5, 6, 7]), "unlike-architectures"),
    ],
)
def test_patterns_of_pairs(node, sides, pattern):
    pairs = sorted(map(sorted, itertools.product(*sides)))
    faults = [
        {"effect": "corrupt", "in": "allreduce", "gpus": pair, "unless": NO_P2P} for pair in pairs
    ]
    result = with_faults(node, *faults, base="mixed-8")
    assert sorted(gpus for _, gpus in result.errors()) == pairs
    assert patterns(result) == {"allreduce-wrong": pattern}
    assert working_set(result) == max(sides, key=len)


@pytest.mark.parametrize(("gpus", "blamed"), [(None, 3), ([4], [4]), ([0, 2, 5], [0, 2, 5])])
def test_only_three_or_more_together(node, gpus, blamed):
    cure = {"NCCL_NVLS_ENABLE": "0"}
    fault = {"effect": "error", "in": "nccl-init", "min_ranks": 3, "unless": cure}
    result = with_faults(node, fault | ({"gpus": gpus} if gpus else {}), base=6)
    ((_, named),) = result.errors()
    assert (named if gpus else len(named)) == blamed
    assert patterns(result) == {"allreduce-error": "three-or-more"}
    assert result.cure(result.finding("allreduce-error")) == cure
    assert len(result["working_set"]) == (5 if gpus else 2)


def test_two_faults_get_a_cure_each_and_one_together(node):
    first = {
        "effect": "corrupt",
        "in": "allreduce",
        "gpus": [0, 1],
        "unless": {"NCCL_SHM_DISABLE": "1"},
    }
    second = {
        "effect": "error",
        "in": "reduce",
        "gpus": [2, 3],
        "unless": {"NCCL_CUMEM_ENABLE": "0"},
    }
    result = with_faults(node, first, second)
    assert result.cure(result.finding("allreduce-wrong")) == first["unless"]
    assert result.cure(result.finding("allreduce-error")) == second["unless"]
    assert result.cure(result.finding("combined-cure")) == first["unless"] | second["unless"]


@pytest.mark.sampled
@pytest.mark.parametrize(
    "cure",
    [
        *({"NCCL_P2P_LEVEL": level} for level in ("NVL", "PIX", "PXB", "PHB", "SYS", "LOC")),
        {"NCCL_IB_DISABLE": "1"},
        {"NCCL_SOCKET_IFNAME": "lo"},
        {"NCCL_NET_PLUGIN": "none"},
        {"NCCL_SHM_DISABLE": "1", "NCCL_P2P_DISABLE": "1", "NCCL_CUMEM_HOST_ENABLE": "0"},
        {"NCCL_P2P_LEVEL": "PHB", "NCCL_NVLS_ENABLE": "0"},
    ],
    ids=json.dumps,
)
def test_every_remedy_is_tried_and_none_is_left_over(node, cure):
    result = with_faults(node, {"effect": "error", "in": "allreduce", "unless": cure}, base=2)
    assert result.cure(result.finding("allreduce-error")) == cure
    assert [trial["status"] for trial in result["trials"][-6:]] == ["ok"] * 6


@pytest.mark.parametrize("cure", [NO_P2P, NO_P2P | {"NCCL_IB_DISABLE": "1"}], ids=len)
def test_a_remedy_that_does_harm_does_not_hide_the_cure(node, cure):
    fault = {"effect": "error", "in": "allreduce", "unless": cure}
    harm = {"effect": "corrupt", "in": "allreduce", "with": {"NCCL_SHM_DISABLE": "1"}}
    result = with_faults(node, fault, harm, base=2)
    assert (result["verdict"], result.cure(result.finding("allreduce-error"))) == ("error", cure)


def test_unsetting_the_users_own_variable(node):
    fault = {"effect": "error", "in": "allreduce", "with": {"NCCL_ALGO": "Tree"}}
    result = with_faults(node, fault, base=2, env={"NCCL_ALGO": "Tree", "NCCL_PROTO": "Simple"})
    remedy = result.finding("allreduce-error")["remedies"][0]
    assert (remedy["env"], remedy["command"]) == ({"NCCL_ALGO": None}, "unset NCCL_ALGO")


def test_passing_over_the_users_own_file(node):
    fault = {"effect": "error", "in": "allreduce", "with": {"NCCL_ALGO": "Tree"}}
    result = with_faults(node, fault, base=2, files={"home/user/.nccl.conf": "NCCL_ALGO=Tree\n"})
    assert result.cure(result.finding("allreduce-error")) == {"NCCL_CONF_FILE": "/dev/null"}


def test_nothing_is_called_tested_where_nothing_helps(node):
    result = with_faults(node, {"effect": "corrupt", "in": "allreduce"})
    for finding in result["findings"][:-1]:
        assert result.cure(finding) is None
    assert any("no setting" in line for line in result["findings"][0]["evidence"])
    assert (patterns(result), len(result["working_set"])) == ({"allreduce-wrong": "all-pairs"}, 1)


@pytest.mark.parametrize("command", ["run", "diagnose"])
@pytest.mark.parametrize(("factor", "errors"), [(0.05, [("p2p-slow", [1, 0])]), (0.15, [])])
def test_a_direct_path_much_slower_than_the_staged_one(node, command, factor, errors):
    path = node(faults=[{"effect": "slow", "in": "peer-copy", "gpus": [1, 0], "factor": factor}])
    result = run("--simulate", path, command=command)
    assert (result["verdict"], result.errors()) == ("degraded" if errors else "pass", errors)


def test_a_card_that_does_not_answer_is_not_probed_again(node):
    result = with_faults(node, {"effect": "hang", "in": "kernel", "gpus": [1]})
    assert result.errors() == [("gpu-hang", [1])]
    tried = [
        row
        for row in result.rows()
        if 1 in result.gpus(row) and row["status"] not in ("skipped", "unsupported")
    ]
    assert [row["bench"] for row in tried] == ["card"]
    assert working_set(result) == [0, 2, 3]


def test_it_warns_first_and_checks_the_cards_after_every_kill(node):
    result = with_faults(node, {"effect": "hang", "in": "peer-copy"}, base=2)
    assert result.stderr.index("wedge a card") < result.stderr.index("A context and a kernel")
    assert [result.gpus(c) for c in result["checks"] if c["check"] == "health"] == [[0], [1]] * 2


def test_only_the_first_hang_gets_the_full_deadline(node):
    path = node(2, faults=[{"effect": "hang", "in": "peer-copy"}])
    reasons = [
        row["reason"] for row in diagnose("--simulate", path, "--timeout", 2).rows(status="hang")
    ]
    assert reasons == ["no progress for 2 s", "no progress for 1 s"]


def test_a_job_on_the_gpus_is_offered_pid_instead(node):
    busy = {"used_mib": 2000, "busy_percent": 100, "pids": [1]}
    result = diagnose("--simulate", node(2, change_gpus={0: busy, 1: busy}))
    assert (result["verdict"], result.statuses()) == ("incomplete", {"skipped"})
    assert result.finding("gpu-busy")["remedies"][0]["command"] == "gpuvet diagnose --pid 1"


def test_without_nccl_the_rest_is_still_probed(node):
    result = diagnose("--simulate", node(libraries={"nccl": None}))
    assert (result["verdict"], result.statuses(bench="p2p")) == ("incomplete", {"ok"})
    assert [finding["code"] for finding in result["findings"]] == ["nccl-missing"]


def test_without_a_driver(node):
    assert diagnose("--simulate", node(driver=None)).codes("error") == ["no-driver", "no-gpu"]


@pytest.mark.parametrize("step", ["Every pair", "Narrowing", "Trying NCCL's settings"])
def test_an_interrupted_diagnosis_claims_nothing_more(step):
    with start(
        "--simulate", "iommu-4", "--gpus", "0,1,2", "--json", *TIMEOUT, command="diagnose"
    ) as job:
        wait_for_line(job, step)
        workers = workers_of(job)
        job.terminate()
        result = Result(json.loads(job.communicate(timeout=60)[0]))
    assert result["interrupted"]
    assert result["verdict"] in ("incomplete", "hang")
    assert not any(result.cure(finding) for finding in result["findings"])
    assert "all-sound" not in [finding["code"] for finding in result["findings"]]
    assert not any(map(is_alive, workers))


def test_the_report(node):
    path = node("pascal-10", faults=[{"effect": "corrupt", "in": "peer-access", "gpus": [6, 8]}])
    text = gpuvet("diagnose", "--simulate", path, "--include-busy", "--verbose").stdout
    assert (
        max(len(line) for line in text.splitlines() if "GPU-" not in line and str(path) not in line)
        <= 100
    )
    assert re.search(r"^ +6( +ok){6} +- +ok +WRONG\* +ok$", text, re.MULTILINE)
    assert "NCCL on each pair" in text
    assert "NCCL's broadcast gives wrong data on GPUs 6 and 8 alone." in text
    assert re.search(
        r"Seen:.*Suspect:.*Tested:.*export NCCL_P2P_DISABLE=1.*Untested:", text, re.DOTALL
    )
    assert text.rpartition("\n\n")[2].startswith("Verdict: WRONG")


@pytest.mark.parametrize("second_cure", [None, {"NCCL_NVLS_ENABLE": "0"}])
def test_a_fault_hidden_behind_a_cured_one_is_found(node, second_cure):
    loud = {"effect": "error", "in": "broadcast", "gpus": [0, 1], "unless": NO_P2P}
    silent = {"effect": "corrupt", "in": "allreduce", "min_ranks": 4}
    result = with_faults(node, loud, silent | ({"unless": second_cure} if second_cure else {}))
    assert result["verdict"] == "wrong"
    assert result.errors() == [("allreduce-error", [0, 1]), ("allreduce-wrong", [0, 1, 2, 3])]
    assert "does not hold for all" in result.finding("allreduce-error")["remedies"][0]["text"]
    assert result.cure(result.finding("allreduce-wrong")) == (second_cure and NO_P2P | second_cure)
    assert len(result.finding("combined-cure")["devices"]) == (4 if second_cure else 3)


def test_a_cure_must_hold_for_all_that_a_finding_stands_for(node):
    faults = [{"effect": "error", "in": "allreduce", "gpus": [0, other]} for other in (1, 2, 3)]
    faults[2]["unless"] = {"NCCL_SHM_DISABLE": "1"}
    result = with_faults(node, *faults)
    assert result.errors() == [("allreduce-error", [0])]
    assert result.cure(result.finding("allreduce-error")) is None


def test_broken_copies_do_not_borrow_an_unrelated_cure(node):
    nccl = {"effect": "error", "in": "allreduce", "unless": {"NCCL_SHM_DISABLE": "1"}}
    result = with_faults(node, {"effect": "corrupt", "in": "peer-copy"}, nccl, base=2)
    assert result.cure(result.finding("p2p-corrupt")) is None


def test_a_cure_is_offered_without_a_card_that_computes_wrongly(node):
    nccl = {"effect": "error", "in": "allreduce", "unless": NO_P2P}
    result = with_faults(node, {"effect": "corrupt", "in": "gemm", "gpus": [2]}, nccl)
    finding = result.finding("combined-cure")
    assert result.gpus(finding) == [0, 1, 3]
    assert result.cure(finding) == NO_P2P | {"CUDA_VISIBLE_DEVICES": ",".join(finding["devices"])}
    assert "for DDP and DataParallel" in finding["remedies"][0]["text"]
    assert "dataparallel" in [trial["variant"] for trial in result["trials"]]


def test_overlapping_sets_are_not_taken_for_a_rule(node):
    sets = [[0, 3, 4], [2, 3, 4]]
    result = with_faults(
        node, *({"effect": "error", "in": "reduce", "gpus": s} for s in sets), base=5
    )
    assert sorted(gpus for _, gpus in result.errors()) == sets


def test_one_cards_fault_gets_its_causes(node):
    fault = {"effect": "corrupt", "in": "peer-access", "gpus": [3]}
    finding = with_faults(node, fault, iommu="translated").finding("p2p-corrupt")
    assert "iommu" in [suspect["cause"] for suspect in finding["suspects"]]


def test_without_nccl_no_set_is_called_tested(node):
    fault = {"effect": "corrupt", "in": "peer-copy", "gpus": [0, 1]}
    result = with_faults(node, fault, libraries={"nccl": None})
    assert result.cure(result.finding("working-set")) is None


def test_the_last_advice_keeps_the_most_gpus():
    result = diagnose("--simulate", "iommu-4", *TIMEOUT)
    last = result["findings"][-1]
    assert (result.gpus(last), result.cure(last)) == ([0, 1, 2, 3], NO_P2P)
    assert "but not DataParallel's own copies" in last["remedies"][0]["text"]


@pytest.mark.parametrize(("effect", "suits_ddp"), [("hang", True), ("corrupt", False)])
def test_stuck_copies_alone_leave_all_gpus_to_ddp(node, effect, suits_ddp):
    last = with_faults(node, {"effect": effect, "in": "peer-copy"})["findings"][-1]
    assert (last["code"], "DDP should work" in last["message"]) == ("working-set", suits_ddp)


def test_dataparallel_is_tried_with_a_cure_where_its_copies_work(node):
    result = with_faults(node, {"effect": "hang", "in": "peer-access", "gpus": [0, 1]}, base=2)
    assert [cure["dataparallel"] for cure in result["cures"]] == ["cured"]


def test_nccls_log_is_read_though_a_file_of_settings_sends_it_elsewhere(node):
    fault = {"effect": "error", "in": "allreduce"}
    files = {"etc/nccl.conf": "NCCL_DEBUG_FILE=/var/log/nccl.%p\n"}
    finding = with_faults(node, fault, base=2, files=files).finding("allreduce-error")
    assert any("by P2P/CUMEM" in line for line in finding["evidence"])
