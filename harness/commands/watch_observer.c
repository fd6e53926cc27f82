#include "harness/commands/watch_observer.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bench/clock.h"
#include "harness/procedure/procedure.h"
#include "harness/report/text.h"
#include "harness/stuck/look.h"
#include "harness/stuck/rules.h"
#include "harness/stuck/tree.h"

#define SHORTEST_WINDOW_S 0.5
#define LONGEST_WINDOW_S 15.0
#define NVML_DEADLINE_S 10.0

/* A procedure's steps take no context, and this process does nothing else. */
static struct {
    pid_t keeper;
    const json_t *strangers;
    double deadline_s;
    int channel;
} watched;

static bool tell(const struct problem *word)
{
    return send(watched.channel, word, sizeof *word, MSG_NOSIGNAL) == sizeof *word;
}

/* Ctrl-Z stops the job and its keeper, but not this process, which has a group of its own. */
static bool is_suspended(void)
{
    json_t *keeper = tree_process(watched.keeper);
    const bool is_stopped = text_is(keeper, "state", "T");

    json_decref(keeper);
    return is_stopped;
}

/* SIGCONT is blocked, and so stays pending: time that passed in a suspension is no stall. */
static bool was_resumed(void)
{
    sigset_t resume;

    return sigemptyset(&resume) == 0 && sigaddset(&resume, SIGCONT) == 0 &&
           sigtimedwait(&resume, NULL, &(struct timespec){0}) == SIGCONT;
}

/* False if it was asked to end first. */
static bool await_stall(struct run *run)
{
    struct look look = {
        .run = run,
        .root = watched.keeper,
        .skips_root = true,
        .strangers = watched.strangers,
        .window_s = fmin(fmax(watched.deadline_s / 4, SHORTEST_WINDOW_S), LONGEST_WINDOW_S)};
    double quiet_s = 0;

    while (quiet_s < watched.deadline_s && !supervisor_is_interrupted(&run->supervisor)) {
        const double started_at = clock_now();

        look_at_job(&look);
        stuck_analyse(run->result);
        /* A frozen cgroup gives no signal, so one look counts for a bounded time. */
        quiet_s += fmin(clock_now() - started_at, 2 * look.window_s);
        if (is_suspended() || was_resumed() || json_ran_out_of_memory() ||
            json_is_true(job_part(run->result, "progress")))
            quiet_s = 0;
    }
    look_end(&look);
    json_object_set_new(json_object_get(run->result, "job"), "stalled_s",
                        json_real(round(10 * quiet_s) / 10));
    return !supervisor_is_interrupted(&run->supervisor);
}

static bool observe(struct run *run, struct problem *problem)
{
    /* The terminal is the job's: no progress line may be drawn on it. */
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const bool is_quiet = nowhere >= 0 && dup2(nowhere, STDERR_FILENO) >= 0;

    process_close(&nowhere);
    if (!is_quiet || setpgid(0, 0) != 0 || !tell(&(struct problem){EXIT_PASS, ""}))
        return CANNOT(problem, "cannot start watching: %s", strerror(errno));
    run->supervisor.timeout_s = fmin(watched.deadline_s, NVML_DEADLINE_S);
    if (!await_stall(run))
        return false;
    look_at_stacks(run);
    return !supervisor_is_interrupted(&run->supervisor);
}

static void analyse_stall(json_t *result)
{
    stuck_analyse(result);
    finding_remedy(finding_add(json_object_get(result, "findings"), "job-stalled", SEVERITY_ERROR,
                               NULL, "The job made no progress for %.1f s, so gpuvet ends it.",
                               json_number_value(job_part(result, "stalled_s"))),
                   "If such a pause is normal for it, give it a longer --timeout", NULL);
    json_object_set_new(result, "verdict", json_text("hang"));
}

static void become_observer(const struct options *options)
{
    struct problem problem = {EXIT_ERROR, "cannot start watching"};

    /* The report goes to standard error, even from outside the terminal's foreground group. */
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == watched.keeper &&
        signal(SIGTTOU, SIG_IGN) != SIG_ERR && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) {
        problem = (struct problem){EXIT_PASS, ""};
        carry_out(&(struct procedure){.command = "watch",
                                      .observe = observe,
                                      .analyse = analyse_stall,
                                      .report = report_job},
                  options, &problem);
    }
    (void)fflush(stdout); /* a report that nobody reads does not save the job */
    _exit(tell(&problem) ? EXIT_PASS : EXIT_ERROR);
}

static struct problem hear(const struct process *observer, int flags)
{
    struct problem word;

    if (recv(observer->channel, &word, sizeof word, flags) != sizeof word)
        problem_set(&word, EXIT_ERROR, "the process that watches the job has failed");
    return word;
}

struct problem observer_last_word(const struct process *observer)
{
    return hear(observer, MSG_DONTWAIT);
}

bool observer_start(struct process *observer, const struct options *options,
                    const json_t *strangers, struct problem *problem)
{
    int ends[2];

    *observer = (struct process){.channel = -1, .output = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return CANNOT(problem, "cannot start watching: %s", strerror(errno));
    watched.keeper = getpid();
    watched.strangers = strangers;
    watched.deadline_s = options->timeout_s;
    watched.channel = ends[1];
    observer->channel = ends[0];

    const pid_t pid = fork();

    if (pid == 0)
        become_observer(options);
    process_close(&ends[1]);
    if (pid < 0)
        return CANNOT(problem, "cannot start watching: %s", strerror(errno));
    observer->pid = pid;
    *problem = hear(observer, 0);
    return problem->status == EXIT_PASS;
}
