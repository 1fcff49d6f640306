/* What plugins add to the command line. gtrainctl loads none: it asks the daemon that the command
 * would reach, or the gtraind that it would start. */
#pragma once

#include "client/ctl/arguments.h"

/* As arguments_parse, but it asks when the line may hold a plugin's option, or wants help. */
MUST_CHECK bool catalogue_parse_arguments(struct arguments *args, int argc, char *const *argv,
                                          struct error *err);
