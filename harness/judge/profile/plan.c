#include "harness/judge/profile/plan.h"

#include <math.h>
#include <stdlib.h>

#include "harness/judge/split/choice.h"
#include "harness/judge/split/limits.h"
#include "harness/judge/split/solver.h"
#include "harness/judge/split/split.h"

/* Stands in for a batch that was not given. */
#define NOMINAL_SAMPLES 1000

/*
 * NCCL's kernels take SMs and bandwidth from the compute beside them. This part of that compute is
 * put down to the transfer, and so stays when the batch shrinks.
 */
#define OVERLAP_COST 0.2

/* A rank that loses more than this to another on its card would do better to take turns. */
#define MAX_CROWDING 2

/* A rank's step is modelled at these multiples of its present batch. */
static const double multiples[] = {0, 0.25, 0.5, 0.75, 1, 1.5, 2, 4};

/* A rank's step, as a share of the present one, from its samples. */
struct model {
    double samples;       /* that it has now */
    double fixed, scaled; /* parts of its compute; the second grows with the samples */
    double lead;          /* the compute before its first transfer */
    struct point points[ARRAY_LEN(multiples)];
};

struct planner {
    const struct ranks *ranks;
    long long batch;
    double overhead, transfer; /* the same for all ranks */
    struct model *models;
    struct pace *paces;
    long long *samples;
};

/* Transfers come one after another, so a step also lasts from its start to the end of the last. */
static double step_with(const struct planner *planner, const struct model *model, double samples)
{
    const double factor = samples / model->samples;

    return fmax(planner->overhead + model->fixed + factor * model->scaled,
                planner->transfer + factor * model->lead);
}

/* Under a plan, ranks that share a card compute at the same time all through the step. */
static double crowding_of(const struct rank *rank)
{
    const double now = number_at(rank->facts, "kernel_ratio");
    const double together = number_at(rank->facts, "kernel_ratio_together");

    return now > 0 && together > now ? fmin(together / now, MAX_CROWDING) : 1;
}

static void model_ranks(struct planner *planner)
{
    const struct ranks *ranks = planner->ranks;
    const struct rank *slowest = ranks->all;
    double all_work = 0;

    FOR_EACH_RANK (rank, ranks) {
        all_work += rank->work;
        slowest = rank->compute > slowest->compute ? rank : slowest;
    }
    planner->overhead =
        1 - slowest->compute + OVERLAP_COST * share_at(slowest->facts, "compute_beside_transfer");
    planner->transfer = share_at(slowest->facts, "transfer");

    const double lead =
        fmin(share_at(slowest->facts, "compute_before_transfer"), 1 - planner->transfer);

    FOR_EACH_RANK (rank, ranks) {
        struct model *model = &planner->models[rank - ranks->all];
        const double own =
            crowding_of(rank) *
            (rank->compute - OVERLAP_COST * share_at(rank->facts, "compute_beside_transfer"));

        model->samples = (double)planner->batch * rank->work / all_work;
        model->fixed = fmin(share_at(rank->facts, "compute_fixed"), rank->compute / 2);
        model->scaled = fmax(own - model->fixed, 1e-4);
        model->lead = lead * rank->compute / fmax(slowest->compute, 1e-4);
        for (size_t i = 0; i < ARRAY_LEN(multiples); i++) {
            const double samples =
                fmin(fmax(1, round(multiples[i] * model->samples)), LARGEST_BATCH);

            model->points[i] = (struct point){samples, step_with(planner, model, samples)};
        }
    }
}

static struct pace pace_of(const struct model *model, struct point copy[ARRAY_LEN(multiples)])
{
    for (size_t i = 0; i < ARRAY_LEN(multiples); i++)
        copy[i] = model->points[i];
    return (struct pace){.alone = curve_of_timings(copy, ARRAY_LEN(multiples))};
}

/* Among the ranks that are not late, or among all. The step is infinite if memory ran out. */
static double solve(const struct planner *planner, bool without_late)
{
    const struct ranks *ranks = planner->ranks;
    struct point(*points)[ARRAY_LEN(multiples)] = calloc(ranks->count, sizeof *points);
    size_t count = 0;
    double step = 0;

    FOR_EACH_RANK (rank, ranks) {
        if (points && !(without_late && rank->lateness)) {
            planner->paces[count] = pace_of(&planner->models[rank - ranks->all], points[count]);
            count++;
        }
    }
    if (!count || !divide_among_many(planner->paces, count, planner->batch, planner->samples))
        step = INFINITY;
    for (size_t i = 0; i < count && isfinite(step); i++)
        step = fmax(step, pace_time(&planner->paces[i], planner->samples[i]));
    free(points);
    return step;
}

static json_t *ms_or_null(const struct ranks *ranks, double share)
{
    return ranks->step_ms > 0 ? json_real(round(1e3 * share * ranks->step_ms) / 1e3) : json_null();
}

