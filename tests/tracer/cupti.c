/*
 * Stands in for CUPTI, and holds its user to the contracts in NVIDIA's headers. It writes records
 * by their offsets, and shares no declaration with the tracer.
 * STAND_IN_VERSION is its API version, and STAND_IN_ERROR a result for cuptiSubscribe.
 */
#include "tests/tracer/cupti.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/tracer/stand_in.h"

#define MAX_NAMES 1024
#define KERNEL 10
#define SERIAL_KERNEL 3

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_leaving_call;
static pid_t owner;
static bool is_torn_down;

static struct {
    callback *on_call;
    void *context;
    bool calls[4][1024];
    bool saw_graph;
    request *lend;
    give_back *take_back;
    uint64_t kinds;
    uint8_t *buffer;
    size_t size, used, dropped, flushes;
    char *names[MAX_NAMES];
} state;

static uint32_t version(void)
{
    const char *text = getenv("STAND_IN_VERSION");

    return text ? (uint32_t)strtol(text, NULL, 10) : 130001;
}

static void tear_down(void)
{
    is_torn_down = true;
}

__attribute__((constructor)) static void load(void)
{
    owner = getpid();
    require(atexit(tear_down) == 0, "an exit handler can be added");
}

static void enter(void)
{
    require(getpid() == owner, "a forked child does not call CUPTI");
    pthread_mutex_lock(&lock);
    require(!is_torn_down, "CUPTI is not called after its own exit handler");
}

static int leave(int result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

/* They grow from release to release. */
size_t stand_in_record_size(uint32_t kind)
{
    return kind == KERNEL ? 208 + 8 * (version() % 5) : 88;
}

static void return_buffer(void)
{
    if (state.buffer)
        state.take_back(NULL, 0, state.buffer, state.size, state.used);
    state.buffer = NULL;
}

static const char *shared_name(const char *name)
{
    size_t i = 0;

    while (state.names[i] && strcmp(state.names[i], name) != 0)
        require(++i < MAX_NAMES, "the stand-in has room for the job's names");
    if (!state.names[i])
        state.names[i] = strdup(name);
    return state.names[i];
}

#define PUT(record, offset, type, value) memcpy((record) + (offset), &(type){value}, sizeof(type))

static void write_record(uint8_t *record, const struct work *work)
{
    memset(record, 0xa5, stand_in_record_size(work->kind));
    PUT(record, 0, uint32_t, work->kind);
    PUT(record, 16, uint64_t, work->start);
    PUT(record, 24, uint64_t, work->end);
    PUT(record, work->kind == KERNEL ? 40 : 32, uint32_t, work->device);
    PUT(record, work->kind == KERNEL ? 48 : 40, uint32_t, work->stream);
    if (work->kind != KERNEL) {
        PUT(record, 4, uint8_t, (uint8_t)work->direction);
        return;
    }
    for (size_t i = 0; i < 6; i++)
        PUT(record, 52 + 4 * i, uint32_t, i == 1 ? work->threads / 128 : i == 3 ? 128 : 1);
    PUT(record, 104, const char *, shared_name(work->name));
}

static void record(const struct work *work)
{
    size_t max_records = 1;

    if (state.buffer && state.used + stand_in_record_size(work->kind) > state.size)
        return_buffer();
    if (!state.buffer) {
        state.used = 0;
        state.lend(&state.buffer, &state.size, &max_records);
        require((uintptr_t)state.buffer % 8 == 0 && !max_records, "a buffer is aligned to 8 bytes");
    }
    if (!state.buffer) {
        require(version() >= 27, "CUPTI before 12.9 is given a buffer, or it crashes");
        state.dropped++;
        return;
    }
    write_record(state.buffer + state.used, work);
    state.used += stand_in_record_size(work->kind);
}

static void on_work(const struct work *work)
{
    enter();
    if (state.kinds >> work->kind & 1)
        record(work);
    leave(0);
}

static void on_api_call(uint32_t domain, uint32_t call, uint32_t site)
{
    enter();

    callback *on_call = state.calls[domain][call] ? state.on_call : NULL;
    void *context = state.context;

    state.saw_graph |= domain == 3 || call == 514;
    leave(0);
    is_leaving_call = site == 1;
    if (on_call)
        on_call(context, domain, call, domain == 3 ? NULL : &site);
    is_leaving_call = false;
}

int cuptiGetVersion(uint32_t *out)
{
    *out = version();
    return 0;
}

int cuptiGetResultString(int result, const char **text)
{
    *text = result == 39 ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
                         : "CUPTI_ERROR_NOT_INITIALIZED";
    return 0;
}

int cuptiSubscribe(void **subscriber, callback *on_call, void *context)
{
    static const struct hooks hooks = {on_work, on_api_call};
    const char *error = getenv("STAND_IN_ERROR");

    enter();
    if (error || state.on_call)
        return leave(error ? (int)strtol(error, NULL, 10) : 39);
    state.on_call = on_call;
    state.context = context;
    *subscriber = &state;
    driver_set_hooks(&hooks);
    return leave(0);
}

int cuptiUnsubscribe(void *subscriber)
{
    enter();
    require(subscriber == &state && state.on_call, "only a subscriber unsubscribes");
    state.on_call = NULL;
    memset(state.calls, 0, sizeof state.calls);
    return leave(0);
}

int cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t call)
{
    enter();
    require(subscriber == &state && state.on_call, "only a subscriber enables a callback");
    require(domain >= 1 && domain <= 3 && call < 1024, "a callback is of a call that exists");
    state.calls[domain][call] = enable;
    return leave(0);
}

