/* The fastest of several ways to do one thing, on a card whose clock does not keep still. */
#ifndef BENCH_DUEL_H
#define BENCH_DUEL_H

#include <stdbool.h>
#include <stddef.h>

struct duel_timer {
    bool (*measure_rate)(void *context, size_t entrant, double *rate);
    void *context;
};

/* Of entrants that are about as fast, the first wins. */
struct duel_winners {
    size_t fastest;
    size_t clear; /* needs a much wider lead over earlier ones, so noise seldom changes it */
};

bool duel_find_winners(struct duel_timer timer, size_t entrants, struct duel_winners *winners);

#endif
