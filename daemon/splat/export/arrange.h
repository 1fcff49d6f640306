/* Stands a model upright and crops it. Threads: any. */
#pragma once

#include "splat/export/cloud.h"

struct scene;

/* Upright is as viewers take a PLY: up is -y. */
struct upright {
    enum { UPRIGHT_OFF, UPRIGHT_AUTO, UPRIGHT_GIVEN } mode;
    double up[3]; /* If given: the unit vector that points up now. */
};

/* Keeps Gaussians by their centres, in the coordinates that they have after any turn. */
struct crop {
    enum { CROP_OFF, CROP_AUTO, CROP_BOX, CROP_SPHERE } mode;
    double low[3], high[3];
    double centre[3], radius;
};

/* Both take NULL, "" and "off" for off, and "auto". Upright also takes an axis ("z", "-y") or
 * "X,Y,Z". Crop takes the corners of a box, "X0,Y0,Z0,X1,Y1,Z1", or a sphere, "X,Y,Z,RADIUS".
 * Anything else gives ERR_USAGE. */
MUST_CHECK bool upright_parse(const char *text, struct upright *upright, struct error *err);
MUST_CHECK bool crop_parse(const char *text, struct crop *crop, struct error *err);

/* From a scene's coordinates to a model's: rotation (point - origin). */
struct placement {
    double rotation[3][3];
    double origin[3];
};

#define PLACEMENT_UNCHANGED ((struct placement){.rotation = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}})

/* Turns the cloud about its origin, spherical harmonics included, and then crops it. `scene` gives
 * the cameras for UPRIGHT_AUTO; with NULL, up is estimated from the cloud's largest plane.
 * Sets placement->rotation, and leaves its origin alone. A crop that would leave nothing of a cloud
 * gives ERR_INPUT and says where the cloud lies; it is then turned but whole. */
MUST_CHECK bool cloud_arrange(struct cloud *cloud, const struct upright *upright,
                              const struct crop *crop, const struct scene *scene,
                              struct placement *placement, struct error *err);
