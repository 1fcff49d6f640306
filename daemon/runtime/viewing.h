/* How a kind shows its work. The core knows cameras and pixels, and nothing of what they show.
 * A *subject* is the kind's handle on one job's work: live between two steps, or read from files.
 * Threads: any one at a time for each subject. A frame takes memory only while it is drawn, in a
 * scope of its own, so that its failure is not the job's. */
#pragma once

#include <cjson/cJSON.h>

#include "base/error.h"

enum { VIEW_MAX_SIDE = 8192, VIEW_MAX_PIXELS = 4096 * 4096, VIEW_MAX_ORBIT = 3600 };

struct device;
struct engine;
struct job_host;
struct job_progress;
struct snapshot;

/* x right, y down, z forward; the top-left pixel's centre is (0.5, 0.5). */
struct view_camera {
    double position[3];    /* In the coordinates of the job's input. */
    double rotation[3][3]; /* Camera from world. */
    double fx, fy, cx, cy;
    int width, height;
};

struct frame_request {
    struct view_camera camera;
    double scale; /* Of each element of the model; 1 is its true size. */
    bool depth;   /* In place of colour. */
};

/* Whoever gets one frees its pixels. */
struct rgb_image {
    int width, height;
    uint8_t *pixels; /* [height][width][3] */
};

/* What is left of a job that is not training. The subject may borrow the host until it closes. */
struct stored_job {
    const struct job_host *host;
    struct engine *engine;
    struct device *device;
    size_t room_bytes;                 /* The most of its memory that the subject may hold. */
    const char *results;               /* Its folder, if the job is done; else NULL. */
    const struct snapshot *checkpoint; /* If it is not done, and has one; else NULL. */
};

struct job_viewing {
    /* Optional. None of the job's ops is running, until the subject closes. */
    bool (*open_live)(void *state, struct engine *engine, void **subject, struct error *err);

    /* ERR_NOT_FOUND if there is nothing to show yet. */
    bool (*open_stored)(const struct stored_job *job, void **subject, struct error *err);
    void (*close)(void *subject);

    /* The request has passed frame_request_check. */
    bool (*render)(void *subject, const struct frame_request *request, struct rgb_image *out,
                   struct error *err);

    /* The result of the `cameras` method: the input's views, or else `orbit` views around it. */
    bool (*describe)(void *subject, size_t orbit, cJSON **out, struct error *err);
    bool (*photograph)(void *subject, size_t view, struct rgb_image *out, struct error *err);

    /* Writes the files that the SIBR viewer opens: cameras.json and input.ply. */
    bool (*write_scene)(void *subject, const char *folder, struct error *err);

    /* Optional, on a live subject: sets the metrics that cost too much for every step. */
    bool (*assess)(void *subject, struct job_progress *progress, struct error *err);

    /* Optional, on the runner's thread: a viewer has held the job for so long, which no clock of
     * the kind's is to count. */
    void (*discount)(void *state, double seconds);
};

MUST_CHECK bool rgb_image_alloc(struct rgb_image *image, int width, int height, struct error *err);

bool is_rotation_matrix(const double r[3][3]); /* To within what single precision drifts. */

/* These refuse with ERR_USAGE. The first takes any two numbers. */
MUST_CHECK bool view_size_check(double width, double height, struct error *err);
MUST_CHECK bool frame_request_check(const struct frame_request *request, struct error *err);
MUST_CHECK bool view_camera_from_json(const cJSON *json, struct view_camera *out,
                                      struct error *err);

cJSON *view_camera_to_json(const struct view_camera *camera); /* NULL without memory. */

/* False unless the member is an array of exactly `count` finite numbers. */
MUST_CHECK bool json_numbers(const cJSON *object, const char *key, double *out, size_t count);
