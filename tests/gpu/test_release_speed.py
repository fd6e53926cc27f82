"""The release files against the development build, on the first idle card. Needs no network.

GPUVET_RELEASE=build/dist python3 -m pytest -s tests/gpu/test_release_speed.py
"""

import importlib.util
import json
import os
import statistics
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from driving import LONGEST_RUN_S, PROGRAM, Result

RELEASE = Path(os.environ.get("GPUVET_RELEASE", "")).resolve()
STEERING = ("VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")
# Each run tunes cuBLAS anew, so single figures differ more than their mean does.
MAX_FOR_ONE, MAX_FOR_ALL = 0.03, 0.01
# On a shared host, runs of one and the same program gave from 37 to 55 GB/s.
# With one card, the rows of `links` are copies over the host link too.
MAX_FOR_HOST_LINK = 0.35

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif("GPUVET_RELEASE" not in os.environ, reason="GPUVET_RELEASE is not set"),
]


def run(program, *options):
    done = subprocess.run(
        [program, "run", "--json", *options],
        env={name: value for name, value in os.environ.items() if name not in STEERING},
        capture_output=True,
        text=True,
        timeout=LONGEST_RUN_S,
        check=False,
    )
    assert done.stdout, done.stderr
    return Result(json.loads(done.stdout))


def passing(*command):
    result = run(*command)
    assert result["verdict"] == "pass", result["findings"]
    return result


@pytest.fixture(scope="module")
def card():
    devices = run(PROGRAM, "--only", "memory")["devices"]
    idle = [device for device in devices if device["selected"] and "skipped" not in device]
    if not idle:
        pytest.skip("no idle NVIDIA GPU")
    return idle[0]


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """The wheel's programs and PyTorch's libraries, in a virtualenv that is never activated."""
    if not (nvidia := importlib.util.find_spec("nvidia")):
        pytest.skip("this Python has none of NVIDIA's wheels")
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    (site / "nvidia").symlink_to(next(iter(nvidia.submodule_search_locations)))
    # By hand, since such a machine may have no pip; tests/install shows that pip does the same.
    (wheel,) = RELEASE.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        for name in "bin/gpuvet", "bin/gpuvet-sim":
            (entry,) = (entry for entry in archive.namelist() if entry.endswith(f"/data/{name}"))
            (folder / name).write_bytes(archive.read(entry))
            (folder / name).chmod(0o755)
    return folder


def libraries_of(result):
    return {library["name"]: Path(library["path"]) for library in result["libraries"]}


def mean_figures(results):
    figures = {}
    for result in results:
        for row in result.rows(status="ok"):
            name = f"{row['bench']} {row['variant']} {row['metric']} in {row['unit']}"
            figures.setdefault(name, []).append(row["value"])
    return {name: statistics.mean(values) for name, values in figures.items()}


def check_same_speed(development, release):
    """In the order A B B A, so that a card that warms up treats both alike."""
    first, second, third, fourth = (
        passing(*command) for command in (development, release, release, development)
    )
    assert libraries_of(first)["cublas"].resolve() == libraries_of(second)["cublas"].resolve()
    assert second["versions"]["cuda_runtime"].startswith("12.")
    expected, measured = mean_figures([first, fourth]), mean_figures([second, third])
    assert measured.keys() == expected.keys()
    ratios = {name: measured[name] / expected[name] for name in expected}
    for name, ratio in ratios.items():
        print(f"{name:40} {expected[name]:9.1f} {measured[name]:9.1f} {ratio:7.3f}")
    for name in [name for name in ratios if name.startswith(("host", "links"))]:
        assert ratios.pop(name) == pytest.approx(1, abs=MAX_FOR_HOST_LINK), name
    assert {name: ratio for name, ratio in ratios.items() if abs(ratio - 1) > MAX_FOR_ONE} == {}
    assert statistics.geometric_mean(ratios.values()) == pytest.approx(1, abs=MAX_FOR_ALL)
    return second


def test_the_tarball_is_as_fast_as_the_development_build(card, tmp_path):
    (tarball,) = RELEASE.glob("*-linux-*.tar.gz")
    subprocess.run(["tar", "-xf", tarball, "--no-same-owner", "-C", tmp_path], check=True)
    (program,) = tmp_path.glob("*/bin/gpuvet")
    # The development build also knows the folders that it was built with.
    found = libraries_of(passing(PROGRAM, "--gpus", card["id"], "--only", "gemm", "--quick"))
    options = ["--gpus", card["id"], "--lib-dir", found["cublas"].parent]
    check_same_speed([PROGRAM, *options], [program, *options])


def test_so_is_the_wheel_with_only_its_virtualenvs_cublas(card, venv):
    options = ["--gpus", card["id"]]
    result = check_same_speed(
        [PROGRAM, *options, "--lib-dir", venv], [venv / "bin/gpuvet", *options]
    )
    assert libraries_of(result)["cublas"].is_relative_to(venv)


def test_the_wheel_all_reduces_with_its_virtualenvs_nccl(card, venv):
    options = [venv / "bin/gpuvet", "--gpus", card["id"]]
    driver = run(*options, "--only", "p2p")["versions"]["cuda_driver"]
    if tuple(map(int, driver.split("."))) < (12, 4):
        pytest.skip("slices need CUDA 12.4")
    result = passing(*options, "--slices", "8,8", "--only", "allreduce", "--quick")
    assert result.statuses(bench="allreduce", variant="multi-process") == {"ok"}
    assert libraries_of(result)["nccl"].is_relative_to(venv)
