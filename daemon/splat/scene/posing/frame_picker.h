/* Picks sharp, well-spaced frames from a video in one pass, without knowing its length.
 * Time is counted in frames that differ from those before, so a pause counts as one. Each window of
 * that time keeps its sharpest frame, and windows double whenever there are too many. */
#pragma once

#include "splat/scene/layout.h"
#include "splat/scene/product.h"

enum { PICKER_MAX_FRAMES = 320, PICKER_THUMBNAIL_SIDE = 32 };

struct picked_frame {
    size_t number;
    double sharpness;
};

/* Start with the first three fields. */
struct frame_picker {
    const struct product *product; /* Frames become JPEG files in its images/. */
    int width, height;

    struct picked_frame picked[PICKER_MAX_FRAMES], best;
    size_t picked_count, frame_count, moves_in_window;
    int doublings;
    uint8_t *best_rgb;
    float anchor[PICKER_THUMBNAIL_SIDE * PICKER_THUMBNAIL_SIDE];
};

MUST_CHECK bool frame_picker_offer(struct frame_picker *p, const uint8_t *rgb, struct error *err);

/* Lists the frames that are left, in order. */
MUST_CHECK bool frame_picker_finish(struct frame_picker *p, struct name_list *names,
                                    struct error *err);
void frame_picker_free(struct frame_picker *p);
