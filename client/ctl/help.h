#pragma once

#include <stdio.h>

#include "client/ctl/arguments.h"

enum { HELP_LABEL_BYTES = 96 };

/* With no command, the overview. */
void help_print(FILE *out, const struct arguments *args);

/* What follows a mistake. `command` may be NULL. */
void help_print_hint(FILE *out, const struct command *command);

void help_write_synopsis(const struct command *command, char text[HELP_LABEL_BYTES]);

/* Such as "N"; "" for a flag. `option` is as option_describe gives it. */
const char *help_option_value(const cJSON *option);
