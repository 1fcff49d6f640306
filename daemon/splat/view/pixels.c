#include "splat/view/pixels.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "splat/ranking.h"
#include "splat/scene/photo.h"

enum { RUN_PIXELS = IMAGE_ALIGNMENT, SAMPLE_SIDE = 48, RAMP_STEPS = 1024 };

#define SOLID_COVER 0.5f    /* A pixel that is less covered does not set the range of depths. */
#define OUTLIER_SHARE 0.02f /* Of the pixels, at each end of that range. */

static uint32_t byte_of(float value)
{
    return (uint32_t)(int32_t)CLAMP(value * 255 + 0.5f, 0.0f, 255.0f);
}

/* Whole runs, into the row's padding, so that it is vectorised. A pixel is then one store. */
void pixels_of_colour(struct image image, const struct rgb_image *out)
{
    uint8_t *to = out->pixels;
    for (int y = 0; y < image.height; y++) {
        const float *red = image_row(image, 0, y), *green = image_row(image, 1, y),
                    *blue = image_row(image, 2, y);
        for (int left = 0; left < image.width; left += RUN_PIXELS) {
            uint32_t run[RUN_PIXELS];
            for (int x = 0; x < RUN_PIXELS; x++)
                run[x] = htole32(byte_of(red[left + x]) | byte_of(green[left + x]) << 8 |
                                 byte_of(blue[left + x]) << 16);
            int last = MIN(image.width - left, RUN_PIXELS) - 1;
            for (int x = 0; x < last; x++, to += 3)
                memcpy(to, &run[x], sizeof *run);
            to = mempcpy(to, &run[last], 3);
        }
    }
}

static void find_nearness_range(struct image image, float *low, float *high)
{
    float samples[SAMPLE_SIDE * SAMPLE_SIDE];
    size_t count = 0;
    for (int row = 0; row < SAMPLE_SIDE; row++) {
        for (int column = 0; column < SAMPLE_SIDE; column++) {
            int x = column * image.width / SAMPLE_SIDE, y = row * image.height / SAMPLE_SIDE;
            float cover = image_row(image, 1, y)[x], sum = image_row(image, 0, y)[x];
            if (cover > SOLID_COVER && isnormal(sum))
                samples[count++] = logf(sum / cover);
        }
    }
    size_t outliers = (size_t)(OUTLIER_SHARE * (float)count);
    *low = count ? nth_smallest(samples, count, outliers) : 0;
    *high = fmaxf(count ? nth_smallest(samples, count, count - 1 - outliers) : 0, *low + 0.01f);
}

/* Its lightness rises all the way, so it reads without colour vision too. */
static void fill_ramp(float ramp[RAMP_STEPS][3])
{
    static const float stops[][3] = {
        {24, 22, 74}, {52, 78, 156}, {36, 146, 166}, {104, 200, 126}, {252, 238, 120}};
    const size_t spans = COUNT_OF(stops) - 1;
    for (size_t i = 0; i < RAMP_STEPS; i++) {
        size_t span = i * spans / RAMP_STEPS;
        float along = (float)(i * spans % RAMP_STEPS) / RAMP_STEPS;
        for (int c = 0; c < 3; c++)
            ramp[i][c] = stops[span][c] + along * (stops[span + 1][c] - stops[span][c]);
    }
}

void pixels_of_depth(struct image image, const struct rgb_image *out)
{
    float ramp[RAMP_STEPS][3], low, high;
    fill_ramp(ramp);
    find_nearness_range(image, &low, &high);
    uint8_t *to = out->pixels;
    for (int y = 0; y < image.height; y++) {
        const float *sums = image_row(image, 0, y), *covers = image_row(image, 1, y);
        for (int x = 0; x < image.width; x++) {
            float step = (logf(sums[x] / covers[x]) - low) * (RAMP_STEPS / (high - low));
            const float *colour = ramp[(int)CLAMP(step, 0.0f, RAMP_STEPS - 1.0f)];
            for (int c = 0; c < 3; c++)
                *to++ = (uint8_t)(int)(colour[c] * CLAMP(covers[x], 0.0f, 1.0f));
        }
    }
}

void pixels_of_photo(const struct photo *photo, const float background[3],
                     const struct rgb_image *out)
{
    size_t count = (size_t)photo->width * (size_t)photo->height;
    for (int c = 0; c < 3; c++) {
        const uint8_t *plane = photo_row(photo, c, 0);
        for (size_t i = 0; i < count; i++) {
            float alpha = photo->channels == 4 ? (float)photo_row(photo, 3, 0)[i] / 255 : 1;
            float value = (float)plane[i] * alpha + 255 * background[c] * (1 - alpha);
            out->pixels[3 * i + (size_t)c] = (uint8_t)(int)(value + 0.5f);
        }
    }
}
