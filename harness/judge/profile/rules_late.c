/* Findings about ranks that the others wait for, step after step. */
#include <ctype.h>
#include <math.h>

#include "harness/base/shell_words.h"
#include "harness/judge/profile/plan.h"
#include "harness/judge/profile/wording.h"

/* Less is lost in the noise of a real step. */
#define MIN_GAIN 0.02

#define MAX_LISTED_SHARES 8

/* The ranks that are late in one way. */
struct stragglers {
    json_t *result;
    struct ranks *ranks;
    struct rank late, prompt; /* means */
    size_t count;
    char names[RANKS_SIZE];
    char opening[2 * PHRASE_SIZE]; /* who waits how long for them */
};

static void name_those(struct ranks *ranks, enum lateness lateness)
{
    FOR_EACH_RANK (rank, ranks)
        rank->is_named = rank->lateness == lateness;
}

static void word_opening(struct stragglers *those)
{
    char others[RANKS_SIZE];
    char step[PHRASE_SIZE];

    name_those(those->ranks, NOT_LATE);

    const size_t waiting = list_named_ranks(those->ranks, others);

    name_those(those->ranks, those->late.lateness);
    those->count = list_named_ranks(those->ranks, those->names);
    phrase_step(those->ranks, step);
    text_format(those->opening, sizeof those->opening, "%c%s %s %.0f%% of %s waiting for %s",
                toupper(*others), others + 1, waiting == 1 ? "spends" : "spend",
                100 * those->prompt.waiting, step, those->names);
}

static double compute_ratio(const struct stragglers *those)
{
    return those->late.compute / fmax(those->prompt.compute, 1e-4);
}

/* So that 1.1 does not stand for 1.14. */
static int decimals_of(double ratio)
{
    return ratio < 1.5 ? 2 : 1;
}

static void show_kernels(json_t *finding, const struct stragglers *those)
{
    const json_t *facts = those->late.facts;
    const json_t *theirs = those->ranks->reference->facts;

    if (has_value(facts, "work") && has_value(facts, "kernel_ratio"))
        finding_evidence(finding,
                         "beside rank %d, rank %d launches %.2f times the threads, and identical "
                         "kernels take %.2f times as long",
                         int_at(theirs, "rank"), int_at(facts, "rank"), number_at(facts, "work"),
                         number_at(facts, "kernel_ratio"));
}

static void show_clocks(json_t *finding, const struct ranks *ranks, const json_t *facts)
{
    const json_t *sensors = json_object_get(facts, "sensors");
    const json_t *theirs = json_object_get(ranks->reference->facts, "sensors");

    if (has_value(sensors, "clock_mhz") && has_value(theirs, "clock_mhz"))
        finding_evidence(finding,
                         "the card of rank %d ran at %.0f MHz, and that of rank %d at %.0f",
                         int_at(facts, "rank"), number_at(sensors, "clock_mhz"),
                         int_at(ranks->reference->facts, "rank"), number_at(theirs, "clock_mhz"));
}

static const json_t *plan_of(const struct stragglers *those)
{
    json_t *profile = json_object_get(those->result, "profile");

    if (!has_value(profile, "plan"))
        plan_from_profile(those->result, those->ranks);
    return json_object_get(profile, "plan");
}

static double gain_of(const json_t *way)
{
    return number_at(way, "gain") > 0 ? 1 - 1 / number_at(way, "gain") : 0;
}

static void list_shares(const struct stragglers *those, const json_t *plan, char text[PHRASE_SIZE])
{
    const json_t *ratios = json_object_get(plan, "ratios");
    const json_t *ratio = NULL;
    double late = 0;

    text_format(text, PHRASE_SIZE, "the ranks ");
    FOR_EACH (ratio, ratios) {
        if (ratio_at)
            text_append(text, PHRASE_SIZE, "%s",
                        ratio_at + 1 < json_array_size(ratios) ? ", " : " and ");
        text_append(text, PHRASE_SIZE, "%.0f%%", 100 * json_number_value(ratio));
        late += those->ranks->all[ratio_at].is_named ? json_number_value(ratio) : 0;
    }
    if (json_array_size(ratios) > MAX_LISTED_SHARES)
        text_format(text, PHRASE_SIZE, "%s %s%.1f%%", those->names, those->count > 1 ? "each " : "",
                    100 * late / (double)those->count);
}

