/* How near a render is to its photograph. Masked pixels do not count. */
#pragma once

#include "splat/kernels/kernels.h"
#include "splat/scene/photo.h"

struct scores {
    double psnr, ssim;
};

/* From the loss on every `stride`th pixel, from the first. NaN if all of those are masked. */
struct scores scores_of(const struct loss_terms *terms, const struct photo *photo, int stride);
