#include "harness/collect/trace/workload.h"

#include <math.h>
#include <stdlib.h>

#define SLOWER_FACTOR 1.05

/* The launches of one kernel with one number of threads. */
struct launches {
    uint32_t name;
    uint64_t threads;
    double count, time;
};

struct workload {
    struct launches *kinds; /* by name, then by threads */
    size_t count;
};

struct weighted {
    double value, weight;
};

struct speed {
    double ratio;  /* of their times */
    double slower; /* the share of them */
};

static int compare_launches(const void *one, const void *other)
{
    const struct launches *a = one;
    const struct launches *b = other;

    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    return (a->threads > b->threads) - (a->threads < b->threads);
}

static bool is_mostly_in(const struct spans *set, const struct activity *activity)
{
    return 2 * spans_cover(set, (struct span){activity->start, activity->end}) >
           activity->end - activity->start;
}

/* Only those `during` that time, if it is given. The optimizer's work is the same for any batch,
 * so it is left out. */
static bool list_launches(const struct trace *trace, const struct track *track, struct span window,
                          const struct spans *during, struct workload *workload)
{
    const size_t end = track_find(track, window.to);
    struct launches *kinds = calloc(end + 1, sizeof *kinds);
    size_t count = 0;

    *workload = (struct workload){kinds, 0};
    if (!kinds)
        return false;
    for (size_t i = track_find(track, window.from); i < end; i++) {
        const struct activity *at = &track->activities[i];

        if (at->kind == ACTIVITY_KERNEL && !activity_has(trace, at, NAME_OPTIMIZER) &&
            (!during || is_mostly_in(during, at)))
            kinds[count++] =
                (struct launches){at->name, at->threads, 1, (double)(at->end - at->start)};
    }
    qsort(kinds, count, sizeof *kinds, compare_launches);
    for (size_t i = 0; i < count; i++) {
        if (workload->count && compare_launches(&kinds[workload->count - 1], &kinds[i]) == 0) {
            kinds[workload->count - 1].count++;
            kinds[workload->count - 1].time += kinds[i].time;
        } else {
            kinds[workload->count++] = kinds[i];
        }
    }
    return true;
}

static int compare_values(const void *one, const void *other)
{
    const struct weighted *a = one;
    const struct weighted *b = other;

    return (a->value > b->value) - (a->value < b->value);
}

/* NAN if there are none. */
static double weighted_median(struct weighted *items, size_t count)
{
    double left = 0;

    qsort(items, count, sizeof *items, compare_values);
    for (size_t i = 0; i < count; i++)
        left += items[i].weight / 2;
    for (size_t i = 0; i < count; i++) {
        left -= items[i].weight;
        if (left <= 0)
            return items[i].value;
    }
    return NAN;
}

static void sum_threads(const struct workload *workload, double *by_name)
{
    for (const struct launches *at = workload->kinds; at < workload->kinds + workload->count; at++)
        by_name[at->name] += at->count * (double)at->threads;
}

static json_t *ratio_or_null(double ratio)
{
    return isfinite(ratio) ? json_real(round(1000 * ratio) / 1000) : json_null();
}

/*
 * Elementwise kernels launch by far the most threads, and as many as they have data, on any card.
 * Kernels that launch as many as the card holds have little weight beside them.
 */
static bool add_work(json_t *facts, const struct workload *own, const struct workload *reference,
                     size_t name_count)
{
    double *own_threads = calloc(name_count, sizeof *own_threads);
    double *their_threads = calloc(name_count, sizeof *their_threads);
    struct weighted *ratios = calloc(name_count, sizeof *ratios);
    const bool has_memory = own_threads && their_threads && ratios;
    size_t count = 0;

    if (has_memory) {
        sum_threads(own, own_threads);
        sum_threads(reference, their_threads);
        for (size_t i = 0; i < name_count; i++)
            if (own_threads[i] > 0 && their_threads[i] > 0)
                ratios[count++] =
                    (struct weighted){own_threads[i] / their_threads[i], their_threads[i]};
        json_object_set_new(facts, "work", ratio_or_null(weighted_median(ratios, count)));
    }
    free(own_threads);
    free(their_threads);
    free(ratios);
    return has_memory;
}

/* Of the kernels that both launch in the same way. */
static struct speed compare_speeds(const struct workload *own, const struct workload *reference)
{
    double own_time = 0;
    double their_time = 0;
    double slower = 0;

    for (const struct launches *at = reference->kinds; at < reference->kinds + reference->count;
         at++) {
        const struct launches *same =
            bsearch(at, own->kinds, own->count, sizeof *at, compare_launches);

        if (!same)
            continue;

        const double time = same->time / same->count * at->count;

        own_time += time;
        their_time += at->time;
        slower += time > SLOWER_FACTOR * at->time ? at->time : 0;
    }
    return (struct speed){own_time / their_time, slower / their_time};
}

static bool add_work_and_speed(const struct trace *trace, const struct track *track,
                               struct span window, const struct workload *reference)
{
    struct workload own;
    const bool has_memory = list_launches(trace, track, window, NULL, &own) &&
                            add_work(track->facts, &own, reference, trace->name_count);

    if (has_memory) {
        const struct speed speed = compare_speeds(&own, reference);

        json_object_set_new(track->facts, "kernel_ratio", ratio_or_null(speed.ratio));
        json_object_set_new(track->facts, "slower_kernels", ratio_or_null(speed.slower));
    }
    free(own.kinds);
    return has_memory;
}

/* Ranks on one card slow each other, and the reference leaves it to the others as it waits. */
static bool add_speed_together(const struct trace *trace, const struct track *track,
                               struct span window, const struct workload *reference,
                               const struct spans *its_compute)
{
    struct workload own;

    if (!list_launches(trace, track, window, its_compute, &own))
        return false;
    json_object_set_new(track->facts, "kernel_ratio_together",
                        ratio_or_null(compare_speeds(&own, reference).ratio));
    free(own.kinds);
    return true;
}

static bool share_a_card(const struct track *one, const struct track *other)
{
    return one != other && one->card && one->card == other->card;
}

bool compare_workloads(const struct trace *trace, size_t reference, const struct spans *its_compute,
                       struct span window)
{
    struct workload theirs;
    bool has_memory = list_launches(trace, trace->tracks[reference], window, NULL, &theirs);

    for (size_t i = 0; has_memory && i < trace->count; i++) {
        const struct track *track = trace->tracks[i];

        has_memory = add_work_and_speed(trace, track, window, &theirs) &&
                     (!share_a_card(track, trace->tracks[reference]) ||
                      add_speed_together(trace, track, window, &theirs, its_compute));
    }
    free(theirs.kinds);
    return has_memory;
}