static void advise_plan(json_t *finding, const struct stragglers *those, const json_t *plan)
{
    const char *output = text_at(json_object_get(those->result, "options"), "output");
    char shares[PHRASE_SIZE];
    char gain[PHRASE_SIZE];
    char text[4 * PHRASE_SIZE];
    char command[2 * PHRASE_SIZE] = "gpuvet profile";

    list_shares(those, plan, shares);
    phrase_gain(those->ranks, gain_of(plan), gain);
    text_format(text, sizeof text, "Give %s of the batch, and %s. ", shares, gain);
    if (has_value(those->result, "split")) {
        text_append(text, sizeof text, "%s",
                    *output ? "The saved result is that plan, for gv.balance"
                            : "With -o plan.json the result is saved as a plan for gv.balance");
        finding_remedy(finding, text, NULL);
        return;
    }
    text_append(text, sizeof text, "For a plan that gv.balance takes, %s",
                *output ? "name the samples in a step of all ranks together"
                        : "add --batch N -o plan.json, with the samples in a step of all ranks");
    shell_append_word(command, sizeof command, output);
    text_append(command, sizeof command, " --batch N -o plan.json");
    finding_remedy(finding, text, *output ? command : NULL);
}

/* Returns the share of a step that it wins. */
static double advise_fewer(json_t *finding, const struct stragglers *those, const json_t *plan)
{
    const json_t *fewer = json_object_get(plan, "fewer");
    char names[RANKS_SIZE];
    char gain[PHRASE_SIZE];
    char text[4 * PHRASE_SIZE];

    if (!json_is_object(fewer))
        return 0;
    FOR_EACH_RANK (rank, those->ranks)
        rank->is_named =
            !json_contains(json_object_get(fewer, "ranks"), json_object_get(rank->facts, "rank"));

    const size_t count = list_named_ranks(those->ranks, names);

    name_those(those->ranks, those->late.lateness);
    phrase_gain(those->ranks, gain_of(fewer), gain);
    text_format(text, sizeof text,
                "Drop the card%s of %s: if the batch fits in the memory that is left, %s, which "
                "beats any split",
                count == 1 ? "" : "s", names, gain);
    finding_remedy(finding, text, NULL);
    return gain_of(fewer);
}

static double advise_on_speeds(json_t *finding, const struct stragglers *those)
{
    const json_t *plan = plan_of(those);
    const double by_fewer = advise_fewer(finding, those, plan);

    if (gain_of(plan) >= MIN_GAIN)
        advise_plan(finding, those, plan);
    return fmax(by_fewer, gain_of(plan));
}

static void note_slower_card(const struct stragglers *those, json_t *findings)
{
    const double ratio = compute_ratio(those) * those->prompt.work / those->late.work;
    const json_t *plan = plan_of(those);

    if (fmax(gain_of(plan), gain_of(json_object_get(plan, "fewer"))) < MIN_GAIN)
        return;

    json_t *finding = finding_add(
        findings, "rank-slower-card", NULL, "%s, whose %s %.*f times as long for the same work.",
        those->opening, those->count == 1 ? "card takes" : "cards take", decimals_of(ratio), ratio);
    const struct rank late = {.facts = those->late.facts};

    show_kernels(finding, those);
    if (!cards_differ(&late, those->ranks->reference))
        finding_suspect(
            finding, "like-cards",
            "The cards are of one model, so this one may be throttled, faulty or shared "
            "with another job; gpuvet run tests it");
    about_ranks(finding, those->ranks, "compute", advise_on_speeds(finding, those));
}

