/* Scores a model on its held-out views, and shows it. Threads: the job's runner. */
#pragma once

#include "splat/scores.h"
#include "splat/trainer.h"

/* Means over the held-out views, or NaN if none has a pixel to score. Masked ones do not count.
 * With a path it also writes a preview: of held-out views, or else of training views. */
MUST_CHECK bool review(struct trainer *t, const char *preview_path, struct scores *mean,
                       struct error *err);
