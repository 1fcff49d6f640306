#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/machine.h"
#include "runtime/team.h"
#include "tests/support/harness.h"

static void put(struct test *t, const char *name, const char *text)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", test_folder(t), name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    REQUIRE(t, file);
    fputs(text, file);
    fclose(file);
}

static struct cgroup_limits limits_of(struct test *t, const char *membership)
{
    char path[256];
    put(t, "membership", membership);
    snprintf(path, sizeof path, "%s/membership", test_folder(t));
    return cgroup_limits_read(path, test_folder(t));
}

TEST(cgroup_v2_gives_the_tightest_limit_of_any_ancestor)
{
    put(t, "a/cpu.max", "150000 100000\n");
    put(t, "a/memory.max", "max\n");
    put(t, "a/b:c/cpu.max", "max 100000\n");
    put(t, "a/b:c/memory.max", "1048576\n");
    put(t, "other/cpu.max", "1000 100000\n");
    struct cgroup_limits limits = limits_of(t, "0::/a/b:c\n");
    CHECK(t, limits.cores == 1.5 && limits.memory_bytes == 1048576);
}

TEST(cgroup_v1_is_found_when_a_container_mounts_its_group_at_the_top)
{
    put(t, "cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
    put(t, "cpu,cpuacct/cpu.cfs_period_us", "50000\n");
    put(t, "memory/memory.limit_in_bytes", "4096\n");
    struct cgroup_limits limits =
        limits_of(t, "5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n1:name=systemd:/\n");
    CHECK(t, limits.cores == 4 && limits.memory_bytes == 4096);
}

TEST(a_missing_or_unlimited_cgroup_limits_nothing)
{
    put(t, "cpu/cpu.cfs_quota_us", "-1\n");
    put(t, "cpu/cpu.cfs_period_us", "100000\n");
    put(t, "cpu.max", "");
    struct cgroup_limits limits = limits_of(t, "1:cpu:/\nnonsense\n0::/\n");
    CHECK(t, limits.cores == INFINITY && limits.memory_bytes == INFINITY);
    CHECK(t, cgroup_limits_read("/nonexistent", "/nonexistent").cores == INFINITY);
}

TEST(cores_available_follows_affinity)
{
    cpu_set_t before, one;
    REQUIRE(t, sched_getaffinity(0, sizeof before, &before) == 0);
    CHECK(t, cores_available() >= 1 && (int)cores_available() <= CPU_COUNT(&before));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(t, sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(t, cores_available() == 1);
    CHECK(t, sched_setaffinity(0, sizeof before, &before) == 0);
}
