#include "runtime/machine.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/team.h"

enum { MAX_PROCESSORS = 8192 }; /* The most that Linux can be built for. */

/* The number at `position` in the file's first line. A missing file, "max" and -1 all mean that
 * there is no limit. */
static double read_limit(const char *folder, const char *name, int position)
{
    char path[PATH_MAX], line[128];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        return INFINITY;
    FILE *file = fopen(path, "re");
    if (!file)
        return INFINITY;
    char *at = fgets(line, sizeof line, file);
    fclose(file);
    double value = 0;
    for (int i = 0; at && i <= position; i++)
        value = strtod(at, &at);
    return value > 0 ? value : INFINITY;
}

static void tighten_cores(struct cgroup_limits *limits, double quota_us, double period_us)
{
    if (isfinite(period_us))
        limits->cores = fmin(limits->cores, quota_us / period_us);
}

/* A container may see its host's name for the group, with the group itself mounted at the top.
 * Walking up through folders that do not exist handles that too. */
static void tighten_along(struct cgroup_limits *limits, const char *mount, const char *controllers,
                          const char *group)
{
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, group) >= (int)sizeof folder)
        return;
    char *below_top = folder + strlen(mount) + 1 + strlen(controllers);
    for (;;) {
        tighten_cores(limits, read_limit(folder, "cpu.max", 0), read_limit(folder, "cpu.max", 1));
        tighten_cores(limits, read_limit(folder, "cpu.cfs_quota_us", 0),
                      read_limit(folder, "cpu.cfs_period_us", 0));
        double bytes = fmin(read_limit(folder, "memory.max", 0),
                            read_limit(folder, "memory.limit_in_bytes", 0));
        limits->memory_bytes = fmin(limits->memory_bytes, bytes);
        char *slash = strrchr(below_top, '/');
        if (!slash)
            return;
        *slash = '\0';
    }
}

struct cgroup_limits cgroup_limits_read(const char *membership, const char *mount)
{
    struct cgroup_limits limits = {INFINITY, INFINITY};
    FILE *file = fopen(membership, "re");
    if (!file)
        return limits;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* "ID:CONTROLLERS:GROUP"; v2 names no controllers. */
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (group && (!*controllers || strstr(controllers, "cpu") || strstr(controllers, "memory")))
            tighten_along(&limits, mount, controllers, group);
    }
    fclose(file);
    return limits;
}

static struct cgroup_limits own_cgroup_limits(void)
{
    return cgroup_limits_read("/proc/self/cgroup", "/sys/fs/cgroup");
}

unsigned cores_allowed(void)
{
    cpu_set_t allowed[MAX_PROCESSORS / CPU_SETSIZE];
    long cores = sched_getaffinity(0, sizeof allowed, allowed) == 0
                     ? CPU_COUNT_S(sizeof allowed, allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)MAX(cores, 1);
}

unsigned cores_available(void)
{
    return (unsigned)fmax(1, fmin(cores_allowed(), ceil(own_cgroup_limits().cores)));
}

size_t memory_available_bytes(void)
{
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return (size_t)fmin(physical, own_cgroup_limits().memory_bytes);
}

void processor_model(char *model, size_t capacity)
{
    struct utsname system = {0};
    uname(&system);
    snprintf(model, capacity, "%s", system.machine); /* Arm's cpuinfo names no model. */

    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256], name[128];
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "model name : %127[^\n]", name) == 1) {
            snprintf(model, capacity, "%s", name);
            break;
        }
    }
    fclose(file);
}
