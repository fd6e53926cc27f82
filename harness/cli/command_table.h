/* The table of commands, for main, the help and the man page. */
#ifndef HARNESS_CLI_COMMAND_TABLE_H
#define HARNESS_CLI_COMMAND_TABLE_H

#include "harness/cli/parser.h"

struct command {
    const char *name;
    enum command_bit bit;
    void (*carry_out)(const struct options *options, struct problem *problem);
    const char *summary;
    const char *examples; /* the first also stands in the overview */
};

extern const struct command commands[];
extern const size_t command_count;

/* For the help: a paragraph that starts with an empty line. */
const char *exit_statuses_of(enum command_bit command);

#endif
