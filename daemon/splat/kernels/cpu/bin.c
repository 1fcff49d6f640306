/* Lists each record in the tiles that its box meets, by a counting sort. Neighbours in Morton order
 * mostly meet the same tiles, so a list names them a group at a time. It is in the order of the
 * Gaussians however they are cut into chunks. Blend sorts it by depth and culls it exactly. */
#include "splat/kernels/cpu/lists.h"

enum { CURSOR_ALIGNMENT = 8, MAX_TILES_ACROSS = 65536 / TILE_WIDTH };

enum { PAIRS_OF_SMALL_RECORDS = 2 }; /* For each, as a job's memory is planned. */
enum { FEW_CURSORS = 2048 };         /* One thread sums them sooner than others could start. */

/* One chunk's share of a tile's list: its length at first, and then its place. */
struct cursor {
    uint32_t postings, pairs;
};

struct binning {
    struct workspace *workspace;
    struct screen screen;
    struct group *groups;
    struct cursor *cursors; /* [chunk][chunk_cursors], by tile */
    size_t chunk_cursors;
    unsigned tile_shift;
    struct tile *tiles;
    struct posting *postings;
};

FORMULA real tile_column(uints pixel)
{
    return real_from_ints((ints)((pixel & 0xffff) / TILE_WIDTH));
}
FORMULA real tile_row(uints pixel, unsigned shift)
{
    return real_from_ints((ints)(pixel >> (16 + shift)));
}

/* Finds the tiles around the visible members. */
FORMULA void group_bound(struct group *g, uint64_t visible, unsigned shift)
{
    real first_x = real_all(UINT16_MAX), first_y = first_x, last_x = real_all(0), last_y = last_x;
    for (size_t at = 0; at < GROUP_GAUSSIANS; at += LANES) {
        uints shown = (uints)mask_from_bits(lanes_of(visible, at));
        uints start = uints_load(g->starts + at) | ~shown, end = uints_load(g->ends + at) & shown;
        first_x = real_min(first_x, tile_column(start));
        first_y = real_min(first_y, tile_row(start, shift));
        last_x = real_max(last_x, tile_column(end));
        last_y = real_max(last_y, tile_row(end, shift));
    }
    g->left = (uint16_t)real_least(first_x);
    g->top = (uint16_t)real_least(first_y);
    g->right = (uint16_t)-real_least(-last_x);
    g->bottom = (uint16_t)-real_least(-last_y);
}

/* A tile's members are those of its column that are also in its row. */
FORMULA size_t find_columns(const struct group *g, uint64_t visible, uint64_t *columns)
{
    size_t count = g->right - g->left + 1u;
    for (size_t x = 0; x < count; x++)
        columns[x] = visible & members_within(g, 0, (int)(g->left + x) * TILE_WIDTH, TILE_WIDTH);
    return count;
}

FORMULA uint64_t find_row(const struct group *g, size_t y, unsigned shift)
{
    return members_within(g, 16, (int)y << shift, 1 << shift);
}

static void count_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct binning b = *(const struct binning *)context;
    size_t index = chunk_of_task(b.workspace, task), across = b.workspace->tiles_across;
    struct chunk *chunk = &b.workspace->chunks[index];
    struct cursor *cursors = b.cursors + index * b.chunk_cursors;
    memset(cursors, 0, b.chunk_cursors * sizeof *cursors);
    size_t chunk_pairs = 0, end = chunk->end_block * BLOCK_GROUPS;
    size_t number = next_visible_group(&b.screen, chunk->first_block * BLOCK_GROUPS, end);
    for (size_t next; number < end; number = next) {
        uint64_t visible = group_visibility(&b.screen, number), columns[MAX_TILES_ACROSS];
        next = next_visible_group(&b.screen, number + 1, end);
        struct group *g = &b.groups[number];
        group_fill(b.groups, b.workspace->filled_groups, &b.screen, number,
                   next < end ? next : number);
        group_bound(g, visible, b.tile_shift);
        size_t width = find_columns(g, visible, columns), group_pairs = 0;
        for (size_t y = g->top; y <= g->bottom; y++) {
            uint64_t row = find_row(g, y, b.tile_shift);
            struct cursor *cursor = cursors + y * across + g->left;
            for (size_t x = 0; row && x < width; x++) {
                uint32_t pairs = (uint32_t)__builtin_popcountll(row & columns[x]);
                cursor[x].postings += pairs != 0;
                cursor[x].pairs += pairs;
                group_pairs += pairs;
            }
        }
        g->pairs = (uint32_t)group_pairs;
        chunk_pairs += group_pairs;
    }
    chunk->first_slot = chunk_pairs; /* A count, until count_pairs sums them. */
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
        struct cursor *row = b->cursors + chunk * b->chunk_cursors + y * across;
        for (size_t x = 0; x < across; x++) {
            struct cursor found = row[x];
            row[x].postings = tiles[x].posting_count;
            tiles[x].posting_count += found.postings;
            tiles[x].count += found.pairs;
        }
    }
}

