/* Writes SPZ version 3, the last that is plain gzip, which more viewers read than version 4. */
#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

#include "runtime/spread.h"
#include "splat/export/quantise.h"
#include "splat/export/spz.h"
#include "splat/export/survey.h"

enum { USUAL_FRACTIONAL_BITS = 12, MOST_FRACTIONAL_BITS = 23, LARGEST_FIXED = (1 << 23) - 1 };

/* Harmonics are rounded to multiples of a power of two, so that they compress. Niantic's writer
 * always uses the coarsest of ours, which costs up to a decibel. Here prominent Gaussians get finer
 * ones, as far as this budget goes: 30 bytes a Gaussian at degree 3, under an eighth of a PLY. */
#define BUDGET_BYTES(sh_values) (17.5 + (double)(sh_values)*12.5 / 45)
enum { COARSEST_SHIFT = 4, COARSEST_FIRST_BAND_SHIFT = 3 };
enum { TRIAL_GAUSSIANS = 4096, TRIAL_ROUNDS = 8, FREE_BYTES = 512 };
enum { PIECE_BYTES = 1 << 20 }; /* Compressed between looks at the flag that cancels. */

struct encoder {
    const struct cloud *cloud;
    struct spz_header header;
    float signs[MAX_ROW_VALUES];
    struct cloud_survey survey;
    float coarseness; /* The shift of a Gaussian whose prominence is 1. */
    uint8_t *packed;  /* Room for the largest array. */
    z_stream gzip;
    struct output *output; /* NULL during a trial. */
};

static void deflate_bytes(struct encoder *e, const void *data, size_t bytes, int flush)
{
    e->gzip.next_in = data;
    e->gzip.avail_in = (uInt)bytes;
    do {
        uint8_t packed[1 << 14];
        e->gzip.next_out = packed;
        e->gzip.avail_out = sizeof packed;
        deflate(&e->gzip, flush); /* It can only fail for want of room or input. */
        if (e->output)
            output_write(e->output, packed, sizeof packed - e->gzip.avail_out);
    } while (e->gzip.avail_out == 0);
}

static uint32_t pack_rotation(const struct encoder *e, const float *row)
{
    float unit[4], xyzw[4], others[3];
    rotation_normalise(row + ROW_ROTATION, unit);
    for (int j = 0; j < 4; j++)
        xyzw[(j + 3) % 4] = unit[j] * e->signs[ROW_ROTATION + j];
    uint32_t word = (uint32_t)rotation_split(xyzw, others);
    for (int j = 0; j < 3; j++)
        word = word << 10 | (uint32_t)(others[j] < 0) << 9 |
               (uint32_t)(511 * fminf(fabsf(others[j]), 1) + 0.5f);
    return word;
}

static void pack_harmonics(const struct encoder *e, const float *row, uint8_t *out)
{
    int values = 3 * sh_rest_count(e->cloud->sh_degree);
    float wanted = values ? e->coarseness - log2f(survey_prominence(&e->survey, row)) / 2 : 0;
    int shift = (int)CLAMP(wanted, 0, COARSEST_SHIFT);
    for (int j = 0; j < values; j++) {
        int bits = j < 9 ? MIN(shift, COARSEST_FIRST_BAND_SHIFT) : shift;
        float value = CLAMP(row[ROW_REST + j], -1.0f, 1.0f) * e->signs[ROW_REST + j];
        int level = (int)((value + 1) * (float)(128 >> bits) + 0.5f) << bits;
        out[j] = (uint8_t)MIN(level, 255);
    }
}

static void pack(const struct encoder *e, enum spz_array array, const float *row, uint8_t *out)
{
    switch (array) {
    case SPZ_POSITION:
        for (int j = 0; j < 3; j++) {
            float unit = e->signs[ROW_POSITION + j] * (float)(1 << e->header.fractional_bits);
            int32_t fixed = (int32_t)lrintf(row[ROW_POSITION + j] * unit);
            memcpy(out + 3 * j, &fixed, 3);
        }
        break;
    case SPZ_ALPHA:
        *out = alpha_byte(row[ROW_OPACITY]);
        break;
    case SPZ_COLOUR:
        for (int j = 0; j < 3; j++)
            out[j] = nearest_byte(255 * (0.5f + SPZ_COLOUR_SCALE * row[ROW_COLOUR + j]));
        break;
    case SPZ_SCALE:
        for (int j = 0; j < 3; j++)
            out[j] = nearest_byte(16 * (row[ROW_LOG_SCALE + j] - SPZ_LOWEST_LOG_SCALE));
        break;
    case SPZ_ROTATION:
        memcpy(out, &(uint32_t){pack_rotation(e, row)}, 4);
        break;
    default:
        pack_harmonics(e, row, out);
    }
}

struct packing {
    const struct encoder *encoder;
    enum spz_array array;
    size_t samples;
};

static void pack_range(void *context, size_t first, size_t end)
{
    const struct packing *p = context;
    const struct encoder *e = p->encoder;
    size_t item_bytes = spz_item_bytes(&e->header, p->array), count = e->cloud->count;
    for (size_t i = first; i < end; i++) {
        size_t index = p->samples == count ? i : sample_index(i, p->samples, count);
        pack(e, p->array, cloud_row(e->cloud, index), e->packed + i * item_bytes);
    }
}

