/* What a job leaves: the model in each format that was asked for, its scores and a preview.
 * Threads: the job's runner. */
#pragma once

#include "splat/trainer.h"

/* Scores or saves the model, if the options name this step. */
MUST_CHECK bool results_after_step(struct trainer *t, struct error *err);

/* First removes the Gaussians that cannot be seen, so that the scores are those of the file. */
MUST_CHECK bool results_write(struct trainer *t, const char *folder, cJSON *report,
                              struct error *err);

/* The model alone, as a PLY in the scene's coordinates. Any thread. */
MUST_CHECK bool results_write_snapshot(const struct snapshot *snapshot, const char *folder,
                                       struct error *err);
