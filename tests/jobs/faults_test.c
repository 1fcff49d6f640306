/* A small job meets each failure that it could. Without GTRAIN_TEST_LONG, a seeded sample of them.
 */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/ctl/demo/demo_scene.h"
#include "jobs/checkpoint.h"
#include "proto/json.h"
#include "splat/splat.h"
#include "tests/jobs/faults.h"
#include "tests/jobs/queue_rig.h"
#include "tests/jobs/tiny.h"

/* A job, and the file that it must end with. */
struct trial {
    const struct job_kind *kinds[2];
    const char *input, *options, *file;
    struct result_part expected;
    uint32_t short_stride;
};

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

static bool has_the_result(const struct trial *trial, struct job *job)
{
    struct result_part part = {0};
    struct error err;
    bool has = job_read_result(job, RESULTS_LATEST, trial->file, 0, &part, &err) &&
               part.bytes == trial->expected.bytes &&
               memcmp(part.data, trial->expected.data, part.bytes) == 0;
    free(part.data);
    return has;
}

static bool submit(struct queue_rig *rig, const struct trial *trial, const cJSON *options,
                   struct job **job, struct error *err)
{
    const struct submission submission = {
        .input = trial->input, .tag = "t", .options = options, .owner = geteuid()};
    return queue_submit(rig->queue, &submission, job, err);
}

static void check_job(struct test *t, const struct trial *trial, struct queue_rig *rig,
                      struct job *job, enum fault fault, long n)
{
    struct error err = {0};
    enum job_state state = job_pulse(job).state;
    CHECK_THAT(t, has_its_checkpoint(rig, job), "fault %ld lost a checkpoint", n);
    if (state != JOB_DONE) {
        bool is_clear = fault == FAULT_DISK ? state == JOB_PAUSED && job_shows(job, "No space left")
                                            : state >= JOB_PAUSED && job_shows(job, "emory");
        cJSON *shown = job_describe(job);
        CHECK_THAT(t, is_clear, "fault %ld left the job %s: %s", n, job_state_name(state),
                   json_text(shown, "error"));
        cJSON_Delete(shown);
        CHECK_THAT(t, job_resume(job, NULL, &err), "after fault %ld: %s", n, err.text);
    }
    CHECK_THAT(t, queue_rig_await_rest(rig, job) == JOB_DONE && has_the_result(trial, job),
               "after fault %ld", n);
}

/* Returns whether the job made as many as `n` calls. */
static bool meet_fault(struct test *t, const struct trial *trial, enum fault fault, long n,
                       bool lasts)
{
    cJSON *options = cJSON_Parse(trial->options);
    struct queue_rig rig;
    struct job *job;
    struct error err = {0};
    queue_rig_open_for(t, &rig, "cpu:0", trial->kinds);
    faults_arm(fault, n, lasts);
    bool accepted = submit(&rig, trial, options, &job, &err);
    if (accepted)
        queue_rig_await_rest(&rig, job);
    bool has_struck = faults_disarm();
    cJSON_Delete(options);
    int64_t id = accepted ? job_id(job) : 1;
    if (accepted)
        check_job(t, trial, &rig, job, fault, n);
    else
        CHECK_THAT(t, strstr(err.text, fault == FAULT_DISK ? "database" : "emory"), "fault %ld: %s",
                   n, err.text);
    CHECK_THAT(t, device_memory(rig.devices.devices[0]).used_bytes == 0, "after fault %ld", n);
    queue_rig_close(&rig);

    queue_rig_open_for(t, &rig, "cpu:0", trial->kinds);
    bool is_stored = queue_find(rig.queue, 0, id, &job, &err);
    CHECK_THAT(t, is_stored == accepted && (!is_stored || job_pulse(job).state == JOB_DONE),
               "after fault %ld and a restart", n);
    queue_rig_close(&rig);
    folder_remove(test_folder(t));
    return has_struck;
}

static void sweep(struct test *t, const struct trial *trial, enum fault fault, bool lasts)
{
    const char *is_long = getenv("GTRAIN_TEST_LONG");
    uint32_t stride = is_long && strcmp(is_long, "1") == 0 ? 1 : trial->short_stride;
    stride *= stride > 1 && fault == FAULT_MEMORY ? 2 : 1;
    int descriptors = count_descriptors();
    long n = random_below(&t->random, stride), tried = 0;
    for (; meet_fault(t, trial, fault, n, lasts) && !t->failures; tried++)
        n += 1 + random_below(&t->random, 2 * stride - 1);
    printf("# %ld faults, up to call %ld\n", tried, n);
    CHECK(t, tried > 1 && count_descriptors() == descriptors);
}

static void sweep_tiny(struct test *t, enum fault fault, bool lasts)
{
    const struct trial trial = {.kinds = {&tiny_job_kind},
                                .input = "/",
                                .options = "{\"steps\": 5, \"checkpoint_every\": 2}",
                                .file = "sum.txt",
                                .expected = {.data = (char[]){"15\n"}, .bytes = 3},
                                .short_stride = 16};
    sweep(t, &trial, fault, lasts);
}

static bool run_undisturbed(struct test *t, struct trial *trial, struct error *err)
{
    cJSON *options = cJSON_Parse(trial->options);
    struct queue_rig rig;
    struct job *job;
    queue_rig_open_for(t, &rig, "cpu:0", trial->kinds);
    bool ok = submit(&rig, trial, options, &job, err) &&
              queue_rig_await_rest(&rig, job) == JOB_DONE &&
              job_read_result(job, RESULTS_LATEST, trial->file, 0, &trial->expected, err);
    queue_rig_close(&rig);
    folder_remove(test_folder(t));
    cJSON_Delete(options);
    return ok;
}

static void sweep_splat(struct test *t, enum fault fault, bool lasts)
{
    char scene[PATH_MAX];
    struct error err = {0};
    struct trial trial = {
        .kinds = {&splat_job_kind},
        .input = scene,
        .options =
            "{\"steps\": 10, \"checkpoint_every\": 4, \"holdout\": 4, \"max_gaussians\": 200}",
        .file = "model.ply",
        .short_stride = fault == FAULT_MEMORY ? 128 : 24};
    REQUIRE(t, folder_make_temporary(scene, &err));
    bool ok = demo_scene_write(scene, 24, 16, 4, &err) && run_undisturbed(t, &trial, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    if (ok)
        sweep(t, &trial, fault, lasts);
    free(trial.expected.data);
    folder_remove(scene);
}

TEST(any_allocation_may_fail) { sweep_tiny(t, FAULT_MEMORY, false); }
TEST(memory_may_run_out_at_any_allocation) { sweep_tiny(t, FAULT_MEMORY, true); }
TEST(any_write_fsync_or_rename_may_fail) { sweep_tiny(t, FAULT_DISK, false); }
TEST(the_disk_may_fill_at_any_write_fsync_or_rename) { sweep_tiny(t, FAULT_DISK, true); }
TEST(a_splat_job_outlasts_any_failed_allocation) { sweep_splat(t, FAULT_MEMORY, false); }
TEST(a_splat_job_outlasts_a_disk_that_fills_at_any_call) { sweep_splat(t, FAULT_DISK, true); }
