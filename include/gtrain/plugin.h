/* gtraind's plugin interface, for C, C++ and CUDA. plugins.md, among gtrain's documents, is its
 * manual. A plugin is a shared library that defines `gtrain_plugin`, and links nothing of gtrain.
 *
 * Versions: a struct starts with its size as its maker compiled it, and only ever grows at the end.
 * What an older plugin lacks counts as zero. So a daemon loads every plugin of its ABI whose
 * revision is not later than its own.
 * Errors: a function that returns false, NULL or -1 has filled in `err`. So must a callback.
 * Threads: each job has a runner thread, which makes every callback that is not an op. Several jobs
 * may run at once, so all state belongs in the job's. */
#ifndef GTRAIN_PLUGIN_H
#define GTRAIN_PLUGIN_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GTRAIN_PLUGIN_ABI 1
#define GTRAIN_PLUGIN_REVISION 0

#define GTRAIN_PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#ifdef __CUDACC__
#define GTRAIN_FORMULA static inline __host__ __device__
#else
#define GTRAIN_FORMULA static inline
#endif

/* Errors */

enum gtrain_failure_code {
    GTRAIN_FAIL_USAGE = 1, /* Options that do not go together, or a misuse of this interface. */
    GTRAIN_FAIL_INPUT,     /* A file or a checkpoint cannot be used. */
    GTRAIN_FAIL_IO,        /* From write_results, it pauses the job until the disk is mended. */
    GTRAIN_FAIL_MEMORY,
    GTRAIN_FAIL_OTHER,
    GTRAIN_FAIL_CANCELLED,
    GTRAIN_FAIL_NOT_FOUND,
    GTRAIN_FAIL_DENIED,
};

/* The one struct that never grows, so that it may lie on a plugin's stack. */
struct gtrain_failure {
    int code;
    char text[512];
};

/* For `return gtrain_fail(...)`. */
GTRAIN_PRINTF_LIKE(3)
static inline bool gtrain_fail(struct gtrain_failure *err, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->text, sizeof err->text, format, arguments);
    va_end(arguments);
    err->code = code;
    return false;
}

/* Options */

enum gtrain_option_type {
    GTRAIN_OPTION_FLAG = 1, /* bool */
    GTRAIN_OPTION_INT,      /* int64_t */
    GTRAIN_OPTION_NUMBER,   /* double */
    GTRAIN_OPTION_CHOICE,   /* int: the position in `choices` */
    GTRAIN_OPTION_TEXT,     /* char[GTRAIN_TEXT_SIZE] */
    GTRAIN_OPTION_PATH,     /* char[GTRAIN_PATH_SIZE]; gtrainctl uploads the file if it must */
};

enum { GTRAIN_TEXT_SIZE = 256, GTRAIN_PATH_SIZE = 4096 };

/* A row of an array that ends with a zeroed one. */
struct gtrain_option {
    size_t size;
    size_t offset, field_size; /* In the plugin's struct of options. */
    const char *name;          /* As in --needle-ratio, without the dashes in front. */
    int type;
    double min, max;     /* Inclusive; for integers and numbers. */
    const char *choices; /* Such as "relu|tanh". */
    const char *preset; /* The default, as a user would type it. NULL leaves zero, or empty text. */
    const char *help;
};

/* Starts a row. */
#define GTRAIN_OPTION(options, field)                                                              \
    .size = sizeof(struct gtrain_option), .offset = offsetof(options, field),                      \
    .field_size = sizeof(((options *)0)->field)

/* Jobs and ops */

enum gtrain_device_type { GTRAIN_DEVICE_CPU = 1, GTRAIN_DEVICE_CUDA = 2 };
enum gtrain_log_level { GTRAIN_LOG_INFO, GTRAIN_LOG_WARNING, GTRAIN_LOG_ERROR };
enum { GTRAIN_HOST = -1, GTRAIN_MAX_DEVICES = 64, GTRAIN_MAX_METRICS = 8 };
enum { GTRAIN_OP_VARIABLES = 4, GTRAIN_OP_ARGUMENTS_SIZE = 448 };

struct gtrain_variable;   /* Stands for whatever the plugin says: a buffer, a counter, a file. */
struct gtrain_checkpoint; /* Named arrays in host memory. */

/* One kind's or operator's part in one job. The daemon owns it, until `close` returns. */
struct gtrain_job {
    size_t size;
    const struct gtrain_api *api;
    void *state;         /* The plugin's own; it starts as NULL. */
    const void *options; /* The plugin's struct. */
    const char *input;   /* The path that was submitted. */

    /* From `open` on. A job's devices are numbered from 0 in each process, and all have one type.
     * Device d has the rank first_rank + d, among the ranks of all processes of an MPI launch. */
    int device_type, device_count;
    int first_rank, rank_count;

