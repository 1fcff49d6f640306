/* libpng's simplified reader would convert gamma, so this uses the full one. */
#include <png.h>
#include <string.h>

#include "splat/scene/image_codec.h"

struct input {
    const uint8_t *data;
    size_t bytes_left;
};

static void on_error(png_structp png, const char *cause)
{
    error_format(png_get_error_ptr(png), ERR_INPUT, "the PNG file is damaged: %s", cause);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *text) { (void)png, (void)text; }

static void on_read(png_structp png, uint8_t *out, size_t bytes)
{
    struct input *input = png_get_io_ptr(png);
    if (bytes > input->bytes_left) {
        error_format(png_get_error_ptr(png), ERR_INPUT, "the PNG file is truncated");
        png_longjmp(png, 1);
    }
    memcpy(out, input->data, bytes);
    input->data += bytes;
    input->bytes_left -= bytes;
}

static void read_pixels(png_structp png, png_infop info, const struct image_header *header,
                        uint8_t *rgba)
{
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, UINT16_MAX, PNG_FILLER_AFTER);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < header->height; y++)
            png_read_row(png, rgba + (size_t)y * header->width * 4, NULL);
}

/* An error jumps back to here, so nothing below this function may own memory. */
static bool read_guarded(png_structp png, png_infop info, struct image_header *header,
                         uint8_t *rgba)
{
    if (setjmp(png_jmpbuf(png)))
        return false;
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1); /* Skips all metadata. */
    png_read_info(png, info);
    *header = (struct image_header){
        .width = (int)png_get_image_width(png, info),
        .height = (int)png_get_image_height(png, info),
        .may_have_alpha = (png_get_color_type(png, info) & PNG_COLOR_MASK_ALPHA) ||
                          png_get_valid(png, info, PNG_INFO_tRNS),
        .has_16_bits = png_get_bit_depth(png, info) == 16,
    };
    if (rgba)
        read_pixels(png, info, header, rgba);
    return true;
}

bool image_read_png(const uint8_t *data, size_t bytes, struct image_header *header, uint8_t *rgba,
                    struct error *err)
{
    struct input input = {.data = data, .bytes_left = bytes};
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &input, on_read);
    bool ok = info ? read_guarded(png, info, header, rgba)
                   : error_set(err, ERR_MEMORY, "no memory for a PNG decoder");
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}

bool image_png_is_whole(const uint8_t *data, size_t bytes)
{
    return memmem(data, bytes, "\0\0\0\0IEND", 8) != NULL;
}
