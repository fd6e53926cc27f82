#include "tracer/window.h"

#include <poll.h>
#include <stdatomic.h>

#include "tracer/buffers.h"
#include "tracer/records.h"

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

/* About that of a kernel's. */
#define USUAL_RECORD_SIZE 208

/* Kernels come first, and only they are essential. */
static const uint32_t kinds[] = {ABI_KIND_CONCURRENT_KERNEL, ABI_KIND_MEMCPY, ABI_KIND_PEER_MEMCPY,
                                 ABI_KIND_MEMSET};

struct call {
    uint32_t domain, id;
};

static const struct call waits[] = {
    {ABI_DOMAIN_RUNTIME, ABI_CUDA_STREAM_SYNCHRONIZE},
    {ABI_DOMAIN_RUNTIME, ABI_CUDA_EVENT_SYNCHRONIZE},
    {ABI_DOMAIN_RUNTIME, ABI_CUDA_DEVICE_SYNCHRONIZE},
    {ABI_DOMAIN_DRIVER, ABI_CU_STREAM_SYNCHRONIZE},
    {ABI_DOMAIN_DRIVER, ABI_CU_EVENT_SYNCHRONIZE},
    {ABI_DOMAIN_DRIVER, ABI_CU_CTX_SYNCHRONIZE},
};

static const struct call uses_of_graphs[] = {
    {ABI_DOMAIN_RESOURCE, ABI_GRAPH_CREATED}, /* as a capture begins */
    {ABI_DOMAIN_RESOURCE, ABI_GRAPH_INSTANTIATED},
    {ABI_DOMAIN_DRIVER, ABI_CU_GRAPH_LAUNCH},
    {ABI_DOMAIN_DRIVER, ABI_CU_GRAPH_LAUNCH_PER_THREAD},
};

enum detaching {
    NOT_WANTED,
    WANTED,
    UNDER_WAY,
};

static struct {
    const struct cupti *cupti;
    uint32_t version;
    void *subscriber;
    bool is_open, was_taken_over;
    atomic_int detaching;
    atomic_bool may_have_graphs; /* it is never cleared, since a graph outlives a window */
} held;

static bool is_among(struct call call, const struct call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (calls[i].domain == call.domain && calls[i].id == call.id)
            return true;
    return false;
}

static bool listen_for(const struct call *calls, size_t count)
{
    for (const struct call *call = calls; call < calls + count; call++)
        if (held.cupti->enable_callback(1, held.subscriber, call->domain, call->id) != ABI_SUCCESS)
            return false;
    return true;
}

static void unsubscribe(void)
{
    if (held.subscriber)
        (void)held.cupti->unsubscribe(held.subscriber); /* there is nobody to tell */
    held.subscriber = NULL;
}

/* On a thread of the job. The end of a CUDA call is the one safe place to detach. */
static void on_call(void *context, uint32_t domain, uint32_t id, const void *data)
{
    const struct call call = {domain, id};
    int expected = WANTED;

    (void)context;
    if (is_among(call, uses_of_graphs, ARRAY_LEN(uses_of_graphs)))
        held.may_have_graphs = true;
    if (!held.may_have_graphs && is_among(call, waits, ARRAY_LEN(waits)) &&
        ((const struct abi_callback_data *)data)->site == ABI_SITE_EXIT &&
        atomic_compare_exchange_strong(&held.detaching, &expected, UNDER_WAY)) {
        unsubscribe();
        (void)held.cupti->finalize(); /* else it stays attached */
        held.detaching = NOT_WANTED;
    }
}

static bool refuse(enum tracer_event event, const char *text)
{
    records_add((struct tracer_message){.event = event}, text);
    records_send();
    return false;
}

static bool succeeds(const char *call, int result)
{
    const char *name = NULL;
    char text[256];

    if (result == ABI_SUCCESS)
        return true;
    if (held.cupti->result_text(result, &name) != ABI_SUCCESS || !name)
        name = "an unknown error";
    return refuse(result == ABI_MULTIPLE_SUBSCRIBERS ? TRACER_CUPTI_TAKEN : TRACER_CUPTI_FAILED,
                  snprintf(text, sizeof text, "%s gave %s", call, name) > 0 ? text : call);
}

