#include <string.h>
#include <turbojpeg.h>

#include "splat/scene/image_codec.h"

/* Cameras write files that draw these warnings, and every viewer shows them whole. */
static bool is_harmless(tjhandle decoder)
{
    static const char *const quirks[] = {"extraneous bytes", "Invalid SOS parameters",
                                         "unknown JFIF revision", "Unknown Adobe color transform"};
    if (tjGetErrorCode(decoder) != TJERR_WARNING)
        return false;
    const char *warning = tjGetErrorStr2(decoder);
    for (size_t i = 0; i < COUNT_OF(quirks); i++)
        if (strstr(warning, quirks[i]))
            return true;
    return false;
}

/* The library reports only a file's first warning, so a harmless one can hide a truncation.
 * Segments before the scan are stepped over, since a thumbnail has an end marker of its own. */
bool image_jpeg_is_whole(const uint8_t *data, size_t bytes)
{
    enum { MARKER = 0xff, START_OF_SCAN = 0xda };
    for (size_t at = 2; at + 4 <= bytes;) {
        if (data[at] != MARKER || data[at + 1] == MARKER || data[at + 1] == 0)
            at++;
        else if (data[at + 1] == START_OF_SCAN)
            return memmem(data + at, bytes - at, "\xff\xd9", 2) != NULL;
        else
            at += 2 + (size_t)(data[at + 2] << 8 | data[at + 3]);
    }
    return false;
}

static bool fail_to_decode(tjhandle decoder, const uint8_t *data, size_t bytes, struct error *err)
{
    if (!image_jpeg_is_whole(data, bytes))
        return error_set(err, ERR_INPUT, "the JPEG file is truncated");
    return error_set(err, ERR_INPUT, "the JPEG file is damaged or of an unsupported kind: %s",
                     tjGetErrorStr2(decoder));
}

static bool read_header(tjhandle decoder, const uint8_t *data, size_t bytes,
                        struct image_header *header, struct error *err)
{
    int subsampling, colours = TJCS_RGB;
    *header = (struct image_header){.is_jpeg = true,
                                    .has_exif = memmem(data, bytes, "Exif\0", 6) != NULL};
    int rc = tjDecompressHeader3(decoder, data, bytes, &header->width, &header->height,
                                 &subsampling, &colours);
    /* A file that ends among its tables can pass, with no size. */
    if ((rc != 0 && !is_harmless(decoder)) || header->width < 1 || header->height < 1)
        return fail_to_decode(decoder, data, bytes, err);
    if (colours == TJCS_CMYK || colours == TJCS_YCCK)
        return error_set(err, ERR_INPUT, "the JPEG file is CMYK; convert it to RGB");
    return true;
}

static bool read_pixels(tjhandle decoder, const uint8_t *data, size_t bytes,
                        const struct image_header *header, uint8_t *rgba, struct error *err)
{
    int rc = tjDecompress2(decoder, data, bytes, rgba, header->width, 0, header->height, TJPF_RGBA,
                           TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS);
    return rc == 0 || (is_harmless(decoder) && image_jpeg_is_whole(data, bytes)) ||
           fail_to_decode(decoder, data, bytes, err);
}

bool image_read_jpeg(const uint8_t *data, size_t bytes, struct image_header *header, uint8_t *rgba,
                     struct error *err)
{
    tjhandle decoder = tjInitDecompress();
    if (!decoder)
        return error_set(err, ERR_MEMORY, "no memory for a JPEG decoder");
    bool ok = rgba ? read_pixels(decoder, data, bytes, header, rgba, err)
                   : read_header(decoder, data, bytes, header, err);
    tjDestroy(decoder);
    return ok;
}
