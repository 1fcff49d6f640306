/* A camera as the formulas use it, worked out once for all Gaussians.
 * The includer defines `real`, `mask` and the real_* functions. */
#pragma once

#include <math.h>

#include "splat/kernels/vec3.h"

/* Of the image; past it, perspective stops stretching a Gaussian. */
#define JACOBIAN_MARGIN 0.15f
#define REACH_SIGMAS 3.33f /* Where an opaque Gaussian falls to 1/255. */

/* Along the image's width or height. */
struct optics_side {
    struct vec3 axis; /* In the world. */
    real translation, focal, centre;
    real least_slope, most_slope; /* At the margin. */
    real size, last;              /* Pixels. */
    /* A Gaussian may reach the image while its centre's distance from the middle, in pixels times
     * depth, is under half_view depth + reach_per_axis longest_axis. */
    real off_middle, half_view, reach_per_axis;
};

struct optics {
    struct optics_side x, y;
    struct vec3 forward, centre;
    real translation, near;
    real dilation, covered_dilation;
    real per_pixel; /* Of the image. */
    bool lowers_opacity;
};

FORMULA struct optics_side optics_side_of(const struct camera *c, int axis, float focal,
                                          float centre, float size)
{
    struct optics_side s;
    float least = (-JACOBIAN_MARGIN * size - centre) / focal;
    float most = ((1.0f + JACOBIAN_MARGIN) * size - centre) / focal;
    s.axis = vec3_all(c->rotation[axis]);
    s.translation = real_all(c->translation[axis]);
    s.focal = real_all(focal);
    s.centre = real_all(centre);
    s.least_slope = real_all(least);
    s.most_slope = real_all(most);
    s.size = real_all(size);
    s.last = real_all(size - 1.0f);
    s.off_middle = real_all(centre - 0.5f * size);
    s.half_view = real_all(0.5f * size + REACH_SIGMAS * sqrtf(c->dilation));
    s.reach_per_axis =
        real_all(REACH_SIGMAS * focal * sqrtf(1.0f + fmaxf(least * least, most * most)));
    return s;
}

FORMULA struct optics optics_of(const struct camera *c)
{
    struct optics o;
    o.x = optics_side_of(c, 0, c->fx, c->cx, (float)c->width);
    o.y = optics_side_of(c, 1, c->fy, c->cy, (float)c->height);
    o.forward = vec3_all(c->rotation[2]);
    o.centre = vec3_all(c->centre);
    o.translation = real_all(c->translation[2]);
    o.near = real_all(c->near);
    o.dilation = real_all(c->dilation);
    o.covered_dilation = real_all(c->covered_dilation);
    o.per_pixel = real_all(1.0f / ((float)c->width * (float)c->height));
    o.lowers_opacity = c->covered_dilation != c->dilation;
    return o;
}

FORMULA real optics_depth(const struct optics *o, struct vec3 position)
{
    return vec3_dot(o->forward, position) + o->translation;
}

/* The camera's x or y. */
FORMULA real side_offset(const struct optics_side *s, struct vec3 position)
{
    return vec3_dot(s->axis, position) + s->translation;
}

FORMULA mask side_may_show(const struct optics_side *s, struct vec3 position, real depth,
                           real longest_axis)
{
    return real_abs(side_offset(s, position) * s->focal + depth * s->off_middle) <
           depth * s->half_view + longest_axis * s->reach_per_axis;
}

/* A cheap test that passes every Gaussian that can reach the image. */
FORMULA mask optics_may_show(const struct optics *o, struct vec3 position, real log_longest_axis)
{
    /* A float's bits, read as a logarithm, give e^x or up to 6% more. */
    real held = real_min(real_max(log_longest_axis, real_all(-80.0f)), real_all(80.0f));
    real longest_axis = real_from_bits((uints)ints_truncate(held * 12102203.0f + 1065353216.0f));
    real depth = optics_depth(o, position);
    return (depth > o->near) & side_may_show(&o->x, position, depth, longest_axis) &
           side_may_show(&o->y, position, depth, longest_axis);
}
