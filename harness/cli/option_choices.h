/* The words that an option takes, read from the tables that define them. */
#ifndef HARNESS_CLI_OPTION_CHOICES_H
#define HARNESS_CLI_OPTION_CHOICES_H

#include "harness/cli/option_table.h"

#define OPTION_TEXT_SIZE 256

/* Empty if the option takes any value. */
void option_choices(const char *option, const char *between, char out[OPTION_TEXT_SIZE]);

/* The row's help, with the choices in place of its CHOICES. */
void option_help(const struct option_row *row, char out[OPTION_TEXT_SIZE]);

#endif
