#include "harness/collect/trace/torch_file.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>

#include "harness/collect/trace/spans.h"

#define CHUNK_SIZE (1 << 17)
#define MAX_DEVICES 4096

/* In nanoseconds. Two of them may be added, and such sums subtracted. */
#define LATEST_TIME 0x1p61L

/* Host events beyond what makes this cost are a loader's or the set-up's, and slow no launch. */
#define MAX_LAUNCH_COST 25000

/* The members that matter. All others are passed over. */
enum key {
    KEY_OTHER,
    KEY_EVENTS,
    KEY_DEVICES,
    KEY_DISTRIBUTED,
    KEY_BASE_TIME,
    KEY_VERDICT,
    KEY_PHASE,
    KEY_CATEGORY,
    KEY_NAME,
    KEY_START,
    KEY_DURATION,
    KEY_PID,
    KEY_TID,
    KEY_ARGUMENTS,
    KEY_DEVICE,
    KEY_STREAM,
    KEY_GRID,
    KEY_BLOCK,
    KEY_GROUP_NAME,
    KEY_GROUP_RANKS,
    KEY_ID,
    KEY_SMS,
    KEY_RANK,
    KEY_PROCESS,
    KEY_CUDA,
    KEY_CARD,
    KEY_LAUNCH_COST,
    KEY_WORLD_SIZE,
    KEY_COUNT,
};

/* How many objects and arrays lie around a value. */
enum depth {
    IN_FILE = 1,
    IN_SECTION, /* traceEvents, deviceProperties or distributedInfo */
    IN_ITEM,
    IN_ARGUMENTS,
    IN_DIMENSIONS,
};

/* An event, or a device's properties. NAN is a number that is absent. */
struct item {
    char phase[4], category[24], name[4096], group[256];
    long double numbers[KEY_COUNT];
};

struct reader {
    struct trace *trace;
    struct torch_file *file;
    size_t process;
    size_t depth;
    enum key keys[IN_DIMENSIONS + 1]; /* by depth */
    struct item item;
    long double no_numbers[KEY_COUNT]; /* copying them is faster than storing each NAN */
    json_t *devices;
    long double base_time, rank;
    size_t annotated_steps;
    int64_t launches, tracing_cost;
    bool has_events;
    const char *complaint; /* why reading was broken off */
};

static enum key key_named(size_t depth, const unsigned char *text, size_t length)
{
#define ROW(depth, text, key)              \
    {                                      \
        text, sizeof(text) - 1, depth, key \
    }
    static const struct {
        const char *text;
        size_t length;
        enum depth depth;
        enum key key;
    } rows[] = {
        ROW(IN_ITEM, "ph", KEY_PHASE),
        ROW(IN_ITEM, "cat", KEY_CATEGORY),
        ROW(IN_ITEM, "name", KEY_NAME),
        ROW(IN_ITEM, "pid", KEY_PID),
        ROW(IN_ITEM, "tid", KEY_TID),
        ROW(IN_ITEM, "ts", KEY_START),
        ROW(IN_ITEM, "dur", KEY_DURATION),
        ROW(IN_ITEM, "args", KEY_ARGUMENTS),
        ROW(IN_ITEM, "id", KEY_ID),
        ROW(IN_ITEM, "numSms", KEY_SMS),
        ROW(IN_ITEM, "rank", KEY_RANK),
        ROW(IN_ITEM, "process", KEY_PROCESS),
        ROW(IN_ITEM, "cuda", KEY_CUDA),
        ROW(IN_ITEM, "card", KEY_CARD),
        ROW(IN_ITEM, "launchCostNs", KEY_LAUNCH_COST),
        ROW(IN_ARGUMENTS, "device", KEY_DEVICE),
        ROW(IN_ARGUMENTS, "stream", KEY_STREAM),
        ROW(IN_ARGUMENTS, "grid", KEY_GRID),
        ROW(IN_ARGUMENTS, "block", KEY_BLOCK),
        ROW(IN_ARGUMENTS, "Process Group Name", KEY_GROUP_NAME),
        ROW(IN_ARGUMENTS, "Process Group Ranks", KEY_GROUP_RANKS),
        ROW(IN_SECTION, "rank", KEY_RANK),
        ROW(IN_SECTION, "world_size", KEY_WORLD_SIZE),
        ROW(IN_FILE, "traceEvents", KEY_EVENTS),
        ROW(IN_FILE, "deviceProperties", KEY_DEVICES),
        ROW(IN_FILE, "distributedInfo", KEY_DISTRIBUTED),
        ROW(IN_FILE, "baseTimeNanoseconds", KEY_BASE_TIME),
        ROW(IN_FILE, "verdict", KEY_VERDICT),
    };
#undef ROW

    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        if (rows[i].length == length && rows[i].depth == depth &&
            memcmp(rows[i].text, text, length) == 0)
            return rows[i].key;
    return KEY_OTHER;
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct reader *reader = context;