int cuptiActivityRegisterCallbacks(request *lend, give_back *take_back)
{
    enter();
    require(state.on_call, "a profiler subscribes first");
    state.lend = lend;
    state.take_back = take_back;
    return leave(0);
}

int cuptiActivityEnable(uint32_t kind)
{
    enter();
    require(state.lend && state.on_call, "buffers are offered before an activity is enabled");
    require(kind != SERIAL_KERNEL, "kernels are not made to run one at a time");
    state.kinds |= (uint64_t)1 << kind;
    return leave(0);
}

int cuptiActivityDisable(uint32_t kind)
{
    enter();
    state.kinds &= ~((uint64_t)1 << kind);
    return leave(0);
}

/* A busy GPU's last buffer mostly holds a kernel that has not finished. */
int cuptiActivityFlushAll(uint32_t flags)
{
    enter();
    require(state.lend, "buffers are offered before a flush");
    if (flags & 1)
        record(&(struct work){.kind = KERNEL, .name = "unfinished"});
    if (flags & 1 || ++state.flushes % 2 == 0)
        return_buffer();
    return leave(0);
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **current)
{
    uint8_t *next =
        *current ? (uint8_t *)*current + stand_in_record_size(*(uint32_t *)*current) : buffer;

    enter();
    require(state.lend, "records are read before CUPTI is finalized");
    require(*(uint32_t *)buffer, "a buffer is read as CUPTI has left it");
    require(next >= buffer && next <= buffer + used, "a record is in its buffer");
    *current = next;
    return leave(next < buffer + used ? 0 : 12);
}

int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count)
{
    enter();
    require(!context && !stream, "drops are counted for the global queue");
    *count = state.dropped;
    state.dropped = 0;
    return leave(0);
}

int cuptiFinalize(void)
{
    enter();
    require(is_leaving_call, "CUPTI is finalized at the end of a CUDA call");
    require(version() >= 24, "CUPTI before 12.6 is not finalized, which crashes graphs");
    require(!state.saw_graph, "CUPTI is not finalized once it has seen a graph, which crashed one");
    require(!state.kinds && !state.buffer, "activities are disabled and flushed before the end");
    require(!state.on_call, "the subscriber leaves first, since nobody promises that this ends it");
    record(&(struct work){.kind = KERNEL, .start = 1, .end = 2, .name = "was still running"});
    return_buffer();
    for (size_t i = 0; i < MAX_NAMES; i++)
        free(state.names[i]);
    memset(&state, 0, sizeof state);
    driver_set_hooks(NULL);
    return leave(0);
}

bool stand_in_is_tracing(void)
{
    enter();
    return leave(state.kinds || state.on_call);
}
