/* Checkpoints of a splat job, and its memory. */
#include <stdlib.h>

#include "base/paths.h"
#include "client/ctl/demo/demo_scene.h"
#include "proto/json.h"
#include "splat/export/formats.h"
#include "splat/kernels/moments.h"
#include "splat/model_export.h"
#include "splat/state.h"
#include "tests/splat/job_rig.h"
#include "tests/splat/old_state.h"

static bool write_scene(struct test *t, int views)
{
    struct error err;
    return demo_scene_write(test_folder(t), 40, 30, views, &err);
}

/* Replaces *snapshot, which may be empty, with one of a later step. */
static bool advance(struct test *t, const char *asked, int64_t until, struct snapshot *snapshot)
{
    struct job_rig r;
    struct snapshot next = {0};
    bool ok = job_rig_open(t, &r, asked, 0, snapshot->count ? snapshot : NULL) &&
              job_rig_train(&r, until, &next);
    CHECK_THAT(t, ok, "%s", r.err.text);
    job_rig_close(&r);
    snapshot_close(snapshot);
    *snapshot = next;
    return ok;
}

static struct state_facts facts_of(const struct snapshot *snapshot)
{
    struct state state;
    struct error err;
    bool ok = state_open(snapshot, &state, &err);
    state_close(&state);
    return ok ? state.facts : (struct state_facts){0};
}

static void expect_same_bytes(struct test *t, const char *asked)
{
    struct snapshot whole = {0}, pieced = {0};
    bool ok = write_scene(t, 5) && advance(t, asked, INT64_MAX, &whole);
    int64_t steps = (int64_t)facts_of(&whole).step;
    for (int64_t step = 0; ok && step < steps;) {
        step += 1 + random_below(&t->random, (uint32_t)steps / 3);
        ok = advance(t, asked, step, &pieced);
    }
    ok = ok && whole.count == pieced.count;
    CHECK(t, ok && facts_of(&whole).generation > 1);
    for (size_t i = 0; ok && i < whole.count; i++) {
        const struct snapshot_array *a = &whole.arrays[i], *b = &pieced.arrays[i];
        if (strcmp(a->name, "facts") != 0) /* The loss shown follows the clock. */
            CHECK_THAT(t, a->bytes == b->bytes && memcmp(a->data, b->data, a->bytes) == 0,
                       "'%s' differs", a->name);
    }
    snapshot_close(&whole);
    snapshot_close(&pieced);
}

#define EARLY_GROWTH "\"steps\": 40, \"densify_from_iter\": 5, \"densification_interval\": 9"

TEST(the_default_recipe_resumes_to_the_same_bytes)
{
    expect_same_bytes(t, "{\"steps\": 60, \"sh_degree\": 2, \"max_gaussians\": 400,"
                         " \"exposure\": true, \"background\": \"random\"}");
}

TEST(classic_resumes_to_the_same_bytes)
{
    expect_same_bytes(t, "{\"strategy\": \"classic\", \"max_gaussians\": 300, " EARLY_GROWTH "}");
}

TEST(mcmc_resumes_to_the_same_bytes)
{
    expect_same_bytes(t, "{\"strategy\": \"mcmc\", \"max_gaussians\": 300, " EARLY_GROWTH "}");
}

/* Gives each moment an array of its own. */
static bool write_version_1(const struct snapshot *from, struct snapshot *to, struct error *err)
{
    for (const struct snapshot_array *a = from->arrays; a < from->arrays + from->count; a++) {
        bool colour = strcmp(a->name, "colour_moments") == 0;
        void *means, *variances;
        if (!colour && strcmp(a->name, "geometry_moments") != 0) {
            if (!snapshot_put(to, a->name, a->data, a->bytes, err))
                return false;
            continue;
        }
        if (!snapshot_add(to, colour ? "colour_mean" : "geometry_mean", a->bytes, &means, err) ||
            !snapshot_add(to, colour ? "colour_variance" : "geometry_variance", a->bytes,
                          &variances, err))
            return false;
        for (size_t i = 0; i < a->bytes / sizeof(float); i++)
            moments_unpack(((float *)a->data)[i], (float *)means + i, (float *)variances + i);
    }
    ((struct state_facts *)snapshot_find(to, "facts")->data)->version = 1;
    return true;
}

