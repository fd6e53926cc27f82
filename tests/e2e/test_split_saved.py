"""`gpuvet split` from a saved result or a brief measurement, and the reader of saved results."""

import copy
import json

import pytest
from driving import ROOT, Result, gpuvet, run
from split_driving import SAMPLE, codes, column, line, plan, refusal, report, write_timings

pytestmark = pytest.mark.sanitized

FAST, SLOW = [1, 2, 3], [0, 4, 5, 6, 7]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "result.json"
    only = "--only", "gemm,memory,allreduce"
    run("--simulate", "mixed-8", "--quick", *only, "--batch", 256, "-o", path)
    return path


@pytest.fixture
def changed(saved, tmp_path):
    def write(change):
        content = json.loads(saved.read_text())
        change(content)
        (tmp_path / "changed.json").write_text(json.dumps(content))
        return tmp_path / "changed.json"

    return write


def test_a_saved_run_gives_the_run_s_own_split(saved):
    result = plan(saved)
    assert result.shares() == Result(json.loads(saved.read_text())).shares()
    assert (result["split"]["basis"], result["split"]["trust"]) == ("estimate", "estimated")
    assert result["split"]["step_ms"] is None
    assert result["split"]["gain"] == pytest.approx(1.23, abs=0.05)


def test_given_options_win_and_the_simulation_is_never_forgotten(saved, tmp_path):
    plan(saved, "--batch", 64, "--precision", "fp16", "-o", tmp_path / "plan.json")
    again = plan(tmp_path / "plan.json")
    assert (column(again), again["split"]["even"]) == ([8] * 8, True)
    assert (again["simulated"], again["node"]) == (True, "mixed-8")
    assert "SIMULATED" in report(tmp_path / "plan.json")


def test_the_report_gives_both_numbers_and_ranks_by_cuda_s(saved):
    text, shares = report(saved), plan(saved).shares()
    assert ["3", "0", "TITAN", "RTX"] in [row.split()[:4] for row in text.splitlines()]
    assert f"sizes = {[shares[gpu] for gpu in FAST + SLOW]}" in text
    assert "off by 24%" in text
    assert max(map(len, text.splitlines())) <= 100


def test_an_estimate_breaks_even_at_the_measured_bandwidth_for_a_step_that_it_names(saved):
    point = plan(saved)["split"]["break_even"]
    assert (point["alone_ms_is_assumed"], point["allreduce_gbs_is_assumed"]) == (True, False)
    assert "alone takes 100 ms" in " ".join(report(saved).split())
    told = "--model-bytes", int(point["model_bytes"]), "--sample-ms", point["alone_ms"] / 256
    assert plan(saved, *told)["split"]["alone"]["gain"] == pytest.approx(1, abs=1e-3)


def test_a_real_result():
    real = ROOT / "results" / "nvidia-h200.json"
    assert column(plan(real, "--batch", 32)) == [32]
    assert "Add --batch" in report(real)


def test_caps_come_from_free_memory(changed):
    path = changed(lambda result: result["devices"][1].update(free_mib=10000))
    memory = "--sample-bytes", "100M", "--fixed-bytes", "7000M"
    for precision in "fp32", "fp16":  # near-equal cards too
        result = plan(path, *memory, "--precision", precision)
        assert result.shares("cap")[1] == result.shares()[1] == 20
        assert sum(column(result)) == 256
        assert not result["split"]["even"]
    assert "--without 1" in refusal(path, "--sample-bytes", "100M", "--fixed-bytes", "9G")
    assert list(plan(path, "--without", 1).shares()) == [0, 2, 3, 4, 5, 6, 7]


def test_allreduce_is_as_measured(saved):
    result = plan(saved, "--model-bytes", 10**8)
    assert result["split"]["allreduce_ms"] == pytest.approx(2 * 7 / 8 * 100 / 4.1, rel=0.1)
    assert codes(result) == ["allreduce-unknown"]

    timed = plan(saved, "--model-bytes", 10**8, "--sample-ms", 10)["split"]
    slowest = max(share["step_ms"] for share in timed["shares"])
    assert timed["step_ms"] == pytest.approx(slowest + timed["allreduce_ms"])
    assert timed["leave_out"] is None

    alone = plan(saved, "--model-bytes", "10G", "--sample-ms", 1)["split"]["leave_out"]
    assert [share["index"] in FAST for share in alone["shares"]] == [True]


def test_a_result_tells_timings_which_cards_they_are(saved, tmp_path):
    path = write_timings(tmp_path / "timings.csv", line("cuda:3", 0, 3) + line(0, 0, 1))
    result = plan(saved, "--timings", path, "--model-bytes", "10M")
    assert (column(result, "device"), column(result, "index")) == (["3", "0"], [0, 1])
    assert result["split"]["allreduce_gbs"] == pytest.approx(4.1, rel=0.1)
    assert "TITAN RTX" in report(saved, "--timings", path)
    assert "'a100'" in refusal(saved, "--timings", write_timings(path, line("a100", 0, 1)))


def test_with_no_file_it_measures(tmp_path):
    path = tmp_path / "plan.json"
    result = plan("--simulate", "mixed-8", "--gpus", "0,1", "--batch", 100, "-o", path)
    assert {row["bench"] for row in result["measurements"]} == {"gemm", "memory"}
    assert result.shares()[0] == pytest.approx(38, abs=2)
    assert column(plan(path)) == column(result)
    with_model = plan("--simulate", "k80-2", "--batch", 8, "--model-bytes", "1M")
    assert with_model["split"]["allreduce_ms"] > 0


