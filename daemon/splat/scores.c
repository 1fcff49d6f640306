#include "splat/scores.h"

#include <math.h>

static double counted_share(const struct photo *photo, int stride)
{
    size_t pixels = 0, counted = 0;
    for (int y = 0; y < photo->height; y += stride)
        for (int x = 0; x < photo->width; x += stride, pixels++)
            counted += photo_row(photo, photo->channels, y)[x] >= 128;
    return (double)counted / (double)pixels;
}

/* The loss takes masked pixels for perfect ones. */
struct scores scores_of(const struct loss_terms *terms, const struct photo *photo, int stride)
{
    double share = photo->masked ? counted_share(photo, stride) : 1;
    if (share == 0)
        return (struct scores){NAN, NAN};
    return (struct scores){.psnr = -10 * log10(fmax(terms->squared / share, 1e-10)),
                           .ssim = 1 - (1 - terms->ssim) / share};
}
