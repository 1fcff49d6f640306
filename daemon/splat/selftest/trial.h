/* One synthetic scene on its way through the kernels. Each stage is judged on the inputs that the
 * device gave it, so an error shows in the stage that made it, and tolerances stay tight.
 * Ownership: the rig's. Each function does nothing once the rig has stopped. */
#pragma once

#include "splat/selftest/rig.h"
#include "splat/selftest/synthetic.h"

struct trial {
    struct rig *rig;
    struct recipe recipe;
    struct exact_learner *learners; /* [padded count]: the model as it starts */
    struct mirror arrays[MODEL_ARRAYS], geometry_gradient, colour_gradient;
    struct mirror records, record_gradients, visible, image, image_gradient;
    struct project_args view;
    struct blend_args blend;
};

void trial_open(struct trial *t, struct rig *rig, const struct recipe *recipe);
void trial_upload_model(struct trial *t); /* As it starts. */
void trial_download_model(struct trial *t);

/* These read the host's side of the mirrors. */
struct exact_learner trial_learner(const struct trial *t, size_t gaussian);
struct exact_gaussian trial_gradient(const struct trial *t, size_t gaussian);
bool trial_is_visible(const struct trial *t, size_t gaussian);

struct update_args trial_update_args(const struct trial *t, enum update_form form);

/* Each runs its kernels and downloads their results. They follow one another in this order. */
void trial_project(struct trial *t);
void trial_blend(struct trial *t);
void trial_update(struct trial *t);

/* A float kernel cannot be asked for more than the exact answer to slightly wrong inputs. So the
 * tolerance of a projection is how far the reference moves when its inputs are jiggled by this
 * much, relatively. That is tight where the problem is well conditioned, and honest for needles. */
#define JIGGLE (32 * FLOAT_ULP)
enum { JIGGLES = 6 };

struct exact_gaussian trial_jiggle(const struct trial *t, size_t gaussian);

/* u = ux dx + uy dy and v = vy dy, as in a record. */
struct frame {
    double ux, uy, vy;
};

struct frame frame_of(const struct exact_splat *splat);

/* The checks that the table lists. */
void check_scene(struct rig *rig, const struct recipe *recipe);
void check_whole_step(struct rig *rig, const struct recipe *recipe);
void check_slow_moments(struct rig *rig, const struct recipe *recipe);
void check_foreign_gradients(struct rig *rig, const struct recipe *recipe);
void check_noise(struct rig *rig, const struct recipe *recipe);
void check_loss(struct rig *rig, const struct recipe *recipe);
void check_targets(struct rig *rig, const struct recipe *recipe);
void check_exposure(struct rig *rig, const struct recipe *recipe);
void check_gather(struct rig *rig, const struct recipe *recipe);
void check_edit_and_clamp(struct rig *rig, const struct recipe *recipe);
void check_dealing(struct rig *rig, const struct recipe *recipe);
void check_accumulate(struct rig *rig, const struct recipe *recipe);
