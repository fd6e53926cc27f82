/* What NCCL says of itself under NCCL_DEBUG=INFO. */
#ifndef HARNESS_SUPERVISOR_NCCL_LOG_H
#define HARNESS_SUPERVISOR_NCCL_LOG_H

#include <jansson.h>

/* For a worker: NCCL tells its transports and its warnings only in its log. */
json_t *nccl_log_variables(void);

/* Adds what the line tells to the lists "transports" and "warnings" of `log`. */
void nccl_log_scan(const char *line, json_t *log);

void nccl_log_merge(json_t *log, const json_t *other);

#endif
