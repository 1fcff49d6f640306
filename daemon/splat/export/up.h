/* Estimates of the unit vector that points up. Where nothing shows it, they give -y. */
#pragma once

#include "splat/export/cloud.h"
#include "splat/scene/scene.h"

void up_from_cameras(const struct scene *scene, double up[3]);
void up_from_cloud(const struct cloud *cloud, double up[3]);
