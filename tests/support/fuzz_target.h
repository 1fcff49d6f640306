/* What each fuzz target defines for libFuzzer. It returns 0, or aborts on a broken invariant. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
