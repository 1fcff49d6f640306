/* The table of checks. Sizes are small, so that a simulated GPU gets through them too. */
#include <stdio.h>

#include "splat/selftest/trial.h"

/* Around the width of a vector, a warp, a word of visibility and a block. */
static void check_tails(struct rig *rig, const struct recipe *recipe)
{
    static const size_t counts[] = {1, 3, 4, 7, 9, 15, 17, 31, 33, 64, 65, 127, 128, 129, 257};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct recipe sized = *recipe;
        sized.count = counts[i];
        sized.sh_degree = (int)(i % (MAX_SH_DEGREE + 1));
        sized.dense = i % 3 == 0;
        snprintf(rig->context, sizeof rig->context, "%zu Gaussians: ", counts[i]);
        check_scene(rig, &sized);
    }
}

/* A vector is projected if any of its lanes may show, so only a lone Gaussian shows a wrong cull.
 */
static void check_alone(struct rig *rig, const struct recipe *recipe)
{
    for (int i = 0; i < 150; i++) {
        struct trial t;
        trial_open(&t, rig, recipe);
        trial_project(&t);
    }
}

/* The rig has one workspace, which these leave larger and smaller in turn. */
static void check_reuse(struct rig *rig, const struct recipe *recipe)
{
    static const struct recipe sizes[] = {
        {.width = 20, .height = 9, .count = 40}, {.width = 70, .height = 66, .count = 400},
        {.width = 9, .height = 70, .count = 0},  {.width = 70, .height = 66, .count = 90},
        {.width = 3, .height = 2, .count = 200}, {.width = 97, .height = 12, .count = 500},
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct recipe sized = sizes[i];
        sized.min_transmittance = recipe->min_transmittance;
        snprintf(rig->context, sizeof rig->context, "scene %zu: ", i);
        check_scene(rig, &sized);
        if (sized.width * sized.height > 1000)
            continue;
        check_exposure(rig, &sized);
        check_loss(rig, &sized);
    }
}

struct check {
    const char *name;
    void (*run)(struct rig *rig, const struct recipe *recipe);
    struct recipe recipe;
};

