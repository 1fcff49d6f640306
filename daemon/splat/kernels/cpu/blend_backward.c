/* The image's gradient to the records'. It replays blend's pairs front to back. Each pair sums
 * into a slot of its own, and each record then adds its slots in a fixed order: no atomics, and the
 * same bits on any number of threads. */
#include "splat/kernels/cpu/tile.h"

struct replay {
    struct blend_args args;
    const struct pair *pairs;
    struct record_gradient *slots;
    uint32_t stamp;
};

struct cell {
    real x, y;
    real transmittance;
    real behind; /* The gradient times the colour still to come, background included. */
    real gradient[3];
    real padding; /* A power of two is indexed by a shift. */
};

/* Returns how many cells it visited. */
FORMULA uint32_t replay_pair(struct cell *cells, uint64_t chosen, const struct stamp *s,
                             bool statistics, struct record_gradient *slot)
{
    real sum_h = real_all(0.0f), hu = sum_h, hv = sum_h, huu = sum_h, huv = sum_h, hvv = sum_h;
    real abs_h = sum_h, sum_weight = sum_h, rgb[3] = {sum_h, sum_h, sum_h};
    uint32_t visits = 0;
    do {
        visits++;
        struct cell *cell = &cells[__builtin_ctzll(chosen)];
        real u = stamp_u(s, cell->x, cell->y), v = stamp_v(s, cell->y);
        real alpha = alpha_at(s->peak, u, v);
        real odds = real_rough_divide(alpha, 1.0f - alpha);
        real weight = alpha * cell->transmittance;
        cell->transmittance -= weight;
        real own = cell->gradient[0] * s->rgb[0];
        own = real_fma(cell->gradient[1], s->rgb[1], own);
        own = real_fma(cell->gradient[2], s->rgb[2], own) * weight;
        for (int c = 0; c < 3; c++)
            rgb[c] = real_fma(weight, cell->gradient[c], rgb[c]);
        cell->behind -= own;
        real h = real_fnma(odds, cell->behind, own), h_u = h * u, h_v = h * v;
        sum_h += h;
        hu += h_u;
        hv += h_v;
        huu = real_fma(h_u, u, huu);
        huv = real_fma(h_u, v, huv);
        hvv = real_fma(h_v, v, hvv);
        if (statistics) {
            abs_h += real_abs(h);
            sum_weight += weight;
        }
        chosen &= chosen - 1;
    } while (chosen);
    quad_store(&slot->h, real_sum4(sum_h, hu, hv, huu));
    quad_store(&slot->huv, real_sum4(huv, hvv, abs_h, sum_weight));
    quad_store(slot->rgb, real_sum4(rgb[0], rgb[1], rgb[2], real_all(0.0f)));
    return visits;
}

FORMULA void replay_tile(const struct replay *r, size_t task, bool statistics)
{
    const struct blend_args a = r->args;
    struct tile_place place = tile_place_of(a.workspace, task);
    const struct pair *list = r->pairs + place.tile->first;
    size_t count = place.tile->count;
    if (count == 0)
        return;

    struct cell cells[TILE_CELLS];
    size_t stride = image_stride_bytes(a.image);
    for (int i = 0; i < TILE_CELLS; i++) {
        cells[i].x = cell_x(i);
        cells[i].y = cell_y(i);
        cells[i].transmittance = real_keep(cell_inside(place, a.image, i), real_all(1.0f));
        cells[i].behind = real_all(0.0f);
    }
    for (int c = 0; c < 3; c++) {
        for (int row = 0; row < TILE_SIDE_CELLS; row++) {
            const float *gradients = cell_row_pixels(place, a.gradient, c, row);
            const float *colours = cell_row_pixels(place, a.image, c, row);
            struct cell *cell = cells + row * TILE_SIDE_CELLS;
            for (size_t x = 0; x < TILE_WIDTH; x += CELL_WIDTH, cell++) {
                cell->gradient[c] =
                    real_keep(cell->transmittance > 0.0f, quads_load(gradients + x, stride));
                cell->behind += cell->gradient[c] * quads_load(colours + x, stride);
            }
        }
    }
    real left = real_all((float)place.left), top = real_all((float)place.top);
    struct record_gradient *slots = r->slots;
    uint32_t touched = r->stamp, visits = 0;
    for (size_t i = 0; i < count; i++) {
        const struct pair *ahead = &list[MIN(i + PREFETCH_PAIRS, count - 1)];
        record_prefetch(&a.screen.records[ahead->gaussian]);
        __builtin_prefetch(&slots[ahead->slot], 1);
        __builtin_prefetch(&slots[ahead->slot].touched, 1);
        struct stamp stamp = stamp_of(&a.screen.records[list[i].gaussian], left, top);
        visits += replay_pair(cells, list[i].cells, &stamp, statistics, &slots[list[i].slot]);
        slots[list[i].slot].touched = touched;
    }
    place.tile->visits = visits;
}

