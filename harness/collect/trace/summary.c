#include "harness/collect/trace/summary.h"

#include <math.h>
#include <stdlib.h>

#include "harness/collect/trace/collectives.h"
#include "harness/collect/trace/states.h"
#include "harness/collect/trace/workload.h"

/* With fewer, the parts of steps at both ends are too much to leave out. */
#define MIN_WHOLE_STEPS 3

#define MAX_LISTED_STEPS 100
#define TIMELINE_SLICES 100

/* Ranks whose steps differ by more are not in step. */
#define PACE_TOLERANCE 0.05

/* Python leaves gaps up to about this long between two launches. */
#define LONGEST_LAUNCH_GAP (NS_PER_MS / 4)

/* A GPU leaves gaps up to about this long even between kernels that are queued. */
#define QUEUED_KERNEL_GAP 3000

/* The costs of tracing are those of a host that takes this long for a launch, untraced. */
#define USUAL_LAUNCH_TIME 24000

/* About what a kernel takes with no data at all. */
#define EMPTY_KERNEL_TIME 4000

static const char *const state_names[STATE_COUNT] = {"compute", "communication", "waiting", "idle"};
static const char state_letters[STATE_COUNT] = {'c', 'm', 'w', 'i'};

struct summary {
    const struct trace *trace;
    struct span window;
    struct marks found;
    struct marks parts; /* of the window: its whole steps, or just its two ends */
    int64_t ends[2];
    double step; /* 0 if unknown */
    const char *step_source;
    bool in_step;
    struct states states;
};

json_t *profile_new(const char *source)
{
    return json_pack("{sn sn s[] s[] ss}", "step_ms", "cause", "late_ranks", "ranks", "source",
                     source);
}

static struct span common_span(const struct trace *trace, struct span within)
{
    for (size_t i = 0; i < trace->count; i++) {
        within.from = later(within.from, trace->tracks[i]->activities[0].start);
        within.to = earlier(within.to, track_end(trace->tracks[i]));
    }
    return within;
}

static void keep_marks_within(struct marks *marks, struct span span)
{
    size_t kept = 0;

    for (size_t i = 0; i < marks->count; i++)
        if (marks->times[i] >= span.from && marks->times[i] <= span.to)
            marks->times[kept++] = marks->times[i];
    marks->count = kept;
}

/* Ranks in step have the same steps, so those of the one that shows most serve for all. */
static bool find_common_steps(struct summary *summary, struct span within)
{
    const struct trace *trace = summary->trace;
    double shortest = INFINITY;
    double longest = 0;

    for (size_t i = 0; i < trace->count; i++) {
        struct marks own;

        if (!find_steps(trace, trace->tracks[i], within, &own))
            return false;
        shortest = fmin(shortest, step_length(&own));
        longest = fmax(longest, step_length(&own));
        keep_marks_within(&own, summary->window);
        /* One rank's period may be a part of the step, but a far longer one never is. */
        if (step_length(&own) > 1.5 * step_length(&summary->found)) {
            free(summary->found.times);
            summary->found = own;
        } else {
            free(own.times);
        }
    }
    summary->in_step = shortest > 0 && longest <= (1 + PACE_TOLERANCE) * shortest;
    return true;
}

/* In a trace of a single step, the layers are all that repeats. A GPU that lags behind its host
 * shows a few steps more than are annotated. */
static void choose_window(struct summary *summary)
{
    const size_t annotated = summary->trace->tracks[0]->annotated_steps;
    const struct marks *found = &summary->found;
    const bool is_found = step_length(found) > 0 &&
                          (!annotated || found->have_updates || found->count <= 2 * annotated + 1);

    summary->ends[0] = summary->window.from;
    summary->ends[1] = summary->window.to;
    summary->parts = (struct marks){.times = summary->ends, .count = 2};
    if (is_found) {
        summary->step = step_length(found);
        summary->step_source = "kernels";
    } else if (annotated) {
        summary->step = step_length(&summary->parts) / (double)annotated;
        summary->step_source = "annotations";
    }
    if (!is_found)
        summary->found.count = 0;
    if (found->count > MIN_WHOLE_STEPS) {
        summary->parts = *found;
        summary->window = (struct span){found->times[0], found->times[found->count - 1]};
    }
}

static json_t *rounded(double value)
{
    return json_real(round(1e4 * value) / 1e4);
}

static json_t *share(const struct summary *summary, double time)
{
    return rounded(time / (double)(summary->window.to - summary->window.from));
}

static json_t *share_of(const struct summary *summary, const struct spans *set)
{
    return share(summary, (double)spans_cover(set, summary->window));
}