def test_a_card_that_fails_while_measured_gets_no_share(node, tmp_path):
    faulty = node(faults=[{"effect": "corrupt", "in": "gemm", "gpus": [1]}])
    result = plan("--simulate", faulty, "--batch", 10, "-o", tmp_path / "plan.json")
    assert (result["verdict"], result.shares()) == ("wrong", {0: 5, 2: 5})
    again = plan(tmp_path / "plan.json")
    assert (again.shares(), codes(again)) == ({0: 5, 2: 5}, ["source-failed"])


def test_no_gpu_to_measure():
    result = plan("--simulate", "k80-2", "--batch", 8, env={"CUDA_VISIBLE_DEVICES": ""})
    assert (result["verdict"], result["split"]) == ("error", None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_result_that_went_through_windows(saved, tmp_path, encoding):
    path = tmp_path / "windows.json"
    path.write_text("\ufeff" + saved.read_text(), encoding=encoding, newline="\r\n")
    assert plan(path)["split"] == plan(saved)["split"]


def test_a_result_from_a_pipe_with_whole_numbers_as_reals(saved):
    reals = json.dumps(json.loads(saved.read_text(), parse_int=float))
    assert plan("-", input=reals)["split"] == plan(saved)["split"]


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("", "empty"),
        ("[1, 2]", "not a gpuvet result"),
        ('{"name": "left-pad"}', "not a gpuvet result"),
        ('{"format": 2, "command": "run"}', "newer gpuvet"),
        ('{"format": 1,\n"command": "ru', "cut short at line 2"),
        ('{"format": 1,\n"simulated": fal', "cut short at line 2"),
        ('{"format": 1,\n}', "line 2: not valid JSON"),
        ('{"format": 1, "format": 1}', "duplicate"),
        ('{"a": ' * 5000, "depth"),
        (SAMPLE.read_text(), "--timings"),
    ],
    ids=range(10),
)
def test_what_is_no_result_is_refused(tmp_path, content, named):
    (tmp_path / "file").write_text(content)
    assert named in refusal(tmp_path / "file", "--batch", 8)


def test_what_cannot_be_read_is_refused(tmp_path):
    with (tmp_path / "huge.json").open("wb") as huge:
        huge.truncate(65 << 20)
    assert "limit of 64 MiB" in refusal(tmp_path / "huge.json")
    assert "No such file" in refusal(tmp_path / "absent.json")
    assert "directory" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda result: result.update(simulated="yes"), "simulated"),
        (lambda result: result.update(measurements=[]), "no GEMM or memory figures"),
        (lambda result: result["devices"].append(result["devices"][0]), "devices[8]"),
        (lambda result: result["devices"][2].update(free_mib=-1), "devices[2].free_mib"),
        (lambda result: result["measurements"][0].update(status="ok", value=-1), "measurements[0]"),
        (lambda result: result["options"].update(batch=-4), "options.batch"),
        (lambda result: [each.update(selected=False) for each in result["devices"]], "no GPU"),
    ],
)
def test_a_damaged_result_is_refused(changed, change, named):
    assert named in refusal(changed(change))


def test_text_in_a_result_stays_text(changed):
    def poison(result):
        result["host"] = result["node"] = "\x1b[2J%s%n"
        result["devices"][0] |= {"name": "\x1b]0;x\x07\u202e", "\x1b[2J": 1}

    for printed in report(changed(poison)), report(changed(poison), "--json"):
        assert "%s%n" in printed
        assert not any(bad in printed.lower() for bad in ("\x1b", "\x07", "\u202e", "\\u001b"))


ODD_VALUES = -1, 1e308, 2**63 - 1, "text", [[]]


def places(value, path=()):
    """The way to every value, with the first of each list standing for the rest."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from places(member, (*path, key))
    elif isinstance(value, list) and value:
        yield from places(value[0], (*path, 0))
    if path:
        yield path


@pytest.mark.parametrize(
    ("basis", "parts"),
    [
        ([], ["devices", "measurements", "source", "node"]),
        (["--timings", SAMPLE], ["timings", "options"]),
    ],
)
@pytest.mark.parametrize("turn", range(len(ODD_VALUES)))
@pytest.mark.sampled
def test_no_odd_value_crashes_it(basis, parts, turn):
    """Each place gets another value in each turn."""
    options = "--batch", 64, "--sample-bytes", "1G", "--model-bytes", "1M", "--accumulate"
    measured = plan("--simulate", "k80-2", *options)
    sound = dict(plan("-", *basis, input=json.dumps(measured)))
    for number, (*way, last) in enumerate(places({part: sound[part] for part in parts})):
        parent = damaged = copy.deepcopy(sound)
        for step in way:
            parent = parent[step]
        parent[last] = ODD_VALUES[(number + turn) % len(ODD_VALUES)]
        done = gpuvet("split", "-", input=json.dumps(damaged))
        assert done.returncode in (0, 2), (way, last, parent[last], done.stderr)


def test_a_large_model_with_an_unknown_step_is_not_promised_the_gain():
    options = "--simulate", "mixed-8", "--gpus", "0,1", "--batch", 32, "--model-bytes", "4G"
    answer = report(*options).split("Verdict:")[1]
    assert "alone, unless a step there takes over" in answer
    assert "times as fast" not in answer
