/* What `gtraind --self-test` does. */
#pragma once

#include "runtime/device.h"

/* Opens the devices, runs every check on each, times a step, and prints all that to stdout. The
 * timed scenes have `scale_percent` of their usual Gaussians and pixels; 0 times nothing.
 * Fails if a check did, or if "auto" had to leave out a GPU that should work. */
MUST_CHECK bool selftest_report(const struct device_settings *settings, int scale_percent,
                                struct error *err);
