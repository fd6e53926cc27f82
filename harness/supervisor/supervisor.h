/* The worker processes of a command, and the signals that concern them. */
#ifndef HARNESS_SUPERVISOR_SUPERVISOR_H
#define HARNESS_SUPERVISOR_SUPERVISOR_H

#include <limits.h>

#include "common/json.h"
#include "harness/base/problem.h"
#include "harness/base/process.h"

#define TICK_MS 50
#define STARTUP_FACTOR 6

/* Time counts against a deadline in steps of at most this, so that a suspended job has not hung. */
#define LONGEST_STEP_S 0.25

struct supervisor {
    char program[PATH_MAX];
    json_t *variables; /* for every worker */
    double given_timeout_s;
    double timeout_s, startup_s; /* the deadlines */
    bool hurries;                /* they get shorter after the first hang */
    double longest_startup_s;    /* of the start-up phases that ended */
    int signals;
    double interrupted_at; /* 0: not asked to stop */
    json_t *lingering;     /* pids that were killed and have not ended yet */
};

/* A place for a process. One is started when a job needs it, and again after a failure. */
struct worker {
    char *const *arguments; /* of another program that speaks the protocol; NULL for our own */
    bool is_quiet;          /* what it prints is searched for NCCL's lines, and not passed on */
    json_t *variables;
    struct process process;
    struct line_reader events, output;
};

/* From here on SIGINT, SIGTERM and SIGHUP only mark the supervisor as interrupted. */
bool supervisor_open(struct supervisor *supervisor, double timeout_s, struct problem *problem);

/* Waits for killed workers once more, and returns the pids of those that are still there. */
json_t *supervisor_close(struct supervisor *supervisor);

/* Lets those signals end the program again. Call it before a write that may block. */
void supervisor_release_signals(void);

void supervisor_read_signals(struct supervisor *supervisor);

/* For a tick, or until a signal comes. */
void supervisor_pause(struct supervisor *supervisor);

static inline bool supervisor_is_interrupted(const struct supervisor *supervisor)
{
    return supervisor->interrupted_at != 0;
}

/* Undoes any hurry. */
void supervisor_restore_deadlines(struct supervisor *supervisor);

void worker_kill_process(const struct process *process);

/* Kills them and waits a moment for them to end. */
void supervisor_kill(struct supervisor *supervisor, struct process *const *processes, size_t count);

/* NULL if memory ran out; a job for such a worker ends in an error. */
struct worker *worker_new(json_t *stolen_variables);

bool worker_start_process(const struct supervisor *supervisor, struct worker *worker);

/* A process stuck in the driver can outlive SIGKILL. The run goes on without waiting for it. */
void worker_forget_process(struct supervisor *supervisor, struct worker *worker);

/* Ends their processes, so that the GPUs are free for the next ones. */
void workers_stop(struct supervisor *supervisor, struct worker *const *workers, size_t count);
void workers_free(struct supervisor *supervisor, struct worker **workers, size_t count);

#endif