static bool subscribe(void)
{
    void *subscriber = NULL;

    if (!succeeds("cuptiSubscribe", held.cupti->subscribe(&subscriber, on_call, NULL)))
        return false;
    held.subscriber = subscriber;
    if (held.version >= ABI_VERSION_12_6 && !listen_for(uses_of_graphs, ARRAY_LEN(uses_of_graphs)))
        held.may_have_graphs = true;
    return true;
}

static bool start(const struct cupti *cupti)
{
    if (!succeeds("cuptiGetVersion", cupti->version(&held.version)))
        return false;
    if (held.version < ABI_VERSION_11_8)
        return refuse(TRACER_CUPTI_FAILED, "its CUPTI is older than that of CUDA 11.8");
    if (!buffers_open())
        return refuse(TRACER_CUPTI_FAILED, "there is no memory for the tracer's buffers");
    if (!subscribe() ||
        !succeeds("cuptiActivityRegisterCallbacks",
                  cupti->register_buffers(buffers_lend, buffers_take_back)) ||
        !succeeds("cuptiActivityEnable", cupti->enable(kinds[0])))
        return false;
    for (size_t i = 1; i < ARRAY_LEN(kinds); i++)
        (void)cupti->enable(kinds[i]); /* copies then count as idle time */
    return true;
}

bool window_open(int connection, const struct cupti *cupti, struct tracer_message started)
{
    records_begin(connection, cupti);
    if (!cupti)
        return refuse(TRACER_NO_CUPTI, "libcupti was not found");
    held.cupti = cupti;
    held.is_open = start(cupti);
    if (!held.is_open)
        return false;
    started.started.cupti_version = held.version;
    records_add(started, cupti->path);
    return true;
}

/* Returns how many buffers came back. */
static size_t collect(uint32_t flush_flags)
{
    size_t dropped = 0;

    (void)held.cupti->flush(flush_flags); /* full buffers come back without it too */

    const size_t count = buffers_drain(records_read);

    if (held.cupti->dropped(NULL, 0, &dropped) != ABI_SUCCESS)
        dropped = 0;
    dropped += buffers_take_losses() / USUAL_RECORD_SIZE;
    if (dropped)
        records_add((struct tracer_message){.event = TRACER_DROPPED, .dropped = dropped}, NULL);
    return count;
}

bool window_pass_on(void)
{
    if (!held.is_open)
        return false;
    collect(0);
    return records_send();
}

void window_close(void)
{
    if (!held.is_open)
        return;
    held.is_open = false;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        (void)held.cupti->disable(kinds[i]); /* there is no other way to try */

    /* A profiler that has started meanwhile gets the buffers that were ours. */
    held.was_taken_over = !collect(ABI_FLUSH_FORCED) && buffers_lent();
    if (held.was_taken_over)
        refuse(TRACER_CUPTI_TAKEN, "it started during the window");
    records_send();
}

void window_give_way(void)
{
    const bool was_open = held.is_open;

    window_close();
    if (was_open)
        refuse(TRACER_CUPTI_TAKEN, "torch.profiler started during the window");
    window_let_go();
}

/*
 * Detaching waits for the GPUs. So it is done only where the job has just waited itself, and never
 * with several GPUs, where it might wait for half a collective. Before CUDA 12.6 it crashed any job
 * with graphs. With 13.0, a graph that had been traced still ended in a launch failure after it.
 */
void window_begin_detaching(void)
{
    if (held.subscriber && held.version >= ABI_VERSION_12_6 && !held.may_have_graphs &&
        !held.was_taken_over && records_device_count() == 1 && listen_for(waits, ARRAY_LEN(waits)))
        held.detaching = WANTED;
}

bool window_is_detaching(void)
{
    return held.detaching == WANTED && !held.may_have_graphs;
}

void window_let_go(void)
{
    int expected = WANTED;

    atomic_compare_exchange_strong(&held.detaching, &expected, NOT_WANTED);
    while (held.detaching == UNDER_WAY)
        (void)poll(NULL, 0, 1); /* only a pause */
    /* CUPTI stays attached, and will see graphs that we do not. */
    if (held.subscriber)
        held.may_have_graphs = true;
    unsubscribe();
    buffers_release();
}
