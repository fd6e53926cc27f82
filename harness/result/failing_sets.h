/* A result's failures, sorted into the smallest sets of GPUs that account for them. Pure. */
#ifndef HARNESS_RESULT_FAILING_SETS_H
#define HARNESS_RESULT_FAILING_SETS_H

#include "harness/result/pair_matrix.h"

struct failure_kind {
    const char *bench;  /* NULL: any that involves one card, and its health check */
    enum status status; /* ok: slow */
    const char *code;
    const char *what; /* happened to the GPUs, which are named first */
};

/* NULL if the row is sound. */
const struct failure_kind *failure_kind_of(const json_t *row);

/*
 * A list of {"code", "devices", "rows", "shape", "work"}. The shape is "card" for a card that fails
 * alone, "one-way", "pair", "partner" for a card that fails with every other, or "group". The work
 * begins a sentence on several GPUs, and is the same for all sets of a code.
 */
json_t *failing_sets(const json_t *result);

enum pair_state {
    PAIR_UNKNOWN,
    PAIR_SOUND,
    PAIR_FAILS,      /* in that way */
    PAIR_IRRELEVANT, /* it fails in another way, or takes another path */
};

/* `example` is a failed row of the way in question. */
enum pair_state pair_state(const struct pair_matrix *matrix, size_t one, size_t other,
                           const json_t *example);

/* The smallest cure that was seen to work on all of the row's GPUs, or NULL. */
const json_t *cure_for(const json_t *result, const json_t *row);

bool ids_within(const json_t *part, const json_t *whole);

#endif
