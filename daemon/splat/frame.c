#include "splat/frame.h"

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

bool cloud_of_model(const struct model_arrays *host, const struct file_frame *frame,
                    struct cloud *cloud, struct error *err)
{
    if (!cloud_alloc(cloud, host->count, sh_degree_of(host->colour_fields), err))
        return false;
    cloud->antialiased = frame->antialiased;
    cloud->count = 0;
    float log_scale = (float)log(frame->scale);
    for (size_t i = 0; i < host->count; i++) {
        if (!gaussian_shows(host, i))
            continue;
        struct geometry g = geometry_at(host->arrays[ARRAY_GEOMETRY], i);
        struct gaussian out;
        out.opacity_logit = g.opacity_logit;
        for (int j = 0; j < 3; j++) {
            out.position[j] = (float)(g.position[j] / frame->scale + frame->origin[j]);
            out.log_scale[j] = g.log_scale[j] - log_scale;
        }
        memcpy(out.rotation, g.rotation, sizeof out.rotation);
        for (size_t f = 0; f < (size_t)host->colour_fields; f++)
            out.sh[f / 3][f % 3] = *colour_at(host, f, i);
        cloud_set(cloud, cloud->count++, &out);
    }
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
