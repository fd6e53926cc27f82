"""`--cluster`, on simulated nodes. test_launchers.py has real launchers start them."""

import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from clusters import HANGS, finish, launch, read_fleet, start_node, start_nodes, under_srun
from driving import gpuvet, run, start, wait_until

IMPATIENT = ("--timeout", 2)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "meeting place"


def await_meeting(folder):
    wait_until(lambda: list(folder.glob(".meeting-*/roster")))


def notice(folder, number):
    files = list(folder.glob(f"2*/.notices/{number}"))
    return json.loads(files[0].read_text()) if files else {}


def test_sound_nodes_give_one_merged_result(node, folder):
    fleet = launch(folder, [node(2)] * 3, "--batch", 601)
    assert (fleet["verdict"], fleet["findings"]) == ("pass", [])
    (whole,) = fleet.rounds("all")
    assert (whole["nodes"], whole["value"]) == (["n0", "n1", "n2"], pytest.approx(10, rel=0.01))
    assert sorted(share["samples"] for share in fleet["split"]["shares"]) == [100] * 5 + [101]
    assert json.loads((folder / "latest/fleet.json").read_text()) == fleet
    own = json.loads((folder / "latest/nodes/n2.json").read_text())
    assert (own["host"], own["verdict"], len(own["devices"])) == ("n2", "pass", 2)


def test_redacting_covers_each_nodes_own_result(node, folder):
    fleet = launch(folder, [node(2), node(1)], "--redact")
    names = sorted(entry["name"] for entry in fleet["fleet"]["nodes"])
    files = sorted((folder / "latest/nodes").iterdir())
    assert [file.name for file in files] == [f"{name}.redacted.json" for name in names]
    results = [json.loads(file.read_text()) for file in files]
    assert {own["host"]: len(own["devices"]) for own in results} == {names[0]: 2, names[1]: 1}
    assert not re.search(r"GPU-(?!redacted)|\bn[01]\b", str(results))
    assert str(folder.parent) not in str(results)
    assert gpuvet("report", folder / "latest/nodes").returncode == 0


@pytest.mark.parametrize("gpus", [1, 2])
def test_another_nccl_is_flagged(node, folder, gpus):
    files = [node(gpus, libraries={"nccl": version}) for version in ("2.21.5", "2.19.3", "2.21.5")]
    assert launch(folder, files).finding("library-differs")["nodes"] == ["n1"]


@pytest.mark.parametrize(("command", "more"), [("diagnose", []), ("qualify", ["--duration", 1])])
def test_the_other_commands_take_it_too(node, folder, command, more):
    fleet = launch(folder, [node(1)] * 2, *more, command=command)
    assert (fleet["command"], fleet["verdict"]) == (command, "pass")
    assert [row["status"] for row in fleet["fleet"]["rounds"]] == ["ok"]


def test_one_node_is_a_cluster_too(node, folder):
    fleet = launch(folder, [node(1)])
    assert (fleet["verdict"], fleet["fleet"]["rounds"]) == ("pass", [])


@pytest.mark.parametrize(("count", "slow"), [(3, 0), (3, 2), (4, 1), (7, 6)])
def test_a_slow_node_is_named_and_not_its_partners(node, folder, count, slow):
    files = [node(1, network_gbs=2 if number == slow else 10) for number in range(count)]
    fleet = launch(folder, files)
    assert (fleet["verdict"], fleet.errors()) == ("degraded", [("network-slow", [f"n{slow}"])])
    assert fleet.node(f"n{slow}")["rank"] == count
    assert fleet.rounds("rest")[0]["value"] == pytest.approx(10, rel=0.01)
    assert fleet.finding("network-slow")["remedies"][0]["tested"]
    assert f"n{slow}" not in {share["node"] for share in fleet["split"]["shares"]}


def test_the_pairs_of_a_round_are_disjoint_and_few(node, folder):
    fleet = launch(folder, [node(1, network_gbs=gbs) for gbs in (2, 2, 10, 10, 10, 2, 10, 10)])
    assert fleet.errors() == [("network-slow", [name]) for name in ("n0", "n1", "n5")]
    pairs = fleet.rounds("pair")
    assert len(pairs) <= 14  # of 28
    for number in {row["round"] for row in pairs}:
        names = [name for row in pairs if row["round"] == number for name in row["nodes"]]
        assert len(names) == len(set(names))