    if (reader->depth < ARRAY_LEN(reader->keys))
        reader->keys[reader->depth] = key_named(reader->depth, text, length);
    reader->has_events |= reader->keys[IN_FILE] == KEY_EVENTS;
    reader->file->is_result |= reader->keys[IN_FILE] == KEY_VERDICT;
    return true;
}

/* The member of the current item that a value belongs to. */
static enum key item_key(const struct reader *reader)
{
    if (reader->depth < IN_ITEM || reader->depth > IN_DIMENSIONS)
        return KEY_OTHER;
    if (reader->depth == IN_ITEM)
        return reader->keys[IN_ITEM];
    return reader->keys[IN_ITEM] == KEY_ARGUMENTS ? reader->keys[IN_ARGUMENTS] : KEY_OTHER;
}

/* What does not fit is cut. */
static void append(char *out, size_t size, const void *text, size_t length)
{
    const size_t used = strlen(out);
    const size_t taken = length < size - used ? length : size - used - 1;

    memcpy(out + used, text, taken);
    out[used + taken] = '\0';
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    struct reader *reader = context;
    struct item *item = &reader->item;
    const enum key key = item_key(reader);

    if (key == KEY_PHASE)
        append(item->phase, sizeof item->phase, text, length);
    else if (key == KEY_CATEGORY)
        append(item->category, sizeof item->category, text, length);
    else if (key == KEY_NAME)
        append(item->name, sizeof item->name, text, length);
    else if (key == KEY_GROUP_NAME || key == KEY_GROUP_RANKS)
        append(item->group, sizeof item->group, text, length);
    return true;
}

/* Old releases wrote the categories in other ways. */
static bool is_of_gpu(const char *category)
{
    static const char *const categories[] = {"kernel", "gpu_memcpy", "gpu_memset", "Kernel",
                                             "Memcpy", "Memset",     NULL};

    return text_is_among(category, categories);
}

/* About what it costs the job when torch.profiler records such an event of the host. */
static int64_t cost_of_recording(const char *category)
{
    static const struct {
        const char *category;
        int64_t cost;
    } rows[] = {{"cpu_op", 2000},   {"cuda_runtime", 6000}, {"cuda_driver", 6000},
                {"Operator", 2000}, {"Runtime", 6000},      {"python_function", 1000}};

    for (size_t i = 0; i < ARRAY_LEN(rows); i++)
        if (text_equal(category, rows[i].category))
            return rows[i].cost;
    return 0;
}

/* A double would lose the nanoseconds of a time since 1970. */
static long double number_in(const char *text, size_t length)
{
    char digits[48] = "";

    append(digits, sizeof digits, text, length);
    return length < sizeof digits ? strtold(digits, NULL) : NAN;
}

/* `otherwise` for anything but a number from 0 to `most`. */
static long long whole(long double number, long long most, long long otherwise)
{
    return number >= 0 && number <= (long double)most ? (long long)number : otherwise;
}

static int on_number(void *context, const char *text, size_t length)
{
    struct reader *reader = context;
    const enum key section = reader->keys[IN_FILE];
    const enum key key = item_key(reader);
    long double *number = &reader->item.numbers[key];

    if (reader->depth == IN_FILE && section == KEY_BASE_TIME)
        reader->base_time = number_in(text, length);
    if (reader->depth == IN_SECTION && section == KEY_DISTRIBUTED) {
        if (reader->keys[IN_SECTION] == KEY_RANK)
            reader->rank = number_in(text, length);
        if (reader->keys[IN_SECTION] == KEY_WORLD_SIZE)
            reader->file->world_size = (int)whole(number_in(text, length), INT_MAX, 0);
    }
    /* Most events are the host's, and reading their numbers would take most of the time. */
    if (key == KEY_OTHER || (*reader->item.category && !is_of_gpu(reader->item.category)))
        return true;
    if (reader->depth == IN_DIMENSIONS && !isnan(*number))
        *number *= number_in(text, length);
    else
        *number = number_in(text, length);
    return true;
}

