/* Lists each record in the tiles that its box meets, by a counting sort. A list is in the order of
 * the Gaussians however they are cut into chunks. Blend sorts it by depth and culls it exactly. */
#include "splat/kernels/cpu/cpu.h"

enum { LENGTH_CLASSES = 64, GRID_ALIGNMENT = 16 };

struct binning {
    struct workspace *workspace;
    struct screen screen;
    uint32_t *cursors; /* [chunk][grid_points] */
    size_t grid_width, grid_points;
    struct tile *tiles;
    struct pair *pairs;
};

/* Marks each box's corners, then integrates: no loop depends on a box's size. */
static void count_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct binning *b = context;
    size_t index = chunk_of_task(b->workspace, task);
    struct chunk *chunk = &b->workspace->chunks[index];
    uint32_t *grid = b->cursors + index * b->grid_points;
    size_t width = b->grid_width, gaussian, pairs = 0;
    memset(grid, 0, b->grid_points * sizeof *grid);
    struct visible_walk walk = visible_walk_of(&b->screen, chunk);
    while (visible_walk_next(&walk, &gaussian)) {
        struct tile_box box = tile_box_of(&b->screen.records[gaussian]);
        grid[box.top * width + box.left]++;
        grid[box.top * width + box.end_x]--;
        grid[box.end_y * width + box.left]--;
        grid[box.end_y * width + box.end_x]++;
        pairs += tile_box_area(box);
    }
    chunk->first_slot = pairs; /* A count, until cpu_bin sums them. */
    for (size_t y = 0; y < b->workspace->tiles_down; y++) {
        uint32_t *row = grid + y * width, run = 0;
        for (size_t x = 0; x < width; x++)
            row[width + x] += row[x];
        for (size_t x = 0; x < width; x++)
            row[x] = run += row[x];
    }
}

/* Turns one row's counts into each chunk's place within its tile's list. */
static void place_task(void *context, size_t y, unsigned thread)
{
    (void)thread;
    const struct binning *b = context;
    size_t across = b->workspace->tiles_across;
    struct tile *tiles = b->tiles + y * across;
    memset(tiles, 0, across * sizeof *tiles);
    for (size_t chunk = 0; chunk < b->workspace->chunk_count; chunk++) {
        uint32_t *row = b->cursors + chunk * b->grid_points + y * b->grid_width;
        for (size_t x = 0; x < across; x++) {
            uint32_t count = row[x];
            row[x] = tiles[x].count;
            tiles[x].count += count;
        }
    }
}

static void fill_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct binning b = *(const struct binning *)context;
    size_t index = chunk_of_task(b.workspace, task);
    const struct chunk *chunk = &b.workspace->chunks[index];
    uint32_t *grid = b.cursors + index * b.grid_points;
    size_t across = b.workspace->tiles_across, gaussian;
    for (size_t y = 0; y < b.workspace->tiles_down; y++)
        for (size_t x = 0; x < across; x++)
            grid[y * b.grid_width + x] += b.tiles[y * across + x].first;

    uint32_t slot = (uint32_t)chunk->first_slot;
    struct visible_walk walk = visible_walk_of(&b.screen, chunk);
    while (visible_walk_next(&walk, &gaussian)) {
        const struct record *record = &b.screen.records[gaussian];
        struct tile_box box = tile_box_of(record);
        uint32_t depth_bits; /* Positive floats sort as their bits do. */
        memcpy(&depth_bits, &record->depth, sizeof depth_bits);
        /* One flat loop mispredicts once; two nested ones would for each row. */
        size_t at = box.top * b.grid_width + box.left, width = box.end_x - box.left, column = 0;
        for (uint32_t end = slot + tile_box_area(box); slot < end; slot++) {
            b.pairs[grid[at + column]++] = (struct pair){
                .gaussian = (uint32_t)gaussian, .slot = slot, .depth_bits = depth_bits};
            size_t wraps = -(size_t)(++column == width);
            at += b.grid_width & wraps;
            column &= ~wraps;
        }
    }
}

