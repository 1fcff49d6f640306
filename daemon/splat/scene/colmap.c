#include "splat/scene/colmap.h"

#include <stdlib.h>
#include <string.h>

#include "splat/scene/colmap_records.h"

/* Both in order of preference. */
static const char *const model_folders[] = {"sparse/0/", "sparse/", "colmap/sparse/0/", ""};
static const struct encoding {
    const char *extension;
    bool (*read)(struct colmap *, enum colmap_part, const struct source_file *, struct error *);
} encodings[] = {{"bin", colmap_read_binary}, {"txt", colmap_read_text}};

static const char *const part_stems[COLMAP_PART_COUNT] = {"cameras", "images", "points3D"};

struct location {
    const struct encoding *encoding;
    char names[COLMAP_PART_COUNT][48];
    int present;
};

/* The first complete set of files; failing that the fullest, whose gap is then reported. */
static struct location locate(const struct source *source)
{
    struct location best = {0};
    for (size_t f = 0; f < COUNT_OF(model_folders); f++) {
        for (size_t e = 0; e < COUNT_OF(encodings); e++) {
            struct location at = {.encoding = &encodings[e]};
            for (int part = 0; part < COLMAP_PART_COUNT; part++) {
                snprintf(at.names[part], sizeof at.names[part], "%s%s.%s", model_folders[f],
                         part_stems[part], encodings[e].extension);
                at.present += source_has(source, at.names[part]);
            }
            if (at.present > best.present)
                best = at;
        }
    }
    return best;
}

static bool finish_part(struct colmap *model, enum colmap_part part, struct error *err)
{
    if (part == COLMAP_CAMERAS)
        return colmap_index_cameras(model, err);
    if (part == COLMAP_IMAGES && model->capture->shot_count == 0)
        return error_set(err, ERR_INPUT, "the file lists no images");
    return part != COLMAP_IMAGES || capture_sort(model->capture, err);
}

static bool read_part(struct colmap *model, const struct source *source, const struct location *at,
                      enum colmap_part part, struct error *err)
{
    model->file_name = at->names[part];
    struct source_file file;
    if (!source_open_file(source, model->file_name, &file, err))
        return error_prefix(err, "%s", model->file_name);
    bool ok = at->encoding->read(model, part, &file, err) && finish_part(model, part, err);
    if (ferror(file.stream))
        ok = error_set(err, ERR_IO, "the system could not read the file");
    fclose(file.stream);
    return ok || error_prefix(err, "%s", model->file_name);
}

bool colmap_read(const struct source *source, const struct job_host *host, struct capture *capture,
                 struct error *err)
{
    struct location at = locate(source);
    if (at.present == 0)
        return error_set(err, ERR_INPUT,
                         "no COLMAP model in %s: cameras, images and points3D (.bin or .txt) must "
                         "lie in sparse/0, sparse, colmap/sparse/0 or the folder itself",
                         host->input);
    struct colmap model = {.host = host, .capture = capture};
    bool ok = true;
    for (enum colmap_part part = 0; ok && part < COLMAP_PART_COUNT; part++)
        ok = read_part(&model, source, &at, part, err);
    free(model.cameras);
    if (!ok)
        return false;
    if (!source_has(source, COLMAP_IMAGE_FOLDER))
        return error_set(err, ERR_INPUT,
                         "no images/ folder in %s; name the folder that holds both the photographs "
                         "(images/) and the model",
                         host->input);
    if (strstr(at.names[0], "sparse/0/") == at.names[0] && source_has(source, "sparse/1"))
        job_log(host, LOG_WARNING,
                "sparse/ holds several models; using sparse/0, which poses %zu photographs",
                capture->shot_count);
    if (capture->dropped_points)
        job_log(host, LOG_WARNING, "%s: dropped %zu of %zu points, which are not finite",
                at.names[COLMAP_POINTS], capture->dropped_points,
                capture->dropped_points + capture->point_count);
    return true;
}
