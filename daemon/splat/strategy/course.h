/* The course of the default recipe: how long and large a run is, and where it stands.
 *
 * A run shapes the model with large steps on sampled pixels. Much more of that would fit each
 * photograph's own lighting with haze. So a long run spends its second part polishing: twice the
 * Gaussians and every pixel, while the large ones hold still. `best` is `standard`, polished. */
#pragma once

#include "splat/strategy/strategy.h"

struct course {
    bool polishing;
    double stage, previous_stage;   /* Of this part, from 0 to 1, after this step and the last. */
    double effort;                  /* The steps of shaping, over a draft's. */
    double detail;                  /* The effort that the views can put into detail. */
    double first_count, last_count; /* The Gaussians that this part grows from and to. */
};

void course_choose(const struct dataset *dataset, enum device_type device,
                   struct splat_options *options, struct seeding *seeding);

struct course course_of(const struct run *run);
