/* The stages and rules that `qualify` adds to those of `run`. */
#ifndef HARNESS_QUALIFY_QUALIFY_H
#define HARNESS_QUALIFY_QUALIFY_H

#include "harness/result/finding.h"
#include "harness/run/rounds.h"

/* stage_stress.c. Each card's sensors and counters go to its "health", under "before" and "after".
 */
void read_sensors_before(struct run *run);
void stress_cards(struct run *run);

/* Lets the task read the card's sensors, if they have answered before. Returns the parameters. */
json_t *with_sensors(const struct device *device, json_t *parameters);

/* stage_burn.c. Of the cards whose record says "to_burn". */
void burn_cards(struct cards *cards);

rule rule_health;                                /* rules_health.c */
rule rule_speed;                                 /* rules_speed.c */
rule rule_host_links;                            /* rules_host_links.c */
rule rule_changes, rule_gpu_count, rule_journal; /* rules_changes.c */

/* card_verdicts.c. The result's "cards". */
json_t *judge_cards(const json_t *result);

#endif
