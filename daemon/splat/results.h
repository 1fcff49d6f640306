/* What a trained job leaves: the model, its scores and a preview.
 * Threads: the job's runner. */
#pragma once

#include "splat/trainer.h"

#define MODEL_FILE "model.ply"
#define PREVIEW_FILE "preview.png"

/* First removes the Gaussians that cannot be seen, so that the scores are those of the file. */
MUST_CHECK bool results_write(struct trainer *t, const char *folder, cJSON *report,
                              struct error *err);