TEST(a_checkpoint_of_version_1_resumes_with_its_moments)
{
    const char *asked = "{\"steps\": 20, \"sh_degree\": 1, \"strategy\": \"classic\"}";
    struct snapshot current = {0}, third = {0}, old = {0};
    struct error err;
    bool ok = write_scene(t, 4) && advance(t, asked, 12, &third) && state_make_version_3(&third) &&
              write_version_1(&third, &old, &err) && advance(t, asked, 20, &current) &&
              advance(t, asked, 20, &old);
    snapshot_close(&third);
    CHECK(t, ok && old.count == current.count);
    for (size_t i = 0; ok && i < MODEL_ARRAYS; i++)
        CHECK_THAT(
            t,
            old.arrays[i].bytes == current.arrays[i].bytes &&
                memcmp(old.arrays[i].data, current.arrays[i].data, current.arrays[i].bytes) == 0,
            "'%s' differs", current.arrays[i].name);
    snapshot_close(&current);
    snapshot_close(&old);
}

/* Every strategy's model had all its moments then, as only the papers' have now. */
TEST(a_checkpoint_of_version_2_keeps_training_with_every_moment)
{
    const char *asked = "{\"steps\": 20, \"sh_degree\": 1}";
    struct snapshot s = {0}, fresh = {0};
    struct state state;
    struct error err;
    REQUIRE(t,
            write_scene(t, 4) && advance(t, asked, 20, &fresh) &&
                advance(t, "{\"steps\": 20, \"sh_degree\": 1, \"strategy\": \"classic\"}", 8, &s));
    CHECK(t, 4 * snapshot_find(&fresh, "colour_moments")->bytes ==
                 snapshot_find(&fresh, "colour")->bytes);
    REQUIRE(t, state_make_version_3(&s));
    struct snapshot_array *facts = (struct snapshot_array *)snapshot_find(&s, "facts");
    ((struct state_facts *)facts->data)->version = 2;
    facts->bytes = offsetof(struct state_facts, lean_harmonics);
    REQUIRE(t, advance(t, asked, 20, &s) && state_open(&s, &state, &err));
    size_t moved = 0;
    for (size_t i = 0; !state.model.lean_harmonics && i < state.model.count; i++)
        moved += state.model.arrays[ARRAY_COLOUR_MOMENTS][field_index(12, 11, i)] != 0;
    CHECK(t, state.facts.step == 20 && moved > state.model.count / 2);
    snapshot_close(&s);
    snapshot_close(&fresh);
}

static bool export_cloud(struct test *t, const struct snapshot *s, struct cloud *cloud)
{
    char path[PATH_MAX];
    struct error err;
    return model_export_snapshot(s, test_folder(t), &err) &&
           path_format(path, &err, "%s/model.ply", test_folder(t)) &&
           cloud_load(cloud, path, &(struct cloud_reading){0}, &err);
}

TEST(a_checkpoint_of_version_3_exports_the_same_model)
{
    struct snapshot s = {0};
    struct cloud current = {0}, old = {0};
    bool ok = write_scene(t, 4) && advance(t, "{\"steps\": 20, \"sh_degree\": 1}", 12, &s) &&
              export_cloud(t, &s, &current) && state_make_version_3(&s) &&
              export_cloud(t, &s, &old);
    CHECK(t, ok && old.count == current.count && old.count > BLOCK_GAUSSIANS &&
                 memcmp(old.rows, current.rows, old.count * cloud_row_bytes(1)) == 0);
    cloud_free(&current);
    cloud_free(&old);
    snapshot_close(&s);
}

TEST(only_a_large_model_is_saved_without_a_copy)
{
    static uint32_t sources[LARGE_MODEL_GAUSSIANS];
    struct job_rig r;
    struct snapshot copied = {0}, small = {.may_borrow = true}, large = {.may_borrow = true};
    REQUIRE(t, write_scene(t, 4));
    bool ok = job_rig_open(t, &r, "{\"steps\": 9, \"sh_degree\": 0}", 0, NULL) &&
              job_rig_train(&r, 2, &small);
    struct trainer *trainer = r.state;
    struct model_change change = {.sources = sources, .count = COUNT_OF(sources)};
    ok = ok && model_rebuild(&trainer->model, &change, &r.err) &&
         model_clamp(&trainer->model, ARRAY_COLOUR, 1, 7, 7, &r.err) && /* Still on its way. */
         state_save(trainer, &large, &r.err);
    CHECK_THAT(t, ok, "%s", r.err.text);
    CHECK(t, !snapshot_has_borrowed(&small) && snapshot_has_borrowed(&large));
    CHECK(t, ok && ((float *)snapshot_find(&large, "colour")
                        ->data)[field_index(3, 1, change.count - 1)] == 7);
    CHECK(t, ok && state_save(trainer, &copied, &r.err) && !snapshot_has_borrowed(&copied));
    for (size_t i = 0; ok && i < MODEL_ARRAYS; i++)
        CHECK(t,
              large.arrays[i].bytes == copied.arrays[i].bytes &&
                  memcmp(large.arrays[i].data, copied.arrays[i].data, large.arrays[i].bytes) == 0);
    snapshot_close(&copied);
    snapshot_close(&small);
    snapshot_close(&large);
    job_rig_close(&r);
}