def test_a_slower_kind_of_node_is_no_fault(node, folder):
    old = node(1, network_gbs=2, change_cards={"name": "Old 50", "memory_gbs": 200})
    fleet = launch(folder, [node(1), old, node(1), old], "--batch", 1000)
    assert (fleet["verdict"], fleet["findings"]) == ("pass", [])
    samples = [share["samples"] for share in fleet["split"]["shares"]]
    assert sum(samples) == 1000
    assert samples[0] > 1.3 * samples[1]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("effect", "verdict"),
    [("hang", "hang"), ("corrupt", "wrong"), ("error", "error"), ("crash", "error")],
)
def test_a_node_that_fails_on_the_network_is_isolated(node, folder, effect, verdict):
    faulty = node(1, faults=[{"effect": effect, "in": "network"}])
    fleet = launch(folder, [node(1), faulty, node(1), node(1)], *IMPATIENT)
    assert (fleet["verdict"], fleet.errors()) == (verdict, [(f"network-{verdict}", ["n1"])])
    assert [(row["nodes"], row["status"]) for row in fleet.rounds("rest")] == [
        (["n0", "n2", "n3"], "ok")
    ]


def test_of_two_nodes_neither_is_blamed(node, folder):
    fleet = launch(folder, [node(1), node(1, faults=HANGS)], *IMPATIENT)
    assert fleet.errors() == [("network-hang", ["n0", "n1"])]
    assert "no one node can be blamed" in fleet.finding("network-hang")["message"]


def test_a_hang_that_takes_all_nodes_is_said_to(node, folder):
    fleet = launch(folder, [node(1, faults=[HANGS[0] | {"min_ranks": 3}])] * 3, *IMPATIENT)
    assert fleet.errors() == [("network-hang", ["n0", "n1", "n2"])]
    assert "not in the pairs" in fleet.finding("network-hang")["message"]


def test_a_node_that_fails_by_itself_stays_out_of_the_rounds(node, folder):
    faulty = node(1, faults=[{"effect": "corrupt", "in": "gemm"}])
    fleet = launch(folder, [node(1), faulty, node(1)])
    assert (fleet["verdict"], fleet.errors()) == ("wrong", [("compute-wrong", ["n1"])])
    assert fleet.rounds("all")[0]["nodes"] == ["n0", "n2"]


def test_a_node_without_nccl_makes_the_job_incomplete(node, folder):
    fleet = launch(folder, [node(1), node(1, libraries={"nccl": None})])
    assert (fleet["verdict"], fleet.finding("node-left-out")["nodes"]) == ("incomplete", ["n1"])


def test_options_that_do_not_fit_one_node_are_its_failure(node, folder):
    fleet = launch(folder, [node(2), node(1), node(2)], "--gpus", 1)
    assert (fleet["verdict"], fleet.errors()) == ("error", [("node-failed", ["n1"])])
    assert "there is no GPU '1'" in fleet.finding("node-failed")["message"]


@pytest.mark.parametrize("absent", [[0], [2], [0, 1, 4]])
def test_absent_nodes_are_named_after_one_wait(node, folder, absent):
    files = [None if number in absent else node(1) for number in range(5)]
    fleet = launch(folder, files, "--wait", 3)
    assert fleet["verdict"] == "hang"
    assert fleet.errors() == [("node-absent", [f"n{number}" for number in absent])]
    assert [row["status"] for row in fleet.rounds("all")] == ["ok"]


def test_an_earlier_job_with_the_same_id_is_not_taken_for_this_one(node, folder):
    first = launch(folder, [node(1)] * 3)
    second = launch(folder, [node(1), None, node(1)], "--wait", 3)
    assert second.errors() == [("node-absent", ["n1"])]
    assert "verdict" not in second.node("n1")
    assert launch(folder, [node(1)] * 3)["verdict"] == "pass"
    assert first["fleet"]["folder"] != second["fleet"]["folder"]
    assert len(list(folder.glob("2*/fleet.json"))) == 3


@pytest.mark.parametrize("victim", [0, 2])
def test_a_node_that_dies_is_named_and_the_others_end(node, folder, victim):
    stuck = node(1, faults=[{"effect": "hang", "in": "gemm"}])
    files = [stuck if number == victim else node(1) for number in range(3)]
    processes = start_nodes(folder, files, "--wait", 3)
    await_meeting(folder)
    processes[victim].kill()
    processes.pop(victim).communicate()
    fleet = finish(processes)
    assert (fleet["verdict"], fleet.errors()) == ("hang", [("node-lost", [f"n{victim}"])])
    assert [row["status"] for row in fleet.rounds("all")] == ["ok"]


