/* Reads SPZ versions 1 to 4, a batch at a time. */
#include <inttypes.h>
#include <zlib.h>
#include <zstd.h>

#include "splat/export/quantise.h"
#include "splat/export/spz.h"

enum { V4_HEADER_BYTES = 32, SPZ_BATCH = 256, SPZ_MAX_ITEM_BYTES = 72 };

#define EXTENSION_AXES 0xadbe0003u

struct decoder {
    const struct intake *in;
    struct spz_header header;
    unsigned flips;
    z_stream gzip;
    bool gzipped, gzip_ended;
    ZSTD_DStream *zstd; /* With neither, bytes come as stored. */
    ZSTD_inBuffer input;
    uint8_t buffer[1 << 14];
};

/* False if the data is damaged. */
static bool expand_some(struct decoder *d, ZSTD_outBuffer *out)
{
    if (d->zstd)
        return !ZSTD_isError(ZSTD_decompressStream(d->zstd, out, &d->input));
    d->gzip.next_in = d->buffer + d->input.pos;
    d->gzip.avail_in = (uInt)(d->input.size - d->input.pos);
    d->gzip.next_out = (uint8_t *)out->dst + out->pos;
    d->gzip.avail_out = (uInt)(out->size - out->pos);
    int status = inflate(&d->gzip, Z_NO_FLUSH);
    d->input.pos = d->input.size - d->gzip.avail_in;
    out->pos = out->size - d->gzip.avail_out;
    d->gzip_ended = status == Z_STREAM_END;
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR;
}

/* Fills `out`, unless the data ends in good order first. */
static bool take_up_to(struct decoder *d, ZSTD_outBuffer *out, struct error *err)
{
    if (!d->gzipped && !d->zstd) {
        out->pos = fread(out->dst, 1, out->size, d->in->stream);
        return true;
    }
    while (out->pos < out->size && !d->gzip_ended) {
        if (d->input.pos == d->input.size)
            d->input =
                (ZSTD_inBuffer){d->buffer, fread(d->buffer, 1, sizeof d->buffer, d->in->stream), 0};
        size_t before = out->pos;
        if (!expand_some(d, out))
            return error_set(err, ERR_INPUT, "the compressed data is damaged");
        if (d->input.size == 0 && out->pos == before && !d->gzip_ended)
            return error_set(err, ERR_INPUT, "the file is truncated");
    }
    return true;
}

static bool take(struct decoder *d, void *data, size_t bytes, struct error *err)
{
    ZSTD_outBuffer out = {data, bytes, 0};
    return take_up_to(d, &out, err) &&
           (out.pos == bytes || error_set(err, ERR_INPUT, "the file is truncated"));
}

static bool read_axes(struct decoder *d, struct error *err)
{
    uint32_t system; /* From 1; the bits of one less mean right, up and front. */
    if (!take(d, &system, sizeof system, err))
        return false;
    if (system > 8)
        return error_set(err, ERR_INPUT,
                         "the SPZ declares exchanged axes; save it in the format's usual ones");
    if (system > 0)
        d->flips = (system - 1) ^ (FLIP_X | FLIP_Z);
    return true;
}

/* Records of a type, a length and a value, up to `room` bytes or the end of the data. */
static bool read_extensions(struct decoder *d, uint64_t room, struct error *err)
{
    struct {
        uint32_t type, bytes;
    } record;
    while (room >= sizeof record) {
        ZSTD_outBuffer out = {&record, sizeof record, 0};
        if (!take_up_to(d, &out, err))
            return false;
        if (out.pos < sizeof record)
            break;
        room -= MIN(room, sizeof record + record.bytes);
        if (record.type == EXTENSION_AXES && record.bytes == 4) {
            if (!read_axes(d, err))
                return false;
            continue;
        }
        uint8_t skipped[4096];
        for (size_t left = record.bytes; left > 0; left -= MIN(left, sizeof skipped))
            if (!take(d, skipped, MIN(left, sizeof skipped), err))
                return false;
    }
    return true;
}

