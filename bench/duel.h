/* The fastest of several ways to do one thing, on a card whose clock does not keep still. */
#ifndef BENCH_DUEL_H
#define BENCH_DUEL_H

#include <stdbool.h>
#include <stddef.h>

struct duel_timer {
    bool (*measure_rate)(void *context, size_t entrant, double *rate);
    void *context;
};

/* Of entrants that are about as fast, it gives the first. */
bool duel_find_fastest(struct duel_timer timer, size_t entrants, size_t *fastest);

#endif
