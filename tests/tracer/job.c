/*
 * A job on the stand-ins, which repeats one step. Steps begin at multiples of their length on the
 * clock, so several processes keep step. It prints each change of CUPTI's state.
 *
 * usage: job STEP STOP_FILE [load=LIBRARY] [start-up=SECONDS] [seconds=SECONDS] [exit=STATUS]
 *            [fork] [profiler=first|later] [torch=TRACED_STEPS] [flood] [never-waits]
 *
 * STEP has the step's length in nanoseconds, and then a line for each piece of work: kind,
 * direction, device, stream, threads, start, end and name. With `torch` it runs torch.profiler
 * after so many traced steps, or else at its end.
 */
#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/tracer/stand_in.h"

#define CUPTI "libcupti.so.99"
#define MAX_WORK 4096
#define NS_PER_S 1000000000
#define LONGEST_RUN_S 60
#define FLOOD 1000000
#define PROFILED_KERNELS 30

static char **words;
static struct work step[MAX_WORK];
static size_t work_count;
static uint64_t step_length;

/* What follows that beginning of an argument, or NULL. */
static const char *option(const char *name)
{
    for (char **word = words; *word; word++)
        if (strncmp(*word, name, strlen(name)) == 0)
            return *word + strlen(name);
    return NULL;
}

static double number(const char *name, double otherwise)
{
    return option(name) ? strtod(option(name), NULL) : otherwise;
}

static uint64_t now(void)
{
    struct timespec time;

    require(clock_gettime(CLOCK_REALTIME, &time) == 0, "there is a clock");
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static void sleep_until(uint64_t time)
{
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME,
                    &(struct timespec){(time_t)(time / NS_PER_S), (long)(time % NS_PER_S)}, NULL);
}

static void read_step(const char *path)
{
    FILE *in = fopen(path, "r");
    char line[400];

    require(in && fgets(line, sizeof line, in), "the step can be read");
    step_length = strtoull(line, NULL, 10);
    while (work_count < MAX_WORK && fgets(line, sizeof line, in)) {
        struct work *work = &step[work_count++];
        uint32_t *const fields[] = {&work->kind, &work->direction, &work->device, &work->stream,
                                    &work->threads};
        char *at = line;

        for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
            *fields[i] = (uint32_t)strtoul(at, &at, 10);
        work->start = strtoull(at, &at, 10);
        work->end = strtoull(at, &at, 10);
        require(sscanf(at, " %199[^\n]", work->name) == 1, "work has a name");
    }
    require(fclose(in) == 0 && step_length, "the step can be read");
}

/* NULL until somebody has loaded that library. */
static void bind_loaded(const char *soname, const char *name, void *pointer)
{
    void *library = dlopen(soname, RTLD_NOW | RTLD_NOLOAD);
    void *symbol = library ? dlsym(library, name) : NULL;

    memcpy(pointer, &symbol, sizeof symbol);
}

static const char *report_state(void)
{
    static const char *last = "detached";
    bool (*is_tracing)(void) = NULL;

    bind_loaded(CUPTI, "stand_in_is_tracing", &is_tracing);

    const char *resting = driver_is_hooked() ? "attached" : "detached";
    const char *state = is_tracing && is_tracing() ? "tracing" : resting;

    if (strcmp(state, last) != 0)
        puts(state);
    return last = state;
}

static void ignore_call(void)
{
}

static void lend_nothing(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = NULL;
    *size = *max_records = 0;
}

/* One that is ruder than torch.profiler, and takes over the buffers even if it cannot subscribe. */
static void start_own_profiler(void)
{
    int (*subscribe)(void **, void (*)(void), void *) = NULL;
    int (*offer)(void (*)(uint8_t **, size_t *, size_t *), void (*)(void)) = NULL;
    void *subscriber = NULL;

    bind_loaded(CUPTI, "cuptiSubscribe", &subscribe);
    bind_loaded(CUPTI, "cuptiActivityRegisterCallbacks", &offer);
    require(subscribe && offer, "the job has loaded CUPTI");
    subscribe(&subscriber, ignore_call, NULL);
    offer(lend_nothing, ignore_call);
}

