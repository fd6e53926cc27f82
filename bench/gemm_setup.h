/* Getting a product ready to be timed: choose a size, tune, and check. */
#ifndef BENCH_GEMM_SETUP_H
#define BENCH_GEMM_SETUP_H

#include "bench/matmul.h"

struct gemm_setup {
    struct matmul products[MOST_SHAPES];
    struct matmul *best; /* with normal random operands, and a reference that has been checked */
};

/* The task's `depth`, if it has one, multiplies k. Tear it down even if this fails. */
bool gemm_set_up(const json_t *task, const char *precision, struct gemm_setup *setup);
bool gemm_tear_down(struct gemm_setup *setup);

#endif
