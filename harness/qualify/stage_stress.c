/* What `qualify` does beyond `run`: all host links at once, the burn, and the memory test. */
#include "bench/clock.h"
#include "harness/devices/visibility_facts.h"
#include "harness/qualify/qualify.h"
#include "harness/run/health.h"

/* For every worker to pin its memory before the copies start. */
#define HOST_LEAD_S 1.5
#define LAST_LOOK_S 1.0

static json_t *health_of(const struct device *device)
{
    return json_object_get(device->record, "health");
}

json_t *with_sensors(const struct device *device, json_t *parameters)
{
    if (has_value(health_of(device), "before"))
        json_object_set(parameters, "index", json_object_get(device->record, "index"));
    return parameters;
}

static void keep_state(struct run *run, struct device *device, const char *when,
                       const struct outcome *outcome)
{
    const struct group one = group_of(device);
    json_t *state = json_object_get(outcome->details, "state");

    json_object_set(health_of(device), when, state);
    if (state)
        journal_note(run->journal, device->label, state);
    if (text_is(outcome->details, "cause", CAUSE_HEAT) && !device->skip_cause)
        health_let_cool(device, outcome);
    if (status_is_failure(outcome->status))
        json_object_set(result_add_check(run->result, "nvml", group_ids(&one), outcome), "index",
                        json_object_get(device->record, "index"));
}

/* A card that has stopped answering may hang NVML too, but its counters are then worth the most. */
static void read_sensors(struct cards *cards, const char *when, bool is_hurried)
{
    struct run *run = cards->run;
    const bool is_first = text_equal(when, "before");
    struct job jobs[MAX_GPUS];
    struct group group = {.count = 0};

    for (size_t i = 0; i < run->device_count; i++) {
        struct device *device = &run->devices[i];

        if (is_first ? device->skip_cause || !has_value(device->record, "index") ||
                           inventory_has_hung(run->result)
                     : !has_value(health_of(device), "before"))
            continue;
        jobs[group.count] = (struct job){.worker = cards->workers[i],
                                         .task = json_pack("{ss si}", "task", TASK_SENSORS, "index",
                                                           int_at(device->record, "index"))};
        group.devices[group.count++] = device;
    }
    supervise(&run->supervisor, jobs, group.count);
    for (size_t i = 0; i < group.count; i++)
        if (!is_hurried || jobs[i].outcome.status != STATUS_HANG)
            keep_state(run, group.devices[i], when, &jobs[i].outcome);
    jobs_free(jobs, group.count);
}

void read_sensors_before(struct run *run)
{
    struct cards cards;

    for (size_t i = 0; i < run->device_count; i++)
        json_object_set_new(run->devices[i].record, "health", json_object());
    cards_open(&cards, run);
    read_sensors(&cards, "before", false);
    cards_close(&cards);
}

static void measure_host_links(struct cards *cards, bool to_gpu)
{
    static const struct metric metrics[] = {{"together", "GB/s"}, {NULL, NULL}};
    struct run *run = cards->run;
    struct round round = {
        .bench = TASK_HOST, .variant = to_gpu ? "to-gpu" : "from-gpu", .metrics = metrics};
    const double start_at = clock_now() + HOST_LEAD_S;

    for (size_t i = 0; i < run->device_count; i++) {
        json_t *parameters = host_parameters(run, &run->devices[i], to_gpu);

        json_object_update_new(parameters,
                               json_pack("{sf sf si ss}", "start_at", start_at, "window_s",
                                         run->plan.stress_window_s, "warm_windows",
                                         run->plan.warm_windows, "metric", metrics[0].name));
        round_enter(cards, &round, i, parameters);
    }
    round_play(cards, &round);
}

struct listener {
    struct journal *journal;
    const char *label;
};

static void note_in_journal(void *context, const json_t *reading)
{
    const struct listener *listener = context;

    journal_note(listener->journal, listener->label, reading);
}

/* Straight after the burn, while the memory is hot. */
static void test_memory(struct cards *cards)
{
    static const struct metric metrics[] = {{"bandwidth", "GB/s"}, {NULL, NULL}};
    struct run *run = cards->run;
    struct round round = {
        .bench = TASK_MEMORY, .task = TASK_MEMORY_TEST, .variant = "test", .metrics = metrics};
    struct listener listeners[MAX_GPUS];

    run_step(run, "Memory test");
    for (size_t i = 0; i < run->device_count; i++)
        if (true_at(run->devices[i].record, "to_burn"))
            round_enter(cards, &round, i,
                        with_sensors(&run->devices[i],
                                     json_pack("{sI sb}", "most_bytes",
                                               (json_int_t)run->plan.most_tested_bytes,
                                               "plants_error", run->options->plants_errors)));
    for (size_t i = 0; i < round.group.count; i++) {
        listeners[i] = (struct listener){run->journal, round.group.devices[i]->label};
        round.jobs[i].take_reading = note_in_journal;
        round.jobs[i].context = &listeners[i];
    }
    round_play(cards, &round);
}

/* Ctrl-C is how a long burn often ends, and what the cards have counted is worth one more second.
 */
static void read_sensors_after(struct cards *cards)
{
    struct supervisor *supervisor = &cards->run->supervisor;
    const double interrupted_at = supervisor->interrupted_at;

    if (!supervisor_is_interrupted(supervisor)) {
        read_sensors(cards, "after", false);
        return;
    }
    supervisor->interrupted_at = 0;
    supervisor->timeout_s = supervisor->startup_s = LAST_LOOK_S;
    read_sensors(cards, "after", true);
    supervisor->interrupted_at = interrupted_at;
}

void stress_cards(struct run *run)
{
    struct cards cards;

    cards_open(&cards, run);
    cards_choose_cublas(&cards);
    if (run_usable_devices(run).count > 1) {
        run_step(run, "All host links at once");
        measure_host_links(&cards, true);
        measure_host_links(&cards, false);
    }
    burn_cards(&cards);
    test_memory(&cards);
    read_sensors_after(&cards);
    cards_close(&cards);
}
