#include "splat/view/orbit.h"

#include "splat/export/survey.h"
#include "splat/export/up.h"
#include "splat/ranking.h"
#include "splat/scene/space.h"

enum { SAMPLE_VIEWS = 256, CENTRE_ROUNDS = 200 };

#define DEPTH_TRUST 0.05 /* Beside the cameras' axes, which say nothing of depth when parallel. */

struct view_camera view_camera_of(const struct view *view)
{
    const struct pinhole *p = &view->camera;
    struct view_camera c = {.fx = p->fx,
                            .fy = p->fy,
                            .cx = p->cx,
                            .cy = p->cy,
                            .width = view->photo.width,
                            .height = view->photo.height};
    memcpy(c.rotation, p->rotation, sizeof c.rotation);
    pinhole_centre(p, c.position);
    return c;
}

/* Moves the centre to the mean of its nearest points on the cameras' axes, over and over. */
static void find_centre(const struct view_camera *cameras, size_t count, double depth,
                        double centre[3])
{
    for (int round = 0; round < CENTRE_ROUNDS; round++) {
        double next[3] = {0};
        for (size_t i = 0; i < count; i++) {
            const double *from = cameras[i].position, *forward = cameras[i].rotation[2];
            const double offset[3] = {centre[0] - from[0], centre[1] - from[1],
                                      centre[2] - from[2]};
            double along = round ? dot3(offset, forward) : depth;
            along += DEPTH_TRUST * (depth - along);
            for (int j = 0; j < 3; j++)
                next[j] += (from[j] + along * forward[j]) / (double)count;
        }
        memcpy(centre, next, sizeof next);
    }
}

/* Leaves the level part of `v`, and returns its height. */
static double level(double v[3], const double up[3])
{
    double height = dot3(v, up);
    for (int j = 0; j < 3; j++)
        v[j] -= height * up[j];
    return height;
}

static void face(struct orbit *o, const double direction[3])
{
    memcpy(o->outward, direction, sizeof o->outward);
    for (int axis = 0; axis < 3; axis++) {
        double length = sqrt(dot3(o->outward, o->outward));
        level(o->outward, o->up);
        if (sqrt(dot3(o->outward, o->outward)) > 1e-3 * length && normalise3(o->outward))
            return;
        memcpy(o->outward, (const double[3]){axis == 0, axis == 1}, sizeof o->outward);
    }
}

struct orbit orbit_of_scene(const struct scene *scene, double depth)
{
    struct view_camera cameras[SAMPLE_VIEWS];
    float radii[SAMPLE_VIEWS], heights[SAMPLE_VIEWS];
    size_t count = MIN(scene->view_count, SAMPLE_VIEWS);
    struct orbit o = {.lens = view_camera_of(&scene->views[0])};
    for (size_t i = 0; i < count; i++)
        cameras[i] = view_camera_of(&scene->views[i * scene->view_count / count]);
    up_from_cameras(scene, o.up);
    find_centre(cameras, count, depth, o.centre);
    for (size_t i = 0; i < count; i++) {
        double offset[3];
        for (int j = 0; j < 3; j++)
            offset[j] = cameras[i].position[j] - o.centre[j];
        heights[i] = (float)level(offset, o.up);
        radii[i] = (float)sqrt(dot3(offset, offset));
        if (i == 0)
            face(&o, offset);
    }
    o.radius = fmax(nth_smallest(radii, count, count / 2), 0.1 * depth);
    o.height = nth_smallest(heights, count, count / 2);
    return o;
}

struct orbit orbit_of_cloud(const struct cloud *cloud)
{
    struct cloud_survey survey = cloud_survey(cloud);
    struct orbit o = {.centre = {survey.centre[0], survey.centre[1], survey.centre[2]},
                      .radius = 1.6 * survey.radius,
                      .height = 0.8 * survey.radius,
                      .lens = {.width = 1280, .height = 720, .fx = 900, .fy = 900}};
    up_from_cloud(cloud, o.up);
    /* Posing tools put the origin among the cameras. */
    face(&o, (const double[]){-o.centre[0], -o.centre[1], -o.centre[2]});
    return o;
}

struct view_camera orbit_camera(const struct orbit *o, double turns)
{
    struct view_camera c = o->lens;
    double sideways[3], *right = c.rotation[0], *down = c.rotation[1], *forward = c.rotation[2];
    cross3(o->up, o->outward, sideways);
    for (int j = 0; j < 3; j++) {
        double outward =
            cos(2 * M_PI * turns) * o->outward[j] + sin(2 * M_PI * turns) * sideways[j];
        forward[j] = -(o->radius * outward + o->height * o->up[j]);
        c.position[j] = o->centre[j] - forward[j];
    }
    normalise3(forward);
    cross3(forward, o->up, right);
    normalise3(right);
    cross3(forward, right, down);
    c.cx = c.width / 2.0;
    c.cy = c.height / 2.0;
    return c;
}
