#include "splat/frame.h"

#include <stdlib.h>

#include "runtime/spread.h"
#include "splat/strategy/census.h"

struct file_frame file_frame_of(const double origin[3], const double export_offset[3], double scale,
                                bool antialiased)
{
    struct file_frame frame = {.scale = scale, .antialiased = antialiased};
    for (int j = 0; j < 3; j++)
        frame.origin[j] = origin[j] - export_offset[j];
    return frame;
}

static float *colour_at(const struct model_arrays *host, size_t field, size_t gaussian)
{
    return host->arrays[ARRAY_COLOUR] + field_index((size_t)host->colour_fields, field, gaussian);
}

bool gaussian_is_finite(const struct model_arrays *host, size_t gaussian)
{
    struct geometry g = geometry_at(host->arrays[ARRAY_GEOMETRY], gaussian);
    float sum = 0;
    for (size_t f = 0; f < (size_t)host->colour_fields; f++)
        sum += *colour_at(host, f, gaussian);
    return geometry_is_finite(&g) && isfinite(sum);
}

bool gaussian_shows(const struct model_arrays *host, size_t gaussian)
{
    size_t at = field_index(GEOMETRY_FIELDS, FIELD_OPACITY_LOGIT, gaussian);
    return opacity_from_logit(host->arrays[ARRAY_GEOMETRY][at]) > 1.0f / 255 &&
           gaussian_is_finite(host, gaussian);
}

struct converting {
    const struct model_arrays *host;
    const struct file_frame *frame;
    struct cloud *cloud;
    size_t *shown; /* [range] Each range packs its own rows at its start. */
};

static void convert_range(void *context, size_t first, size_t end)
{
    const struct converting *c = context;
    const struct model_arrays *host = c->host;
    float log_scale = (float)log(c->frame->scale);
    size_t row = first;
    for (size_t i = first; i < end; i++) {
        if (!gaussian_shows(host, i))
            continue;
        struct geometry g = geometry_at(host->arrays[ARRAY_GEOMETRY], i);
        struct gaussian out;
        out.opacity_logit = g.opacity_logit;
        for (int j = 0; j < 3; j++) {
            out.position[j] = (float)(g.position[j] / c->frame->scale + c->frame->origin[j]);
            out.log_scale[j] = g.log_scale[j] - log_scale;
        }
        memcpy(out.rotation, g.rotation, sizeof out.rotation);
        for (size_t f = 0; f < (size_t)host->colour_fields; f++)
            out.sh[f / 3][f % 3] = *colour_at(host, f, i);
        cloud_set(c->cloud, row++, &out);
    }
    c->shown[first / SPREAD_RANGE] = row - first;
}

bool cloud_of_model(const struct model_arrays *host, const struct file_frame *frame,
                    struct cloud *cloud, struct error *err)
{
    if (!cloud_alloc(cloud, host->count, sh_degree_of(host->colour_fields), err))
        return false;
    struct converting c = {host, frame, cloud,
                           calloc(host->count / SPREAD_RANGE + 1, sizeof(size_t))};
    if (!c.shown)
        return error_set(err, ERR_MEMORY, "no host memory for %zu Gaussians", host->count);
    spread(host->count, convert_range, &c);
    cloud->antialiased = frame->antialiased;
    cloud->count = 0;
    for (size_t first = 0; first < host->count; first += SPREAD_RANGE) {
        size_t shown = c.shown[first / SPREAD_RANGE];
        if (cloud->count < first)
            memmove(cloud_row(cloud, cloud->count), cloud_row(cloud, first),
                    shown * cloud_row_bytes(cloud->sh_degree));
        cloud->count += shown;
    }
    free(c.shown);
    return true;
}

void model_of_cloud(const struct cloud *cloud, const struct file_frame *frame,
                    const struct model_arrays *host)
{
    float log_scale = (float)log(frame->scale);
    for (size_t i = 0; i < cloud->count; i++) {
        struct gaussian g = {0};
        cloud_get(cloud, i, &g);
        float fields[GEOMETRY_FIELDS] = {[FIELD_OPACITY_LOGIT] = g.opacity_logit};
        for (int j = 0; j < 3; j++) {
            fields[FIELD_POSITION + j] = (float)((g.position[j] - frame->origin[j]) * frame->scale);
            fields[FIELD_LOG_SCALE + j] = g.log_scale[j] + log_scale;
        }
        memcpy(fields + FIELD_ROTATION, g.rotation, sizeof g.rotation);
        for (size_t f = 0; f < GEOMETRY_FIELDS; f++)
            host->arrays[ARRAY_GEOMETRY][field_index(GEOMETRY_FIELDS, f, i)] = fields[f];
        for (size_t f = 0; f < (size_t)host->colour_fields; f++)
            *colour_at(host, f, i) = g.sh[f / 3][f % 3];
    }
}
