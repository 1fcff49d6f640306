/* A run of a tile's pairs in depth order, laid out so that blend can draw it a cell at a time. */
#pragma once

#include "splat/kernels/cpu/tile.h"

enum {
    BATCH_PAIRS = 512,             /* Long loops for each cell, over fields that stay in L1. */
    BLANK_PAIR = BATCH_PAIRS,      /* A place that draws nothing. */
    BATCH_ROOM = BATCH_PAIRS + 16, /* For a vector's store at any place. */
    FIRST_COLUMN_SHIFT = 16,
};

/* A stamp's fields, and the colour. */
enum batch_field {
    BATCH_UX,
    BATCH_UY,
    BATCH_U0,
    BATCH_VY,
    BATCH_V0,
    BATCH_PEAK,
    BATCH_RED,
    BATCH_FIELDS = BATCH_RED + 3,
};

struct batch {
    _Alignas(64) float fields[BATCH_FIELDS][BATCH_ROOM];
    uint64_t cells[BATCH_PAIRS]; /* Those that each ellipse meets. */
    /* The pairs that meet each row of cells, and then a vector of zeros. An entry is the pair's
     * place, with a bit for each column that it meets from FIRST_COLUMN_SHIFT on. */
    uint32_t rows[TILE_SIDE_CELLS][BATCH_ROOM];
    size_t row_lengths[TILE_SIDE_CELLS];
};

/* `listings` is part of what list_by_depth gave. Ellipses end at `faintest_level`. */
void batch_fill(struct batch *batch, const struct record *records, const struct listing *listings,
                size_t count, struct tile_place place, float faintest_level)
    VARIANT_SYMBOL(batch_fill);
