"""`qualify` on mixed nodes: each fault rejects its card and no other, and no false alarm does."""

import json
import re
import signal
from pathlib import Path

import pytest
from driving import ROOT, Result, gpuvet, qualify, run, start, wait_for_line, wait_until

ACCEPT, REJECT, UNTESTED = "accept", "reject", "not-fully-tested"
SHORT = ["--duration", 10]
MIXED = json.loads((ROOT / "sim/nodes/mixed-8.json").read_text())


@pytest.fixture
def mixed(node):
    """A TITAN RTX and three RTX 3090. `gpu` and `fault` change GPU 2."""

    def write(gpu=None, fault=None, count=4, **changes):
        gpus = [dict(entry) for entry in MIXED["gpus"][:count]]
        if gpu:
            gpus[2] |= gpu
        faults = [{"gpus": [2]} | fault] if fault else []
        return node(
            "mixed-8",
            **{"gpus": gpus, "cuda_order": list(range(count)), "faults": faults} | changes,
        )

    return write


def text_of(finding):
    return "\n".join([finding["message"], *finding["evidence"]])


@pytest.mark.parametrize(
    ("name", "verdict"), [("mixed-8", "pass"), ("k80-2", "pass"), ("pascal-10", "incomplete")]
)
def test_sound_nodes_are_accepted(name, verdict):
    result = qualify("--simulate", name, *SHORT)
    assert (result["verdict"], result.codes("error")) == (verdict, [])
    assert len(set(users := result["libraries"][0]["devices"])) == len(users)
    assert result.verdicts() == [UNTESTED if d["busy"] else ACCEPT for d in result["devices"]]


def test_the_default_burn_alternates_its_loads_for_three_minutes(node):
    result = qualify("--simulate", node(1))
    series = result["devices"][0]["series"]
    assert 180 <= series["t"][-1] < 190
    assert len({len(column) for column in series.values()}) == 1
    loads = "".join(
        "T" if t else "F" if f else "M" if m else "s"
        for t, f, m in zip(series["tensor"], series["fp32"], series["memory"], strict=True)
    )
    assert len(re.findall("T+F+M+s+", loads)) >= 3
    assert result.row(variant="fp16", metric="burn")["value"] == pytest.approx(100, rel=0.1)
    assert result.row(variant="test")["coverage"] >= 0.95


LATE = {"after_s": 50}
ONCE = LATE | {"times": 1}


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("fault", "code", "verdict"),
    [
        ({"effect": "corrupt", "in": "gemm"}, "compute-wrong", "wrong"),
        ({"effect": "corrupt", "in": "gemm"} | ONCE, "compute-wrong", "wrong"),
        ({"effect": "corrupt", "in": "gemm", "nan": True} | ONCE, "compute-wrong", "wrong"),
        ({"effect": "corrupt", "in": "memory"} | ONCE, "memory-wrong", "wrong"),
        (
            {"effect": "corrupt", "in": "memory", "min_bytes": 1 << 21, "times": 1},
            "memory-wrong",
            "wrong",
        ),
        ({"effect": "corrupt", "in": "host-copy"}, "host-corrupt", "wrong"),
        ({"effect": "hang", "in": "gemm"} | LATE, "gpu-hang", "hang"),
        ({"effect": "crash", "in": "memory"} | LATE, "gpu-error", "error"),
        ({"effect": "slow", "in": "gemm", "factor": 0.85}, "slower-than-siblings", "degraded"),
        (
            {"effect": "slow", "in": "gemm", "factor": 0.8} | LATE,
            "slower-than-siblings",
            "degraded",
        ),
        (
            {"effect": "slow", "in": "memory", "factor": 0.8} | LATE,
            "slower-than-siblings",
            "degraded",
        ),
        ({"effect": "slow", "in": "gemm", "factor": 1, "xid": 79} | LATE, "gpu-xid", "degraded"),
    ],
)
def test_a_fault_at_work_rejects_its_card_alone(mixed, fault, code, verdict):
    result = qualify("--simulate", mixed(fault=fault), "--duration", 60, "--timeout", 3)
    assert (result["verdict"], result.errors()) == (verdict, [(code, [2])])
    assert result.verdicts() == [ACCEPT, ACCEPT, REJECT, ACCEPT]
    assert result["cards"][2]["reason"] == code


