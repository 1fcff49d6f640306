/* Moves Gaussians between the trainer's frame and layout, and those of a file. Threads: any. */
#pragma once

#include "splat/dataset.h"
#include "splat/export/cloud.h"

/* The trainer's = (a file's - origin) * scale. */
struct file_frame {
    double origin[3], scale;
    bool antialiased;
};

struct file_frame file_frame_of(const double origin[3], const double export_offset[3], double scale,
                                bool antialiased);

static inline struct file_frame file_frame_of_dataset(const struct dataset *d)
{
    return file_frame_of(d->origin, d->export_offset, d->scale, d->antialias);
}

/* These read or write the geometry and colour of a model in host memory. */
bool gaussian_is_finite(const struct model_arrays *host, size_t gaussian);
bool gaussian_shows(const struct model_arrays *host, size_t gaussian); /* Finite, and not faint. */

/* Of the Gaussians that show. */
MUST_CHECK bool cloud_of_model(const struct model_arrays *host, const struct file_frame *frame,
                               struct cloud *cloud, struct error *err);

/* The model has the cloud's count, and starts as zeros. */
void model_of_cloud(const struct cloud *cloud, const struct file_frame *frame,
                    const struct model_arrays *host);
