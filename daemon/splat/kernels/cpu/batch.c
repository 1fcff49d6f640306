/* Gathers the records of a batch, a pair a lane, and finds the cells that each ellipse meets. */
#include "splat/kernels/cpu/batch.h"

/* In cells. At the height dy, an ellipse spans shear dy +- sqrt(waist - narrowing dy^2). */
struct ellipses {
    real shear, waist, narrowing;
    real widest_dy; /* Where it reaches furthest right. */
    real centre;
    real top_dy; /* To the tile's first pixels. */
};

/* The three quads of LANES records, a field a vector. */
struct gathered {
    real place[4], shape[4], look[4];
};

FORMULA void records_gather(const struct record *records, const struct listing *listings,
                            struct gathered *to)
{
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        quad places[QUADS], shapes[QUADS], looks[QUADS];
#pragma GCC unroll 4
        for (int q = 0; q < QUADS; q++) {
            const struct record *r = &records[listings[4 * q + i].gaussian];
            record_prefetch(&records[listings[4 * q + i + LISTINGS_AHEAD].gaussian]);
            places[q] = quad_load(&r->x);
            shapes[q] = quad_load(&r->vy);
            looks[q] = quad_load(r->rgb);
        }
        to->place[i] = real_from_quads(places);
        to->shape[i] = real_from_quads(shapes);
        to->look[i] = real_from_quads(looks);
    }
    quads_transpose(to->place);
    quads_transpose(to->shape);
    quads_transpose(to->look);
}

/* Sets the fields of LANES pairs from `at`. */
FORMULA struct ellipses fields_fill(struct batch *batch, size_t at, const struct record *records,
                                    const struct listing *listings, struct tile_place place,
                                    float faintest_level)
{
    struct gathered g;
    records_gather(records, listings + at, &g);
    real dx = (float)place.left - g.place[0], dy = (float)place.top - g.place[1];
    struct stamp s = stamp_of(dx, dy, g.place[2], g.place[3], g.shape[0], g.shape[1]);
    const real fields[BATCH_FIELDS] = {s.ux,   s.uy,      s.u0,      s.vy,     s.v0,
                                       s.peak, g.look[0], g.look[1], g.look[2]};
#pragma GCC unroll 9
    for (int f = 0; f < BATCH_FIELDS; f++)
        real_store(batch->fields[f] + at, fields[f]);

    real per_u = (1.0f / CELL_WIDTH) / s.ux, vy_squared = s.vy * s.vy;
    real radius_squared = kept_radius_squared(s.peak, faintest_level);
    real stretch = per_u * per_u * 1.0003f; /* More than a rough root may lack. */
    return (struct ellipses){
        .shear = -s.uy * per_u,
        .waist = radius_squared * stretch,
        .narrowing = vy_squared * stretch,
        .widest_dy = -s.uy * real_sqrt(radius_squared / (vy_squared + s.uy * s.uy)) / s.vy,
        .centre = dx * (-1.0f / CELL_WIDTH),
        .top_dy = dy + 0.5f,
    };
}

/* 2^(floor(x) + shift), for x from 0 to 8. */
FORMULA uints bit_at(real x, int shift)
{
#if LANES == 4 && defined(__SSE2__) /* It cannot shift each lane by another count. */
    return (uints)ints_truncate((real)((ints_truncate(x) + 127 + shift) << 23));
#else
    return ((uints){0} + (1u << shift)) << (uints)ints_truncate(x);
#endif
}

/* The columns that the ellipses meet in a row of cells, as in a batch's entries. A row has
 * `columns`, or none in a lane that is to meet nothing. */
FORMULA uints columns_met(const struct ellipses *e, int row, real columns)
{
    real low = e->top_dy + (float)(row * CELL_HEIGHT), high = low + (CELL_HEIGHT - 1.0f);
    real left_dy = real_min(real_max(-e->widest_dy, low), high);
    real right_dy = real_min(real_max(e->widest_dy, low), high);
    real left_squared = e->waist - e->narrowing * left_dy * left_dy;
    real right_squared = e->waist - e->narrowing * right_dy * right_dy;
    /* A cell's pixel centres lie from 0.5 to 3.5, so spans are rounded inward by that much. A row
     * that an ellipse misses gives NaN, and so a span from 0 to 0. */
    real begin = e->centre + 0.5f / CELL_WIDTH + e->shear * left_dy - real_rough_sqrt(left_squared);
    real end =
        e->centre + (1 - 0.5f / CELL_WIDTH) + e->shear * right_dy + real_rough_sqrt(right_squared);
    begin = real_min(real_max(begin, real_all(0.0f)), columns);
    end = real_min(real_max(end, begin), columns);
    return bit_at(end, FIRST_COLUMN_SHIFT) - bit_at(begin, FIRST_COLUMN_SHIFT);
}

/* Joins each lane of the two into 64 bits. */
FORMULA void halves_store(uint64_t *to, const uints halves[2])
{
    ints zip = (lane_indices() >> 1) + (lane_indices() & 1) * LANES;
    for (int i = 0; i < 2; i++)
        real_store((float *)(to + i * LANES / 2),
                   lanes_pick((real)halves[0], (real)halves[1], zip + i * LANES / 2));
}

void batch_fill(struct batch *batch, const struct record *records, const struct listing *listings,
                size_t count, struct tile_place place, float faintest_level)
{
    size_t lengths[TILE_SIDE_CELLS] = {0};
    /* Its chain of divisions is long, so each vector is begun while the one before is culled. */
    struct ellipses next = fields_fill(batch, 0, records, listings, place, faintest_level);
    for (size_t at = 0; at < count; at += LANES) {
        struct ellipses e = next;
        if (at + LANES < count)
            next = fields_fill(batch, at + LANES, records, listings, place, faintest_level);
        ints places = lane_indices() + (int32_t)at;
        real columns = real_keep(places < (int32_t)count, real_all(TILE_SIDE_CELLS));
        uints halves[2] = {{0}, {0}};
#pragma GCC unroll 8
        for (int row = 0; row < TILE_SIDE_CELLS; row++) {
            if (row % LEAST_TILE_ROWS == 0 && row == place.rows) /* Half of the tests fold away. */
                break;
            uints met = columns_met(&e, row, columns);
            lengths[row] += lanes_append(batch->rows[row] + lengths[row], met | (uints)places,
                                         lanes_not_zero(met));
            int shift = row % 4 * TILE_SIDE_CELLS - FIRST_COLUMN_SHIFT;
            halves[row / 4] |= shift < 0 ? met >> -shift : met << shift;
        }
        halves_store(batch->cells + at, halves);
    }
    for (int row = 0; row < TILE_SIDE_CELLS; row++) {
        uints_store(batch->rows[row] + lengths[row], (uints){0});
        batch->row_lengths[row] = lengths[row];
    }
    for (int f = 0; f < BATCH_FIELDS; f++)
        batch->fields[f][BLANK_PAIR] = 0;
}
