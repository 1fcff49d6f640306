#include "splat/scene/picture.h"

#include <png.h>
#include <stdlib.h>

#include "base/output.h"
#include "splat/scene/photo.h"

struct picture {
    const uint8_t *pixels; /* [height][width][channels] */
    int width, height, channels;
    bool compressed;
};

static void on_error(png_structp png, const char *cause)
{
    error_format(png_get_error_ptr(png), ERR_IO, "cannot encode the picture: %s", cause);
    png_longjmp(png, 1);
}

static void on_write(png_structp png, uint8_t *data, size_t bytes)
{
    output_write(png_get_io_ptr(png), data, bytes);
}

static void on_flush(png_structp png) { (void)png; }

/* An error jumps back to here, so nothing below this function may own memory. */
static bool encode_guarded(png_structp png, png_infop info, const struct picture *p)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_IHDR(png, info, p->width, p->height, 8,
                 p->channels == 4 ? PNG_COLOR_TYPE_RGBA : PNG_COLOR_TYPE_RGB, PNG_INTERLACE_NONE,
                 PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_compression_level(png, p->compressed ? 2 : 0);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, p->compressed ? PNG_FILTER_PAETH : PNG_FILTER_NONE);
    png_write_info(png, info);
    for (int y = 0; y < p->height; y++)
        png_write_row(png, p->pixels + (size_t)y * p->width * p->channels);
    png_write_end(png, NULL);
    return true;
}

static bool save(const struct picture *picture, const char *path, struct error *err)
{
    struct output output;
    if (!output_open(&output, path, err))
        return false;
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, err, on_error, NULL);
    png_infop info = png_create_info_struct(png);
    png_set_write_fn(png, &output, on_write, on_flush);
    bool ok = info ? encode_guarded(png, info, picture)
                   : error_set(err, ERR_MEMORY, "no memory to write %s", path);
    png_destroy_write_struct(&png, &info);
    return output_finish(&output, ok, err);
}

bool picture_write_rgb(const char *path, const uint8_t *rgb, int width, int height,
                       struct error *err)
{
    return save(&(struct picture){rgb, width, height, 3, .compressed = true}, path, err);
}

bool picture_write_quickly(const char *path, const uint8_t *rgb, int width, int height,
                           struct error *err)
{
    struct picture picture = {.pixels = rgb, .width = width, .height = height, .channels = 3};
    return save(&picture, path, err);
}

bool picture_write(const char *path, const struct photo *photo, struct error *err)
{
    size_t count = (size_t)photo->width * photo->height;
    uint8_t *pixels = malloc(count * photo->channels);
    if (!pixels)
        return error_set(err, ERR_MEMORY, "no memory to write %s", path);
    for (int channel = 0; channel < photo->channels; channel++) {
        const uint8_t *plane = photo_row(photo, channel, 0);
        for (size_t i = 0; i < count; i++)
            pixels[i * photo->channels + channel] = plane[i];
    }
    struct picture picture = {pixels, photo->width, photo->height, photo->channels,
                              .compressed = true};
    bool ok = save(&picture, path, err);
    free(pixels);
    return ok;
}