static void replay_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct replay *r = context;
    if (r->args.statistics)
        replay_tile(r, task, true);
    else
        replay_tile(r, task, false);
}

static void collect_task(void *context, size_t task, unsigned thread)
{
    typedef int32_t quad_mask __attribute__((vector_size(16)));
    (void)thread;
    const struct replay r = *(const struct replay *)context;
    struct chunk *chunk = &r.args.workspace->chunks[chunk_of_task(r.args.workspace, task)];
    const struct record_gradient *slot = r.slots + chunk->first_slot;
    struct visible_walk walk = visible_walk_of(&r.args.screen, chunk);
    size_t gaussian, visible = 0, with_gradient = 0;
    while (visible_walk_next(&walk, &gaussian)) {
        const struct record_gradient *end =
            slot + tile_box_area(tile_box_of(&r.args.screen.records[gaussian]));
        quad sums[3] = {{0}, {0}, {0}};
        uint32_t touched = 0;
        do {
            int32_t fresh = slot->touched == r.stamp;
            quad_mask keep = (quad_mask){0} - fresh;
            touched |= (uint32_t)fresh;
            sums[0] += (quad)((quad_mask)quad_load(&slot->h) & keep);
            sums[1] += (quad)((quad_mask)quad_load(&slot->huv) & keep);
            sums[2] += (quad)((quad_mask)quad_load(slot->rgb) & keep & (quad_mask){-1, -1, -1, 0});
        } while (++slot < end);
        struct record_gradient *out = &r.args.screen.gradients[gaussian];
        quad_store(&out->h, sums[0]);
        quad_store(&out->huv, sums[1]);
        quad_store(out->rgb, sums[2]);
        out->touched = touched;
        visible++;
        with_gradient += touched;
    }
    chunk->visible = visible;
    chunk->touched = with_gradient;
}

static void tally_work(struct workspace *w, const struct blend_args *a)
{
    const struct tile *tiles = buffer_data(&w->tiles);
    for (size_t t = 0; t < (size_t)w->tiles_across * w->tiles_down; t++) {
        w->done.drawn_pairs += tiles[t].count;
        w->done.fragments += (uint64_t)tiles[t].visits * LANES;
    }
    w->last_visible = w->last_touched = 0;
    for (size_t i = 0; i < w->chunk_count; i++) {
        w->last_visible += w->chunks[i].visible;
        w->last_touched += w->chunks[i].touched;
    }
    w->done.gaussians += a->screen.count;
    w->done.visible += w->last_visible;
    w->done.touched += w->last_touched;
    w->done.pairs += w->pair_count;
    w->done.pixels += (uint64_t)a->image.width * (uint64_t)a->image.height;
}

bool cpu_blend_backward(struct stream *stream, const void *args, struct error *err)
{
    struct replay r = {.args = *(const struct blend_args *)args};
    struct workspace *w = r.args.workspace;
    size_t held_bytes = buffer_bytes(&w->slots);
    if (!buffer_reserve(&w->slots, w->account, stream, w->pair_count * sizeof *r.slots, err))
        return false;
    r.slots = buffer_data(&w->slots);
    /* A new stamp voids every slot; only new memory, or a stamp that wraps, needs clearing. */
    if (buffer_bytes(&w->slots) != held_bytes || w->stamp == UINT32_MAX) {
        memset(r.slots, 0, buffer_bytes(&w->slots));
        w->stamp = 0;
    }
    r.stamp = ++w->stamp;
    r.pairs = buffer_data(&w->pairs);
    team_run(stream_team(stream), (size_t)w->tiles_across * w->tiles_down, replay_task, &r);
    team_run(stream_team(stream), w->chunk_count, collect_task, &r);
    tally_work(w, &r.args);
    return true;
}
