/* A result's comparison for a terminal. */
#ifndef HARNESS_REPORT_COMPARISON_H
#define HARNESS_REPORT_COMPARISON_H

#include <jansson.h>
#include <stdio.h>

/* Starts with an empty line, and prints nothing without a comparison. */
void report_comparison(const json_t *result, FILE *out);

#endif
