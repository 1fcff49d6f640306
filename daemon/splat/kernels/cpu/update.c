/* Walks the model a vector at a time, from a view's gradients or stored ones to Adam. */
#include <math.h>

#include "splat/kernels/cpu/update.h"

FORMULA struct vector vector_at(const struct model_arrays *model, size_t first)
{
    struct vector v = {.first = first};
    for (int i = 0; i < MODEL_ARRAYS; i++)
        v.arrays[i] = model->arrays[i] + field_index(array_fields(model, i), 0, first);
    return v;
}

static void gradients_store(const struct update_args *a, const struct vector *v,
                            const struct gradients *by)
{
    float *geometry = stored_geometry(a, v), *colour = stored_colour(a, v);
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        field_store(geometry, f, by->geometry[f]);
    for (int k = 0, end = sh_coefficients(a->view.sh_degree); k < end; k++)
        for (int c = 0; c < 3; c++)
            field_store(colour, 3 * k + c, by->rgb[c] * by->basis[k]);
}

static void shape_load(const struct vector *v, struct gradients *by)
{
    real fields[GEOMETRY_FIELDS];
    geometry_load(v, fields);
    by->shape = shape_of(fields);
}

/* All but the basis and the shape; Adam reads the coefficients' own. */
static void gradients_load(const struct update_args *a, const struct vector *v,
                           struct gradients *by)
{
    for (int f = 0; f < GEOMETRY_FIELDS; f++)
        by->geometry[f] = field_load(stored_geometry(a, v), f);
    for (int c = 0; c < 3; c++)
        by->rgb[c] = field_load(stored_colour(a, v), c);
}

/* A record can touch a cell and no pixel of it, so the gradients decide. */
FORMULA mask lanes_felt(const struct gradients *by)
{
    return (by->geometry[FIELD_OPACITY_LOGIT] != 0.0f) | (by->rgb[0] != 0.0f) |
           (by->rgb[1] != 0.0f) | (by->rgb[2] != 0.0f);
}

static void clear_stored_gradients(const struct update_args *a, size_t first, size_t end)
{
    size_t count = ROUND_UP(end, BLOCK_GAUSSIANS) - first;
    size_t colour_fields = (size_t)a->view.model.colour_fields;
    memset(a->geometry_gradient + first * GEOMETRY_FIELDS, 0,
           count * GEOMETRY_FIELDS * sizeof(float));
    memset(a->colour_gradient + first * colour_fields, 0, count * colour_fields * sizeof(float));
}

/* Goes through the vectors of a task that may have work. */
struct walk {
    size_t first, end;
};

FORMULA void walk_to(struct walk *walk, const struct update_args *a, size_t first)
{
    bool all = a->form == UPDATE_APPLY || (a->form == UPDATE_FUSED && a->optimiser.dense_step);
    while (!all && first < walk->end && !visible_lanes(&a->view.screen, first))
        first += LANES;
    walk->first = first;
}

FORMULA struct walk walk_of(const struct updating *u, size_t task)
{
    size_t count = u->args.view.model.count;
    struct chunk run = task_blocks(task, count, u->team);
    return (struct walk){run.first_block * BLOCK_GAUSSIANS,
                         MIN(run.end_block * BLOCK_GAUSSIANS, count)};
}

/* A walk that goes on into the later tasks, which its thread is likely to take. */
struct scout {
    struct walk walk;
    size_t task;
};

FORMULA void scout_advance(struct scout *scout, const struct updating *u)
{
    struct walk walk = scout->walk;
    walk_to(&walk, &u->args, walk.first + LANES);
    while (walk.first >= walk.end) {
        if (++scout->task >= u->tasks)
            return;
        walk = walk_of(u, scout->task);
        walk_to(&walk, &u->args, walk.first);
    }
    scout->walk = walk;
}

static void update_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct updating *u = context;
    const struct update_args *a = &u->args;
    const struct model_arrays *model = &a->view.model;
    struct walk walk = walk_of(u, task);
    size_t end = walk.end;
    bool dense = a->optimiser.dense_step != 0 && a->form != UPDATE_STORE;
    if (a->form == UPDATE_STORE)
        clear_stored_gradients(a, walk.first, end);
    struct collector collector;
    collector.group = SIZE_MAX;
    collector.visible = collector.touched = 0;
    walk_to(&walk, a, walk.first);
    struct scout scout = {walk, task};
    for (int i = 1; i < VECTORS_AHEAD && walk.first < end; i++)
        scout_advance(&scout, u);
    for (; walk.first < end; walk_to(&walk, a, walk.first + LANES)) {
        size_t first = walk.first;
        scout_advance(&scout, u);
        struct vector v = vector_at(model, first), ahead = vector_at(model, scout.walk.first);
        struct gradients by;
        bool found = a->form != UPDATE_APPLY && find_gradients(u, &collector, &v, &ahead, &by);
        if (a->form == UPDATE_APPLY) {
            for (int f = 0; f < GEOMETRY_FIELDS; f++) {
                state_field_prefetch(&ahead, ARRAY_GEOMETRY_MOMENTS, f);
                field_prefetch(stored_geometry(a, &ahead), f);
            }
            gradients_load(a, &v, &by);
        } else if (!found) {
            for (int part = 0; part < STATE_PARTS; part++)
                state_prefetch(a, &ahead, 0, part);
            if (!dense)
                continue;
            memset(&by, 0, sizeof by);
        }
        if (a->form == UPDATE_STORE) {
            gradients_store(a, &v, &by);
            continue;
        }
        mask moves = dense ? lane_indices() < (int32_t)MIN(end - first, LANES) : lanes_felt(&by);
        if (!mask_bits(moves))
            continue;
        if (!found)
            shape_load(&v, &by);
        take_adam_step(u, &v, &ahead, &by, moves);
    }
    if (a->workspace) {
        a->workspace->chunks[task].visible = collector.visible;
        a->workspace->chunks[task].touched = collector.touched;
    }
}

static void tally_work(const struct updating *u)
{
    struct workspace *w = u->args.workspace;
    size_t coefficients = (size_t)sh_coefficients(u->args.view.sh_degree);
    size_t lean = coefficients - (size_t)adam_coefficients(&u->args);
    for (const struct chunk *c = w->chunks; c < w->chunks + u->tasks; c++) {
        w->done.visible += c->visible;
        w->done.touched += c->touched;
        w->done.visible_coefficients += c->visible * coefficients;
        w->done.touched_coefficients += c->touched * coefficients;
        w->done.lean_coefficients += c->touched * lean;
        w->done.weighed += u->args.statistics ? c->touched : 0;
    }
}

bool cpu_update(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct team *team = stream_team(stream);
    struct updating u = {.args = *(const struct update_args *)args, .team = team};
    u.optics = optics_of(&u.args.view.camera);
    if (u.args.workspace && u.args.workspace->slots_are_uncollected)
        u.slots = slots_of(u.args.workspace);
    u.log_beta1 = logf(u.args.optimiser.beta1);
    u.log_beta2 = logf(u.args.optimiser.beta2);
    u.tasks = run_count(u.args.view.model.count, team);
    team_run_with_guest(team, u.tasks, update_task, &u);
    if (u.args.workspace && u.args.form != UPDATE_APPLY)
        tally_work(&u);
    return true;
}
