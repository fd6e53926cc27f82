"""`diagnose` names a failure's likely causes from what the machine shows, and no others."""

import json

import pytest
from driving import EXIT_STATUS, Result, gpuvet, run

PEER_HANG = {"effect": "hang", "in": "peer-copy", "gpus": [0, 1]}
PEER_CORRUPT = {"effect": "corrupt", "in": "peer-copy", "gpus": [0, 1]}
NCCL_ERROR = {"effect": "error", "in": "nccl-init"}
PEER_CAUSES = {"iommu", "acs", "small-bar", "peer-driver", "rtx4090-driver", "silent-peer-copy"}
ALL_PROCESSES_VISIBLE = {"proc/2/comm": "kthreadd\n"}
LARGE_BAR = {0: {"bar1_mib": 16384}, 1: {"bar1_mib": 16384}}


def diagnose(node_file, *arguments, **options):
    done = gpuvet("diagnose", "--json", "--simulate", node_file, *arguments, **options)
    assert done.stdout, done.stderr
    assert "Sanitizer" not in done.stderr, done.stderr
    result = Result(json.loads(done.stdout))
    assert done.returncode == EXIT_STATUS[result["verdict"]], done.stderr
    return result


def failure(result):
    return next(f for f in result["findings"] if f["severity"] == "error")


def causes(finding):
    return [suspect["cause"] for suspect in finding["suspects"]]


def seen(finding):
    return "\n".join(finding["evidence"])


def advice(finding):
    untested = (r for r in finding["remedies"] if not r["tested"])
    return "\n".join(f"{r['text']} {r.get('command')}" for r in untested)


def test_a_sound_node_gets_no_blame_for_its_set_up(node):
    files = {
        "proc/cmdline": "quiet token=hunter2 intel_iommu=on\n",
        "etc/nccl.conf": "NCCL_ALGO=Ring\n",
    }
    result = diagnose(node(2, iommu="translated", acs="on", shm_mib=64, files=files))
    assert result["verdict"] == "pass"
    assert {f["severity"] for f in result["findings"]} <= {"info"}
    machine = result["machine"]
    assert machine["boot_options"] == "intel_iommu=on"
    assert machine["shm"] == {"size_mib": 64, "free_mib": 64}
    assert machine["interfaces"] == [{"name": "eth0", "up": True}, {"name": "lo", "up": True}]
    assert machine["xids"] == []
    assert [d["acs_bridges"] for d in result["devices"]] == [["0000:00:01.1"], ["0000:00:02.1"]]


def test_settings_have_nccls_precedence_and_their_source(node):
    files = {
        "home/user/.nccl.conf": "# NCCL_X=1\nNCCL_NET=home\nNCCL_ALGO=home\nNCCL_$(x)=1\n",
        "etc/nccl.conf": "NCCL_ALGO=etc\nnonsense\nNCCL_PROTO=e\x1btc",
        "chosen.conf": "NCCL_ALGO=chosen\n",
    }
    path = node(1, files=files)
    assert diagnose(path, env={"NCCL_NET": "shell"})["machine"]["nccl_settings"] == {
        "NCCL_NET": {"value": "shell", "source": "environment"},
        "NCCL_ALGO": {"value": "home", "source": "/home/user/.nccl.conf"},
        "NCCL_PROTO": {"value": "e?tc", "source": "/etc/nccl.conf"},
    }
    settings = diagnose(path, env={"NCCL_CONF_FILE": "/chosen.conf"})["machine"]["nccl_settings"]
    assert settings["NCCL_ALGO"] == {"value": "chosen", "source": "/chosen.conf"}
    assert "NCCL_NET" not in settings


def test_bar1_comes_from_sysfs_where_nvml_withholds_it(node):
    regions = "0xf6000000 0xf6ffffff 0x40200\n0x0 0x0 0x0\n0x800000000 0xfffffffff 0x14220c\n"
    files = {"sys/bus/pci/devices/0000:01:00.0/resource": regions}
    result = diagnose(node(1, files=files, change_gpus={0: {"bar1_mib": None}}))
    assert result["devices"][0]["bar1_mib"] == 32768


