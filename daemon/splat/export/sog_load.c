#include <stdlib.h>
#include <webp/decode.h>

#include "base/paths.h"
#include "proto/json.h"
#include "splat/export/codebook.h"
#include "splat/export/palette.h"
#include "splat/export/quantise.h"
#include "splat/export/sog.h"
#include "splat/export/zip.h"
#include "splat/scene/loose_json.h"

enum { META_MAX_BYTES = 1 << 20, IMAGE_MAX_BYTES = 1 << 30, SPARE_PIXELS = 1 << 16 };

struct decoder {
    struct intake in;
    const char *folder; /* NULL for an archive. */
    cJSON *meta;
    size_t count, palette_count;
    int sh_degree;
    double low[3], high[3];
    double codebooks[SOG_IMAGES][CODEBOOK_LEVELS]; /* Of the images that have one. */
    struct zip_entry files[SOG_IMAGES];
    uint8_t *pixels[SOG_IMAGES]; /* RGBA */
};

static bool read_whole(const struct intake *in, struct zip_entry *file, uint64_t most_bytes,
                       struct error *err)
{
    if (in->bytes > most_bytes)
        return error_set(err, ERR_INPUT, "it is too large for a part of a SOG");
    file->bytes = in->bytes;
    file->data = malloc(file->bytes + 1);
    return file->data ? intake_read(in, file->data, file->bytes, err)
                      : error_set(err, ERR_MEMORY, "no memory to read it");
}

static bool take_count(const cJSON *object, const char *key, size_t least, size_t most,
                       size_t *count, struct error *err)
{
    double value = json_number(object, key);
    if (!(value >= (double)least && value <= (double)most) || value != floor(value))
        return error_set(err, ERR_INPUT, "\"%s\" must be a whole number from %zu to %zu", key,
                         least, most);
    *count = (size_t)value;
    return true;
}

/* What is not a number, or is missing, becomes NaN, and so drops the Gaussians that use it. */
static bool take_numbers(const struct decoder *d, enum sog_image image, const char *key,
                         double *numbers, int count, struct error *err)
{
    const cJSON *list = json_get(json_get(d->meta, sog_images[image].section), key);
    if (!cJSON_IsArray(list))
        return error_set(err, ERR_INPUT, "the list %s.%s is missing", sog_images[image].section,
                         key);
    const cJSON *item = list->child;
    for (int i = 0; i < count; i++, item = item ? item->next : NULL)
        numbers[i] = cJSON_GetNumberValue(item);
    return true;
}

static bool take_codebook(struct decoder *d, enum sog_image image, struct error *err)
{
    return take_numbers(d, image, "codebook", d->codebooks[image], CODEBOOK_LEVELS, err);
}

static int image_count(const struct decoder *d)
{
    return d->sh_degree ? SOG_IMAGES : SOG_CENTROIDS;
}

static bool take_names(struct decoder *d, struct error *err)
{
    for (int i = 0; i < image_count(d); i++) {
        const cJSON *files = json_get(json_get(d->meta, sog_images[i].section), "files");
        const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(files, sog_images[i].place));
        if (!name || strchr(name, '/'))
            return error_set(err, ERR_INPUT, "%s.files must name images that lie beside it",
                             sog_images[i].section);
        d->files[i].name = name;
    }
    return true;
}

static bool parse_meta(struct decoder *d, const struct zip_entry *file, struct error *err)
{
    if (!loose_json_parse((char *)file->data, file->bytes, &d->meta, err))
        return false;
    if (!json_get(d->meta, "means"))
        return error_set(err, ERR_INPUT, "it has no \"means\", so it does not describe a SOG");
    if (json_number(d->meta, "version") != SOG_VERSION)
        return error_set(err, ERR_INPUT, "only SOG version %d is read", SOG_VERSION);
    const cJSON *rest = json_get(d->meta, sog_images[SOG_CENTROIDS].section);
    size_t bands = 0;
    if (rest && (!take_count(rest, "bands", 1, CLOUD_MAX_DEGREE, &bands, err) ||
                 !take_count(rest, "count", 1, PALETTE_MAX_ENTRIES, &d->palette_count, err) ||
                 !take_codebook(d, SOG_CENTROIDS, err)))
        return error_prefix(err, "%s", sog_images[SOG_CENTROIDS].section);
    d->sh_degree = (int)bands;
    return take_count(d->meta, "count", 0, CLOUD_MAX_COUNT, &d->count, err) &&
           take_numbers(d, SOG_MEANS_LOW, "mins", d->low, 3, err) &&
           take_numbers(d, SOG_MEANS_LOW, "maxs", d->high, 3, err) &&
           take_codebook(d, SOG_SCALES, err) && take_codebook(d, SOG_SH0, err) &&
           take_names(d, err);
}

static bool read_meta(struct decoder *d, struct error *err)
{
    struct zip_entry file = {.name = SOG_META_NAME};
    bool ok = (d->folder ? read_whole(&d->in, &file, META_MAX_BYTES, err)
                         : zip_read(&d->in, &file, META_MAX_BYTES, err)) &&
              parse_meta(d, &file, err);
    free(file.data);
    return ok || (!d->folder && error_prefix(err, SOG_META_NAME));
}

