#include "tests/splat/tagged.h"

#include <stdlib.h>
#include <string.h>

enum { SH_DEGREE = 1, COLOUR_FIELDS = 12, TAGS_PER_GAUSSIAN = 16 * MODEL_ARRAYS };

static const struct model_arrays shape = {.colour_fields = COLOUR_FIELDS};

static float tag_of(size_t origin, int array, size_t field)
{
    return (float)(1 + origin * TAGS_PER_GAUSSIAN + 16 * (size_t)array + field);
}

struct tagged *tagged_open(struct test *t)
{
    struct tagged *m = calloc(1, sizeof *m);
    struct error err;
    if (!m || !judge_open(t, &m->judge, NULL, 2))
        abort();
    m->devices = (struct job_devices){.devices = {m->judge.subject.device}, .count = 1};
    if (!scope_open(m->judge.subject.engine, &m->devices.scope, &err) ||
        !account_open(m->judge.subject.device, &m->devices.accounts[0], &err) ||
        !crew_open(&m->crew, &m->devices, PARALLEL_SHARD, &err))
        abort();
    m->dataset = (struct dataset){.extent = 10, .depth = 10, .train_count = 1};
    m->options =
        (struct splat_options){.steps = 30000, .max_gaussians = TAGGED_MAX, .sh_degree = 3};
    m->run = (struct run){.dataset = &m->dataset, .options = &m->options};
    return m;
}

void tagged_close(struct tagged *m)
{
    scope_close(m->devices.scope);
    model_close(&m->model);
    account_close(m->devices.accounts[0]);
    judge_close(&m->judge);
    free(m);
}

struct tagged_gaussian *tagged_add(struct tagged *m, float scale, float opacity, float gradient)
{
    float n = (float)m->count, log_scale = logf(scale);
    struct geometry geometry = {{sinf(n), cosf(3 * n), sinf(7 * n)},
                                {log_scale, log_scale, log_scale},
                                {1, 0, 0, 0},
                                logf(opacity / (1 - opacity))};
    m->gaussians[m->count] =
        (struct tagged_gaussian){.geometry = geometry, .views = 8, .gradient = 8 * gradient};
    return &m->gaussians[m->count++];
}

static float value_of(const struct tagged *m, size_t i, int array, size_t field)
{
    const struct tagged_gaussian *g = &m->gaussians[i];
    float geometry[GEOMETRY_FIELDS];
    memcpy(geometry, &g->geometry, sizeof geometry);
    if (array == ARRAY_GEOMETRY)
        return geometry[field];
    if (array == ARRAY_STATISTICS && (field == STATISTIC_VIEWS || field == STATISTIC_GRADIENT))
        return field == STATISTIC_VIEWS ? g->views : g->gradient;
    return tag_of(i, array, field);
}

bool tagged_upload(struct test *t, struct tagged *m)
{
    size_t slots = ROUND_UP(m->count + 1, BLOCK_GAUSSIANS);
    float *host = calloc(slots, COLOUR_FIELDS * sizeof *host);
    struct model_arrays blank = {.count = m->count, .colour_fields = COLOUR_FIELDS};
    struct error err = {.text = "no memory"};
    model_close(&m->model);
    bool ok = host && model_open(&m->model, &m->crew, &blank, &err);
    for (int a = 0; ok && a < MODEL_ARRAYS; a++) {
        size_t fields = array_fields(&shape, a);
        for (size_t i = 0; i < slots; i++)
            for (size_t f = 0; f < fields; f++)
                host[field_index(fields, f, i)] = i < m->count ? value_of(m, i, a, f) : 0;
        ok = site_upload(m->crew.sites, block_data(m->model.parts->arrays[a]), host,
                         block_bytes(m->model.parts->arrays[a]), m->model.parts->variable, &err);
    }
    free(host);
    CHECK_THAT(t, ok, "%s", err.text);
    return ok;
}

