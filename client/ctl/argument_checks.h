/* Whether a command line makes sense, once its words have been read. Every refusal is ERR_USAGE. */
#pragma once

#include "client/ctl/arguments.h"

/* Also fills in `id` and `priority`, and settles the original trainer's options. */
MUST_CHECK bool arguments_check(struct arguments *args, struct error *err);

/* Only the flags that say which daemon to use. */
MUST_CHECK bool arguments_check_connection(const struct arguments *args, struct error *err);