def test_a_capability_list_that_loops_ends(node):
    config = "00" * 256 + "01000110" + "00" * 60
    files = {"sys/bus/pci/devices/0000:00:01.1/config": {"hex": config}}
    assert diagnose(node(1, files=files))["devices"][0]["acs"] == "off"


@pytest.mark.parametrize(
    ("machine", "expected", "observed", "advised"),
    [
        ({"iommu": "translated", "acs": "off"}, ["iommu"], "IOMMU translates", "iommu=pt"),
        ({"acs": "on"}, ["acs"], "0000:00:01.1, 0000:00:02.1", "ACS off in the BIOS"),
        (
            {"iommu": "passthrough"},
            ["acs", "peer-driver"],
            "unknown: reading it needs root",
            "lspci",
        ),
        ({"acs": "off", "driver": "570.172.08"}, ["peer-driver"], "570.172.08", "another branch"),
        (
            {"acs": "off", "change_gpus": {}, "change_cards": {"compute_capability": "9.0"}},
            ["small-bar", "peer-driver"],
            "256 of",
            "Resizable",
        ),
        (
            {"acs": "off", "driver": "525.60.11", "change_cards": {"name": "GeForce RTX 4090"}},
            ["rtx4090-driver"],
            "525.60.11",
            "Update the NVIDIA driver",
        ),
    ],
)
def test_a_broken_peer_path(node, machine, expected, observed, advised):
    path = node(2, faults=[PEER_CORRUPT], **({"change_gpus": LARGE_BAR} | machine))
    finding = diagnose(path).finding("p2p-corrupt")
    assert causes(finding) == [*expected, "silent-peer-copy"]
    assert observed in seen(finding)
    assert advised in advice(finding)


def test_a_peer_hang_under_the_iommu(node):
    result = diagnose(node(2, iommu="translated", faults=[PEER_HANG]), "--timeout", 2)
    assert causes(result.finding("p2p-hang"))[0] == "iommu"
    assert "silent-peer-copy" not in causes(result.finding("p2p-hang"))


def test_run_names_causes_without_the_machines_evidence(node):
    result = run("--simulate", node(2, iommu="translated", faults=[PEER_CORRUPT]), "--only", "p2p")
    assert "machine" not in result
    assert causes(result.finding("p2p-corrupt"))[0] == "iommu"


@pytest.mark.parametrize(("peers", "env"), [({"peers": []}, {}), ({}, {"NCCL_P2P_DISABLE": "1"})])
def test_the_peer_path_is_not_blamed_where_nccl_did_not_take_it(node, peers, env):
    faults = [{"effect": "corrupt", "in": "allreduce"}]
    result = diagnose(node(2, iommu="translated", acs="on", faults=faults, **peers), env=env)
    finding = result.finding("allreduce-wrong")
    assert not PEER_CAUSES & set(causes(finding))
    assert "SHM" in seen(finding)


def test_too_many_peers(node):
    faults = [{"effect": "error", "in": "peer-copy", "code": 711}]
    assert causes(failure(diagnose(node(2, iommu="translated", faults=faults)))) == [
        "too-many-peers"
    ]


def test_a_small_dev_shm(node):
    finding = diagnose(node(4, peers=[], shm_mib=64)).finding("allreduce-error")
    assert causes(finding) == ["shm-small"]
    assert "/dev/shm has 64 of 64 MiB free" in seen(finding)
    assert "failed to extend" in seen(finding)
    assert "--shm-size" in advice(finding)


def test_a_wrong_interface_in_the_environment(node):
    result = diagnose(node(2, iommu="translated"), env={"NCCL_SOCKET_IFNAME": "ib0"})
    finding = result.finding("allreduce-error")
    assert causes(finding) == ["socket-interface"]
    assert "NCCL_SOCKET_IFNAME=ib0 is set in the environment" in seen(finding)
    assert "eth0, lo" in seen(finding)


def test_a_wrong_interface_in_a_file(node):
    result = diagnose(node(2, files={"etc/nccl.conf": "NCCL_SOCKET_IFNAME==eth\n"}))
    finding = result.finding("allreduce-error")
    assert causes(finding) == ["socket-interface"]
    assert "line for NCCL_SOCKET_IFNAME in /etc/nccl.conf" in advice(finding)


