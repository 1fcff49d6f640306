/* Rotates a cloud about the origin, so that it looks the same to cameras that turn with it. */
#pragma once

#include "splat/export/cloud.h"

/* `quaternion` is a unit w x y z. Also gives its matrix. */
void cloud_turn(struct cloud *cloud, const double quaternion[4], double matrix[3][3]);
