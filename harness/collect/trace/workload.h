/* Compares the kernels of two ranks, to tell a slower card from more work. */
#ifndef HARNESS_COLLECT_TRACE_WORKLOAD_H
#define HARNESS_COLLECT_TRACE_WORKLOAD_H

#include "harness/collect/trace/spans.h"
#include "harness/collect/trace/trace.h"

/*
 * Adds "work", "kernel_ratio" and "slower_kernels" to the facts of each track, all relative to the
 * track at `reference`, and "kernel_ratio_together" to those on its card. False if memory ran out.
 */
bool compare_workloads(const struct trace *trace, size_t reference, const struct spans *its_compute,
                       struct span window);

#endif
