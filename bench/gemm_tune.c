#include "bench/gemm_tune.h"

#include "bench/duel.h"

/* The part of C that one SM computes at a time in cuBLAS's large kernels. */
#define TILE_ROWS ((size_t)128)
#define TILE_COLUMNS ((size_t)256)

#define MAX_PRODUCTS 2

size_t gemm_most_rows(size_t edge)
{
    return edge + edge / 4;
}

static double wave_filling(size_t rows, size_t columns, size_t sms)
{
    const size_t tiles = rows / TILE_ROWS * (columns / TILE_COLUMNS);
    const size_t waves = (tiles + sms - 1) / sms;

    return (double)tiles / (double)(waves * sms);
}

struct shape gemm_wave_shape(size_t edge, int sms)
{
    struct shape best = {edge, edge, edge};

    if (edge < TILE_COLUMNS)
        return best;
    for (size_t rows = edge + TILE_ROWS; rows <= gemm_most_rows(edge); rows += TILE_ROWS)
        if (wave_filling(rows, edge, (size_t)sms) > wave_filling(best.m, edge, (size_t)sms))
            best.m = rows;
    return best;
}

struct entrant {
    struct matmul *product;
    int candidate;
};

static struct matmul *put_forward(const struct entrant *entrant)
{
    entrant->product->chosen = entrant->candidate;
    return entrant->product;
}

static bool measure_rate(void *entrants, size_t number, double *rate)
{
    const struct matmul *product = put_forward((const struct entrant *)entrants + number);
    const struct operation operation = matmul_operation(product);
    double seconds = 0;

    enter_phase("trying cuBLASLt's candidates");
    if (!time_once(&operation, 1, &seconds))
        return false;
    *rate = matmul_teraflop(product) / seconds;
    return true;
}

bool gemm_choose(struct matmul *products, size_t count, struct matmul **fastest)
{
    struct entrant entrants[MAX_PRODUCTS * MAX_CANDIDATES];
    size_t entered = 0;
    size_t best = 0;

    for (int candidate = 0; candidate < MAX_CANDIDATES; candidate++)
        for (size_t i = 0; i < count && i < MAX_PRODUCTS; i++)
            if (candidate < products[i].candidates)
                entrants[entered++] = (struct entrant){&products[i], candidate};
    if (!entered)
        return matmul_refused();

    /* A first product loads its kernel, which must not come between two timings. */
    for (size_t i = 0; i < entered && entered > 1; i++)
        if (!matmul_run(put_forward(&entrants[i])))
            return false;
    if (!duel_find_fastest((struct duel_timer){measure_rate, entrants}, entered, &best))
        return false;
    *fastest = put_forward(&entrants[best]);
    return true;
}
