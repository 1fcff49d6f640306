/* One photograph's affine colour map, between the blended image and the loss. */
#include "splat/kernels/cpu/cpu.h"

#include "splat/kernels/exposure.h"

enum { TASK_ROWS = 16 };

struct exposing {
    struct exposure_args args;
    float map[3][4];
    float (*sums)[3][4]; /* [task] */
};

static struct exposing exposing_of(const struct exposure_args *args)
{
    struct exposing e = {.args = *args};
    memcpy(e.map, args->exposure->change, sizeof e.map);
    for (int c = 0; c < 3; c++)
        e.map[c][c] += 1.0f;
    return e;
}

static void expose_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct exposing e = *(const struct exposing *)context;
    struct image image = e.args.image;
    for (int y = (int)task * TASK_ROWS; y < MIN(((int)task + 1) * TASK_ROWS, image.height); y++) {
        for (int x = 0; x < image.width; x += LANES) {
            for (int c = 0; c < 3; c++) {
                real value = real_all(e.map[c][3]);
                for (int k = 0; k < 3; k++)
                    value += e.map[c][k] * real_load(image_row(image, k, y) + x);
                real_store(image_row(e.args.exposed, c, y) + x, value);
            }
        }
    }
}

static void backward_task(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct exposing e = *(const struct exposing *)context;
    struct image image = e.args.image;
    real sums[3][4];
    memset(sums, 0, sizeof sums);
    for (int y = (int)task * TASK_ROWS; y < MIN(((int)task + 1) * TASK_ROWS, image.height); y++) {
        for (int x = 0; x < image.width; x += LANES) {
            real gradient[3];
            for (int c = 0; c < 3; c++) {
                gradient[c] = real_keep(lane_indices() < image.width - x,
                                        real_load(image_row(e.args.gradient, c, y) + x));
                for (int k = 0; k < 3; k++)
                    sums[c][k] += gradient[c] * real_load(image_row(image, k, y) + x);
                sums[c][3] += gradient[c];
            }
            for (int k = 0; k < 3; k++)
                real_store(image_row(e.args.gradient, k, y) + x, e.map[0][k] * gradient[0] +
                                                                     e.map[1][k] * gradient[1] +
                                                                     e.map[2][k] * gradient[2]);
        }
    }
    for (int c = 0; c < 3; c++)
        quad_store(e.sums[task][c],
                   quads_add(quads_sum4(sums[c][0], sums[c][1], sums[c][2], sums[c][3])));
}

bool cpu_expose(struct stream *stream, const void *args, struct error *err)
{
    (void)err;
    struct exposing e = exposing_of(args);
    team_run(stream_team(stream), (size_t)DIV_UP(e.args.image.height, TASK_ROWS), expose_task, &e);
    return true;
}

bool cpu_expose_backward(struct stream *stream, const void *args, struct error *err)
{
    struct exposing e = exposing_of(args);
    struct workspace *w = e.args.workspace;
    size_t tasks = (size_t)DIV_UP(e.args.image.height, TASK_ROWS);
    if (!buffer_reserve(&w->scratch, w->account, stream, tasks * sizeof *e.sums, err))
        return false;
    e.sums = buffer_data(&w->scratch);
    team_run(stream_team(stream), tasks, backward_task, &e);

    struct exposure *x = e.args.exposure;
    x->updates++;
    for (int c = 0; c < 3; c++) {
        for (int k = 0; k < 4; k++) {
            float gradient = 0;
            for (size_t task = 0; task < tasks; task++)
                gradient += e.sums[task][c][k];
            exposure_adam(x, c, k, gradient, e.args.rate, x->updates);
        }
    }
    return true;
}