@pytest.mark.sampled
@pytest.mark.parametrize("when", [{}, {"health_after_s": 7}])
@pytest.mark.parametrize(
    ("gpu", "code"),
    [
        ({"throttle": ["hw-thermal", "sw-power-cap"]}, "throttled"),
        ({"throttle": ["hw-power-brake"]}, "throttled"),
        ({"temperature_c": 94}, "overheated"),
        ({"ecc_uncorrected": 2}, "ecc-errors"),
        ({"repair": "pending", "remapped_rows": 1}, "ecc-errors"),
        ({"repair": "failed", "remapped_rows": 640}, "ecc-errors"),
        ({"pcie_width": 8}, "pcie-narrow"),
        ({"pcie_width": 4, "slot_width": 8}, "pcie-narrow"),
        ({"pcie_replays": 5000}, "pcie-replays"),
        ({"nvlinks": 4, "nvlink_errors": 5000}, "nvlink-errors"),
    ],
)
def test_ill_health_rejects_its_card_alone(mixed, gpu, code, when):
    result = qualify("--simulate", mixed(gpu | when), *SHORT)
    assert (result["verdict"], result.errors()) == ("degraded", [(code, [2])])
    assert result.verdicts() == [ACCEPT, ACCEPT, REJECT, ACCEPT]


def test_nvlinks_that_are_down_beside_a_siblings(node):
    links = {gpu: {"nvlinks": 4, "nvlinks_up": up} for gpu, up in [(1, 4), (2, 2), (3, 0)]}
    path = node("mixed-8", change_gpus=links)
    assert qualify("--simulate", path, *SHORT).errors() == [("nvlink-down", [2])]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("gpu", "warnings"),
    [
        ({"throttle": ["sw-power-cap"], "temperature_c": 88}, []),
        ({"slot_gen": 2, "host_gbs": 5}, []),
        ({"nvlinks": 12, "nvlinks_up": 0}, []),
        ({"pcie_replays": 3}, []),
        ({"temperature_c": None, "throttle": None, "power_draw_w": None, "pcie_replays": None}, []),
        ({"used_mib": 900, "processes": 0}, []),
        ({"slot_width": 8, "host_gbs": 6}, []),
        ({"slot_width": 4, "host_gbs": 3}, ["pcie-narrow"]),
        ({"throttle": ["sw-thermal"]}, ["throttled"]),
        ({"ecc_uncorrected": 0, "ecc_uncorrected_ever": 1, "remapped_rows": 1}, []),
        ({"ecc_corrected": 2}, ["ecc-errors"]),
    ],
)
def test_false_alarms_are_accepted(mixed, gpu, warnings):
    result = qualify("--simulate", mixed(gpu), *SHORT)
    assert (result["verdict"], result.codes("warning", "error")) == ("pass", warnings)
    assert result.verdicts() == [ACCEPT] * 4
    assert result["devices"][2]["health"]["before"]["pcie_generation"] == 1


def test_what_a_card_withholds_is_unknown_not_zero(mixed):
    result = qualify("--simulate", mixed({"temperature_c": None}), *SHORT)
    card = result["devices"][2]
    assert "ecc_uncorrected" not in card["health"]["after"]
    assert set(card["series"]["temperature_c"]) == {None}
    assert result.gpus(result.finding("no-sensors")) == [2]


@pytest.mark.parametrize(("errors", "notes"), [(None, [[2]]), (0, [])])
def test_nvlinks_without_counters_get_a_note(mixed, errors, notes):
    result = qualify("--simulate", mixed({"nvlinks": 18, "nvlink_errors": errors}), *SHORT)
    assert [result.gpus(f) for f in result["findings"] if f["code"] == "no-sensors"] == notes
    assert result["verdict"] == "pass"


def test_without_nvml_the_cards_are_still_tested(mixed):
    result = qualify("--simulate", mixed(libraries={"nvml": False}), *SHORT)
    assert (result["verdict"], result.verdicts()) == ("pass", [ACCEPT] * 4)