static void note_throttled(const struct stragglers *those, json_t *findings)
{
    const struct rank late = {.facts = those->late.facts};
    const double gain = fmin(those->late.compute - those->prompt.compute, those->prompt.waiting);
    const double ratio = compute_ratio(those);
    json_t *finding = finding_add(findings, "rank-throttled", NULL,
                                  "%s, whose %s slowed by %s, and %s %.*f times as long.",
                                  those->opening, those->count == 1 ? "card is" : "cards are",
                                  throttle_reason(those->ranks, &late),
                                  those->count == 1 ? "takes" : "take", decimals_of(ratio), ratio);
    char promise[PHRASE_SIZE];
    char text[2 * PHRASE_SIZE];

    show_clocks(finding, those->ranks, late.facts);
    phrase_gain(those->ranks, gain, promise);
    text_format(text, sizeof text, "Check its cooling, its power and its limits%s%s",
                cards_differ(&late, those->ranks->reference) ? "" : "; at full speed ",
                cards_differ(&late, those->ranks->reference) ? "" : promise);
    finding_remedy(finding, text, "nvidia-smi -q -d PERFORMANCE,TEMPERATURE,POWER,CLOCK");
    about_ranks(finding, those->ranks, "compute", fmax(gain, advise_on_speeds(finding, those)));
}

static void note_more_work(const struct stragglers *those, json_t *findings)
{
    const struct rank late = {.facts = those->late.facts};
    const double ratio = compute_ratio(those);
    double gain = those->late.compute;
    char promise[PHRASE_SIZE];
    char text[2 * PHRASE_SIZE];

    FOR_EACH_RANK (rank, those->ranks)
        gain -= rank->compute / (double)those->ranks->count;
    if (gain < MIN_GAIN)
        return;

    json_t *finding = finding_add(
        findings, "rank-more-work", NULL, "%s, which %s more work, and %s %.*f times as long.",
        those->opening, those->count == 1 ? "has" : "have",
        those->count == 1 ? "computes" : "compute", decimals_of(ratio), ratio);

    show_kernels(finding, those);
    phrase_gain(those->ranks, gain, promise);
    text_format(text, sizeof text,
                "Even out the ranks' batches, sequence lengths or layers, share any work that only "
                "some do, and %s",
                promise);
    if (cards_differ(&late, those->ranks->reference) && those->late.work > 1)
        gain = advise_on_speeds(finding, those);
    else
        finding_remedy(finding, text, NULL);
    about_ranks(finding, those->ranks, "compute", gain);
}

static void note_starved(const struct stragglers *those, json_t *findings)
{
    const double gain =
        fmin(those->late.idle - those->prompt.idle, those->prompt.waiting - those->late.waiting);
    const double own = gain - fmax(0, those->late.tracing - those->prompt.tracing);
    char promise[PHRASE_SIZE];

    if (own < MIN_GAIN)
        return;
    phrase_gain(those->ranks, gain, promise);

    json_t *finding = finding_add(
        findings, "rank-starved", NULL,
        "%s, whose %s left idle %.0f%% of the time. If it is fed like the rest, %s.",
        those->opening, those->count == 1 ? "GPU is" : "GPUs are", 100 * those->late.idle, promise);

    advise_on_idleness(finding, those->ranks, those->late.facts);
    about_ranks(finding, those->ranks, "host", own);
}

void note_late_ranks(json_t *result, struct ranks *ranks, json_t *findings)
{
    static void (*const notes[])(const struct stragglers *those, json_t *findings) = {
        [LATE_THROTTLED] = note_throttled,
        [LATE_SLOWER_CARD] = note_slower_card,
        [LATE_MORE_WORK] = note_more_work,
        [LATE_STARVED] = note_starved,
    };

    for (size_t lateness = LATE_THROTTLED; lateness < ARRAY_LEN(notes); lateness++) {
        struct stragglers those = {.result = result,
                                   .ranks = ranks,
                                   .late = mean_of_ranks(ranks, (enum lateness)lateness),
                                   .prompt = mean_of_ranks(ranks, NOT_LATE)};

        if (!those.late.facts)
            continue;
        word_opening(&those);
        notes[lateness](&those, findings);
    }
}
