"""Faults planted at random in random nodes: what `diagnose` reports must be what was planted."""

import random

import pytest
from driving import diagnose, seeds

CURES = {
    "NCCL_P2P_DISABLE": "1",
    "NCCL_SHM_DISABLE": "1",
    "NCCL_CUMEM_ENABLE": "0",
    "NCCL_CUMEM_HOST_ENABLE": "0",
    "NCCL_NVLS_ENABLE": "0",
    "NCCL_IB_DISABLE": "1",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_NET_PLUGIN": "none",
}
P2P = {"hang": "p2p-hang", "corrupt": "p2p-corrupt", "error": "p2p-error", "crash": "p2p-error"}
NCCL = {
    "hang": "allreduce-hang",
    "corrupt": "allreduce-wrong",
    "error": "allreduce-error",
    "crash": "allreduce-error",
}
CARD = {"hang": "gpu-hang", "corrupt": "compute-wrong", "error": "gpu-error", "crash": "gpu-error"}


def random_machine(chance, count, peers):
    return {
        "peers": [
            {"gpus": group, "gbs": chance.uniform(9, 300)} for group in peers if len(group) > 1
        ],
        "allreduce_gbs": 100,
        "change_gpus": {gpu: {"numa": chance.randrange(2)} for gpu in range(count)},
        "cuda_order": chance.sample(range(count), count),
        "iommu": chance.choice(["off", "passthrough", "translated"]),
        "noise": 0.02,
        "seed": chance.randrange(1000),
    }


def plant(chance, free, cures):
    """Takes its GPUs from `free`. Returns the fault, and the findings due as (code, GPUs, cure)."""
    effect = chance.choice(list(P2P))
    kind = chance.choice(
        ["card", "one-way", "peer-access", "collective", "collective", "collective"]
    )
    size = {"card": 1, "collective": chance.choice([1, 2, 2, 3])}.get(kind, 2)
    gpus = [free.pop() for _ in range(size)]
    fault = {"effect": effect, "gpus": gpus}
    if kind == "card":
        return fault | {"in": chance.choice(["kernel", "gemm"])}, [(CARD[effect], gpus, None)]
    if kind == "one-way":
        return fault | {"in": "peer-copy"}, [(P2P[effect], gpus, None)]
    gpus = sorted(gpus)
    if kind == "peer-access":
        cure = {"NCCL_P2P_DISABLE": "1"}
        return fault | {"in": "peer-access"}, [
            (P2P[effect], gpus, cure),
            (NCCL[effect], gpus, cure),
        ]
    fault |= {"in": chance.choice(["broadcast", "reduce", "allreduce"])}
    fault |= chance.choice([{}, {"min_bytes": 1 << 19}])
    # An incurable hang costs a deadline for every setting; other effects test that path.
    cure = dict(cures.pop() for _ in range(chance.choice([1, 1, 2, 1 if effect == "hang" else 0])))
    return fault | ({"unless": cure} if cure else {}), [(NCCL[effect], gpus, cure or None)]


@pytest.mark.parametrize("seed", seeds(8, 120))
def test_planted_faults_are_found_and_cured(node, seed):
    chance = random.Random(seed)
    count = chance.randint(6, 8)
    free = chance.sample(range(count), count)
    cures = chance.sample(sorted(CURES.items()), 4)
    planted = [plant(chance, free, cures) for _ in range(chance.choice([1, 2, 2]))]
    machine = random_machine(chance, count, [list(range(count))])
    path = node(count, faults=[fault for fault, _ in planted], **machine)
    result = diagnose("--simulate", path, "--timeout", 1)

    errors = [finding for finding in result["findings"] if finding["severity"] == "error"]
    found = [(finding["code"], result.gpus(finding), result.cure(finding)) for finding in errors]
    due = [finding for _, findings in planted for finding in findings]
    assert sorted(found, key=lambda f: f[:2]) == sorted(due, key=lambda f: f[:2]), planted
    assert len(result["working_set"]) == count - len(planted)


@pytest.mark.parametrize("seed", seeds(10, 60))
def test_sound_nodes_get_no_error_or_warning(node, seed):
    chance = random.Random(seed)
    count = chance.randint(1, 10)
    order = chance.sample(range(count), count)
    cut = chance.randint(0, count)
    machine = random_machine(chance, count, [order[:cut], order[cut : chance.randint(cut, count)]])
    result = diagnose("--simulate", node(count, **machine))
    assert result["verdict"] == "pass"
    assert {finding["severity"] for finding in result["findings"]} == {"info"}
