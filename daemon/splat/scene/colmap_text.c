/* COLMAP's .txt files: a record a line, and after each image a line of keypoints. */
#include <stdlib.h>
#include <string.h>

#include "splat/scene/colmap_records.h"
#include "splat/scene/text_lines.h"

static bool take_numbers(struct line *line, const char *what, double *out, size_t count,
                         struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!line_take_number(line, what, &out[i], err))
            return false;
    return true;
}

static bool read_camera(struct colmap *model, struct line *line, struct error *err)
{
    struct colmap_camera camera = {0};
    const char *name;
    if (!line_take_whole(line, "the camera id", UINT32_MAX, &camera.id, err) ||
        !line_take_word(line, "the camera model", &name, err))
        return false;
    camera.model = lens_model_by_name(name);
    if (!camera.model)
        return error_set(err, ERR_INPUT,
                         "the camera model \"%.40s\" is unknown; `colmap image_undistorter` makes "
                         "the PINHOLE cameras that are needed",
                         name);
    if (!line_take_whole(line, "the width", UINT32_MAX, &camera.width, err) ||
        !line_take_whole(line, "the height", UINT32_MAX, &camera.height, err))
        return false;
    size_t count = 0;
    for (; *line->cursor && *line->cursor != '#'; count++) {
        double value;
        if (!line_take_number(line, "a camera parameter", &value, err))
            return false;
        if (count < LENS_MAX_PARAMETERS)
            camera.parameters[count] = value;
    }
    if (count != camera.model->parameter_count)
        return error_set(err, ERR_INPUT, "a %s camera has %zu parameters, not %zu",
                         camera.model->name, camera.model->parameter_count, count);
    return colmap_add_camera(model, &camera, err);
}

static bool read_image(struct colmap *model, struct line *line, struct error *err)
{
    struct colmap_image image;
    uint64_t id;
    if (!line_take_whole(line, "the image id", UINT32_MAX, &id, err) ||
        !take_numbers(line, "a part of the rotation", image.quaternion, 4, err) ||
        !take_numbers(line, "a part of the translation", image.translation, 3, err) ||
        !line_take_whole(line, "the camera id", UINT32_MAX, &image.camera_id, err))
        return false;
    size_t length = strlen(line->cursor);
    bool is_quoted = length > 1 && line->cursor[0] == '"' && line->cursor[length - 1] == '"';
    line->cursor[length - is_quoted] = '\0';
    image.name = line->cursor + is_quoted;
    if (line->clipped)
        return error_set(err, ERR_INPUT, "the image's name is over %d bytes long",
                         SHOT_MAX_NAME_BYTES);
    return colmap_add_image(model, &image, err);
}

static bool read_point(struct colmap *model, struct line *line, struct error *err)
{
    struct scene_point point = {0};
    double ignored;
    if (!line_take_number(line, "the point id", &ignored, err) ||
        !take_numbers(line, "a coordinate", point.position, 3, err))
        return false;
    for (int channel = 0; channel < 3; channel++) {
        uint64_t level;
        if (!line_take_whole(line, "a colour", UINT8_MAX, &level, err))
            return false;
        point.rgb[channel] = (uint8_t)level;
    }
    /* The error is not needed, but without it the last colour may have been cut short. */
    if (line->last && !*line->cursor)
        return error_set(err, ERR_INPUT, "the line ends before the point's error");
    return capture_add_point(model->capture, &point, err);
}

/* Editors and scripts drop empty keypoint lines, so the content must tell keypoints from the next
 * image: they are all numbers, in threes, where an image has ten fields and ends in a name. */
static bool holds_keypoints(const struct line *line)
{
    if (line->clipped)
        return true;
    size_t fields = 0;
    for (const char *c = line->cursor; *c; c += strspn(c, " \t,"), fields++) {
        size_t length = strcspn(c, " \t,");
        char *end;
        (void)strtod(c, &end);
        if (end != c + length)
            return false;
        c = end;
    }
    return fields % 3 == 0;
}

static const struct record_type {
    const char *plural;
    bool (*read)(struct colmap *model, struct line *line, struct error *err);
} record_types[COLMAP_PART_COUNT] = {
    [COLMAP_CAMERAS] = {.plural = "cameras", .read = read_camera},
    [COLMAP_IMAGES] = {.plural = "images", .read = read_image},
    [COLMAP_POINTS] = {.plural = "points", .read = read_point},
};

struct tally {
    size_t records;
    size_t announced;   /* By COLMAP's comment, "# Number of images: 4"; 0 without one. */
    size_t record_line; /* Of the latest record. */
    bool after_image;
};

/* An image line that is cut after three, six or nine fields looks like keypoints. */
static bool may_be_a_cut_image(const struct line *line, const struct tally *tally)
{
    return line->last && !line->clipped && line->number > tally->record_line + 1;
}

static bool read_line(struct colmap *model, enum colmap_part part, struct line *line,
                      struct tally *tally, struct error *err)
{
    if (!*line->cursor)
        return true;
    if (*line->cursor == '#') {
        const char *count = strstr(line->cursor, "# Number of ");
        if (count && (count = strchr(count, ':')))
            tally->announced = strtoull(count + 1, NULL, 10);
        return true;
    }
    if (tally->after_image && holds_keypoints(line) && !may_be_a_cut_image(line, tally)) {
        tally->after_image = false;
        return true;
    }
    if (!record_types[part].read(model, line, err))
        return false;
    tally->after_image = part == COLMAP_IMAGES;
    tally->record_line = line->number;
    tally->records++;
    return true;
}

bool colmap_read_text(struct colmap *model, enum colmap_part part, const struct source_file *file,
                      struct error *err)
{
    /* An empty points3D.txt is COLMAP's own recipe for a model with known poses and no points. */
    if (file->bytes == 0 && part != COLMAP_POINTS)
        return error_set(err, ERR_INPUT, "the file is empty");
    if (file->bytes == 0)
        job_log(model->host, LOG_WARNING, "%s is empty, so the scene has no points",
                model->file_name);
    const char *plural = record_types[part].plural;
    struct line line = {.stream = file->stream};
    struct tally tally = {0};
    bool ok = true, ends_mid_line = false;
    while (ok && !line.last) {
        if (!loading_may_continue(model->host, err))
            return false;
        ok = line_next(&line, err);
        ends_mid_line = ok && line.last && line.text[0];
        ok = ok && read_line(model, part, &line, &tally, err);
    }
    /* People delete whole records and leave the comment, but a cut falls inside a line. */
    if (ends_mid_line && tally.records + !ok < tally.announced)
        return error_set(err, ERR_INPUT,
                         "the file is truncated: it ends inside line %zu, after %zu of its %zu %s",
                         line.number, tally.records, tally.announced, plural);
    if (!ok)
        return error_prefix(err, "line %zu%s", line.number,
                            ends_mid_line ? ", where the file ends (is it truncated?)" : "");
    if (tally.records < tally.announced)
        job_log(model->host, LOG_WARNING,
                "%s lists %zu %s, but its header says %zu; it was edited or truncated",
                model->file_name, tally.records, plural, tally.announced);
    return true;
}
