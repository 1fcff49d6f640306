#include "splat/export/preview.h"

#include <assert.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "splat/scene/photo.h"

enum { PAIR_GAP_PX = 4, MARGIN_PX = 16, SHEET_GREY = 28 };

struct size {
    int width, height;
};

struct sheet {
    int width, height;
    uint8_t *rgb;
};

static struct size shown_size(const struct photo *photo)
{
    int side = MAX(MAX(photo->width, photo->height), PREVIEW_MAX_SIDE);
    return (struct size){MAX((photo->width * PREVIEW_MAX_SIDE + side / 2) / side, 1),
                         MAX((photo->height * PREVIEW_MAX_SIDE + side / 2) / side, 1)};
}

static void composite(struct sheet *sheet, int left, int top, const struct photo *photo,
                      const float background[3])
{
    bool has_alpha = photo->channels == 4;
    for (int y = 0; y < photo->height; y++) {
        uint8_t *out = sheet->rgb + 3 * ((size_t)(top + y) * sheet->width + left);
        const uint8_t *alpha = photo_row(photo, has_alpha ? 3 : 0, y);
        for (int channel = 0; channel < 3; channel++) {
            const uint8_t *row = photo_row(photo, channel, y);
            int behind = (int)(255 * CLAMP(background[channel], 0.0f, 1.0f) + 0.5f);
            for (int x = 0; x < photo->width; x++)
                out[3 * x + channel] =
                    has_alpha ? (row[x] * alpha[x] + behind * (255 - alpha[x]) + 127) / 255
                              : row[x];
        }
    }
}

static bool draw(struct sheet *sheet, int left, int top, struct size size,
                 const struct photo *photo, const float background[3], struct error *err)
{
    struct photo resized = {0};
    if (photo->width != size.width || photo->height != size.height) {
        if (!photo_resize(&resized, photo, size.width, size.height, err))
            return false;
        photo = &resized;
    }
    composite(sheet, left, top, photo, background);
    photo_free(&resized);
    return true;
}

static void on_error(png_structp png, const char *cause)
{
    error_format(png_get_error_ptr(png), ERR_IO, "cannot encode the preview: %s", cause);
    png_longjmp(png, 1);
}

static void on_write(png_structp png, uint8_t *data, size_t bytes)
{
    output_write(png_get_io_ptr(png), data, bytes);
}

static void on_flush(png_structp png) { (void)png; }

/* An error jumps back to here, so nothing below this function may own memory. */
static bool encode_guarded(png_structp png, png_infop info, const struct sheet *sheet)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_IHDR(png, info, sheet->width, sheet->height, 8, PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    /* The user is waiting, and even zlib's quickest level takes many times as long as the rest. */
    png_set_compression_level(png, 0);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
    png_write_info(png, info);
    for (int y = 0; y < sheet->height; y++)
        png_write_row(png, sheet->rgb + 3 * (size_t)y * sheet->width);
    png_write_end(png, NULL);
    return true;
}

static bool save(const struct sheet *sheet, const char *path, struct error *err)
{
    struct output output;
    if (!output_open(&output, path, err))
        return false;
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, err, on_error, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &output, on_write, on_flush);
    bool ok = info ? encode_guarded(png, info, sheet)
                   : error_set(err, ERR_MEMORY, "no memory to write %s", path);
    png_destroy_write_struct(&png, &info);
    if (ok)
        return output_close(&output, err);
    output_discard(&output);
    return false;
}

bool preview_write(const char *path, const struct photo *renders, const struct photo *photos,
                   size_t count, const float background[3], struct error *err)
{
    assert(count >= 1 && count <= PREVIEW_MAX_PAIRS);
    struct size largest = {0};
    for (size_t i = 0; i < count; i++) {
        struct size size = shown_size(&photos[i]);
        largest.width = MAX(largest.width, size.width);
        largest.height = MAX(largest.height, size.height);
    }
    int columns = count == 4 ? 2 : 1; /* No cell stays empty. */
    int cell_width = 2 * largest.width + PAIR_GAP_PX + MARGIN_PX;
    int cell_height = largest.height + MARGIN_PX;
    struct sheet sheet = {.width = MARGIN_PX + columns * cell_width,
                          .height = MARGIN_PX + (int)count / columns * cell_height};
    size_t bytes = 3 * (size_t)sheet.width * sheet.height;
    sheet.rgb = malloc(bytes);
    if (!sheet.rgb)
        return error_set(err, ERR_MEMORY, "no memory to draw %s", path);
    memset(sheet.rgb, SHEET_GREY, bytes);

    bool ok = true;
    for (int i = 0; ok && i < (int)count; i++) {
        struct size size = shown_size(&photos[i]);
        int left = MARGIN_PX + i % columns * cell_width + largest.width - size.width;
        int top = MARGIN_PX + i / columns * cell_height + (largest.height - size.height) / 2;
        ok = draw(&sheet, left, top, size, &renders[i], background, err) &&
             draw(&sheet, left + size.width + PAIR_GAP_PX, top, size, &photos[i], background, err);
    }
    ok = ok && save(&sheet, path, err);
    free(sheet.rgb);
    return ok;
}
