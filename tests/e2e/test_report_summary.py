"""The default report is short, and its last lines say what is wrong and what to type."""

import json
import os
import re
import subprocess

import pytest
from driving import EXIT_STATUS, PROGRAM, ROOT, environment, gpuvet
from reports import NO_GNUPLOT, Page, report

SLOW = [{"effect": "slow", "in": part, "gpus": [2], "factor": 0.6} for part in ("gemm", "memory")]
WRONG = [{"effect": "corrupt", "in": "gemm", "gpus": [2]}]
COMMANDS = {
    "run": ["--timeout", 1],
    "diagnose": ["--timeout", 1],
    "qualify": ["--timeout", 1, "--duration", 20],
    "devices": [],
    "split": ["--batch", 256],
}
SLOWLY = pytest.mark.slow


def summary_of(text):
    """As one line. The report must fit a screen, and end with the summary."""
    lines = text.splitlines()
    assert len(lines) <= 45, text
    assert max(map(len, lines)) <= 100, text
    (start,) = (i for i, line in enumerate(lines) if line.startswith("Verdict: "))
    assert len(lines) - start <= 6, text
    return " ".join(" ".join(lines[start:]).split())


def commands_in(text):
    """As they stand on the screen: the indented lines after a colon, with their continuations."""
    return re.findall(r"(?m):\n( +(?:gpuvet|export) (?:.*\\\n)*.*)$", text)


@pytest.fixture
def machine(node, tmp_path, monkeypatch):
    """A built-in node, or mixed-8 with a fault, by a short name that is valid in this folder."""
    monkeypatch.chdir(tmp_path)

    def name(kind, **changes):
        faults = {"slow": SLOW, "wrong": WRONG}.get(kind)
        return node("mixed-8", faults=faults, noise=0, **changes).name if faults else kind

    return name


@pytest.fixture
def paste(tmp_path):
    def run(lines):
        env = environment({"PATH": f"{PROGRAM.parent}:{os.defpath}"})
        command = ["sh", "-c", lines]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)

    return run


BUSY = ["Other jobs are using GPUs 0, 2, 3, 4, 5, 7 and 9"]
LAGS = ["GPU 2 (RTX 3090 at 0000:3d:00.0) is up to 40% slower"]
LOOK = ["nvidia-smi -i 0000:3d:00.0"]
MISCOUNTS = ["GPU 2 (NVIDIA GeForce RTX 3090 at 0000:3d:00.0) computes wrong", "Do not train on it"]
BLOCKED = ["HANG", "Direct transfers", "Likely cause: the IOMMU"]
DIVIDE = ["Divide the batch of 256 as [", "-o plan.json"]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("kind", "command", "said"),
    [
        ("mixed-8", "run", ["PASS", "5 TITAN RTX and 3 RTX 3090"]),
        ("mixed-8", "diagnose", ["PASS", "Nothing hung", "--pid"]),
        ("mixed-8", "qualify", ["PASS", "Accept GPUs 0-7."]),
        ("mixed-8", "devices", ["8 are idle", "export CUDA_DEVICE_ORDER=PCI_BUS_ID"]),
        ("mixed-8", "split", [*DIVIDE, "That is 1.2", "times as fast"]),
        ("pascal-10", "run", [*BUSY, "1, 6, 8", "--include-busy"]),
        ("pascal-10", "devices", ["3 are idle"]),
        ("slow", "run", ["DEGRADED", *LAGS, *LOOK]),
        ("wrong", "diagnose", ["WRONG", *MISCOUNTS]),
        ("wrong", "qualify", [*MISCOUNTS, "Reject GPU 2. Accept GPUs 0, 1, 3-7."]),
        *(
            pytest.param(*case, marks=SLOWLY)
            for case in [
                ("iommu-4", "run", [*BLOCKED, "iommu=pt"]),
                ("iommu-4", "diagnose", [*BLOCKED, "export NCCL_P2P_DISABLE=1"]),
                ("iommu-4", "qualify", [*BLOCKED, "iommu=pt"]),
                ("iommu-4", "devices", ["4 RTX A6000"]),
                ("iommu-4", "split", ["An even split is as good"]),
                ("pascal-10", "diagnose", [*BUSY, "gpuvet diagnose --pid"]),
                ("pascal-10", "qualify", [*BUSY, "Accept GPUs 1, 6, 8."]),
                ("pascal-10", "split", [*BUSY, "An even split is as good"]),
                ("slow", "diagnose", ["is slow, 'gpuvet run' measures each card"]),
                ("slow", "qualify", [*LAGS, "Reject GPU 2.", *LOOK]),
                ("slow", "devices", ["8 are idle"]),
                ("slow", "split", [*LAGS, DIVIDE[0], *LOOK]),
                ("wrong", "run", MISCOUNTS),
                ("wrong", "devices", ["8 are idle"]),
                ("wrong", "split", MISCOUNTS),
            ]
        ),
    ],
)
def test_the_last_lines_are_enough_to_act_on(machine, kind, command, said):
    done = gpuvet(command, "--simulate", machine(kind), *COMMANDS[command])
    summary = summary_of(done.stdout)
    assert [words for words in said if words not in summary] == [], summary


