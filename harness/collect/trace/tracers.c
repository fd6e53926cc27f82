#include "harness/collect/trace/tracers.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/clock.h"
#include "common/tracer_protocol.h"
#include "harness/base/process.h"

#define LAST_RECORDS_WAIT_S 10
#define LATEST_TIME (INT64_MAX / 2)

/* docs/performance.md has how it was chosen. */
#define LAUNCH_COST 4000

struct connection {
    pid_t pid;
    int fd; /* -1 once it has ended */
    size_t process;
    int rank;
    struct track *tracks[TRACER_MAX_DEVICES];
    uint32_t names[TRACER_NAME_SLOTS];
    size_t size;
    char pending[1 << 16];
};

bool tracers_open(struct tracers *tracers, const json_t *library_dirs)
{
    *tracers = (struct tracers){.library_dirs = library_dirs, .refusals = json_array()};

    const bool is_open = trace_open(&tracers->trace);

    tracers->trace.has_one_clock = true;
    return is_open && tracers->refusals;
}

void tracers_free(struct tracers *tracers)
{
    for (size_t i = 0; i < tracers->count; i++) {
        process_close(&tracers->connections[i]->fd);
        free(tracers->connections[i]);
    }
    free(tracers->connections);
    json_decref(tracers->cupti);
    json_decref(tracers->refusals);
    trace_free(&tracers->trace);
}

/*
 * -1 if that process does not answer. Anyone could have taken its address. Older releases of the
 * sandbox gVisor cannot tell who has, and name the caller itself.
 */
static int connect_to(pid_t pid, const json_t *library_dirs)
{
    struct sockaddr_un address;
    const socklen_t address_size = tracer_address(pid, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct tracer_request request = {""};
    const json_t *folder = NULL;
    struct ucred peer;
    socklen_t size = sizeof peer;

    FOR_EACH (folder, library_dirs)
        text_append(request.library_dirs, sizeof request.library_dirs, "%s\n",
                    json_string_value(folder));
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, address_size) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
        (peer.pid != pid && peer.pid != getpid()))
        process_close(&fd);
    else /* One that has turned us away already has left its reason to be read. */
        (void)send(fd, &request, sizeof request, MSG_NOSIGNAL);
    return fd;
}

void tracers_call(struct tracers *tracers, pid_t pid)
{
    if (find_by_number(tracers->refusals, "pid", pid))
        return;
    for (size_t i = 0; i < tracers->count; i++)
        if (tracers->connections[i]->pid == pid && tracers->connections[i]->fd >= 0)
            return;

    int fd = connect_to(pid, tracers->library_dirs);

    if (fd < 0)
        return;

    struct connection *connection = calloc(1, sizeof *connection);

    if (!connection || !make_room(&tracers->connections, tracers->count, &tracers->capacity,
                                  sizeof(struct connection *))) {
        tracers->lacks_memory = true;
        free(connection);
        process_close(&fd);
        return;
    }
    connection->pid = pid;
    connection->fd = fd;
    connection->process = tracers->count;
    tracers->connections[tracers->count++] = connection;
}

static void take_start(struct tracers *tracers, struct connection *connection,
                       const struct tracer_message *message, const char *path)
{
    connection->rank = message->started.rank;
    if (message->started.world_size > tracers->world_size)
        tracers->world_size = message->started.world_size;
    if (!tracers->cupti)
        tracers->cupti = json_pack("{so sI}", "path", json_text(path), "version",
                                   (json_int_t)message->started.cupti_version);
}

