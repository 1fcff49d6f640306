/* The first Gaussians: round ones at the sparse points, and more where a view sees none. */
#pragma once

#include "splat/dataset.h"

struct seeding {
    size_t most; /* A larger cloud is thinned. */
    float opacity;
    float size;     /* Of the spacing between neighbours. */
    float largest;  /* Of the typical depth; 0 for no limit. */
    bool fill_gaps; /* Always done when there are hardly any points. */
};

/* In Morton order. */
struct seeds {
    size_t count;
    float (*positions)[3];
    float (*colours)[3];
    float *sizes;
    float opacity;
};

MUST_CHECK bool seeds_open(struct seeds *seeds, const struct dataset *d,
                           const struct seeding *seeding, const struct job_host *host,
                           struct error *err);
void seeds_close(struct seeds *seeds); /* Also accepts half-open or zeroed seeds. */
