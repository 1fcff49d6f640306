#include "client/ctl/demo/camera.h"

#include "base/random.h"

struct camera camera_on_walk(vec focus, int index, int count, int width, int height)
{
    /* Irrational strides spread heights and distances evenly, over every nth view too. */
    float high = fraction(0.3f + (float)index * 0.7548777f);
    float far = fraction(0.35f + (float)index * 0.5698403f);
    float elevation = 0.14f + 0.52f * high * sqrtf(high), distance = 0.95f + 0.4f * far;
    float turns = 0.2f + (float)index / (float)count;
    struct random r = random_at(3, index, 0);
    for (int axis = 0; axis < 3; axis++)
        focus[axis] += (float)random_between(&r, -0.025, 0.025);

    struct camera c = {.azimuth = TURN * turns,
                       .pitch = elevation,
                       .focal_px = 0.95f * (float)MAX(width, height),
                       .width = width,
                       .height = height};
    c.forward = -(heading(turns) * cosf(elevation) + v3(0, sinf(elevation), 0));
    c.right = heading(turns - 0.25f);
    c.down = cross(c.forward, c.right);
    c.position = focus - c.forward * distance;
    return c;
}

bool camera_frames(const struct camera *camera, vec point)
{
    vec to = point - camera->position;
    float reach = 0.5f * dot(to, camera->forward) / camera->focal_px;
    return fabsf(dot(to, camera->right)) < reach * (float)camera->width &&
           fabsf(dot(to, camera->down)) < reach * (float)camera->height;
}