static json_t *uuid_text(const uint8_t bytes[16])
{
    static const uint8_t zeros[16];
    char text[48] = "GPU";

    for (size_t i = 0; i < 16; i++)
        text_append(text, sizeof text, "%s%02x",
                    i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", bytes[i]);
    return memcmp(bytes, zeros, sizeof zeros) == 0 ? json_null() : json_text(text);
}

static size_t number_of_card(const struct trace *trace, const struct track *track)
{
    for (size_t i = 0; has_value(track->facts, "device") && i < trace->count; i++)
        if (text_is(trace->tracks[i]->facts, "device", text_at(track->facts, "device")))
            return i + 1;
    return 0;
}

static bool take_device(struct tracers *tracers, struct connection *connection,
                        const struct tracer_message *message, const char *name)
{
    const uint32_t number = message->device.number % TRACER_MAX_DEVICES;
    struct track *track = trace_track(&tracers->trace, connection->process, (int)number);

    connection->tracks[number] = track;
    if (!track ||
        json_object_update_new(
            track->facts,
            json_pack("{so so so so si}", "rank",
                      connection->rank < 0 ? json_null() : json_integer(connection->rank), "name",
                      json_text(*name ? name : NULL), "sms",
                      message->device.sms ? json_integer(message->device.sms) : json_null(),
                      "device", uuid_text(message->device.uuid), "pid", connection->pid)) != 0)
        return false;
    track->card = number_of_card(&tracers->trace, track);
    track->launch_cost = LAUNCH_COST;
    return true;
}

static bool take_activity(struct trace *trace, struct connection *connection,
                          const struct tracer_message *message)
{
    static const struct {
        const char *name; /* as torch.profiler has them */
        enum activity_kind kind;
    } transfers[TRACER_EVENT_COUNT] = {
        [TRACER_MEMSET] = {"Memset", ACTIVITY_DEVICE_COPY},
        [TRACER_COPY_TO_DEVICE] = {"Memcpy HtoD", ACTIVITY_HOST_COPY},
        [TRACER_COPY_TO_HOST] = {"Memcpy DtoH", ACTIVITY_HOST_COPY},
        [TRACER_COPY_IN_DEVICE] = {"Memcpy DtoD", ACTIVITY_DEVICE_COPY},
        [TRACER_COPY_TO_PEER] = {"Memcpy PtoP", ACTIVITY_PEER_COPY},
    };
    struct track *track = connection->tracks[message->activity.device % TRACER_MAX_DEVICES];
    struct activity activity = {
        .start = message->activity.start,
        .end = message->activity.end,
        .threads = message->activity.threads,
        .name = connection->names[message->activity.name_slot % TRACER_NAME_SLOTS],
        .stream = message->activity.stream,
        .kind = transfers[message->event].kind};

    if (!track || activity.start < 0 || activity.end < activity.start || activity.end > LATEST_TIME)
        return true;
    if (message->event == TRACER_KERNEL)
        activity.kind =
            activity_has(trace, &activity, NAME_COLLECTIVE) ? ACTIVITY_COLLECTIVE : ACTIVITY_KERNEL;
    else if (!trace_name(trace, transfers[message->event].name, &activity.name))
        return false;
    return track_add(track, &activity);
}

static void take_refusal(struct tracers *tracers, const struct connection *connection,
                         const char *cause, const char *detail)
{
    json_array_append_new(tracers->refusals,
                          json_pack("{si ss so}", "pid", connection->pid, "cause", cause, "detail",
                                    json_text(detail)));
}

/* False if memory ran out. */
static bool take_message(struct tracers *tracers, struct connection *connection,
                         const struct tracer_message *message, const char *text)
{
    switch (message->event) {
    case TRACER_STARTED:
        take_start(tracers, connection, message, text);
        return true;
    case TRACER_NO_CUPTI:
        take_refusal(tracers, connection, "no-cupti", text);
        return true;
    case TRACER_CUPTI_TAKEN:
        take_refusal(tracers, connection, "other-profiler", text);
        return true;
    case TRACER_CUPTI_FAILED:
        take_refusal(tracers, connection, "cupti-failed", text);
        return true;
    case TRACER_DEVICE:
        return take_device(tracers, connection, message, text);
    case TRACER_NAME:
        return trace_name(&tracers->trace, text,
                          &connection->names[message->name_slot % TRACER_NAME_SLOTS]);
    case TRACER_DROPPED:
        tracers->dropped += (long long)(message->dropped % INT32_MAX);
        return true;
    default:
        return take_activity(&tracers->trace, connection, message);
    }
}

/* Takes the whole messages, and keeps the rest. False if they make no sense. */
static bool take_pending(struct tracers *tracers, struct connection *connection)
{
    struct tracer_message message;
    char text[TRACER_MAX_TEXT + 1];
    size_t at = 0;

    while (connection->size - at >= sizeof message) {
        memcpy(&message, connection->pending + at, sizeof message);
        if (message.event >= TRACER_EVENT_COUNT || message.text_size > TRACER_MAX_TEXT)
            return false;
        if (connection->size - at < sizeof message + message.text_size)
            break;
        memcpy(text, connection->pending + at + sizeof message, message.text_size);
        text[message.text_size] = '\0';
        tracers->lacks_memory |= !take_message(tracers, connection, &message, text);
        at += sizeof message + message.text_size;
    }
    connection->size -= at;
    memmove(connection->pending, connection->pending + at, connection->size);
    return true;
}

static void receive(struct tracers *tracers, struct connection *connection)
{
    const ssize_t size = recv(connection->fd, connection->pending + connection->size,
                              sizeof connection->pending - connection->size, 0);

    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    connection->size += size > 0 ? (size_t)size : 0;
    if (size <= 0 || !take_pending(tracers, connection))
        process_close(&connection->fd);
}

void tracers_listen(struct tracers *tracers, int milliseconds)
{
    struct pollfd *polls = calloc(tracers->count + 1, sizeof *polls);
    const double until = clock_now() + milliseconds / 1000.0;

    tracers->lacks_memory |= !polls;
    for (int left = milliseconds; polls && left > 0; left = (int)(1000 * (until - clock_now()))) {
        for (size_t i = 0; i < tracers->count; i++)
            polls[i] = (struct pollfd){.fd = tracers->connections[i]->fd, .events = POLLIN};
        if (poll(polls, tracers->count, left) < 0 && errno != EINTR)
            break;
        for (size_t i = 0; i < tracers->count; i++)
            if (polls[i].revents)
                receive(tracers, tracers->connections[i]);
    }
    free(polls);
}

size_t tracers_connected(const struct tracers *tracers)
{
    size_t count = 0;

    for (size_t i = 0; i < tracers->count; i++)
        count += tracers->connections[i]->fd >= 0;
    return count;
}

void tracers_hang_up(struct tracers *tracers)
{
    const double until = clock_now() + LAST_RECORDS_WAIT_S;

    for (size_t i = 0; i < tracers->count; i++)
        if (tracers->connections[i]->fd >= 0)
            (void)shutdown(tracers->connections[i]->fd, SHUT_WR); /* it may have ended already */
    while (tracers_connected(tracers) && clock_now() < until)
        tracers_listen(tracers, 10);
    for (size_t i = 0; i < tracers->count; i++)
        process_close(&tracers->connections[i]->fd);
}