static enum activity_kind kind_of(const struct item *item, unsigned traits)
{
    if (strcasecmp(item->category, "kernel") == 0)
        return traits & NAME_COLLECTIVE ? ACTIVITY_COLLECTIVE : ACTIVITY_KERNEL;
    if (text_contains(item->name, "PtoP"))
        return ACTIVITY_PEER_COPY;
    return text_contains(item->name, "Hto") || text_contains(item->name, "toH")
               ? ACTIVITY_HOST_COPY
               : ACTIVITY_DEVICE_COPY;
}

static bool give_up(struct reader *reader, const char *complaint)
{
    reader->complaint = complaint;
    return false;
}

static bool add_activity(struct reader *reader)
{
    const struct item *item = &reader->item;
    const long double *numbers = item->numbers;
    const long double start = roundl(1000 * numbers[KEY_START]);
    const long double end = start + roundl(1000 * numbers[KEY_DURATION]);
    const long long device =
        whole(isnan(numbers[KEY_DEVICE]) ? numbers[KEY_PID] : numbers[KEY_DEVICE], MAX_DEVICES, 0);

    if (!(fabsl(start) < LATEST_TIME && fabsl(end) < LATEST_TIME))
        return give_up(reader, "an event of a GPU has no valid \"ts\" and \"dur\"");
    /* One that had not finished when the profiler stopped. */
    if (end < start || (start == 0 && end == 0))
        return true;

    struct track *track = trace_track(reader->trace, reader->process, (int)device);
    struct activity activity = {
        .start = (int64_t)start,
        .end = (int64_t)end,
        .threads = (uint64_t)whole(numbers[KEY_GRID] * numbers[KEY_BLOCK], LLONG_MAX / 2, 0),
        .stream = (uint32_t)whole(numbers[KEY_STREAM], UINT32_MAX,
                                  whole(numbers[KEY_TID], UINT32_MAX, 0))};

    if (!track || !trace_name(reader->trace, item->name, &activity.name) ||
        !trace_name(reader->trace, item->group, &activity.group))
        return give_up(reader, NO_MEMORY_FOR_TRACE);
    activity.kind = kind_of(item, reader->trace->names[activity.name].traits);
    reader->launches++;
    return track_add(track, &activity) || give_up(reader, NO_MEMORY_FOR_TRACE);
}

static json_t *whole_or_null(long double number)
{
    const long long value = whole(number, INT_MAX, -1);

    return value < 0 ? json_null() : json_integer(value);
}

static json_t *describe_device(const struct item *item)
{
    const long double *numbers = item->numbers;

    return json_pack("{so so so so so so so so}", "id", whole_or_null(numbers[KEY_ID]), "name",
                     json_textf("%.100s", item->name), "sms", whole_or_null(numbers[KEY_SMS]),
                     "rank", whole_or_null(numbers[KEY_RANK]), "process",
                     whole_or_null(numbers[KEY_PROCESS]), "cuda", whole_or_null(numbers[KEY_CUDA]),
                     "card", whole_or_null(numbers[KEY_CARD]), "launch_cost",
                     whole_or_null(numbers[KEY_LAUNCH_COST]));
}

static bool take_item(struct reader *reader)
{
    const struct item *item = &reader->item;

    if (reader->keys[IN_FILE] == KEY_DEVICES && json_array_size(reader->devices) < MAX_DEVICES)
        json_array_append_new(reader->devices, describe_device(item));
    if (reader->keys[IN_FILE] != KEY_EVENTS || !text_equal(item->phase, "X"))
        return true;
    if (text_starts_with(item->name, "ProfilerStep#") && !text_starts_with(item->category, "gpu_"))
        reader->annotated_steps++;
    reader->tracing_cost += cost_of_recording(item->category);
    return !is_of_gpu(item->category) || add_activity(reader);
}

static int on_open(void *context)
{
    struct reader *reader = context;
    struct item *item = &reader->item;

    if (++reader->depth < ARRAY_LEN(reader->keys))
        reader->keys[reader->depth] = KEY_OTHER;
    if (reader->depth == IN_ITEM) {
        *item->phase = *item->category = *item->name = *item->group = '\0';
        memcpy(item->numbers, reader->no_numbers, sizeof item->numbers);
    }
    return true;
}

static int on_close(void *context)
{
    struct reader *reader = context;

    return reader->depth-- != IN_ITEM || take_item(reader);
}

