/* How training steps size their lists of pairs on a GPU: when they wait, allocate and skip. */
#include <math.h>
#include <string.h>

#include "splat/pipeline.h"
#include "splat/start.h"
#include "tests/runtime/station.h"

/* From afar each Gaussian meets a few tiles. From nearby each meets all 48, which overflows the
 * room that the far view leaves. */
enum { GAUSSIANS = 2000, WIDTH = 128, HEIGHT = 96, STEADY_STEPS = 5 };
#define AFAR 40.0f
#define NEARBY 0.5f

struct studio {
    struct station station;
    struct crew crew;
    struct model model;
    struct pipeline pipeline;
    struct block *photo, *exposure;
    struct error err;
};

static bool add_zeros(struct studio *s, size_t bytes, struct block **out)
{
    return block_alloc(s->crew.sites->account, s->crew.sites->stream, bytes, out, &s->err) &&
           site_zero(s->crew.sites, block_data(*out), bytes, s->pipeline.image_variable, &s->err);
}

static bool studio_open(struct test *t, struct studio *s)
{
    float positions[GAUSSIANS][3], colours[GAUSSIANS][3], sizes[GAUSSIANS];
    for (int i = 0; i < GAUSSIANS; i++) {
        for (int j = 0; j < 3; j++) {
            positions[i][j] = 0.1f * (float)random_unit(&t->random);
            colours[i][j] = (float)random_unit(&t->random);
        }
        sizes[i] = 0.4f;
    }
    struct start start = {.seeds = {GAUSSIANS, positions, colours, sizes, .opacity = 0.9f},
                          .count = GAUSSIANS};
    struct model_arrays host;
    *s = (struct studio){0};
    bool ok = start_lay_out(&start, 0, &host, &s->err) &&
              station_open(&s->station, (struct device_settings){.names = "cuda:0"}, &s->err) &&
              crew_open(&s->crew, &s->station.devices, PARALLEL_SHARD, &s->err) &&
              model_open(&s->model, &s->crew, &host, &s->err) &&
              pipeline_open(&s->pipeline, s->crew.sites, &s->err) &&
              add_zeros(s, 3 * WIDTH * HEIGHT + PHOTO_PADDING_BYTES, &s->photo) &&
              add_zeros(s, sizeof(struct exposure), &s->exposure);
    host_model_free(&host);
    return ok;
}

static void in_studio(struct test *t, bool (*body)(struct test *t, struct studio *s))
{
    struct studio s;
    bool ok = studio_open(t, &s) && body(t, &s);
    CHECK_THAT(t, ok, "%s", s.err.text);
    station_stop(&s.station);
    block_free(s.photo, s.crew.sites->stream);
    block_free(s.exposure, s.crew.sites->stream);
    pipeline_close(&s.pipeline);
    model_close(&s.model);
    station_close(t, &s.station);
}

#define STUDIO_TEST(id)                                                                            \
    static bool id##_body(struct test *t, struct studio *s);                                       \
    TEST(id) { in_studio(t, id##_body); }                                                          \
    static bool id##_body(struct test *t, struct studio *s)

/* Of a black photograph. */
static struct shot shot_from(const struct studio *s, float distance, int stride)
{
    int width = WIDTH / stride, height = HEIGHT / stride;
    float focal = 100.0f / (float)stride;
    return (struct shot){.camera = {.rotation = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}},
                                    .translation = {0, 0, distance},
                                    .centre = {0, 0, -distance},
                                    .fx = focal,
                                    .fy = focal,
                                    .cx = 0.45f * (float)width,
                                    .cy = 0.45f * (float)height,
                                    .width = width,
                                    .height = height,
                                    .near = 0.2f,
                                    .dilation = 0.3f,
                                    .covered_dilation = 0.3f},
                         .target = {block_data(s->photo), WIDTH, HEIGHT, 3, stride, .box = 1},
                         .min_transmittance = 1e-4f};
}

/* Dense Adam would move every Gaussian even with no gradient. */
static bool step(struct studio *s, uint32_t view_number, float distance, int stride)
{
    struct shot shot = shot_from(s, distance, stride);
    struct lesson lesson = {
        .absolute_weight = 0.8f,
        .ssim_weight = 0.2f,
        .optimiser = {.rates.colour = 1e-3f, .beta1 = 0.9f, .beta2 = 0.99f, .dense_step = 1},
        .statistics = true,
        .exposure = block_data(s->exposure),
        .exposure_rate = 1e-3f,
        .view_number = view_number};
    return pipeline_train(&s->pipeline, &s->model, &shot, &lesson, &s->err);
}

struct model_copy {
    uint64_t model_digest;
    struct exposure exposure;
    struct loss_terms terms;
    size_t skipped;
};