static struct span part_at(const struct marks *parts, size_t position)
{
    return (struct span){parts->times[position], parts->times[position + 1]};
}

/* As shares of the mean step. */
static json_t *list_by_step(const struct summary *summary, const struct spans *set)
{
    json_t *shares = json_array();

    for (size_t i = 0; i + 1 < summary->parts.count && i < MAX_LISTED_STEPS; i++)
        json_array_append_new(shares,
                              rounded((double)spans_cover(set, part_at(&summary->parts, i)) /
                                      step_length(&summary->parts)));
    return shares;
}

/* The one that is nearest the mean. */
static struct span typical_step(const struct summary *summary)
{
    const struct marks *steps = summary->found.count > 1 ? &summary->found : &summary->parts;
    const double mean = step_length(steps);
    struct span best = part_at(steps, 0);

    for (size_t i = 1; i + 1 < steps->count; i++) {
        const struct span step = part_at(steps, i);

        if (fabs((double)(step.to - step.from) - mean) < fabs((double)(best.to - best.from) - mean))
            best = step;
    }
    return best;
}

/* A letter for each slice of the step: the state that fills most of it. */
static json_t *draw_timeline(const struct rank_states *rank, struct span step)
{
    const double slice = (double)(step.to - step.from) / TIMELINE_SLICES;
    char letters[TIMELINE_SLICES + 1] = "";

    for (int i = 0; i < TIMELINE_SLICES; i++) {
        const struct span span = {step.from + (int64_t)(i * slice),
                                  step.from + (int64_t)((i + 1) * slice)};
        size_t most = 0;

        for (size_t state = 1; state < STATE_COUNT; state++)
            if (spans_cover(&rank->in[state], span) > spans_cover(&rank->in[most], span))
                most = state;
        letters[i] = state_letters[most];
    }
    return json_text(letters);
}

static double time_in_both(const struct summary *summary, const struct spans *one,
                           const struct spans *other)
{
    double time = 0;

    for (size_t i = 0; i < one->count; i++)
        time += (double)spans_cover(other,
                                    (struct span){later(one->pieces[i].from, summary->window.from),
                                                  earlier(one->pieces[i].to, summary->window.to)});
    return time;
}

/* Each gap counts from that length on. */
static double time_between_launches(const struct spans *idle, int64_t beyond)
{
    double time = 0;

    for (size_t i = 0; i < idle->count; i++) {
        const int64_t gap = idle->pieces[i].to - idle->pieces[i].from;

        time += gap > beyond && gap <= LONGEST_LAUNCH_GAP ? (double)(gap - beyond) : 0;
    }
    return time;
}

/*
 * Tracing slows each launch, which only shows where the GPU has run out of kernels. A host that
 * launches faster than the usual one also traces faster.
 */
static double time_lost_to_tracing(const struct summary *summary, const struct track *track,
                                   const struct spans *idle)
{
    const struct span window = summary->window;
    const double cost = (double)track->launch_cost;
    const double launches = (double)(track_find(track, window.to) - track_find(track, window.from));
    const double most_launches = (double)(window.to - window.from) / (USUAL_LAUNCH_TIME + cost);

    return fmin(cost * fmin(launches, most_launches),
                time_between_launches(idle, QUEUED_KERNEL_GAP));
}

static double longest_piece(const struct spans *set)
{
    int64_t longest = 0;

    for (size_t i = 0; i < set->count; i++)
        longest = later(longest, set->pieces[i].to - set->pieces[i].from);
    return (double)longest;
}

/* The compute that a smaller batch would not shorten. */
static double fixed_time(const struct summary *summary, const struct track *track)
{
    const size_t end = track_find(track, summary->window.to);
    double time = 0;

    for (size_t i = track_find(track, summary->window.from); i < end; i++) {
        const struct activity *at = &track->activities[i];
        const int64_t length = at->end - at->start;

        if (at->kind == ACTIVITY_KERNEL)
            time += (double)(activity_has(summary->trace, at, NAME_OPTIMIZER)
                                 ? length
                                 : earlier(length, EMPTY_KERNEL_TIME));
    }
    return time;
}

/* The longest compute in a step with no transfer beside it. Under DDP it ends with the first bucket
 * of gradients. */
static double lead_time(const struct summary *summary, const struct rank_states *rank)
{
    const struct spans *transfers = &rank->transfers;
    int64_t longest = 0;

    for (size_t i = 1; i < transfers->count; i++)
        longest = later(longest, spans_cover(&rank->in[STATE_COMPUTE],
                                             (struct span){transfers->pieces[i - 1].to,
                                                           transfers->pieces[i].from}));
    return summary->step > 0 ? fmin(1, (double)longest / summary->step) : 0;
}