static bool refuse_text(const struct reader *reader, const char *path, size_t offset,
                        struct problem *problem)
{
    if (reader->complaint)
        return BAD_INPUT(problem, "cannot read '%s': %s", path, reader->complaint);
    if (reader->has_events)
        return BAD_INPUT(problem, "'%s' is damaged: it stops being JSON at byte %zu", path, offset);
    return BAD_INPUT(problem, "'%s' is not a trace of torch.profiler: it is not JSON", path);
}

static bool parse(gzFile in, yajl_handle parser, struct reader *reader, const char *path,
                  struct problem *problem)
{
    static unsigned char chunk[CHUNK_SIZE];
    size_t offset = 0;
    int error = Z_OK;

    for (int length; (length = gzread(in, chunk, sizeof chunk)) > 0; offset += (size_t)length)
        if (yajl_parse(parser, chunk, (size_t)length) != yajl_status_ok)
            return refuse_text(reader, path, offset + yajl_get_bytes_consumed(parser), problem);
    gzerror(in, &error);
    if (error == Z_ERRNO)
        return BAD_INPUT(problem, "cannot read '%s': %s", path, strerror(errno));
    if (error != Z_OK && error != Z_BUF_ERROR)
        return BAD_INPUT(problem, "'%s' is damaged: it cannot be decompressed", path);
    if (!offset && error == Z_OK)
        return BAD_INPUT(problem, "'%s' is empty", path);
    if (error == Z_BUF_ERROR || yajl_complete_parse(parser) != yajl_status_ok)
        return BAD_INPUT(
            problem, "'%s' is cut short; was it copied before the profiler had written all?", path);
    return reader->has_events || reader->file->is_result ||
           BAD_INPUT(problem, "'%s' is not a trace of torch.profiler: it has no \"traceEvents\"",
                     path);
}

/* In a trace that gpuvet has saved, each "device" is a rank. */
static void restore_rank(const json_t *device, struct track *track)
{
    json_object_set(track->facts, "rank", json_object_get(device, "rank"));
    if (has_value(device, "cuda"))
        json_object_set(track->facts, "cuda", json_object_get(device, "cuda"));
    if (size_at(device, "card"))
        track->card = track->process + size_at(device, "card") % MAX_DEVICES;
    track->process += size_at(device, "process") % MAX_DEVICES;
    track->launch_cost = int_at(device, "launch_cost");
}

/* What is said of the whole file may come after its events. */
static void describe_track(const struct reader *reader, const char *path, struct track *track)
{
    const json_t *device = find_by_number(reader->devices, "id", int_at(track->facts, "cuda"));

    track_shift(track, whole(reader->base_time, (long long)LATEST_TIME, 0));
    track->annotated_steps = reader->annotated_steps;
    track->launch_cost = earlier(reader->tracing_cost / reader->launches, MAX_LAUNCH_COST);
    json_object_set_new(track->facts, "file", json_text(path));
    json_object_set_new(track->facts, "rank", whole_or_null(reader->rank));
    json_object_set(track->facts, "name", json_object_get(device, "name"));
    json_object_set(track->facts, "sms", json_object_get(device, "sms"));
    if (has_value(device, "rank"))
        restore_rank(device, track);
}

bool torch_file_read(const char *path, size_t position, struct trace *trace,
                     struct torch_file *file, struct problem *problem)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_map_key = on_key,
                                             .yajl_start_map = on_open,
                                             .yajl_end_map = on_close,
                                             .yajl_start_array = on_open,
                                             .yajl_end_array = on_close};
    struct reader reader = {
        .trace = trace, .file = file, .process = position * MAX_DEVICES, .rank = NAN};
    const size_t first = trace->count;
    gzFile in = gzopen(path, "rbe");

    *file = (struct torch_file){.world_size = 0};
    if (!in)
        return BAD_INPUT(problem, "cannot read '%s': %s", path, strerror(errno));
    reader.devices = json_array();
    for (size_t i = 0; i < KEY_COUNT; i++)
        reader.no_numbers[i] = NAN;

    yajl_handle parser = yajl_alloc(&callbacks, NULL, &reader);
    /* The profiler copies names as they come, even if they are not UTF-8. */
    const bool is_read = parser && yajl_config(parser, yajl_dont_validate_strings, 1)
                             ? parse(in, parser, &reader, path, problem)
                             : CANNOT(problem, NO_MEMORY_FOR_TRACE);

    for (size_t i = first; is_read && i < trace->count; i++)
        describe_track(&reader, path, trace->tracks[i]);
    if (parser)
        yajl_free(parser);
    json_decref(reader.devices);
    (void)gzclose(in); /* parse has seen any error */
    return is_read;
}
