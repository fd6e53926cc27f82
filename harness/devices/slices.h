#ifndef HARNESS_DEVICES_SLICES_H
#define HARNESS_DEVICES_SLICES_H

#include "harness/run/run.h"

/* Replaces the one selected GPU with its slices, in the run and in the result. */
bool cut_into_slices(struct run *run, struct problem *problem);

#endif
