/* Records on their way to other devices, and gradients on their way back. A span's records are in
 * no fixed order, so deal notes where each came from. */
#include "splat/kernels/cuda/stages.cuh"

#include "splat/kernels/share.h"

constexpr int THREADS = 256, SURVEY_ROUNDS = 16;
constexpr int TALLY_FIELDS = sizeof(band_tally) / sizeof(uint32_t);

namespace
{

struct dealing {
    deal_args args;
    uint32_t *filled;  /* [MAX_SPANS] */
    uint32_t *origins; /* The Gaussian at each place, one span after another. */
    size_t total;
};

} // namespace

/* Neighbouring Gaussians hit the same few bands, so a block counts in shared memory first. */
static __global__ void __launch_bounds__(THREADS) survey(survey_args a)
{
    __shared__ band_tally tallies[MAX_BANDS + 1];
    uint32_t *own = reinterpret_cast<uint32_t *>(tallies);
    unsigned words = (a.bands + 1) * TALLY_FIELDS;
    for (unsigned i = threadIdx.x; i < words; i += THREADS)
        own[i] = 0;
    __syncthreads();
    for (int round = 0; round < SURVEY_ROUNDS; round++) {
        size_t gaussian = ((size_t)blockIdx.x * SURVEY_ROUNDS + round) * THREADS + threadIdx.x;
        if (gaussian >= a.screen.count || !is_visible(a.screen, gaussian))
            continue;
        record r = record_load(a.screen.records + gaussian);
        band_tally *first = &tallies[r.top >> a.band_shift];
        band_tally *after = &tallies[(r.bottom >> a.band_shift) + 1];
        atomicAdd(&first->starts, 1u);
        atomicAdd(&first->cells, (uint32_t)CELLS_ACROSS(r.left, r.right));
        atomicAdd(&after->ends, 1u);
        atomicSub(&after->cells, (uint32_t)CELLS_ACROSS(r.left, r.right));
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < words; i += THREADS)
        if (own[i])
            atomicAdd(reinterpret_cast<uint32_t *>(a.tallies) + i, own[i]);
}

bool cuda_survey(struct stream *stream, const void *args, struct error *err)
{
    const survey_args &a = *static_cast<const survey_args *>(args);
    return stream_zero(stream, a.tallies, (a.bands + 1) * sizeof *a.tallies, err) &&
           launch(stream, "survey", survey, grid_over(a.screen.count, SURVEY_ROUNDS * THREADS),
                  THREADS, a, err);
}

/* A warp takes its places in a span with one atomic instruction. */
static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) deal(dealing d)
{
    size_t gaussian = thread_index();
    const screen &own = d.args.surveyed.screen;
    bool shows = gaussian < own.count && is_visible(own, gaussian);
    /* Not record_load, which is for memory that the kernel leaves alone. */
    record r = shows ? own.records[gaussian] : record{};
    bool kept = shows && MAX((int)r.top, d.args.own_top) <= MIN((int)r.bottom, d.args.own_end - 1);
    bool arrives = gaussian >= first_arrival(own.count) && gaussian < d.args.blended.count;
    uint32_t blended = __ballot_sync(ALL_LANES, kept || arrives);
    if (lane_index() == 0)
        visible_word(d.args.blended, gaussian) = blended;
    if (!__any_sync(ALL_LANES, shows))
        return;
    if (kept)
        record_store(own.records + gaussian, record_within(r, d.args.own_top, d.args.own_end));
    uint32_t *origins = d.origins;
    for (unsigned i = 0; i < d.args.span_count; origins += d.args.spans[i++].count) {
        int top = d.args.spans[i].top, end = d.args.spans[i].end;
        bool meets = shows && r.top < end && r.bottom >= top;
        uint32_t lanes = __ballot_sync(ALL_LANES, meets), first = 0;
        if (!lanes)
            continue;
        if (lane_index() == 0)
            first = atomicAdd(d.filled + i, (uint32_t)__popc(lanes));
        uint32_t place =
            __shfl_sync(ALL_LANES, first, 0) + __popc(lanes & ((1u << lane_index()) - 1));
        if (meets) {
            record_store(d.args.spans[i].records + place, record_within(r, top, end));
            origins[place] = (uint32_t)gaussian;
        }
    }
}

static dealing dealing_of(const deal_args &a)
{
    uint32_t *words = static_cast<uint32_t *>(buffer_data(&a.surveyed.workspace->origins));
    return {a, words, words + MAX_SPANS, dealt_count(&a)};
}

bool cuda_deal(struct stream *stream, const void *args, struct error *err)
{
    const deal_args &a = *static_cast<const deal_args *>(args);
    workspace *w = a.surveyed.workspace;
    return buffer_reserve(&w->origins, w->account, stream,
                          (MAX_SPANS + dealt_count(&a)) * sizeof(uint32_t), err) &&
           stream_zero(stream, buffer_data(&w->origins), MAX_SPANS * sizeof(uint32_t), err) &&
           launch(stream, "deal", deal, grid_over(a.blended.count, BLOCK_GAUSSIANS),
                  BLOCK_GAUSSIANS, dealing_of(a), err);
}

/* Blend_backward has set only the gradients of the records that it had. */
static __global__ void __launch_bounds__(THREADS) clear_others(dealing d)
{
    size_t gaussian = thread_index();
    const screen &own = d.args.surveyed.screen;
    if (gaussian < own.count && is_visible(own, gaussian) && !is_visible(d.args.blended, gaussian))
        own.gradients[gaussian] = record_gradient{};
}

/* A thread a float, so that a warp's atomics are next to each other. `touched` adds up as a float,
 * as it does in blend_backward. */
static __global__ void __launch_bounds__(THREADS) collect(dealing d)
{
    constexpr unsigned FLOATS = sizeof(record_gradient) / sizeof(float);
    size_t item = thread_index() / FLOATS, place = item;
    unsigned field = thread_index() % FLOATS, i = 0;
    if (item >= d.total)
        return;
    for (; place >= d.args.spans[i].count; i++)
        place -= d.args.spans[i].count;
    float value = reinterpret_cast<const float *>(d.args.spans[i].gradients + place)[field];
    record_gradient *sum = d.args.surveyed.screen.gradients + d.origins[item];
    if (value != 0)
        atomicAdd(reinterpret_cast<float *>(sum) + field, value);
}

bool cuda_collect(struct stream *stream, const void *args, struct error *err)
{
    dealing d = dealing_of(*static_cast<const deal_args *>(args));
    const screen &own = d.args.surveyed.screen;
    size_t floats = d.total * sizeof(record_gradient) / sizeof(float);
    return launch(stream, "clear_others", clear_others, grid_over(own.count, THREADS), THREADS, d,
                  err) &&
           launch(stream, "collect", collect, grid_over(floats, THREADS), THREADS, d, err);
}

static __global__ void __launch_bounds__(BLOCK_GAUSSIANS) accumulate(accumulate_args a)
{
    a.to[thread_index()] += a.from[thread_index()];
}

bool cuda_accumulate(struct stream *stream, const void *args, struct error *err)
{
    const accumulate_args &a = *static_cast<const accumulate_args *>(args);
    return launch(stream, "accumulate", accumulate, grid_over(a.count, BLOCK_GAUSSIANS),
                  BLOCK_GAUSSIANS, a, err);
}
