/* Clusters the Gaussians' view-dependent colours, so that many share one entry of a palette.
 * The result depends on the cloud alone, whatever the team's size. */
#pragma once

#include "runtime/team.h"
#include "splat/export/survey.h"

enum { PALETTE_MAX_ENTRIES = 1 << 16 };

struct palette {
    size_t count;
    float *entries;   /* [count][the coefficients above degree 0][3] */
    uint16_t *labels; /* Each Gaussian's entry. */
};

/* The cloud is not empty, and its degree is at least 1. Free the palette also after a failure. */
MUST_CHECK bool palette_fit(struct palette *palette, const struct cloud *cloud, size_t most_entries,
                            struct team *team, struct error *err);
void palette_free(struct palette *palette);
