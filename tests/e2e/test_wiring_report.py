"""The drawn tree, the table of loads, the estimate for all-reduce, and the best cards for a job."""

import copy
import functools
import re

import pytest
from driving import Result, devices, gpuvet, run
from reports import (
    FORMATS,
    H200,
    NO_GNUPLOT,
    Page,
    cases,
    report,
    save,
    table,
    values,
)

LINKS = ["--quick", "--only", "host,p2p,links"]


@functools.cache
def measured(name):
    return run("--simulate", name, *([] if name == "desktop-3" else LINKS))


@pytest.fixture
def shown(tmp_path):
    def show(result, *options, **more):
        return report(save(tmp_path / "result.json", result), *options, **more)

    return show


def block(text, start):
    """The indented lines that follow the line with that start."""
    return re.search(rf"(?m)^{start}.*\n((?:  .*\n)+)", text)[1].splitlines()


def line_of(lines, words):
    (line,) = (line for line in lines if words in line)
    return line


def figures(line, count):
    return [float(word) for word in line.split()[-count:]]


def near(*numbers):
    return pytest.approx(numbers, rel=0.03)


def best(result):
    return [result.gpus(team) for team in result["wiring"]["best"]]


def picked(node_file, count):
    result = devices("--simulate", node_file, "--free", count)
    return result.gpus(result["choice"])


def test_devices_draws_the_tree_and_the_narrowest_link():
    done = gpuvet("devices", "--simulate", "desktop-3", env={"LC_ALL": "C"})
    assert block(done.stdout, "Wiring") == [
        "                            root port  link     limit",
        "    socket 0",
        "    |-chipset 0000:01:00.0  00:01.2    gen4 x4   7.88",
        "    | | ^ the narrowest link on the way to GPU 0",
        "    | `-GPU 0 RTX 3090                 gen4 x8   15.8",
        "    |-GPU 1 RTX 3090        00:03.1    gen4 x8   15.8",
        "    `-GPU 2 RTX 3090        00:03.2    gen4 x8   15.8",
    ]
    assert "wiring" not in devices("--simulate", "desktop-3")


def test_a_switch_has_what_went_through_it_alone_and_in_all(shown):
    lines = block(shown(measured("geforce-8"), "-v"), "Wiring")
    assert figures(line_of(lines, "switch 0000:4b:00.0"), 3) == near(31.5, 25, 25)
    assert figures(line_of(lines, "GPU 5"), 3) == near(31.5, 25, 25 / 4)
    assert "Wiring" not in shown(measured("geforce-8"))


def test_the_blamed_link_is_marked_in_every_kind_of_page(shown):
    result = measured("desktop-3")
    page = Page(shown(result, form="html", env=NO_GNUPLOT)).text
    for text in (shown(result, "-v"), shown(result, form="markdown"), page):
        assert re.search(r"chipset 0000:01:00.0.*\n.*\n.*\^ BLAMED by \[uplink-slow\]\n", text)
        assert text.count("BLAMED") == 1


def test_a_virtual_machine_has_its_claim_and_the_inferred_groups(shown):
    result = measured("cloud-8")
    groups = [result.gpus({"devices": group}) for group in result["wiring"]["groups"]]
    assert (result["wiring"]["source"], groups) == ("inferred", [[0, 1], [2, 3], [4, 5], [6, 7]])
    text = shown(result, "-v")
    assert "group" not in "".join(block(text, "Wiring: .*virtual machine.*invented"))
    drawn = re.findall(r"-(group \d|GPU \d)", "".join(block(text, "Groups .*inferred")))
    assert drawn[3:7] == ["group 2", "GPU 2", "GPU 3", "group 3"]


def test_one_card_and_old_results_have_no_tree(node, shown):
    assert "Wiring" not in gpuvet("devices", "--simulate", node(1), "-v").stdout
    assert "Wiring" not in report(H200, "-v")
    old = copy.deepcopy(measured("desktop-3"))
    for device in old["devices"]:
        del device["pcie_path"]
    old["measurements"] = [row for row in old["measurements"] if row["bench"] != "links"]
    assert "Wiring" not in shown(old, "-v")


@pytest.mark.parametrize("depth", [6, 40])
def test_a_deep_tree_with_long_names_fits_80_columns(shown, depth):
    result = copy.deepcopy(measured("desktop-3"))
    for device in result["devices"]:
        link = device["pcie_path"][-1] | {"kind": "switch", "port": "f" * 300, "width": 2**31 - 1}
        device["name"] = "é" * 300
        device["pcie_path"][:-1] = [link | {"pci": f"10000:{i:02}:00.0"} for i in range(depth)]
    lines = block(shown(result, "-v"), "Wiring")
    assert max(map(len, lines)) == 80
    assert figures(line_of(lines, "GPU 1"), 2) == near(13.17, 13.17)


