/* `gpuvet watch`: starts the job, stands in for it, and ends it when it has stalled. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/clock.h"
#include "harness/commands/commands.h"
#include "harness/commands/watch_observer.h"
#include "harness/stuck/tree.h"
#include "harness/stuck/witness.h"
#include "harness/supervisor/supervisor.h"

#define GRACE_S 3.0
#define KILL_WAIT_S 5.0

/* As a shell reports it. */
#define STATUS_SIGNALLED 128

struct keeper {
    struct process job, observer, witness;
    json_t *strangers; /* our descendants that are not the job's */
    sigset_t handled, inherited_mask;
};

/* Otherwise one of our sockets could take a closed stream's number. The job finds it closed. */
static bool reserve_standard_streams(void)
{
    int fd = -1;

    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);

    const bool opened = fd >= 0;

    process_close(&fd);
    return opened;
}

static bool take_signals(struct keeper *keeper)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGWINCH, SIGCONT, SIGCHLD};
    bool taken = sigemptyset(&keeper->handled) == 0 && signal(SIGCHLD, SIG_DFL) != SIG_ERR;

    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        taken &= sigaddset(&keeper->handled, numbers[i]) == 0;
    return taken && sigprocmask(SIG_BLOCK, &keeper->handled, &keeper->inherited_mask) == 0;
}

/* Returns an error number. The job gets back the signals that main ignores. */
static int spawn_job(struct keeper *keeper, char *const *command)
{
    posix_spawnattr_t attributes;
    sigset_t restored;
    int error = posix_spawnattr_init(&attributes);

    if (error)
        return error;
    if (sigemptyset(&restored) != 0 || sigaddset(&restored, SIGPIPE) != 0 ||
        sigaddset(&restored, SIGXFSZ) != 0 ||
        posix_spawnattr_setsigdefault(&attributes, &restored) != 0 ||
        posix_spawnattr_setsigmask(&attributes, &keeper->inherited_mask) != 0 ||
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK) != 0)
        error = EINVAL;
    else
        error = posix_spawnp(&keeper->job.pid, command[0], NULL, &attributes, command, environ);
    (void)posix_spawnattr_destroy(&attributes); /* it holds nothing */
    return error;
}

static bool start(struct keeper *keeper, const struct options *options, struct problem *problem)
{
    /* As subreaper we inherit the job's orphans, so none can leave the tree. */
    if (!reserve_standard_streams() || !take_signals(keeper) ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || !witness_start(&keeper->witness))
        return CANNOT(problem, "cannot start watching: %s", strerror(errno));
    /* A shell that execs us hands over its children, such as the tee of 2> >(tee log). */
    keeper->strangers = tree_list(getpid(), NULL);
    if (!observer_start(&keeper->observer, options, keeper->strangers, problem))
        return false;

    const int error = spawn_job(keeper, options->command);

    if (error)
        problem_cannot_start(problem, options->command[0], error);
    return !error;
}

static void reap(struct keeper *keeper)
{
    struct process *const known[] = {&keeper->job, &keeper->observer, &keeper->witness};
    int status = 0;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < ARRAY_LEN(known); i++) {
            if (known[i]->pid == pid) {
                known[i]->pid = 0;
                known[i]->wait_status = status;
            }
        }
    }
}

/* One that has just ended needs no signal. */
static void send_signal(pid_t pid, int number)
{
    if (pid > 0)
        (void)kill(pid, number);
}

static void pass_on(const struct keeper *keeper, int number)
{
    /* pkill -f reaches the witness but not the job, and losing SIGTERM is worse than doubling it.
     */
    const bool job_has_it = number != SIGTERM && witness_saw(&keeper->witness, number) &&
                            getpgid(keeper->job.pid) == getpgrp();

    if (number == SIGCONT)
        send_signal(keeper->observer.pid, SIGCONT);
    if (!job_has_it)
        send_signal(keeper->job.pid, number);
}

/* Until the job ends, or is found stalled; true in that case. */
static bool stand_in(struct keeper *keeper, struct problem *problem)
{
    while (keeper->job.pid) {
        const int number = sigwaitinfo(&keeper->handled, NULL);
        const bool was_watched = keeper->observer.pid != 0;

        if (number > 0 && number != SIGCHLD)
            pass_on(keeper, number);
        reap(keeper);
        if (!was_watched || keeper->observer.pid)
            continue;

        const struct problem word = observer_last_word(&keeper->observer);

        if (word.status == EXIT_HANG) {
            *problem = word;
            return true;
        }
        if (word.text[0])
            fprintf(stderr, "gpuvet: %s; the job goes on unwatched\n", word.text);
    }
    return false;
}

/* Returns how many of the job's processes are left. Signal 0 only counts them. */
static size_t signal_job(struct keeper *keeper, int number)
{
    reap(keeper);

    json_t *processes = tree_list(getpid(), keeper->strangers);
    const json_t *process = NULL;

    json_array_remove(processes, 0);
    FOR_EACH (process, processes)
        send_signal(int_at(process, "pid"), number);

    const size_t count = json_array_size(processes);

    json_decref(processes);
    return count;
}

static size_t signal_until_gone(struct keeper *keeper, int number, double seconds)
{
    const double until = clock_now() + seconds;
    size_t left = 0;

    while ((left = signal_job(keeper, number)) && clock_now() < until)
        (void)poll(NULL, 0, TICK_MS); /* only a pause */
    return left;
}

static void end_job(struct keeper *keeper)
{
    signal_job(keeper, SIGTERM);
    signal_job(keeper, SIGCONT);
    signal_until_gone(keeper, 0, GRACE_S);

    const size_t left = signal_until_gone(keeper, SIGKILL, KILL_WAIT_S);

    if (left)
        fprintf(stderr, "gpuvet: %zu of the job's processes survived SIGKILL\n", left);
}

static void dismiss_assistants(struct keeper *keeper)
{
    const double until = clock_now() + GRACE_S;

    send_signal(keeper->witness.pid, SIGKILL);
    send_signal(keeper->observer.pid, SIGTERM);
    while ((keeper->observer.pid || keeper->witness.pid) && clock_now() < until) {
        (void)poll(NULL, 0, 2); /* only a pause */
        reap(keeper);
    }
    send_signal(keeper->observer.pid, SIGKILL);
    process_close(&keeper->observer.channel);
    process_close(&keeper->witness.channel);
}

static int status_of(const struct process *job)
{
    return WIFSIGNALED(job->wait_status) ? STATUS_SIGNALLED + WTERMSIG(job->wait_status)
                                         : WEXITSTATUS(job->wait_status);
}

void command_watch(const struct options *options, struct problem *problem)
{
    struct keeper keeper = {.observer.channel = -1, .witness.channel = -1};

    if (!options->command || !options->command[0]) {
        problem_set(problem, EXIT_USAGE, "name the job after --: gpuvet watch -- python train.py");
        return;
    }
    if (start(&keeper, options, problem)) {
        if (stand_in(&keeper, problem))
            end_job(&keeper);
        else
            problem->status = (enum exit_status)status_of(&keeper.job);
    }
    dismiss_assistants(&keeper);
    json_decref(keeper.strangers);
}
