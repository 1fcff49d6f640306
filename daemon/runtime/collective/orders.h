/* What rank 0 sends to the others. They run the same build, so structs go as they are. */
#pragma once

#include <limits.h>

#include "runtime/cluster.h"
#include "runtime/lockstep.h"

struct job_order {
    char version[32], kind[64];
    size_t option_bytes;                                                 /* They follow. */
    char input[PATH_MAX], work_folder[PATH_MAX], cache_folder[PATH_MAX]; /* Empty for none. */
};

/* Rank 0 gives its own snapshot, which may be empty. The others give an empty one to fill. */
MUST_CHECK bool orders_pass_snapshot(struct cluster *cluster, struct snapshot *snapshot,
                                     struct error *err);
