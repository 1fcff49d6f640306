#include "splat/strategy/census.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "splat/ranking.h"

static_assert(sizeof(struct geometry) == GEOMETRY_FIELDS * sizeof(float), "one float a field");

static bool no_memory(const struct census *c, struct error *err)
{
    return error_set(err, ERR_MEMORY, "no host memory to refine %zu Gaussians", c->count);
}

bool census_open(struct census *c, const struct model *model, struct error *err)
{
    *c = (struct census){.count = model->count, .capacity = 2 * model->count + 1};
    c->scores = calloc(c->count + 1, sizeof *c->scores);
    c->sources = malloc(c->capacity * sizeof *c->sources);
    c->positions = malloc(c->capacity * sizeof *c->positions);
    c->edits = malloc(c->capacity * sizeof *c->edits);
    if (!c->scores || !c->sources || !c->positions || !c->edits)
        return no_memory(c, err);
    if (!model_settle(model, err) || !model_download(model, ARRAY_GEOMETRY, &c->geometry, err) ||
        !model_download(model, ARRAY_STATISTICS, &c->statistics, err))
        return false;
    for (size_t i = 0; i < c->count; i++) {
        struct geometry g = census_geometry(c, i);
        c->broken += !geometry_is_finite(&g);
    }
    return true;
}

void census_close(struct census *c)
{
    free(c->geometry);
    free(c->statistics);
    free(c->scores);
    free(c->sources);
    free(c->positions);
    free(c->edits);
    *c = (struct census){0};
}

struct geometry geometry_at(const float *array, size_t gaussian)
{
    float fields[GEOMETRY_FIELDS];
    for (size_t f = 0; f < GEOMETRY_FIELDS; f++)
        fields[f] = array[field_index(GEOMETRY_FIELDS, f, gaussian)];
    struct geometry g;
    memcpy(&g, fields, sizeof g);
    return g;
}

bool census_keep_best_scores(struct census *c, size_t most, struct error *err)
{
    float *positive = malloc((c->count + 1) * sizeof *positive);
    if (!positive)
        return no_memory(c, err);
    size_t count = 0;
    for (size_t i = 0; i < c->count; i++)
        if (c->scores[i] > 0)
            positive[count++] = c->scores[i];
    float bar = count > most ? nth_smallest(positive, count, count - most - 1) : 0;
    for (size_t i = 0; i < c->count; i++)
        if (c->scores[i] > 0 && c->scores[i] <= bar)
            c->scores[i] = 0;
    free(positive);
    return true;
}

void census_keep(struct census *c, size_t gaussian)
{
    assert(c->next_count < c->capacity);
    for (size_t j = 0; j < 3; j++)
        c->positions[c->next_count][j] =
            c->geometry[field_index(GEOMETRY_FIELDS, FIELD_POSITION + j, gaussian)];
    c->sources[c->next_count++] = (uint32_t)gaussian;
}

void census_derive(struct census *c, size_t source, const struct geometry *g, bool fresh)
{
    assert(c->next_count < c->capacity);
    struct geometry_edit *edit = &c->edits[c->edit_count++];
    edit->gaussian = (uint32_t)c->next_count;
    memcpy(edit->geometry, g, sizeof *g);
    memcpy(c->positions[c->next_count], g->position, sizeof g->position);
    c->sources[c->next_count++] = (uint32_t)source | (fresh ? SOURCE_FRESH : 0);
}

bool census_commit(struct census *c, struct model *model, struct error *err)
{
    uint32_t *order = malloc((c->next_count + 1) * sizeof *order);
    if (!order)
        return no_memory(c, err);
    bool ok = morton_order((const float(*)[3])c->positions, c->next_count, order, err);
    if (ok) {
        /* In place: `order` becomes the sources, and `sources` each one's new index. */
        for (uint32_t i = 0; i < c->next_count; i++) {
            uint32_t listed = order[i];
            order[i] = c->sources[listed];
            c->sources[listed] = i;
        }
        for (size_t i = 0; i < c->edit_count; i++)
            c->edits[i].gaussian = c->sources[c->edits[i].gaussian];
        struct model_change change = {order, c->next_count, c->edits, c->edit_count};
        ok = model_rebuild(model, &change, err);
    }
    free(order);
    return ok;
}

bool statistic_restart(const struct model *model, enum statistic_field field, struct error *err)
{
    return model_clamp(model, ARRAY_STATISTICS, (int)field, 0, 0, err);
}

bool geometry_is_finite(const struct geometry *g)
{
    float length = 0, sum = g->opacity_logit;
    for (int j = 0; j < 4; j++)
        length += g->rotation[j] * g->rotation[j];
    for (int j = 0; j < 3; j++)
        sum += g->position[j] + g->log_scale[j];
    return isfinite(sum + length) && length > 0;
}

int geometry_longest_axis(const struct geometry *g)
{
    int axis = g->log_scale[1] > g->log_scale[0];
    return g->log_scale[2] > g->log_scale[axis] ? 2 : axis;
}

void geometry_shift(struct geometry *g, const float sigmas[3])
{
    /* v + 2 (w a x v + a x (a x v)) / |q|^2, for the quaternion q = (w, a). */
    const float *a = g->rotation + 1;
    float w = g->rotation[0], twice = 2 / (w * w + a[0] * a[0] + a[1] * a[1] + a[2] * a[2]);
    float v[3], turned[3];
    for (int j = 0; j < 3; j++)
        v[j] = sigmas[j] * expf(g->log_scale[j]);
    for (int j = 0; j < 3; j++)
        turned[j] = a[(j + 1) % 3] * v[(j + 2) % 3] - a[(j + 2) % 3] * v[(j + 1) % 3];
    for (int j = 0; j < 3; j++)
        g->position[j] += v[j] + twice * (w * turned[j] + a[(j + 1) % 3] * turned[(j + 2) % 3] -
                                          a[(j + 2) % 3] * turned[(j + 1) % 3]);
}
