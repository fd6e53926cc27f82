"""How scripts/run and scripts/test behave, in a checkout whose tools and program are fakes."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# Like the real ones, these chatter on standard output.
FAKES = {
    "cc": "",
    "make": "",
    "gnuplot": "",
    "python3": "",
    "nvidia-smi": 'echo asked >>"$CALLS"; exit 9',
    "nvcc": "echo 'Cuda compilation tools, release 13.0, V13.0.88'",
    "cmake": """
        echo 'cmake version 3.25.1'
        [[ $1 == --build ]] || exit 0
        [[ -z ${BROKEN:-} ]] || { echo 'main.c:1: error'; exit 2; }
        cp "$(dirname "$0")/program" "$2/gpuvet"
    """,
    "program": """printf '%s\\n' "$PWD" "$@"; cat; exit 4""",
}


@pytest.fixture
def checkout(tmp_path: Path) -> Path:
    folder = tmp_path / "my checkout"
    shutil.copytree(ROOT / "scripts", folder / "scripts")
    (tmp_path / "bin").mkdir()
    for name, body in FAKES.items():
        program = tmp_path / "bin" / name
        program.write_text(f"#!/usr/bin/env bash\n{body}\n")
        program.chmod(0o755)
    return folder


def start(checkout: Path, script: str, *arguments: str, stdin: str = "", **env: str):
    outside = checkout.parent
    return subprocess.run(
        [checkout / "scripts" / script, *arguments],
        cwd=outside,
        env={
            "PATH": f"{outside / 'bin'}:{os.defpath}",
            "CUDACXX": "nvcc",
            "CALLS": str(outside / "calls"),
            **env,
        },
        input=stdin,
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )


def append(checkout: Path, library: str, text: str) -> None:
    with (checkout / "scripts/lib" / library).open("a") as file:
        file.write(f"{text}\n")


@pytest.mark.parametrize(
    ("given", "passed"),
    [
        ([], ["run"]),
        (["--json", "-o", "my result.json"], ["run", "--json", "-o", "my result.json"]),
        (["devices", "--json"], ["devices", "--json"]),
    ],
)
def test_run_hands_over_arguments_folder_streams_and_status(checkout, given, passed):
    result = start(checkout, "run", *given, stdin="input\n")
    assert result.stdout.splitlines() == [str(checkout.parent), *passed, "input"]
    assert result.returncode == 4


def test_second_run_is_silent_and_leaves_the_gpus_alone(checkout):
    calls = checkout.parent / "calls"
    assert "using CUDA 13.0" in start(checkout, "run").stderr
    calls.unlink()
    assert start(checkout, "run").stderr == ""
    assert not calls.exists()


def test_run_sets_up_again_for_another_driver(checkout):
    module = checkout.parent / "sys/module/nvidia"
    module.mkdir(parents=True)
    append(checkout, "machine.sh", f"sysfs='{checkout.parent}/sys'")
    for version in ["580.65.06", "590.44.01"]:
        (module / "version").write_text(version)
        assert f"for driver {version}" in start(checkout, "run").stderr


def test_failed_build_does_not_start_the_old_program(checkout):
    start(checkout, "run")
    result = start(checkout, "run", BROKEN="1")
    assert (result.returncode, result.stdout) == (5, "")
    assert "main.c:1: error" in result.stderr


def test_run_goes_on_without_gnuplot(checkout):
    append(checkout, "tools.sh", "need_tool() { [[ $1 != gnuplot ]]; }")
    result = start(checkout, "run")
    assert result.returncode == 4
    assert "without gnuplot" in result.stderr


@pytest.mark.parametrize(
    ("step", "ci", "outcome", "status"),
    [
        ("true", "true", "ok", 0),
        ("false; true", "", "FAILED", 1),
        ("cannot_run why", "", "SKIPPED", 0),
        ("cannot_run why", "true", "FAILED", 1),
    ],
)
def test_test_reports_each_step_and_goes_on(checkout, step, ci, outcome, status):
    append(checkout, "checks.sh", f"check_format() {{ {step}; }}; check_shell() {{ true; }}")
    result = start(checkout, "test", "format", "shell", CI=ci)
    summary = [line.split()[:2] for line in result.stdout.splitlines()[-2:]]
    assert summary == [["format", outcome], ["shell", "ok"]]
    assert result.returncode == status


@pytest.mark.parametrize("failing", ["tidy", "pytest"])
def test_steps_that_run_at_once_keep_their_output_and_outcome(checkout, failing):
    """Each waits for the other to begin."""
    for step, other in ("tidy", "pytest"), ("pytest", "tidy"):
        meet = f"touch {step}.began; until [[ -e {other}.began ]]; do sleep 0.01; done"
        body = f"{meet}; echo said by {step}; [[ {step} != {failing} ]]; true"
        append(checkout, "checks.sh", f"check_{step}() {{ {body}; }}")
    result = start(checkout, "test", "tidy", "pytest")
    summary = dict(line.split()[:2] for line in result.stdout.splitlines()[-2:])
    assert summary == {"tidy": "ok", "pytest": "ok"} | {failing: "FAILED"}
    assert all(f"== {step}\nsaid by {step}\n" in result.stdout for step in summary)
    assert result.returncode == 1


def test_test_refuses_an_unknown_argument(checkout):
    result = start(checkout, "test", "--fast")
    assert result.returncode == 2
    assert "--fast" in result.stderr
    assert not (checkout / "build").exists()


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
def test_only_ci_insists_on_pytorch(checkout, ci, status):
    append(checkout, "checks.sh", "need_cpu_torch() { false; }")
    append(checkout, "checks.sh", "check_format() { offer_cpu_torch; true; }")
    assert start(checkout, "test", "format", CI=ci).returncode == status