/* So that no thread starts a long list last. */
static void order_longest_first(const struct tile *tiles, size_t first, size_t end,
                                uint32_t longest, uint32_t *order)
{
    uint32_t starts[LENGTH_CLASSES + 1] = {(uint32_t)first};
    unsigned shift = 0;
    while (longest >> shift >= LENGTH_CLASSES)
        shift++;
    for (size_t t = first; t < end; t++)
        starts[((longest - tiles[t].count) >> shift) + 1]++;
    for (size_t i = 1; i < LENGTH_CLASSES; i++)
        starts[i] += starts[i - 1];
    for (size_t t = first; t < end; t++)
        order[starts[(longest - tiles[t].count) >> shift]++] = (uint32_t)t;
}

/* Places the lists. Each thread starts on a band of the image, as it does in the loss. */
static void arrange_tiles(struct workspace *w, const struct team *team, struct tile *tiles)
{
    size_t count = (size_t)w->tiles_across * w->tiles_down;
    uint32_t first = 0, longest = 0;
    for (size_t t = 0; t < count; t++) {
        tiles[t].first = first;
        first += tiles[t].count;
        longest = MAX(longest, tiles[t].count);
    }
    w->longest_list = longest;
    for (unsigned i = 0; i < team_size(team); i++)
        order_longest_first(tiles, team_slice_start(team, count, i),
                            team_slice_start(team, count, i + 1), longest, buffer_data(&w->order));
}

static void cut_chunks(struct workspace *w, size_t gaussians, const struct team *team)
{
    w->threads = team_size(team);
    w->chunk_count = run_count(gaussians, team);
    for (size_t i = 0; i < w->chunk_count; i++)
        w->chunks[i] = run_blocks(i, w->chunk_count, gaussians);
}

bool cpu_bin(struct stream *stream, const void *args, struct error *err)
{
    const struct blend_args *a = args;
    struct workspace *w = a->workspace;
    struct team *team = stream_team(stream);
    w->tiles_across = (unsigned)DIV_UP(a->image.width, TILE_WIDTH);
    w->tiles_down = (unsigned)DIV_UP(a->image.height, TILE_HEIGHT);
    cut_chunks(w, a->screen.count, team);

    struct binning b = {.workspace = w, .screen = a->screen, .grid_width = w->tiles_across + 1};
    b.grid_points = ROUND_UP(b.grid_width * (w->tiles_down + 1), GRID_ALIGNMENT);
    size_t tile_count = (size_t)w->tiles_across * w->tiles_down;
    if (!buffer_reserve(&w->tiles, w->account, stream, tile_count * sizeof(struct tile), err) ||
        !buffer_reserve(&w->order, w->account, stream, tile_count * sizeof(uint32_t), err) ||
        !buffer_reserve(&w->cursors, w->account, stream,
                        w->chunk_count * b.grid_points * sizeof(uint32_t), err))
        return false;
    b.cursors = buffer_data(&w->cursors);
    b.tiles = buffer_data(&w->tiles);
    team_run(team, w->chunk_count, count_task, &b);

    w->pair_count = 0;
    for (size_t i = 0; i < w->chunk_count; i++) {
        size_t count = w->chunks[i].first_slot;
        w->chunks[i].first_slot = w->pair_count;
        w->pair_count += count;
    }
    if (w->pair_count > UINT32_MAX)
        return error_set(err, ERR_MEMORY,
                         "the Gaussians cover %zu tiles in one view, and the limit is %u; use "
                         "--downscale or --max-gaussians",
                         w->pair_count, UINT32_MAX);
    if (!buffer_reserve(&w->pairs, w->account, stream, w->pair_count * sizeof(struct pair), err))
        return false;
    b.pairs = buffer_data(&w->pairs);
    team_run(team, w->tiles_down, place_task, &b);
    arrange_tiles(w, team, b.tiles);
    team_run(team, w->chunk_count, fill_task, &b);
    return true;
}
