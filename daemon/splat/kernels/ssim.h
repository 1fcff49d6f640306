/* SSIM at one pixel, from the blurred moments of the image x and the target y.
 * The includer defines `real`, `mask` and the real_* functions. */
#pragma once

#include "splat/kernels/kernels.h"

#define SSIM_C1 1e-4f
#define SSIM_C2 9e-4f

FORMULA float ssim_weight_at(int radius, int distance)
{
    const float wide[SSIM_WIDE_RADIUS + 1] = {0.266011725f,  0.213005538f,   0.109360690f,
                                              0.0360007721f, 0.00759875814f, 0.00102838008f};
    return radius == SSIM_WIDE_RADIUS ? wide[distance] : distance ? 0.25f : 0.5f;
}

/* The loss's gradient is a multiple of blur(by_x) + x blur(by_square) + y blur(by_product). */
struct ssim_terms {
    real ssim;
    real by_x, by_square, by_product; /* Each is half of the derivative that it contributes. */
};

/* `squares` is the blurred x^2 + y^2. Everything is zero where the pixel is not inside. */
FORMULA struct ssim_terms ssim_terms_of(mask inside, real x, real y, real squares, real product)
{
    struct ssim_terms t;
    real mean_squares = x * x + y * y, mean_product = x * y;
    real light = 2.0f * mean_product + SSIM_C1, light_norm = mean_squares + SSIM_C1;
    real detail_norm = squares - mean_squares + SSIM_C2;
    real detail = 2.0f * (product - mean_product) + SSIM_C2;
    real inverse = real_keep(inside, 1.0f / (light_norm * detail_norm));
    t.ssim = light * detail * inverse;
    t.by_x = (y * (detail - light) + x * t.ssim * (light_norm - detail_norm)) * inverse;
    t.by_square = -t.ssim * light_norm * inverse;
    t.by_product = light * inverse;
    return t;
}

/* As an 8-bit file would hold it. */
FORMULA real rounded_to_byte(real value)
{
    value = real_min(real_max(value, real_all(0.0f)), real_all(1.0f));
    return real_floor(value * 255.0f + 0.5f) * (1 / 255.0f);
}
