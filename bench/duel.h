/* The fastest of several ways to do one thing, on a card whose clock does not keep still. */
#ifndef BENCH_DUEL_H
#define BENCH_DUEL_H

#include <stdbool.h>
#include <stddef.h>

#define MOST_ENTRANTS 48

struct duel_timer {
    bool (*measure_rate)(void *context, size_t entrant, double *rate);
    void *context;
};

/* Of entrants that are about as fast, the first wins. */
struct duel_winners {
    size_t fastest;
    size_t steady; /* the first one in the lead that the fastest does not beat clearly */
};

bool duel_find_winners(struct duel_timer timer, size_t entrants, struct duel_winners *winners);

#endif
