/* Findings about what a profile lacks, and about why there is none. */
#include "harness/judge/profile/wording.h"

static const struct obstacle {
    const char *cause, *text, *advice, *command;
} obstacles[] = {
    {"no-cupti", "CUPTI, NVIDIA's tracing library, was not found",
     "Install the one for the job's CUDA, or name its folder with --lib-dir. For CUDA 12",
     "pip install nvidia-cuda-cupti-cu12"},
    {"other-profiler", "another profiler holds CUPTI, which serves only one",
     "Turn off torch.profiler or Nsight, or give gpuvet the traces that torch.profiler saves",
     NULL},
    {"cupti-failed", "CUPTI would not start",
     "CUPTI must be no newer than the driver, and it refuses mining cards. Name the folder of "
     "another with --lib-dir",
     NULL},
    {"too-late", "the job ended before --delay had passed", "Shorten --delay, or leave it out",
     NULL},
    {"no-tracer", "no process of the job loaded the tracer",
     "The job must use CUDA on this machine, and keep CUDA_INJECTION64_PATH: a container, ssh or "
     "srun needs gpuvet profile inside it",
     NULL},
    {"no-kernels", "the job ran no kernel while it was traced",
     "If it was still starting, raise --timeout. If it is stuck, this says why",
     "gpuvet diagnose --pid PID"},
};

static const struct obstacle *obstacle_for(const json_t *refusal)
{
    for (size_t i = 0; i + 1 < ARRAY_LEN(obstacles); i++)
        if (text_is(refusal, "cause", obstacles[i].cause))
            return &obstacles[i];
    return &obstacles[ARRAY_LEN(obstacles) - 1];
}

static void explain_obstacle(json_t *finding, const json_t *refusal)
{
    const struct obstacle *obstacle = obstacle_for(refusal);

    if (has_value(refusal, "pid"))
        finding_evidence(finding, "process %d: %s", int_at(refusal, "pid"),
                         text_at(refusal, "detail"));
    else if (has_value(refusal, "detail"))
        finding_evidence(finding, "%s", text_at(refusal, "detail"));
    finding_remedy(finding, obstacle->advice, obstacle->command);
}

static void note_unseen_ranks(const json_t *profile, const json_t *refusal, json_t *findings)
{
    const size_t count = json_array_size(json_object_get(profile, "ranks"));
    json_t *finding = NULL;

    if ((double)count >= number_at(profile, "world_size")) {
        finding = finding_add(findings, "ranks-unmatched", NULL,
                              "Only %.0f%% of the time in collectives has a partner on another "
                              "rank, so waiting cannot be told from communicating.",
                              100 * share_at(profile, "matched"));
        finding_remedy(finding, "Trace the same steps of one run on every rank", NULL);
        return;
    }
    finding = finding_add(findings, "ranks-missing", NULL,
                          "Only %zu of the job's %d ranks %s traced, so waiting for the others "
                          "shows as communication.",
                          count, int_at(profile, "world_size"), count == 1 ? "was" : "were");
    if (refusal)
        explain_obstacle(finding, refusal);
    else
        finding_remedy(finding,
                       "Save a trace with torch.profiler on every rank, and give gpuvet profile "
                       "their folder",
                       NULL);
}

static void note_unsteadiness(const json_t *profile, const json_t *refusal, json_t *findings)
{
    json_t *finding = NULL;

    if (never_got_going(profile))
        finding = finding_add(findings, "no-steps", NULL,
                              "No step of the job repeated while it was traced, so these %.0f ms "
                              "may be just its start.",
                              number_at(profile, "window_ms"));
    else if (!has_value(profile, "step_ms"))
        finding =
            finding_add(findings, "no-steps", NULL,
                        "No step repeats in these %.0f ms, so the shares are of the whole time.",
                        number_at(profile, "window_ms"));
    else if (json_is_false(json_object_get(profile, "steady")))
        finding =
            finding_add(findings, "window-cut", NULL,
                        "Tracing ended before the job had kept its pace for a whole window, so "
                        "these %d steps may include its start.",
                        int_at(profile, "steps"));
    if (finding && refusal)
        explain_obstacle(finding, refusal);
}

void note_doubts(const json_t *result, json_t *findings)
{
    const json_t *profile = json_object_get(result, "profile");
    const json_t *refusal = json_array_get(json_object_get(profile, "refusals"), 0);

    if (!json_array_size(json_object_get(profile, "ranks"))) {
        explain_obstacle(finding_add(findings, "no-profile", NULL, "There is no profile: %s.",
                                     obstacle_for(refusal)->text),
                         refusal);
        return;
    }
    if (!sees_whole_job(profile))
        note_unseen_ranks(profile, refusal, findings);
    if (number_at(profile, "dropped") > 0)
        finding_add(
            findings, "records-dropped", NULL,
            "The job launched kernels faster than they could be passed on. About %.0f records "
            "were lost, and their time shows as idle.",
            number_at(profile, "dropped"));
    note_unsteadiness(profile, refusal, findings);
    if (number_at(json_object_get(result, "options"), "batch") > 0 && !has_value(result, "split"))
        finding_add(findings, "no-plan", NULL, "There is no plan for the batch, since %s.",
                    has_value(profile, "plan") ? "no step was found, or there are too many ranks"
                                               : "no card was seen to be slower than the others");
}
