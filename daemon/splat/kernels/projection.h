/* One Gaussian's way to the screen, and its gradient's way back.
 * The includer defines `real`, `mask` and the real_* functions. Select, never branch on a value. */
#pragma once

#include "splat/kernels/alpha.h"
#include "splat/kernels/optics.h"

#define MIN_DETERMINANT 1e-12f

/* The Gaussian's own frame. */
struct shape {
    real w; /* The unit quaternion. */
    struct vec3 axis;
    real inverse_length;
    struct vec3 rows[3]; /* World from own. */
    struct vec3 scale;
};

FORMULA struct shape shape_of(const real geometry[GEOMETRY_FIELDS])
{
    struct shape s;
    const real *q = geometry + FIELD_ROTATION, *log_scale = geometry + FIELD_LOG_SCALE;
    /* real_exp makes a number of NaN. This zero carries it on, so that the Gaussian is culled. */
    real zero = 0.0f * (log_scale[0] + log_scale[1] + log_scale[2] + geometry[FIELD_OPACITY_LOGIT]);
    s.inverse_length = real_rsqrt(zero + q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]);
    s.w = q[0] * s.inverse_length;
    s.axis = vec3_scale(vec3_make(q[1], q[2], q[3]), s.inverse_length);
    real w = s.w, x = s.axis.x, y = s.axis.y, z = s.axis.z;
    real x2 = x + x, y2 = y + y, z2 = z + z;
    s.rows[0] = vec3_make(1.0f - y * y2 - z * z2, x * y2 - w * z2, x * z2 + w * y2);
    s.rows[1] = vec3_make(x * y2 + w * z2, 1.0f - x * x2 - z * z2, y * z2 - w * x2);
    s.rows[2] = vec3_make(x * z2 - w * y2, y * z2 + w * x2, 1.0f - x * x2 - y * y2);
    s.scale = vec3_make(real_exp(log_scale[0]), real_exp(log_scale[1]), real_exp(log_scale[2]));
    return s;
}

FORMULA struct vec3 own_from_world(const struct shape *s, struct vec3 v)
{
    struct vec3 own = vec3_scale(s->rows[0], v.x);
    return vec3_add_scaled(vec3_add_scaled(own, s->rows[1], v.y), s->rows[2], v.z);
}

FORMULA struct vec3 world_from_own(const struct shape *s, struct vec3 v)
{
    return vec3_make(vec3_dot(s->rows[0], v), vec3_dot(s->rows[1], v), vec3_dot(s->rows[2], v));
}

/* A world direction's extent along each scaled axis: S R^T v. */
FORMULA struct vec3 shape_extents(const struct shape *s, struct vec3 v)
{
    return vec3_multiply(own_from_world(s, v), s->scale);
}

/* The transpose of shape_extents: R S v. */
FORMULA struct vec3 shape_offset(const struct shape *s, struct vec3 v)
{
    return world_from_own(s, vec3_multiply(v, s->scale));
}

FORMULA real sigmoid(real logit) { return 1.0f / (1.0f + real_exp(-logit)); }

FORMULA struct vec3 position_of(const real geometry[GEOMETRY_FIELDS])
{
    return vec3_make(geometry[FIELD_POSITION], geometry[FIELD_POSITION + 1],
                     geometry[FIELD_POSITION + 2]);
}

FORMULA void shift_log_scales(real geometry[GEOMETRY_FIELDS], float shift)
{
    for (int f = FIELD_LOG_SCALE; f < FIELD_ROTATION; f++)
        geometry[f] = geometry[f] + shift;
}

/* It reads the scale only. */
FORMULA real log_longest_axis_of(const real geometry[GEOMETRY_FIELDS])
{
    const real *log_scale = geometry + FIELD_LOG_SCALE;
    return real_max(real_max(log_scale[0], log_scale[1]), log_scale[2]);
}

FORMULA real longest_axis_of(const struct shape *s)
{
    return real_max(real_max(s->scale.x, s->scale.y), s->scale.z);
}

/* The centre as the camera sees it. */
struct sighting {
    real depth, inverse_depth;
    real slope_x, slope_y, held_x, held_y; /* x/z and y/z; held within the margin */
    real x, y;                             /* Pixels. */
};

FORMULA struct sighting sighting_of(struct vec3 position, const struct optics *o)
{
    struct sighting s;
    s.depth = optics_depth(o, position);
    s.inverse_depth = 1.0f / s.depth;
    s.slope_x = side_offset(&o->x, position) * s.inverse_depth;
    s.slope_y = side_offset(&o->y, position) * s.inverse_depth;
    s.held_x = real_min(real_max(s.slope_x, o->x.least_slope), o->x.most_slope);
    s.held_y = real_min(real_max(s.slope_y, o->y.least_slope), o->y.most_slope);
    s.x = s.slope_x * o->x.focal + o->x.centre;
    s.y = s.slope_y * o->y.focal + o->y.centre;
    return s;
}