/* With fewer `samples` than Gaussians, it is a trial. */
static bool put_array(struct encoder *e, enum spz_array array, size_t samples,
                      const struct cloud_writing *writing, struct error *err)
{
    size_t bytes = samples * spz_item_bytes(&e->header, array);
    spread(samples, pack_range, &(struct packing){e, array, samples});
    for (size_t done = 0; done < bytes; done += PIECE_BYTES) {
        if (!writing_may_go_on(writing, err))
            return false;
        deflate_bytes(e, e->packed + done, MIN(bytes - done, PIECE_BYTES), Z_NO_FLUSH);
    }
    deflate_bytes(e, NULL, 0, array == SPZ_SH ? Z_FINISH : Z_BLOCK);
    return true;
}

/* Compresses a sample, to find the finest rounding that is within the budget. */
static bool choose_coarseness(struct encoder *e, const struct cloud_writing *writing,
                              struct error *err)
{
    size_t samples = MIN(e->cloud->count, TRIAL_GAUSSIANS);
    size_t values = spz_item_bytes(&e->header, SPZ_SH);
    for (int array = 0; array < SPZ_SH; array++)
        if (!put_array(e, array, samples, writing, err))
            return false;
    double room = (double)samples * BUDGET_BYTES(values) + FREE_BYTES - (double)e->gzip.total_out;
    deflateReset(&e->gzip);
    float too_fine = log2f(LEAST_PROMINENCE) / 2;
    float enough = log2f(MOST_PROMINENCE) / 2 + COARSEST_SHIFT;
    for (int round = 0; round < TRIAL_ROUNDS; round++) {
        e->coarseness = (too_fine + enough) / 2;
        if (!put_array(e, SPZ_SH, samples, writing, err))
            return false;
        *((double)e->gzip.total_out <= room ? &enough : &too_fine) = e->coarseness;
        deflateReset(&e->gzip);
    }
    e->coarseness = enough;
    return true;
}

/* More bits than usual for a tiny model, and fewer for one that reaches far. */
static bool choose_fractional_bits(struct encoder *e, struct cloud_writing *writing,
                                   struct error *err)
{
    const struct cloud *cloud = e->cloud;
    double reach = 0, size = e->survey.size;
    size_t misfits = 0;
    for (size_t i = 0; i < cloud->count; i++) {
        const float *row = cloud_row(cloud, i);
        for (int j = 0; j < 3; j++)
            reach = MAX(reach, fabsf(row[ROW_POSITION + j]));
        float level = 16 * (largest_log_scale(row) - SPZ_LOWEST_LOG_SCALE);
        misfits += level < -1 || level > 256;
    }
    if (reach > LARGEST_FIXED)
        return error_set(err, ERR_INPUT,
                         "SPZ holds coordinates up to %d, and the model reaches %.3g; crop it",
                         LARGEST_FIXED, reach);
    int bits = USUAL_FRACTIONAL_BITS;
    while (bits < MOST_FRACTIONAL_BITS && ldexp(size, bits) < 32)
        bits++;
    while (ldexp(reach, bits) > LARGEST_FIXED)
        bits--;
    e->header.fractional_bits = (uint8_t)bits;
    if (misfits > cloud->count / 100)
        snprintf(writing->warning, sizeof writing->warning,
                 "%zu Gaussians change size, since SPZ holds sizes from 0.000045 to 380 only; use "
                 "SOG or PLY",
                 misfits);
    writing_check_step(writing, ldexp(1, -bits), size);
    return true;
}

static bool put_file(struct encoder *e, const char *path, const struct cloud_writing *writing,
                     struct error *err)
{
    struct output output;
    if (!output_open(&output, path, err))
        return false;
    e->output = &output;
    deflate_bytes(e, &e->header, sizeof e->header, Z_NO_FLUSH);
    bool ok = true;
    for (int array = 0; ok && array < SPZ_ARRAYS; array++)
        ok = put_array(e, array, e->cloud->count, writing, err);
    e->output = NULL;
    return output_finish(&output, ok, err);
}

bool spz_save(const struct cloud *cloud, const char *path, struct cloud_writing *writing,
              struct error *err)
{
    struct encoder e = {.cloud = cloud,
                        .survey = cloud_survey(cloud),
                        .header = {.magic = {'N', 'G', 'S', 'P'},
                                   .version = 3,
                                   .count = (uint32_t)cloud->count,
                                   .sh_degree = (uint8_t)cloud->sh_degree,
                                   .flags = cloud->antialiased ? SPZ_ANTIALIASED : 0}};
    flip_signs(SPZ_USUAL_FLIPS, e.signs);
    /* The values are close to noise, in which searching for repeats costs much and finds little. */
    if (deflateInit2(&e.gzip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, 16 + MAX_WBITS, MAX_MEM_LEVEL,
                     Z_RLE) != Z_OK)
        return error_set(err, ERR_MEMORY, "no memory to write %s", path);
    size_t widest = MAX(spz_item_bytes(&e.header, SPZ_POSITION), spz_item_bytes(&e.header, SPZ_SH));
    e.packed = malloc(cloud->count * widest + 1);
    bool ok = (e.packed || error_set(err, ERR_MEMORY, "no memory to write %s", path)) &&
              choose_fractional_bits(&e, writing, err) && choose_coarseness(&e, writing, err) &&
              put_file(&e, path, writing, err);
    free(e.packed);
    deflateEnd(&e.gzip);
    return ok;
}
