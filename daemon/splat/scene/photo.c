#include "splat/scene/photo.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum { ALPHA = 3 };

bool photo_alloc(struct photo *photo, int width, int height, int channels, struct error *err)
{
    size_t bytes = (size_t)width * height * channels;
    uint8_t *planes = malloc(bytes + PHOTO_PADDING_BYTES);
    if (!planes)
        return error_set(err, ERR_MEMORY, "no memory for %dx%d pixels", width, height);
    memset(planes + bytes, 0, PHOTO_PADDING_BYTES);
    *photo =
        (struct photo){.width = width, .height = height, .channels = channels, .planes = planes};
    return true;
}

void photo_free(struct photo *photo)
{
    free(photo->planes);
    *photo = (struct photo){0};
}

bool photo_add_mask(struct photo *photo, struct error *err)
{
    size_t bytes = photo_bytes(photo), more = (size_t)photo->width * photo->height;
    uint8_t *planes = realloc(photo->planes, bytes + more + PHOTO_PADDING_BYTES);
    if (!planes)
        return error_set(err, ERR_MEMORY, "no memory for a mask of %zu pixels", more);
    memset(planes + bytes, 0, more + PHOTO_PADDING_BYTES);
    photo->planes = planes;
    photo->masked = true;
    return true;
}

/* Loops over whole pixels become plain vector loads. Red is the lowest byte. */
static uint32_t pixel_at(const uint8_t *rgba, size_t index)
{
    uint32_t pixel;
    memcpy(&pixel, rgba + 4 * index, sizeof pixel);
    return le32toh(pixel);
}

static bool is_opaque(const uint8_t *rgba, size_t pixels)
{
    uint32_t common = UINT32_MAX;
    for (size_t i = 0; i < pixels; i++)
        common &= pixel_at(rgba, i);
    return common >> 24 == UINT8_MAX;
}

static void split_colours(const uint8_t *restrict rgba, size_t pixels, uint8_t *restrict red,
                          uint8_t *restrict green, uint8_t *restrict blue)
{
    for (size_t i = 0; i < pixels; i++) {
        uint32_t pixel = pixel_at(rgba, i);
        red[i] = (uint8_t)pixel;
        green[i] = (uint8_t)(pixel >> 8);
        blue[i] = (uint8_t)(pixel >> 16);
    }
}

bool photo_from_rgba(struct photo *photo, const uint8_t *rgba, int width, int height,
                     struct error *err)
{
    size_t pixels = (size_t)width * height;
    if (!photo_alloc(photo, width, height, is_opaque(rgba, pixels) ? 3 : 4, err))
        return false;
    uint8_t *planes = photo->planes;
    split_colours(rgba, pixels, planes, planes + pixels, planes + 2 * pixels);
    if (photo->channels > ALPHA)
        for (size_t i = 0; i < pixels; i++)
            planes[ALPHA * pixels + i] = rgba[4 * i + ALPHA];
    return true;
}

/* On an axis of old_size * new_size units, an old pixel is new_size long and a new one old_size,
 * so every overlap is a whole number and the means are exact. */
struct span {
    int first, last;            /* Old pixels. */
    uint32_t head, inner, tail; /* Overlap with the first, those between, and the last. */
};

static struct span span_of(int index, int old_size, int new_size)
{
    int64_t start = (int64_t)index * old_size, end = start + old_size;
    struct span s = {
        .first = (int)(start / new_size), .last = (int)((end - 1) / new_size), .inner = new_size};
    s.head = (uint32_t)(MIN(end, (s.first + 1) * (int64_t)new_size) - start);
    s.tail = (uint32_t)(end - s.last * (int64_t)new_size);
    return s;
}

static uint32_t span_weight(const struct span *s, int index)
{
    return index == s->first ? s->head : index == s->last ? s->tail : s->inner;
}

/* A sum is at most 255 * 255 * PHOTO_MAX_SIDE, which fits. */
static void sum_rows(const struct photo *photo, int channel, const struct span *rows,
                     uint32_t *restrict sums)
{
    int width = photo->width;
    memset(sums, 0, width * sizeof *sums);
    for (int y = rows->first; y <= rows->last; y++) {
        const uint8_t *row = photo_row(photo, channel, y);
        uint16_t weight = (uint16_t)span_weight(rows, y);
        if (photo->channels > ALPHA && channel != ALPHA) {
            const uint8_t *alpha = photo_row(photo, ALPHA, y);
            for (int x = 0; x < width; x++)
                sums[x] += (uint32_t)weight * (uint16_t)(row[x] * alpha[x]);
        } else {
            for (int x = 0; x < width; x++)
                sums[x] += (uint32_t)weight * row[x];
        }
    }
}

static double sum_columns(const uint32_t *sums, const struct span *columns)
{
    int64_t between = 0, tail = columns->last > columns->first ? columns->tail : 0;
    for (int x = columns->first + 1; x < columns->last; x++)
        between += sums[x];
    return (double)((int64_t)columns->head * sums[columns->first] + columns->inner * between +
                    tail * sums[columns->last]);
}

bool photo_resize(struct photo *resized, const struct photo *photo, int width, int height,
                  struct error *err)
{
    struct span *columns = malloc(width * sizeof *columns);
    uint32_t *sums = malloc(2 * (size_t)photo->width * sizeof *sums);
    bool ok = columns && sums ? photo_alloc(resized, width, height, photo->channels, err)
                              : error_set(err, ERR_MEMORY, "no memory to resize a photograph");
    if (!ok)
        goto done;
    for (int x = 0; x < width; x++)
        columns[x] = span_of(x, photo->width, width);
    uint32_t *alpha_sums = sums + photo->width;
    double area = (double)photo->width * photo->height;
    for (int y = 0; y < height; y++) {
        struct span rows = span_of(y, photo->height, height);
        if (photo->channels > ALPHA)
            sum_rows(photo, ALPHA, &rows, alpha_sums);
        for (int channel = 0; channel < photo->channels; channel++) {
            bool by_alpha = photo->channels > ALPHA && channel != ALPHA;
            uint8_t *out = photo_row(resized, channel, y);
            sum_rows(photo, channel, &rows, sums);
            for (int x = 0; x < width; x++) {
                double weight = by_alpha ? sum_columns(alpha_sums, &columns[x]) : area;
                out[x] = (uint8_t)(sum_columns(sums, &columns[x]) / MAX(weight, 1) + 0.5);
            }
        }
    }
done:
    free(sums);
    free(columns);
    return ok;
}