/* clang-format off */
static const struct check checks[] = {
    {"scene_of_one_pixel", check_scene, {.width = 1, .height = 1, .count = 20, .sh_degree = 1}},
    {"scene_33x17", check_scene,
     {.width = 33, .height = 17, .count = 150, .sh_degree = 2, .dense = true}},
    {"scene_67x45", check_scene,
     {.width = 67, .height = 45, .count = 400, .sh_degree = 3, .min_transmittance = 1e-4f}},
    {"counts_around_tails", check_tails, {.width = 19, .height = 11, .outside = {0, 0.9}}},
    {"empty_model", check_scene, {.width = 33, .height = 17, .dense = true, .shows_nothing = true}},
    {"nothing_in_view", check_scene,
     {.width = 33, .height = 17, .count = 140, .sh_degree = 1, .sigma_px = {0.3, 2},
      .outside = {4, 40}, .behind_every = 2, .shows_nothing = true}},
    {"off_centre_camera", check_scene,
     {.width = 45, .height = 67, .count = 200, .sh_degree = 1, .outside = {0, 1.5},
      .off_centre = true}},
    {"behind_the_camera", check_scene,
     {.width = 33, .height = 17, .count = 140, .depth = {0.21, 3}, .behind_every = 2,
      .dense = true}},
    {"alone_beyond_an_edge", check_alone,
     {.width = 16, .height = 16, .count = 1, .sigma_px = {1, 4}, .thinness = {1, 1.01},
      .opacity = {0.9, 0.99}, .outside = {1.3, 2.6}}},
    {"in_the_camera_plane", check_scene,
     {.width = 33, .height = 17, .count = 140, .in_plane_every = 3}},
    {"bands_not_yet_in_use", check_scene,
     {.width = 33, .height = 17, .count = 140, .sh_degree = 1, .spare_bands = 2, .dense = true,
      .no_statistics = true}},
    {"tiny_gaussians", check_scene,
     {.width = 40, .height = 33, .count = 400, .sigma_px = {1e-4, 0.5}, .opacity = {0.002, 0.03}}},
    {"huge_gaussians", check_scene,
     {.width = 67, .height = 45, .count = 30, .sh_degree = 2, .sigma_px = {20, 2e4},
      .opacity = {0.01, 0.3}, .outside = {0, 4}}},
    {"needles", check_scene,
     {.width = 67, .height = 45, .count = 130, .sigma_px = {10, 1000}, .thinness = {50, 1e4},
      .outside = {0, 2}}},
    {"antialiased_needles", check_scene,
     {.width = 40, .height = 33, .count = 130, .sigma_px = {10, 300}, .thinness = {20, 1000},
      .dilation = 0.1f, .uncovered_dilation = 0.1f}},
    {"jacobian_margin", check_scene,
     {.width = 40, .height = 33, .count = 130, .sh_degree = 1, .sigma_px = {3, 30},
      .opacity = {0.02, 0.5}, .outside = {1.1, 2.5}, .off_centre = true}},
    {"antialiased", check_scene,
     {.width = 40, .height = 33, .count = 250, .sh_degree = 1, .sigma_px = {0.05, 10},
      .thinness = {1, 30}, .dilation = 0.1f, .uncovered_dilation = 0.1f}},
    {"partly_covered_dilation", check_scene,
     {.width = 40, .height = 33, .count = 250, .sigma_px = {0.05, 10}, .thinness = {1, 30},
      .uncovered_dilation = 0.225f, .no_statistics = true}},
    {"opaque_stacks", check_scene,
     {.width = 40, .height = 33, .count = 200, .sigma_px = {3, 25}, .thinness = {1, 2},
      .opacity = {0.97, 0.99999}, .min_transmittance = 1e-4f}},
    {"pixels_closed_early", check_scene,
     {.width = 40, .height = 33, .count = 400, .sigma_px = {2, 8}, .opacity = {0.3, 0.99},
      .min_transmittance = 0.02f}},
    {"hidden_layers_not_replayed", check_scene,
     {.width = 40, .height = 33, .count = 400, .sigma_px = {2, 8}, .opacity = {0.1, 0.6},
      .min_transmittance = 1e-4f, .min_backward_transmittance = 0.2f}},
    {"fringes_skipped", check_scene,
     {.width = 40, .height = 33, .count = 130, .sigma_px = {0.5, 8}, .min_alpha = 0.02f}},
    {"black_on_black", check_scene, {.width = 33, .height = 17, .count = 130, .black = true}},
    {"long_tile_lists", check_scene,
     {.width = 21, .height = 10, .count = 2100, .sigma_px = {0.5, 3}, .opacity = {0.005, 0.04},
      .depth = {0.3, 5000}, .min_transmittance = 1e-4f}},
    {"long_lists_closed_early", check_scene,
     {.width = 21, .height = 10, .count = 2100, .sigma_px = {0.5, 2}, .opacity = {0.02, 0.2},
      .min_transmittance = 0.005f, .min_backward_transmittance = 0.1f}},
    {"many_tiles", check_scene,
     {.width = 530, .height = 70, .count = 200, .sigma_px = {0.5, 25}, .thinness = {1, 20}}},
    {"values_that_are_not_finite", check_scene,
     {.width = 33, .height = 17, .count = 200, .sh_degree = 1, .broken_every = 3}},
    {"values_that_are_not_finite_dense", check_scene,
     {.width = 33, .height = 17, .count = 200, .sh_degree = 3, .broken_every = 3, .dense = true}},
    {"loss_of_one_pixel", check_loss, {.width = 1, .height = 1}},
    {"loss_33x17", check_loss, {.width = 33, .height = 17}},
    {"loss_67x45", check_loss, {.width = 67, .height = 45}},
    {"loss_of_a_tall_image", check_loss, {.width = 7, .height = 175}},
    {"loss_with_no_padding", check_loss, {.width = 32, .height = 32}},
    {"targets_with_alpha_strides_and_boxes", check_targets, {.width = 35, .height = 13}},
    {"exposure_of_one_pixel", check_exposure, {.width = 1, .height = 1}},
    {"exposure_67x45", check_exposure, {.width = 67, .height = 45}},
    {"noise", check_noise,
     {.width = 16, .height = 16, .count = 2500, .sigma_px = {0.5, 2}, .thinness = {1, 3},
      .opacity = {0.001, 0.03}, .dense = true}},
    {"slow_moments", check_slow_moments, {.width = 16, .height = 16, .count = 20}},
    {"lean_harmonics", check_scene,
     {.width = 33, .height = 17, .count = 150, .sh_degree = 2, .spare_bands = 1,
      .lean_harmonics = true}},
    {"lean_harmonics_not_finite", check_scene,
     {.width = 33, .height = 17, .count = 150, .sh_degree = 3, .broken_every = 3,
      .lean_harmonics = true}},
    {"lean_harmonics_of_foreign_gradients", check_foreign_gradients,
     {.width = 16, .height = 16, .count = 128, .sh_degree = 1, .lean_harmonics = true}},
    {"gather", check_gather, {.count = 300}},
    {"edit_and_clamp", check_edit_and_clamp, {.count = 300}},
    {"one_workspace_across_sizes", check_reuse, {.min_transmittance = 1e-4f}},
    {"whole_step", check_whole_step,
     {.width = 67, .height = 53, .count = 700, .sh_degree = 3, .outside = {0, 1.4},
      .off_centre = true, .uncovered_dilation = 0.2f, .min_transmittance = 1e-4f}},
    {"dealing_to_spans", check_dealing, {.width = 45, .height = 38, .count = 4200}},
    {"accumulate", check_accumulate, {.count = 17000}},
    {"crowded_tiles", check_scene,
     {.width = 19, .height = 29, .count = 1100, .sigma_px = {0.5, 3}, .opacity = {0.02, 0.2}}},
    {"very_crowded_tiles", check_scene,
     {.width = 35, .height = 18, .count = 7000, .sigma_px = {0.2, 0.8}, .opacity = {0.01, 0.05}}},
    {"crowded_by_large_gaussians", check_scene,
     {.width = 9, .height = 31, .count = 3500, .sigma_px = {8, 20}, .thinness = {1, 1.5},
      .opacity = {0.01, 0.02}, .min_transmittance = 0.01f}},
};
/* clang-format on */

size_t selftest_count(void) { return COUNT_OF(checks); }

const char *selftest_name(size_t check) { return checks[check].name; }

struct selftest_verdict selftest_run(const struct selftest_subject *subject, size_t check)
{
    struct rig rig;
    rig_open(&rig, subject);
    rig.random = random_at(subject->seed, check, 0);
    checks[check].run(&rig, &checks[check].recipe);
    rig_close(&rig);
    return rig.verdict;
}
