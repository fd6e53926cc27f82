/* What the GPUs of a job did, from the tracer or from saved files. Times are in nanoseconds. */
#ifndef HARNESS_COLLECT_TRACE_TRACE_H
#define HARNESS_COLLECT_TRACE_TRACE_H

#include <stdint.h>

#include "common/json.h"

#define NS_PER_MS 1000000LL
#define NS_PER_S 1000000000LL

#define NO_MEMORY_FOR_TRACE "there is not enough memory for the trace"

enum activity_kind {
    ACTIVITY_KERNEL,
    ACTIVITY_COLLECTIVE,
    ACTIVITY_DEVICE_COPY, /* within a card, or a memset */
    ACTIVITY_PEER_COPY,
    ACTIVITY_HOST_COPY,
};

struct activity {
    int64_t start, end;
    uint64_t threads; /* of a kernel; 0 if unknown */
    uint32_t name;
    uint32_t group; /* the name of a collective's process group; 0 if unknown */
    uint32_t stream;
    enum activity_kind kind;
};

/* What one process did on one GPU. It is a rank in the result. */
struct track {
    json_t *facts; /* its entry in the result */
    size_t process;
    size_t card;            /* the same number for all tracks on one card; 0 if unknown */
    size_t annotated_steps; /* that torch.profiler has marked */
    int64_t launch_cost;    /* about what tracing added to each launch, on the host */
    struct activity *activities;
    size_t count, capacity;
};

enum name_trait {
    NAME_COLLECTIVE = 1 << 0,
    NAME_BROADCAST = 1 << 1,
    NAME_SEND_RECEIVE = 1 << 2,
    NAME_OPTIMIZER = 1 << 3,
};

struct name {
    char *text;
    unsigned traits;
};

struct trace {
    struct track **tracks;
    size_t count, capacity;
    struct name *names; /* the first is "" */
    size_t name_count, name_capacity;
    json_t *name_ids;
    bool has_one_clock;
};

/* Makes room for one more item. `array` points to the pointer. False if memory ran out. */
bool make_room(void *array, size_t count, size_t *capacity, size_t item_size);

/* As qsort. Most of a trace comes in order already. */
void sort_if_need_be(void *items, size_t count, size_t item_size,
                     int (*compare)(const void *one, const void *other));

/* These fail only if memory runs out. Free the trace even then. */
bool trace_open(struct trace *trace);
bool trace_name(struct trace *trace, const char *text, uint32_t *id);
struct track *trace_track(struct trace *trace, size_t process, int device);
bool track_add(struct track *track, const struct activity *activity);
void trace_free(struct trace *trace);

bool activity_has(const struct trace *trace, const struct activity *activity, unsigned traits);

void track_sort(struct track *track);
void track_shift(struct track *track, int64_t by);

/* Of a sorted track: the first activity that starts at that time or later, or `count`. */
size_t track_find(const struct track *track, int64_t time);
void track_forget_before(struct track *track, int64_t time);

/* The latest end, and the summed times of its kernels and collectives. */
int64_t track_end(const struct track *track);
int64_t track_busy(const struct track *track);

/*
 * Sorts each track, drops those that are no rank, such as a stray context on the first GPU, and
 * orders the rest by "rank". Unless each has a number of its own, all get new ones.
 */
void trace_settle_ranks(struct trace *trace);

#endif
