/* Finding the shape and the cuBLASLt candidate that get the most out of a card. */
#ifndef BENCH_GEMM_TUNE_H
#define BENCH_GEMM_TUNE_H

#include "bench/matmul.h"

/* Times each candidate of each product on the operands as they are, and chooses the fastest. */
bool gemm_choose(struct matmul *products, size_t count, struct matmul **fastest);

#endif
