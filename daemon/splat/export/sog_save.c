#include <stdlib.h>
#include <webp/encode.h>

#include "proto/json.h"
#include "splat/export/codebook.h"
#include "splat/export/palette.h"
#include "splat/export/quantise.h"
#include "splat/export/sog.h"
#include "splat/export/zip.h"
#include "splat/ranking.h"

/* The palette is stored too, so a small model cannot have a full one. Sharing an entry loses far
 * more than rounding it to few levels does, and those compress better. */
enum { GAUSSIANS_AN_ENTRY = 5, LEAST_ENTRIES = 256, PALETTE_LEVELS = 64 };

struct encoder {
    const struct cloud *cloud;
    const struct cloud_writing *writing;
    struct cloud_survey survey;
    uint32_t *order;
    double low[3], high[3]; /* Of the compressed positions. */
    struct codebook scales, colours, harmonics;
    struct palette palette;
    int image_count;
    WebPMemoryWriter images[SOG_IMAGES]; /* Each is left empty by a failure. */
};

/* Neighbours in space are alike, so this order shrinks the images. */
static bool sort_by_place(struct encoder *e, struct team *team, struct error *err)
{
    size_t count = e->cloud->count;
    float(*positions)[3] = calloc(count + 1, sizeof *positions);
    e->order = calloc(count + 1, sizeof *e->order);
    bool ok = (positions && e->order) ||
              error_set(err, ERR_MEMORY, "no memory to order %zu Gaussians", count);
    for (size_t i = 0; ok && i < count; i++)
        for (int j = 0; j < 3; j++)
            positions[i][j] =
                (cloud_row(e->cloud, i)[ROW_POSITION + j] - e->survey.centre[j]) / e->survey.radius;
    ok = ok && morton_order(team, (const float(*)[3])positions, count, e->order, err);
    free(positions);
    return ok;
}

static void find_bounds(struct encoder *e, struct cloud_writing *writing)
{
    float low[3], high[3];
    cloud_bounds(e->cloud, low, high);
    for (int j = 0; j < 3; j++) {
        e->low[j] = sog_compress(low[j]);
        e->high[j] = sog_compress(high[j]);
        double step = (e->high[j] - e->low[j]) / UINT16_MAX * (1 + fabsf(e->survey.centre[j]));
        writing_check_step(writing, step, e->survey.size);
    }
}

static bool fit_tables(struct encoder *e, struct team *team, struct error *err)
{
    const struct cloud *cloud = e->cloud;
    struct columns scales = {cloud->rows + ROW_LOG_SCALE, cloud->count,
                             cloud_row_bytes(cloud->sh_degree) / sizeof(float), 3};
    struct columns colours = scales;
    colours.first = cloud->rows + ROW_COLOUR;
    if (!codebook_fit(&e->scales, scales, CODEBOOK_LEVELS, err) ||
        !codebook_fit(&e->colours, colours, CODEBOOK_LEVELS, err))
        return false;
    if (e->image_count < SOG_IMAGES)
        return true;
    size_t width = 3 * (size_t)sh_rest_count(cloud->sh_degree);
    size_t entries = MAX(cloud->count / GAUSSIANS_AN_ENTRY, LEAST_ENTRIES);
    return palette_fit(&e->palette, cloud, entries, team, err) &&
           codebook_fit(&e->harmonics,
                        (struct columns){e->palette.entries, e->palette.count, width, width},
                        cloud->count > entries ? PALETTE_LEVELS : CODEBOOK_LEVELS, err);
}

static uint32_t argb(const uint8_t rgb[3], uint32_t alpha)
{
    return alpha << 24 | (uint32_t)rgb[0] << 16 | (uint32_t)rgb[1] << 8 | rgb[2];
}

static uint32_t coded_pixel(const struct codebook *book, const float values[3], uint32_t alpha)
{
    uint8_t rgb[3];
    for (int j = 0; j < 3; j++)
        rgb[j] = codebook_find(book, values[j]);
    return argb(rgb, alpha);
}

