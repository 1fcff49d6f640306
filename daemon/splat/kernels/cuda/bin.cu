/* Lists each record in the tiles that its ellipse meets, nearest first. The Gaussians are sorted by
 * depth once, so the far more numerous pairs need only a stable sort on the tile's number.
 *
 * The count of pairs stays on the device. The host chooses the room for them, and what they leave
 * of it holds a key that sorts last. If they do not fit, none is listed and a flag says so. */
#include "splat/kernels/cuda/ellipse.cuh"
#include "splat/kernels/cuda/sort.cuh"

constexpr int THREADS = 256;
constexpr uint32_t UNSEEN = UINT32_MAX; /* As a depth key. */
constexpr uint32_t LANE_PAIRS = 24;     /* A record with more is listed by its whole warp. */

namespace
{

struct counting {
    struct screen screen;
    float faintest_level;
    sortable by_depth; /* Values are Gaussians. Never empty, even if the model is. */
    uint64_t *ends;    /* [by_depth.count]: of each one's pairs */
};

struct listing {
    counting counted;
    sortable pairs; /* Keys are tiles, and values Gaussians; the count is the room. */
    unsigned across, tiles;
    uint32_t *starts; /* [tiles + 1] */
    uint32_t *overflowed;
};

} // namespace

static __global__ void __launch_bounds__(THREADS) key_by_depth(counting a)
{
    size_t i = thread_index();
    if (i >= a.by_depth.count)
        return;
    bool seen = i < a.screen.count && is_visible(a.screen, i);
    /* Positive floats sort as their bits do. */
    a.by_depth.keys[i] = seen ? __float_as_uint(a.screen.records[i].depth) : UNSEEN;
    a.by_depth.values[i] = (uint32_t)i;
}

/* The tiles that a record meets in one row of tiles. */
struct run {
    uint32_t first, count;
};

DEVICE run run_in_row(const record &r, const ellipse &e, int row)
{
    int top = max(row * TILE_SIDE, (int)r.top), end = min((row + 1) * TILE_SIDE, r.bottom + 1);
    span columns = ellipse_span(e, top, end - top, {r.left, r.right});
    if (columns.first > columns.last)
        return {0, 0};
    uint32_t first = (uint32_t)columns.first / TILE_SIDE;
    return {first, (uint32_t)columns.last / TILE_SIDE + 1 - first};
}

static __global__ void __launch_bounds__(THREADS) count_pairs(counting a)
{
    size_t i = thread_index();
    if (i >= a.by_depth.count)
        return;
    uint32_t count = 0;
    if (a.by_depth.keys[i] != UNSEEN) {
        record r = record_load(a.screen.records + a.by_depth.values[i]);
        ellipse e = ellipse_of(r, a.faintest_level);
        for (int row = r.top / TILE_SIDE; row <= r.bottom / TILE_SIDE; row++)
            count += run_in_row(r, e, row).count;
    }
    a.ends[i] = count;
}

DEVICE uint64_t pair_count(const counting &a) { return a.ends[a.by_depth.count - 1]; }

/* The part of the pairs that belongs to one Gaussian. */
struct share {
    uint32_t gaussian, at, end;
};

/* It stops at the share's end, since the compiler may round differently here and in the count. */
DEVICE void list_run(const listing &a, share *s, int row, run tiles, uint32_t from, uint32_t step)
{
    uint32_t count = min(tiles.count, s->end - s->at);
    for (uint32_t i = from; i < count; i += step) {
        a.pairs.keys[s->at + i] = (uint32_t)row * a.across + tiles.first + i;
        a.pairs.values[s->at + i] = s->gaussian;
    }
    s->at += count;
}

DEVICE void list_by_lane(const listing &a, share s)
{
    record r = record_load(a.counted.screen.records + s.gaussian);
    ellipse e = ellipse_of(r, a.counted.faintest_level);
    for (int row = r.top / TILE_SIDE; row <= r.bottom / TILE_SIDE; row++)
        list_run(a, &s, row, run_in_row(r, e, row), 0, 1);
}

/* Each lane finds the run in one row; then they all write each run together. */
DEVICE void list_by_warp(const listing &a, share s)
{
    record r = record_load(a.counted.screen.records + s.gaussian);
    ellipse e = ellipse_of(r, a.counted.faintest_level);
    int end_row = r.bottom / TILE_SIDE + 1;
    for (int first_row = r.top / TILE_SIDE; first_row < end_row; first_row += WARP_LANES) {
        run own = run_in_row(r, e, min(first_row + (int)lane_index(), end_row - 1));
        for (int i = 0; i < min(WARP_LANES, end_row - first_row); i++) {
            uint32_t packed = __shfl_sync(ALL_LANES, own.first | own.count << 16, i);
            list_run(a, &s, first_row + i, {packed & 0xffff, packed >> 16}, lane_index(),
                     WARP_LANES);
        }
    }
}