def test_without_cublas_nothing_is_accepted(mixed):
    result = qualify("--simulate", mixed(libraries={"cublas": []}), *SHORT)
    assert (result["verdict"], result.verdicts()) == ("incomplete", [UNTESTED] * 4)


def test_load_stops_on_a_card_that_nears_its_shutdown(mixed):
    result = qualify(
        "--simulate",
        mixed({"temperature_c": 88, "shutdown_c": 90, "health_after_s": 70}),
        "--duration",
        120,
    )
    assert (
        result["devices"][2]["series"]["t"][-1]
        < 90
        < 120
        <= result["devices"][1]["series"]["t"][-1]
    )
    assert result.row([2], variant="test")["cause"] == "heat"


def test_the_memory_test_gives_count_addresses_and_bits(node):
    fault = {"effect": "corrupt", "in": "memory", "min_bytes": 1 << 21, "times": 1}
    errors = qualify("--simulate", node(1, faults=[fault]), *SHORT).row(variant="test")["errors"]
    (first,) = ({key: int(value, 16) for key, value in entry.items()} for entry in errors["first"])
    assert (errors["count"], errors["pattern"], errors["aliased"]) == (1, "own address", False)
    assert first["expected"] == first["offset"] // 8
    assert first["expected"] ^ first["found"] == int(errors["bits"], 16)
    assert int(errors["bits"], 16).bit_count() == 1


def test_a_card_with_less_memory_than_it_claims(mixed):
    result = qualify("--simulate", mixed({"real_memory_mib": 3}), *SHORT)
    assert result.errors() == [("memory-wrong", [2])]
    assert "less memory than it claims" in text_of(result.finding("memory-wrong"))


def test_planted_errors_are_caught_and_condemn_nobody(node):
    result = qualify("--simulate", node(1), *SHORT, "--plant-errors")
    assert (result.codes("error"), result.verdicts()) == (
        ["compute-wrong", "memory-wrong"],
        [UNTESTED],
    )
    assert result.row(variant="test")["errors"]["bits"] == "0x10"


@pytest.mark.parametrize("place", ["gemm", "memory"])
def test_a_lone_card_that_sags(node, place):
    result = qualify(
        "--simulate",
        node(1, faults=[{"effect": "slow", "in": place, "after_s": 50}]),
        "--duration",
        60,
    )
    assert (result.errors(), "no-comparison" in result.codes()) == (
        [("slows-under-load", [0])],
        True,
    )


def test_a_card_that_had_already_sagged_in_sustained_gemm_is_held_to_the_start_of_the_burn(node):
    # With six precisions, the bursts are a longer load than the burn's tuning.
    tflops = {"fp64": 7, "fp32": 14, "tf32": 50, "fp16": 100, "bf16": 100, "fp8": 200}
    fault = {"effect": "slow", "in": "gemm", "factor": 0.7, "after_s": 45}
    path = node(1, faults=[fault], change_cards={"compute_capability": "9.0", "tflops": tflops})
    result = qualify("--simulate", path, "--duration", 60)
    sustained, burn = (result.row(variant="bf16", metric=name) for name in ("sustained", "burn"))
    assert sustained["value"] == pytest.approx(burn["hot"], rel=0.05)
    assert result.errors() == [("slows-under-load", [0])]


def test_a_slow_majority_does_not_set_the_standard(mixed):
    faults = [{"effect": "slow", "in": "gemm", "gpus": [gpu], "factor": 0.7} for gpu in (1, 2)]
    assert qualify("--simulate", mixed(faults=faults), *SHORT).verdicts() == [
        ACCEPT,
        REJECT,
        REJECT,
        ACCEPT,
    ]


def test_a_bad_link_rejects_neither_end(node):
    path = node(faults=[{"effect": "corrupt", "in": "peer-copy", "gpus": [0, 1]}])
    assert qualify("--simulate", path, *SHORT).verdicts() == [UNTESTED, UNTESTED, ACCEPT]