def test_nvlinks_are_summed_up_where_they_are_uniform(node):
    def listed(node_file):
        text = gpuvet("devices", "--simulate", node_file, "--free", 2, "-v").stdout
        return [re.split(r"\s{2,}", line.strip()) for line in block(text, "NVLink")[1:]]

    assert listed("dgx-8") == [["0-7", "each other, all pairs"]]
    peers = [{"gpus": pair, "gbs": 24, "nvlink": True} for pair in ([0, 1], [1, 2], [3, 4])]
    wanted = [["0", "1"], ["1", "0, 2"], ["2", "1"], ["3, 4", "each other"]]
    assert listed(node(6, peers=peers)) == wanted


def test_the_table_of_loads(shown):
    lines = block(shown(measured("geforce-8"), "-v"), "Links under load")
    numbers = re.findall(r"[\d.]+", line_of(lines, "together, from the host"))
    assert [float(number) for number in numbers[:4]] == near(8, 50, 25 / 4, 25)


def test_a_load_that_failed_is_in_the_table(node, shown):
    fault = {"effect": "corrupt", "in": "peer-copy", "min_flows": 3}
    result = run("--simulate", node(faults=[fault]), *LINKS)
    assert "WRONG" in line_of(block(shown(result, "-v"), "Links under load"), "ring")
    assert result["wiring"]["allreduce_gbs"] is None


def test_formats_for_programs_have_every_copy(shown):
    result = Result(copy.deepcopy(measured("cloud-8")))
    ring = result.row([0, 1], metric="ring")
    result["measurements"].append(ring | {"load_number": 999, "value": 2 * ring["value"]})
    lines = [line for line in table(shown(result, form="csv")) if line["bench"] == "links"]
    assert [(int(line["load_number"]), float(line["alone_gbs"])) for line in lines] == [
        (row["load_number"], row["alone_gbs"]) for row in result.rows(bench="links")
    ]
    names = [name for kind, name in cases(shown(result, form="junit")) if kind.endswith(".links")]
    assert (len(names), "staged ring, GPUs 0 to 1" in names) == (len(lines), True)
    gauges = shown(result, form="prometheus")
    assert values(gauges, "gpuvet_bandwidth_bytes_per_second", metric="ring", gpus="0 1") == near(
        1e9 * ring["value"]
    )


def test_redacting_leaves_the_wiring_and_no_uuid(shown):
    result = measured("cloud-8")
    for form in FORMATS:
        text = shown(result, "--redact", form=form, env=NO_GNUPLOT)
        assert not any(device["id"] in text for device in result["devices"])
    text = shown(result, "--redact", "-v")
    assert block(text, "Groups") == block(shown(result, "-v"), "Groups")
    assert "gpuvet exec --gpus 0,2 --" in text


@pytest.mark.parametrize(
    ("name", "basis", "gbs"), [("desktop-3", "ring", 6.5), ("geforce-8", "staged-ring", 25 / 4)]
)
def test_all_reduce_should_reach_the_rings_slowest_copy(shown, name, basis, gbs):
    wiring = measured(name)["wiring"]
    assert (wiring["allreduce_basis"], [wiring["allreduce_gbs"]]) == (basis, near(gbs))
    said = re.search(
        r"should reach about (\S+) GB/s here. That is an est", shown(measured(name), "-v")
    )
    assert [float(said[1])] == near(gbs)


def test_the_estimate_stands_beside_what_was_reached(shown):
    assert re.search(r"All-reduce: 6\..*\n.*should allow about 6\.", shown(measured("desktop-3")))


@pytest.mark.parametrize(("gbs", "basis", "total"), [(23, "nvlinks", 46), (46, "ring", 46)])
def test_in_a_mesh_all_reduce_uses_every_nvlink(node, gbs, basis, total):
    # The mesh is a ring of its own, in another order than the cards'.
    sets = [[0, 2], [2, 1], [1, 3], [3, 0]] if basis == "nvlinks" else [[0, 1, 2, 3]]
    peers = [{"gpus": gpus, "gbs": gbs, "nvlink": True} for gpus in sets]
    path = node(4, peers=peers, change_gpus={i: {"nvlinks": 2} for i in range(4)})
    wiring = run("--simulate", path, *LINKS)["wiring"]
    assert (wiring["allreduce_basis"], [wiring["allreduce_gbs"]]) == (basis, near(total))


