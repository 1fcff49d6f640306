#include "splat/strategy/census.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/spread.h"
#include "splat/ranking.h"

static bool no_memory(const struct census *c, struct error *err)
{
    return error_set(err, ERR_MEMORY, "no host memory to refine %zu Gaussians", c->count);
}

static void survey_range(void *context, size_t first, size_t end)
{
    const struct census *c = context;
    struct census_range found = {0};
    for (size_t i = first; i < end; i++) {
        struct geometry g = census_geometry(c, i);
        found.broken += !geometry_is_finite(&g);
        found.weight += census_statistic(c, i, STATISTIC_WEIGHT);
    }
    c->ranges[first / SPREAD_RANGE] = found;
}

bool census_open(struct census *c, const struct model *model, struct error *err)
{
    *c = (struct census){.count = model->count, .capacity = 2 * model->count + 1};
    c->scores = calloc(c->count + 1, sizeof *c->scores);
    c->sources = malloc(c->capacity * sizeof *c->sources);
    c->positions = malloc(c->capacity * sizeof *c->positions);
    c->edits = malloc(c->capacity * sizeof *c->edits);
    c->ranges = calloc(c->count / SPREAD_RANGE + 1, sizeof *c->ranges);
    if (!c->ranges || !c->scores || !c->sources || !c->positions || !c->edits)
        return no_memory(c, err);
    if (!model_settle(model, err))
        return false;
    model_make_room(model);
    if (!model_download(model, ARRAY_GEOMETRY, &c->geometry, err) ||
        !model_download(model, ARRAY_STATISTICS, &c->statistics, err))
        return false;
    c->team = spread_team(c->count);
    spread_on(c->team, c->count, survey_range, c);
    for (size_t i = 0; i < DIV_UP(c->count, SPREAD_RANGE); i++) {
        c->broken += c->ranges[i].broken;
        c->total_weight += c->ranges[i].weight;
    }
    return true;
}

static void free_all_but_edits(struct census *c)
{
    free(c->geometry);
    free(c->statistics);
    free(c->scores);
    free(c->sources);
    free(c->positions);
    free(c->ranges);
    team_close(c->team);
    *c = (struct census){.count = c->count,
                         .broken = c->broken,
                         .next_count = c->next_count,
                         .edit_count = c->edit_count,
                         .edits = c->edits};
}

void census_close(struct census *c)
{
    free_all_but_edits(c);
    free(c->edits);
    *c = (struct census){0};
}

struct barring {
    float *scores, bar;
};

static void apply_bar(void *context, size_t first, size_t end)
{
    const struct barring b = *(const struct barring *)context;
    for (size_t i = first; i < end; i++)
        b.scores[i] = b.scores[i] > b.bar ? 1 : b.scores[i] > 0 ? 0 : b.scores[i];
}

void census_keep_best_scores(struct census *c, size_t most)
{
    struct barring b = {c->scores, nth_largest_positive(c->team, c->scores, c->count, most)};
    spread_on(c->team, c->count, apply_bar, &b);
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

struct listing {
    const struct census *census;
    census_splitter *split;
    const void *context;
};

static void count_successors(void *context, size_t first, size_t end)
{
    const struct census *c = ((const struct listing *)context)->census;
    struct census_range found = {0};
    for (size_t i = first; i < end; i++) {
        found.kept += c->scores[i] == 0;
        found.derived += c->scores[i] > 0 ? (size_t)c->scores[i] + 1 : 0;
    }
    c->ranges[first / SPREAD_RANGE] = found;
}

static void list_successors(void *context, size_t first, size_t end)
{
    const struct listing *l = context;
    struct census own = *l->census; /* The same lists, with this range's places in them. */
    struct census_range before = own.ranges[first / SPREAD_RANGE];
    own.edit_count = before.derived;
    own.next_count = before.kept + own.edit_count;
    for (size_t i = first; i < end; i++) {
        if (own.scores[i] > 0)
            l->split(&own, i, l->context);
        else if (own.scores[i] == 0)
            census_keep(&own, i);
    }
}

void census_list_by_scores(struct census *c, census_splitter *split, const void *context)
{
    struct listing listing = {c, split, context};
    struct census_range sum = {0};
    spread_on(c->team, c->count, count_successors, &listing);
    for (size_t i = 0; i < DIV_UP(c->count, SPREAD_RANGE); i++) {
        struct census_range found = c->ranges[i];
        c->ranges[i] = sum;
        sum.kept += found.kept;
        sum.derived += found.derived;
    }
    spread_on(c->team, c->count, list_successors, &listing);
    c->edit_count = sum.derived;
    c->next_count = sum.kept + c->edit_count;
}

/* In place: `order` becomes the sources, and the census's `sources` each one's new index. */
struct renumbering {
    const struct census *census;
    uint32_t *order;
};

static void renumber_sources(void *context, size_t first, size_t end)
{
    const struct renumbering *r = context;
    for (size_t i = first; i < end; i++) {
        uint32_t *listed = &r->census->sources[r->order[i]];
        r->order[i] = *listed;
        *listed = (uint32_t)i;
    }
}

static void renumber_edits(void *context, size_t first, size_t end)
{
    const struct census *c = context;
    for (size_t i = first; i < end; i++)
        c->edits[i].gaussian = c->sources[c->edits[i].gaussian];
}

bool census_commit(struct census *c, struct model *model, struct error *err)
{
    uint32_t *order = malloc((c->next_count + 1) * sizeof *order);
    if (!order)
        return no_memory(c, err);
    bool ok = morton_order(c->team, (const float(*)[3])c->positions, c->next_count, order, err);
    if (ok) {
        spread_on(c->team, c->next_count, renumber_sources, &(struct renumbering){c, order});
        spread_on(c->team, c->edit_count, renumber_edits, c);
        free_all_but_edits(c);
        model_make_room(model);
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
