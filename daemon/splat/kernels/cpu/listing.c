/* A tile's postings to its pairs, nearest first. */
#include "splat/kernels/cpu/lists.h"

/* The arrays of a thread's scratch. The last two hold the sort's rows, and then the result. */
enum { GAUSSIANS, SLOTS, DEPTH_BITS, ORDER, SORTED, SCRATCH_ARRAYS = SORTED + 2 };

/* In words. An odd number of cache lines keeps the arrays out of each other's sets. */
static size_t array_room(size_t pairs)
{
    return sort_rows(pairs) * LANES + (ROUND_UP(LISTINGS_AHEAD + LANES, 16) | 16);
}

size_t listing_scratch_bytes(size_t pairs)
{
    return SCRATCH_ARRAYS * array_room(pairs) * sizeof(uint32_t);
}

/* Appends to arrays of `count` pairs, and returns their new count. */
FORMULA size_t posting_expand(struct posting posting, const struct group *group,
                              uint32_t *const arrays[], size_t count)
{
    uints gaussians = (uints)lane_indices() + posting.group * GROUP_GAUSSIANS;
    uints slots = (uints)lane_indices() + (posting.first_slot - (uint32_t)count);
#pragma GCC unroll 8
    for (size_t at = 0; at < GROUP_GAUSSIANS; at += LANES, gaussians += LANES) {
        unsigned members = lanes_of(posting.members, at);
        if (LANES == 4 && !members) /* Most are empty, and appending is slow there. */
            continue;
        uints_store(arrays[SLOTS] + count, slots + (uint32_t)count);
        lanes_append(arrays[GAUSSIANS] + count, gaussians, members);
        count +=
            lanes_append(arrays[DEPTH_BITS] + count, uints_load(group->depth_bits + at), members);
    }
    return count;
}

const struct listing *list_by_depth(const struct workspace *w, const struct tile *tile,
                                    void *scratch)
{
    uint32_t *arrays[SCRATCH_ARRAYS];
    size_t room = array_room(w->longest_list), count = 0;
    for (size_t i = 0; i < SCRATCH_ARRAYS; i++)
        arrays[i] = (uint32_t *)scratch + i * room;
    const struct posting *postings =
        (struct posting *)buffer_data(&w->postings) + tile->first_posting;
    const struct group *groups = buffer_data(&w->groups);
    for (size_t i = 0, end = tile->posting_count; i < end; i++) {
        const struct group *ahead = &groups[postings[MIN(i + PREFETCH_PAIRS, end - 1)].group];
        bytes_prefetch(ahead->depth_bits, sizeof ahead->depth_bits, false);
        count = posting_expand(postings[i], &groups[postings[i].group], arrays, count);
    }
    sort_by_depth(arrays[DEPTH_BITS], count, arrays[ORDER], (real *)arrays[SORTED]);
    struct listing *sorted = (struct listing *)arrays[SORTED];
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        uint32_t place = arrays[ORDER][i];
        sorted[i] = (struct listing){arrays[GAUSSIANS][place], arrays[SLOTS][place]};
    }
    for (size_t i = 0; count && i < LISTINGS_AHEAD + LANES; i++)
        sorted[count + i] = sorted[count - 1];
    return sorted;
}
