#include "splat/frame.h"

#include <stdlib.h>

#include "runtime/spread.h"
#include "splat/geometry.h"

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
    bool *shows;  /* [count] */
    size_t *rows; /* [range] How many it has, and then where they start. */
};

static void count_shown(void *context, size_t first, size_t end)
{
    const struct converting *c = context;
    size_t shown = 0;
    for (size_t i = first; i < end; i++)
        shown += c->shows[i] = gaussian_shows(c->host, i);
    c->rows[first / SPREAD_RANGE] = shown;
}

static void convert_range(void *context, size_t first, size_t end)
{
    const struct converting *c = context;
    const struct model_arrays *host = c->host;
    float log_scale = (float)log(c->frame->scale);
    size_t row = c->rows[first / SPREAD_RANGE];
    for (size_t i = first; i < end; i++) {
        if (!c->shows[i])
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
}

static bool convert_shown(struct converting *c, struct error *err)
{
    size_t count = c->host->count, rows = 0;
    spread(count, count_shown, c);
    for (size_t range = 0; range < DIV_UP(count, SPREAD_RANGE); range++) {
        size_t own = c->rows[range];
        c->rows[range] = rows;
        rows += own;
    }
    if (!cloud_alloc(c->cloud, rows, sh_degree_of(c->host->colour_fields), err))
        return false;
    c->cloud->antialiased = c->frame->antialiased;
    spread(count, convert_range, c);
    return true;
}

bool cloud_of_model(const struct model_arrays *host, const struct file_frame *frame,
                    struct cloud *cloud, struct error *err)
{
    struct converting c = {host, frame, cloud, calloc(host->count + 1, sizeof *c.shows),
                           calloc(host->count / SPREAD_RANGE + 1, sizeof *c.rows)};
    bool ok = c.shows && c.rows
                  ? convert_shown(&c, err)
                  : error_set(err, ERR_MEMORY, "no host memory for %zu Gaussians", host->count);
    free(c.shows);
    free(c.rows);
    return ok;
}

struct laying_out {
    const struct cloud *cloud;
    const struct file_frame *frame;
    const struct model_arrays *host;
};

static void lay_out_range(void *context, size_t first, size_t end)
{
    const struct laying_out *l = context;
    const struct file_frame *frame = l->frame;
    const struct model_arrays *host = l->host;
    float log_scale = (float)log(frame->scale);
    for (size_t i = first; i < end; i++) {
        struct gaussian g = {0};
        cloud_get(l->cloud, i, &g);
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

void model_of_cloud(const struct cloud *cloud, const struct file_frame *frame,
                    const struct model_arrays *host)
{
    spread(cloud->count, lay_out_range, &(struct laying_out){cloud, frame, host});
}
