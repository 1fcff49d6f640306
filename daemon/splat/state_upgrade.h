/* Converts the snapshots of earlier releases. Threads: any.
 *
 * Version 1 has each of Adam's moments in an array of its own. Before version 3, no model had lean
 * harmonics. Before version 4, a field ran through a whole block, and not through a bundle. The
 * default recipe also had a position's moments along the world's axes; they fade in a few updates,
 * so they are left as they are. */
#pragma once

#include "runtime/snapshot.h"
#include "splat/kernels/layout.h"

/* Fills `to`, which the caller closes, also after a failure. Of `shape`, it reads no array. */
MUST_CHECK bool state_upgrade(const struct snapshot *from, int version,
                              const struct model_arrays *shape, struct snapshot *to,
                              struct error *err);