@pytest.mark.parametrize("setting", ["eth", "^docker,ib", "=lo", "ib0,eth0"])
def test_an_interface_that_exists_is_not_blamed(node, setting):
    result = diagnose(node(2, faults=[NCCL_ERROR]), env={"NCCL_SOCKET_IFNAME": setting})
    assert "socket-interface" not in causes(failure(result))


def test_a_users_setting_whose_removal_cures(node):
    faults = [NCCL_ERROR | {"with": {"NCCL_ALGO": "Tree"}}]
    finding = failure(diagnose(node(2, faults=faults), env={"NCCL_ALGO": "Tree"}))
    assert causes(finding) == ["nccl-setting"]
    assert "NCCL_ALGO=Tree" in finding["suspects"][0]["text"]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("cure", "cause"),
    [
        ({"NCCL_SHM_DISABLE": "1"}, "shm-small"),
        ({"NCCL_CUMEM_HOST_ENABLE": "0"}, "cumem-host"),
        ({"NCCL_CUMEM_ENABLE": "0"}, "cumem"),
        ({"NCCL_NVLS_ENABLE": "0"}, "fabric-manager"),
        ({"NCCL_IB_DISABLE": "1"}, "infiniband"),
        ({"NCCL_NET_PLUGIN": "none"}, "net-plugin"),
        ({"NCCL_SOCKET_IFNAME": "lo"}, "socket-interface"),
    ],
)
def test_a_cure_points_to_its_cause_alone(node, cure, cause):
    faults = [NCCL_ERROR | {"unless": cure}]
    result = diagnose(node(2, iommu="translated", shm_mib=64, faults=faults))
    assert causes(failure(result)) == [cause]


def test_a_numa_node_without_memory(node):
    files = {
        "sys/devices/system/node/node1/meminfo": "Node 1 MemTotal:       0 kB\n",
        "sys/devices/system/node/node1/cpulist": "16-31\n",
    }
    faults = [NCCL_ERROR | {"warning": "Error while attaching to /dev/shm/nccl-?? (size 0)"}]
    finding = failure(diagnose(node(2, files=files, faults=faults)))
    assert causes(finding) == ["cumem-host"]
    assert "NUMA node 1 has no memory" in seen(finding)


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("warning", "env", "cause"),
    [
        ("Duplicate GPU detected : rank 0 and rank 1", {}, "duplicate-gpu"),
        ("Multiple ranks detected using the same GPU on this node", {}, "duplicate-gpu"),
        ("Multiple Ranks are using the same GPU/Partition.", {}, "duplicate-gpu"),
        ("NCCL_NVLS_ENABLE ... multiple ranks using the same NVML device", {}, "duplicate-gpu"),
        ("NET/Socket : no interface found", {}, "socket-interface"),
        ("NET/Socket : No usable listening interface found", {}, "socket-interface"),
        ("unlink shared memory /dev/shm/nccl-abcdef failed, error: No such file", {}, "shm"),
        ("Cuda failure 'invalid device ordinal'", {"SLURM_GPUS_PER_TASK": "1"}, "slurm-binding"),
        ("transport/nvls.cc:158 Cuda failure 1 'invalid argument'", {}, "fabric-manager"),
        ("Cuda failure 'CUDA driver version is insufficient'", {}, "nccl-version"),
        ("Cuda failure 'peer mapping resources exhausted'", {}, "too-many-peers"),
    ],
)
def test_nccls_own_words(node, warning, env, cause):
    finding = failure(diagnose(node(2, faults=[NCCL_ERROR | {"warning": warning}]), env=env))
    assert causes(finding) == [cause]
    assert warning in seen(finding)