static uint32_t position_pixel(const struct encoder *e, const float *row, int shift)
{
    uint8_t rgb[3];
    for (int j = 0; j < 3; j++) {
        double range = e->high[j] - e->low[j];
        double offset = sog_compress(row[ROW_POSITION + j]) - e->low[j];
        rgb[j] = range > 0 ? (uint8_t)((uint32_t)(UINT16_MAX * offset / range + 0.5) >> shift) : 0;
    }
    return argb(rgb, 255);
}

static uint32_t rotation_pixel(const float *row)
{
    float unit[4], others[3];
    uint8_t rgb[3];
    rotation_normalise(row + ROW_ROTATION, unit);
    int largest = rotation_split(unit, others);
    for (int j = 0; j < 3; j++)
        rgb[j] = nearest_byte(127.5f * (others[j] + 1));
    return argb(rgb, SOG_FIRST_QUAT_TAG + largest);
}

static uint32_t pixel_at(const struct encoder *e, enum sog_image image, size_t at)
{
    if (image == SOG_CENTROIDS)
        return coded_pixel(&e->harmonics, e->palette.entries + 3 * at, 255);
    const float *row = cloud_row(e->cloud, e->order[at]);
    switch (image) {
    case SOG_MEANS_LOW:
        return position_pixel(e, row, 0);
    case SOG_MEANS_HIGH:
        return position_pixel(e, row, 8);
    case SOG_SCALES:
        return coded_pixel(&e->scales, row + ROW_LOG_SCALE, 255);
    case SOG_QUATS:
        return rotation_pixel(row);
    case SOG_SH0:
        return coded_pixel(&e->colours, row + ROW_COLOUR, alpha_byte(row[ROW_OPACITY]));
    default: {
        uint16_t label = e->palette.labels[e->order[at]];
        return argb((uint8_t[]){(uint8_t)label, label >> 8, 0}, 255);
    }
    }
}

static int on_progress(int percent, const WebPPicture *picture)
{
    (void)percent;
    const struct encoder *e = picture->user_data;
    struct error ignored;
    return writing_may_go_on(e->writing, &ignored);
}

static void encode_image(void *context, size_t image, unsigned thread)
{
    (void)thread;
    struct encoder *e = context;
    size_t used = e->cloud->count, width = ROUND_UP((size_t)ceil(sqrt((double)MAX(used, 1))), 4);
    size_t height = ROUND_UP(DIV_UP(MAX(used, 1), width), 4);
    if (image == SOG_CENTROIDS) {
        used = e->palette.count * sh_rest_count(e->cloud->sh_degree);
        width = SOG_ENTRIES_A_ROW * (size_t)sh_rest_count(e->cloud->sh_degree);
        height = DIV_UP(e->palette.count, SOG_ENTRIES_A_ROW);
    }
    WebPConfig config;
    WebPPicture picture;
    if (!WebPConfigInit(&config) || !WebPPictureInit(&picture))
        return;
    config.lossless = 1;
    config.exact = 1; /* Keeps the colour under alpha 0. */
    config.method = 1;
    config.quality = 0;
    picture.use_argb = 1;
    picture.width = (int)width;
    picture.height = (int)height;
    picture.writer = WebPMemoryWrite;
    picture.custom_ptr = &e->images[image];
    picture.progress_hook = on_progress;
    picture.user_data = e;
    if (!on_progress(0, &picture) || !WebPPictureAlloc(&picture))
        return;
    for (size_t y = 0, at = 0; y < height; y++)
        for (size_t x = 0; x < width; x++, at++)
            picture.argb[y * picture.argb_stride + x] =
                at < used ? pixel_at(e, image, at) : 0xff000000;
    if (!WebPEncode(&config, &picture))
        e->images[image].size = 0;
    WebPPictureFree(&picture);
}

/* cJSON would print a float with 17 digits. */
static cJSON *describe_codebook(const struct codebook *book)
{
    cJSON *list = cJSON_CreateArray();
    bool ok = true;
    for (int i = 0; ok && i < CODEBOOK_LEVELS; i++) {
        char number[32];
        snprintf(number, sizeof number, "%.5g", book->levels[i]);
        ok = json_append(list, cJSON_CreateRaw(number));
    }
    return json_finish(list, ok);
}

