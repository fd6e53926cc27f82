#include "harness/judge/profile/ranks.h"

#include <math.h>
#include <stdlib.h>

/* Balanced ranks differ by up to half as much in their waiting. */
#define MIN_WAITING_GAP 0.07

/* Of the gaps in all steps. Less, and the rank only takes its turn. */
#define MIN_LATENESS 0.8

#define WORK_TOLERANCE 1.07
#define LOWER_CLOCK 0.92

/* A slower card shows in many kernels, and longer sequences only in a few. */
#define MIN_SLOWER_KERNELS 0.35

#define MAX_LISTED_RUNS 6

double share_at(const json_t *facts, const char *key)
{
    return fmin(1, fmax(0, number_at(facts, key)));
}

double tracing_of(const json_t *facts)
{
    return fmin(share_at(facts, "idle_by_tracing"), share_at(facts, "idle"));
}

static const json_t *by_step(const struct rank *rank, const char *key)
{
    return json_object_get(json_object_get(rank->facts, "by_step"), key);
}

static double in_step(const struct rank *rank, const char *key, size_t step)
{
    return json_number_value(json_array_get(by_step(rank, key), step));
}

/* Late ranks are waited for, so they wait least. From 0 for never the last to 1 for always. */
static void weigh_lateness(const struct ranks *ranks, double *lateness)
{
    double gaps = 0;

    for (size_t step = 0; step < json_array_size(by_step(ranks->all, "waiting")); step++) {
        double least = INFINITY;
        double most = 0;

        FOR_EACH_RANK (rank, ranks) {
            least = fmin(least, in_step(rank, "waiting", step));
            most = fmax(most, in_step(rank, "waiting", step));
        }
        gaps += most - least;
        FOR_EACH_RANK (rank, ranks)
            lateness[rank - ranks->all] += most - in_step(rank, "waiting", step);
    }
    for (size_t i = 0; i < ranks->count; i++)
        lateness[i] = gaps > 0 ? lateness[i] / gaps : 0;
}

bool cards_differ(const struct rank *one, const struct rank *other)
{
    return !text_is(one->facts, "name", text_at(other->facts, "name")) ||
           int_at(one->facts, "sms") != int_at(other->facts, "sms");
}

static bool is_mostly(const json_t *sensors, const char *key)
{
    const int count = int_at(json_object_get(sensors, "throttle"), key);

    return count > 0 && 2.0 * count >= int_at(sensors, "readings");
}

const char *throttle_reason(const struct ranks *ranks, const struct rank *rank)
{
    const json_t *sensors = json_object_get(rank->facts, "sensors");
    const json_t *theirs = json_object_get(ranks->reference->facts, "sensors");

    if (is_mostly(sensors, "hw-power-brake"))
        return "the machine's power brake";
    if (is_mostly(sensors, "hw-thermal") || is_mostly(sensors, "sw-thermal"))
        return "heat";
    if (is_mostly(sensors, "hw-slowdown"))
        return "an alarm of heat or power";
    if (cards_differ(rank, ranks->reference) || !has_value(sensors, "clock_mhz") ||
        number_at(sensors, "clock_mhz") >= LOWER_CLOCK * number_at(theirs, "clock_mhz"))
        return NULL;
    return is_mostly(sensors, "sw-power-cap") ? "its power limit" : "a clock that was set lower";
}

static enum lateness why_late(const struct ranks *ranks, const struct rank *rank,
                              const struct rank *prompt, double waiting_gap)
{
    const double by_tracing = fmax(0, rank->tracing - prompt->tracing);

    if (waiting_gap - by_tracing < MIN_WAITING_GAP)
        return LATE_BY_TRACING;
    if (rank->idle - prompt->idle - by_tracing > rank->compute - prompt->compute)
        return LATE_STARVED;
    if (rank->work > 1)
        return LATE_MORE_WORK;
    if (throttle_reason(ranks, rank))
        return LATE_THROTTLED;
    if (cards_differ(rank, ranks->reference) || rank->work < 1)
        return LATE_SLOWER_CARD;
    return number_at(rank->facts, "slower_kernels") >= MIN_SLOWER_KERNELS ? LATE_SLOWER_CARD
                                                                          : LATE_MORE_WORK;
}

static bool find_late_ranks(struct ranks *ranks)
{
    double *lateness = calloc(ranks->count, sizeof *lateness);
    double most_waiting = 0;

    if (!lateness)
        return false;
    weigh_lateness(ranks, lateness);
    FOR_EACH_RANK (rank, ranks)
        most_waiting = fmax(most_waiting, rank->waiting);
    FOR_EACH_RANK (rank, ranks)
        if (lateness[rank - ranks->all] >= MIN_LATENESS &&
            most_waiting - rank->waiting >= MIN_WAITING_GAP)
            rank->lateness = LATE_MORE_WORK;
    free(lateness);

    const struct rank prompt = mean_of_ranks(ranks, NOT_LATE);

    FOR_EACH_RANK (rank, ranks)
        if (rank->lateness)
            rank->lateness = why_late(ranks, rank, &prompt, most_waiting - rank->waiting);
    return true;
}

