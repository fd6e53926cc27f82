"""Running `gpuvet profile` on saved traces."""

import json

import pytest
from driving import run

STATES = ("compute", "communication", "waiting", "idle")


def profile(*arguments):
    result = run(*arguments, command="profile")
    for rank in result["profile"]["ranks"]:
        assert sum(rank[state] for state in STATES) == pytest.approx(1, abs=1e-3)
    return result


def answer(result):
    return result["profile"]["cause"], result["profile"]["late_ranks"], result.codes()


def write(path, trace):
    path.write_text(json.dumps(trace))
    return path