@pytest.mark.parametrize(
    ("capability", "driver", "version", "cuda", "expected"),
    [
        ("12.0", "580.65.06", "2.25.1", "12.8", ["nccl-version"]),
        ("12.0", "580.65.06", "2.26.2", "12.2", ["nccl-version"]),
        ("7.0", "580.65.06", "2.28.9", "13.0", ["nccl-version"]),
        ("8.0", "550.54.14", "2.28.9", "13.0", ["nccl-version"]),
        ("12.0", "580.65.06", "2.28.9", "13.0", []),
    ],
)
def test_nccl_against_card_and_driver(node, tmp_path, capability, driver, version, cuda, expected):
    library = tmp_path / "libnccl.so.2"
    library.write_text(f"gpuvet-sim {version}\nNCCL version {version}+cuda{cuda}\n")
    cards = {"compute_capability": capability}
    path = node(2, driver=driver, change_cards=cards, faults=[NCCL_ERROR])
    finding = failure(diagnose(path, "--lib-dir", tmp_path))
    assert causes(finding) == expected
    assert f"NCCL is {version} for CUDA {cuda}, from {library}" in seen(finding)


@pytest.mark.parametrize(("version", "expected"), [("2.8.3", ["wsl2"]), ("2.21.5", [])])
def test_wsl2(node, version, expected):
    files = {"proc/sys/kernel/osrelease": "5.15.90.1-microsoft-standard-WSL2\n"}
    path = node(2, files=files, libraries={"nccl": version}, faults=[NCCL_ERROR])
    finding = failure(diagnose(path))
    assert causes(finding) == expected
    assert "this is WSL2" in seen(finding)


def test_a_fabric_manager_that_is_not_running(node):
    files = ALL_PROCESSES_VISIBLE | {
        "proc/driver/nvidia-nvswitch/devices/0000:05:00.0/information": ""
    }
    finding = failure(diagnose(node(2, files=files, faults=[NCCL_ERROR])))
    assert causes(finding) == ["fabric-manager"]
    assert "no fabric manager is running" in seen(finding)

    files["proc/77/comm"] = "nv-fabricmanage\n"
    assert causes(failure(diagnose(node(2, files=files, faults=[NCCL_ERROR])))) == []


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"faults": [{"effect": "error", "in": "kernel", "code": 209}]}, "no-code"),
        ({"change_gpus": {0: {"compute_mode": "prohibited"}}}, "compute-mode"),
        (
            {"change_gpus": {0: {"compute_mode": "exclusive-process", "used_mib": 500}}},
            "compute-mode",
        ),
        ({"faults": [{"effect": "error", "in": "gemm", "xid": 79}]}, "xid"),
    ],
)
def test_one_card(node, changes, cause):
    assert causes(diagnose(node(1, **changes)).finding("gpu-error")) == [cause]


def test_an_xid_is_reported_though_every_probe_passes(node):
    faults = [{"effect": "slow", "in": "gemm", "gpus": [1], "xid": 63}]
    result = diagnose(node(2, faults=faults))
    assert result.gpus(result.finding("gpu-xid")) == [1]
    assert "Xid 63" in seen(result.finding("gpu-xid"))


def test_the_xid_of_a_killed_worker_is_no_fault(node):
    result = diagnose(node(1, faults=[{"effect": "slow", "in": "gemm", "xid": 45}]))
    assert [event["xid"] for event in result["machine"]["xids"]][:1] == [45]
    assert "gpu-xid" not in [f["code"] for f in result["findings"]]


def test_a_wedged_card_is_told_from_a_job_in_another_container(node):
    gpus = {0: {"busy_percent": 100}, 1: {"busy_percent": 100, "used_mib": 9000, "processes": 0}}
    result = diagnose(node(2, change_gpus=gpus))
    assert result.gpus(result.finding("gpu-wedged")) == [0]


def test_orphans_are_named_only_where_every_process_is_visible(node):
    gpus = {0: {"used_mib": 9000, "pids": [501]}, 1: {"used_mib": 9000, "pids": [502]}}
    files = {"proc/502/comm": "python\n"}
    result = diagnose(node(2, change_gpus=gpus, files=files | ALL_PROCESSES_VISIBLE))
    assert result.gpus(result.finding("gpu-orphans")) == [0]
    assert "501" in seen(result.finding("gpu-orphans"))

    result = diagnose(node(2, change_gpus=gpus, files=files))
    assert "gpu-orphans" not in [f["code"] for f in result["findings"]]