    /* For the runner. `step` counts the steps pushed before this callback, also in earlier runs.
     * In a kind, `steps` starts as --steps or as 0, and the kind may change it. */
    int64_t step, steps;
};

/* Where an op runs. It lasts until the op returns. */
struct gtrain_stream {
    size_t size;
    struct gtrain_job *job;
    int device;        /* Or GTRAIN_HOST. */
    int threads;       /* That parallel_for uses. */
    void *cuda_stream; /* On a GPU, a cudaStream_t, whose device is current; else NULL. */
};

/* Of two ops that share a variable, the one pushed first runs first if either writes it.
 * A device runs its ops one at a time, so they must not block. Host ops may: each gets a thread. */
struct gtrain_op {
    size_t size;
    const char *name; /* Static text, for errors and timings. */
    int device;       /* Or GTRAIN_HOST. */
    bool (*run)(const struct gtrain_stream *stream, const void *arguments,
                struct gtrain_failure *err);

    /* Optional. If the job stops before the op begins, the runner calls this in place of `run`,
     * before `close`. If the push fails, neither is called. */
    void (*on_cancel)(struct gtrain_job *job, const void *arguments);

    const void *arguments; /* The push copies them. */
    size_t arguments_size;
    struct gtrain_variable *reads[GTRAIN_OP_VARIABLES], *writes[GTRAIN_OP_VARIABLES];
};

/* Device memory that counts against the job. It is aligned to 256 bytes, and not cleared. */
struct gtrain_buffer {
    size_t size;
    void *data;
    size_t bytes;
};

typedef void gtrain_task(void *context, size_t task, int thread);

struct gtrain_api {
    size_t size;

    /* Any thread. */

    void (*log)(struct gtrain_job *job, int level, const char *format, ...) GTRAIN_PRINTF_LIKE(3);
    void (*set_metric)(struct gtrain_job *job, int index, double value);

    /* The job was cancelled, or has failed. Whatever takes long, or blocks, polls this. */
    bool (*is_stopping)(struct gtrain_job *job);

    /* A descriptor to read and close, if the job's user may read that file or folder. Every path
     * that a user names must go through here. */
    int (*open_input)(struct gtrain_job *job, const char *path, struct gtrain_failure *err);

    /* Any thread, also inside an op, from `open` on. */

    /* It lasts as long as the job. */
    struct gtrain_variable *(*add_variable)(struct gtrain_job *job, struct gtrain_failure *err);
    bool (*push)(struct gtrain_job *job, const struct gtrain_op *op, struct gtrain_failure *err);

    /* For the ops pushed so far on the variable, or with NULL for all, and for their work on the
     * device. Even after a failure, none of them is still running. Among ops only a host op may
     * wait, and only for a variable that it does not hold. */
    bool (*wait)(struct gtrain_job *job, struct gtrain_variable *variable,
                 struct gtrain_failure *err);

    /* Release a buffer in the last op that uses it, or after a wait; that accepts NULL. The daemon
     * releases what is left after `close`. */
    struct gtrain_buffer *(*allocate)(struct gtrain_job *job, int device, size_t bytes,
                                      struct gtrain_failure *err);
    void (*release)(struct gtrain_job *job, struct gtrain_buffer *buffer);

    /* Pushes the ops that leave the sum over all ranks, the same bits, in each device's values[d].
     * They write variables[d], which ops of the other devices must not use. */
    bool (*all_reduce)(struct gtrain_job *job, float *const *values, size_t count,
                       struct gtrain_variable *const *variables, struct gtrain_failure *err);

    /* Inside a device's op. On a GPU the work may end later: host memory stays untouched until a
     * wait, or an op that depends on this one. */

    bool (*upload)(const struct gtrain_stream *stream, void *device_to, const void *host_from,
                   size_t bytes, struct gtrain_failure *err);
    bool (*download)(const struct gtrain_stream *stream, void *host_to, const void *device_from,
                     size_t bytes, struct gtrain_failure *err);
    bool (*zero)(const struct gtrain_stream *stream, void *device_to, size_t bytes,
                 struct gtrain_failure *err);

    /* Follows each launch on a GPU, with its cudaError_t and static text for a name. */
    bool (*launched)(const struct gtrain_stream *stream, int status, const char *name,
                     struct gtrain_failure *err);

    /* Runs tasks 0 to count - 1 on a CPU device's threads, or anywhere else on this one. No two run
     * at once with the same `thread`, unless a task calls this too. */
    void (*parallel_for)(const struct gtrain_stream *stream, size_t count, gtrain_task *task,
                         void *context);

    /* Inside the callback that was given the checkpoint. */