def test_a_death_within_a_round_is_not_held_against_the_others(node, folder):
    files = [node(1), node(1, faults=HANGS), node(1)]
    processes = start_nodes(folder, files, "--wait", 3, "--timeout", 1.5)
    wait_until(lambda: "order" in notice(folder, 0))
    processes[1].kill()
    processes.pop(1).communicate()
    fleet = finish(processes)
    assert fleet.errors() == [("node-lost", ["n1"])]
    assert [row["status"] for row in fleet.rounds("all")] == ["skipped", "ok"]


def test_a_frozen_leader_that_wakes_does_not_report_again(node, folder):
    files = [node(1, faults=[{"effect": "hang", "in": "memory"}]), node(1), node(1)]
    leader, *others = start_nodes(folder, files, "--wait", 3, *IMPATIENT)
    await_meeting(folder)
    leader.send_signal(signal.SIGSTOP)
    try:
        fleet = finish(others)
    finally:
        leader.send_signal(signal.SIGCONT)
    assert (leader.communicate(timeout=60)[0], leader.returncode) == ("", 4)
    assert fleet.errors() == [("node-lost", ["n0"])]
    assert json.loads((folder / "latest/fleet.json").read_text()) == fleet


def test_a_long_test_of_its_own_is_no_silence(node, folder):
    stuck = node(1, faults=[{"effect": "hang", "in": "memory"}])
    fleet = launch(folder, [node(1), stuck], "--wait", 3, "--timeout", 5)
    assert fleet.errors() == [("gpu-hang", ["n1"])]


def test_a_latecomer_says_so_and_disturbs_nothing(node, folder):
    stuck = node(1, faults=[{"effect": "hang", "in": "memory"}])
    (first, _) = start_nodes(folder, [stuck, None], "--wait", 2, "--timeout", 4)
    await_meeting(folder)
    late = start_node(folder, node(1), 1, 2, "--wait", 2)
    assert ("node-absent", ["n1"]) in finish([first]).errors()
    output, errors = late.communicate(timeout=60)
    assert (output, late.returncode) == ("", 4)
    assert "came after the others had begun" in errors


def test_a_node_that_comes_after_the_end_replaces_no_result(node, folder, tmp_path):
    options = ("--wait", 2, "-o", tmp_path / "merged.json")
    fleet = launch(folder, [node(1), None], *options)
    late = start_node(folder, node(1), 1, 2, *options)
    assert (late.communicate(timeout=60)[0], late.returncode) == ("", 4)
    for file in tmp_path / "merged.json", folder / "latest/fleet.json":
        assert json.loads(file.read_text()) == fleet


def test_commands_may_follow_each_other_in_one_job(node, folder):
    file = node(1)

    def script(number):
        options = ("--only", "allreduce", "--wait", 10)
        runs = (start_node(folder, file, number, 3, *options) for _ in range(5))
        return [(bool(each.communicate(timeout=100)[0]), each.returncode) for each in runs]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(script, range(3))) == [[(number == 0, 0)] * 5 for number in range(3)]


def test_a_file_that_the_leader_cannot_write_ends_all_nodes(node, folder):
    for process in start_nodes(folder, [node(1)] * 2, "-o", "/dev/null/x"):
        assert "cannot write" in process.communicate(timeout=30)[1]
        assert process.returncode == 2


def test_one_interrupted_node_is_named(node, folder):
    leader, other = start_nodes(folder, [node(1), node(1, faults=HANGS)], "--timeout", 3)
    wait_until(lambda: "nccl" in notice(folder, 0))
    other.terminate()
    other.communicate()
    fleet = finish([leader])
    assert (fleet["verdict"], fleet.finding("node-interrupted")["nodes"]) == ("incomplete", ["n1"])


def test_a_slow_node_without_a_like_is_a_warning(node, folder):
    fleet = launch(folder, [node(2), node(2), node(1, network_gbs=0.5)])
    assert fleet.finding("network-below-fleet")["nodes"] == ["n2"]


def test_nodes_that_are_slow_only_all_together_are_a_warning(node, folder):
    slow = {"effect": "slow", "in": "network", "min_ranks": 3, "factor": 0.02}
    fleet = launch(folder, [node(1), node(1), node(1, faults=[slow])])
    assert [finding["code"] for finding in fleet["findings"]] == ["network-slow-together"]