struct footprint {
    struct vec3 pixel_x, pixel_y;     /* Pixels for each world unit. */
    struct vec3 extents_x, extents_y; /* The covariance is their dot products. */
    real xx, xy, yy;                  /* Before dilation. */
    real determinant, covered_determinant;
    real inverse_area; /* The determinant to the power of -1/2. */
    real ux, uy, vy;   /* As in a record, but in standard deviations. */
    real opacity;      /* Before it is lowered for the dilation. */
};

FORMULA struct footprint footprint_of(const struct shape *shape, const struct sighting *s,
                                      real opacity_logit, const struct optics *o)
{
    struct footprint f;
    f.pixel_x = vec3_scale(vec3_add_scaled(o->x.axis, o->forward, -s->held_x),
                           o->x.focal * s->inverse_depth);
    f.pixel_y = vec3_scale(vec3_add_scaled(o->y.axis, o->forward, -s->held_y),
                           o->y.focal * s->inverse_depth);
    f.extents_x = shape_extents(shape, f.pixel_x);
    f.extents_y = shape_extents(shape, f.pixel_y);
    f.xx = vec3_dot(f.extents_x, f.extents_x);
    f.xy = vec3_dot(f.extents_x, f.extents_y);
    f.yy = vec3_dot(f.extents_y, f.extents_y);

    /* Unlike xx yy - xy^2, the cross product's square cannot cancel for a needle. */
    struct vec3 normal = vec3_cross(f.extents_x, f.extents_y);
    real bare = vec3_dot(normal, normal), trace = f.xx + f.yy;
    f.determinant = bare + (trace + o->dilation) * o->dilation;
    f.covered_determinant =
        bare + (trace + o->covered_dilation) * o->covered_dilation + MIN_DETERMINANT;

    f.inverse_area = real_rsqrt(f.determinant);
    f.vy = real_rsqrt(f.yy + o->dilation);
    f.ux = (f.yy + o->dilation) * f.vy * f.inverse_area;
    f.uy = -f.xy * f.vy * f.inverse_area;
    f.opacity = sigmoid(opacity_logit);
    return f;
}

/* The level at the centre, and the pixels within reach; `shows` is false for NaN too, and the rest
 * is then any number. */
struct reach {
    real peak, left, top, right, bottom;
    mask shows;
};

FORMULA struct reach reach_of(const struct footprint *f, const struct sighting *s,
                              const struct optics *o, float faintest_level)
{
    struct reach r;
    real squared = f->opacity * f->opacity;
    if (o->lowers_opacity)
        squared = squared * f->covered_determinant * (f->inverse_area * f->inverse_area);
    r.peak = LEVEL_OPAQUE + 0.5f * LEVEL_PER_LOG * real_log(squared);
    real sigmas_squared = kept_radius_squared(r.peak, faintest_level) * (2.0f / LEVEL_PER_LOG);
    real half_width = real_rough_sqrt(sigmas_squared * (f->xx + o->dilation));
    real half_height = real_rough_sqrt(sigmas_squared * (f->yy + o->dilation));
    real zero = real_all(0.0f), x = s->x - 0.5f, y = s->y - 0.5f;
    r.left = real_ceil(real_min(real_max(x - half_width, zero), o->x.size));
    r.top = real_ceil(real_min(real_max(y - half_height, zero), o->y.size));
    r.right = real_floor(real_max(real_min(x + half_width, o->x.last), zero));
    r.bottom = real_floor(real_max(real_min(y + half_height, o->y.last), zero));
    r.shows = (s->depth > o->near) & (squared > 1.0f / (255.0f * 255.0f)) &
              (f->determinant < 1e30f) & (x + half_width >= 0.0f) & (y + half_height >= 0.0f);
    r.shows = r.shows & (r.left <= r.right) & (r.top <= r.bottom);
    return r;
}

/* The first six fields of a record_gradient. */
struct moments {
    real h, hu, hv, huu, huv, hvv;
};

FORMULA void centre_gradient(const struct footprint *f, const struct moments *m, real *x, real *y)
{
    *x = f->ux * m->hu * (1.0f / UV_PER_SIGMA);
    *y = (f->uy * m->hu + f->vy * m->hv) * (1.0f / UV_PER_SIGMA);
}

