#include "splat/export/formats.h"

#include <strings.h>

#include "splat/export/codec.h"

static const struct {
    const char *name;
    cloud_reader *read;
    cloud_writer *write;
} formats[CLOUD_FORMATS] = {
    [FORMAT_PLY] = {"ply", ply_load, ply_save},
    [FORMAT_SPZ] = {"spz", spz_load, spz_save},
    [FORMAT_SOG] = {"sog", sog_load, sog_save},
    [FORMAT_SPLAT] = {"splat", dot_splat_load, dot_splat_save},
};

static const struct {
    const char *start;
    enum cloud_format format;
} signatures[] = {
    {"ply\n", FORMAT_PLY},        {"ply\r", FORMAT_PLY},           {"ply ", FORMAT_PLY},
    {"ply\t", FORMAT_PLY},        {"\xef\xbb\xbfply", FORMAT_PLY}, {"NGSP", FORMAT_SPZ},
    {"\x1f\x8b\x08", FORMAT_SPZ}, {"PK\3\4", FORMAT_SOG},
};

const char *cloud_format_name(enum cloud_format format) { return formats[format].name; }

bool cloud_format_of_path(const char *path, enum cloud_format *format, struct error *err)
{
    static const char packed[] = ".compressed.ply";
    size_t length = strlen(path);
    if (length >= strlen(packed) && strcasecmp(path + length - strlen(packed), packed) == 0)
        return error_set(err, ERR_USAGE,
                         "%s: compressed PLY is only read; .sog and .spz are smaller", path);
    const char *dot = strrchr(path, '.');
    for (*format = 0; dot && *format < CLOUD_FORMATS; ++*format)
        if (strcasecmp(dot + 1, formats[*format].name) == 0)
            return true;
    return error_set(err, ERR_USAGE, "%s: the name must end in .ply, .spz, .sog or .splat", path);
}

static bool recognise(const struct intake *in, enum cloud_format *format, struct error *err)
{
    static const char pointer[] = "version https://git-lfs";
    char start[2048] = "";
    size_t bytes = MIN(in->bytes, sizeof start);
    if (bytes == 0)
        return error_set(err, ERR_INPUT, "the file is empty");
    rewind(in->stream);
    if (!intake_read(in, start, bytes, err))
        return false;
    rewind(in->stream);
    for (size_t i = 0; i < COUNT_OF(signatures); i++) {
        if (strncmp(start, signatures[i].start, strlen(signatures[i].start)) == 0) {
            *format = signatures[i].format;
            return true;
        }
    }
    *format = FORMAT_SPLAT;
    if (strncmp(start, pointer, strlen(pointer)) == 0)
        return error_set(err, ERR_INPUT, "a Git LFS pointer, not a model; run git lfs pull");
    return dot_splat_is_plausible((const uint8_t *)start, bytes) ||
           error_set(err, ERR_INPUT, "not a PLY, SPZ, SOG or .splat model");
}

bool cloud_read(struct cloud *cloud, FILE *stream, uint64_t bytes, struct cloud_reading *reading,
                struct error *err)
{
    *cloud = (struct cloud){0};
    const struct intake in = {stream, bytes, reading->memory_bytes, cloud};
    bool ok = recognise(&in, &reading->format, err) && formats[reading->format].read(&in, err);
    return intake_finish(&in, ok, reading, err);
}

bool cloud_write(const struct cloud *cloud, enum cloud_format format, const char *path,
                 struct cloud_writing *writing, struct error *err)
{
    writing->warning[0] = '\0';
    if (format != FORMAT_PLY && cloud->count > CLOUD_MAX_COUNT)
        return error_set(err, ERR_INPUT, "only PLY holds more than %d Gaussians", CLOUD_MAX_COUNT);
    return formats[format].write(cloud, path, writing, err);
}