def test_the_end_of_the_job_keeps_what_was_measured(node, folder):
    processes = start_nodes(folder, [node(1), node(1, faults=HANGS)], "--timeout", 60)
    wait_until(lambda: "order" in notice(folder, 0))
    for process in processes:
        process.terminate()
    fleet = finish(processes)
    assert (fleet["verdict"], fleet["interrupted"], fleet.errors()) == ("incomplete", True, [])
    assert fleet.node("n1")["verdict"] == "pass"


def test_two_processes_with_one_rank_are_refused(node, folder):
    twins = [start_node(folder, node(1), 0, 2, "--wait", 5) for _ in range(2)]
    wait_until(lambda: any(twin.poll() is not None for twin in twins))
    time.sleep(0.3)
    for twin in twins:
        twin.terminate()
    said = [(twin.communicate()[1], twin.returncode) for twin in twins]
    assert any("also node 0" in errors and status == 2 for errors, status in said)


def test_a_nodes_name_cannot_lead_out_of_the_folder(node, folder):
    variables = under_srun(0, 1, SLURMD_NODENAME="../../`x`")
    done = gpuvet("run", "--simulate", node(1), "--cluster", folder, "--json", env=variables)
    assert [file.name for file in (folder / "latest/nodes").iterdir()] == ["_._..__x_.json"]
    assert read_fleet(done.stdout)["verdict"] == "pass"


def two_tasks_on_a_node(task, **changes):
    place = {"SLURM_PROCID": str(task), "SLURM_LOCALID": str(task), "SLURM_STEP_NUM_TASKS": "2"}
    return under_srun(0, 1, **place, **changes)


def test_of_several_tasks_with_the_same_gpus_one_does_the_work(node, folder):
    arguments = ("--simulate", node(2), "--quick", "--json", "--cluster", folder)
    fleet = finish([start(*arguments, env=two_tasks_on_a_node(task)) for task in range(2)])
    assert [len(each["cards"]) for each in fleet["fleet"]["nodes"]] == [2]
    spare = gpuvet("run", "--simulate", node(2), env=two_tasks_on_a_node(1))
    assert (spare.returncode, spare.stdout) == (0, "")
    assert "nothing to do" in spare.stderr


def test_tasks_that_share_the_only_gpu_do_not_all_measure_it(node):
    variables = two_tasks_on_a_node(1, CUDA_VISIBLE_DEVICES="0", SLURM_STEP_GPUS="0")
    assert "nothing to do" in gpuvet("run", "--simulate", node(1), env=variables).stderr


def test_a_task_with_a_gpu_of_its_own_tests_that_one(node):
    result = run("--simulate", node(2), env=two_tasks_on_a_node(1, CUDA_VISIBLE_DEVICES="1"))
    assert [device["selected"] for device in result["devices"]] == [False, True]
    assert "--ntasks-per-node=1" in result.stderr


MPI_PAIR = {
    "OMPI_COMM_WORLD_RANK": "0",
    "OMPI_COMM_WORLD_SIZE": "4",
    "OMPI_COMM_WORLD_LOCAL_SIZE": "2",
}


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("variables", "more", "words"),
    [
        ({}, [], "needs a launcher"),
        ({"SLURM_JOB_ID": "7", "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, [], "needs a launcher"),
        (two_tasks_on_a_node(1, SLURMD_TRES_BIND="gpu:per_task:1"), [], "--ntasks-per-node=1"),
        (MPI_PAIR, [], "ppr:1:node"),
        ({"RANK": "2", "WORLD_SIZE": "2"}, [], "node 2 of 2"),
        ({"RANK": "0", "WORLD_SIZE": "99999"}, [], "up to 4096"),
        (under_srun(0, 1), ["--slices", "8,8"], "--node-per-process"),
        (under_srun(0, 1), ["--baseline", "x.json"], "one machine's"),
        (under_srun(0, 1), ["--cluster", "/dev/null/x"], "all nodes share"),
    ],
)
def test_a_launch_that_cannot_work_says_what_to_change(node, folder, variables, more, words):
    done = gpuvet("run", "--simulate", node(1), "--cluster", folder, *more, env=variables)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def test_gpus_beyond_the_allocation_are_left_alone(node):
    variables = under_srun(0, 1, SLURM_GPUS_ON_NODE="1")
    result = run("--simulate", node(2), env=variables)
    assert (result["verdict"], result.statuses()) == ("incomplete", {"skipped"})
    assert run("--simulate", node(2), "--include-busy", env=variables)["verdict"] == "pass"