static bool copy_model(struct studio *s, struct model_copy *out)
{
    *out = (struct model_copy){0};
    for (int array = 0; array < MODEL_ARRAYS; array++) {
        float *host;
        bool ok = model_download(&s->model, array, &host, &s->err);
        for (size_t i = 0; ok && i < block_bytes(s->model.parts->arrays[array]); i++)
            out->model_digest = out->model_digest * 1000003 + ((const uint8_t *)host)[i];
        free(host);
        if (!ok)
            return false;
    }
    struct variable *image = s->pipeline.image_variable;
    return site_download(s->crew.sites, &out->exposure, block_data(s->exposure),
                         sizeof out->exposure, image, &s->err) &&
           site_download(s->crew.sites, &out->terms, buffer_data(&s->pipeline.terms),
                         sizeof out->terms, image, &s->err) &&
           pipeline_count_skipped(&s->pipeline, &out->skipped, &s->err);
}

STUDIO_TEST(an_overflow_skips_one_step_and_the_next_has_room)
{
    struct model_copy before, skipped, after;
    if (!step(s, 1, AFAR, 1) || !copy_model(s, &before) || !step(s, 1, NEARBY, 1) ||
        !copy_model(s, &skipped) || !step(s, 1, NEARBY, 1) || !copy_model(s, &after))
        return false;
    CHECK(t, before.skipped == 0 && skipped.skipped == 1 && after.skipped == 1);
    CHECK(t, skipped.model_digest == before.model_digest);
    CHECK(t, skipped.exposure.updates == 1 &&
                 skipped.exposure.change[0][0] == before.exposure.change[0][0]);
    CHECK(t, skipped.terms.absolute == before.terms.absolute);
    CHECK(t, after.model_digest != before.model_digest && after.exposure.updates == 2);
    CHECK(t, after.terms.absolute > 0.2 && before.terms.absolute < 0.05);
    return true;
}

static bool expect_two_whole_steps(struct test *t, struct studio *s)
{
    struct model_copy after;
    if (!copy_model(s, &after))
        return false;
    CHECK(t, after.skipped == 0 && after.exposure.updates == 2 && after.terms.absolute > 0.2);
    return true;
}

STUDIO_TEST(a_first_visit_to_a_view_is_never_skipped)
{
    return step(s, 1, AFAR, 1) && step(s, 2, NEARBY, 1) && expect_two_whole_steps(t, s);
}

STUDIO_TEST(a_view_at_a_new_size_is_never_skipped)
{
    return step(s, 1, AFAR, 2) && step(s, 1, NEARBY, 1) && expect_two_whole_steps(t, s);
}

STUDIO_TEST(the_first_step_of_a_rebuilt_model_is_never_skipped)
{
    uint32_t sources[GAUSSIANS];
    for (uint32_t i = 0; i < GAUSSIANS; i++)
        sources[i] = i;
    struct model_change same = {.sources = sources, .count = GAUSSIANS};
    return step(s, 1, AFAR, 1) && model_rebuild(&s->model, &same, &s->err) &&
           step(s, 1, NEARBY, 1) && expect_two_whole_steps(t, s);
}

STUDIO_TEST(a_scored_render_is_whole_even_after_an_overflow)
{
    struct shot shot = shot_from(s, NEARBY, 1);
    struct loss_terms terms;
    struct model_copy after;
    if (!step(s, 1, AFAR, 1) || !step(s, 1, NEARBY, 1) ||
        !pipeline_score(&s->pipeline, &s->model, &shot, &terms, &s->err) || !copy_model(s, &after))
        return false;
    CHECK(t, after.skipped == 1 && terms.absolute > 0.2);
    return true;
}

struct tally {
    struct cudasim_counts counts;
    size_t used_bytes;
};

struct tallying {
    struct account *account;
    struct tally *out;
};

static bool run_tally(struct stream *stream, const void *args, struct error *err)
{
    (void)stream, (void)err;
    const struct tallying *a = args;
    *a->out = (struct tally){cudasim_counts(), account_used_bytes(a->account)};
    return true;
}

/* As an op, it sees what the steps before it have issued, and waits for none of that. */
static bool push_tally(struct studio *s, struct tally *out)
{
    struct tallying args = {s->crew.sites->account, out};
    return site_push(s->crew.sites, "tally", run_tally, &args, sizeof args,
                     (struct access){.writes = {s->model.parts->variable}}, &s->err);
}

STUDIO_TEST(a_steady_step_neither_allocates_nor_waits)
{
    struct tally first, last;
    bool ok = step(s, 1, AFAR, 2) && step(s, 2, 0.9f * AFAR, 2) && push_tally(s, &first);
    for (int i = 0; ok && i < STEADY_STEPS; i++)
        ok = step(s, 1 + i % 2, AFAR, 2);
    if (!ok || !push_tally(s, &last) || !scope_wait(s->crew.sites->scope, &s->err))
        return false;
    CHECK(t, last.counts.waits == first.counts.waits);
    CHECK(t, last.counts.allocations == first.counts.allocations);
    CHECK(t, last.used_bytes == first.used_bytes);
    /* docs/performance.md gives this number, less the exposure's three. */
    long launches = last.counts.launches - first.counts.launches;
    CHECK_THAT(t, launches == 18 * STEADY_STEPS, "%ld launches", launches);
    return true;
}