def test_a_call_that_fails_on_every_card_rejects_none(mixed):
    assert (
        qualify("--simulate", mixed(faults=[{"effect": "error", "in": "gemm"}]), *SHORT).verdicts()
        == [UNTESTED] * 4
    )


@pytest.mark.parametrize(
    ("gpu", "verdict", "card"),
    [({"bound": False}, "incomplete", UNTESTED), ({"state": "lost"}, "error", REJECT)],
)
def test_a_card_that_the_driver_misses_has_a_line_too(mixed, gpu, verdict, card):
    result = qualify("--simulate", mixed(gpu), *SHORT)
    assert (result["verdict"], result.verdicts()) == (verdict, [ACCEPT] * 3 + [card])
    assert result["cards"][3]["pci"] == MIXED["gpus"][2]["pci"]


def test_shared_uplinks_are_shown_and_are_no_fault(mixed):
    result = qualify("--simulate", mixed(uplinks=[{"gpus": [2, 3], "gbs": 12.2}]), *SHORT)
    assert (result["verdict"], result.gpus(result.finding("shared-uplink"))) == ("pass", [2, 3])
    together = result.row([2], bench="host", variant="to-gpu", metric="together")
    assert together["value"] == pytest.approx(6.1, rel=0.02)


@pytest.mark.sampled
@pytest.mark.parametrize("form", ["text", "markdown", "junit", "csv"])
@pytest.mark.parametrize(
    ("gpu", "fault", "code"),
    [
        (None, {"effect": "corrupt", "in": "memory"}, "memory-wrong"),
        ({"state": "lost"}, None, "gpu-lost"),
        ({"bound": False}, None, "not-bound"),
    ],
)
def test_the_reason_for_a_verdict_is_put_in_words(mixed, tmp_path, gpu, fault, code, form):
    saved = tmp_path / "result.json"
    result = qualify("--simulate", mixed(gpu, fault), *SHORT, "-o", saved)
    shown = " ".join(
        gpuvet("report", saved, "-v", "--format", form).stdout.replace("\\", "").split()
    )
    assert f"{code}. {result.finding(code)['message']}" in shown


def test_the_report_ends_with_the_card_to_pull(mixed):
    gpu = {"ecc_uncorrected": 1, "serial": "1324\x1b[2J", "slot": "PCIE-3", "vbios": "94.02"}
    done = gpuvet("qualify", "--simulate", mixed(gpu), *SHORT, "--verbose")
    words = " ".join(done.stdout.split())
    assert "REJECT 2 RTX 3090 at 0000:3d:00.0, slot PCIE-3, serial 1324?[2J: GPU 2 " in words
    assert "REJECT 2 RTX 3090 0000:3d:00.0, slot PCIE-3 1324?[2J 94.02 ecc-errors" in words
    assert "Reject GPU 2." in done.stdout.rpartition("\n\n")[2]
    assert re.search(r"TITAN RTX +\d+\.\d \(\d\d%\) +14\.\d \(8\d%\)", done.stdout)
    assert max(map(len, done.stdout.splitlines())) <= 100


@pytest.fixture
def saved(tmp_path):
    def save(node_file, command="run", name="old.json"):
        run(
            "--simulate",
            node_file,
            "-o",
            tmp_path / name,
            *(SHORT if command == "qualify" else []),
            command=command,
        )
        return tmp_path / name

    return save


@pytest.mark.parametrize("as_folder", [False, True])
def test_a_reference_catches_cards_that_are_all_slow(node, saved, as_folder):
    reference = saved(node(1))
    slow = node(2, faults=[{"effect": "slow", "in": "gemm", "factor": 0.8}])
    result = qualify(
        "--simulate", slow, *SHORT, "--reference", reference.parent if as_folder else reference
    )
    assert result.errors() == [("slower-than-reference", [0]), ("slower-than-reference", [1])]


def test_a_lower_power_limit_explains_a_slower_card(node, saved):
    capped = node(
        1, change_cards={"power_w": 180}, faults=[{"effect": "slow", "in": "gemm", "factor": 0.8}]
    )
    result = qualify("--simulate", capped, *SHORT, "--reference", saved(node(1)))
    assert (result.verdicts(), result.codes("warning")) == ([ACCEPT], ["slower-than-reference"])