    /* Memory to fill, by ops too: the daemon waits for them. */
    void *(*checkpoint_add)(struct gtrain_checkpoint *checkpoint, const char *name, size_t bytes,
                            struct gtrain_failure *err);

    /* *bytes comes as the size that the array must have, or as 0 to learn it. */
    const void *(*checkpoint_find)(const struct gtrain_checkpoint *checkpoint, const char *name,
                                   size_t *bytes, struct gtrain_failure *err);

    /* In a kind's `step`: begin, push the ops that fill each device's gradients and write their
     * variable, and submit. The daemon sums them over all ranks, and calls the kind's `apply`: at
     * once, or with --double-buffer in the next step's submit. `generation` changes whenever the
     * model's shape does, and gradients of another generation are never applied. */

    bool (*gradients_begin)(struct gtrain_job *job, uint64_t generation, size_t count,
                            struct gtrain_failure *err);
    float *(*gradients)(struct gtrain_job *job, int device, struct gtrain_variable **variable,
                        struct gtrain_failure *err);
    bool (*gradients_submit)(struct gtrain_job *job, struct gtrain_failure *err);

    /* Applies what is held back, as before a change of shape. The daemon does after the last step.
     */
    bool (*gradients_flush)(struct gtrain_job *job, struct gtrain_failure *err);
};

/* A kind of job. The daemon adds --steps, --device-count, --double-buffer, --checkpoint-every and
 * --sync to its options. */
struct gtrain_kind {
    size_t size;
    const char *name, *help;
    int device_types; /* Those that it runs on, joined with |. */
    const struct gtrain_option *options;
    size_t options_size;
    const char *metrics[GTRAIN_MAX_METRICS];
    int checkpoint_version; /* The daemon refuses a checkpoint of another. */

    /* Optional. Loads the input, and holds no device. */
    bool (*prepare)(struct gtrain_job *job, struct gtrain_failure *err);

    /* `checkpoint` is NULL in a new job. It may be of another number of devices. */
    bool (*open)(struct gtrain_job *job, const struct gtrain_checkpoint *checkpoint,
                 struct gtrain_failure *err);

    /* Pushes one step's ops. The daemon counts it, and keeps about two steps in flight. */
    bool (*step)(struct gtrain_job *job, struct gtrain_failure *err);

    /* Optional. Pushes the ops that apply a sum of gradients on one device; they read `variable`.
     */
    bool (*apply)(struct gtrain_job *job, int device, const float *sum,
                  struct gtrain_variable *variable, struct gtrain_failure *err);

    /* Between steps, with no op pending. It adds all that `open` and `write_results` need. The
     * daemon adds the step, the metrics, and the gradients that are held back. */
    bool (*save)(struct gtrain_job *job, struct gtrain_checkpoint *checkpoint,
                 struct gtrain_failure *err);

    /* Writes files into `folder`, on any thread: after the last step, or for a fetch before it. */
    bool (*write_results)(const struct gtrain_api *api, const struct gtrain_checkpoint *checkpoint,
                          const char *folder, struct gtrain_failure *err);

    /* Optional. It comes last, also after a failed `prepare`. No op is running or will run. */
    void (*close)(struct gtrain_job *job);
};

/* Operators in splat training. All pointers to pixels and Gaussians are the device's. */

struct gtrain_image_loss {
    size_t size;
    int64_t step;          /* From 0. */
    double progress;       /* From 0 to 1 over the run. */
    const char *view_name; /* The photograph's, in host memory. */

    /* The whole render, and the loss's gradient to add to; see gtrain_pixel_index. The built-in
     * loss is a mean over pixels and channels. */
    const float *image;
    float *gradient;
    int width, height;
    size_t row_floats, plane_floats;

    /* Early steps may render fewer pixels than the photograph has. Pixel (x, y) stands for its
     * `box` by `box` pixels from (left + x stride, top + y stride); see gtrain_target_at. */
    const uint8_t *photo; /* [photo_channels + has_mask][photo_height][photo_width] */
    int photo_width, photo_height, photo_channels, has_mask;
    int left, top, stride, box;
    float background[3];
};

GTRAIN_FORMULA size_t gtrain_pixel_index(const struct gtrain_image_loss *l, int channel, int x,
                                         int y)
{
    return (size_t)channel * l->plane_floats + (size_t)y * l->row_floats + (size_t)x;
}

GTRAIN_FORMULA const uint8_t *gtrain_photo_at(const struct gtrain_image_loss *l, int plane, int x,
                                              int y)
{
    size_t row = (size_t)plane * (size_t)l->photo_height + (size_t)(l->top + y * l->stride);
    return l->photo + row * (size_t)l->photo_width + (size_t)(l->left + x * l->stride);
}

