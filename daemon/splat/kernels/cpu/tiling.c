/* The height of a view's tiles, the places of their lists, and the order in which they are drawn.
 */
#include "splat/kernels/cpu/lists.h"

enum { LENGTH_CLASSES = 64 };

/* For each tile of the greatest height. Past it the height halves, and again past 4 times as many.
 */
enum { CROWDED_RECORDS = 800 };

unsigned tile_shift_for(size_t visible, struct image image)
{
    size_t across = (size_t)DIV_UP(image.width, TILE_WIDTH), crowd = CROWDED_RECORDS;
    int height = MOST_TILE_HEIGHT;
    for (; height > LEAST_TILE_HEIGHT; height /= 2, crowd *= 2)
        if (visible <= crowd * across * (size_t)DIV_UP(image.height, height))
            break;
    return (unsigned)__builtin_ctz(height);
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

size_t tiles_arrange(struct workspace *w, const struct team *team)
{
    struct tile *tiles = buffer_data(&w->tiles);
    size_t count = tile_count(w);
    uint32_t first = 0, postings = 0, longest = 0;
    for (size_t t = 0; t < count; t++) {
        tiles[t].first = first;
        tiles[t].first_posting = postings;
        first += tiles[t].count;
        postings += tiles[t].posting_count;
        longest = MAX(longest, tiles[t].count);
    }
    w->longest_list = longest;
    uint32_t *order = buffer_data(&w->order);
    for (size_t start = 0, end, thread = 1; start < count; start = end, thread++) {
        end = team_slice_start(team, count, (unsigned)thread);
        if (end - start > 1)
            order_longest_first(tiles, start, end, longest, order);
        else if (end > start)
            order[start] = (uint32_t)start;
    }
    return postings;
}
