#include "harness/devices/selection.h"

#include <string.h>
#include <strings.h>

#include "harness/base/values.h"
#include "harness/devices/slices.h"
#include "harness/devices/visibility_facts.h"
#include "harness/run/health.h"

#define CUDA_OUT_OF_MEMORY 2
#define LEAST_FREE_MIB 1024
/* With no process to be seen, as in a container, a desktop must not count as a job. */
#define COMPUTING_UNSEEN_PERCENT 50
#define SHORTEST_BARE_PREFIX 4

static bool is_named(const json_t *device, const char *name)
{
    const char *id = text_at(device, "id");
    const size_t length = strlen(name);
    long long index = 0;
    char pci[32];

    if (length < SHORTEST_BARE_PREFIX && parse_whole(name, 0, INT_MAX, &index))
        return has_value(device, "index") && int_at(device, "index") == index;
    if (normalise_pci(name, pci, sizeof pci))
        return text_is(device, "pci", pci);

    const char *digits = strchr(id, '-');

    return strncasecmp(id, name, length) == 0 ||
           (digits && length >= SHORTEST_BARE_PREFIX && strncasecmp(digits + 1, name, length) == 0);
}

static void refuse_unknown(const json_t *result, const char *name, struct problem *problem)
{
    char known[512] = "";
    const json_t *check = NULL;
    const json_t *device = NULL;

    FOR_EACH (check, json_object_get(result, "checks"))
        if (text_is(check, "check", "nvml") && status_is_failure(row_status(check)))
            break;
    if (check) {
        problem_set(
            problem, EXIT_ERROR,
            "cannot tell which GPU '%s' is, since NVML failed: %s. Run without --gpus to see more",
            name, text_at(check, "reason"));
        return;
    }
    FOR_EACH (device, json_object_get(result, "devices")) {
        if (has_value(device, "index"))
            text_append(known, sizeof known, "%s%d", *known ? ", " : "", int_at(device, "index"));
        else
            text_append(known, sizeof known, "%s%s", *known ? ", " : "", text_at(device, "pci"));
    }
    problem_set(problem, EXIT_USAGE, "--gpus: there is no GPU '%s'; this machine has %s", name,
                known);
}

json_t *find_named(const json_t *result, const char *name, struct problem *problem)
{
    json_t *match = NULL;
    json_t *device = NULL;

    FOR_EACH (device, json_object_get(result, "devices")) {
        if (!is_named(device, name))
            continue;
        if (match) {
            problem_set(problem, EXIT_USAGE,
                        "--gpus: '%s' fits more than one GPU; give more of the UUID", name);
            return NULL;
        }
        match = device;
    }
    if (!match)
        refuse_unknown(result, name, problem);
    return match;
}

static void skip_if_unavailable(struct device *device, bool include_busy)
{
    const json_t *record = device->record;
    const int percent = int_at(record, "busy_percent");
    const bool is_computing =
        percent >= (int_at(record, "processes") ? COMPUTING_PERCENT : COMPUTING_UNSEEN_PERCENT);
    const bool is_full =
        has_value(record, "free_mib") && int_at(record, "free_mib") < LEAST_FREE_MIB;

    json_object_set_new(device->record, "busy", json_boolean(is_computing || is_full));
    if (!device_is_visible(record))
        device_skip(device, CAUSE_HIDDEN, "is not visible to CUDA in this environment");
    else if (json_is_false(json_object_get(record, "starts_alone")))
        device_skip(device, CAUSE_LOST, "was left alone after it failed while " PHASE_DRIVER);
    else if (is_computing && !include_busy)
        device_skip(device, CAUSE_BUSY, "is busy: another process keeps it at %d%% load", percent);
    else if (is_full && !include_busy)
        device_skip(device, CAUSE_BUSY, "is busy: only %d MiB of its memory are free",
                    int_at(record, "free_mib"));
}

/* Without NVML's word, free memory is the only sign of another job. */
static void ask_cuda_for_free_memory(struct run *run)
{
    struct group unknown = {.count = 0};
    struct job jobs[MAX_GPUS];

    for (size_t i = 0; i < run->device_count; i++)
        if (!run->devices[i].skip_cause && !has_value(run->devices[i].record, "free_mib"))
            unknown.devices[unknown.count++] = &run->devices[i];
    health_probe(run, &unknown, jobs);
    for (size_t i = 0; i < unknown.count; i++) {
        const struct outcome *outcome = &jobs[i].outcome;
        json_t *record = unknown.devices[i]->record;

        if (int_at(outcome->details, "code") == CUDA_OUT_OF_MEMORY)
            json_object_set_new(record, "free_mib", json_integer(0));
        else if (status_is_failure(outcome->status))
            health_conclude(run, unknown.devices[i], outcome);
        else
            json_object_set(record, "free_mib", json_object_get(outcome->details, "free_mib"));
        skip_if_unavailable(unknown.devices[i], false);
    }
    jobs_free(jobs, unknown.count);
}

/* Which of them are the job's own cannot be told. A rehearsal needs no grant. */
static void keep_to_allocation(struct run *run)
{
    if (!sees_beyond_allocation(run->result) ||
        (run->options->simulate && !slurm_grant(run->result)))
        return;
    for (size_t i = 0; i < run->device_count; i++)
        if (!run->devices[i].skip_cause)
            device_skip(
                &run->devices[i], CAUSE_ALLOCATION,
                "may not be this Slurm job's; if the whole node is yours, add --include-busy");
}

bool select_devices(struct run *run, struct problem *problem)
{
    const struct options *options = run->options;
    json_t *records = json_object_get(run->result, "devices");
    const json_t *name = NULL;
    json_t *record = NULL;

    FOR_EACH (name, options->gpus) {
        record = find_named(run->result, json_string_value(name), problem);
        if (!record)
            return false;
        json_object_set_new(record, "selected", json_true());
    }
    FOR_EACH (record, records) {
        if (!json_array_size(options->gpus) && device_is_visible(record))
            json_object_set_new(record, "selected", json_true());
        if (!true_at(record, "selected"))
            continue;
        if (run->device_count == MAX_GPUS)
            return BAD_INPUT(problem, "gpuvet handles %d GPUs at a time; choose with --gpus",
                             MAX_GPUS);

        struct device *device = &run->devices[run->device_count++];

        *device = (struct device){.record = record,
                                  .reference = json_pack("{ss}", "uuid", text_at(record, "id"))};
        device_label(record, device->label);
        skip_if_unavailable(device, options->include_busy || run->is_listing);
    }
    if (!options->include_busy && !run->is_listing) {
        keep_to_allocation(run);
        ask_cuda_for_free_memory(run);
    }
    return !json_array_size(options->slices) || cut_into_slices(run, problem);
}
