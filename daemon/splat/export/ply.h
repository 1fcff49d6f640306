/* Streams Gaussians into the standard 3DGS PLY file.
 * Ownership: a successful `ply_open` is followed by one `ply_close`. Threads: one at a time. */
#pragma once

#include "splat/export/cloud.h"

struct ply_writer;

/* Exactly `count` Gaussians must follow. `sh_degree` is 0 to 3. */
MUST_CHECK bool ply_open(struct ply_writer **out, const char *path, size_t count, int sh_degree,
                         struct error *err);

/* A failure is kept for `ply_close` to report. */
void ply_write(struct ply_writer *writer, const struct gaussian *gaussian);

/* Frees the writer. If any write failed or the count was wrong, it removes the file and fails. */
MUST_CHECK bool ply_close(struct ply_writer *writer, struct error *err);
