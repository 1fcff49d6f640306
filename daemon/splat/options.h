/* What a user can ask of a splat job. */
#pragma once

#include "proto/options.h"

enum splat_preset { PRESET_DRAFT, PRESET_STANDARD, PRESET_BEST };
enum splat_parallel { PARALLEL_SHARD, PARALLEL_REPLICATE };
enum splat_strategy { STRATEGY_DEFAULT, STRATEGY_CLASSIC, STRATEGY_MCMC };

/* The original trainer's settings, for the papers' strategies. -1 leaves the paper's value. */
struct paper_options {
    double position_lr_init, position_lr_final, feature_lr, opacity_lr, scaling_lr, rotation_lr;
    double lambda_dssim, densify_grad_threshold, percent_dense;
    int64_t position_lr_max_steps, densify_from_iter, densify_until_iter, densification_interval;
    int64_t opacity_reset_interval;
};

/* Zero (for `sh_degree`, -1) leaves the choice to the recipe. */
struct splat_options {
    int preset;   /* enum splat_preset */
    int strategy; /* enum splat_strategy */
    int64_t steps;
    double time_limit_seconds;
    int64_t holdout;
    struct option_colour background;
    int64_t max_gaussians;
    int64_t downscale, max_side, resolution, photo_cache_mib;
    char images[OPTION_TEXT_BYTES];
    bool masks;
    int64_t seed;
    int64_t sh_degree;
    bool antialias;
    bool exposure;
    bool sync;
    int64_t checkpoint_every, device_count; /* The core reads these and `sync`, by their keys. */
    int parallel;                           /* enum splat_parallel */
    bool double_buffer;

    char init[PATH_MAX];
    unsigned export_formats; /* 1 << enum cloud_format */
    bool upright, original_layout;
    char crop[OPTION_TEXT_BYTES];
    char test_iterations[OPTION_TEXT_BYTES], save_iterations[OPTION_TEXT_BYTES];
    struct paper_options paper;

    bool has_image_loss, has_regulariser; /* No options: they follow from the job's operators. */
};

extern const struct option_table splat_option_table;

bool splat_option_is_for_papers(const struct option_spec *spec);

/* The least step after `step` in a list such as "7000,30000", or 0 if there is none. */
int64_t step_list_next(const char *list, int64_t step);
