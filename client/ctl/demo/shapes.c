#include "client/ctl/demo/shapes.h"

/* A Catmull-Rom spline. */
vec curve_at(struct curve curve, float t)
{
    int last = curve.count - 1;
    float x = t * (float)last;
    int i = CLAMP((int)x, 0, last - 1);
    x -= (float)i;
    vec from = curve.knots[i], to = curve.knots[i + 1], chord = to - from;
    vec leaving = i > 0 ? 0.5f * (to - curve.knots[i - 1]) : chord;
    vec arriving = i + 1 < last ? 0.5f * (curve.knots[i + 2] - from) : chord;
    return from + x * chord + x * (1 - x) * mix(leaving - chord, chord - arriving, x);
}

/* An origin and three axes, with a curve for the shapes that follow one. */
struct placed {
    vec origin, x, y, z;
    struct curve curve;
    float thickness;
};

static vec quad_surface(const void *shape, float u, float v)
{
    const struct placed *s = shape;
    return s->origin + s->x * u + s->y * v;
}

void add_quad(struct world *world, const struct material *material, vec corner, vec side_u,
              vec side_v)
{
    struct placed s = {.origin = corner, .x = side_u, .y = side_v};
    world_add_patch(world, material, 1, 1, quad_surface, &s);
}

void add_box(struct world *world, const struct material *material, vec base, vec size, float turns)
{
    vec x = heading(turns) * size[0], y = v3(0, size[1], 0), z = heading(turns + 0.25f) * size[2];
    vec low = base - 0.5f * (x + z);
    add_quad(world, material, low + z, x, y);
    add_quad(world, material, low + x, -x, y);
    add_quad(world, material, low + x + z, -z, y);
    add_quad(world, material, low, z, y);
    add_quad(world, material, low + y, z, x);
    add_quad(world, material, low, x, z);
}

static struct placed placed_about(vec origin, vec axis)
{
    vec x = across(axis) * norm(axis);
    return (struct placed){.origin = origin, .x = x, .y = axis, .z = cross(unit(axis), x)};
}

static vec revolve(const struct placed *s, float u, float radius, float height)
{
    return s->origin + s->y * height + (s->x * cosf(TURN * u) + s->z * sinf(TURN * u)) * radius;
}

static vec turned_surface(const void *shape, float u, float v)
{
    const struct placed *s = shape;
    vec knot = curve_at(s->curve, v);
    return revolve(s, u, knot[0], knot[1]);
}

void add_turned(struct world *world, const struct material *material, vec base, vec axis,
                struct curve profile, int columns)
{
    struct placed s = placed_about(base, axis);
    s.curve = profile;
    world_add_patch(world, material, columns, (profile.count - 1) * (columns > 16 ? 3 : 2),
                    turned_surface, &s);
}

static vec ball_surface(const void *shape, float u, float v)
{
    return revolve(shape, u, sinf(TURN / 2 * v), -cosf(TURN / 2 * v));
}

void add_ball(struct world *world, const struct material *material, vec centre, float radius)
{
    struct placed s = placed_about(centre, v3(0, radius, 0));
    int rows = MIN(5 + (int)(radius * 200), 16);
    world_add_patch(world, material, 2 * rows, rows, ball_surface, &s);
}

static vec ring_surface(const void *shape, float u, float v)
{
    const struct placed *s = shape;
    return revolve(s, u, 1 + s->thickness * cosf(TURN * v), s->thickness * sinf(TURN * v));
}

void add_ring(struct world *world, const struct material *material, vec centre, vec axis,
              float radius, float thickness)
{
    struct placed s = placed_about(centre, unit(axis) * radius);
    s.thickness = thickness / radius;
    world_add_patch(world, material, 36, 6, ring_surface, &s);
}

/* The path is taken to lie near one plane, whose normal is s->y, so the tube does not twist. */
static vec tube_surface(const void *shape, float u, float v)
{
    const struct placed *s = shape;
    vec knot = curve_at(s->curve, v);
    vec ahead = unit(curve_at(s->curve, v + 0.01f) - curve_at(s->curve, v - 0.01f));
    vec side = unit(cross(s->y, ahead));
    vec p = knot + (side * cosf(TURN * u) + cross(ahead, side) * sinf(TURN * u)) * knot[3];
    return s->origin + s->x * p[0] + v3(0, p[1], 0) + s->z * p[2];
}

void add_tube(struct world *world, const struct material *material, vec origin, float turns,
              struct curve path)
{
    vec start = path.knots[1] - path.knots[0], end = path.knots[path.count - 1] - path.knots[1];
    vec plane = cross(start, end);
    struct placed s = {.origin = origin,
                       .x = heading(turns),
                       .y = norm(plane) > 1e-7f ? unit(plane) : across(start),
                       .z = heading(turns + 0.25f),
                       .curve = path};
    world_add_patch(world, material, path.knots[0][3] > 0.004f ? 10 : 5, 4 * (path.count - 1),
                    tube_surface, &s);
}

static vec blade_surface(const void *shape, float u, float v)
{
    const struct placed *s = shape;
    float out = 2 * u - 1, fullness = 2 * sqrtf(v * (1 - v) + 0.002f) * (0.7f + 0.5f * v);
    vec cupped = unit(s->z) * (0.4f * norm(s->x) * out * out);
    return s->origin + s->y * v + s->z * (v * v) + (s->x * out + cupped) * fullness;
}

void add_blade(struct world *world, const struct material *material, vec root, vec reach, vec bend,
               float width)
{
    struct placed s = {
        .origin = root, .x = unit(cross(reach, bend)) * (width / 2), .y = reach, .z = bend};
    world_add_patch(world, material, width > 0.02f ? 4 : 2, width > 0.02f ? 7 : 4, blade_surface,
                    &s);
}