static void check_tags(struct test *t, float *const arrays[MODEL_ARRAYS], size_t i,
                       const struct tagged_gaussian *g)
{
    for (int a = ARRAY_GEOMETRY + 1; a < ARRAY_STATISTICS; a++) {
        size_t fields = array_fields(&shape, a);
        for (size_t f = 0; f < fields; f++) {
            bool zero = (g->fresh && a != ARRAY_COLOUR) ||
                        (g->opacity_restarted && a < ARRAY_COLOUR && f == FIELD_OPACITY_LOGIT);
            CHECK_THAT(t,
                       arrays[a][field_index(fields, f, i)] == (zero ? 0 : tag_of(g->origin, a, f)),
                       "field %zu of array %d is out of step in Gaussian %zu", f, a, i);
        }
    }
    CHECK(t, arrays[ARRAY_STATISTICS][field_index(STATISTIC_FIELDS, STATISTIC_WEIGHT, i)] ==
                 tag_of(g->origin, ARRAY_STATISTICS, STATISTIC_WEIGHT));
}

static struct tagged_gaussian read_back(float *const arrays[MODEL_ARRAYS], size_t i)
{
    const float *statistics = arrays[ARRAY_STATISTICS], *moments = arrays[ARRAY_GEOMETRY_MOMENTS];
    return (struct tagged_gaussian){
        .geometry = geometry_at(arrays[ARRAY_GEOMETRY], i),
        .views = statistics[field_index(STATISTIC_FIELDS, STATISTIC_VIEWS, i)],
        .gradient = statistics[field_index(STATISTIC_FIELDS, STATISTIC_GRADIENT, i)],
        .origin =
            (size_t)arrays[ARRAY_COLOUR][field_index(COLOUR_FIELDS, 0, i)] / TAGS_PER_GAUSSIAN,
        .fresh = arrays[ARRAY_UPDATES][i] == 0,
        .opacity_restarted = moments[field_index(GEOMETRY_FIELDS, FIELD_OPACITY_LOGIT, i)] == 0};
}

bool tagged_download(struct test *t, struct tagged *m)
{
    float *arrays[MODEL_ARRAYS] = {NULL};
    struct error err = {.text = "the model is too large"};
    bool ok = m->model.count <= TAGGED_MAX;
    for (int a = 0; ok && a < MODEL_ARRAYS; a++)
        ok = model_download(&m->model, a, &arrays[a], &err);
    CHECK_THAT(t, ok, "%s", err.text);
    m->count = ok ? m->model.count : 0;
    for (size_t i = 0; i < m->count; i++) {
        m->gaussians[i] = read_back(arrays, i);
        check_tags(t, arrays, i, &m->gaussians[i]);
    }
    for (int a = 0; a < MODEL_ARRAYS; a++) {
        size_t fields = array_fields(&shape, a);
        for (size_t i = m->count; i % BLOCK_GAUSSIANS; i++)
            for (size_t f = 0; f < fields; f++)
                CHECK(t, arrays[a][field_index(fields, f, i)] == 0);
        free(arrays[a]);
    }
    return ok;
}

void tagged_choose(struct tagged *m, const struct strategy *strategy)
{
    struct error err;
    struct splat_options defaults;
    struct seeding unused;
    if (!options_from_json(&splat_option_table, NULL, &defaults, &err))
        abort();
    strategy->choose(&m->dataset, DEVICE_CPU, &defaults, &unused);
    m->options.paper = defaults.paper;
}

bool tagged_refine(struct test *t, struct tagged *m, const struct strategy *strategy, int64_t step)
{
    struct error err;
    if (!tagged_upload(t, m))
        return false;
    m->run.schedule = schedule_by_steps(m->options.steps);
    m->run.schedule.step = step;
    m->run.gaussians = m->count;
    tagged_choose(m, strategy);
    bool ok = strategy->refine(&m->run, &m->model, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    return ok && tagged_download(t, m);
}

size_t tagged_successors(const struct tagged *m, size_t origin)
{
    size_t count = 0;
    for (size_t i = 0; i < m->count; i++)
        count += m->gaussians[i].origin == origin;
    return count;
}
