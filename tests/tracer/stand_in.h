/* What the stand-ins for CUDA's driver and for CUPTI, and the job that uses them, share. */
#ifndef TESTS_TRACER_STAND_IN_H
#define TESTS_TRACER_STAND_IN_H

#include <stdbool.h>
#include <stdint.h>

/* What a GPU has done. `kind` and `direction` are CUPTI's numbers. */
struct work {
    uint32_t kind, direction, device, stream, threads;
    uint64_t start, end;
    char name[200];
};

/* CUPTI sets them when it attaches, and clears them when it is finalized. */
struct hooks {
    void (*did)(const struct work *work);
    void (*called)(uint32_t domain, uint32_t call, uint32_t site);
};

void driver_set_hooks(const struct hooks *hooks);
bool driver_is_hooked(void);

/* As cuInit, which loads the injected library. */
void driver_start(void);

void driver_run(const struct work *work);

/* As cudaStreamSynchronize. */
void driver_wait(void);

/* As cuStreamBeginCapture and cuGraphLaunch. */
void driver_make_graph(void);
void driver_launch_graph(void);

/* A breach of a contract ends the job, as it might on a real machine. */
_Noreturn void breach(const char *contract);

static inline void require(bool holds, const char *contract)
{
    if (!holds)
        breach(contract);
}

#endif