def test_slurms_binding_is_noted_though_every_probe_passes(node):
    result = diagnose(node(1), env={"SLURM_GPUS_PER_TASK": "1"})
    assert result.finding("slurm-binding")["severity"] == "info"


def peer_finding(node, count=2, **changes):
    path = node(count, **({"faults": [PEER_CORRUPT]} | changes))
    return diagnose(path).finding("p2p-corrupt")


@pytest.mark.parametrize("capability", ["6.1", "7.5", "8.9"])
def test_a_small_bar_is_no_suspect_before_hopper(node, capability):
    cards = {"compute_capability": capability}
    finding = peer_finding(node, iommu="translated", acs="off", change_cards=cards)
    assert causes(finding) == ["iommu", "silent-peer-copy"]
    assert "BAR" not in advice(finding)


@pytest.mark.parametrize(
    ("pair", "expected"),
    [([0, 1], ["nvlink", "peer-driver"]), ([1, 2], ["iommu", "acs", "small-bar"])],
)
def test_only_the_link_that_joins_the_pair_is_suspected(node, pair, expected):
    finding = peer_finding(
        node,
        3,
        faults=[PEER_CORRUPT | {"gpus": pair}],
        peers=[{"gpus": [0, 1, 2], "gbs": 20}, {"gpus": [0, 1], "gbs": 50, "nvlink": True}],
        iommu="translated",
        acs="on",
        change_cards={"compute_capability": "9.0"},
    )
    assert causes(finding) == [*expected, "silent-peer-copy"]


@pytest.mark.parametrize(
    ("name", "driver", "nvlink", "expected"),
    [
        ("NVIDIA GeForce RTX 3090", "545.29.06", False, ["false-peer-access"]),
        ("NVIDIA GeForce RTX 4070 Ti", "545.23.08", False, ["false-peer-access"]),
        ("NVIDIA GeForce RTX 4080", "525.60.11", False, ["false-peer-access"]),
        ("NVIDIA GeForce RTX 5090", "570.86.15", False, ["false-peer-access", "iommu", "acs"]),
        ("NVIDIA GeForce RTX 3090", "545.29.06", True, ["nvlink", "peer-driver"]),
        ("NVIDIA RTX 4500 Ada Generation", "545.29.06", False, ["iommu", "acs"]),
        ("NVIDIA GeForce GTX 1080 Ti", "545.29.06", False, ["iommu", "acs"]),
    ],
)
def test_peer_access_that_a_geforce_lacks(node, name, driver, nvlink, expected):
    peers = [{"gpus": [0, 1], "gbs": 24, "nvlink": nvlink}]
    machine = {"driver": driver, "peers": peers, "iommu": "translated", "acs": "on"}
    finding = peer_finding(node, change_cards={"name": name}, **machine)
    assert causes(finding) == [*expected, "silent-peer-copy"]


def test_peer_access_that_works_on_a_geforce_is_no_fault(node):
    path = node(2, driver="545.29.06", change_cards={"name": "NVIDIA GeForce RTX 4090"})
    assert diagnose(path).codes() == ["all-sound"]


@pytest.mark.parametrize(
    ("count", "files", "observed"),
    [
        (10, ALL_PROCESSES_VISIBLE | {"proc/900/comm": "Xorg\n"}, "X server (Xorg) is running"),
        (10, {}, ""),
        (10, ALL_PROCESSES_VISIBLE, None),
        (2, ALL_PROCESSES_VISIBLE | {"proc/900/comm": "Xorg\n"}, None),
    ],
)
def test_an_x_server_beside_ten_cards(node, count, files, observed):
    faults = [{"effect": "error", "in": "peer-copy", "code": 711}]
    finding = failure(diagnose(node(count, files=files, faults=faults), "--gpus", "0,1"))
    if observed is None:
        assert causes(finding) == ["too-many-peers"]
        assert "X server" not in advice(finding)
    else:
        assert causes(finding) == ["too-many-peers", "x-server"]
        assert observed in seen(finding)
        assert advice(finding).startswith("Stop the X server")
        assert "If that does not help, give each job at most 8" in advice(finding)


