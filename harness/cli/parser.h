/* The command line. One table drives both the parser and the help. */
#ifndef HARNESS_CLI_PARSER_H
#define HARNESS_CLI_PARSER_H

#include "harness/base/options.h"

/* Bits, so that an option can belong to several. */
enum command_bit {
    FOR_RUN = 1,
    FOR_DIAGNOSE = 2,
    FOR_PID = 4, /* diagnose --pid */
    FOR_WATCH = 8,
    FOR_DEVICES = 16,
    FOR_EXEC = 32,
    FOR_SPLIT = 64,
    FOR_QUALIFY = 128,
    FOR_COMPARE = 256,
    FOR_REPORT = 512,
    FOR_MEASURING = FOR_RUN | FOR_QUALIFY,
    FOR_TESTING = FOR_MEASURING | FOR_DIAGNOSE,
    FOR_PICKING = FOR_DEVICES | FOR_EXEC,
    FOR_GATING = FOR_RUN | FOR_COMPARE,
    FOR_READING = FOR_COMPARE | FOR_REPORT, /* these take saved results, and touch no GPU */
    FOR_REPORTING = FOR_TESTING | FOR_READING,
    FOR_ALL = FOR_TESTING | FOR_PID | FOR_WATCH | FOR_SPLIT | FOR_PICKING | FOR_READING,
};

/* `arguments` ends with NULL. Free the options even if this fails. */
bool options_parse(char *const *arguments, enum command_bit command, struct options *options,
                   struct problem *problem);
void options_free(struct options *options);

void options_print_help(enum command_bit command, FILE *out);

#endif