/* Such a pixel should get no gradient. */
GTRAIN_FORMULA bool gtrain_is_masked(const struct gtrain_image_loss *l, int x, int y)
{
    return l->has_mask && *gtrain_photo_at(l, l->photo_channels, x, y) < 128;
}

/* What the render should be, from 0 to 1. */
GTRAIN_FORMULA float gtrain_target_at(const struct gtrain_image_loss *l, int channel, int x, int y)
{
    float sum = 0;
    for (int i = 0; i < l->box * l->box; i++) {
        int at = i / l->box * l->photo_width + i % l->box;
        float alpha = l->photo_channels == 4 ? (float)gtrain_photo_at(l, 3, x, y)[at] / 255 : 1;
        sum += alpha * (float)gtrain_photo_at(l, channel, x, y)[at] / 255 +
               (1 - alpha) * l->background[channel];
    }
    return sum / (float)(l->box * l->box);
}

enum gtrain_geometry_field {
    GTRAIN_POSITION = 0,  /* x y z */
    GTRAIN_LOG_SCALE = 3, /* x y z */
    GTRAIN_ROTATION = 6,  /* w x y z, of any length */
    GTRAIN_OPACITY_LOGIT = 10,
};

/* One device's Gaussians: all of them, or with --parallel shard its share. */
struct gtrain_gaussians {
    size_t size;
    int64_t step;
    double progress;
    size_t count, total_count;
    float *geometry, *colour; /* See gtrain_geometry_index and gtrain_colour_index. */
    float *geometry_gradient, *colour_gradient; /* Laid out the same; only for `regularise`. */
    struct gtrain_variable *variable;           /* Stands for the arrays; only for `after_step`. */
    size_t block, geometry_fields, colour_fields;
    double origin[3], scale; /* A position here is (the scene's - origin) * scale. */
};

GTRAIN_FORMULA size_t gtrain_geometry_index(const struct gtrain_gaussians *g, size_t gaussian,
                                            int field)
{
    return (gaussian / g->block * g->geometry_fields + (size_t)field) * g->block +
           gaussian % g->block;
}

/* `field` is 3 * coefficient + channel, of the spherical harmonics. */
GTRAIN_FORMULA size_t gtrain_colour_index(const struct gtrain_gaussians *g, size_t gaussian,
                                          int field)
{
    return (gaussian / g->block * g->colour_fields + (size_t)field) * g->block +
           gaussian % g->block;
}

/* Its options and metrics join those of the kind "splat". Every callback is optional. */
struct gtrain_operator {
    size_t size;
    const char *name, *help;
    int device_types;
    const struct gtrain_option *options;
    size_t options_size;
    const char *metrics[GTRAIN_MAX_METRICS];
    int checkpoint_version;

    /* Whether a job with these options uses it, on any thread. Without this, every job does. */
    bool (*is_wanted)(const void *options);

    /* As in a kind. `checkpoint` is also NULL if the operator had no part in it. */
    bool (*prepare)(struct gtrain_job *job, struct gtrain_failure *err);
    bool (*open)(struct gtrain_job *job, const struct gtrain_checkpoint *checkpoint,
                 struct gtrain_failure *err);
    bool (*save)(struct gtrain_job *job, struct gtrain_checkpoint *checkpoint,
                 struct gtrain_failure *err);
    void (*close)(struct gtrain_job *job);

    /* These two run inside a device's ops, once for each view, and add to the gradients. */
    bool (*image_loss)(const struct gtrain_stream *stream, const struct gtrain_image_loss *loss,
                       struct gtrain_failure *err);
    bool (*regularise)(const struct gtrain_stream *stream, const struct gtrain_gaussians *gaussians,
                       struct gtrain_failure *err);

    /* On the runner, once a step's ops are pushed. It may push its own, with a copy of parts[d] for
     * device d. Those that name its variable run after this step and, if they write it, before the
     * next. Replicas must all be changed alike. */
    bool (*after_step)(struct gtrain_job *job, const struct gtrain_gaussians *const *parts,
                       struct gtrain_failure *err);
};

struct gtrain_plugin {
    size_t size;
    int abi, revision; /* These three are the same in every ABI. */
    const char *name, *version;
    const struct gtrain_kind *const *kinds; /* Each list ends with NULL, or is NULL. */
    const struct gtrain_operator *const *operators;
};

/* Starts the definition of `gtrain_plugin`. */
#define GTRAIN_PLUGIN                                                                              \
    .size = sizeof(struct gtrain_plugin), .abi = GTRAIN_PLUGIN_ABI,                                \
    .revision = GTRAIN_PLUGIN_REVISION

__attribute__((visibility("default"))) extern const struct gtrain_plugin gtrain_plugin;

#ifdef __cplusplus
}
#endif

#endif
