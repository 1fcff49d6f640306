#pragma once

#include "base/error.h"

/* Makes the folder, proves that it can be written, and keeps other gtrainctl commands out of it
 * until *lock_fd is closed or this process dies. */
MUST_CHECK bool output_folder_claim(const char *path, int *lock_fd, struct error *err);
