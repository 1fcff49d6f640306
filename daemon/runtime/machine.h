/* What the machine has, and how much of it this process may use. `cores_available` is in team.h. */
#pragma once

#include "base/common.h"

/* The tightest limits of a cgroup and its ancestors; INFINITY where there is none. */
struct cgroup_limits {
    double cores;
    double memory_bytes;
};

/* Reads cgroup v1 and v2. `membership` is a file like /proc/self/cgroup, and `mount` a folder like
 * /sys/fs/cgroup. */
struct cgroup_limits cgroup_limits_read(const char *membership, const char *mount);

/* Physical memory, or the cgroup's limit if that is lower. */
size_t memory_available_bytes(void);

void processor_model(char *model, size_t capacity);
