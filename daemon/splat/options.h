/* What a user can ask of a splat job. */
#pragma once

#include "proto/options.h"

enum splat_preset { PRESET_DRAFT, PRESET_STANDARD, PRESET_BEST };
enum splat_strategy { STRATEGY_DEFAULT, STRATEGY_CLASSIC, STRATEGY_MCMC };

/* Zero (for `sh_degree`, -1) leaves the choice to the recipe. */
struct splat_options {
    int preset;   /* enum splat_preset */
    int strategy; /* enum splat_strategy */
    int64_t steps;
    double time_limit_seconds;
    int64_t holdout;
    struct option_colour background;
    int64_t max_gaussians;
    int64_t downscale, max_side, resolution;
    char images[OPTION_TEXT_BYTES];
    bool masks;
    int64_t seed;
    int64_t sh_degree;
    bool antialias;
    bool exposure;
    bool sync;
    int64_t checkpoint_every; /* The core reads this and `sync`, by their keys. */
};

extern const struct option_table splat_option_table;