/* One GPU alone needs no transfer, and is as idle as the least idle rank is now. */
static json_t *describe_fewer(const struct planner *planner, double planned)
{
    const struct ranks *ranks = planner->ranks;
    const struct rank *alone = NULL;
    double best = solve(planner, true);
    double idle = 1;
    json_t *kept = json_array();

    FOR_EACH_RANK (rank, ranks)
        idle = fmin(idle, rank->idle);
    FOR_EACH_RANK (rank, ranks) {
        const struct model *model = &planner->models[rank - ranks->all];
        const double step =
            idle + model->fixed + model->scaled * (double)planner->batch / model->samples;

        if (step < best) {
            best = step;
            alone = rank;
        }
    }
    FOR_EACH_RANK (rank, ranks)
        if (alone ? rank == alone : !rank->lateness)
            json_array_append(kept, json_object_get(rank->facts, "rank"));
    if (MIN_REAL_GAIN * best < planned)
        return json_pack("{so so sf}", "ranks", kept, "step_ms", ms_or_null(ranks, best), "gain",
                         1 / best);
    json_decref(kept);
    return json_null();
}

static json_t *describe_plan(const struct planner *planner, double step)
{
    json_t *ratios = json_array();

    for (size_t i = 0; i < planner->ranks->count; i++)
        json_array_append_new(ratios,
                              json_real((double)planner->samples[i] / (double)planner->batch));
    return json_pack("{so so sf so}", "ratios", ratios, "step_ms", ms_or_null(planner->ranks, step),
                     "gain", 1 / step, "fewer", describe_fewer(planner, step));
}

/* How many ranks before that one, and in all, have its value under the key. */
static size_t count_alike(const struct ranks *ranks, const struct rank *rank, const char *key,
                          size_t *before)
{
    size_t count = 0;

    FOR_EACH_RANK (other, ranks) {
        if (other == rank)
            *before = count;
        count += json_equal(json_object_get(other->facts, key), json_object_get(rank->facts, key));
    }
    return count;
}

/* As gpuvet.torch calls its places: by UUID, by CUDA's number, or by the entry of a rank's mask. */
static json_t *label_of(const struct ranks *ranks, const struct rank *rank)
{
    bool have_uuids = true;
    bool have_own_numbers = true;
    size_t before = 0;

    FOR_EACH_RANK (other, ranks) {
        have_uuids &= *text_at(other->facts, "device") != '\0';
        have_own_numbers &= count_alike(ranks, other, "cuda", &before) == 1;
    }
    if (!have_uuids)
        return json_textf("%d", int_at(rank->facts, have_own_numbers ? "cuda" : "rank"));
    if (count_alike(ranks, rank, "device", &before) == 1)
        return json_text(text_at(rank->facts, "device"));
    return json_textf("%s/%zu", text_at(rank->facts, "device"), before);
}

/* With the timings, `gpuvet split` solves the plan again for an epoch's last, smaller batch. */
static void add_split(json_t *result, const struct planner *planner)
{
    const struct ranks *ranks = planner->ranks;
    json_t *timings = json_array();

    FOR_EACH_RANK (rank, ranks) {
        const struct point *points = planner->models[rank - ranks->all].points;
        json_t *label = label_of(ranks, rank);

        for (size_t i = 0; i < ARRAY_LEN(multiples); i++)
            json_array_append_new(timings, json_pack("{sO sI sf}", "gpu", label, "batch",
                                                     (json_int_t)points[i].x, "step_ms",
                                                     points[i].y * ranks->step_ms));
        json_decref(label);
    }
    json_object_set_new(result, "timings", timings);
    json_object_set_new(result, "split", estimate_split(result));
    json_object_set_new(json_object_get(result, "split"), "trust", json_text("estimated"));
}

static bool plan(json_t *result, struct planner *planner, bool knows_batch)
{
    model_ranks(planner);

    const double step = solve(planner, false);

    if (!isfinite(step))
        return false;
    json_object_set_new(json_object_get(result, "profile"), "plan", describe_plan(planner, step));
    if (knows_batch && planner->ranks->step_ms > 0 && planner->ranks->count <= MAX_GPUS)
        add_split(result, planner);
    return true;
}

bool plan_from_profile(json_t *result, const struct ranks *ranks)
{
    const long long given = (long long)number_at(json_object_get(result, "options"), "batch");
    struct planner planner = {.ranks = ranks,
                              .batch = given ? given : NOMINAL_SAMPLES * (long long)ranks->count,
                              .models = calloc(ranks->count, sizeof *planner.models),
                              .paces = calloc(ranks->count, sizeof *planner.paces),
                              .samples = calloc(ranks->count, sizeof *planner.samples)};
    const bool is_planned =
        planner.models && planner.paces && planner.samples && plan(result, &planner, given);

    free(planner.models);
    free(planner.paces);
    free(planner.samples);
    return is_planned;
}