static void describe_idleness(const struct summary *summary, const struct track *track,
                              const struct rank_states *rank)
{
    const struct spans *idle = &rank->in[STATE_IDLE];

    json_object_update_new(
        track->facts,
        json_pack("{so so so so}", "idle_between_launches",
                  share(summary, time_between_launches(idle, 0)), "idle_by_tracing",
                  share(summary, time_lost_to_tracing(summary, track, idle)), "idle_copying",
                  share(summary, time_in_both(summary, &rank->host_copies, idle)),
                  "idle_longest_pause", share(summary, longest_piece(idle))));
}

static void describe_rank(const struct summary *summary, size_t position, struct span step)
{
    const struct track *track = summary->trace->tracks[position];
    const struct rank_states *rank = &summary->states.ranks[position];
    double rest = 1;

    /* The last takes up the others' rounding. */
    for (size_t state = 0; state < STATE_COUNT; state++) {
        json_t *part =
            state == STATE_IDLE ? rounded(fmax(0, rest)) : share_of(summary, &rank->in[state]);

        rest -= json_number_value(part);
        json_object_set_new(track->facts, state_names[state], part);
    }
    describe_idleness(summary, track, rank);
    json_object_update_new(
        track->facts,
        json_pack("{so so so so s{so so} so}", "transfer", share_of(summary, &rank->transfers),
                  "compute_beside_transfer",
                  share(summary, time_in_both(summary, &rank->transfers, &rank->in[STATE_COMPUTE])),
                  "compute_before_transfer", rounded(lead_time(summary, rank)), "compute_fixed",
                  share(summary, fixed_time(summary, track)), "by_step", "compute",
                  list_by_step(summary, &rank->in[STATE_COMPUTE]), "waiting",
                  list_by_step(summary, &rank->in[STATE_WAITING]), "timeline",
                  draw_timeline(rank, step)));
}

static size_t least_busy(const struct trace *trace)
{
    size_t least = 0;

    for (size_t i = 1; i < trace->count; i++)
        if (number_at(trace->tracks[i]->facts, "compute") <
            number_at(trace->tracks[least]->facts, "compute"))
            least = i;
    return least;
}

static json_t *milliseconds(double time)
{
    return time > 0 ? rounded(time / NS_PER_MS) : json_null();
}

static bool describe(const struct summary *summary, json_t *profile)
{
    const struct trace *trace = summary->trace;
    const struct states *states = &summary->states;
    const struct span step = typical_step(summary);
    const double length = (double)(summary->window.to - summary->window.from);

    for (size_t i = 0; i < trace->count; i++) {
        describe_rank(summary, i, step);
        json_array_append(json_object_get(profile, "ranks"), trace->tracks[i]->facts);
    }

    const size_t reference = least_busy(trace);

    json_object_update_new(
        profile, json_pack("{so ss? sI so so sO so}", "step_ms", milliseconds(summary->step),
                           "step_source", summary->step_source, "steps",
                           (json_int_t)(summary->step > 0 ? llround(length / summary->step) : 0),
                           "window_ms", milliseconds(length), "timeline_ms",
                           milliseconds((double)(step.to - step.from)), "reference_rank",
                           json_object_get(trace->tracks[reference]->facts, "rank"), "matched",
                           states->collective_time > 0
                               ? rounded(states->matched_time / states->collective_time)
                               : json_null()));
    json_object_set_new(profile, "start_us", json_integer(summary->window.from / 1000));
    json_object_set_new(profile, "in_step",
                        json_boolean(summary->in_step || states->matched_time > 0));
    return compare_workloads(trace, reference, &states->ranks[reference].in[STATE_COMPUTE],
                             summary->window);
}

bool summarise_trace(struct trace *trace, struct span within, json_t *profile,
                     struct problem *problem)
{
    if (!trace->has_one_clock && !align_clocks(trace))
        return CANNOT(problem, NO_MEMORY_FOR_TRACE);

    struct summary summary = {.trace = trace, .window = common_span(trace, within)};

    if (summary.window.to <= summary.window.from)
        return BAD_INPUT(problem, "the ranks were not traced at the same time, and no collectives "
                                  "join them; are the traces of one run?");

    bool has_memory = find_common_steps(&summary, within);

    if (has_memory) {
        choose_window(&summary);
        has_memory = states_find(trace, &summary.parts, summary.in_step, &summary.states) &&
                     describe(&summary, profile);
    }
    states_free(&summary.states);
    free(summary.found.times);
    return has_memory || CANNOT(problem, NO_MEMORY_FOR_TRACE);
}
