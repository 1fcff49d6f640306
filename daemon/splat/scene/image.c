#include "splat/scene/image.h"

#include <stdlib.h>
#include <string.h>

#include "splat/scene/image_codec.h"
#include "splat/scene/photo.h"

enum { USUAL_HEADER_BYTES = 16 << 10, METADATA_GROWTH = 16, MAGIC_BYTES = 12 };
enum { LARGE_PIXELS = 4 << 20, MOST_JPEG_SHRINKING = 8 };

static const struct codec {
    const char *name;
    const char *magic;  /* '?' stands for any byte. */
    const char *ending; /* The last bytes of a file with no trailer; NULL if they vary. */
    image_reader *read;
    image_end_check *is_whole;
} codecs[] = {
    {"JPEG", "\xff\xd8", "\xff\xd9", image_read_jpeg, image_jpeg_is_whole},
    {"PNG", "\x89PNG", "IEND\xae\x42\x60\x82", image_read_png, image_png_is_whole},
    {"WebP", "RIFF????WEBP", NULL, image_read_webp, image_webp_is_whole},
};

static const struct codec *codec_of(const uint8_t *data, size_t bytes)
{
    for (const struct codec *codec = codecs; codec < codecs + COUNT_OF(codecs); codec++) {
        size_t same = 0, length = strlen(codec->magic);
        while (same < MIN(length, bytes) &&
               (codec->magic[same] == '?' || (uint8_t)codec->magic[same] == data[same]))
            same++;
        if (same == length)
            return codec;
    }
    return NULL;
}

struct image_start {
    uint8_t *data; /* The caller frees it, also after a failure. */
    size_t bytes;
    const struct codec *codec;
};

static bool read_start(const struct source_file *file, size_t most_bytes, struct image_start *start,
                       struct error *err)
{
    *start = (struct image_start){.bytes = MIN(most_bytes, file->bytes)};
    if (file->bytes == 0)
        return error_set(err, ERR_INPUT, "the file is empty");
    if (file->bytes > IMAGE_MAX_FILE_BYTES)
        return error_set(err, ERR_INPUT, "the file is over the limit of %d GiB for a photograph",
                         IMAGE_MAX_FILE_BYTES >> 30);
    if (!(start->data = malloc(start->bytes)))
        return error_set(err, ERR_MEMORY, "no memory to read %zu bytes", start->bytes);
    if (!source_read_at(file, 0, start->data, start->bytes, err))
        return false;
    start->codec = codec_of(start->data, start->bytes);
    return start->codec ||
           error_set(err, ERR_INPUT, "not a JPEG, PNG or WebP image; convert it to one of those");
}

/* The JPEG and PNG libraries report a lack of memory as they do damage. */
static bool run_codec(const struct image_start *start, struct image_header *header, uint8_t *rgba,
                      struct error *err)
{
    if (!start->codec->read(start->data, start->bytes, header, rgba, err))
        return strcasestr(err->text, "memory") &&
               error_set(err, ERR_MEMORY, "no memory to decode the %s file", start->codec->name);
    if (MAX(header->width, header->height) > PHOTO_MAX_SIDE)
        return error_set(err, ERR_INPUT, "%dx%d is over the limit of %d pixels a side; resize it",
                         header->width, header->height, PHOTO_MAX_SIDE);
    return true;
}

bool image_probe(const struct source_file *file, struct image_header *header, struct error *err)
{
    /* Thumbnails and profiles of any length can come before the size. */
    for (size_t bytes = USUAL_HEADER_BYTES;; bytes *= METADATA_GROWTH) {
        struct image_start start;
        bool ok = read_start(file, bytes, &start, err) && run_codec(&start, header, NULL, err);
        free(start.data);
        if (ok || !start.codec || bytes >= file->bytes)
            return ok;
    }
}

bool image_check_end(const struct source_file *file, struct error *err)
{
    struct image_start start;
    char tail[MAGIC_BYTES];
    bool ok = read_start(file, MAGIC_BYTES, &start, err);
    free(start.data);
    if (!ok || !source_read_at(file, file->bytes - start.bytes, tail, start.bytes, err))
        return false;
    const char *ending = start.codec->ending;
    if (ending && start.bytes == MAGIC_BYTES &&
        memcmp(tail + MAGIC_BYTES - strlen(ending), ending, strlen(ending)) == 0)
        return true;
    ok = read_start(file, SIZE_MAX, &start, err) &&
         (start.codec->is_whole(start.data, start.bytes) ||
          error_set(err, ERR_INPUT, "the %s file is truncated", start.codec->name));
    free(start.data);
    return ok;
}

/* A JPEG can be halved while it is decoded, at a fraction of the time and memory. */
static void shrink_in_decoder(struct image_header *h, int width, int height)
{
    if (!h->is_jpeg || width == 0 || h->width * h->height < LARGE_PIXELS)
        return;
    for (int by = 2; by <= MOST_JPEG_SHRINKING; by *= 2) {
        if (h->width % 2 || h->height % 2 || h->width / 2 < width || h->height / 2 < height)
            return;
        h->width /= 2;
        h->height /= 2;
    }
}

bool image_decode(const struct source_file *file, int width, int height, struct photo *out,
                  struct error *err)
{
    struct image_start start;
    struct image_header header;
    uint8_t *rgba = NULL;
    bool ok = read_start(file, SIZE_MAX, &start, err) && run_codec(&start, &header, NULL, err);
    if (ok) {
        shrink_in_decoder(&header, width, height);
        rgba = malloc(4 * (size_t)header.width * header.height);
        ok = rgba ? run_codec(&start, &header, rgba, err)
                  : error_set(err, ERR_MEMORY, "no memory to decode the photograph");
    }
    free(start.data);
    ok = ok && photo_from_rgba(out, rgba, header.width, header.height, err);
    free(rgba);
    if (!ok || width == 0 || (width == out->width && height == out->height))
        return ok;
    struct photo full = *out;
    *out = (struct photo){0};
    ok = photo_resize(out, &full, width, height, err);
    photo_free(&full);
    return ok;
}
