/* COLMAP's .bin files: a count, then records. Streamed, since keypoints can fill gigabytes. */
#include <endian.h>
#include <inttypes.h>
#include <string.h>

#include "splat/scene/colmap_records.h"

enum { KEYPOINT_BYTES = 24, TRACK_ENTRY_BYTES = 8 };

/* Past the end of the file, reads give zeros and set `cut`. */
struct reader {
    FILE *stream;
    uint64_t bytes_left;
    bool cut;
};

static void take_bytes(struct reader *r, void *out, size_t bytes)
{
    r->cut = r->cut || bytes > r->bytes_left || fread_unlocked(out, 1, bytes, r->stream) != bytes;
    if (r->cut)
        memset(out, 0, bytes);
    else
        r->bytes_left -= bytes;
}

static uint64_t take_integer(struct reader *r, size_t bytes)
{
    uint64_t little = 0;
    take_bytes(r, &little, bytes);
    return le64toh(little);
}

static void take_doubles(struct reader *r, double *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = take_integer(r, 8);
        memcpy(&out[i], &bits, sizeof bits);
    }
}

/* A count, then that many items. */
static void skip_list(struct reader *r, size_t item_bytes)
{
    uint64_t count = take_integer(r, 8);
    r->cut = r->cut || count > r->bytes_left / item_bytes;
    if (r->cut)
        return;
    uint64_t bytes = count * item_bytes;
    char ignored[4096];
    if (bytes <= sizeof ignored) { /* A seek costs a system call; a short read does not. */
        take_bytes(r, ignored, bytes);
        return;
    }
    r->cut = fseeko(r->stream, (off_t)bytes, SEEK_CUR) != 0;
    r->bytes_left -= bytes;
}

/* A record that is cut short adds nothing; the caller reports it. */
static bool read_camera(struct colmap *model, struct reader *r, struct error *err)
{
    struct colmap_camera camera = {.id = take_integer(r, 4)};
    uint64_t model_id = take_integer(r, 4);
    camera.model = lens_model_by_id(model_id);
    if (!camera.model)
        return error_set(err, ERR_INPUT,
                         "camera %" PRIu64 " has the unknown model number %" PRIu64
                         "; the file is damaged, or needs `colmap image_undistorter`",
                         camera.id, model_id);
    camera.width = take_integer(r, 8);
    camera.height = take_integer(r, 8);
    take_doubles(r, camera.parameters, camera.model->parameter_count);
    return r->cut || colmap_add_camera(model, &camera, err);
}

static bool read_image(struct colmap *model, struct reader *r, struct error *err)
{
    char name[SHOT_MAX_NAME_BYTES + 1];
    struct colmap_image image = {.name = name};
    uint64_t id = take_integer(r, 4);
    take_doubles(r, image.quaternion, 4);
    take_doubles(r, image.translation, 3);
    image.camera_id = take_integer(r, 4);
    size_t length = 0;
    while ((name[length] = (char)take_integer(r, 1)))
        if (++length == sizeof name)
            return error_set(err, ERR_INPUT, "the name of image %" PRIu64 " is over %d bytes long",
                             id, SHOT_MAX_NAME_BYTES);
    skip_list(r, KEYPOINT_BYTES);
    return r->cut || colmap_add_image(model, &image, err);
}

static bool read_point(struct colmap *model, struct reader *r, struct error *err)
{
    struct scene_point point = {0};
    take_integer(r, 8); /* Id. */
    take_doubles(r, point.position, 3);
    take_bytes(r, point.rgb, 3);
    take_integer(r, 8); /* Reprojection error. */
    skip_list(r, TRACK_ENTRY_BYTES);
    return r->cut || capture_add_point(model->capture, &point, err);
}

static const struct record_type {
    const char *noun;
    size_t least_bytes;
    bool (*read)(struct colmap *model, struct reader *r, struct error *err);
} record_types[COLMAP_PART_COUNT] = {
    [COLMAP_CAMERAS] = {.noun = "camera", .least_bytes = 40, .read = read_camera},
    [COLMAP_IMAGES] = {.noun = "image", .least_bytes = 73, .read = read_image},
    [COLMAP_POINTS] = {.noun = "point", .least_bytes = 51, .read = read_point},
};

bool colmap_read_binary(struct colmap *model, enum colmap_part part, const struct source_file *file,
                        struct error *err)
{
    const struct record_type *type = &record_types[part];
    struct reader r = {.stream = file->stream, .bytes_left = file->bytes};
    if (file->bytes == 0)
        return error_set(err, ERR_INPUT, "the file is empty");
    uint64_t count = take_integer(&r, 8);
    if (r.cut)
        return error_set(err, ERR_INPUT, "the file is truncated: it ends inside its header");
    if (count > r.bytes_left / type->least_bytes)
        return error_set(err, ERR_INPUT,
                         "the file is truncated or damaged: %" PRIu64 " bytes cannot hold the "
                         "%" PRIu64 " %s%s that it announces",
                         file->bytes, count, type->noun, count == 1 ? "" : "s");
    for (uint64_t i = 0; i < count; i++) {
        if (!loading_may_continue(model->host, err) || !type->read(model, &r, err))
            return false;
        if (r.cut)
            return error_set(err, ERR_INPUT,
                             "the file is truncated: it ends inside %s %" PRIu64 " of %" PRIu64,
                             type->noun, i + 1, count);
    }
    if (r.bytes_left > 0) /* As in a download that set aside its space and wrote nothing. */
        return error_set(err, ERR_INPUT,
                         "the file is damaged: %" PRIu64 " bytes follow the %" PRIu64
                         " %s%s that it announces",
                         r.bytes_left, count, type->noun, count == 1 ? "" : "s");
    return true;
}