static bool fetch_image(struct decoder *d, struct zip_entry *file, struct error *err)
{
    if (!d->folder) /* WebP does not deflate any further. */
        return zip_read(&d->in, file, 2 * d->in.bytes + SPARE_PIXELS, err);
    char path[PATH_MAX];
    struct intake loose;
    if (!path_format(path, err, "%s/%s", d->folder, file->name) || !intake_open(&loose, path, err))
        return false;
    bool ok = read_whole(&loose, file, IMAGE_MAX_BYTES, err);
    fclose(loose.stream);
    d->in.bytes += loose.bytes;
    return ok;
}

static bool decode_image(struct decoder *d, enum sog_image image, struct error *err)
{
    const struct zip_entry *file = &d->files[image];
    int width, height, rest_count = sh_rest_count(d->sh_degree);
    if (!WebPGetInfo(file->data, file->bytes, &width, &height))
        return error_set(err, ERR_INPUT, "not a WebP image");
    size_t needed = image == SOG_CENTROIDS ? d->palette_count * rest_count : d->count;
    size_t pixels = (size_t)width * height;
    if (pixels < needed || pixels > 4 * needed + SPARE_PIXELS ||
        (image == SOG_CENTROIDS && width != SOG_ENTRIES_A_ROW * rest_count))
        return error_set(err, ERR_INPUT, "its size, %dx%d, does not suit the counts in %s", width,
                         height, SOG_META_NAME);
    d->pixels[image] = malloc(4 * pixels);
    if (!d->pixels[image])
        return error_set(err, ERR_MEMORY, "no memory to decode it");
    return WebPDecodeRGBAInto(file->data, file->bytes, d->pixels[image], 4 * pixels, 4 * width) ||
           error_set(err, ERR_INPUT, "the image is damaged");
}

static void look_up(const struct decoder *d, enum sog_image image, size_t at, float values[3])
{
    for (int j = 0; j < 3; j++)
        values[j] = (float)d->codebooks[image][d->pixels[image][4 * at + j]];
}

static bool unpack(const struct decoder *d, size_t i, float *row, struct error *err)
{
    const uint8_t *quat = d->pixels[SOG_QUATS] + 4 * i;
    float others[3];
    for (int j = 0; j < 3; j++) {
        int level = d->pixels[SOG_MEANS_HIGH][4 * i + j] << 8 | d->pixels[SOG_MEANS_LOW][4 * i + j];
        row[ROW_POSITION + j] =
            (float)sog_expand(d->low[j] + (d->high[j] - d->low[j]) * level / UINT16_MAX);
        others[j] = (float)quat[j] / 127.5f - 1;
    }
    if (quat[3] < SOG_FIRST_QUAT_TAG)
        return error_set(err, ERR_INPUT, "%s: pixel %zu is not a rotation",
                         d->files[SOG_QUATS].name, i);
    rotation_join(quat[3] - SOG_FIRST_QUAT_TAG, others, row + ROW_ROTATION);
    look_up(d, SOG_SCALES, i, row + ROW_LOG_SCALE);
    look_up(d, SOG_SH0, i, row + ROW_COLOUR);
    row[ROW_OPACITY] = logit_of_byte(d->pixels[SOG_SH0][4 * i + 3]);
    if (d->sh_degree == 0)
        return true;
    size_t label = d->pixels[SOG_LABELS][4 * i] | d->pixels[SOG_LABELS][4 * i + 1] << 8;
    if (label >= d->palette_count)
        return error_set(err, ERR_INPUT, "%s: pixel %zu points past the palette",
                         d->files[SOG_LABELS].name, i);
    for (int k = 0; k < sh_rest_count(d->sh_degree); k++)
        look_up(d, SOG_CENTROIDS, label * sh_rest_count(d->sh_degree) + k, row + ROW_REST + 3 * k);
    return true;
}

static bool decode(struct decoder *d, struct error *err)
{
    if (!read_meta(d, err))
        return false;
    for (int i = 0; i < image_count(d); i++)
        if (!fetch_image(d, &d->files[i], err))
            return error_prefix(err, "%s", d->files[i].name);
    if (!intake_alloc(&d->in, d->count, d->sh_degree, err))
        return false;
    for (int i = 0; i < image_count(d); i++)
        if (!decode_image(d, i, err))
            return error_prefix(err, "%s", d->files[i].name);
    for (size_t i = 0; i < d->count; i++)
        if (!unpack(d, i, cloud_row(d->in.cloud, i), err))
            return false;
    d->in.cloud->antialiased = cJSON_IsTrue(json_get(d->meta, "antialias"));
    return true;
}

bool sog_load_unpacked(const struct intake *in, const char *folder, struct error *err)
{
    struct decoder d = {.in = *in, .folder = folder};
    bool ok = decode(&d, err);
    for (int i = 0; i < SOG_IMAGES; i++) {
        free(d.files[i].data);
        free(d.pixels[i]);
    }
    cJSON_Delete(d.meta);
    return ok;
}

bool sog_load(const struct intake *in, struct error *err)
{
    return sog_load_unpacked(in, NULL, err);
}