static struct rank read_rank(const json_t *facts)
{
    const double work = fmin(number_at(facts, "work"), 1e3);
    const bool differs = work > WORK_TOLERANCE || (work > 1e-3 && work < 1 / WORK_TOLERANCE);

    return (struct rank){.facts = facts,
                         .compute = share_at(facts, "compute"),
                         .communication = share_at(facts, "communication"),
                         .waiting = share_at(facts, "waiting"),
                         .idle = share_at(facts, "idle"),
                         .tracing = tracing_of(facts),
                         .work = differs ? work : 1};
}

bool ranks_load(struct ranks *ranks, const json_t *profile)
{
    const json_t *listed = json_object_get(profile, "ranks");
    const json_t *facts = NULL;

    *ranks = (struct ranks){.profile = profile,
                            .all = calloc(json_array_size(listed) + 1, sizeof *ranks->all),
                            .step_ms = fmin(fmax(0, number_at(profile, "step_ms")), 1e9)};
    if (!ranks->all)
        return false;
    ranks->reference = ranks->all;
    FOR_EACH (facts, listed) {
        if (int_at(facts, "rank") == int_at(profile, "reference_rank"))
            ranks->reference = &ranks->all[ranks->count];
        ranks->all[ranks->count++] = read_rank(facts);
    }
    return !ranks->count || find_late_ranks(ranks);
}

struct rank mean_of_ranks(const struct ranks *ranks, enum lateness lateness)
{
    struct rank mean = {.lateness = lateness};
    double least_waiting = INFINITY;
    double count = 0;

    FOR_EACH_RANK (rank, ranks)
        count += rank->lateness == lateness;
    FOR_EACH_RANK (rank, ranks) {
        if (rank->lateness != lateness)
            continue;
        mean.compute += rank->compute / count;
        mean.communication += rank->communication / count;
        mean.waiting += rank->waiting / count;
        mean.idle += rank->idle / count;
        mean.tracing += rank->tracing / count;
        mean.work += rank->work / count;
        if (rank->waiting < least_waiting)
            mean.facts = rank->facts;
        least_waiting = fmin(least_waiting, rank->waiting);
    }
    return mean;
}

bool turns_are_of_compute(const struct ranks *ranks)
{
    double by_compute = 0;
    double in_all = 0;

    for (size_t step = 0; step < json_array_size(by_step(ranks->all, "waiting")); step++) {
        const struct rank *last = ranks->all;

        FOR_EACH_RANK (rank, ranks)
            if (in_step(rank, "waiting", step) < in_step(last, "waiting", step))
                last = rank;
        FOR_EACH_RANK (rank, ranks) {
            by_compute += in_step(last, "compute", step) - in_step(rank, "compute", step);
            in_all += in_step(rank, "waiting", step) - in_step(last, "waiting", step);
        }
    }

    /* Ranks that take turns within a step are alike over the whole of it, and then are hardly idle.
     */
    const struct rank mean = mean_of_ranks(ranks, NOT_LATE);

    return 2 * by_compute >= in_all || 2 * mean.idle < mean.waiting / (double)ranks->count;
}

double idle_of_turns(const struct ranks *ranks)
{
    const size_t steps = json_array_size(by_step(ranks->all, "waiting"));
    double sum = 0;

    for (size_t step = 0; step < steps; step++) {
        double most = 0;
        double all = 0;

        FOR_EACH_RANK (rank, ranks) {
            const double busy = in_step(rank, "compute", step) + in_step(rank, "waiting", step);

            most = fmax(most, busy);
            all += busy;
        }
        sum += most - all / (double)ranks->count;
    }
    return steps ? sum / (double)steps : 0;
}

static bool follows(const struct rank *rank)
{
    return rank[-1].is_named && rank->is_named &&
           (long long)int_at(rank->facts, "rank") - 1 == int_at(rank[-1].facts, "rank");
}

size_t list_named_ranks(const struct ranks *ranks, char text[RANKS_SIZE])
{
    const struct rank *end = ranks->all + ranks->count;
    size_t count = 0;
    size_t listed = 0;
    size_t runs = 0;

    FOR_EACH_RANK (rank, ranks)
        count += rank->is_named;
    text_format(text, RANKS_SIZE, "%s", count == 1 ? "rank " : "ranks ");
    for (const struct rank *at = ranks->all; at < end && runs < MAX_LISTED_RUNS; at++) {
        size_t length = 1;

        if (!at->is_named)
            continue;
        while (at + length < end && follows(at + length))
            length++;
        length = length < 3 ? 1 : length;
        listed += length;
        if (runs++)
            text_append(text, RANKS_SIZE, "%s", listed == count ? " and " : ", ");
        text_append(text, RANKS_SIZE, "%d", int_at(at->facts, "rank"));
        at += length - 1;
        if (length > 1)
            text_append(text, RANKS_SIZE, " to %d", int_at(at->facts, "rank"));
    }
    if (listed < count)
        text_append(text, RANKS_SIZE, " and %zu more", count - listed);
    return count;
}