def test_a_regression_names_its_card_once(machine):
    gpuvet("run", "--simulate", "mixed-8", "-o", "base.json")
    gated = gpuvet(
        "run", "--simulate", machine("slow"), "--baseline", "base.json", "-o", "now.json"
    )
    for text in gated.stdout, gpuvet("compare", "--baseline", "base.json", "now.json").stdout:
        assert re.search(rf"{re.escape(LAGS[0])}.* regression: 11 of", summary_of(text))
        assert text.count("ERROR") == 1
        assert "gemm fp64 sustained" not in text
    verbose = gpuvet("compare", "--baseline", "base.json", "now.json", "--verbose").stdout
    assert "gemm fp64 sustained" in verbose


def test_a_regression_names_what_changed_and_how_to_measure_again(node, tmp_path, paste):
    only = ["run", "--only", "allreduce", "--simulate"]
    gpuvet(*only, "mixed-8", "-o", tmp_path / "base.json")
    path = node("mixed-8", allreduce_gbs=2.9, driver="550.54.14")
    text = gpuvet(*only, path.name, "--baseline", "base.json", cwd=tmp_path).stdout
    assert "Likely cause: driver: was 535.154.05, now 550.54.14." in summary_of(text)
    assert paste(commands_in(text)[-1]).returncode == EXIT_STATUS["degraded"]


def test_one_cause_is_shown_once_and_its_cure_comes_last(node, tmp_path):
    built_in = json.loads((ROOT / "sim" / "nodes" / "iommu-4.json").read_text())
    saved = tmp_path / "result.json"
    pair = node("iommu-4", gpus=built_in["gpus"][:2], peers=[{"gpus": [0, 1], "gbs": 20}])
    text = gpuvet("diagnose", "--simulate", pair, "--timeout", 1, "-o", saved).stdout
    assert text.endswith("\n    export NCCL_P2P_DISABLE=1\n")
    assert "Untested cure: Boot with iommu=pt" in summary_of(text)
    counts = [text.count(words) for words in ("ERROR", "[allreduce-hang]", "export ")]
    assert counts == [1, 1, 1]
    verbose = report(saved, "--verbose")
    for finding in json.loads(saved.read_text())["findings"]:
        told = [finding["message"], *finding["evidence"], *(r["text"] for r in finding["remedies"])]
        assert [words for words in told if words not in " ".join(verbose.split())] == []
    page = Page(report(saved, form="html", env=NO_GNUPLOT)).text.partition("real hardware.")[2]
    order = ["Direct transfers", "the IOMMU", "export NCCL_P2P_DISABLE=1", "ERROR", "Probes"]
    assert sorted(order, key=page.index) == order


def test_alike_cards_and_links_are_groups_with_their_share(node):
    path = node("mixed-8", noise=0, peers=[{"gpus": [1, 2], "gbs": 20}], faults=SLOW)
    text = gpuvet("run", "--simulate", path).stdout
    for line in (
        r"0, 4-7 +TITAN RTX +24 +14.1 \(86%\) +92.0 \(7\d%\) +570 \(90%\)( +12.2 \(77%\)){2}",
        r"1, 3 +RTX 3090 +24 +24.9 \(70%\) .*",
        r"2 +RTX 3090 +24 +14.9 \(42%\) .*",
        r"directly +20.0 \(63%\) +[\d.]+ +1 and 2",
        r"through the host +8.50 \(54%\) +10.0 +0 and 1, .* and 23 more",
    ):
        assert re.search(rf"(?m)^ +{line}$", text), line
    assert "4.10 GB/s on each link (bus bandwidth), summing 1M over 8 GPUs. That is 48%" in text


