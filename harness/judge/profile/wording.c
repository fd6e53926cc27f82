#include "harness/judge/profile/wording.h"

#include <math.h>

#define MIN_MATCHED 0.5
#define MIN_STEPS_FOR_RARITY 3

/* Less idleness than this has no cause worth naming. */
#define MIN_NAMED_IDLE 0.05

/* torch.profiler has made a well-fed GPU seem about this idle, even after its usual cost. */
#define SURE_IDLE 0.5

json_t *about_ranks(json_t *finding, const struct ranks *ranks, const char *cause, double gain)
{
    json_t *numbers = json_array();

    FOR_EACH_RANK (rank, ranks)
        if (rank->is_named)
            json_array_append(numbers, json_object_get(rank->facts, "rank"));
    json_object_update_new(finding, json_pack("{so ss sf}", "ranks", numbers, "cause", cause,
                                              "saving", round(1e4 * fmax(0, gain)) / 1e4));
    return finding;
}

static int decimals_for(double ms)
{
    return ms < 10 ? 1 + (ms < 1) : 0;
}

void phrase_step(const struct ranks *ranks, char text[PHRASE_SIZE])
{
    if (ranks->step_ms > 0)
        text_format(text, PHRASE_SIZE, "each %.*f ms step", decimals_for(ranks->step_ms),
                    ranks->step_ms);
    else
        text_format(text, PHRASE_SIZE, "the time");
}

void phrase_gain(const struct ranks *ranks, double gain, char text[PHRASE_SIZE])
{
    const double ms = (1 - gain) * ranks->step_ms;

    if (ranks->step_ms > 0)
        text_format(text, PHRASE_SIZE, "a step should take about %.*f ms", decimals_for(ms), ms);
    else
        text_format(text, PHRASE_SIZE, "the job should take about %.0f%% less time", 100 * gain);
}

/* Returns its share, or 0. What comes with every step is never most of the idleness of several. */
static double suspect_rare_pause(json_t *finding, const struct ranks *ranks, const json_t *facts)
{
    const double longest = share_at(facts, "idle_longest_pause");
    const int steps = int_at(ranks->profile, "steps");

    if (steps < MIN_STEPS_FOR_RARITY || 2 * longest <= share_at(facts, "idle") - tracing_of(facts))
        return 0;
    finding_suspect(finding, "one-pause",
                    "One pause of %.0f ms takes %.0f%% of these %d steps. It may be rare, as a "
                    "checkpoint or garbage collection is",
                    longest * number_at(ranks->profile, "window_ms"), 100 * longest, steps);
    finding_remedy(finding, "Profile more steps first, to see how often it comes",
                   "gpuvet profile --window 20 -- COMMAND");
    return longest;
}

static void suspect_copies(json_t *finding)
{
    finding_suspect(finding, "host-copies", "Nothing computes while data is copied");
    finding_remedy(finding,
                   "Load with pin_memory=True, copy with non_blocking=True on a stream of its own, "
                   "and send smaller types",
                   NULL);
}

static void suspect_launches(json_t *finding)
{
    finding_suspect(finding, "launches",
                    "The GPU finishes its kernels faster than the host launches them");
    finding_remedy(finding,
                   "Raise the batch, or launch less often: torch.compile with "
                   "mode=\"reduce-overhead\", a CUDA graph, a fused optimizer",
                   NULL);
}

static void suspect_input(json_t *finding)
{
    finding_suspect(finding, "input",
                    "It waits for its data, or for logging or other work on the host");
    finding_remedy(finding,
                   "Raise the loader's num_workers, give the job more cores or a faster disk, and "
                   "move other work out of the loop",
                   NULL);
}

static void doubt_tracing(json_t *finding, const struct ranks *ranks, const json_t *facts,
                          const char *whose)
{
    const double tracing = tracing_of(facts);

    if (tracing < NOTABLE_TRACING)
        return;
    finding_evidence(finding,
                     "tracing slows launches, and may itself have left %s idle for %.0f%% of the "
                     "time",
                     whose, 100 * tracing);
    if (!text_is(ranks->profile, "source", "files") ||
        share_at(facts, "idle") - tracing > SURE_IDLE * (1 - tracing))
        return;
    finding_remedy(finding,
                   "torch.profiler may have caused much of this, so first confirm it with gpuvet's "
                   "tracer, which slows a job less",
                   "gpuvet profile -- COMMAND");
}

void advise_on_idleness(json_t *finding, const struct ranks *ranks, const json_t *facts)
{
    const double copying = share_at(facts, "idle_copying");
    const double launching = share_at(facts, "idle_between_launches");
    const double own_launching = launching - tracing_of(facts);
    double pauses = fmax(0, share_at(facts, "idle") - launching - copying);
    char whose[32] = "the GPU";

    if (ranks->count > 1)
        text_format(whose, sizeof whose, "rank %d", int_at(facts, "rank"));
    finding_evidence(finding,
                     "%s spends %.0f%% of the time in long pauses, %.0f%% in short gaps between "
                     "kernels, and %.0f%% on copies from and to the host",
                     whose, 100 * pauses, 100 * launching, 100 * copying);
    doubt_tracing(finding, ranks, facts, whose);

    const double rare = suspect_rare_pause(finding, ranks, facts);

    pauses -= rare;
    if (rare && fmax(pauses, fmax(own_launching, copying)) < MIN_NAMED_IDLE) {
        suspect_input(finding); /* a loader with many workers also stalls only now and then */
    } else if (copying > pauses && copying >= own_launching) {
        suspect_copies(finding);
    } else {
        /* Where tracing may have decided which is more, both are named. */
        if (launching > pauses)
            suspect_launches(finding);
        if (own_launching <= pauses)
            suspect_input(finding);
    }
}

bool sees_whole_job(const json_t *profile)
{
    const size_t count = json_array_size(json_object_get(profile, "ranks"));

    return (double)count >= number_at(profile, "world_size") &&
           (int_at(profile, "world_size") == 1 || !has_value(profile, "matched") ||
            number_at(profile, "matched") >= MIN_MATCHED);
}

bool never_got_going(const json_t *profile)
{
    return json_is_false(json_object_get(profile, "steady")) && !has_value(profile, "step_ms");
}
