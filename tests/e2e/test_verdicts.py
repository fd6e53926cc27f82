"""Every command judges a card by the same rules. Each fault stands beside a sound twin."""

import pytest
from driving import run
from random_nodes import CLOUD, GEFORCE, IN_A_VM, MODULES, slow
from verdict_driving import HOT, OPTIONS, assert_remarks, every_command, judge, measuring_commands

T4, A100, RTX_4060 = CLOUD[0], MODULES[1][0], GEFORCE[3]


@every_command
@pytest.mark.sampled
@pytest.mark.parametrize(
    ("gpu", "speed", "expected"),
    [
        ({}, 0.95, []),
        ({}, 0.1, [("error", "slower-than-siblings")]),
        (HOT, 1, []),
        (HOT, 0.45, [("error", "slower-than-siblings"), ("error", "throttled")]),
        ({"throttle": ["sw-thermal"]}, 0.95, [("warning", "throttled")]),
        ({"throttle": ["hw-thermal"]}, 1, [("error", "throttled")]),
        ({"temperature_c": 94}, 1, [("error", "overheated")]),
        (
            {"power_limit_w": 125},
            0.45,
            [("warning", "slower-than-siblings"), ("warning", "power-limited")],
        ),
        (
            {"power_limit_w": 200},
            0.3,
            [("error", "slower-than-siblings"), ("warning", "power-limited")],
        ),
        ({"ecc_uncorrected": 1}, 1, [("error", "ecc-errors")]),
        ({"ecc_uncorrected_ever": 3}, 1, [("info", "ecc-errors")]),
        ({"pcie_width": 1, "host_gbs": 0.8}, 1, [("error", "pcie-narrow")]),
        ({"pcie_width": 8, "host_gbs": 6}, 1, [("error", "pcie-narrow")]),
        ({"slot_width": 1, "host_gbs": 0.8}, 1, [("warning", "pcie-narrow")]),
        ({"slot_width": 8, "host_gbs": 6}, 1, [("info", "pcie-narrow")]),
        ({"host_gbs": 0.72}, 1, [("error", "host-link-slow")]),
        ({"host_gbs": 2.54}, 1, [("warning", "host-link-slow")]),
        ({"host_gbs": 7.1}, 1, []),
    ],
)
def test_a_card_beside_its_siblings(node, command, gpu, speed, expected):
    result = judge(command, node(2, change_gpus={1: gpu}, faults=[slow(1, "gemm", speed)]))
    # Half the speed is also half of what the hardware allows.
    result["findings"] = [f for f in result["findings"] if f["code"] != "below-peak"]
    assert_remarks(result, [(*remark, [1]) for remark in expected])


@measuring_commands
@pytest.mark.parametrize(
    ("gpu", "fault", "expected"),
    [
        ({}, slow(0, "gemm", 0.7), []),
        ({}, slow(0, "gemm", 0.45), [("warning", "below-peak")]),
        ({}, slow(0, "gemm", 0.1), [("error", "below-peak")]),
        ({}, slow(0, "memory", 0.75), []),
        ({}, slow(0, "memory", 0.4), [("error", "below-peak")]),
        (HOT, slow(0, "gemm", 0.6), [("error", "throttled")]),
        (
            {"power_limit_w": 80},
            slow(0, "gemm", 0.2),
            [("warning", "below-peak"), ("warning", "power-limited")],
        ),
        ({"host_gbs": 0.4}, None, [("warning", "host-link-slow")]),
        ({"host_gbs": 5.3}, None, []),
    ],
)
def test_a_card_with_nothing_to_compare_it_with(node, command, gpu, fault, expected):
    result = judge(command, node(1, change_gpus={0: gpu}, faults=[fault] if fault else []))
    assert_remarks(result, [(*remark, [0]) for remark in expected])


@pytest.mark.parametrize("command", ["devices", *OPTIONS])
@pytest.mark.parametrize(
    ("card", "gpu", "files"),
    [
        (T4, {}, {}),
        (CLOUD[1], {"slot_width": 16}, IN_A_VM),
        (RTX_4060, {"slot_width": 16}, {}),
    ],
)
def test_eight_lanes_by_design_are_a_note(node, command, card, gpu, files):
    path = node(1, change_cards=card, change_gpus={0: gpu | {"pcie_width": 8}}, files=files)
    assert_remarks(judge(command, path), [("info", "pcie-narrow", [0])])


@pytest.mark.parametrize(("command", "severity"), [("run", "error"), ("devices", "info")])
def test_fewer_lanes_than_a_known_slot_count_only_under_load(node, command, severity):
    path = node(1, change_gpus={0: {"slot_width": 16, "pcie_width": 8}})
    assert_remarks(judge(command, path), [(severity, "pcie-narrow", [0])])


