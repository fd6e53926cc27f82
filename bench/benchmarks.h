/*
 * The benchmarks that give one figure for each card, on all cards at once. A new one is a file here
 * with its `task_NAME`, and a row: the worker, `run`, `--only`, the gate and the reports follow.
 *
 * Its task has `bytes`, far more than any cache holds, and `rest_s`. The unit is "TFLOP/s", "GB/s"
 * or "us", where lower is better. The deviation is the figure's usual one between runs, from
 * scripts/measure-noise.py.
 */
#ifndef BENCH_BENCHMARKS_H
#define BENCH_BENCHMARKS_H

/* name, variant, metric, unit, deviation, and what progress calls it */
#define CARD_BENCHMARKS(ROW) ROW(memory, "copy", "bandwidth", "GB/s", 0.005, "Device memory")

#endif
