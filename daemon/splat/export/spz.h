/* The layout of SPZ, Niantic's format: one array of quantised values after another. */
#pragma once

#include "splat/export/codec.h"

struct spz_header {
    char magic[4];
    uint32_t version, count;
    uint8_t sh_degree, fractional_bits, flags, stream_count;
};

enum { SPZ_ANTIALIASED = 1, SPZ_HAS_EXTENSIONS = 2, SPZ_MAX_DEGREE = 4 };

enum spz_array { SPZ_POSITION, SPZ_ALPHA, SPZ_COLOUR, SPZ_SCALE, SPZ_ROTATION, SPZ_SH, SPZ_ARRAYS };

#define SPZ_COLOUR_SCALE 0.15f
#define SPZ_LOWEST_LOG_SCALE (-10.0f)

/* For each Gaussian. */
static inline size_t spz_item_bytes(const struct spz_header *header, enum spz_array array)
{
    const size_t bytes[SPZ_ARRAYS] = {
        [SPZ_POSITION] = header->version == 1 ? 6 : 9,
        [SPZ_ALPHA] = 1,
        [SPZ_COLOUR] = 3,
        [SPZ_SCALE] = 3,
        [SPZ_ROTATION] = header->version < 3 ? 3 : 4,
        [SPZ_SH] = 3 * (size_t)sh_rest_count(header->sh_degree),
    };
    return bytes[array];
}

/* Sets of axes to negate. SPZ's own are right, up and back, where PLY's are right, down, front. */
enum { FLIP_X = 1, FLIP_Y = 2, FLIP_Z = 4, SPZ_USUAL_FLIPS = FLIP_Y | FLIP_Z };

enum { MAX_ROW_VALUES = sizeof(struct gaussian) / sizeof(float) };

/* What each value of a row is multiplied by when those axes are negated. */
static inline void flip_signs(unsigned flips, float signs[MAX_ROW_VALUES])
{
    enum { X = FLIP_X, Y = FLIP_Y, Z = FLIP_Z };
    /* The axes in which each is odd. */
    static const uint8_t geometry[ROW_COLOUR] = {[ROW_POSITION] = X,         Y,     Z,
                                                 [ROW_ROTATION + 1] = Y | Z, X | Z, X | Y};
    static const uint8_t harmonics[16] = {0, Y, Z,         X, X | Y, Y | Z, 0, X | Z,
                                          0, Y, X | Y | Z, Y, Z,     X,     Z, X};
    for (int i = 0; i < MAX_ROW_VALUES; i++) {
        unsigned odd = i < ROW_COLOUR ? geometry[i] : harmonics[(i - ROW_COLOUR) / 3];
        signs[i] = __builtin_parity(odd & flips) ? -1 : 1;
    }
}
