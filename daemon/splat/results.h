/* What a job leaves: the model in each format that was asked for, its scores and a preview.
 * Threads: the job's runner. */
#pragma once

#include "splat/trainer.h"

/* Scores or saves the model, if the options name this step. */
MUST_CHECK bool results_after_step(struct trainer *t, struct error *err);

/* The scores are those of the file, which leaves out the Gaussians that cannot be seen. To make
 * room for its copies it frees the optimiser's state, so any checkpoint comes before it. */
MUST_CHECK bool results_write(struct trainer *t, const char *folder, cJSON *report,
                              struct error *err);
