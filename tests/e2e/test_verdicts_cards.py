"""A card's speed, heat and lanes, where a limit or a majority could hide a fault or make one up."""

import pytest
from driving import run
from random_nodes import CLOUD, GEFORCE, MODULES, model, slow
from verdict_driving import HOT, assert_remarks, every_command, judge, measuring_commands, remarks

RTX_3090, T4 = GEFORCE[2], CLOUD[0]
RTX_6000_ADA = model(
    "NVIDIA RTX 6000 Ada Generation", "8.9", 142, 2505, 48, 800, 4, 300, (1, 31, 99, 230, 230, 400)
)
H100_PCIE = model(
    "NVIDIA H100 PCIe", "9.0", 114, 1755, 80, 1800, 5, 350, (30, 28, 200, 420, 430, 800)
)
WARM = {"temperature_c": 85, "throttle": ["sw-thermal"]}


@pytest.mark.sampled
@pytest.mark.parametrize("command", ["quick", "qualify"])
@pytest.mark.parametrize(
    ("count", "speed", "gpu", "expected"),
    [
        (4, 0.6, {}, ("error", "slower-than-siblings")),
        (5, 0.75, {}, ("error", "slower-than-siblings")),
        (4, 0.85, {}, None),
        (4, 0.7, {"power_limit_w": 175}, ("warning", "power-limited")),
    ],
)
def test_all_cards_but_one_are_slow(node, command, count, speed, gpu, expected):
    others = range(1, count)
    faults = [slow(at, "gemm", speed) for at in others]
    result = judge(command, node(count, change_gpus=dict.fromkeys(others, gpu), faults=faults))
    assert_remarks(result, [(*expected, [at]) for at in others if expected])


def test_a_figure_beyond_the_peak_is_no_standard(node):
    result = judge("quick", node(4, faults=[slow(0, "gemm", 2)]))
    assert_remarks(result, [])


@measuring_commands
@pytest.mark.parametrize("card", [RTX_6000_ADA, H100_PCIE])
@pytest.mark.parametrize(
    ("gpu", "speed", "expected"),
    [
        (WARM, 1, ["warning"]),
        ({"temperature_c": 87, "throttle": ["sw-power-cap"]}, 1, []),
        (HOT, 0.6, ["error"]),
    ],
)
def test_a_hot_card_with_few_watts_for_its_size(node, command, card, gpu, speed, expected):
    path = node(
        1, change_cards=card, change_gpus={0: gpu}, faults=[slow(0, "gemm", speed)], host_gbs=25
    )
    result = judge(command, path)
    result["findings"] = [f for f in result["findings"] if f["code"] != "below-peak" or speed == 1]
    assert_remarks(result, [(severity, "throttled", [0]) for severity in expected])


@pytest.mark.parametrize(
    ("fault", "severity", "words", "advice"),
    [
        (slow(0, "memory", 1), "warning", "not seen to lose", "Nothing needs doing"),
        (slow(0, "gemm", 0.75), "warning", "may have been slowed", "Give it more air"),
        (slow(0, "memory", 0.7), "warning", "may have been slowed", "Give it more air"),
        (slow(0, "memory", 0.6), "error", "was slowed", "Give it more air"),
    ],
)
def test_the_words_for_a_warm_card_follow_its_speed(node, fault, severity, words, advice):
    result = judge("run", node(1, change_cards=RTX_3090, change_gpus={0: WARM}, faults=[fault]))
    assert_remarks(result, [(severity, "throttled", [0])])
    assert words in result.finding("throttled")["message"]
    assert result.finding("throttled")["remedies"][0]["text"].startswith(advice)


@pytest.mark.parametrize(
    ("gpu", "fault", "expected"),
    [
        ({}, slow(0, "gemm", 0.4), []),
        ({}, slow(0, "gemm", 0.15), [("error", "below-peak", [0])]),
        ({}, slow(0, "memory", 0.15), [("error", "below-peak", [0])]),
        (HOT, slow(0, "gemm", 0.9), []),
        (HOT, slow(0, "gemm", 0.5), [("warning", "throttled", [0])]),
        (HOT, slow(0, "gemm", 0.3), [("error", "throttled", [0])]),
    ],
)
def test_diagnose_judges_a_lone_card_as_far_as_a_probe_can(node, gpu, fault, expected):
    result = judge("diagnose", node(1, change_cards=RTX_3090, change_gpus={0: gpu}, faults=[fault]))
    assert_remarks(result, expected)
    assert ("all-sound" in result.codes()) == (not expected)


