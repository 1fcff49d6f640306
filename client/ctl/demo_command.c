#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/paths.h"
#include "client/ctl/demo/demo_scene.h"
#include "client/ctl/output_folder.h"
#include "client/ctl/print.h"
#include "client/ctl/submit.h"
#include "client/ctl/train.h"
#include "proto/json.h"
#include "proto/options.h"

#define KEY_PREFIX "demo-" /* One demo may replace another. */

enum { MIN_SIDE = 16, MAX_SIDE = 4096, MIN_VIEWS = 2, MAX_VIEWS = 1000 };

struct demo {
    const char *folder;
    char scene[PATH_MAX];
    int64_t width, height, views;
};

static bool read_shape(struct demo *demo, const struct arguments *args, struct error *err)
{
    static const struct option_spec spec = {
        .name = "scene-views", .type = OPTION_INT, .min = MIN_VIEWS, .max = MAX_VIEWS};
    const char *size = args->given[FLAG_SCENE_SIZE], *views = args->given[FLAG_SCENE_VIEWS];
    if (size &&
        (!arguments_read_size(size, &demo->width, &demo->height) ||
         MIN(demo->width, demo->height) < MIN_SIDE || MAX(demo->width, demo->height) > MAX_SIDE))
        return error_set(err, ERR_USAGE,
                         "--scene-size must be WxH with each from %d to %d, not '%s'", MIN_SIDE,
                         MAX_SIDE, size);
    return !views || option_parse(&spec, views, &demo->views, err);
}

/* A mark tells an earlier demo's scene, which may go, from someone's own folder of that name. */
static bool make_empty_scene_folder(const char *scene, struct error *err)
{
    char mark[PATH_MAX];
    if (!path_format(mark, err, "%s/.gtrain-demo", scene))
        return false;
    if (access(mark, F_OK) == 0 && !folder_remove(scene))
        return error_set(err, ERR_IO, "cannot replace %s: %s", scene, strerror(errno));
    if (rmdir(scene) != 0 && errno != ENOENT)
        return error_set(err, ERR_INPUT,
                         "%s exists and is not a demo scene; choose another folder with -o", scene);
    if (!folder_make(scene, 0777, err))
        return false;
    int fd = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_set(err, ERR_IO, "cannot write %s: %s", mark, strerror(errno));
    close(fd);
    return true;
}

static bool write_scene(const struct demo *demo, struct error *err)
{
    int width = (int)demo->width, height = (int)demo->height, views = (int)demo->views;
    if (!make_empty_scene_folder(demo->scene, err))
        return false;
    print_line(stderr, "ray-tracing %d views of %dx%d into %s", views, width, height, demo->scene);
    return demo_scene_write(demo->scene, width, height, views, err);
}

static enum exit_code write_scene_only(const struct demo *demo, const struct arguments *args)
{
    struct error err;
    if (!write_scene(demo, &err))
        return report_failure(&err);
    if (args->given[FLAG_JSON]) {
        cJSON *result = cJSON_CreateObject();
        cJSON_AddStringToObject(result, "scene", demo->scene);
        print_json(stdout, result);
        cJSON_Delete(result);
    } else {
        print_line(stdout, "%s", demo->scene);
    }
    return EXIT_DONE;
}

/* The daemon comes first, so that a wrong flag is known before the slow part. */
static enum exit_code write_and_train(const struct demo *demo, const struct arguments *args)
{
    double started_seconds = clock_seconds();
    char input[PATH_MAX], key[TRAIN_KEY_BYTES];
    struct session s;
    if (!train_check_overwrite(args, demo->folder, KEY_PREFIX, NULL, &s.err))
        return report_failure(&s.err);
    if (!session_open_or_start(&s, args, demo->folder) || !write_scene(demo, &s.err) ||
        !job_locate_input(args, demo->scene, input, &s.err) ||
        !train_make_key(args, KEY_PREFIX, input, key, &s.err))
        return session_close(&s, false);
    return train_into(&s, input, key, demo->folder, started_seconds);
}

enum exit_code run_demo(const struct arguments *args)
{
    const char *output = args->given[FLAG_OUTPUT];
    struct demo demo = {.folder = output ? output : "gtrain-demo",
                        .width = DEMO_WIDTH,
                        .height = DEMO_HEIGHT,
                        .views = DEMO_VIEWS};
    if (!json_get(args->options, "holdout"))
        cJSON_AddNumberToObject(args->options, "holdout", 8);
    struct error err;
    int lock_fd;
    if (!read_shape(&demo, args, &err) || !path_format(demo.scene, &err, "%s/scene", demo.folder) ||
        !output_folder_claim(demo.folder, &lock_fd, &err))
        return report_failure(&err);
    enum exit_code code =
        args->given[FLAG_SCENE_ONLY] ? write_scene_only(&demo, args) : write_and_train(&demo, args);
    close(lock_fd);
    return code;
}
