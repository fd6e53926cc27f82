/* Each figure of a result beside its values in the baseline's runs. */
#ifndef HARNESS_COMPARE_FIGURES_H
#define HARNESS_COMPARE_FIGURES_H

#include "harness/compare/baseline.h"
#include "harness/compare/kinds.h"

/* With fewer runs the usual noise is a floor; with so many, the runs alone decide. */
#define RUNS_TO_TRUST 5

/* Values are kept as logarithms, in which a loss and its recovery are the same distance. */
struct figure {
    const struct figure_kind *kind;
    json_t *ids;       /* as the result names them; a card that is gone keeps its old id */
    const json_t *row; /* in the result; NULL if that has none */
    const json_t *old; /* in the newest run that has it; NULL if the figure is new */
    const json_t *run; /* that run */
    bool is_asked_for; /* by the result's options, so that it must not be missing */
    size_t count;      /* of earlier values; 0 if `old` was skipped */
    size_t own_count;  /* the first so many are of these very cards, not others of their model */
    double logs[MOST_BASELINE_RUNS];
    double deviation; /* between runs; learn_noise sets it */
};

struct figures {
    struct figure *items;
    size_t count, capacity;
    json_t *places; /* in `items`, by key */
};

/* False if memory ran out. Free the figures either way. */
bool figures_gather(struct figures *figures, const json_t *result, const struct baseline *baseline);
void figures_free(struct figures *figures);

bool figure_rests_on_other_cards(const struct figure *figure);

/* It has a value on both sides, of one size. */
bool figure_is_comparable(const struct figure *figure);

/* Finite even for 0. */
double log_of(double value);

#endif
