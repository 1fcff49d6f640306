/* What the demo shows. The table stands at the origin, and the window is towards -x. */
#pragma once

#include "client/ctl/demo/world.h"

void room_build(struct world *world);       /* Walls, furniture and lights. */
void still_life_build(struct world *world); /* The table, what is on it, and the focus. */
