/* Asks CUDA and NVML which GPUs there are, and joins their answers by UUID. */
#ifndef HARNESS_DEVICES_INVENTORY_H
#define HARNESS_DEVICES_INVENTORY_H

#include "harness/run/run.h"

/* Also selects those that are to be measured. */
bool take_inventory(struct run *run, struct problem *problem);

#endif
