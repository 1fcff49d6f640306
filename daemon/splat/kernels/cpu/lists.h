/* The tiles' lists, which bin makes, blend sorts and culls, and blend_backward replays. */
#pragma once

#include "splat/kernels/cpu/append.h"
#include "splat/kernels/cpu/groups.h"

/* A cell is one vector of pixels. A tile is up to 8 by 8 cells, so 64 bits name any set of them. */
enum {
    CELL_WIDTH = 4,
    CELL_HEIGHT = QUADS,
    TILE_SIDE_CELLS = 8,
    TILE_CELLS = TILE_SIDE_CELLS * TILE_SIDE_CELLS,
    TILE_WIDTH = TILE_SIDE_CELLS * CELL_WIDTH,
    MOST_TILE_HEIGHT = TILE_SIDE_CELLS * CELL_HEIGHT,
    LEAST_TILE_HEIGHT = 8,
    LEAST_TILE_ROWS = LEAST_TILE_HEIGHT / CELL_HEIGHT,
};

/* The members of one group that meet a tile. */
struct posting {
    uint64_t members;
    uint32_t group;
    uint32_t first_slot; /* Each member has the next. */
};

/* A record on a tile. */
struct listing {
    uint32_t gaussian;
    uint32_t slot; /* For the pair's gradient. A group's slots are consecutive. */
};

/* One that was drawn there. */
struct pair {
    struct listing listing;
    uint64_t cells; /* Those that it was drawn on, and that are to be replayed. */
};

struct tile {
    uint32_t first_posting, posting_count;
    uint32_t first, count; /* In the pairs. Blend writes those to replay, in depth order. */
    uint32_t drawn, drawn_cells, replayed_cells; /* For work_done. */
};

FORMULA size_t tile_count(const struct workspace *w)
{
    return (size_t)w->tiles_across * w->tiles_down;
}

enum { MAX_LIST_PAIRS = 1 << 28, PREFETCH_PAIRS = 6, LISTINGS_AHEAD = 32 };

/* Crowded records are mostly small, so lower tiles add few pairs; their lists sort sooner, and
 * there are more tasks. Sums round by tile, so the number of threads must have no say. */
unsigned tile_shift_for(size_t visible, struct image image) VARIANT_SYMBOL(tile_shift_for);

/* Places the lists once they are counted, and returns their postings. Each thread starts on a band
 * of the image, as it does in the loss. */
size_t tiles_arrange(struct workspace *w, const struct team *team) VARIANT_SYMBOL(tiles_arrange);

/* For a tile with so many pairs, or with fewer. */
size_t listing_scratch_bytes(size_t pairs) VARIANT_SYMBOL(listing_scratch_bytes);

/* A tile's pairs, nearest first, in `scratch`. The last is repeated for LISTINGS_AHEAD and a vector
 * more, so that a reader needs no tail. */
const struct listing *list_by_depth(const struct workspace *w, const struct tile *tile,
                                    void *scratch) VARIANT_SYMBOL(list_by_depth);

/* The rows of scratch that sorting so many pairs takes. */
size_t sort_rows(size_t pairs) VARIANT_SYMBOL(sort_rows);

/* Gives the places of up to MAX_LIST_PAIRS depths, nearest first and then in order. Both arrays
 * need room for the lanes of one row more than `rows` has. */
void sort_by_depth(const uint32_t *depth_bits, size_t count, uint32_t *order, real *rows)
    VARIANT_SYMBOL(sort_by_depth);
