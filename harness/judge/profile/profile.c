#include "harness/judge/profile/profile.h"

#include <math.h>
#include <stdlib.h>

#include "harness/judge/profile/wording.h"

static void note_busy_gpu(const struct ranks *ranks, json_t *findings)
{
    const struct rank *rank = ranks->all;
    char step[PHRASE_SIZE];

    phrase_step(ranks, step);
    if (rank->tracing < NOTABLE_TRACING)
        finding_add(findings, "job-balanced", NULL,
                    "The GPU is kept busy: it computes for %.0f%% of %s.", 100 * rank->compute,
                    step);
    else
        finding_add(findings, "job-balanced", NULL,
                    "The GPU should be kept busy when it is not traced, and compute for about "
                    "%.0f%% of the time. Tracing slows launches, so here it computed for %.0f%% of "
                    "%s.",
                    100 * rank->compute / fmax(1 - rank->tracing, 1e-4), 100 * rank->compute, step);
}

static void note_balance(const struct ranks *ranks, json_t *findings)
{
    const struct rank mean = mean_of_ranks(ranks, NOT_LATE);
    double tracing = 0;
    char step[PHRASE_SIZE];

    phrase_step(ranks, step);
    FOR_EACH_RANK (rank, ranks)
        tracing = fmax(tracing, rank->tracing);
    if (tracing < NOTABLE_TRACING)
        finding_add(findings, "job-balanced", NULL,
                    "The job is balanced: its ranks compute for %.0f%% of %s, and wait for each "
                    "other for %.0f%%.",
                    100 * mean.compute, step, 100 * mean.waiting);
    else
        finding_add(findings, "job-balanced", NULL,
                    "The job should be balanced when it is not traced. Tracing slows launches, and "
                    "may have cost %.0f%% of %s. Here the ranks computed for %.0f%%, and waited "
                    "for each other for %.0f%%.",
                    100 * tracing, step, 100 * mean.compute, 100 * mean.waiting);
}

/* The greatest saving comes first, where reports and programs look for the answer. */
static void sort_by_saving(json_t *findings)
{
    for (size_t i = 1; i < json_array_size(findings); i++) {
        json_t *finding = json_incref(json_array_get(findings, i));
        size_t place = i;

        while (place && number_at(json_array_get(findings, place - 1), "saving") <
                            number_at(finding, "saving"))
            place--;
        json_array_remove(findings, i);
        json_array_insert_new(findings, place, finding);
    }
}

static json_t *list_late_ranks(const struct ranks *ranks, const json_t *findings)
{
    json_t *late = json_array();
    const json_t *finding = NULL;

    FOR_EACH_RANK (rank, ranks) {
        json_t *number = json_object_get(rank->facts, "rank");

        FOR_EACH (finding, findings)
            if (rank->lateness && json_contains(json_object_get(finding, "ranks"), number))
                json_append_once(late, json_incref(number));
    }
    return late;
}

/* Unseen ranks may be the reason for any of the time in collectives. */
static const char *cause_of(const struct ranks *ranks, const json_t *first)
{
    double unexplained = 1;

    if (!ranks->count)
        return "unknown";
    if (sees_whole_job(ranks->profile))
        return first ? text_at(first, "cause") : "none";
    FOR_EACH_RANK (rank, ranks)
        unexplained = fmin(unexplained, rank->communication);
    return number_at(first, "saving") > unexplained ? text_at(first, "cause") : "unknown";
}

void judge_profile(json_t *result, json_t *findings)
{
    json_t *profile = json_object_get(result, "profile");
    struct ranks ranks;

    json_object_set_new(profile, "plan", json_null());
    if (!ranks_load(&ranks, profile) || never_got_going(profile))
        ranks.count = 0;
    if (ranks.count) {
        note_late_ranks(result, &ranks, findings);
        note_common_losses(&ranks, findings);
    }
    sort_by_saving(findings);

    const json_t *first = json_array_get(findings, 0);
    const char *cause = cause_of(&ranks, first);
    const double saving_ms = number_at(first, "saving") * ranks.step_ms;

    json_object_update_new(
        profile,
        json_pack("{ss so so}", "cause", cause, "late_ranks", list_late_ranks(&ranks, findings),
                  "saving_ms",
                  ranks.step_ms > 0 ? json_real(round(1e3 * saving_ms) / 1e3) : json_null()));
    if (text_equal(cause, "none") && ranks.count == 1)
        note_busy_gpu(&ranks, findings);
    else if (text_equal(cause, "none"))
        note_balance(&ranks, findings);
    note_doubts(result, findings);
    free(ranks.all);
}