@pytest.mark.parametrize(("gbs", "errors"), [(37, []), (28, ["lost-host-speed"])])
def test_a_busy_host_is_no_lost_link_but_half_the_speed_is(node, saved, gbs, errors):
    before = saved(node(1, host_gbs=55))
    result = qualify("--simulate", node(1, host_gbs=gbs), *SHORT, "--baseline", before)
    assert result.codes("error") == errors


def test_what_changed_when_new_cards_went_in(node, saved):
    uuids = [{"uuid": f"GPU-0000000{i}-0000-0000-0000-000000000000"} for i in range(6)]
    before = saved(node(4, change_gpus=dict(enumerate(uuids[:4]))))
    gpus = {
        0: uuids[4],
        1: uuids[1] | {"slot_width": 8, "host_gbs": 6},
        2: uuids[0],
        3: uuids[5] | {"pci": "0000:09:00.0"},
    }
    after = node(
        4,
        change_gpus=gpus,
        peers=[],
        faults=[{"effect": "slow", "in": "memory", "gpus": [2], "factor": 0.89}],
    )
    result = qualify("--simulate", after, *SHORT, "--baseline", before)
    named = {(f["code"], *(id[11] for id in f["devices"])) for f in result["findings"]}
    assert named == {
        ("card-new", "4"),
        ("card-new", "5"),
        ("card-gone", "2"),
        ("card-gone", "3"),
        ("card-moved", "0"),
        ("numbers-shifted", "0"),
        ("lost-lanes", "1"),
        ("pcie-narrow", "1"),
        ("lost-host-speed", "1"),
        ("lost-peer-access", "0", "1"),
        ("slower-than-before", "0"),
    }
    assert "was cuda:0 is now cuda:2" in text_of(result.finding("numbers-shifted"))
    assert (result["verdict"], result.verdicts()) == ("degraded", [ACCEPT, ACCEPT, REJECT, ACCEPT])


@pytest.mark.parametrize("command", ["run", "qualify"])
def test_nothing_changed(mixed, saved, command):
    result = qualify("--simulate", mixed(), *SHORT, "--baseline", saved(mixed(), command))
    assert (result["verdict"], result.codes()) == ("pass", [])


def test_only_the_new_cards_are_burnt_in(mixed, saved):
    result = qualify("--simulate", mixed(), *SHORT, "--baseline", saved(mixed(count=2)), "--new")
    assert (result["verdict"], result.verdicts()) == ("pass", [UNTESTED, UNTESTED, ACCEPT, ACCEPT])
    assert sorted({result.gpus(row)[0] for row in result.rows(metric="burn")}) == [2, 3]
    assert len(result.rows(bench="memory", variant="copy", status="ok")) == 4


@pytest.mark.parametrize(("count", "verdict"), [(4, "pass"), (5, "degraded"), (3, "degraded")])
def test_expect_gpus(mixed, count, verdict):
    result = qualify("--simulate", mixed(), *SHORT, "--expect-gpus", count)
    assert (result["verdict"], result.verdicts()) == (verdict, [ACCEPT] * 4)


def test_bad_usage_costs_no_gpu_work(mixed, saved, tmp_path):
    (tmp_path / "cut.json").write_text('{"format": 1,')
    failed = saved(mixed(fault={"effect": "corrupt", "in": "gemm"}), name="failed.json")
    for arguments, words in [
        (["--duration", "3 days"], "--duration"),
        (["--duration", "0"], "--duration"),
        (["--new"], "needs --baseline"),
        (["--baseline", saved(mixed()), "--new"], "has every card"),
        (["--baseline", tmp_path / "cut.json"], "cut short"),
        (["--baseline", next((ROOT / "results").glob("nvidia-*.json"))], "real cards"),
        (["--reference", failed], "did not pass"),
        (["--reference", ROOT / "docs"], "no figures"),
        (["--journal", "/dev/null/x"], "cannot write"),
        (["--slices", "8,8"], "not an option"),
    ]:
        done = gpuvet("qualify", "--simulate", mixed(), *arguments)
        assert (done.returncode, words in done.stderr, "GEMM" in done.stderr) == (2, True, False), (
            done.stderr
        )


