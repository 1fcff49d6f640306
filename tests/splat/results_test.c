/* The export: what runs beside it, and the memory that it and a rebuild take. */
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "client/ctl/demo/demo_scene.h"
#include "runtime/thread.h"
#include "splat/export/formats.h"
#include "splat/strategy/census.h"
#include "splat/trainer.h"
#include "tests/splat/job_rig.h"

enum { DEADLINE_MS = 60000 };

struct finish {
    struct job_rig rig;
    char folder[PATH_MAX];
    cJSON *report;
    bool exported;
};

/* Close it also after a failure. */
static bool finish_open(struct test *t, struct finish *f, const char *asked)
{
    struct snapshot end = {0};
    *f = (struct finish){.report = cJSON_CreateObject()};
    bool ok = demo_scene_write(test_folder(t), 40, 30, 4, &f->rig.err) &&
              job_rig_open(t, &f->rig, asked, 0, NULL) && job_rig_train(&f->rig, INT64_MAX, &end) &&
              folder_make_temporary(f->folder, &f->rig.err);
    CHECK_THAT(t, ok, "%s", f->rig.err.text);
    snapshot_close(&end);
    return ok;
}

static void finish_close(struct finish *f)
{
    folder_remove(f->folder);
    cJSON_Delete(f->report);
    job_rig_close(&f->rig);
}

static void *run_export(void *argument)
{
    struct finish *f = argument;
    f->exported = splat_job_kind.export(f->rig.state, f->folder, f->report, &f->rig.err);
    return NULL;
}

/* False if the writer does not come and go in time. */
static bool drain(int fd)
{
    char ignored[4096];
    while (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, DEADLINE_MS) == 1)
        if (read(fd, ignored, sizeof ignored) == 0)
            return true;
    return false;
}

/* Opening a pipe to write waits for a reader, so whichever of the two files is held back, the
 * other can only arrive beside it. */
static void expect_while_held_back(struct test *t, const char *arriving, const char *held_back)
{
    struct finish f;
    struct error err;
    char first[PATH_MAX], second[PATH_MAX];
    pthread_t thread;
    bool started = finish_open(t, &f, "{\"steps\": 3, \"holdout\": 2, \"export\": \"splat\"}") &&
                   path_format(first, &err, "%s/%s", f.folder, arriving) &&
                   path_format(second, &err, "%s/%s", f.folder, held_back) &&
                   mkfifo(first, 0600) == 0 && mkfifo(second, 0600) == 0 &&
                   thread_start(&thread, "runner", run_export, &f, &err);
    if (started) {
        int early = open(first, O_RDONLY | O_NONBLOCK);
        bool overlapped = drain(early);
        int late = open(second, O_RDONLY | O_NONBLOCK);
        CHECK(t, drain(late) && (overlapped || drain(early)));
        CHECK_THAT(t, overlapped, "%s waited for %s", arriving, held_back);
        pthread_join(thread, NULL);
        close(early);
        close(late);
    }
    CHECK(t, f.exported);
    finish_close(&f);
}

TEST(the_model_is_scored_while_its_files_are_written)
{
    expect_while_held_back(t, "preview.png", "model.splat");
    expect_while_held_back(t, "model.splat", "preview.png");
}

TEST(a_file_that_cannot_be_written_fails_the_export_by_name)
{
    struct finish f;
    char path[PATH_MAX];
    if (finish_open(t, &f, "{\"steps\": 3}") &&
        path_format(path, &f.rig.err, "%s/model.ply", f.folder) && mkdir(path, 0700) == 0)
        run_export(&f);
    CHECK(t, !f.exported && f.rig.err.code == ERR_IO && strstr(f.rig.err.text, "model.ply"));
    finish_close(&f);
}

static bool write_round_gaussians(const char *path, size_t count, size_t large_from,
                                  struct error *err)
{
    struct cloud cloud;
    if (!cloud_alloc(&cloud, count, 0, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        float size = i < large_from ? -9 : -2, x = (float)i / (float)count;
        cloud_set(&cloud, i, &(struct gaussian){{x}, {size, size, size}, .rotation = {1}});
    }
    bool ok = cloud_write(&cloud, FORMAT_PLY, path, &(struct cloud_writing){0}, err);
    cloud_free(&cloud);
    return ok;
}

/* One step from `count` Gaussians, of which `most` may stay. */
static bool finish_from_model(struct test *t, struct finish *f, size_t count, size_t large_from,
                              size_t most)
{
    char path[PATH_MAX], asked[2 * PATH_MAX];
    struct error err;
    snprintf(path, sizeof path, "%s/init.ply", test_folder(t));
    snprintf(asked, sizeof asked,
             "{\"strategy\": \"classic\", \"steps\": 1, \"sh_degree\": 0, \"init\": \"%s\","
             " \"max_gaussians\": %zu}",
             path, most);
    CHECK(t, write_round_gaussians(path, count, large_from, &err));
    return finish_open(t, f, asked);
}

TEST(thinning_a_model_with_many_of_one_size_keeps_the_larger_ones)
{
    struct finish f;
    struct cloud cloud = {0};
    size_t large = 0;
    if (finish_from_model(t, &f, 100, 90, 50)) {
        run_export(&f);
        CHECK(t, cloud_load(&cloud, f.folder, &(struct cloud_reading){0}, &f.rig.err));
    }
    for (size_t i = 0; i < cloud.count; i++)
        large += cloud_row(&cloud, i)[ROW_LOG_SCALE] > -5;
    CHECK_THAT(t, cloud.count == 50 && large == 10, "%zu of %zu", large, cloud.count);
    cloud_free(&cloud);
    finish_close(&f);
}

TEST(a_large_model_gives_back_memory_before_a_rebuild_and_the_export)
{
    enum { COUNT = 300000 };
    struct finish f;
    struct census c = {0};
    if (finish_from_model(t, &f, COUNT, COUNT, COUNT)) {
        struct model *model = &((struct trainer *)f.rig.state)->model;
        struct device *device = f.rig.devices.devices[0];
        size_t training = device_memory(device).peak_bytes;
        CHECK(t, census_open(&c, model, &f.rig.err));
        CHECK(t, device_memory(device).cached_bytes < 4 << 20);
        census_list_by_scores(&c, NULL, NULL);
        CHECK(t, census_commit(&c, model, &f.rig.err));
        CHECK(t, device_memory(device).peak_bytes == training);

        run_export(&f);
        CHECK(t, f.exported &&
                     model_held_bytes(model, 0) < model_bytes(model, ARRAY_GEOMETRY, COUNT) * 2);
    }
    census_close(&c);
    finish_close(&f);
}
