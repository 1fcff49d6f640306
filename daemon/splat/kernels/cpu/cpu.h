/* What the CPU stages share. Every file that includes this is built once for each variant, and
 * VARIANT is that variant's name. */
#pragma once

#include "runtime/team.h"
#include "splat/kernels/buffer.h"
#include "splat/kernels/cpu/simd.h"
#include "splat/kernels/kernels.h"

/* Gives a function the variant's name at link level only, so that grep still finds it. */
#define QUOTE_TOKENS(tokens) #tokens
#define QUOTE(tokens) QUOTE_TOKENS(tokens)
#define VARIANT_SYMBOL(name) __asm__(#name "_" QUOTE(VARIANT))
#define PER_VARIANT(name) name VARIANT_SYMBOL(name)

/* For a hot loop, which would spill its values if it were inlined. */
#define OWN_REGISTERS __attribute__((noinline)) static

kernel PER_VARIANT(cpu_project);
kernel PER_VARIANT(cpu_bin);
kernel PER_VARIANT(cpu_blend);
kernel PER_VARIANT(cpu_blend_backward);
kernel PER_VARIANT(cpu_loss);
kernel PER_VARIANT(cpu_update);
kernel PER_VARIANT(cpu_expose);
kernel PER_VARIANT(cpu_expose_backward);
kernel PER_VARIANT(cpu_gather);
kernel PER_VARIANT(cpu_edit);
kernel PER_VARIANT(cpu_clamp);
kernel PER_VARIANT(cpu_survey);
kernel PER_VARIANT(cpu_deal);
kernel PER_VARIANT(cpu_collect);
kernel PER_VARIANT(cpu_accumulate);

/* A group is the Gaussians of one word of visibility. */
enum {
    BLOCK_VECTORS = BLOCK_GAUSSIANS / LANES,
    GROUP_GAUSSIANS = 64,
    BLOCK_GROUPS = BLOCK_GAUSSIANS / GROUP_GAUSSIANS,
};

/* A run of blocks that one task bins. */
struct chunk {
    size_t first_block, end_block;
    size_t first_slot;
    size_t visible, touched; /* From update, for work_done. */
};

enum { MAX_CHUNKS = 256, RUNS_PER_THREAD = 16 };

struct workspace {
    struct account *account;
    struct buffer tiles;   /* [tile] struct tile */
    struct buffer order;   /* [tile] uint32_t: the longest lists first, in each thread's slice */
    struct buffer cursors; /* [chunk][tile] */
    struct buffer groups, postings, pairs;
    struct buffer slots;            /* [pair] struct record_gradient; see slots.h */
    struct buffer scratch;          /* For any one stage. */
    struct buffer tallies, origins; /* From survey to collect. */
    struct chunk chunks[MAX_CHUNKS];
    size_t threads, chunk_count, pair_count, longest_list;
    unsigned tiles_across, tiles_down;
    uint32_t stamp;
    size_t filled_groups;       /* The leading ones that are set for the next survey or bin. */
    bool slots_are_uncollected; /* Then update adds them up, and the screen has no gradients. */
    struct work_done done;
    unsigned tile_shift; /* A tile is 1 << tile_shift pixels high. */
};

FORMULA size_t block_count(size_t gaussians) { return DIV_UP(gaussians, BLOCK_GAUSSIANS); }

FORMULA uint64_t group_visibility(const struct screen *screen, size_t group)
{
    return screen->visible[group / BLOCK_GROUPS].words[group % BLOCK_GROUPS];
}

/* The first group from `group` on that has a visible member, or `end`. */
FORMULA size_t next_visible_group(const struct screen *screen, size_t group, size_t end)
{
    while (group < end && !group_visibility(screen, group))
        group++;
    return group;
}

/* The bits of the vector that starts at a group's member. */
FORMULA unsigned lanes_of(uint64_t members, size_t first)
{
    return (unsigned)(members >> first) & ((1u << LANES) - 1);
}

FORMULA void bytes_prefetch(const void *first, size_t bytes, bool to_write)
{
    for (size_t at = 0; at < bytes; at += 64) {
        if (to_write)
            __builtin_prefetch((const char *)first + at, 1);
        else
            __builtin_prefetch((const char *)first + at);
    }
}

/* `vector` points to the first field of LANES Gaussians. */
FORMULA real field_load(const float *vector, int field)
{
    return real_load(vector + (size_t)field * BUNDLE_GAUSSIANS);
}

FORMULA void field_store(float *vector, int field, real value)
{
    real_store(vector + (size_t)field * BUNDLE_GAUSSIANS, value);
}

/* Before it is clamped. */
FORMULA real channel_of(const float *colour, int channel, const real *basis, int degree)
{
    real sum = real_all(0.5f);
    for (int k = 0; k < sh_coefficients(degree); k++)
        sum = real_fma(basis[k], field_load(colour, 3 * k + channel), sum);
    return sum;
}

/* One vector's arithmetic is shorter than a miss. */
enum { VECTORS_AHEAD = 32 / LANES };

/* The hardware's prefetcher cannot know which vectors are skipped. */
FORMULA void field_prefetch(const float *vector, int field)
{
    __builtin_prefetch(vector + (size_t)field * BUNDLE_GAUSSIANS);
}

/* The stages over Gaussians cut them alike, so that a run stays with one core. */
static inline size_t run_count(size_t gaussians, const struct team *team)
{
    size_t threads = team_size(team), each = CLAMP(MAX_CHUNKS / threads, 1, RUNS_PER_THREAD);
    return MIN(block_count(gaussians), MIN(threads * each, MAX_CHUNKS));
}

/* A view sees a few neighbourhoods of the Morton order, so each thread's runs lie all over it. */
static inline size_t run_of_task(size_t task, size_t runs, size_t threads)
{
    return runs % threads ? task : task % (runs / threads) * threads + task / (runs / threads);
}

static inline struct chunk run_blocks(size_t run, size_t runs, size_t gaussians)
{
    size_t blocks = block_count(gaussians);
    return (struct chunk){.first_block = blocks * run / runs,
                          .end_block = blocks * (run + 1) / runs};
}

static inline struct chunk task_blocks(size_t task, size_t gaussians, const struct team *team)
{
    size_t runs = run_count(gaussians, team);
    return run_blocks(run_of_task(task, runs, team_size(team)), runs, gaussians);
}

static inline size_t chunk_of_task(const struct workspace *w, size_t task)
{
    return run_of_task(task, w->chunk_count, w->threads);
}
