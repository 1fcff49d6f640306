/* The records that COLMAP's two encodings share. The readers parse; the checks are made here. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/source.h"

struct colmap_camera {
    uint64_t id;
    const struct lens_model *model;
    uint64_t width, height;
    double parameters[LENS_MAX_PARAMETERS];
};

struct colmap_image {
    double quaternion[4], translation[3];
    uint64_t camera_id;
    const char *name;
};

struct colmap {
    const struct job_host *host;
    const char *file_name; /* The one being read, for warnings. */
    struct capture *capture;
    struct colmap_camera *cameras;
    size_t camera_count, camera_capacity;
};

MUST_CHECK bool colmap_add_camera(struct colmap *model, const struct colmap_camera *camera,
                                  struct error *err);

/* Comes after the last camera and before the first image. */
MUST_CHECK bool colmap_index_cameras(struct colmap *model, struct error *err);
MUST_CHECK bool colmap_add_image(struct colmap *model, const struct colmap_image *image,
                                 struct error *err);

enum colmap_part { COLMAP_CAMERAS, COLMAP_IMAGES, COLMAP_POINTS, COLMAP_PART_COUNT };

/* Each reads one whole file. The caller puts the file's name before the message. */
MUST_CHECK bool colmap_read_binary(struct colmap *model, enum colmap_part part,
                                   const struct source_file *file, struct error *err);
MUST_CHECK bool colmap_read_text(struct colmap *model, enum colmap_part part,
                                 const struct source_file *file, struct error *err);
