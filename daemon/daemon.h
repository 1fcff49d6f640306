/* All of gtraind but its table of job kinds. */
#pragma once

#include "runtime/job_kind.h"

/* Prints its findings. `scale_percent` is the value of --self-test-scale. */
typedef bool self_test_function(const struct device_settings *devices, int scale_percent,
                                struct error *err);

/* Serves until it is stopped, and returns the exit status: 0, 1 if it could not start, or 2 for
 * bad flags or config. After a GPU's fault it does not return, but starts anew. `kinds` ends with
 * NULL, and its first is the default. `self_test` may be NULL. */
int daemon_main(int argc, char **argv, const struct job_kind *const *kinds,
                self_test_function *self_test);
