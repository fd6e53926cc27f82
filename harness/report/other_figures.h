/* Figures that no other table shows: of a newly added benchmark, or from a newer gpuvet. */
#ifndef HARNESS_REPORT_OTHER_FIGURES_H
#define HARNESS_REPORT_OTHER_FIGURES_H

#include "harness/result/result.h"

#define OTHER_NAME_SIZE 256

/* If the row is such a one, gives its card and names it; otherwise NULL. */
const json_t *card_of_other_figure(const json_t *result, const json_t *row,
                                   char name[OTHER_NAME_SIZE]);

#endif