@measuring_commands
@pytest.mark.parametrize(
    ("count", "watts", "gemm", "memory", "code", "severity"),
    [
        (2, 250, 1, 0.6, "slower-than-siblings", "error"),
        (2, 175, 0.8, 0.5, "slower-than-siblings", "error"),
        (2, 175, 0.6, 0.7, "slower-than-siblings", "warning"),
        (1, 175, 1, 0.35, "below-peak", "error"),
        (1, 120, 0.4, 0.4, "below-peak", "warning"),
    ],
)
def test_a_power_limit_excuses_memory_no_more_than_gemm(
    node, command, count, watts, gemm, memory, code, severity
):
    faults = [slow(0, "gemm", gemm), slow(0, "memory", memory)]
    gpus = {0: {"power_limit_w": watts}}
    result = judge(command, node(count, change_cards=RTX_3090, change_gpus=gpus, faults=faults))
    assert_remarks(result, [(severity, code, [0]), ("warning", "power-limited", [0])])


@pytest.mark.parametrize("after_s", [0, 3])
@pytest.mark.parametrize(("card", "degrees"), [({}, 87), ({"integrated": True}, 92)])
def test_a_card_that_is_stopped_on_a_guess_is_not_rejected(node, card, degrees, after_s):
    gpu = {"temperature_c": degrees, "shutdown_c": None, "health_after_s": after_s}
    result = judge("qualify", node(1, change_cards=card, change_gpus={0: gpu}))
    assert remarks(result) == [("warning", "overheated", [0])]
    assert (result["verdict"], result.verdicts()) == ("incomplete", ["not-fully-tested"])
    assert "has failed" not in str(result["findings"])


@pytest.mark.parametrize("command", ["run", "qualify"])
@pytest.mark.parametrize(
    ("name", "sms", "watts", "severity"),
    [
        ("NVIDIA RTX 2000 Ada Generation", 22, 70, "info"),
        ("NVIDIA A2", 10, 60, "info"),
        ("NVIDIA RTX A1000", 18, 50, "info"),
        ("NVIDIA RTX A400", 6, 50, "info"),
        ("A small chip", 30, 140, "warning"),
        ("A card with no power cable", 70, 70, "warning"),
        ("NVIDIA RTX A4000", 48, 140, "error"),
    ],
)
def test_eight_lanes_in_a_slot_of_sixteen(node, command, name, sms, watts, severity):
    card = {"name": name, "sms": sms, "power_w": watts}
    path = node(1, change_cards=card, change_gpus={0: {"pcie_width": 8, "slot_width": 16}})
    assert_remarks(judge(command, path), [(severity, "pcie-narrow", [0])])


def test_lanes_that_go_during_the_test_are_lost_on_any_card(node):
    path = node(1, change_cards=T4, change_gpus={0: {"pcie_width": 8, "health_after_s": 3}})
    assert_remarks(judge("qualify", path), [("error", "pcie-narrow", [0])])


@every_command
@pytest.mark.parametrize(("slot", "severity"), [({}, "warning"), ({"slot_width": 16}, "error")])
def test_a_t4_with_eight_lanes_beside_one_with_sixteen(node, command, slot, severity):
    path = node(2, change_cards=T4, change_gpus={1: slot | {"pcie_width": 8, "host_gbs": 6.5}})
    assert_remarks(judge(command, path), [(severity, "pcie-narrow", [1])])


@pytest.mark.parametrize("command", ["split", "devices"])
@pytest.mark.parametrize(
    ("name", "is_narrow"), [("NVIDIA GH200 480GB", False), ("NVIDIA H200", True)]
)
def test_grace_is_known_without_a_copy_to_the_host(node, command, name, is_narrow):
    path = node(1, change_cards=MODULES[3][0] | {"name": name}, change_gpus={0: {"slot_width": 1}})
    assert ("pcie-narrow" in run("--simulate", path, command=command).codes()) == is_narrow


@pytest.mark.parametrize("command", ["diagnose", "qualify"])
@pytest.mark.parametrize(
    ("repeaters", "more", "expected"),
    [
        ([1, 2], [], {1: "error", 2: "error"}),
        (
            [1],
            [slow(2, "memory", 1, xid=13, min_bytes=1 << 20, times=1)],
            {1: "error", 2: "warning"},
        ),
        ([0, 1, 2], [], {0: "warning", 1: "warning", 2: "warning"}),
    ],
)
def test_kernel_faults_on_several_cards(node, command, repeaters, more, expected):
    faults = [slow(gpu, "context", 1, xid=13) for gpu in repeaters] + more
    result = judge(command, node(3, faults=faults))
    assert_remarks(result, [(severity, "gpu-xid", [gpu]) for gpu, severity in expected.items()])
    assert any("times" in line for f in result["findings"] for line in f["evidence"])


def test_a_broken_path_that_raises_xids_at_both_ends_rejects_neither(node):
    faults = [slow(gpu, "context", 1, xid=31) for gpu in (1, 2)]
    faults.append({"effect": "corrupt", "in": "peer-copy", "gpus": [1, 2]})
    result = judge("qualify", node(3, faults=faults))
    assert result.verdicts() == ["accept", "not-fully-tested", "not-fully-tested"]
