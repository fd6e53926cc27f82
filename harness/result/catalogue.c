#include "harness/result/catalogue.h"

#include "common/json.h"

/* The manual describes each, and a test holds it to this list. */
static const struct finding_kind catalogue[] = {
    /* Failures. The rows that failed set the verdict. */
    {"gpu-hang", SEVERITY_ERROR, VERDICT_PASS, REJECTS | STOPS_CARD},
    {"gpu-error", SEVERITY_ERROR, VERDICT_PASS, REJECTS | STOPS_CARD},
    {"compute-wrong", SEVERITY_ERROR, VERDICT_PASS, REJECTS | WRONG_DATA},
    {"memory-wrong", SEVERITY_ERROR, VERDICT_PASS, REJECTS | WRONG_DATA},
    {"host-corrupt", SEVERITY_ERROR, VERDICT_PASS, REJECTS | WRONG_DATA},
    {"p2p-hang", SEVERITY_ERROR, VERDICT_PASS, REJECTS},
    {"p2p-error", SEVERITY_ERROR, VERDICT_PASS, REJECTS},
    {"p2p-corrupt", SEVERITY_ERROR, VERDICT_PASS, REJECTS | WRONG_DATA},
    {"p2p-slow", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_LINK},
    {"concurrent-hang", SEVERITY_ERROR, VERDICT_PASS, REJECTS},
    {"concurrent-error", SEVERITY_ERROR, VERDICT_PASS, REJECTS},
    {"concurrent-corrupt", SEVERITY_ERROR, VERDICT_PASS, REJECTS | WRONG_DATA},
    {"allreduce-hang", SEVERITY_ERROR, VERDICT_PASS, REJECTS},
    {"allreduce-error", SEVERITY_ERROR, VERDICT_PASS, REJECTS},
    {"allreduce-wrong", SEVERITY_ERROR, VERDICT_PASS, REJECTS | WRONG_DATA},
    {"worker-stuck", SEVERITY_ERROR, VERDICT_HANG, 0},

    /* What was not tested. */
    {"gpu-busy", SEVERITY_WARNING, VERDICT_PASS, HARMLESS},
    {"gpu-shared", SEVERITY_WARNING, VERDICT_PASS, HARMLESS},
    {"disturbed", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"cublas-missing", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"nccl-missing", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"precision-refused", SEVERITY_INFO, VERDICT_PASS, 0},
    {"not-tested", SEVERITY_WARNING, VERDICT_PASS, 0},

    /* A card's speed and health. */
    {"slower-than-siblings", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_CARD},
    {"slower-than-reference", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_CARD},
    {"slower-than-before", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_CARD},
    {"slows-under-load", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_CARD},
    {"below-peak", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_CARD},
    {"power-limited", SEVERITY_WARNING, VERDICT_PASS, SLOWS_CARD},
    {"throttled", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOWS_CARD},
    {"overheated", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOWS_CARD},
    {"ecc-errors", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS},
    {"gpu-xid", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS},
    {"no-sensors", SEVERITY_INFO, VERDICT_PASS, 0},
    {"no-comparison", SEVERITY_INFO, VERDICT_PASS, 0},
    {"reference-unused", SEVERITY_WARNING, VERDICT_PASS, 0},

    /* Its links. */
    {"pcie-narrow", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_LINK},
    {"pcie-slow", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"pcie-replays", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_LINK},
    {"nvlink-down", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_LINK},
    {"nvlink-errors", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_LINK},
    {"host-link-slow", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS},
    {"uplink-slow", SEVERITY_ERROR, VERDICT_DEGRADED, SLOW_LINK},
    {"link-collapse", SEVERITY_ERROR, VERDICT_DEGRADED, SLOW_LINK},
    {"two-way-slow", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"shared-uplink", SEVERITY_INFO, VERDICT_PASS, 0},
    {"p2p-below-link", SEVERITY_ERROR, VERDICT_DEGRADED, REJECTS | SLOW_LINK},
    {"allreduce-slow", SEVERITY_WARNING, VERDICT_PASS, 0},

    /* What has changed since an earlier run of `qualify`. */
    {"card-new", SEVERITY_INFO, VERDICT_PASS, 0},
    {"card-moved", SEVERITY_INFO, VERDICT_PASS, 0},
    {"card-gone", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"numbers-shifted", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"lost-lanes", SEVERITY_ERROR, VERDICT_DEGRADED, SPARES_CARDS},
    {"lost-host-speed", SEVERITY_ERROR, VERDICT_DEGRADED, SPARES_CARDS},
    {"lost-peer-access", SEVERITY_ERROR, VERDICT_DEGRADED, SPARES_CARDS},
    {"gpu-count", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"machine-reset", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"run-cut-off", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"no-journal", SEVERITY_WARNING, VERDICT_PASS, 0},

    /* The driver, and the cards on the bus. */
    {"no-gpu", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"no-driver", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"driver-hang", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"driver-mismatch", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"stub-libcuda", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"compat-libcuda", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"uvm-missing", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"uvm-broken", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"fabric-manager", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"nvml-missing", SEVERITY_WARNING, VERDICT_PASS, HARMLESS},
    {"nvml-hang", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"nvml-error", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"gpu-lost", SEVERITY_ERROR, VERDICT_PASS, REJECTS},
    {"not-bound", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"not-started", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"gpu-excluded", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"gpu-wedged", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"gpu-orphans", SEVERITY_WARNING, VERDICT_PASS, 0},

    /* What this process is shown. */
    {"no-permission", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"container-no-gpus", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"container-lost-gpus", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"outside-allocation", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"beyond-allocation", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"slurm-cpu-node", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"slurm-login-node", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"slurm-no-gpus", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"slurm-binding", SEVERITY_INFO, VERDICT_PASS, 0},
    {"hidden-by-mask", SEVERITY_INFO, VERDICT_PASS, 0},
    {"hidden-from-cuda", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"order-differs", SEVERITY_WARNING, VERDICT_PASS, HARMLESS},
    {"mask-invalid", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"mask-misspelt", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"mask-too-late", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"mask-in-script", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"compute-mode", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"mig-enabled", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"build-no-code", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"small-gpu", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"unified-memory", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"idle-gpu", SEVERITY_INFO, VERDICT_PASS, 0},
    {"free-gpus", SEVERITY_INFO, VERDICT_PASS, 0},
    {"too-few-free", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"gpu-unavailable", SEVERITY_ERROR, VERDICT_PASS, 0},

    /* The user's PyTorch. */
    {"python-no-torch", SEVERITY_ERROR, VERDICT_PASS, HARMLESS},
    {"python-cpu-only", SEVERITY_ERROR, VERDICT_PASS, HARMLESS},
    {"python-old-driver", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"python-no-code", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"python-no-gpu", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"python-miscounts", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"python-changes-mask", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"python-jit", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"python-other-nccl", SEVERITY_INFO, VERDICT_PASS, 0},
    {"python-error", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"python-hang", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"python-wrong", SEVERITY_ERROR, VERDICT_PASS, 0},

    /* What `diagnose` has seen to work. */
    {"all-sound", SEVERITY_INFO, VERDICT_PASS, 0},
    {"working-set", SEVERITY_INFO, VERDICT_PASS, 0},
    {"combined-cure", SEVERITY_INFO, VERDICT_PASS, 0},

    /* A running job. */
    {"job-rank-died", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-stopped", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-in-driver", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-waiting", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-shared-gpu", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-stalled", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-undecided", SEVERITY_WARNING, VERDICT_INCOMPLETE, 0},
    {"job-one-gpu", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"job-compiling", SEVERITY_INFO, VERDICT_PASS, 0},
    {"job-working", SEVERITY_INFO, VERDICT_PASS, 0},
    {"job-straggler", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"job-few-cores", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"job-settings-differ", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"job-environment", SEVERITY_INFO, VERDICT_PASS, 0},
    {"job-no-nvml", SEVERITY_INFO, VERDICT_PASS, 0},
    {"job-no-nccl-status", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"job-unreadable", SEVERITY_WARNING, VERDICT_PASS, 0},

    /* Saved logs. */
    {"job-rank-late", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-collectives-differ", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-timed-out", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-no-rendezvous", SEVERITY_ERROR, VERDICT_HANG, 0},
    {"job-out-of-memory", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-gpu-taken", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-host-memory", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-killed", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-crashed", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-exception", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-ranks-differ", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-cuda-error", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-gpu-fault", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-setup", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-nccl-error", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-network", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-peer-gone", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-ended", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"job-wrong-data", SEVERITY_ERROR, VERDICT_WRONG, 0},
    {"job-went-on", SEVERITY_INFO, VERDICT_INCOMPLETE, 0},
    {"nvswitch-error", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"pcie-errors", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"iommu-faults", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"gpu-needs-reset", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"sensor-error", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"host-out-of-memory", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"host-error", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"program-crashed", SEVERITY_ERROR, VERDICT_ERROR, 0},
    {"driver-error", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"inforom-corrupt", SEVERITY_ERROR, VERDICT_DEGRADED, 0},
    {"kernel-log", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"log-cut-short", SEVERITY_INFO, VERDICT_INCOMPLETE, 0},
    {"nothing-recognised", SEVERITY_INFO, VERDICT_INCOMPLETE, 0},
    {"no-fault-seen", SEVERITY_INFO, VERDICT_PASS, 0},

    /* The gate. */
    {"regression", SEVERITY_ERROR, VERDICT_DEGRADED, OF_GATE},
    {"not-compared", SEVERITY_WARNING, VERDICT_INCOMPLETE, OF_GATE},
    {"nothing-compared", SEVERITY_WARNING, VERDICT_INCOMPLETE, OF_GATE},
    {"too-noisy", SEVERITY_WARNING, VERDICT_PASS, OF_GATE},
    {"not-reproduced", SEVERITY_WARNING, VERDICT_PASS, OF_GATE},
    {"no-baseline", SEVERITY_WARNING, VERDICT_PASS, OF_GATE},
    {"same-run", SEVERITY_WARNING, VERDICT_PASS, OF_GATE},
    {"baseline-passed-over", SEVERITY_INFO, VERDICT_PASS, OF_GATE},

    /* The batch split. */
    {"leave-out", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"accumulate", SEVERITY_INFO, VERDICT_PASS, 0},
    {"extrapolated", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"timings-cold", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"timings-dip", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"oom-unsteady", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"empty-share", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"remainder", SEVERITY_INFO, VERDICT_PASS, 0},
    {"multiple-dropped", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"allreduce-unknown", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"source-failed", SEVERITY_WARNING, VERDICT_PASS, 0},

    /* A profile. Lost time is no fault of the machine. */
    {"rank-slower-card", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"rank-throttled", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"rank-more-work", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"rank-starved", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"straggler-changes", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"gpu-starved", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"communication-bound", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"cards-throttled", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"job-balanced", SEVERITY_INFO, VERDICT_PASS, 0},
    {"ranks-missing", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"ranks-unmatched", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"records-dropped", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"no-steps", SEVERITY_INFO, VERDICT_PASS, 0},
    {"window-cut", SEVERITY_INFO, VERDICT_PASS, 0},
    {"no-plan", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"no-profile", SEVERITY_WARNING, VERDICT_INCOMPLETE, 0},

    /* Many nodes. Their standings set the verdict. */
    {"node-absent", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"node-lost", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"node-failed", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"node-interrupted", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"node-left-out", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"network-hang", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"network-error", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"network-wrong", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"network-slow", SEVERITY_ERROR, VERDICT_PASS, 0},
    {"network-slow-together", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"network-below-fleet", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"slower-than-fleet", SEVERITY_ERROR, VERDICT_PASS, SLOW_CARD},
    {"host-link-below-fleet", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"allreduce-below-fleet", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"gpu-count-differs", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"driver-differs", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"library-differs", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"gpuvet-differs", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"rounds-left-out", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"old-result", SEVERITY_WARNING, VERDICT_PASS, 0},
    {"split-leaves-out", SEVERITY_WARNING, VERDICT_PASS, 0},
};

const struct finding_kind *finding_kind_of(const char *code)
{
    static const struct finding_kind unlisted = {"", SEVERITY_ERROR, VERDICT_PASS, 0};

    for (size_t i = 0; i < ARRAY_LEN(catalogue); i++)
        if (text_equal(code, catalogue[i].code))
            return &catalogue[i];
    return &unlisted;
}

bool finding_has_trait(const json_t *finding, unsigned traits)
{
    return finding_kind_of(text_at(finding, "code"))->traits & traits;
}

enum verdict finding_verdict(const json_t *finding)
{
    const struct finding_kind *kind = finding_kind_of(text_at(finding, "code"));

    return text_is(finding, "severity", kind->severity) ? kind->verdict : VERDICT_PASS;
}
