/* Resamples a photograph from its lens to a pinhole. Threads: any. */
#pragma once

#include "splat/scene/lens.h"
#include "splat/scene/scene.h"

/* A grid of pixels behind a lens. */
struct film {
    double fx, fy, cx, cy;
    int width, height;
};

struct undistortion {
    const struct lens *lens; /* NULL if it bends no ray enough to matter. */
    struct film from, to;
    double reach; /* The length of (X/Z, Y/Z) past which the lens's formula folds back. */
};

struct film film_resized(struct film film, int width, int height);

/* The pinhole has the lens's focal length and centre. It is the size of the photograph, or larger
 * where that would cut off much of a wide lens's view. */
struct undistortion undistortion_plan(const struct lens *lens, struct film film);

/* Whether some of the pinhole's pixels lie outside the photograph. */
bool undistortion_has_gaps(const struct undistortion *u);

/* Bicubic. With `masked`, the result has a mask: its gaps, and what `photo` itself masks. */
MUST_CHECK bool undistort(struct photo *out, const struct photo *photo,
                          const struct undistortion *u, bool masked, struct error *err);