/* Version 4's streams follow one another, so after the table one decoder reads them all. */
static bool open_streams(struct decoder *d, struct error *err)
{
    uint32_t rest[4];
    if (!take(d, rest, sizeof rest, err))
        return false;
    uint32_t table = rest[0];
    if (d->gzipped || table < V4_HEADER_BYTES || table > d->in->bytes)
        return error_set(err, ERR_INPUT, "the SPZ's header is damaged");
    if ((d->header.flags & SPZ_HAS_EXTENSIONS) && !read_extensions(d, table - V4_HEADER_BYTES, err))
        return false;
    uint64_t sizes[UINT8_MAX][2]; /* Compressed, then raw. */
    if (fseeko(d->in->stream, table, SEEK_SET) != 0)
        return error_set(err, ERR_IO, "cannot read the file: %m");
    if (!take(d, sizes, d->header.stream_count * sizeof *sizes, err))
        return false;
    uint64_t left = d->in->bytes - table;
    for (int array = 0, stream = 0; array < SPZ_ARRAYS; array++) {
        uint64_t raw = d->header.count * spz_item_bytes(&d->header, array);
        if (raw == 0)
            continue;
        if (stream == d->header.stream_count || sizes[stream][1] != raw)
            return error_set(err, ERR_INPUT, "the SPZ's streams do not hold %" PRIu32 " Gaussians",
                             d->header.count);
        if (sizes[stream][0] > left)
            return error_set(err, ERR_INPUT, "the file is truncated");
        left -= sizes[stream++][0];
    }
    d->zstd = ZSTD_createDStream();
    return d->zstd || error_set(err, ERR_MEMORY, "no memory to read the file");
}

static float half_value(const uint8_t *data)
{
    int exponent = data[1] >> 2 & 31, fraction = (data[1] & 3) << 8 | data[0];
    float size = exponent == 31
                     ? NAN
                     : ldexpf((float)(fraction + (exponent ? 1024 : 0)), MAX(exponent, 1) - 25);
    return data[1] & 128 ? -size : size;
}

static float fixed_value(const uint8_t *data, int fractional_bits)
{
    int32_t fixed = data[0] | data[1] << 8 | data[2] << 16;
    return (float)(fixed - (fixed & 1 << 23) * 2) / (float)(1 << fractional_bits);
}

static void unpack_rotation(uint32_t version, const uint8_t *data, float wxyz[4])
{
    float others[3], xyzw[4];
    uint32_t word = 3u << 30;
    if (version >= 3)
        memcpy(&word, data, sizeof word);
    for (int j = 0; j < 3; j++) {
        uint32_t field = word >> (20 - 10 * j);
        others[j] = version < 3 ? ((float)data[j] / 127.5f - 1) * (float)M_SQRT2
                                : (float)(field & 511) / (field & 512 ? -511.0f : 511.0f);
    }
    rotation_join((int)(word >> 30), others, xyzw);
    for (int j = 0; j < 4; j++)
        wxyz[j] = xyzw[(j + 3) % 4];
}

static void unpack(const struct decoder *d, enum spz_array array, const uint8_t *data, float *row)
{
    switch (array) {
    case SPZ_POSITION:
        for (int j = 0; j < 3; j++)
            row[ROW_POSITION + j] = d->header.version == 1
                                        ? half_value(data + 2 * j)
                                        : fixed_value(data + 3 * j, d->header.fractional_bits);
        break;
    case SPZ_ALPHA:
        row[ROW_OPACITY] = logit_of_byte(*data);
        break;
    case SPZ_COLOUR:
        for (int j = 0; j < 3; j++)
            row[ROW_COLOUR + j] = ((float)data[j] / 255 - 0.5f) / SPZ_COLOUR_SCALE;
        break;
    case SPZ_SCALE:
        for (int j = 0; j < 3; j++)
            row[ROW_LOG_SCALE + j] = (float)data[j] / 16 + SPZ_LOWEST_LOG_SCALE;
        break;
    case SPZ_ROTATION:
        unpack_rotation(d->header.version, data, row + ROW_ROTATION);
        break;
    default:
        for (int j = 0; j < 3 * sh_rest_count(d->in->cloud->sh_degree); j++)
            row[ROW_REST + j] = (float)(data[j] - 128) / 128;
    }
}

