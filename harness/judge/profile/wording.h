/* What the findings about a profile have in common. */
#ifndef HARNESS_JUDGE_PROFILE_WORDING_H
#define HARNESS_JUDGE_PROFILE_WORDING_H

#include "harness/judge/profile/ranks.h"
#include "harness/result/finding.h"

/* Less idleness than this from tracing is not worth a word. */
#define NOTABLE_TRACING 0.05

#define PHRASE_SIZE 256

/* Gives the finding the ranks that are named, its cause, and the share of a step to be won. */
json_t *about_ranks(json_t *finding, const struct ranks *ranks, const char *cause, double gain);

/* As "each 112 ms step", or "the time" if no step is known. */
void phrase_step(const struct ranks *ranks, char text[PHRASE_SIZE]);

/* As "a step should take about 77 ms", for a gain of that share. */
void phrase_gain(const struct ranks *ranks, double gain, char text[PHRASE_SIZE]);

/* Evidence and remedies for a GPU that is left idle. */
void advise_on_idleness(json_t *finding, const struct ranks *ranks, const json_t *facts);

/* The rules, in the order of their findings. */
void note_late_ranks(json_t *result, struct ranks *ranks, json_t *findings);
void note_common_losses(struct ranks *ranks, json_t *findings);
void note_doubts(const json_t *result, json_t *findings);

/* Whether all ranks were traced, and their collectives matched. */
bool sees_whole_job(const json_t *profile);

/* A job in which no step repeated may have shown only its start, which says nothing. */
bool never_got_going(const json_t *profile);

#endif
