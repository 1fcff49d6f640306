#include "splat/scene/colmap.h"

#include <stdlib.h>

#include "splat/scene/colmap_records.h"
#include "splat/scene/names.h"
#include "splat/scene/point_cloud.h"
#include "splat/scene/text_file.h"

/* In order of preference. */
static const struct encoding {
    const char *extension, *format;
    bool (*open)(const struct source *, const char *, struct source_file *, struct error *);
    bool (*read)(struct colmap *, enum colmap_part, const struct source_file *, struct error *);
} encodings[] = {{"bin", "COLMAP binary", source_open_file, colmap_read_binary},
                 {"txt", "COLMAP text", text_file_open, colmap_read_text}};

static const char *const part_stems[COLMAP_PART_COUNT] = {"cameras", "images", "points3D"};

struct location {
    const struct encoding *encoding;
    char names[COLMAP_PART_COUNT][PATH_MAX];
    bool has[COLMAP_PART_COUNT];
};

static int fullness(const struct location *at)
{
    return 2 * at->has[COLMAP_CAMERAS] + 2 * at->has[COLMAP_IMAGES] + at->has[COLMAP_POINTS];
}

/* The fullest set of files. Those that it lacks have names too, so that the gap is reported. */
static struct location locate(struct source *source, const char *folder)
{
    struct location best = {0};
    for (const struct encoding *e = encodings; e < encodings + COUNT_OF(encodings); e++) {
        struct location at = {.encoding = e};
        for (int part = 0; part < COLMAP_PART_COUNT; part++) {
            char *name = at.names[part];
            at.has[part] = name_format(name, "%s%s.%s", folder, part_stems[part], e->extension) &&
                           source_find(source, name, "%s", name);
        }
        if (!best.encoding || fullness(&at) > fullness(&best))
            best = at;
    }
    return best;
}

enum colmap_presence colmap_look(struct source *source, const char *folder)
{
    struct location at = locate(source, folder);
    if (at.has[COLMAP_CAMERAS] && at.has[COLMAP_IMAGES])
        return COLMAP_PRESENT;
    /* An images.txt alone may be anyone's list. */
    bool is_colmaps = at.has[COLMAP_CAMERAS] || at.has[COLMAP_POINTS] ||
                      (at.has[COLMAP_IMAGES] && at.encoding == encodings);
    return is_colmaps ? COLMAP_INCOMPLETE : COLMAP_ABSENT;
}

static bool finish_part(struct colmap *model, enum colmap_part part, struct error *err)
{
    if (part == COLMAP_CAMERAS)
        return colmap_index_cameras(model, err);
    return part != COLMAP_IMAGES || capture_sort(model->capture, err);
}

static bool read_part(struct colmap *model, const struct source *source, const struct location *at,
                      enum colmap_part part, struct error *err)
{
    model->file_name = at->names[part];
    struct source_file file;
    if (!at->encoding->open(source, model->file_name, &file, err))
        return error_prefix(err, "%s", model->file_name);
    bool ok = at->encoding->read(model, part, &file, err) && finish_part(model, part, err);
    if (ferror(file.stream))
        ok = error_set(err, ERR_IO, "the system could not read the file");
    fclose(file.stream);
    return ok || error_prefix(err, "%s", model->file_name);
}

static bool read_poses(struct source *source, const struct job_host *host, const char *folder,
                       struct capture *capture, struct error *err)
{
    struct location at = locate(source, folder);
    struct colmap model = {.host = host, .capture = capture};
    capture->format = at.encoding->format;
    name_format(capture->model, "%s", at.names[COLMAP_IMAGES]);
    bool ok = read_part(&model, source, &at, COLMAP_CAMERAS, err) &&
              read_part(&model, source, &at, COLMAP_IMAGES, err);
    free(model.cameras);
    return ok;
}

bool colmap_read_poses(struct source *source, const char *folder, struct capture *capture,
                       struct error *err)
{
    return read_poses(source, source_host(source), folder, capture, err);
}

size_t colmap_count_images(struct source *source, const char *folder)
{
    struct job_host quiet = {.cancelled = source_host(source)->cancelled};
    struct capture capture = {0};
    struct error ignored;
    size_t count = read_poses(source, &quiet, folder, &capture, &ignored) ? capture.shot_count : 0;
    capture_free(&capture);
    return count;
}

bool colmap_read_points(struct source *source, const char *folder, struct capture *capture,
                        struct error *err)
{
    struct location at = locate(source, folder);
    struct colmap model = {.host = source_host(source), .capture = capture};
    char cloud[PATH_MAX];
    if (at.has[COLMAP_POINTS] && !read_part(&model, source, &at, COLMAP_POINTS, err))
        return false;
    capture_mention_dropped(capture, model.host, at.names[COLMAP_POINTS]);
    if (capture->point_count == 0 && source_find(source, cloud, "%spoints3D.ply", folder))
        return point_cloud_read(source, cloud, capture, err);
    if (!at.has[COLMAP_POINTS])
        job_log(model.host, LOG_WARNING, "%s is missing, so the scene has no points",
                at.names[COLMAP_POINTS]);
    return true;
}
