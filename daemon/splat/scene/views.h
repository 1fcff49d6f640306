/* Examines a capture's photographs on all cores, and leaves out those that are missing or damaged.
 * A small scene is decoded here too, so that all its damage is known before training. */
#pragma once

#include "splat/scene/recipe.h"

struct views {
    struct recipe *recipes; /* Of the usable shots, in order. */
    struct photo *decoded;  /* For each recipe, or NULL. */
    size_t count;
};

/* Fails if most shots to train on are unusable, with the first fault in name order.
 * The caller frees the views, also after a failure. */
MUST_CHECK bool views_plan(struct views *views, const struct source *source,
                           const struct capture *capture, const struct scene_settings *settings,
                           enum scrutiny scrutiny, struct error *err);
void views_free(struct views *views); /* Also accepts zeroed views. */

uint64_t views_bytes(const struct views *views); /* Of them all, decoded. */
