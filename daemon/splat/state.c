#include "splat/state.h"

#include <string.h>

#include "base/clock.h"
#include "splat/state_upgrade.h"

enum { STATE_VERSION = 4 }; /* state_upgrade.h describes the earlier ones. */

const char *state_array_name(enum model_array array)
{
    static const char *const names[MODEL_ARRAYS] = {
        [ARRAY_GEOMETRY] = "geometry", [ARRAY_GEOMETRY_MOMENTS] = "geometry_moments",
        [ARRAY_COLOUR] = "colour",     [ARRAY_COLOUR_MOMENTS] = "colour_moments",
        [ARRAY_UPDATES] = "updates",   [ARRAY_STATISTICS] = "statistics",
    };
    return names[array];
}

static struct state_facts facts_of(const struct trainer *t)
{
    const struct schedule *s = &t->run.schedule;
    const struct dataset *d = &t->dataset;
    struct state_facts facts = {
        .version = STATE_VERSION,
        .count = (double)t->model.count,
        .sh_degree = t->model.sh_degree,
        .sh_degree_in_use = t->sh_degree_in_use,
        .generation = t->model.generation,
        .step = (double)s->step,
        .planned_steps = (double)t->run.options->steps,
        .progress = s->progress,
        .previous_progress = s->previous_progress,
        .seconds_left = schedule_is_timed(s) ? s->deadline + s->held_seconds - clock_seconds() : 0,
        .seconds_of_schedule = s->deadline - s->start,
        .seed_count = (double)t->run.seed_count,
        .weighed_at = (double)t->run.weighed_at,
        .max_gaussians = (double)t->run.options->max_gaussians,
        .memory_capped = t->memory_capped,
        .loss = t->loss,
        .broken = (double)t->run.broken,
        .scale = d->scale,
        .antialias = d->antialias,
        .time_limit = t->asked.time_limit_seconds,
        .lean_harmonics = t->model.lean_harmonics,
        .asked_steps = (double)t->asked.steps,
    };
    memcpy(facts.origin, d->origin, sizeof facts.origin);
    memcpy(facts.export_offset, d->export_offset, sizeof facts.export_offset);
    return facts;
}

/* A copy of a large model would add half again to the memory that a job on a CPU needs. */
static bool save_array(const struct model *model, enum model_array array, struct snapshot *snapshot,
                       struct error *err)
{
    const struct crew *crew = model->crew;
    size_t bytes = model_bytes(model, array, model->count);
    void *host;
    if (snapshot->may_borrow && model->count >= LARGE_MODEL_GAUSSIANS && !crew->sharded &&
        device_type(crew->sites->device) == DEVICE_CPU)
        return scope_wait_variable(crew->scope, model->parts->variable, err) &&
               snapshot_borrow(snapshot, state_array_name(array),
                               model_arrays(model, 0).arrays[array], bytes, err);
    return snapshot_add(snapshot, state_array_name(array), bytes, &host, err) &&
           model_download_into(model, array, host, err);
}

bool state_save(struct trainer *t, struct snapshot *snapshot, struct error *err)
{
    const struct scene *scene = &t->dataset.scene;
    for (enum model_array i = 0; i < MODEL_ARRAYS; i++)
        if (!save_array(&t->model, i, snapshot, err))
            return false;
    struct state_facts facts = facts_of(t);
    return snapshot_put(snapshot, "facts", &facts, sizeof facts, err) &&
           snapshot_put(snapshot, "scene", scene->fingerprint, sizeof scene->fingerprint, err) &&
           stepper_save(&t->stepper, snapshot, err) &&
           (!t->run.options->exposure || exposures_save(&t->exposures, snapshot, err));
}

static bool is_within(double value, double most) { return value >= 0 && value <= most; }

static bool facts_are_sound(const struct state_facts *f)
{
    return is_within(f->count, MOST_GAUSSIANS) && is_within(f->sh_degree, MAX_SH_DEGREE) &&
           is_within(f->sh_degree_in_use, f->sh_degree) && is_within(f->generation, UINT32_MAX) &&
           is_within(f->step, 1e15) && is_within(f->planned_steps, 1e15) &&
           is_within(f->progress, 1) && is_within(f->previous_progress, 1) &&
           is_within(f->seed_count, MOST_GAUSSIANS) && is_within(f->weighed_at, f->step) &&
           is_within(f->max_gaussians, MOST_GAUSSIANS) && is_within(f->broken, 1e15) &&
           f->scale > 0;
}

bool state_open(const struct snapshot *snapshot, struct state *state, struct error *err)
{
    const struct snapshot_array *facts = snapshot_find(snapshot, "facts");
    *state = (struct state){.snapshot = snapshot};
    if (facts)
        memcpy(&state->facts, facts->data, MIN(facts->bytes, sizeof state->facts));
    if (state->facts.version > STATE_VERSION)
        return error_set(err, ERR_INPUT, "the checkpoint is from a later version of gtrain");
    if (!(state->facts.version >= 1) || !facts_are_sound(&state->facts))
        return error_set(err, ERR_INPUT, "the checkpoint does not hold a splat model");
    struct model_arrays *model = &state->model;
    model->count = (size_t)state->facts.count;
    model->colour_fields = 3 * sh_coefficients((int)state->facts.sh_degree);
    model->lean_harmonics = state->facts.lean_harmonics != 0;
    if (state->facts.version < STATE_VERSION) {
        if (!state_upgrade(snapshot, (int)state->facts.version, model, &state->upgraded, err))
            return false;
        state->snapshot = &state->upgraded;
    }
    for (enum model_array i = 0; i < MODEL_ARRAYS; i++) {
        const void *data;
        if (!snapshot_get(state->snapshot, state_array_name(i), model_array_bytes(model, i), &data,
                          err))
            return false;
        model->arrays[i] = (float *)data;
    }
    return true;
}

void state_close(struct state *state) { snapshot_close(&state->upgraded); }

bool state_check_scene(const struct snapshot *snapshot, const struct scene *scene,
                       struct error *err)
{
    const void *saved;
    return snapshot_get(snapshot, "scene", sizeof scene->fingerprint, &saved, err) &&
           (memcmp(saved, scene->fingerprint, sizeof scene->fingerprint) == 0 ||
            error_set(err, ERR_INPUT,
                      "the scene has changed since the checkpoint; put it back to resume"));
}
