/* The rules that every command which measures has. */
#ifndef HARNESS_ANALYSIS_RULES_H
#define HARNESS_ANALYSIS_RULES_H

#include "harness/result/finding.h"

/* rules_untested.c */
rule rule_busy_gpus, rule_shared_gpus, rule_missing_libraries, rule_refused_precisions,
    rule_not_tested;

/* rules_failures.c */
rule rule_failed_measurements;

#endif
