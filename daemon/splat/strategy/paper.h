/* What the classic and MCMC strategies share: the schedule of Kerbl et al. 2023. It does not scale
 * with --steps, so a shorter run is the start of a 30,000-step one. */
#pragma once

#include "splat/strategy/strategy.h"

enum { PAPER_STEPS = 30000 };

#define PAPER_MIN_OPACITY 0.005f

/* Steps done. Only a time limit stretches them, so that the run ends where the paper's does. */
double paper_steps_done(const struct run *run);

bool paper_refines_now(const struct run *run);
void paper_choose(struct splat_options *options, int64_t max_gaussians, int64_t refine_until);

/* Restarts the blend weights before the last whole pass, so that export knows what is hidden. */
MUST_CHECK bool paper_weigh_last_pass(struct run *run, const struct model *model,
                                      struct error *err);
void paper_plan_step(const struct run *run, struct step_plan *plan);