/* For longer than the tracer takes to come round again. */
static void run_profiled_kernels(void)
{
    for (size_t i = 0; i < PROFILED_KERNELS; i++) {
        driver_run(&(struct work){.kind = 10, .start = now(), .end = now(), .name = "profiled"});
        driver_wait();
        sleep_until(now() + NS_PER_S / 100);
    }
}

static void run_torch_profiler(void)
{
    void (*profile)(void (*work)(void)) = NULL;

    bind_loaded("libtorch_cpu.so", "torch_profile", &profile);
    require(profile, "the job has loaded PyTorch");
    profile(run_profiled_kernels);
}

/* As a loader's worker: it leaves through the exit handlers that it has inherited. */
static void fork_loader(void)
{
    const pid_t pid = fork();
    int status = 0;

    if (pid == 0)
        exit(0);
    require(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0, "a forked loader ends well");
}

/* Trials of algorithms, each of another name, between pauses to compile. */
static void start_up(uint64_t until)
{
    for (unsigned trial = 0; now() < until; trial++) {
        struct work work = {.kind = 10, .threads = 128, .start = now(), .end = now() + 100000};

        require(snprintf(work.name, sizeof work.name, "trial_%u", trial) > 0, "a name fits");
        driver_run(&work);
        sleep_until(now() + (uint64_t)(1 + trial * trial % 7) * NS_PER_S / 200);
    }
}

static void run_step(uint64_t start)
{
    if (option("launches-graph"))
        driver_launch_graph();
    for (size_t i = 0; i < work_count; i++) {
        struct work work = step[i];

        work.start += start;
        work.end += start;
        driver_run(&work);
    }
    if (!option("never-waits") &&
        (!option("waits-after=") || access(option("waits-after="), F_OK) == 0))
        driver_wait();
}

static void disturb(uint64_t start)
{
    if (option("profiler=later"))
        start_own_profiler();
    if (option("makes-graph"))
        driver_make_graph();
    if (option("fork"))
        fork_loader();
    for (size_t i = 0; option("flood") && i < FLOOD; i++)
        driver_run(&(struct work){.kind = 2, .start = start - NS_PER_S, .end = start - NS_PER_S});
}

/* The job blocks it. A thread that does not would take it, and die of it. */
static void check_signals(void)
{
    sigset_t one;

    require(sigemptyset(&one) == 0 && sigaddset(&one, SIGUSR2) == 0 &&
                pthread_sigmask(SIG_BLOCK, &one, NULL) == 0 && kill(getpid(), SIGUSR2) == 0,
            "a signal can be sent");
    sleep_until(now() + NS_PER_S / 100);
    require(sigwaitinfo(&one, NULL) == SIGUSR2, "a signal reaches the job's own thread");
}

int main(int argc, char **argv)
{
    require(argc >= 3 && setvbuf(stdout, NULL, _IOLBF, 0) == 0, "it has a step and a stop file");
    words = argv + 3;
    read_step(argv[1]);
    require(!option("load=") || dlopen(option("load="), RTLD_NOW), "the library loads");
    if (option("profiler=first"))
        start_own_profiler();
    driver_start();
    check_signals();
    start_up(now() + (uint64_t)(number("start-up=", 0) * NS_PER_S));

    const uint64_t until = now() + (uint64_t)(number("seconds=", LONGEST_RUN_S) * NS_PER_S);
    const double torch_at = number("torch=", INFINITY);
    double traced_steps = 0;

    for (uint64_t start = now() / step_length * step_length + step_length;
         start < until && access(argv[2], F_OK) != 0; start += step_length) {
        sleep_until(start + step_length);
        run_step(start);
        if (strcmp(report_state(), "tracing") != 0)
            continue;
        if (++traced_steps == 2)
            disturb(start);
        if (traced_steps == torch_at)
            run_torch_profiler();
    }
    if (option("torch=") && traced_steps < torch_at)
        run_torch_profiler();
    puts("done");
    return (int)number("exit=", 0);
}
