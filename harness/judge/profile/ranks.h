/* The ranks of a profile: which are late, and why. All times are shares of a step. */
#ifndef HARNESS_JUDGE_PROFILE_RANKS_H
#define HARNESS_JUDGE_PROFILE_RANKS_H

#include "common/json.h"

#define RANKS_SIZE 160

enum lateness {
    NOT_LATE,
    LATE_THROTTLED,
    LATE_SLOWER_CARD,
    LATE_MORE_WORK,
    LATE_STARVED,
    LATE_BY_TRACING, /* and no more than that */
};

struct rank {
    const json_t *facts;
    double compute, communication, waiting, idle;
    double tracing; /* the part of `idle` that is put down to it */
    double work;    /* as a multiple of the reference's; 1 if about the same, or unknown */
    enum lateness lateness;
    bool is_named; /* by the finding that is being worded */
};

struct ranks {
    const json_t *profile;
    struct rank *all;
    size_t count;
    const struct rank *reference; /* the one that computes least */
    double step_ms;               /* 0 if unknown */
};

#define FOR_EACH_RANK(one, ranks) \
    for (struct rank * (one) = (ranks)->all; (one) < (ranks)->all + (ranks)->count; (one)++)

/* False if memory ran out. Free `all`. */
bool ranks_load(struct ranks *ranks, const json_t *profile);

/* A fact that is a share, kept from 0 to 1. */
double share_at(const json_t *facts, const char *key);

/* As `tracing` of a rank. */
double tracing_of(const json_t *facts);

/* The means of the ranks that are late in that way, under the facts of the one that waits least.
 * Those are NULL if there is none. */
struct rank mean_of_ranks(const struct ranks *ranks, enum lateness lateness);

bool cards_differ(const struct rank *one, const struct rank *other);

/* What slowed its card in most readings, in words; NULL for nothing but a sound card's power cap.
 */
const char *throttle_reason(const struct ranks *ranks, const struct rank *rank);

/* Where the late rank changes: whether it is late more by its work than by idleness. */
bool turns_are_of_compute(const struct ranks *ranks);

/* How much longer the mean rank is idle than whichever is least idle in that step. */
double idle_of_turns(const struct ranks *ranks);

/* As "rank 3" or "ranks 0 to 5, 7 and 9", of those that are named. Returns how many. */
size_t list_named_ranks(const struct ranks *ranks, char text[RANKS_SIZE]);

#endif
