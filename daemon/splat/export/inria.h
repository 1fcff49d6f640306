/* The folder that the original 3DGS trainer writes, which its viewers and scripts open.
 * Threads: any. */
#pragma once

#include <limits.h>

#include "splat/export/arrange.h"

struct inria_run {
    const struct scene *scene;         /* Its pixels are not read. */
    const struct placement *placement; /* NULL if the model is in the scene's coordinates. */
    const uint32_t *held_out;          /* Indices of views, in rising order. */
    size_t held_out_count;

    /* For cfg_args and the whole folder only. */
    const char *source_path, *model_path; /* As the user knows them; absolute. */
    const char *images;                   /* NULL for "images". */
    int resolution;                       /* The original's -r; 0 for its default. */
    bool white_background;
    int64_t iteration;
};

/* cameras.json and input.ply, which SIBR needs. */
MUST_CHECK bool inria_write_cameras(const char *path, const struct inria_run *run,
                                    struct error *err);
MUST_CHECK bool inria_write_points(const char *path, const struct inria_run *run,
                                   struct error *err);

/* point_cloud/iteration_N/point_cloud.ply, with the folders above it made. */
MUST_CHECK bool inria_model_path(char path[PATH_MAX], const char *folder, int64_t iteration,
                                 struct error *err);

/* Those two, cfg_args and the model. */
MUST_CHECK bool inria_write_folder(const char *folder, const struct inria_run *run,
                                   const struct cloud *cloud, struct error *err);
