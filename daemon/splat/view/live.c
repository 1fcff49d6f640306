#include "splat/view/live.h"

#include <math.h>

#include "splat/trainer.h"
#include "splat/view/stored.h"
#include "splat/view/subject.h"

enum { ASSESSED_VIEWS = 8, ASSESSED_PIXELS = 10000 };

static bool open_live(void *state, struct engine *engine, void **out, struct error *err)
{
    const struct trainer *t = state;
    const struct crew *crew = &t->crew;
    size_t count = crew->sharded ? crew->count : 1; /* Every shard, or one replica. */
    struct subject *s;
    if (crew->sharded && crew->count < crew->ranks)
        return error_set(err, ERR_NOT_FOUND, "its model is spread over several processes");
    if (!subject_new(engine, t->host->options, &s, err))
        return false;
    subject_use_dataset(s, &t->dataset);
    memcpy(s->placement.origin, t->dataset.origin, sizeof s->placement.origin);
    s->scale = t->dataset.scale;
    for (size_t i = 0; i < count; i++)
        s->figure.parts[i] =
            (struct figure_part){crew->sites[i].device, model_arrays(&t->model, i)};
    s->figure.part_count = count;
    *out = s;
    return true;
}

/* Always the same views and pixels, so that the curve shows the model and not the sample. */
static bool assess(void *subject, struct job_progress *progress, struct error *err)
{
    const struct subject *s = subject;
    const struct dataset *d = s->dataset;
    size_t count = MIN(d->held_out_count, ASSESSED_VIEWS), scored = 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        size_t view = d->held_out[i * d->held_out_count / count];
        const struct photo *size = &d->scene.views[view].photo;
        double stride = sqrt((double)size->width * size->height / ASSESSED_PIXELS);
        struct scores scores;
        if (!subject_score(s, view, (int)CLAMP(stride, 1, MIN(size->width, size->height)), &scores,
                           NULL, err))
            return false;
        sum += isnan(scores.psnr) ? 0 : scores.psnr;
        scored += !isnan(scores.psnr);
    }
    progress->metrics[METRIC_PSNR] = scored ? sum / (double)scored : NAN;
    return true;
}

static void discount(void *state, double seconds)
{
    struct trainer *t = state;
    t->run.schedule.held_seconds += seconds;
    t->batch_ended_at += seconds;
}

const struct job_viewing splat_viewing = {
    .open_live = open_live,
    .open_stored = stored_open_job,
    .close = subject_free,
    .render = subject_render,
    .describe = subject_describe,
    .photograph = subject_photograph,
    .write_scene = subject_write_scene,
    .assess = assess,
    .discount = discount,
};
