/* Findings about time that no single rank is to blame for. */
#include <math.h>

#include "harness/judge/profile/wording.h"

/* A well-fed GPU idles for up to half of this between its kernels. */
#define MIN_IDLE 0.2

#define MIN_COMMUNICATION 0.15

#define MIN_TURNS 0.07

/* The least of each share among the ranks, under the facts of the least idle one. */
static struct rank least_of(const struct ranks *ranks)
{
    struct rank least = ranks->all[0];

    FOR_EACH_RANK (rank, ranks) {
        least.facts = rank->idle < least.idle ? rank->facts : least.facts;
        least.idle = fmin(least.idle, rank->idle);
        least.waiting = fmin(least.waiting, rank->waiting);
        least.communication = fmin(least.communication, rank->communication);
    }
    return least;
}

static void name_nobody(struct ranks *ranks)
{
    FOR_EACH_RANK (rank, ranks)
        rank->is_named = false;
}

/* Returns the idleness that this explains: a rank's own, when it is the late one. */
static double note_turns(const struct ranks *ranks, double waiting, json_t *findings)
{
    const bool is_compute = turns_are_of_compute(ranks);
    const double idle = is_compute ? 0 : idle_of_turns(ranks);
    char step[PHRASE_SIZE];
    char promise[PHRASE_SIZE];

    phrase_step(ranks, step);
    phrase_gain(ranks, waiting + idle, promise);

    json_t *finding = finding_add(
        findings, "straggler-changes", NULL,
        "The late rank keeps changing, which costs the ranks %.0f%% of %s in waiting. Whichever is "
        "late %s. Without that, %s.",
        100 * waiting, step, is_compute ? "has more to compute just then" : "has left its GPU idle",
        promise);

    finding_remedy(finding,
                   is_compute ? "Group samples by length, or pack them to equal numbers of tokens. "
                                "In a pipeline, use more micro-batches"
                              : "Prefetch more batches, give each rank cores of its own, and have "
                                "all ranks log and collect garbage at the same steps",
                   NULL);
    about_ranks(finding, ranks, is_compute ? "compute" : "host", waiting + idle);
    return idle;
}

/* Whether the GPU would be so idle without tracing, which also lengthens the step. */
static bool is_starved(const json_t *facts, double idle)
{
    const double tracing = tracing_of(facts);

    return idle - tracing >= MIN_IDLE * (1 - tracing);
}

static void note_idleness(const struct ranks *ranks, const json_t *facts, double idle,
                          const char *who, json_t *findings)
{
    char step[PHRASE_SIZE];
    char promise[PHRASE_SIZE];

    phrase_step(ranks, step);
    phrase_gain(ranks, idle, promise);

    json_t *finding =
        finding_add(findings, "gpu-starved", NULL, "%s idle for %.0f%% of %s. Kept busy, %s.", who,
                    100 * idle, step, promise);

    advise_on_idleness(finding, ranks, facts);
    if (ranks->count > 1 && !has_value(ranks->profile, "matched") &&
        true_at(ranks->profile, "in_step"))
        finding_suspect(finding, "host-collectives",
                        "No kernel of NCCL ran, so the ranks may be exchanging their gradients "
                        "through the host, as Gloo does");
    about_ranks(finding, ranks, "host", idle - tracing_of(facts));
}

/* Processes that keep no common step are so many jobs, and the idlest is the one to speak of. */
static void note_idle_loner(struct ranks *ranks, json_t *findings)
{
    struct ranks alone = *ranks;
    struct rank *idlest = ranks->all;
    char who[PHRASE_SIZE];

    FOR_EACH_RANK (rank, ranks)
        idlest = rank->idle - rank->tracing > idlest->idle - idlest->tracing ? rank : idlest;
    if (!is_starved(idlest->facts, idlest->idle))
        return;
    alone.step_ms = 0;
    idlest->is_named = true;
    text_format(who, sizeof who, "The ranks keep no common step. The GPU of rank %d is",
                int_at(idlest->facts, "rank"));
    note_idleness(&alone, idlest->facts, idlest->idle, who, findings);
    name_nobody(ranks);
}

static void note_communication(const struct ranks *ranks, double communication, json_t *findings)
{
    double gain = communication;
    char step[PHRASE_SIZE];
    char promise[PHRASE_SIZE];

    /* However well they are hidden, a step lasts as long as its transfers. */
    FOR_EACH_RANK (rank, ranks)
        gain = fmin(gain, 1 - share_at(rank->facts, "transfer"));
    phrase_step(ranks, step);
    phrase_gain(ranks, gain, promise);

    json_t *finding = finding_add(findings, "communication-bound", NULL,
                                  "For %.0f%% of %s, all ranks only communicate. With that hidden "
                                  "behind compute as far as it can be, %s.",
                                  100 * communication, step, promise);

    finding_remedy(finding,
                   "Send less: a larger batch or gradient accumulation under no_sync(), and "
                   "gradients in bf16",
                   NULL);
    finding_remedy(finding,
                   "When the job has ended, see whether the links are as fast as they should be",
                   "gpuvet run --only p2p,allreduce");
    /* Sending less can win it all. */
    about_ranks(finding, ranks, "communication", communication);
}

/* With nobody late, the cards are all slowed alike, or there is only one. */
static void note_common_throttling(struct ranks *ranks, json_t *findings)
{
    const char *reason = NULL;
    char names[RANKS_SIZE];

    if (has_finding(findings, "rank-throttled"))
        return;
    FOR_EACH_RANK (rank, ranks) {
        struct ranks alone = *ranks;

        alone.reference = rank;
        rank->is_named = throttle_reason(&alone, rank);
        reason = rank->is_named ? throttle_reason(&alone, rank) : reason;
    }
    if (reason) {
        const size_t count = list_named_ranks(ranks, names);
        json_t *finding =
            finding_add(findings, "cards-throttled", NULL, "The card%s of %s %s slowed by %s.",
                        count == 1 ? "" : "s", names, count == 1 ? "is" : "are", reason);

        finding_remedy(finding, "Check the cooling and the power",
                       "nvidia-smi -q -d PERFORMANCE,TEMPERATURE,POWER,CLOCK");
        about_ranks(finding, ranks, "compute", 0);
    }
}

void note_common_losses(struct ranks *ranks, json_t *findings)
{
    const struct rank least = least_of(ranks);
    double turns = mean_of_ranks(ranks, NOT_LATE).waiting;

    /* Waiting for a rank that is always late has its own finding. */
    FOR_EACH_RANK (rank, ranks)
        turns = rank->lateness ? least.waiting : turns;
    name_nobody(ranks);

    const double explained = turns >= MIN_TURNS ? note_turns(ranks, turns, findings) : 0;

    if (is_starved(least.facts, least.idle - explained))
        note_idleness(ranks, least.facts, least.idle - explained,
                      ranks->count == 1 ? "The GPU is" : "Every GPU is", findings);
    else if (!true_at(ranks->profile, "in_step"))
        note_idle_loner(ranks, findings);
    if (least.communication >= MIN_COMMUNICATION && sees_whole_job(ranks->profile))
        note_communication(ranks, least.communication, findings);
    note_common_throttling(ranks, findings);
}
