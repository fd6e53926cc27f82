#include "harness/collect/trace/perfetto.h"

#include <errno.h>
#include <string.h>

#include "harness/collect/trace/spans.h"
#include "harness/result/result_file.h"

#define NS_PER_US 1000.0

/* Times count from the trace's start, so this many digits hold their nanoseconds. */
#define DUMP_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(15))

static const char *category_of(const struct trace *trace, const struct activity *activity)
{
    if (activity->kind == ACTIVITY_KERNEL || activity->kind == ACTIVITY_COLLECTIVE)
        return "kernel";
    return text_starts_with(trace->names[activity->name].text, "Memset") ? "gpu_memset"
                                                                         : "gpu_memcpy";
}

/* A kernel's threads are given as one block each, since only their number was kept. */
static json_t *event_of(const struct trace *trace, size_t position, const struct activity *activity,
                        int64_t origin)
{
    json_t *arguments = json_object();

    if (activity->threads)
        json_object_update_new(
            arguments, json_pack("{s[I] s[i]}", "grid", (json_int_t)activity->threads, "block", 1));
    if (activity->group)
        json_object_set_new(arguments, "Process Group Name",
                            json_text(trace->names[activity->group].text));
    return json_pack("{ss ss so sI sI sf sf so}", "ph", "X", "cat", category_of(trace, activity),
                     "name", json_text(trace->names[activity->name].text), "pid",
                     (json_int_t)position, "tid", (json_int_t)activity->stream, "ts",
                     (double)(activity->start - origin) / NS_PER_US, "dur",
                     (double)(activity->end - activity->start) / NS_PER_US, "args", arguments);
}

static json_t *title_of(const struct track *track, size_t position)
{
    return json_pack(
        "{ss ss sI s{so}}", "ph", "M", "name", "process_name", "pid", (json_int_t)position, "args",
        "name",
        json_textf("rank %d: %s", int_at(track->facts, "rank"),
                   has_value(track->facts, "name") ? text_at(track->facts, "name") : "GPU"));
}

/* The place of its process's first track. */
static json_int_t process_of(const struct trace *trace, const struct track *track)
{
    size_t first = 0;

    while (trace->tracks[first]->process != track->process)
        first++;
    return (json_int_t)first;
}

/* It names no machine and no UUID, so there is nothing to redact. */
static json_t *list_devices(const struct trace *trace)
{
    json_t *devices = json_array();

    for (size_t i = 0; i < trace->count; i++) {
        const json_t *facts = trace->tracks[i]->facts;

        json_array_append_new(devices, json_pack("{sI sO sO sO sI sO sI sI}", "id", (json_int_t)i,
                                                 "rank", json_object_get(facts, "rank"), "name",
                                                 json_object_get(facts, "name"), "numSms",
                                                 json_object_get(facts, "sms"), "process",
                                                 process_of(trace, trace->tracks[i]), "cuda",
                                                 json_object_get(facts, "cuda"), "card",
                                                 (json_int_t)trace->tracks[i]->card, "launchCostNs",
                                                 (json_int_t)trace->tracks[i]->launch_cost));
    }
    return devices;
}

static bool write_item(FILE *out, const char *before, json_t *stolen)
{
    const bool is_written = fputs(before, out) >= 0 && json_dumpf(stolen, out, DUMP_FLAGS) == 0;

    json_decref(stolen);
    return is_written;
}

/* One event at a time: a tree of millions would not fit in memory. */
static bool write_trace(const void *content, FILE *out)
{
    const struct trace *trace = content;
    int64_t origin = INT64_MAX;
    bool is_written = write_item(out, "{\"deviceProperties\":", list_devices(trace));

    for (size_t i = 0; i < trace->count; i++)
        origin = earlier(origin, trace->tracks[i]->activities[0].start);
    for (size_t i = 0; is_written && i < trace->count; i++) {
        const struct track *track = trace->tracks[i];

        is_written = write_item(out, i ? ",\n" : ",\"traceEvents\":[\n", title_of(track, i));
        for (size_t at = 0; is_written && at < track->count; at++)
            is_written = write_item(out, ",\n", event_of(trace, i, &track->activities[at], origin));
    }
    return is_written && fputs("\n]}\n", out) >= 0;
}

bool perfetto_save(const struct trace *trace, const char *path, struct problem *problem)
{
    return file_save(path, write_trace, trace) ||
           CANNOT(problem, "cannot save the trace as '%s': %s", path, strerror(errno));
}