static bool read_arrays(struct decoder *d, struct error *err)
{
    const struct cloud *cloud = d->in->cloud;
    uint8_t batch[SPZ_BATCH * SPZ_MAX_ITEM_BYTES] = {0};
    for (int array = 0; array < SPZ_ARRAYS; array++) {
        size_t item_bytes = spz_item_bytes(&d->header, array);
        for (size_t first = 0; first < cloud->count; first += SPZ_BATCH) {
            size_t count = MIN(SPZ_BATCH, cloud->count - first);
            if (!take(d, batch, count * item_bytes, err))
                return false;
            for (size_t i = 0; i < count; i++)
                unpack(d, array, batch + i * item_bytes, cloud_row(cloud, first + i));
        }
    }
    return true;
}

static bool read_header(struct decoder *d, struct error *err)
{
    const struct spz_header *h = &d->header;
    if (!take(d, &d->header, sizeof d->header, err))
        return false;
    if (memcmp(h->magic, "NGSP", 4) != 0)
        return error_set(err, ERR_INPUT, "a gzip file that is not SPZ; unpack it first");
    if (h->version < 1 || h->version > 4)
        return error_set(err, ERR_INPUT, "SPZ version %" PRIu32 " is not one of 1 to 4",
                         h->version);
    if (h->sh_degree > SPZ_MAX_DEGREE || (h->version > 1 && h->fractional_bits > 30))
        return error_set(err, ERR_INPUT, "the SPZ's header is damaged");
    return h->version < 4 || open_streams(d, err);
}

/* gzip's checksum comes last. */
static bool read_ending(struct decoder *d, struct error *err)
{
    if (d->header.version < 4 && (d->header.flags & SPZ_HAS_EXTENSIONS))
        return read_extensions(d, 4 * d->in->bytes + (1 << 16), err);
    uint8_t extra;
    ZSTD_outBuffer out = {&extra, 1, 0};
    if (d->gzipped && !take_up_to(d, &out, err))
        return false;
    return out.pos == 0 ||
           error_set(err, ERR_INPUT, "the SPZ holds more than its %" PRIu32 " Gaussians",
                     d->header.count);
}

bool spz_load(const struct intake *in, struct error *err)
{
    struct decoder d = {.in = in, .flips = SPZ_USUAL_FLIPS, .gzipped = getc(in->stream) != 'N'};
    if (fseeko(in->stream, 0, SEEK_SET) != 0)
        return error_set(err, ERR_IO, "cannot read the file: %m");
    if (inflateInit2(&d.gzip, 16 + MAX_WBITS) != Z_OK)
        return error_set(err, ERR_MEMORY, "no memory to read the file");
    bool ok = read_header(&d, err) &&
              intake_alloc(in, d.header.count, MIN(d.header.sh_degree, CLOUD_MAX_DEGREE), err) &&
              read_arrays(&d, err) && read_ending(&d, err);
    inflateEnd(&d.gzip);
    ZSTD_freeDStream(d.zstd);
    if (!ok)
        return false;
    struct cloud *cloud = in->cloud;
    float signs[MAX_ROW_VALUES];
    flip_signs(d.flips, signs);
    for (size_t i = 0; i < cloud->count; i++)
        for (int j = 0; j < ROW_REST + 3 * sh_rest_count(cloud->sh_degree); j++)
            cloud_row(cloud, i)[j] *= signs[j];
    cloud->antialiased = d.header.flags & SPZ_ANTIALIASED;
    return true;
}