def boot(name):
    return {"proc/sys/kernel/random/boot_id": name}


def journals(folder):
    return [path.read_text() for path in Path(folder).glob("*")]


@pytest.mark.parametrize(("next_boot", "code"), [("two", "machine-reset"), ("one", "run-cut-off")])
def test_the_next_start_tells_of_a_run_that_never_ended(node, tmp_path, next_boot, code):
    journal = ["--journal", tmp_path / "journal"]
    path = node(2, files=boot("one"), change_gpus={1: {"temperature_c": 77}})
    with start("--simulate", path, "--duration", "100h", *journal, command="qualify") as doomed:
        wait_until(lambda: any(text.count('"power_w":250') == 4 for text in journals(journal[1])))
        assert "journal" not in str(qualify("--simulate", path, *SHORT, *journal)["findings"])
        doomed.kill()
    after = node(2, files=boot(next_boot))
    refused = gpuvet("qualify", "--simulate", after, "--gpus", 9, *journal)
    assert (refused.returncode, "250 W and 77 C" in refused.stderr) == (2, True)
    result = qualify("--simulate", after, *SHORT, *journal)
    for words in "the phase 'Burn-in', under the load", "GPU 1 was last seen at 250 W and 77 C":
        assert words in text_of(result.finding(code))
    assert (result["verdict"], journals(journal[1])) == ("pass", [])
    assert code not in qualify("--simulate", after, *SHORT, *journal).codes()


def test_no_place_for_the_journal_is_only_a_warning(node):
    result = qualify("--simulate", node(2), *SHORT, env={"XDG_STATE_HOME": "/dev/null"})
    assert (result["verdict"], result.codes()) == ("pass", ["no-journal"])


def test_ctrl_c_keeps_the_series_and_accepts_nothing(node, tmp_path):
    journal = tmp_path / "journal"
    with start(
        "--simulate",
        node(2, change_gpus={1: {"ecc_uncorrected": 1}}),
        "--duration",
        "100h",
        "--json",
        "--journal",
        journal,
        command="qualify",
    ) as process:
        wait_for_line(process, "Burn-in")
        wait_until(lambda: any('"power_w":250' in text for text in journals(journal)))
        process.send_signal(signal.SIGINT)
        result = Result(json.loads(process.communicate()[0]))
    assert (process.returncode, result.verdicts(), journals(journal)) == (1, [UNTESTED, REJECT], [])
    assert "after" in result["devices"][0]["health"]
    assert any(device["series"]["t"] for device in result["devices"])


@pytest.mark.parametrize("hours", [0.5, pytest.param(24, marks=pytest.mark.slow)])
def test_a_long_run_is_thinned_and_keeps_its_peak(node, tmp_path, hours):
    path = node(1, change_gpus={0: {"temperature_c": 80, "health_after_s": 1500 * hours}})
    result = qualify("--simulate", path, "--duration", f"{hours}h", "-o", tmp_path / "day.json")
    series = result["devices"][0]["series"]
    assert 128 <= len(series["t"]) <= 256
    assert series["t"] == sorted(series["t"])
    assert series["t"][-1] > 0.99 * 3600 * hours
    assert set(series["temperature_c"]) == {40, 80}
    assert 64 * (tmp_path / "day.json").stat().st_size < 10e6


def test_a_card_that_nvml_loses_in_the_burn_is_rejected_with_what_it_told(mixed):
    lost = {"effect": "error", "in": "nvml", "code": 15, "after_s": 5}
    result = qualify("--simulate", mixed({"repair": "failed", "remapped_rows": 9}, lost), *SHORT)
    assert result["cards"][2]["reason"] == "gpu-error, ecc-errors"


