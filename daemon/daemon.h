/* All of gtraind but its table of job kinds. */
#pragma once

#include "runtime/job_kind.h"

/* Serves until it is stopped, and returns the exit status: 0, 1 if it could not start, or 2 for
 * bad flags or config. `kinds` ends with NULL, and its first is the default. */
int daemon_main(int argc, char **argv, const struct job_kind *const *kinds);