static void fill_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct binning b = *(const struct binning *)context;
    size_t index = chunk_of_task(b.workspace, task), across = b.workspace->tiles_across;
    const struct chunk *chunk = &b.workspace->chunks[index];
    struct cursor *cursors = b.cursors + index * b.chunk_cursors;
    uint32_t slot = (uint32_t)chunk->first_slot;
    size_t end = chunk->end_block * BLOCK_GROUPS;
    size_t number = next_visible_group(&b.screen, chunk->first_block * BLOCK_GROUPS, end);
    for (size_t next; number < end; number = next) {
        uint64_t visible = group_visibility(&b.screen, number), columns[MAX_TILES_ACROSS];
        next = next_visible_group(&b.screen, number + 1, end);
        struct group *g = &b.groups[number];
        g->first_slot = slot;
        group_boxes_prefetch(&b.groups[next]);
        __builtin_prefetch(&b.groups[next].left);
        size_t width = find_columns(g, visible, columns);
        for (size_t y = g->top; y <= g->bottom; y++) {
            uint64_t row = find_row(g, y, b.tile_shift);
            for (size_t x = 0, tile = y * across + g->left; row && x < width; x++, tile++) {
                uint64_t members = row & columns[x];
                if (!members)
                    continue;
                b.postings[b.tiles[tile].first_posting + cursors[tile].postings++] =
                    (struct posting){members, (uint32_t)number, slot};
                slot += (uint32_t)__builtin_popcountll(members);
            }
        }
    }
}

static void cut_chunks(struct workspace *w, size_t gaussians, const struct team *team)
{
    w->threads = team_size(team);
    w->chunk_count = run_count(gaussians, team);
    for (size_t i = 0; i < w->chunk_count; i++)
        w->chunks[i] = run_blocks(i, w->chunk_count, gaussians);
}

/* For tiles of the height 1 << tile_shift. */
static bool count_pairs(struct binning *b, struct stream *stream, struct image image,
                        unsigned tile_shift, struct error *err)
{
    struct workspace *w = b->workspace;
    w->tile_shift = b->tile_shift = tile_shift;
    w->tiles_across = (unsigned)DIV_UP(image.width, TILE_WIDTH);
    w->tiles_down = (unsigned)DIV_UP(image.height, 1 << tile_shift);
    size_t tiles = tile_count(w);
    b->chunk_cursors = ROUND_UP(tiles, CURSOR_ALIGNMENT);
    if (!buffer_reserve(&w->tiles, w->account, stream, tiles * sizeof(struct tile), err) ||
        !buffer_reserve(&w->order, w->account, stream, tiles * sizeof(uint32_t), err) ||
        !groups_reserve(w, stream, b->screen.count, err) ||
        !buffer_reserve(&w->cursors, w->account, stream,
                        w->chunk_count * b->chunk_cursors * sizeof *b->cursors, err))
        return false;
    b->groups = buffer_data(&w->groups);
    b->cursors = buffer_data(&w->cursors);
    b->tiles = buffer_data(&w->tiles);
    team_run(stream_team(stream), w->chunk_count, count_task, b);

    w->pair_count = 0;
    for (size_t i = 0; i < w->chunk_count; i++) {
        size_t count = w->chunks[i].first_slot;
        w->chunks[i].first_slot = w->pair_count;
        w->pair_count += count;
    }
    return true;
}

/* Low tiles are given up if the records turn out to be large. */
static bool choose_tiles(struct binning *b, struct stream *stream, struct image image,
                         struct error *err)
{
    size_t visible = 0;
    for (size_t g = 0; g < block_count(b->screen.count) * BLOCK_GROUPS; g++)
        visible += (size_t)__builtin_popcountll(group_visibility(&b->screen, g));
    unsigned shift = tile_shift_for(visible, image), full = __builtin_ctz(MOST_TILE_HEIGHT);
    return count_pairs(b, stream, image, shift, err) &&
           (shift == full || b->workspace->pair_count <= PAIRS_OF_SMALL_RECORDS * visible ||
            count_pairs(b, stream, image, full, err));
}

bool cpu_bin(struct stream *stream, const void *args, struct error *err)
{
    const struct blend_args *a = args;
    struct workspace *w = a->workspace;
    struct team *team = stream_team(stream);
    struct binning b = {.workspace = w, .screen = a->screen};
    cut_chunks(w, a->screen.count, team);
    if (!choose_tiles(&b, stream, a->image, err))
        return false;
    w->filled_groups = 0;
    team_run(w->chunk_count * tile_count(w) > FEW_CURSORS ? team : NULL, w->tiles_down, place_task,
             &b);
    size_t postings = tiles_arrange(w, team);
    if (w->pair_count > UINT32_MAX || w->longest_list > MAX_LIST_PAIRS)
        return error_set(err, ERR_MEMORY,
                         "the Gaussians cover %zu tiles in one view, and the limit is %u, or %d on "
                         "one tile; use --downscale or --max-gaussians",
                         w->pair_count, UINT32_MAX, MAX_LIST_PAIRS);
    if (!buffer_reserve(&w->postings, w->account, stream, postings * sizeof *b.postings, err))
        return false;
    b.postings = buffer_data(&w->postings);
    team_run(team, w->chunk_count, fill_task, &b);
    return true;
}
