"""`diagnose` reads what the process was given, and blames a limit only for what it explains."""

import pytest
from driving import diagnose

CANNOT_PIN = "Call to ibv_reg_mr_iova2 failed with error Cannot allocate memory"
SERVICE = {"proc/self/cgroup": "0::/system.slice/train.service\n"}
TERMINAL = {"proc/self/cgroup": "0::/user.slice/user@1000.service/app.slice/terminal.service\n"}
POD = {"run/secrets/kubernetes.io/token": ""}


def memlock(soft, hard=None):
    return {"proc/self/limits": f"Max locked memory  {soft}  {hard or soft}  bytes\n"}


def adapter_fails(node, files, warning=CANNOT_PIN, env=None):
    fault = {"effect": "error", "in": "nccl-init", "unless": {"NCCL_IB_DISABLE": "1"}}
    path = node(2, files=files, faults=[fault | {"warning": warning}])
    return diagnose("--simulate", path, env=env).finding("allreduce-error")


def causes(finding):
    return [suspect["cause"] for suspect in finding["suspects"]]


def advice(finding):
    return [f"{r['text']} {r.get('command')}" for r in finding["remedies"] if not r["tested"]]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, {}),
        ({"proc/self/status": "Cpus_allowed_list:\t0-3,8\n"}, {"cpus": "0-3,8", "cpu_count": 5}),
        ({"proc/self/status": "Cpus_allowed_list:\t3-0\n", "proc/self/cgroup": "x\n:\n"}, {}),
        (memlock(65536, "unlimited"), {"memlock_kib": 64, "max_memlock_kib": "unlimited"}),
        (
            {
                "proc/self/cgroup": "0::/a/b/c\n",
                "sys/fs/cgroup/a/cpu.max": "400000 100000\n",
                "sys/fs/cgroup/a/b/cpu.max": "75000 50000\n",
                "sys/fs/cgroup/a/b/c/cpu.max": "max 100000\n",
            },
            {"cgroup": "/a/b/c", "cpu_quota": 1.5, "quota_cgroup": "/a/b"},
        ),
        (
            {
                "proc/self/cgroup": "3:cpuset:/x\n2:cpu,cpuacct:/docker/1f\n",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "200000\n",
                "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
            },
            {"cpu_quota": 2, "quota_cgroup": "/"},
        ),
        (
            {
                "proc/self/cgroup": "1:cpu:/\n",
                "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n",
                "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
            },
            {},
        ),
    ],
)
def test_limits_are_recorded(node, files, expected):
    assert diagnose("--simulate", node(1, files=files))["machine"]["limits"] == expected


def test_low_limits_alone_are_no_finding(node):
    files = memlock(65536) | {"proc/self/status": "Cpus_allowed_list:\t0\n"}
    assert diagnose("--simulate", node(8, files=files)).codes() == ["all-sound"]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("files", "warning", "cause"),
    [
        (memlock(8 << 20), CANNOT_PIN, "memlock"),
        (memlock(65536), "Call to ibv_create_qp failed", "memlock"),
        ({}, CANNOT_PIN, "memlock"),
        (memlock("unlimited"), CANNOT_PIN, "infiniband"),
        (memlock(65536), "Call to ibv_reg_mr failed with error Bad address", "infiniband"),
        (memlock(65536), "Call to ibv_modify_qp failed", "infiniband"),
    ],
)
def test_memory_that_cannot_be_locked(node, files, warning, cause):
    assert causes(adapter_fails(node, files, warning)) == [cause]


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("files", "env", "first"),
    [
        ({}, {}, "limits.conf"),
        (TERMINAL | memlock(65536, "unlimited"), {}, "ulimit -l unlimited"),
        (SERVICE, {}, "systemctl edit train.service"),
        (SERVICE, {"SLURM_JOB_ID": "7"}, "--propagate=NONE"),
        ({".dockerenv": ""}, {}, "docker run --ulimit memlock=-1"),
        ({"run/.containerenv": ""}, {}, "podman run --ulimit memlock=-1"),
        ({".singularity.d/env": ""}, {}, "limits.conf"),
        (POD, {}, "IPC_LOCK"),
    ],
)
def test_the_limit_is_raised_where_it_is_set(node, files, env, first):
    advised = advice(adapter_fails(node, memlock(65536) | files, env=env))
    assert first in advised[0]
    assert advised[1].startswith("If ")


@pytest.mark.parametrize(
    ("files", "env", "said"),
    [
        ({".dockerenv": ""}, {}, "docker run --shm-size"),
        (POD, {}, "emptyDir"),
        ({}, {"SLURM_JOB_ID": "7"}, "administrator"),
    ],
)
def test_dev_shm_is_enlarged_where_it_is_set(node, files, env, said):
    result = diagnose("--simulate", node(4, peers=[], shm_mib=64, files=files), env=env)
    (advised,) = advice(result.finding("allreduce-error"))
    assert said in advised


@pytest.mark.parametrize(("quota", "is_suspect"), [(10000, True), (50000, False)])
def test_a_hang_on_a_sliver_of_a_core_may_be_only_slow(node, quota, is_suspect):
    files = {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": f"{quota} 100000\n"}
    path = node(2, files=files, faults=[{"effect": "hang", "in": "peer-copy", "gpus": [0, 1]}])
    finding = diagnose("--simulate", path, "--timeout", 1).finding("p2p-hang")
    assert ("few-cores" in causes(finding)) == is_suspect