static cJSON *describe(const struct encoder *e)
{
    cJSON *meta = cJSON_CreateObject(), *sections[SOG_IMAGES] = {0}, *files = NULL;
    bool ok = cJSON_AddNumberToObject(meta, "version", SOG_VERSION) &&
              cJSON_AddStringToObject(cJSON_AddObjectToObject(meta, "asset"), "generator",
                                      "gtrain " GTRAIN_VERSION) &&
              cJSON_AddNumberToObject(meta, "count", (double)e->cloud->count) &&
              (!e->cloud->antialiased || cJSON_AddTrueToObject(meta, "antialias"));
    for (int i = 0; ok && i < e->image_count; i++) {
        if (sog_images[i].place == 0) {
            sections[i] = cJSON_AddObjectToObject(meta, sog_images[i].section);
            files = cJSON_AddArrayToObject(sections[i], "files");
        }
        ok = json_append(files, cJSON_CreateString(sog_images[i].usual_name));
    }
    ok = ok && json_put(sections[SOG_MEANS_LOW], "mins", cJSON_CreateDoubleArray(e->low, 3)) &&
         json_put(sections[SOG_MEANS_LOW], "maxs", cJSON_CreateDoubleArray(e->high, 3)) &&
         json_put(sections[SOG_SCALES], "codebook", describe_codebook(&e->scales)) &&
         json_put(sections[SOG_SH0], "codebook", describe_codebook(&e->colours));
    cJSON *rest = sections[SOG_CENTROIDS];
    if (ok && rest)
        ok = cJSON_AddNumberToObject(rest, "count", (double)e->palette.count) &&
             cJSON_AddNumberToObject(rest, "bands", e->cloud->sh_degree) &&
             json_put(rest, "codebook", describe_codebook(&e->harmonics));
    return json_finish(meta, ok);
}

static bool put_archive(const struct encoder *e, const char *path, struct error *err)
{
    cJSON *meta = describe(e);
    char *text = cJSON_PrintUnformatted(meta);
    cJSON_Delete(meta);
    struct zip_entry entries[1 + SOG_IMAGES] = {
        {SOG_META_NAME, (uint8_t *)text, text ? strlen(text) : 0}};
    bool complete = text;
    for (int i = 0; i < e->image_count; i++) {
        entries[1 + i] =
            (struct zip_entry){sog_images[i].usual_name, e->images[i].mem, e->images[i].size};
        complete &= e->images[i].size > 0;
    }
    bool ok = complete ? zip_write(path, entries, 1 + (size_t)e->image_count, err)
                       : error_set(err, ERR_MEMORY, "no memory to write %s", path);
    free(text);
    return ok;
}

bool sog_save(const struct cloud *cloud, const char *path, struct cloud_writing *writing,
              struct error *err)
{
    struct encoder e = {.cloud = cloud,
                        .writing = writing,
                        .survey = cloud_survey(cloud),
                        .image_count =
                            cloud->sh_degree && cloud->count ? SOG_IMAGES : SOG_CENTROIDS};
    for (int i = 0; i < SOG_IMAGES; i++)
        WebPMemoryWriterInit(&e.images[i]);
    find_bounds(&e, writing);
    struct team *team = NULL;
    bool ok = team_open(writing->threads ? writing->threads : cores_available(), &team, err) &&
              sort_by_place(&e, team, err) && writing_may_go_on(writing, err) &&
              fit_tables(&e, team, err);
    if (ok)
        team_run(team, (size_t)e.image_count, encode_image, &e);
    team_close(team);
    ok = ok && writing_may_go_on(writing, err) && put_archive(&e, path, err);
    for (int i = 0; i < SOG_IMAGES; i++)
        WebPMemoryWriterClear(&e.images[i]);
    palette_free(&e.palette);
    free(e.order);
    return ok;
}
