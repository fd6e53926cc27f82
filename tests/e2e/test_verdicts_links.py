"""Copies through the host, NVLinks and host links. Each fault stands beside a sound twin."""

import pytest
from driving import run
from random_nodes import GEFORCE, IN_A_VM, MODULES
from verdict_driving import assert_remarks, every_command, judge, remarks

RTX_3090, V100, A100 = GEFORCE[2], MODULES[0][0], MODULES[1][0]
ALL = [0, 1, 2, 3]


def joined(gpus, gbs):
    return {"gpus": gpus, "gbs": gbs, "nvlink": True}


@pytest.fixture
def board(node):
    """Modules with so many of their NVLinks up."""

    def write(up, card=A100, gpu=None, **changes):
        links = 12 if card is A100 else 6
        gpus = {at: {"nvlinks": links, "nvlinks_up": count} for at, count in enumerate(up)}
        gpus[len(up) - 1] |= gpu or {}
        rates = {"host_gbs": 12, "allreduce_gbs": 40, "peers": []}
        return node(len(up), change_cards=card, change_gpus=gpus, **rates | changes)

    return write


def in_any_order(result):
    return [(severity, code, sorted(gpus)) for severity, code, gpus in remarks(result)]


@every_command
@pytest.mark.sampled
@pytest.mark.parametrize(
    ("staged", "allreduce", "codes"),
    [
        (11.3, 9, []),
        (5, 2.6, []),
        (0.8, 9, ["p2p-below-link"]),
        (0.8, 0.4, ["p2p-below-link", "allreduce-slow"]),
    ],
)
def test_copies_through_the_host(node, command, staged, allreduce, codes):
    rates = {"host_gbs": 25, "staged_gbs": staged, "allreduce_gbs": allreduce}
    result = judge(command, node(2, change_cards=RTX_3090, peers=[], **rates))
    assert_remarks(result, [("warning", code, [0, 1]) for code in codes])


def test_a_riser_alone_is_blamed_for_slow_copies_through_the_host(node):
    riser = {2: {"slot_width": 1, "host_gbs": 0.8}}
    result = judge("run", node(3, change_gpus=riser, peers=[], staged_gbs=0.6, allreduce_gbs=0.4))
    assert_remarks(result, [("warning", "pcie-narrow", [2])])


@pytest.mark.sampled
@pytest.mark.parametrize("command", ["quick", "diagnose", "qualify"])
@pytest.mark.parametrize(
    ("card", "peers", "expected"),
    [
        (A100, [joined(ALL, 270)], None),
        (A100, [joined(ALL, 88)], None),  # a board of four, with no switch
        (V100, [joined(ALL, 24), joined([0, 3], 48), joined([1, 2], 48)], None),
        (A100, [joined(ALL, 8)], ("warning", ALL)),
        (A100, [joined(ALL, 8), joined([0, 1, 2], 270)], ("error", [3])),
        (A100, [joined(ALL, 100), joined([0, 1, 2], 270)], ("error", [3])),
        (A100, [joined(ALL, 270), joined([1, 2], 20)], ("error", [1, 2])),
    ],
)
def test_copies_over_nvlink(board, command, card, peers, expected):
    result = judge(command, board([12 if card is A100 else 6] * 4, card, peers=peers))
    severity, gpus = expected or (None, None)
    assert in_any_order(result) == ([(severity, "p2p-below-link", gpus)] if expected else [])
    assert result["verdict"] == ("degraded" if severity == "error" else "pass")
    if command == "qualify":
        assert ("reject" in result.verdicts()) == (gpus == [3])


def test_a_pair_with_fewer_bridges_is_held_against_its_own(board):
    card = A100 | {"name": "NVIDIA A100 80GB PCIe"}
    peers = [joined([0, 1], 140), joined([2, 3], 46)]
    result = judge("run", board([6, 6, 2, 2], card, peers=peers))
    assert_remarks(result, [("warning", "nvlink-down", [2]), ("warning", "nvlink-down", [3])])


@pytest.mark.parametrize(
    ("command", "options"),
    [("run", []), ("run", ["--only", "p2p"]), ("run", ["--only", "allreduce"]), ("diagnose", [])],
)
@pytest.mark.parametrize(
    ("errors", "expected"), [(5000, [("error", "nvlink-errors", [1])]), (3, [])]
)
def test_counters_are_read_after_the_links_carried_data(board, command, options, errors, expected):
    path = board([12, 12], gpu={"nvlink_errors": errors}, peers=[joined([0, 1], 270)])
    assert_remarks(run("--simulate", path, *options, command=command), expected)


@pytest.mark.sampled
@pytest.mark.parametrize("command", ["quick", "qualify"])
@pytest.mark.parametrize(
    ("card", "up", "files", "expected"),
    [
        (A100, [12, 12, 12, 12], {}, []),
        (A100, [0, 0, 0, 0], {}, [("warning", ALL)]),
        (A100, [2, 2], {}, [("warning", [0, 1])]),
        (A100, [0, 0], IN_A_VM, [("info", [0, 1])]),
        (A100, [12, 12, 2, 2], {}, [("error", [2]), ("error", [3])]),
        (A100, [11, 11, 12, 12], IN_A_VM, [("error", [0]), ("error", [1])]),
        (V100, [6, 6, 5, 5], {}, [("error", [2]), ("error", [3])]),
        (V100, [4, 4, 5, 5], IN_A_VM, [("warning", [0]), ("warning", [1])]),
        (V100, [6, 6, 4, 0], {}, [("warning", [2]), ("error", [3])]),
    ],
)
def test_nvlinks_that_are_down_on_several_modules(board, command, card, up, files, expected):
    result = judge(command, board(up, card, files=files))
    assert_remarks(result, [(severity, "nvlink-down", gpus) for severity, gpus in expected])


@pytest.mark.parametrize(
    ("up", "peers", "severities"),
    [
        (12, [joined([0, 1, 2], 270)], []),
        (0, [joined([0, 1], 270)], ["error"]),
        (0, [], ["warning"]),
    ],
)
def test_a_module_that_is_tested_without_its_siblings(board, up, peers, severities):
    path = board([12, 12, up], peers=peers)
    result = run("--simulate", path, "--gpus", 2, "--duration", 5, command="qualify")
    assert remarks(result) == [(severity, "nvlink-down", [2]) for severity in severities]
    assert result.verdicts() == ["reject" if severities == ["error"] else "accept"]


@pytest.mark.parametrize(
    ("gpu", "verdict"),
    [
        ({"host_gbs": 1.4}, "reject"),
        ({"host_gbs": 1.4, "pcie_width": 1, "slot_width": 16}, "reject"),
        ({"host_gbs": 1.4, "slot_width": 1}, "accept"),
        ({"host_gbs": 5}, "accept"),
    ],
)
def test_a_host_link_is_judged_without_nvml(node, gpu, verdict):
    path = node(2, change_gpus={1: gpu}, host_gbs=24, libraries={"nvml": False})
    result = judge("qualify", path)
    assert result.verdicts() == ["accept", verdict]
    assert result.codes("error") == ["host-link-slow"] * (verdict == "reject")


def test_a_lone_module_with_a_dead_link_is_warned_of(board):
    result = run("--simulate", board([11]), "--quick")
    assert result.finding("nvlink-down")["severity"] == "warning"