def test_a_card_that_reaches_the_host_without_pcie_has_no_narrow_link(node):
    assert_remarks(judge("run", node(1, change_gpus={0: {"slot_width": 1, "host_gbs": 346}})), [])


@every_command
def test_a_power_brake_on_all_cards_is_one_fault(node, command):
    brake = {"throttle": ["hw-power-brake"]}
    result = judge(command, node(2, change_gpus={0: brake, 1: brake}))
    assert_remarks(result, [("error", "throttled", [0, 1])])


@pytest.mark.parametrize(
    ("gpu", "is_overheated"),
    [
        ({"temperature_c": 93, "shutdown_c": None}, True),
        ({"temperature_c": 84, "shutdown_c": None}, False),
        ({"temperature_c": 93, "shutdown_c": 95, "tells_margins": True}, True),
        ({"temperature_c": 89, "shutdown_c": 95, "tells_margins": True}, False),
    ],
)
def test_a_card_that_tells_no_shutdown_threshold(node, gpu, is_overheated):
    result = judge("qualify", node(1, change_gpus={0: gpu}))
    assert_remarks(result, [("error", "overheated", [0])] * is_overheated)
    assert (result.statuses(bench="gemm") == {"skipped"}) == is_overheated


@every_command
@pytest.mark.parametrize(
    ("name", "up", "dead"),
    [
        ("NVIDIA A100-SXM4-80GB", [12, 12, 0], [2]),
        ("NVIDIA A100-SXM4-80GB", [0], []),
        ("NVIDIA A100 80GB PCIe", [12, 12, 0], []),
    ],
)
def test_a_card_with_no_nvlink_up(node, command, name, up, dead):
    gpus = {at: {"nvlinks": 12, "nvlinks_up": count} for at, count in enumerate(up)}
    result = judge(command, node(len(up), change_cards=A100 | {"name": name}, change_gpus=gpus))
    assert_remarks(result, [("error", "nvlink-down", dead)] * len(dead))


@pytest.mark.parametrize("command", ["diagnose", "qualify"])
@pytest.mark.parametrize(
    ("xids", "severity"),
    [([8, 32, 63, 69, 92, 93, 94, 121, 137], "warning"), ([48], "error"), ([63, 109], "error")],
)
def test_an_xid_counts_as_nvidia_says(node, command, xids, severity):
    faults = [slow(1, "memory", 1, xid=xid) for xid in xids]
    assert_remarks(judge(command, node(2, faults=faults)), [(severity, "gpu-xid", [1])])


@pytest.mark.parametrize(("gpus", "severity"), [([1], "error"), ([0, 1], "warning")])
def test_a_kernel_fault_that_keeps_returning_on_one_card_alone(node, gpus, severity):
    path = node(2, faults=[slow(gpu, "context", 1, xid=31) for gpu in gpus])
    assert_remarks(judge("qualify", path), [(severity, "gpu-xid", [gpu]) for gpu in gpus])


@every_command
@pytest.mark.sampled
@pytest.mark.parametrize(
    ("rates", "codes"),
    [
        ({"allreduce_gbs": 0.8}, ["allreduce-slow"]),
        ({"allreduce_gbs": 13}, []),
        ({"peers": [], "allreduce_gbs": 0.4}, ["allreduce-slow"]),
        ({"peers": [{"gpus": [0, 1], "gbs": 1.6}], "staged_gbs": 2}, ["p2p-below-link"]),
        ({"peers": [{"gpus": [0, 1], "gbs": 4}], "staged_gbs": 2}, []),
    ],
)
def test_transfers_are_held_against_their_links(node, command, rates, codes):
    assert_remarks(judge(command, node(2, **rates)), [("warning", code, [0, 1]) for code in codes])


@pytest.mark.parametrize(("sweep", "is_judged"), [(["-e", "64K"], False), (["-f", 1000], True)])
def test_all_reduce_is_judged_only_at_a_size_that_fills_a_link(node, sweep, is_judged):
    result = run("--simulate", node(2, allreduce_gbs=0.1), *sweep)
    assert result.codes() == ["allreduce-slow"] * is_judged


@pytest.mark.parametrize(
    ("effect", "place", "code"),
    [
        pytest.param("hang", "broadcast", "allreduce-hang", marks=pytest.mark.slow),
        ("corrupt", "reduce", "allreduce-wrong"),
        ("hang", "peer-flag", "p2p-hang"),
    ],
)
def test_qualify_accepts_no_card_that_diagnose_fails(node, effect, place, code):
    path = node(3, faults=[{"effect": effect, "in": place, "gpus": [2]}])
    diagnosis = run("--simulate", path, "--timeout", 2, command="diagnose")
    result = run("--simulate", path, "--timeout", 2, "--duration", 5, command="qualify")
    assert result.errors() == diagnosis.errors() == [(code, [2])]
    assert result["verdict"] == diagnosis["verdict"]
    assert result.verdicts() == ["accept", "accept", "reject"]