TEST(more_steps_keep_the_bands_that_were_in_use)
{
    struct snapshot s = {0};
    bool ok = write_scene(t, 4) && advance(t, "{\"steps\": 20, \"sh_degree\": 2}", 20, &s) &&
              advance(t, "{\"steps\": 400, \"sh_degree\": 2}", 22, &s);
    struct state_facts facts = facts_of(&s);
    CHECK(t, ok && facts.step == 22 && facts.progress == 22.0 / 400);
    CHECK(t, facts.sh_degree_in_use == 2);
    snapshot_close(&s);
}

TEST(a_timed_job_keeps_the_time_that_it_had_left)
{
    struct snapshot s = {0};
    REQUIRE(t, write_scene(t, 4) && advance(t, "{\"time_limit\": 100000}", 3, &s));
    struct state_facts *stored = snapshot_find(&s, "facts")->data;
    stored->seconds_left = 25000;
    CHECK(t, advance(t, "{\"time_limit\": 100000}", 4, &s));
    CHECK(t, facts_of(&s).progress > 0.74 && facts_of(&s).progress < 0.8);
    stored = snapshot_find(&s, "facts")->data;
    stored->time_limit = 0; /* As before that fact was stored. */
    CHECK(t, advance(t, "{\"time_limit\": 100000}", 5, &s) && facts_of(&s).seconds_left < 25000);
    snapshot_close(&s);
}

/* The guess depends on the cores and on the release, and the recipe is laid out by it. */
TEST(a_timed_job_keeps_the_steps_that_were_guessed_for_it)
{
    struct snapshot s = {0};
    REQUIRE(t, write_scene(t, 4) && advance(t, "{\"time_limit\": 100000}", 3, &s));
    struct state_facts *stored = snapshot_find(&s, "facts")->data;
    stored->planned_steps = 700;
    CHECK(t, advance(t, "{\"time_limit\": 100000}", 4, &s) && facts_of(&s).planned_steps == 700);
    CHECK(t, advance(t, "{\"time_limit\": 90000}", 5, &s) && facts_of(&s).planned_steps > 700);
    snapshot_close(&s);
}

TEST(a_new_time_limit_counts_from_the_resume)
{
    const struct {
        const char *before, *after;
        int64_t steps;
    } cases[] = {
        {"{\"steps\": 20}", "{\"steps\": 20, \"time_limit\": 9000}", 20},
        {"{\"steps\": 6}", "{\"steps\": 15, \"time_limit\": 9000}", 15},
        {"{\"steps\": 20, \"time_limit\": 90000}", "{\"steps\": 20, \"time_limit\": 9000}", 20},
        {"{\"steps\": 20, \"time_limit\": 1}", "{\"steps\": 20, \"time_limit\": 9000}", 20},
        {"{\"steps\": 6, \"time_limit\": 9000}", "{\"steps\": 15, \"time_limit\": 9000}", 15},
    };
    REQUIRE(t, write_scene(t, 4));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct snapshot s = {0};
        bool ok = advance(t, cases[i].before, 6, &s) && advance(t, cases[i].after, INT64_MAX, &s);
        struct state_facts facts = facts_of(&s);
        CHECK_THAT(t, ok && facts.step == (double)cases[i].steps, "case %zu", i);
        CHECK_THAT(t, facts.seconds_left > 4500 && facts.seconds_left < 9000, "case %zu", i);
        snapshot_close(&s);
    }
}

