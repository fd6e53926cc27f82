#include "bench/gemm_setup.h"

#include "bench/buffers.h"
#include "bench/gemm_check.h"
#include "bench/gemm_tune.h"

/* Ten of these must end before the power cap arrives, also in fp64 on a GeForce. */
#define LONGEST_PRODUCT_S 0.016
#define LONGEST_DEEP_PRODUCT_S 0.064 /* several must fit in one of the burn's load steps */
#define SIZING_REPEATS 4

/* A seed per purpose, all from the task's. */
enum seed_use {
    SEED_FIRST_CHECK,
    SEED_TUNED_CHECK,
    SEED_A,
    SEED_B,
    SEED_SAMPLE,
};

static uint64_t seed_for(const json_t *task, enum seed_use use)
{
    return pattern_word(size_at(task, "seed"), use);
}

static size_t bytes_needed(const struct precision *precision, size_t edge, size_t depth)
{
    return (2 + 2 * depth) * gemm_most_rows(edge) * edge * element_size(precision->output) +
           WORKSPACE_BYTES;
}

static bool allocate(struct matmul *base, size_t edge, size_t depth)
{
    const size_t elements = gemm_most_rows(edge) * edge;
    const size_t input_bytes = depth * elements * element_size(base->precision->input);
    const size_t output_bytes = elements * element_size(base->precision->output);
    struct operands *at = &base->operands;

    return buffer_on_gpu(base->gpu, input_bytes, &at->a) &&
           buffer_on_gpu(base->gpu, input_bytes, &at->b) &&
           buffer_on_gpu(base->gpu, output_bytes, &at->c) &&
           buffer_on_gpu(base->gpu, output_bytes, &at->reference) &&
           (at->workspace || buffer_on_gpu(base->gpu, WORKSPACE_BYTES, &at->workspace));
}

/* Zeros and other quiet data run faster than anything a user multiplies. */
static bool fill_normal(const struct matmul *matmul, const json_t *task)
{
    const enum element_type type = matmul->precision->input;
    const struct shape shape = matmul->shape;
    cudaStream_t stream = matmul->gpu->stream;

    enter_phase("preparing the data");
    return CUDA_OK(kernel_fill_normal(matmul->operands.a, type, shape.k * shape.m,
                                      seed_for(task, SEED_A), stream)) &&
           CUDA_OK(kernel_fill_normal(matmul->operands.b, type, shape.k * shape.n,
                                      seed_for(task, SEED_B), stream));
}

/* Checks the card's very first product, a small one, and times it to size the real ones. */
static bool try_small(struct matmul *small, const json_t *task, double *seconds)
{
    const struct operation operation = matmul_operation(small);
    struct matmul *chosen = NULL;

    if (!matmul_create(small, 1) || !gemm_choose(small, 1, &chosen) ||
        !gemm_check_exact(chosen, seed_for(task, SEED_FIRST_CHECK)))
        return false;
    enter_phase("multiplying matrices");
    return time_once(&operation, SIZING_REPEATS, seconds);
}

static bool choose_edge(struct matmul *base, const json_t *task, size_t depth, size_t *edge)
{
    size_t free_bytes = 0;
    double seconds = 0;

    *edge = size_at(task, "first_edge");
    if (!allocate(base, *edge, 1) || !gpu_free_bytes(base->gpu, &free_bytes))
        return false;

    struct matmul small = *base;

    small.shape = (struct shape){*edge, *edge, *edge};

    const bool tried = try_small(&small, task, &seconds);

    if (!matmul_destroy(&small) || !tried)
        return false;
    while (*edge < size_at(task, "last_edge") && 8 * seconds <= LONGEST_PRODUCT_S &&
           8 * seconds * (double)depth <= LONGEST_DEEP_PRODUCT_S &&
           bytes_needed(base->precision, 2 * *edge, depth) <= free_bytes / 2) {
        *edge *= 2;
        seconds *= 8;
    }
    return true;
}

static void send_choice(const struct matmul *matmul)
{
    const struct shape shape = matmul->shape;

    send_detail("shape", json_pack("[iii]", (int)shape.m, (int)shape.n, (int)shape.k));
    send_detail("method", matmul->plain ? json_text("cuBLAS")
                                        : json_textf("cuBLASLt candidate %d of %d",
                                                     matmul->chosen + 1, matmul->candidates));
}

/* products[0] has the most rows, so its operands cover the other's. */
static bool choose_best(struct gemm_setup *setup, const json_t *task)
{
    const size_t count = setup->products[0].shape.m == setup->products[1].shape.m ? 1 : 2;

    for (size_t i = 0; i < count; i++)
        if (!matmul_create(&setup->products[i], int_at(task, "candidates")))
            return false;
    if (!fill_normal(&setup->products[0], task) ||
        !gemm_choose(setup->products, count, &setup->best))
        return false;
    send_choice(setup->best);
    return gemm_check_exact(setup->best, seed_for(task, SEED_TUNED_CHECK)) &&
           fill_normal(setup->best, task) &&
           gemm_make_reference(setup->best, seed_for(task, SEED_SAMPLE));
}

bool gemm_set_up(const json_t *task, const char *precision, struct gemm_setup *setup)
{
    const size_t depth = has_value(task, "depth") ? size_at(task, "depth") : 1;
    struct matmul base = {.precision = precision_find(precision)};
    struct gpu *gpu = NULL;
    size_t edge = 0;

    *setup = (struct gemm_setup){.best = NULL};
    if (!base.precision)
        return FAIL(STATUS_ERROR, "there is no precision '%s'", precision);
    if (!gpu_open(task, 0, &gpu) || !cublas_open(task, gpu))
        return false;
    base.gpu = gpu;
    if (!choose_edge(&base, task, depth, &edge) || !allocate(&base, edge, depth))
        return false;
    setup->products[0] = setup->products[1] = base;
    setup->products[0].shape = gemm_wave_shape(edge, gpu->sms);
    setup->products[1].shape = (struct shape){edge, edge, edge};
    for (size_t i = 0; i < ARRAY_LEN(setup->products); i++)
        setup->products[i].shape.k *= depth;
    return choose_best(setup, task);
}

bool gemm_tear_down(struct gemm_setup *setup)
{
    bool destroyed = true;

    for (size_t i = 0; i < ARRAY_LEN(setup->products); i++)
        destroyed &= matmul_destroy(&setup->products[i]);
    return destroyed;
}