/* The position's gradient through the view direction is left to the colour. */
FORMULA void geometry_gradient(const struct shape *shape, const struct sighting *s,
                               const struct footprint *f, const struct moments *m,
                               const struct optics *o, real out[GEOMETRY_FIELDS])
{
    /* Twice the covariance's gradient is L^T M L, with L = [ux uy; 0 vy] and M the moments. Formed
     * as a matrix, it would lose a needle's long axis to rounding, so L meets the extents first. */
    const float unit = 1.0f / (UV_PER_SIGMA * UV_PER_SIGMA);
    real uu = m->huu * unit, uv = m->huv * unit, vv = m->hvv * unit;
    if (o->lowers_opacity) {
        uu = uu - m->h;
        vv = vv - m->h;
    }
    struct vec3 normal = vec3_cross(f->extents_x, f->extents_y);
    struct vec3 across = vec3_cross(f->extents_y, normal); /* yy extents_x - xy extents_y */
    struct vec3 extents_u =
        vec3_scale(vec3_add_scaled(across, f->extents_x, o->dilation), f->ux * f->vy * f->vy);
    struct vec3 extents_v = vec3_scale(f->extents_y, f->vy);
    struct vec3 by_u = vec3_add_scaled(vec3_scale(extents_u, uu), extents_v, uv);
    struct vec3 by_v = vec3_add_scaled(vec3_scale(extents_u, uv), extents_v, vv);
    struct vec3 by_extents_x = vec3_scale(by_u, f->ux);
    struct vec3 by_extents_y = vec3_add_scaled(vec3_scale(by_u, f->uy), by_v, f->vy);
    struct vec3 by_scale = vec3_add(vec3_multiply(by_u, extents_u), vec3_multiply(by_v, extents_v));
    if (o->lowers_opacity) {
        /* Half the covered determinant's gradient. */
        real covered = m->h / f->covered_determinant, dilation = o->covered_dilation;
        struct vec3 x = vec3_add_scaled(across, f->extents_x, dilation);
        struct vec3 y = vec3_add_scaled(vec3_cross(normal, f->extents_x), f->extents_y, dilation);
        by_extents_x = vec3_add_scaled(by_extents_x, x, covered);
        by_extents_y = vec3_add_scaled(by_extents_y, y, covered);
        by_scale = vec3_add_scaled(
            by_scale, vec3_add(vec3_multiply(x, f->extents_x), vec3_multiply(y, f->extents_y)),
            covered);
    }
    out[FIELD_LOG_SCALE] = by_scale.x;
    out[FIELD_LOG_SCALE + 1] = by_scale.y;
    out[FIELD_LOG_SCALE + 2] = by_scale.z;

    /* The rotation feels a torque; the quaternion's gradient is 2 (0, torque) q / |q|. */
    struct vec3 by_pixel_x = shape_offset(shape, by_extents_x);
    struct vec3 by_pixel_y = shape_offset(shape, by_extents_y);
    real twice = 2.0f * shape->inverse_length;
    struct vec3 torque = vec3_add_scaled(vec3_scale(vec3_cross(by_pixel_x, f->pixel_x), twice),
                                         vec3_cross(by_pixel_y, f->pixel_y), twice);
    struct vec3 turn = vec3_add_scaled(vec3_cross(torque, shape->axis), torque, shape->w);
    out[FIELD_ROTATION] = -vec3_dot(torque, shape->axis);
    out[FIELD_ROTATION + 1] = turn.x;
    out[FIELD_ROTATION + 2] = turn.y;
    out[FIELD_ROTATION + 3] = turn.z;

    struct vec3 forward = o->forward;
    real by_x, by_y, zero = real_all(0.0f);
    centre_gradient(f, m, &by_x, &by_y);
    real stretch_x = vec3_dot(by_pixel_x, forward) * s->inverse_depth;
    real stretch_y = vec3_dot(by_pixel_y, forward) * s->inverse_depth;
    real by_slope_x = (by_x - real_select(s->held_x == s->slope_x, stretch_x, zero)) * o->x.focal;
    real by_slope_y = (by_y - real_select(s->held_y == s->slope_y, stretch_y, zero)) * o->y.focal;
    real by_size = by_scale.x + by_scale.y + by_scale.z;
    real by_depth = -(by_slope_x * s->slope_x + by_slope_y * s->slope_y + by_size);
    struct vec3 by_position = vec3_scale(forward, by_depth);
    by_position = vec3_add_scaled(by_position, o->x.axis, by_slope_x);
    by_position = vec3_add_scaled(by_position, o->y.axis, by_slope_y);
    out[FIELD_POSITION] = by_position.x * s->inverse_depth;
    out[FIELD_POSITION + 1] = by_position.y * s->inverse_depth;
    out[FIELD_POSITION + 2] = by_position.z * s->inverse_depth;
    out[FIELD_OPACITY_LOGIT] = m->h * (1.0f - f->opacity);
}
