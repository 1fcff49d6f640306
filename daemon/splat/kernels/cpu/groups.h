/* A group's boxes and depths, apart from the records, for the stages that need no more. Project
 * may set them on its way; otherwise the first stage that needs them copies them. */
#pragma once

#include "splat/kernels/cpu/cpu.h"

/* Only visible members are set. */
struct group {
    uint32_t starts[GROUP_GAUSSIANS], ends[GROUP_GAUSSIANS]; /* Pixels, as x | y << 16. */
    uint32_t depth_bits[GROUP_GAUSSIANS]; /* Positive floats sort as their bits do. */
    /* From bin. */
    _Alignas(64) uint16_t left; /* The tiles around all members, inclusive. */
    uint16_t top, right, bottom;
    uint32_t first_slot, pairs;
};

static inline bool groups_reserve(struct workspace *w, struct stream *stream, size_t gaussians,
                                  struct error *err)
{
    size_t bytes = block_count(gaussians) * BLOCK_GROUPS * sizeof(struct group);
    if (buffer_bytes(&w->groups) < bytes)
        w->filled_groups = 0;
    return buffer_reserve(&w->groups, w->account, stream, bytes, err);
}

/* From the fields of the records from `first` on. */
FORMULA void groups_store(struct group *groups, size_t first, real start, real end, real depth)
{
    struct group *g = &groups[first / GROUP_GAUSSIANS];
    uints_store(g->starts + first % GROUP_GAUSSIANS, (uints)start);
    uints_store(g->ends + first % GROUP_GAUSSIANS, (uints)end);
    uints_store(g->depth_bits + first % GROUP_GAUSSIANS, (uints)depth);
}

/* For groups_store. */
FORMULA void groups_prefetch(const struct group *groups, size_t first)
{
    const struct group *g = &groups[first / GROUP_GAUSSIANS];
    __builtin_prefetch(g->starts + first % GROUP_GAUSSIANS, 1);
    __builtin_prefetch(g->ends + first % GROUP_GAUSSIANS, 1);
    __builtin_prefetch(g->depth_bits + first % GROUP_GAUSSIANS, 1);
}

FORMULA void group_boxes_prefetch(const struct group *g)
{
    bytes_prefetch(g, offsetof(struct group, depth_bits), false);
}

/* Sets a group unless it is among the first `filled`, and asks for what the one `ahead` needs. */
FORMULA void group_fill(struct group *groups, size_t filled, const struct screen *screen,
                        size_t number, size_t ahead)
{
    const struct record *records = screen->records;
    if (number < filled) {
        group_boxes_prefetch(&groups[ahead]);
        return;
    }
    for (size_t at = 0; at < GROUP_GAUSSIANS; at += LANES) {
        size_t first = number * GROUP_GAUSSIANS + at, later = ahead * GROUP_GAUSSIANS + at;
        if (lanes_of(group_visibility(screen, ahead), at)) {
            bytes_prefetch(&records[later], LANES * sizeof *records, false);
            groups_prefetch(groups, later);
        }
        if (lanes_of(group_visibility(screen, number), at)) {
            real place[4], look[4];
            fields_load(&records[first].vy, sizeof *records, place);
            fields_load(records[first].rgb, sizeof *records, look);
            groups_store(groups, first, place[2], place[3], look[3]);
        }
    }
}

/* The members that meet `length` pixels from `first`, along the axis in the 16 bits at `shift`.
 * Those that are not visible may be among them. */
FORMULA uint64_t members_within(const struct group *g, int shift, int first, int length)
{
    uint64_t members = 0;
    for (size_t at = 0; at < GROUP_GAUSSIANS; at += LANES) {
        uints start = uints_load(g->starts + at), end = uints_load(g->ends + at);
        /* Both differences are negative within it. */
        ints inside = ((ints)(start >> shift & 0xffff) - (first + length)) &
                      (first - 1 - (ints)(end >> shift & 0xffff));
        members |= (uint64_t)mask_bits(inside) << at;
    }
    return members;
}
