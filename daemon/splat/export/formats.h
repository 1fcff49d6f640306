/* Reading and writing models as PLY, SPZ, SOG and .splat. Threads: any. */
#pragma once

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>

#include "splat/export/cloud.h"

enum cloud_format { FORMAT_PLY, FORMAT_SPZ, FORMAT_SOG, FORMAT_SPLAT, CLOUD_FORMATS };

const char *cloud_format_name(enum cloud_format format); /* Also its extension: "spz". */

/* By the extension, in any letter case; otherwise ERR_USAGE. */
MUST_CHECK bool cloud_format_of_path(const char *path, enum cloud_format *format,
                                     struct error *err);

/* Zero it for the defaults. */
struct cloud_reading {
    uint64_t memory_bytes; /* In: a larger cloud is refused. 0 stands for the machine's memory. */
    enum cloud_format format; /* Out: what the content showed it to be. */
    size_t dropped;           /* Out: Gaussians left out because they were not finite. */
};

/* Reads a whole seekable stream of `bytes` bytes. Every value of the cloud is finite, and no
 * rotation is zero. A failure leaves the cloud empty, and gives the cause without a name. */
MUST_CHECK bool cloud_read(struct cloud *cloud, FILE *stream, uint64_t bytes,
                           struct cloud_reading *reading, struct error *err);

/* For clients, since it opens paths with no check of who asks. Takes a file, the meta.json of an
 * unpacked SOG, or a folder with that, model.ply or point_cloud/iteration_N. Messages name it. */
MUST_CHECK bool cloud_load(struct cloud *cloud, const char *path, struct cloud_reading *reading,
                           struct error *err);

/* The file that cloud_load would read. */
MUST_CHECK bool cloud_find_file(char file[PATH_MAX], const char *path, struct error *err);

/* Zero it for the defaults. */
struct cloud_writing {
    unsigned threads;             /* In: 0 for all cores. The bytes do not depend on it. */
    const atomic_bool *cancelled; /* In, or NULL: once set, SPZ and SOG give ERR_CANCELLED. */
    char warning[256];            /* Out: a loss that the user would not expect, or "". */
};

/* The cloud's values must be finite. A failure leaves no file. ERR_INPUT means that the format
 * cannot hold this cloud, though another may. */
MUST_CHECK bool cloud_write(const struct cloud *cloud, enum cloud_format format, const char *path,
                            struct cloud_writing *writing, struct error *err);
