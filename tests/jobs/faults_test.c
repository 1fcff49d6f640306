/* A small job meets each failure that it could. Without GTRAIN_TEST_LONG, a seeded sample of them.
 */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/checkpoint.h"
#include "proto/json.h"
#include "tests/jobs/faults.h"
#include "tests/jobs/queue_rig.h"

enum { SHORT_STRIDE = 16 };

__attribute__((constructor)) static void install(void) { faults_install(); }

static int count_descriptors(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

/* What the job says it has is there, and sound. */
static bool has_its_checkpoint(const struct queue_rig *rig, struct job *job)
{
    char folder[PATH_MAX];
    struct checkpoint checkpoint = {0};
    struct error damage = {0}, err;
    cJSON *json = job_describe(job);
    double claimed = json_number(json, "checkpoint_step");
    cJSON_Delete(json);
    bool found = store_job_path(&rig->store, job_id(job), "", folder, &err) &&
                 checkpoint_read(&checkpoint, folder, &damage, &err);
    snapshot_close(&checkpoint.snapshot);
    return damage.code == ERR_NONE &&
           (isnan(claimed) || (found && (double)checkpoint.step >= claimed));
}

static bool has_the_sum(struct job *job)
{
    struct result_part part = {0};
    struct error err;
    bool has = job_read_result(job, RESULTS_LATEST, "sum.txt", 0, &part, &err) && part.bytes == 3 &&
               memcmp(part.data, "15\n", 3) == 0;
    free(part.data);
    return has;
}

static void check_job(struct test *t, struct queue_rig *rig, struct job *job, enum fault fault,
                      long n)
{
    struct error err = {0};
    enum job_state state = job_pulse(job).state;
    CHECK_THAT(t, has_its_checkpoint(rig, job), "fault %ld lost a checkpoint", n);
    if (state != JOB_DONE) {
        bool is_clear = fault == FAULT_DISK ? state == JOB_PAUSED && job_shows(job, "No space left")
                                            : state >= JOB_PAUSED && job_shows(job, "emory");
        CHECK_THAT(t, is_clear, "fault %ld left the job %s, with no clear error", n,
                   job_state_name(state));
        CHECK_THAT(t, job_resume(job, NULL, &err), "after fault %ld: %s", n, err.text);
    }
    CHECK_THAT(t, queue_rig_await_rest(rig, job) == JOB_DONE && has_the_sum(job), "after fault %ld",
               n);
}

/* Returns whether the job made as many as `n` calls. */
static bool meet_fault(struct test *t, enum fault fault, long n, bool lasts)
{
    cJSON *options = cJSON_Parse("{\"steps\": 5, \"checkpoint_every\": 2}");
    const struct submission submission = {.input = "/", .tag = "t", .options = options};
    struct queue_rig rig;
    struct job *job;
    struct error err = {0};
    queue_rig_open(t, &rig, "cpu:0");
    faults_arm(fault, n, lasts);
    bool accepted = queue_submit(rig.queue, &submission, &job, &err);
    if (accepted)
        queue_rig_await_rest(&rig, job);
    bool has_struck = faults_disarm();
    cJSON_Delete(options);
    int64_t id = accepted ? job_id(job) : 1;
    if (accepted)
        check_job(t, &rig, job, fault, n);
    else
        CHECK_THAT(t, strstr(err.text, fault == FAULT_DISK ? "database" : "emory"), "fault %ld: %s",
                   n, err.text);
    CHECK_THAT(t, device_memory(rig.devices.devices[0]).used_bytes == 0, "after fault %ld", n);
    queue_rig_close(&rig);

    queue_rig_open(t, &rig, "cpu:0");
    bool is_stored = queue_find(rig.queue, 0, id, &job, &err);
    CHECK_THAT(t, is_stored == accepted && (!is_stored || job_pulse(job).state == JOB_DONE),
               "after fault %ld and a restart", n);
    queue_rig_close(&rig);
    folder_remove(test_folder(t));
    return has_struck;
}

static void sweep(struct test *t, enum fault fault, bool lasts)
{
    const char *is_long = getenv("GTRAIN_TEST_LONG");
    uint32_t stride = is_long && strcmp(is_long, "1") == 0 ? 1 : SHORT_STRIDE;
    stride *= stride > 1 && fault == FAULT_MEMORY ? 2 : 1;
    int descriptors = count_descriptors();
    long n = random_below(&t->random, stride), tried = 0;
    for (; meet_fault(t, fault, n, lasts) && !t->failures; tried++)
        n += 1 + random_below(&t->random, 2 * stride - 1);
    printf("# %ld faults, up to call %ld\n", tried, n);
    CHECK(t, tried > 1 && count_descriptors() == descriptors);
}

TEST(any_allocation_may_fail) { sweep(t, FAULT_MEMORY, false); }
TEST(memory_may_run_out_at_any_allocation) { sweep(t, FAULT_MEMORY, true); }
TEST(any_write_fsync_or_rename_may_fail) { sweep(t, FAULT_DISK, false); }
TEST(the_disk_may_fill_at_any_write_fsync_or_rename) { sweep(t, FAULT_DISK, true); }
