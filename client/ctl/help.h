#pragma once

#include <stdio.h>

#include "client/ctl/commands.h"

/* With no command, the overview. */
void help_print(FILE *out, const struct command *command);