@pytest.mark.parametrize(
    ("name", "teams", "drawback"),
    [
        ("desktop-3", [[1, 2]], "slower-link"),
        ("geforce-8", [[0, 4], [0, 1, 4, 5]], "shared-uplink"),
        ("cloud-8", [[0, 2], [0, 2, 4, 6]], "shared-uplink"),
    ],
)
def test_a_run_names_the_best_cards(shown, name, teams, drawback):
    result = measured(name)
    assert best(result) == teams
    assert {team["drawback"] for team in result["wiring"]["best"]} == {drawback}
    assert f"gpuvet exec --gpus {teams[0][0]},{teams[0][1]} -- python" in shown(result)


def test_where_any_cards_will_do_the_advice_is_a_detail(node, shown):
    result = run("--simulate", node(), "--quick", "--only", "memory,p2p")
    assert (best(result), result["wiring"]["best"][0]["instead_of"]) == ([[0, 1]], None)
    assert ("Best GPUs" in shown(result), "Best GPUs" in shown(result, "-v")) == (False, True)


def test_a_measured_link_decides(node):
    fault = {"effect": "slow", "in": "peer-copy", "gpus": [0, 1], "factor": 0.6}
    result = run("--simulate", node(faults=[fault]), "--quick", "--only", "p2p")
    assert (best(result), result["wiring"]["best"][0]["drawback"]) == ([[0, 2]], "slower-link")


def test_measured_speeds_decide_where_the_data_sheets_are_equal(node):
    facts = {"compute_capability": "7.0", "sms": 80, "memory_mib": 16384, "memory_gbs": 800}
    cards = {name: facts | {"name": name, "tflops": {"fp32": 14}} for name in ("fast", "slow")}
    cards["slow"]["tflops"] = {"fp32": 10}
    gpus = [{"card": n, "pci": f"0000:0{i}:00.0"} for i, n in enumerate(["slow", "fast"] * 2, 1)]
    path = node(4, cards=cards, gpus=gpus, cuda_order=[0, 1, 2, 3])
    result = run("--simulate", path, "--quick", "--only", "gemm")
    assert (best(result), result["wiring"]["best"][0]["drawback"]) == ([[1, 3]], "slower-card")
    assert picked(path, 2) == [0, 2]


def test_a_card_with_an_error_is_not_advised(node):
    fault = {"effect": "corrupt", "in": "peer-copy", "gpus": [0, 1]}
    result = run("--simulate", node(5, faults=[fault]), "--quick", "--only", "p2p")
    assert best(result) == [[2, 3]]


def switched(node, **changes):
    """Cards 0 and 2 are under one switch, and the others each have a root port."""
    under = {"switch": "a"}
    return node(4, switches={"a": {"gbs": 12}}, change_gpus={0: under, 2: under}, **changes)


def test_free_cards_share_a_switch_only_with_peer_access(node):
    assert picked(switched(node), 2) == [0, 2]
    assert picked(switched(node, peers=[]), 3) == [0, 1, 3]
    assert picked("geforce-8", 2) == [0, 4]


@pytest.mark.parametrize(("lanes", "team"), [(8, [0, 1]), (1, [0, 2])])
def test_a_card_on_a_riser_of_one_lane_is_worse_than_one_of_half_the_speed(node, lanes, team):
    facts = {"compute_capability": "7.0", "memory_mib": 16384, "pcie_gen": 3}
    cards = {
        name: facts | {"name": name, "sms": sms, "memory_gbs": 10 * sms, "tflops": {"fp32": 10}}
        for name, sms in (("large", 80), ("small", 40))
    }
    names = ["large", "large", "small"]
    gpus = [{"card": name, "pci": f"0000:0{i}:00.0"} for i, name in enumerate(names, 1)]
    gpus[1]["pcie_width"] = lanes
    assert picked(node(3, cards=cards, gpus=gpus, peers=[], cuda_order=[0, 1, 2]), 2) == team


@pytest.mark.parametrize("maker", ["amd", "intel"])
def test_free_cards_avoid_the_chipset(node, maker):
    chipset = {"c": {"gbs": 3.2, "generation": 3, "width": 4, "chipset": maker}}
    path = node(switches=chipset, change_gpus={0: {"switch": "c"}})
    assert (picked(path, 1), picked(path, 2)) == ([1], [1, 2])