static __global__ void __launch_bounds__(THREADS) list_pairs(listing a)
{
    if (pair_count(a.counted) > a.pairs.count)
        return;
    size_t i = thread_index();
    share own = {0, 0, 0};
    if (i < a.counted.by_depth.count)
        own = {a.counted.by_depth.values[i], i ? (uint32_t)a.counted.ends[i - 1] : 0,
               (uint32_t)a.counted.ends[i]};
    bool large = own.end - own.at > LANE_PAIRS;
    if (!large && own.at < own.end)
        list_by_lane(a, own);
    for (uint32_t left = __ballot_sync(ALL_LANES, large); left; left &= left - 1) {
        int owner = __ffs((int)left) - 1;
        list_by_warp(a, {__shfl_sync(ALL_LANES, own.gaussian, owner),
                         __shfl_sync(ALL_LANES, own.at, owner),
                         __shfl_sync(ALL_LANES, own.end, owner)});
    }
}

static __global__ void __launch_bounds__(THREADS) find_starts(listing a)
{
    size_t tile = thread_index();
    if (tile > a.tiles)
        return;
    uint32_t low = 0, high = a.pairs.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (a.pairs.keys[middle] < tile)
            low = middle + 1;
        else
            high = middle;
    }
    a.starts[tile] = low;
    if (tile == 0)
        *a.overflowed = pair_count(a.counted) > a.pairs.count;
}

/* Lays the arrays of a sort out in a buffer, with `extra_bytes` an item after the spare values. */
static bool reserve_sortable(workspace *w, struct stream *stream, struct buffer *buffer,
                             size_t count, size_t extra_bytes, sortable *out, struct error *err)
{
    size_t slots = ROUND_UP(count, BLOCK_ALIGNMENT);
    if (!buffer_reserve(buffer, w->account, stream, slots * (4 * sizeof(uint32_t) + extra_bytes),
                        err))
        return false;
    uint32_t *first = static_cast<uint32_t *>(buffer_data(buffer));
    *out = {first, first + slots, first + 2 * slots, first + 3 * slots, (uint32_t)count};
    return true;
}

static bool sort_and_count(workspace *w, struct stream *stream, counting *c, struct error *err)
{
    size_t count = MAX(c->screen.count, 1);
    if (!reserve_sortable(w, stream, &w->by_depth, count, sizeof *c->ends, &c->by_depth, err))
        return false;
    c->ends =
        reinterpret_cast<uint64_t *>(c->by_depth.spare_values + ROUND_UP(count, BLOCK_ALIGNMENT));
    dim3 grid = grid_over(count, THREADS);
    return launch(stream, "key_by_depth", key_by_depth, grid, THREADS, *c, err) &&
           sort_by_key(w, stream, "sort_by_depth", &c->by_depth, 32, err) &&
           launch(stream, "count_pairs", count_pairs, grid, THREADS, *c, err) &&
           sum_in_place(w, stream, "sum_pairs", c->ends, c->by_depth.count, err);
}

static bool make_lists(workspace *w, struct stream *stream, const counting &counted, size_t room,
                       unsigned across, unsigned down, struct error *err)
{
    listing a = {counted, {}, across, across * down, nullptr, nullptr};
    if (!reserve_sortable(w, stream, &w->pairs, room, 0, &a.pairs, err) ||
        !buffer_reserve(&w->starts, w->account, stream, (a.tiles + 2) * sizeof *a.starts, err))
        return false;
    a.starts = static_cast<uint32_t *>(buffer_data(&w->starts));
    a.overflowed = a.starts + a.tiles + 1;
    int bits = 32 - __builtin_clz(a.tiles); /* All ones in so many bits is no tile. */
    if (!fill_bytes(stream, "clear_pairs", a.pairs.keys, 0xff, room * sizeof(uint32_t), err) ||
        !launch(stream, "list_pairs", list_pairs, grid_over(counted.by_depth.count, THREADS),
                THREADS, a, err) ||
        !sort_by_key(w, stream, "sort_by_tile", &a.pairs, bits, err) ||
        !launch(stream, "find_starts", find_starts, grid_over(a.tiles + 1, THREADS), THREADS, a,
                err))
        return false;
    w->lists = {a.starts, a.pairs.values, a.overflowed, across, down};
    return true;
}

bool cuda_bin(struct stream *stream, const void *args, struct error *err)
{
    const blend_args &a = *static_cast<const blend_args *>(args);
    workspace *w = a.workspace;
    w->lists = {};
    counting counted = {a.screen, faintest_level_for(a.min_alpha), {}, nullptr};
    binned_view view = {a.view_number, a.generation, a.image.width, a.image.height, a.screen.count};
    size_t room;
    if (!sort_and_count(w, stream, &counted, err) ||
        !forecast_room(&w->forecast, stream, view, counted.ends + counted.by_depth.count - 1, &room,
                       err))
        return false;
    unsigned across = DIV_UP(a.image.width, TILE_SIDE), down = DIV_UP(a.image.height, TILE_SIDE);
    return make_lists(w, stream, counted, room, across, down, err);
}
