#include "splat/scene/image.h"

#include <stdlib.h>
#include <string.h>

#include "splat/scene/image_codec.h"

enum { USUAL_HEADER_BYTES = 16 << 10, METADATA_GROWTH = 16 };

static bool starts_with(const uint8_t *data, size_t bytes, const char *magic)
{
    return bytes >= strlen(magic) && memcmp(data, magic, strlen(magic)) == 0;
}

static bool is_jpeg(const uint8_t *data, size_t bytes)
{
    return starts_with(data, bytes, "\xff\xd8");
}

static bool is_known(const uint8_t *data, size_t bytes)
{
    return is_jpeg(data, bytes) || starts_with(data, bytes, "\x89PNG");
}

static bool run_codec(const uint8_t *data, size_t bytes, struct image_header *header, uint8_t *rgba,
                      struct error *err)
{
    return is_jpeg(data, bytes) ? image_read_jpeg(data, bytes, header, rgba, err)
                                : image_read_png(data, bytes, header, rgba, err);
}

/* The first `bytes` of an image file, which the caller frees; NULL on failure. */
static uint8_t *read_start(const struct source_file *file, size_t bytes, struct error *err)
{
    if (file->bytes == 0) {
        error_format(err, ERR_INPUT, "the file is empty");
        return NULL;
    }
    if (file->bytes > IMAGE_MAX_FILE_BYTES) {
        error_format(err, ERR_INPUT, "the file is over the limit of %d GiB for a photograph",
                     IMAGE_MAX_FILE_BYTES >> 30);
        return NULL;
    }
    uint8_t *data = malloc(bytes);
    if (!data)
        error_format(err, ERR_MEMORY, "no memory to read %zu bytes", bytes);
    else if (fseeko(file->stream, 0, SEEK_SET) != 0 || fread(data, 1, bytes, file->stream) != bytes)
        error_format(err, ERR_IO, "the system could not read the file to its end");
    else if (!is_known(data, bytes))
        error_format(err, ERR_INPUT, "not a JPEG or PNG image; convert it to one of those");
    else
        return data;
    free(data);
    return NULL;
}

static bool probe_file(const struct source_file *file, struct image_header *header,
                       struct error *err)
{
    /* Thumbnails and profiles of any length can come before the size. */
    for (size_t bytes = USUAL_HEADER_BYTES;; bytes *= METADATA_GROWTH) {
        bytes = MIN(bytes, file->bytes);
        uint8_t *data = read_start(file, bytes, err);
        if (!data)
            return false;
        bool ok = run_codec(data, bytes, header, NULL, err);
        free(data);
        if (ok || bytes == file->bytes)
            return ok;
    }
}

bool image_probe(const struct source *source, const char *name, struct image_header *header,
                 struct error *err)
{
    struct source_file file;
    if (!source_open_file(source, name, &file, err))
        return false;
    bool ok = probe_file(&file, header, err);
    fclose(file.stream);
    if (ok && MAX(header->width, header->height) > PHOTO_MAX_SIDE)
        return error_set(err, ERR_INPUT, "%dx%d is over the limit of %d pixels a side; resize it",
                         header->width, header->height, PHOTO_MAX_SIDE);
    return ok;
}

bool image_decode(const struct source *source, const char *name, const struct image_header *header,
                  uint8_t *rgba, struct error *err)
{
    struct source_file file;
    if (!source_open_file(source, name, &file, err))
        return false;
    uint8_t *data = read_start(&file, file.bytes, err);
    fclose(file.stream);
    struct image_header now;
    bool ok = data && run_codec(data, file.bytes, &now, NULL, err);
    if (ok && (now.width != header->width || now.height != header->height))
        ok = error_set(err, ERR_INPUT, "the file changed while the scene was loading");
    ok = ok && run_codec(data, file.bytes, &now, rgba, err);
    free(data);
    return ok;
}