def test_multi_node_nvlink_without_imex(node):
    cure = {"NCCL_MNNVL_ENABLE": "0"}
    warning = "MNNVL (cliqueSize 2) is available but not supported on this system."
    faults = [NCCL_ERROR | {"unless": cure, "warning": warning}]
    result = diagnose(node(2, faults=faults))
    assert (result.cure(failure(result)), causes(failure(result))) == (cure, ["mnnvl"])
    assert "imex" in advice(failure(result))


@pytest.mark.parametrize(
    ("version", "file", "cure"),
    [
        ("2.21.5", "home/user/.nccl.conf", None),
        ("2.23.4", "home/user/.nccl.conf", {"NCCL_CONF_FILE": "/dev/null"}),
        ("2.23.4", "etc/nccl.conf", None),
    ],
)
def test_the_file_with_a_bad_setting_is_named(node, version, file, cure):
    faults = [NCCL_ERROR | {"with": {"NCCL_ALGO": "Tree"}}]
    files = {file: "NCCL_ALGO=Tree\n"}
    result = diagnose(node(2, libraries={"nccl": version}, files=files, faults=faults))
    assert (result.cure(failure(result)), causes(failure(result))) == (cure, ["nccl-setting"])
    assert f"Edit /{file}: remove or correct the line for NCCL_ALGO" in advice(failure(result))
    assert any("NCCL_CONF_FILE" in trial["env"] for trial in result["trials"]) == bool(cure)


def test_an_old_nccl_reads_the_users_file_whatever_is_chosen(node):
    files = {"home/user/.nccl.conf": "NCCL_ALGO=home\n", "chosen.conf": "NCCL_ALGO=chosen\n"}
    path = node(2, libraries={"nccl": "2.21.5"}, files=files)
    settings = diagnose(path, env={"NCCL_CONF_FILE": "/chosen.conf"})["machine"]["nccl_settings"]
    assert settings["NCCL_ALGO"]["value"] == "home"


@pytest.mark.parametrize(
    ("files", "env", "said", "unsaid"),
    [
        ({}, {}, "Boot with iommu=pt", "On the host"),
        ({".dockerenv": ""}, {}, "On the host, outside this container, boot", "administrator"),
        ({}, {"SLURM_JOB_ID": "7"}, "Ask the node's administrator to boot", "container"),
        ({"proc/cpuinfo": "processor : 0\nflags : fpu hypervisor\n"}, {}, "runs the host", "BIOS"),
        ({"proc/cpuinfo": "processor : 0\nflags : fpu vmx\n"}, {}, "BIOS", "runs the host"),
    ],
)
def test_a_remedy_says_whose_task_it_is(node, files, env, said, unsaid):
    path = node(2, iommu="translated", acs="on", files=files, faults=[PEER_CORRUPT])
    advised = advice(diagnose(path, env=env).finding("p2p-corrupt"))
    assert said in advised
    assert unsaid not in advised
    assert advised.splitlines()[1].startswith("If that does not help, ")


def test_advice_does_not_end_in_nothing(node):
    assert "another release of NCCL" in advice(failure(diagnose(node(2, faults=[NCCL_ERROR]))))
    finding = peer_finding(node, iommu="translated", acs="off")
    assert "If that does not help, send the machine's vendor" in advice(finding)


@pytest.mark.parametrize("gpu", [{"state": "lost"}, {"busy_percent": 100}])
def test_the_job_is_not_blamed_on_a_machine_with_a_fault(node, gpu):
    result = diagnose(node(3, change_gpus={1: gpu}))
    assert result.codes("warning", "error")
    assert "all-sound" not in result.codes()


def test_a_sound_machine_says_what_to_check_in_the_job(node):
    advised = advice(diagnose(node(2)).finding("all-sound"))
    assert "unequal numbers of batches" in advised
    assert "len(loader)" in advised


def test_the_job_is_not_blamed_while_cards_were_left_out(node):
    result = diagnose(node(3, change_gpus={1: {"busy_percent": 80, "used_mib": 9000}}))
    assert "in the job" not in advice(result.finding("all-sound"))
