#include "splat/view/stored.h"

#include "splat/export/formats.h"
#include "splat/scene/space.h"
#include "splat/state.h"
#include "splat/view/subject.h"

#define FIGURE_RADIUS 5.0 /* Of its orbit; the kernels are at home at the trainer's scale. */

static bool upload_model(struct subject *s, struct device *device, const struct model_arrays *host,
                         struct error *err)
{
    static const enum model_array looks[] = {ARRAY_GEOMETRY, ARRAY_COLOUR};
    struct figure_part *part = &s->figure.parts[0];
    *part =
        (struct figure_part){device, {.count = host->count, .colour_fields = host->colour_fields}};
    s->figure.part_count = 1;
    size_t bytes = model_array_bytes(host, ARRAY_GEOMETRY) + model_array_bytes(host, ARRAY_COLOUR);
    if (bytes > s->room_bytes)
        return error_set(err, ERR_MEMORY,
                         "its %zu MiB would crowd the job that trains on %s; look again after that",
                         bytes >> 20, device_name(device));
    if (!account_open(device, &s->account, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(looks); i++) {
        void *data;
        if (!upload_alone(s->figure.engine, device, s->account, host->arrays[looks[i]],
                          model_array_bytes(host, looks[i]), &data, err))
            return error_prefix(err, "a model of %zu Gaussians", host->count);
        part->model.arrays[looks[i]] = data;
    }
    return true;
}

/* From a file's coordinates back to the scene's; `origin` is zero for a direction. */
static void unplace(const struct placement *p, const double origin[3], double v[3])
{
    double back[3];
    for (int j = 0; j < 3; j++)
        back[j] = origin[j] + p->rotation[0][j] * v[0] + p->rotation[1][j] * v[1] +
                  p->rotation[2][j] * v[2];
    memcpy(v, back, sizeof back);
}

bool subject_load_cloud(struct subject *s, struct device *device, const struct cloud *cloud,
                        struct placement placed, struct error *err)
{
    static const double zero[3] = {0};
    s->antialias |= cloud->antialiased;
    s->orbit = orbit_of_cloud(cloud);
    s->scale = FIGURE_RADIUS / s->orbit.radius;
    if (!s->dataset)
        s->near = fmin(VIEWER_NEAR, 0.1 * s->orbit.radius);

    struct file_frame frame = {.scale = s->scale};
    memcpy(frame.origin, s->orbit.centre, sizeof frame.origin);
    unplace(&placed, placed.origin, s->orbit.centre);
    unplace(&placed, zero, s->orbit.up);
    unplace(&placed, zero, s->orbit.outward);
    s->placement = placed;
    memcpy(s->placement.origin, s->orbit.centre, sizeof s->placement.origin);

    struct model_arrays host;
    const struct start start = {.cloud = *cloud, .frame = frame, .count = cloud->count};
    bool ok =
        start_lay_out(&start, cloud->sh_degree, &host, err) && upload_model(s, device, &host, err);
    host_model_free(&host);
    return ok;
}

static bool load_results(struct subject *s, const struct stored_job *job, struct error *err)
{
    struct cloud cloud = {0};
    struct placement placed;
    cJSON *report = report_of_folder(job->results);
    bool ok = placement_of_report(report, &placed, err) &&
              cloud_load(&cloud, job->results, &(struct cloud_reading){0}, err) &&
              subject_load_cloud(s, job->device, &cloud, placed, err);
    cloud_free(&cloud);
    cJSON_Delete(report);
    return ok;
}

static bool load_checkpoint(struct subject *s, const struct stored_job *job, struct error *err)
{
    struct state state;
    struct cloud cloud = {0};
    bool ok = state_open(job->checkpoint, &state, err);
    const struct state_facts *f = &state.facts;
    const struct file_frame frame =
        file_frame_of(f->origin, f->origin, f->scale, f->antialias != 0);
    struct placement placed = PLACEMENT_UNCHANGED;
    memcpy(placed.origin, f->origin, sizeof placed.origin);
    ok = ok && cloud_of_model(&state.model, &frame, &cloud, err) &&
         subject_load_cloud(s, job->device, &cloud, placed, err);
    state_close(&state);
    cloud_free(&cloud);
    return ok;
}

static bool hand_over(struct subject *s, bool ok, void **out)
{
    if (ok)
        *out = s;
    else
        subject_free(s);
    return ok;
}

bool subject_load_scene(struct subject *s, const struct job_host *host, struct error *err)
{
    if (!dataset_open(&s->own_dataset, host, err))
        return false;
    subject_use_dataset(s, &s->own_dataset);
    return true;
}

/* A scene that has moved or changed costs the photographs, and not the model. */
static bool begin(const struct stored_job *job, bool has_scene, struct subject **out,
                  struct error *err)
{
    struct error cause;
    if (!subject_new(job->engine, job->host->options, out, err))
        return false;
    (*out)->room_bytes = job->room_bytes;
    if (has_scene && !subject_load_scene(*out, job->host, &cause))
        (*out)->no_dataset = cause;
    return true;
}

bool stored_open_job(const struct stored_job *job, void **out, struct error *err)
{
    struct subject *s;
    if (!job->results && !job->checkpoint)
        return error_set(err, ERR_NOT_FOUND, "it has no model");
    return begin(job, true, &s, err) &&
           hand_over(s, (job->results ? load_results : load_checkpoint)(s, job, err), out);
}

bool stored_open_cloud(const struct stored_job *job, const struct cloud *cloud,
                       const struct placement *in_scene, void **out, struct error *err)
{
    struct subject *s;
    return begin(job, in_scene, &s, err) &&
           hand_over(s,
                     subject_load_cloud(s, job->device, cloud,
                                        in_scene ? *in_scene : PLACEMENT_UNCHANGED, err),
                     out);
}
