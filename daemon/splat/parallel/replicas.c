#include "splat/parallel/replicas.h"

#include <math.h>
#include <string.h>

#define PENDING_RULE "pending_rule_1" /* The number changes with struct batch_rule. */

size_t replicas_fields(int sh_degree)
{
    return GEOMETRY_FIELDS + 3 * (size_t)sh_coefficients(sh_degree) + STATISTIC_FIELDS;
}

static size_t slots_of(const struct model *model)
{
    return ROUND_UP(model->count, BLOCK_GAUSSIANS);
}

static size_t floats_of(const struct model *model)
{
    return slots_of(model) * replicas_fields(model->sh_degree);
}

static struct stored_gradients stored_in(const struct model *model, struct flat_gradients flat)
{
    size_t slots = slots_of(model);
    return (struct stored_gradients){.geometry = flat.values,
                                     .colour = flat.values + slots * GEOMETRY_FIELDS,
                                     .statistics =
                                         flat.values + flat.count - slots * STATISTIC_FIELDS,
                                     .variable = flat.variable};
}

static bool on_apply(void *context, size_t place, struct flat_gradients sum, struct error *err)
{
    const struct replicas *r = context;
    const struct site *site = &r->model->crew->sites[place];
    struct stored_gradients stored = stored_in(r->model, sum);
    struct update_args update = {
        .view = {.model = model_arrays(r->model, place), .sh_degree = r->rules[sum.slot].sh_degree},
        .form = UPDATE_APPLY,
        .optimiser = r->rules[sum.slot].optimiser,
        .geometry_gradient = stored.geometry,
        .colour_gradient = stored.colour};
    struct accumulate_args gains = {update.view.model.arrays[ARRAY_STATISTICS], stored.statistics,
                                    slots_of(r->model) * STATISTIC_FIELDS};
    struct access access = {.reads = {sum.variable}, .writes = {r->model->parts[place].variable}};
    return site_push(site, "apply", site->kernels->update, &update, sizeof update, access, err) &&
           site_push(site, "apply", site->kernels->accumulate, &gains, sizeof gains, access, err);
}

/* Any other way to train drops them, which costs it one step. */
static bool restore(struct replicas *r, const struct snapshot *checkpoint, struct error *err)
{
    const struct crew *crew = r->model->crew;
    const struct snapshot_array *saved = snapshot_find(checkpoint, PENDING_RULE);
    struct batch_rule rule;
    if (!saved || saved->bytes != sizeof rule)
        return true;
    memcpy(&rule, saved->data, sizeof rule);
    if (rule.sh_degree < 0 || rule.sh_degree > r->model->sh_degree)
        return error_set(err, ERR_INPUT, "the checkpoint's gradients are not of its model");
    const void *sum;
    size_t bytes = floats_of(r->model) * sizeof(float);
    bool ok = snapshot_get(checkpoint, PENDING_SUM, bytes, &sum, err) &&
              reducer_begin(&r->reducer, r->model->generation, floats_of(r->model), err);
    for (size_t i = 0; ok && i < crew->count; i++) {
        struct flat_gradients flat = reducer_buffer(&r->reducer, i);
        r->rules[flat.slot] = rule;
        ok = site_upload(&crew->sites[i], flat.values, sum, bytes, flat.variable, err);
    }
    if (ok)
        reducer_adopt(&r->reducer);
    return ok;
}

bool replicas_open(struct replicas *r, const struct model *model, struct pipeline *pipelines,
                   bool double_buffer, const struct snapshot *checkpoint, struct error *err)
{
    const struct crew *crew = model->crew;
    *r = (struct replicas){.model = model, .pipelines = pipelines};
    struct reducer_settings settings = {.communicator = crew->communicator,
                                        .scope = crew->scope,
                                        .count = crew->count,
                                        .double_buffer = double_buffer,
                                        .apply = on_apply,
                                        .context = r};
    for (size_t i = 0; i < crew->count; i++) {
        settings.devices[i] = crew->sites[i].device;
        settings.accounts[i] = crew->sites[i].account;
    }
    return reducer_open(&r->reducer, &settings, err) &&
           (!checkpoint || !double_buffer || restore(r, checkpoint, err));
}

void replicas_close(struct replicas *r) { reducer_close(&r->reducer); }

/* Adam does not see the difference between a sum and a mean, so only the penalties are scaled.
 * A late gradient takes a second step before the first shows, and so overshoots at the full rate.
 */
struct optimiser optimiser_for_batch(struct optimiser o, unsigned views, bool is_late)
{
    float batch = (float)views, root = sqrtf(is_late ? batch / 2 : batch);
    float *rates[] = {&o.rates.position,      &o.rates.position_per_scale,
                      &o.rates.log_scale,     &o.rates.rotation,
                      &o.rates.opacity_logit, &o.rates.colour,
                      &o.rates.sh_rest,       &o.noise};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        *rates[i] *= root;
    o.beta1 = powf(o.beta1, batch);
    o.beta2 = powf(o.beta2, batch);
    o.dense_step = DIV_UP(o.dense_step, (int64_t)views);
    o.opacity_penalty *= batch;
    o.scale_penalty *= batch;
    return o;
}

static bool push_view(struct replicas *r, size_t place, const struct task *task, struct error *err)
{
    const struct site *site = &r->model->crew->sites[place];
    struct flat_gradients flat = reducer_buffer(&r->reducer, place);
    if (!task)
        return site_zero(site, flat.values, flat.count * sizeof(float), flat.variable, err);
    struct lesson lesson = task->lesson;
    lesson.stored = stored_in(r->model, flat);
    return site_zero(site, lesson.stored.statistics,
                     slots_of(r->model) * STATISTIC_FIELDS * sizeof(float), flat.variable, err) &&
           pipeline_train(&r->pipelines[place], r->model, &task->shot, &lesson, err);
}

bool replicas_train(struct replicas *r, const struct task *tasks, unsigned views, struct error *err)
{
    const struct crew *crew = r->model->crew;
    const struct task *last = &tasks[views - 1];
    bool ok = reducer_begin(&r->reducer, r->model->generation, floats_of(r->model), err);
    struct batch_rule *rule = &r->rules[reducer_buffer(&r->reducer, 0).slot];
    memset(rule, 0, sizeof *rule); /* Its padding goes into checkpoints. */
    rule->optimiser =
        optimiser_for_batch(last->lesson.optimiser, views, r->reducer.settings.double_buffer);
    rule->sh_degree = last->shot.sh_degree;
    for (size_t i = 0, rank = crew->first_rank; ok && i < crew->count; i++, rank++)
        ok = push_view(r, i, rank < views ? &tasks[rank] : NULL, err);
    return ok && (reducer_submit(&r->reducer, err) || site_give_up(crew->sites, err));
}

bool replicas_settle(struct replicas *r, struct error *err)
{
    return reducer_flush(&r->reducer, r->model->generation, err) &&
           reducer_release(&r->reducer, err);
}

bool replicas_save(const struct replicas *r, struct snapshot *snapshot, struct error *err)
{
    struct flat_gradients sum;
    void *host;
    if (!reducer_pending(&r->reducer, r->model->generation, 0, &sum))
        return true;
    size_t bytes = sum.count * sizeof(float);
    return snapshot_put(snapshot, PENDING_RULE, &r->rules[sum.slot], sizeof *r->rules, err) &&
           snapshot_add(snapshot, PENDING_SUM, bytes, &host, err) &&
           site_download(r->model->crew->sites, host, sum.values, bytes, sum.variable, err);
}
