/* A model on a CPU device in which every value says which Gaussian it started in. */
#pragma once

#include "splat/strategy/census.h"
#include "splat/strategy/strategy.h"
#include "tests/splat/judge.h"

enum { TAGGED_MAX = 80000 };

/* What a test sets, and what it reads back. */
struct tagged_gaussian {
    struct geometry geometry;
    float views, gradient;  /* The statistics. */
    size_t origin;          /* Read back only. */
    bool fresh;             /* Read back only: its optimiser state is all zeros. */
    bool opacity_restarted; /* Read back only: just the opacity's moments are. */
};

struct tagged {
    struct judge judge;
    struct job_devices devices;
    struct crew crew;
    struct model model;
    struct dataset dataset;
    struct splat_options options;
    struct run run;
    struct tagged_gaussian gaussians[TAGGED_MAX];
    size_t count;
};

/* Empty, with an extent of 10 and no limit on growth. */
struct tagged *tagged_open(struct test *t);
void tagged_close(struct tagged *m);

/* A round one, at a place of its own. */
struct tagged_gaussian *tagged_add(struct tagged *m, float scale, float opacity, float gradient);
bool tagged_upload(struct test *t, struct tagged *m);

/* Replaces `gaussians` with the device's. The test fails if a Gaussian's arrays are of different
 * origins, or the padding is not zero. */
bool tagged_download(struct test *t, struct tagged *m);

/* Uploads, lets the strategy refine after that step, and downloads. */
bool tagged_refine(struct test *t, struct tagged *m, const struct strategy *strategy, int64_t step);

size_t tagged_successors(const struct tagged *m, size_t origin);

/* Gives the options the settings of the strategy's paper. */
void tagged_choose(struct tagged *m, const struct strategy *strategy);
