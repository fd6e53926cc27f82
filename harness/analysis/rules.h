/* The rules that make findings. Each finding says what happened, how we know, and what to type. */
#ifndef HARNESS_ANALYSIS_RULES_H
#define HARNESS_ANALYSIS_RULES_H

#include "harness/result/finding.h"

typedef void rule(const json_t *result, json_t *findings);

/* devices/rules_machine.c */
rule rule_no_gpu, rule_nvml, rule_stuck_workers;

/* rules_untested.c */
rule rule_busy_gpus, rule_shared_gpus, rule_missing_libraries, rule_refused_precisions,
    rule_not_tested;

/* rules_failures.c */
rule rule_failed_measurements;

/* diagnose/rules_diagnosis.c */
rule rule_what_works;
void add_cures(const json_t *result, const json_t *rows, json_t *finding);

#endif