def test_many_faults_still_fit(node):
    gpus = {0: {"pcie_width": 1}, 1: {"ecc_uncorrected": 3}, 3: {"temperature_c": 95}}
    path = node("mixed-8", change_gpus=gpus, faults=WRONG)
    summary = summary_of(gpuvet("diagnose", "--simulate", path.name, cwd=path.parent).stdout)
    assert re.search("computes wrong results.* Also: GPU 0 .* 1 more error", summary)


def test_every_card_with_the_same_fault_is_named(node):
    path = node(3, faults=[WRONG[0], WRONG[0] | {"gpus": [0]}])
    text = gpuvet("run", "--only", "gemm", "--simulate", path.name, cwd=path.parent).stdout
    assert re.search("GPU 0 .* wrong results. This also affects GPU 2.", summary_of(text))


def test_a_failed_start_of_nccl_is_called_that(node):
    path = node(3, faults=[{"effect": "error", "in": "nccl-init"}])
    text = gpuvet("diagnose", "--simulate", path.name, cwd=path.parent).stdout
    assert "Starting NCCL on GPUs 0, 1 and 2 fails." in summary_of(text)


def test_a_long_mask_and_a_long_rerun_can_be_pasted(node, tmp_path, paste):
    path = node("mixed-8", faults=WRONG).rename(tmp_path / "it's a node.json")
    done = gpuvet("diagnose", "--simulate", path, "-o", tmp_path / "r.json")
    mask, rerun = commands_in(done.stdout)
    assert "\\\n" in mask
    assert "\\\n" in rerun
    assert paste(rerun).returncode == EXIT_STATUS["wrong"]
    others = paste(f"{mask}\ngpuvet run --quick --json --simulate mixed-8")
    used = [gpu["index"] for gpu in json.loads(others.stdout)["devices"] if gpu["selected"]]
    assert (others.returncode, used) == (0, [0, 1, 3, 4, 5, 6, 7])


@pytest.mark.parametrize(
    ("kind", "command", "after"),
    [
        ("pascal-10", "run", "WARNING  GPU 0 "),
        ("mixed-8", "split", "The plan is saved"),
        pytest.param("iommu-4", "run", "export NCCL_P2P_DISABLE=1", marks=SLOWLY),
    ],
)
def test_the_last_command_can_be_pasted(machine, paste, kind, command, after):
    text = gpuvet(command, "--simulate", machine(kind), *COMMANDS[command]).stdout
    done = paste(commands_in(text)[-1])
    assert done.returncode in EXIT_STATUS.values(), done.stderr
    assert after in done.stdout


def test_a_command_with_a_blank_is_not_offered_for_pasting(node):
    unreachable = {
        "files": {".dockerenv": ""},
        "libraries": {"driver": None},
        "device_files": {"nvidiactl": "absent"},
    }
    for text, example in (
        (gpuvet("diagnose", "--simulate", "k80-2").stdout, "gpuvet diagnose --pid PID"),
        (
            gpuvet("devices", "--simulate", node(1, **unreachable)).stdout,
            "docker run --gpus all ...",
        ),
    ):
        assert f": '{example}'." in " ".join(text.split())
        assert not re.search(rf"(?m)^ +{re.escape(example)}$", text)


def test_the_table_and_the_code_of_a_split_have_one_order(node):
    path = node("mixed-8", noise=0)
    text = gpuvet("split", "--simulate", path, "--batch", 254, "--verbose").stdout
    table = text.partition("GPU by GPU")[2].partition("The fastest")[0]
    samples = [int(row.split()[-1]) for row in table.splitlines()[2:]]
    assert samples[0] > samples[-1]
    assert f"sizes = {samples}" in text
    assert f"as {samples}" in text


def test_a_page_folds_its_long_tables(tmp_path):
    gpuvet("run", "--simulate", "mixed-8", "-o", tmp_path / "r.json")
    page = report(tmp_path / "r.json", form="html", env=NO_GNUPLOT)
    in_sight = re.sub(r"(?s)<details>.*?</details>", "", page)
    assert ("0, 4-7" in in_sight, "algbw" in in_sight, "algbw" in page) == (True, False, True)
    assert "<details>" not in report(tmp_path / "r.json", "-v", form="html", env=NO_GNUPLOT)