TEST(a_changed_scene_is_not_resumed)
{
    struct snapshot s = {0};
    struct job_rig r;
    REQUIRE(t, write_scene(t, 4) && advance(t, "{\"steps\": 9}", 3, &s) && write_scene(t, 5));
    CHECK(t, !job_rig_open(t, &r, "{\"steps\": 9}", 0, &s) && strstr(r.err.text, "has changed"));
    job_rig_close(&r);
    snapshot_close(&s);
}

TEST(absurd_facts_and_short_arrays_are_refused)
{
    struct snapshot s = {0};
    struct state state;
    struct error err;
    REQUIRE(t, write_scene(t, 4) && advance(t, "{\"steps\": 9}", 3, &s));
    struct state_facts *facts = snapshot_find(&s, "facts")->data, sound = *facts;
    facts->count += 1000;
    CHECK(t, !state_open(&s, &state, &err) && strstr(err.text, "'geometry' has"));
    facts->count = NAN;
    CHECK(t, !state_open(&s, &state, &err));
    *facts = sound;
    facts->version++;
    CHECK(t, !state_open(&s, &state, &err) && strstr(err.text, "later version"));
    snapshot_close(&s);
}

TEST(gaussians_that_turned_nan_spoil_no_others_and_are_not_exported)
{
    const char *asked = "{\"strategy\": \"classic\", \"steps\": 12}";
    struct snapshot s = {0}, end = {0};
    struct job_rig r;
    REQUIRE(t, write_scene(t, 4) && advance(t, asked, 3, &s));
    float *geometry = snapshot_find(&s, "geometry")->data;
    for (size_t field = 0; field < GEOMETRY_FIELDS; field++)
        geometry[field_index(GEOMETRY_FIELDS, field, field)] = NAN;
    cJSON *report = cJSON_CreateObject();
    char path[PATH_MAX];
    struct cloud cloud = {0};
    struct cloud_reading reading = {0};
    bool ok = job_rig_open(t, &r, asked, 0, &s) && job_rig_train(&r, INT64_MAX, &end) &&
              splat_job_kind.export(r.state, test_folder(t), report, &r.err) &&
              path_format(path, &r.err, "%s/model.ply", test_folder(t)) &&
              cloud_load(&cloud, path, &reading, &r.err);
    CHECK_THAT(t, ok, "%s", r.err.text);
    CHECK(t, cloud.count > 0 && reading.dropped == 0);
    CHECK(t, json_number(report, "non_finite_gaussians") == GEOMETRY_FIELDS);
    cloud_free(&cloud);
    cJSON_Delete(report);
    job_rig_close(&r);
    snapshot_close(&s);
    snapshot_close(&end);
}

TEST(growth_stops_at_what_fits_with_a_warning)
{
    const char *greedy = "{\"strategy\": \"classic\", \"steps\": 24, \"densify_from_iter\": 0,"
                         " \"densification_interval\": 3, \"densify_grad_threshold\": 1e-12}";
    const size_t limit = 6 << 20;
    struct snapshot s = {0};
    struct job_rig r;
    REQUIRE(t, write_scene(t, 4));
    CHECK_THAT(t, job_rig_open(t, &r, greedy, limit, NULL) && job_rig_train(&r, 24, &s), "%s",
               r.err.text);
    CHECK_THAT(t, strstr(r.warnings, "all that fits"), "%s", r.warnings);
    CHECK(t, account_peak_bytes(r.devices.accounts[0]) > limit / 2);
    job_rig_close(&r);
    snapshot_close(&s);
}

TEST(a_job_that_cannot_fit_is_refused_with_a_count_that_does)
{
    struct job_rig r;
    struct memory_plan plan;
    REQUIRE(t, write_scene(t, 12));
    CHECK(t, job_rig_open(t, &r, "{\"strategy\": \"classic\"}", 0, NULL));
    struct device_offer offer = {DEVICE_CPU, 1, SIZE_MAX};
    CHECK(t, splat_job_kind.plan(&r.host, &offer, &plan, &r.err));
    offer.limit_bytes = plan.least_bytes - 1;
    CHECK(t, !splat_job_kind.plan(&r.host, &offer, &plan, &r.err) && r.err.code == ERR_MEMORY);
    const char *advice = strstr(r.err.text, "--max-gaussians ");
    r.options.max_gaussians = advice ? strtol(advice + strlen("--max-gaussians "), NULL, 10) : 0;
    CHECK_THAT(t, advice && splat_job_kind.plan(&r.host, &offer, &plan, &r.err), "%s", r.err.text);
    job_rig_close(&r);
}
