#include "bench/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/buffers.h"
#include "bench/events.h"
#include "bench/protocol.h"
#include "bench/tasks.h"
#include "common/lines.h"

#define TASK_ROW(name, ...) {#name, task_##name},

static const struct {
    const char *name;
    bool (*run)(const json_t *task);
} tasks[] = {
    CARD_BENCHMARKS(TASK_ROW) /* such as memory */
    {TASK_NVML, task_nvml},
    {TASK_NVML_GPU, task_nvml_gpu},
    {TASK_NVML_LOAD, task_nvml_load},
    {TASK_SENSORS, task_sensors},
    {TASK_XID_START, task_xid_start},
    {TASK_XID_READ, task_xid_read},
    {TASK_CARD_FILES, task_card_files},
    {TASK_CUDA, task_cuda},
    {TASK_PROBE, task_probe},
    {TASK_CUBLAS, task_cublas},
    {TASK_GEMM, task_gemm},
    {TASK_GEMM_SUSTAINED, task_gemm_sustained},
    {TASK_BURN, task_burn},
    {TASK_MEMORY_TEST, task_memory_test},
    {TASK_HOST, task_host},
    {TASK_P2P, task_p2p},
    {TASK_NCCL, task_nccl},
    {TASK_NCCL_ID, task_nccl_id},
    {TASK_NCCL_JOIN, task_nccl_join},
    {TASK_ALLREDUCE, task_allreduce},
    {TASK_PEER_KERNEL, task_peer_kernel},
    {TASK_PEER_FLAG, task_peer_flag},
    {TASK_COLLECTIVES, task_collectives},
    {TASK_DATAPARALLEL, task_dataparallel},
};

static bool run_task(const json_t *task)
{
    for (size_t i = 0; i < ARRAY_LEN(tasks); i++)
        if (text_is(task, "task", tasks[i].name))
            return tasks[i].run(task);
    return FAIL(STATUS_ERROR, "the worker does not know the task '%s'", text_at(task, "task"));
}

static void serve(const char *line)
{
    json_t *task = json_loads(line, 0, NULL);

    /* The supervisor has been told of any failure, and ends this process if it has to. */
    (void)run_task(task);
    (void)buffers_release();
    json_decref(task);
    send_done();
}

int worker_main(void)
{
    static struct line_reader reader;

    /* A program that a library starts must not keep the channel open. */
    if (fcntl(PROTOCOL_FD, F_SETFD, FD_CLOEXEC) != 0) {
        fputs("gpuvet: " WORKER_ARGUMENT " is for gpuvet's own use\n", stderr);
        return 2;
    }
    /* What a library printed just before a hang is the most useful part. */
    if (setvbuf(stdout, NULL, _IOLBF, 0) != 0)
        return EXIT_FAILURE;
    json_watch_memory();
    while (events_are_heard()) {
        const char *line = lines_next(&reader);

        if (line)
            serve(line);
        else if (lines_read(&reader, PROTOCOL_FD) != LINE_INPUT_READ)
            return EXIT_SUCCESS;
    }
    return EXIT_FAILURE;
}
