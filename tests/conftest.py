"""Being here puts this folder, and so driving.py, on every suite's import path."""

import collections
import os
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("driving", "verdict_driving")

# A shell's background jobs ignore it, and would pass that on to all that the tests start.
if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    seen = collections.Counter()
    for item in items:
        if item.get_closest_marker("sampled"):
            row, place = divmod(seen[item.function], 3)
            # The place turns, or a parameter with three values would always have the same one.
            if place != row % 3:
                item.add_marker(pytest.mark.slow)
            seen[item.function] += 1


@pytest.fixture(scope="session")
def torch_python():
    """A Python with a real PyTorch, Lightning and transformers, for work on the CPU."""
    if not (python := os.environ.get("GPUVET_CPU_TORCH")):
        pytest.skip("GPUVET_CPU_TORCH is not set; scripts/test installs PyTorch and sets it")
    return Path(python)


@pytest.fixture(autouse=True)
def own_journal(tmp_path_factory, monkeypatch):
    """Keeps `qualify` out of the home folder, and away from other tests' journals."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