def test_a_card_that_is_slow_for_most_of_the_burn_and_then_recovers(mixed):
    fault = {"effect": "slow", "in": "gemm", "factor": 0.2, "after_s": 50, "times": 1300}
    result = qualify("--simulate", mixed(fault=fault), "--duration", 300)
    assert result.row([2], variant="bf16", metric="burn")["hot"] == pytest.approx(70, rel=0.03)
    assert result.errors() == [("slower-than-siblings", [2]), ("slows-under-load", [2])]


def test_a_throttled_card_does_not_excuse_a_corrupt_link(node):
    fault = {"effect": "corrupt", "in": "peer-copy", "gpus": [1, 2]}
    path = node(faults=[fault], change_gpus={1: {"throttle": ["hw-thermal"]}})
    assert qualify("--simulate", path, *SHORT).verdicts() == [ACCEPT, REJECT, UNTESTED]


def test_a_stray_access_between_cards_rejects_neither(node):
    path = node(2, faults=[{"effect": "error", "in": "peer-access", "xid": 31, "code": 700}])
    assert qualify("--simulate", path, *SHORT).verdicts() == [UNTESTED] * 2


@pytest.mark.parametrize(
    ("gpus", "late", "verdicts"),
    [
        ([2], {}, [ACCEPT, ACCEPT, REJECT, ACCEPT]),
        ([1, 2, 3], {}, [ACCEPT, UNTESTED, UNTESTED, UNTESTED]),
        ([0, 1, 2, 3], LATE, [REJECT] * 4),
    ],
)
def test_whose_fault_a_failed_call_is(mixed, gpus, late, verdicts):
    faults = [{"effect": "error", "in": "gemm", "gpus": [gpu]} | late for gpu in gpus]
    assert qualify("--simulate", mixed(faults=faults), "--duration", 60).verdicts() == verdicts


@pytest.mark.parametrize(
    ("gpu", "fault", "verdict"),
    [
        ({"mig_instances": 1}, None, "incomplete"),
        ({"used_mib": 8000, "processes": 0}, None, "incomplete"),
        ({"used_mib": 900, "busy_percent": 90}, None, "incomplete"),
        ({"state": "excluded"}, None, "incomplete"),
        (None, {"effect": "error", "in": "nvml"}, "error"),
    ],
)
def test_a_card_that_was_seen_only_in_part_is_not_accepted(mixed, gpu, fault, verdict):
    result = qualify("--simulate", mixed(gpu, fault, driver="580.65.06"), *SHORT, "--include-busy")
    untested = [card["pci"] for card in result["cards"] if card["verdict"] != ACCEPT]
    assert (result["verdict"], untested) == (verdict, [MIXED["gpus"][2]["pci"]])


@pytest.mark.parametrize(
    ("gpu", "duration"),
    [({"throttle": ["sw-thermal"], "health_after_s": 560}, 600), ({"pcie_replays": 200}, 600)],
)
def test_limits_grow_with_the_burn(node, gpu, duration):
    result = qualify("--simulate", node(1, change_gpus={0: gpu}), "--duration", duration)
    load = result["devices"][0]["health"]["under_load"]
    assert "throttle" not in gpu or load["throttle"]["sw-thermal"] >= 3
    assert result.verdicts() == [ACCEPT]


def test_pairs_with_different_bridges_are_accepted(node):
    links = {gpu: {"nvlinks": 12, "nvlinks_up": 12 if gpu < 2 else 4} for gpu in range(4)}
    assert qualify("--simulate", node(4, change_gpus=links), *SHORT).verdicts() == [ACCEPT] * 4


def test_another_mask_or_a_foreign_reference_changes_no_card(mixed, node, saved):
    files = ["--baseline", saved(mixed()), "--reference", saved(node(1), name="other.json")]
    result = qualify("--simulate", mixed(), *SHORT, *files, env={"CUDA_VISIBLE_DEVICES": "2,3"})
    assert (result["verdict"], result.codes("warning")) == ("pass", ["reference-unused"])


def test_a_new_card_that_has_fallen_off_the_bus(mixed, saved):
    result = qualify(
        "--simulate",
        mixed({"state": "lost"}, count=3),
        "--baseline",
        saved(mixed(count=2)),
        "--new",
    )
    assert result.verdicts() == [UNTESTED, UNTESTED, REJECT]
