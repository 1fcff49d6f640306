#include "splat/scene/posing/frame_picker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>
#include <unistd.h>

#include "base/output.h"
#include "splat/scene/names.h"

enum { SIDE = PICKER_THUMBNAIL_SIDE, CELLS = SIDE * SIDE, JPEG_QUALITY = 95 };
enum { FIRST_LIMIT = 128, LIMIT_STEP = 32 }; /* A longer video gets more frames. */

#define FRAME_NAME "frame_%06zu.jpg"
#define LEAST_MOVE 0.06 /* The change in a thumbnail, over its contrast. */
#define BLURRED 0.4     /* Of the sharpness of a frame nearby. */

/* The mean square of green's Laplacian. Also fills a thumbnail. */
static double measure(const struct frame_picker *p, const uint8_t *rgb, float thumbnail[CELLS])
{
    float counts[CELLS] = {0};
    double energy = 0;
    ptrdiff_t stride = 3 * (ptrdiff_t)p->width;
    memset(thumbnail, 0, sizeof counts);
    for (int y = 1; y + 1 < p->height; y += 2) {
        for (int x = 1; x + 1 < p->width; x += 2) {
            const uint8_t *g = rgb + y * stride + 3 * (ptrdiff_t)x + 1;
            int curvature = 4 * g[0] - g[-3] - g[3] - g[-stride] - g[stride];
            int cell = y * SIDE / p->height * SIDE + x * SIDE / p->width;
            energy += curvature * curvature;
            thumbnail[cell] += (float)g[0];
            counts[cell]++;
        }
    }
    for (int i = 0; i < CELLS; i++)
        thumbnail[i] /= MAX(counts[i], 1);
    return energy / p->width / p->height;
}

static bool has_moved(const float before[CELLS], const float now[CELLS])
{
    double mean = 0, contrast = 0, change = 0;
    for (int i = 0; i < CELLS; i++)
        mean += (double)now[i] / CELLS;
    for (int i = 0; i < CELLS; i++) {
        contrast += fabs(now[i] - mean);
        change += fabsf(now[i] - before[i]);
    }
    return change > LEAST_MOVE * contrast;
}

static void discard(const struct frame_picker *p, const struct picked_frame *frame)
{
    char path[PATH_MAX];
    if (name_format(path, "%s/images/" FRAME_NAME, p->product->files, frame->number))
        unlink(path);
}

static bool save_best(const struct frame_picker *p, struct error *err)
{
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "images/" FRAME_NAME, p->best.number);
    tjhandle encoder = tjInitCompress();
    uint8_t *jpeg = NULL;
    unsigned long bytes = 0;
    struct output out;
    bool ok = encoder && tjCompress2(encoder, p->best_rgb, p->width, 0, p->height, TJPF_RGB, &jpeg,
                                     &bytes, TJSAMP_444, JPEG_QUALITY, TJFLAG_ACCURATEDCT) == 0
                  ? product_path(p->product, name, path, err) && output_open(&out, path, err)
                  : error_set(err, ERR_MEMORY, "no memory to save a frame");
    if (ok) {
        output_write(&out, jpeg, bytes);
        ok = output_close(&out, err);
    }
    tjFree(jpeg);
    if (encoder)
        tjDestroy(encoder);
    return ok;
}

static bool end_window(struct frame_picker *p, struct error *err)
{
    if (!save_best(p, err))
        return false;
    p->picked[p->picked_count++] = p->best;
    p->moves_in_window = 0;
    return true;
}

static void double_windows(struct frame_picker *p)
{
    p->picked_count /= 2;
    for (size_t i = 0; i < p->picked_count; i++) {
        const struct picked_frame *pair = &p->picked[2 * i];
        bool second = pair[1].sharpness > pair[0].sharpness;
        discard(p, &pair[!second]);
        p->picked[i] = pair[second];
    }
    p->doublings++;
}

bool frame_picker_offer(struct frame_picker *p, const uint8_t *rgb, struct error *err)
{
    size_t bytes = 3 * (size_t)p->width * p->height;
    if (!p->best_rgb && !(p->best_rgb = malloc(bytes)))
        return error_set(err, ERR_MEMORY, "no memory for a frame");
    float thumbnail[CELLS];
    struct picked_frame frame = {p->frame_count++, measure(p, rgb, thumbnail)};
    if (frame.number == 0 || has_moved(p->anchor, thumbnail)) {
        if (p->moves_in_window == (size_t)1 << p->doublings && !end_window(p, err))
            return false;
        if (p->picked_count ==
            (size_t)MIN(FIRST_LIMIT + LIMIT_STEP * p->doublings, PICKER_MAX_FRAMES))
            double_windows(p);
        memcpy(p->anchor, thumbnail, sizeof thumbnail);
        if (p->moves_in_window++ == 0)
            p->best.sharpness = -1;
    }
    if (frame.sharpness > p->best.sharpness) {
        p->best = frame;
        memcpy(p->best_rgb, rgb, bytes);
    }
    return true;
}

bool frame_picker_finish(struct frame_picker *p, struct name_list *names, struct error *err)
{
    if (p->moves_in_window > 0 && !end_window(p, err))
        return false;
    for (size_t i = 0; i < p->picked_count; i++) {
        double before = 0,
               after = 0; /* Both sides, or a turn to a plain wall would pass for blur. */
        for (size_t apart = 1; apart <= 2; apart++) {
            before = fmax(before, i >= apart ? p->picked[i - apart].sharpness : 0);
            after = fmax(after, i + apart < p->picked_count ? p->picked[i + apart].sharpness : 0);
        }
        double nearby = i == 0 ? after : i + 1 == p->picked_count ? before : fmin(before, after);
        char name[64];
        snprintf(name, sizeof name, FRAME_NAME, p->picked[i].number);
        if (p->picked[i].sharpness < BLURRED * nearby)
            discard(p, &p->picked[i]);
        else if (!name_list_add(names, name, err))
            return false;
    }
    return true;
}

void frame_picker_free(struct frame_picker *p)
{
    free(p->best_rgb);
    p->best_rgb = NULL;
}
