#include "splat/scene/undistort.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/scene/photo.h"

enum { ALPHA = 3, CHECKED_LINES = 32, REACH_STEPS = 256 };

#define NEGLIGIBLE_PIXELS 0.02
#define WIDEST_TANGENT 1.73 /* 60 degrees off the axis. Past it, a pinhole stretches too much. */
#define LEAST_GROWTH 1.1
#define MOST_GROWTH 1.7

typedef float floats __attribute__((vector_size(16)));
typedef int32_t ints __attribute__((vector_size(16)));

struct film film_resized(struct film film, int width, int height)
{
    double x = (double)width / film.width, y = (double)height / film.height;
    return (struct film){film.fx * x, film.fy * y, film.cx * x, film.cy * y, width, height};
}

/* Where a place on the pinhole's film lies in the photograph; NaN if the lens does not reach. */
static void trace(const struct undistortion *u, double x, double y, double out[2])
{
    double across = (x - u->to.cx) / u->to.fx, down = (y - u->to.cy) / u->to.fy;
    if (across * across + down * down > u->reach * u->reach) {
        out[0] = out[1] = NAN;
        return;
    }
    lens_distort(u->lens, across, down, out);
    out[0] = out[0] * u->from.fx + u->from.cx;
    out[1] = out[1] * u->from.fy + u->from.cy;
}

static bool is_on_film(const struct film *film, double x, double y)
{
    return x >= 0 && x <= film->width && y >= 0 && y <= film->height;
}

static double reach_of(const struct lens *lens)
{
    double reached = 0, before = 0, bent[2];
    for (int step = 1; step < REACH_STEPS; step++) {
        double tangent = tan(M_PI_2 * step / REACH_STEPS);
        lens_distort(lens, tangent * M_SQRT1_2, tangent * M_SQRT1_2, bent);
        if (!(bent[0] + bent[1] > before))
            break;
        before = bent[0] + bent[1];
        reached = tangent;
    }
    return reached;
}

/* The pixels to add on one side, whose edge is `edge` pixels from the centre along (dx, dy). */
static int margin_of(const struct undistortion *u, double edge, int dx, int dy)
{
    const struct film *f = &u->from;
    double most = fmin(MOST_GROWTH * edge, WIDEST_TANGENT * (dx ? f->fx : f->fy));
    double kept = edge, at[2];
    for (int step = 1; step <= CHECKED_LINES && most > edge; step++) {
        double out = edge + (most - edge) * step / CHECKED_LINES;
        trace(u, f->cx + dx * out, f->cy + dy * out, at);
        if (!is_on_film(f, at[0], at[1]))
            break;
        kept = out;
    }
    return kept > LEAST_GROWTH * edge ? (int)fmin(kept - edge, PHOTO_MAX_SIDE) : 0;
}

/* Traces a coarse grid that includes the outermost pixels. */
static void check_grid(const struct undistortion *u, bool *moves, bool *has_gaps)
{
    *moves = *has_gaps = false;
    for (int row = 0; row <= CHECKED_LINES; row++) {
        for (int column = 0; column <= CHECKED_LINES; column++) {
            double x = 0.5 + (u->to.width - 1.0) * column / CHECKED_LINES;
            double y = 0.5 + (u->to.height - 1.0) * row / CHECKED_LINES, at[2];
            trace(u, x, y, at);
            *moves |= !(fabs(at[0] - x) + fabs(at[1] - y) < NEGLIGIBLE_PIXELS);
            *has_gaps |= !is_on_film(&u->from, at[0], at[1]);
        }
    }
}

struct undistortion undistortion_plan(const struct lens *lens, struct film film)
{
    struct undistortion u = {.lens = lens, .from = film, .to = film, .reach = INFINITY};
    bool moves = lens->model->is_fisheye, has_gaps;
    for (int term = LENS_K1; term < LENS_TERMS; term++)
        moves |= lens->terms[term] != 0;
    if (moves)
        check_grid(&u, &moves, &has_gaps);
    if (!moves)
        return (struct undistortion){.from = film, .to = film};
    u.reach = reach_of(lens);
    int left = margin_of(&u, film.cx, -1, 0), right = margin_of(&u, film.width - film.cx, 1, 0);
    int top = margin_of(&u, film.cy, 0, -1), bottom = margin_of(&u, film.height - film.cy, 0, 1);
    u.to.cx += left;
    u.to.cy += top;
    u.to.width += left + right;
    u.to.height += top + bottom;
    return u;
}

bool undistortion_has_gaps(const struct undistortion *u)
{
    bool moves, has_gaps = false;
    if (u->lens)
        check_grid(u, &moves, &has_gaps);
    return has_gaps;
}

/* Catmull-Rom, for the pixels at -1, 0, 1 and 2. */
static floats cubic_weights(float t)
{
    const floats cubed = {-0.5f, 1.5f, -1.5f, 0.5f}, squared = {1, -2.5f, 2, -0.5f};
    const floats linear = {-0.5f, 0, 0.5f, 0}, constant = {0, 1, 0, 0};
    return ((cubed * t + squared) * t + linear) * t + constant;
}

/* 4x4 pixels of a plane: a row in each lane, with its first pixel in the lowest byte. */
static inline ints gather(const struct photo *photo, int channel, int left, int top)
{
    uint32_t rows[4] = {0};
    if (left >= 0 && top >= 0 && left + 4 <= photo->width && top + 4 <= photo->height) {
        for (int i = 0; i < 4; i++) {
            memcpy(&rows[i], photo_row(photo, channel, top + i) + left, 4);
            rows[i] = le32toh(rows[i]);
        }
    } else {
        for (int i = 0; i < 16; i++) {
            const uint8_t *row =
                photo_row(photo, channel, CLAMP(top + i / 4, 0, photo->height - 1));
            rows[i / 4] |= (uint32_t)row[CLAMP(left + i % 4, 0, photo->width - 1)] << (i % 4 * 8);
        }
    }
    return (ints){(int32_t)rows[0], (int32_t)rows[1], (int32_t)rows[2], (int32_t)rows[3]};
}

static inline floats column_of(ints block, int column)
{
    return __builtin_convertvector((block >> (8 * column)) & 255, floats);
}

static inline float weigh(ints block, const floats weights[4])
{
    floats sum = column_of(block, 0) * weights[0] + column_of(block, 1) * weights[1] +
                 column_of(block, 2) * weights[2] + column_of(block, 3) * weights[3];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

static inline uint8_t to_level(float value)
{
    int level = (int)(value + 0.5f);
    return (uint8_t)CLAMP(level, 0, 255);
}

/* A gap takes the colour of the nearest edge, so that no false edge stands beside the mask. */
static inline void sample(const struct photo *out, size_t pixel, const struct photo *photo, float x,
                          float y)
{
    size_t plane = (size_t)out->width * out->height;
    float width = (float)photo->width, height = (float)photo->height;
    bool counts = x >= 0 && x <= width && y >= 0 && y <= height;
    x = (x > 0 ? MIN(x, width) : 0) + 0.5f;
    y = (y > 0 ? MIN(y, height) : 0) + 0.5f;
    int left = (int)x - 2, top = (int)y - 2;
    floats across = cubic_weights(x - (float)(int)x), down = cubic_weights(y - (float)(int)y);
    floats weights[4] = {down * across[0], down * across[1], down * across[2], down * across[3]};
    if (photo->channels > ALPHA) {
        ints alphas = gather(photo, ALPHA, left, top);
        float alpha = weigh(alphas, weights);
        out->planes[ALPHA * plane + pixel] = to_level(alpha);
        for (int i = 0; i < 4; i++)
            weights[i] *= column_of(alphas, i) / MAX(alpha, 0.5f);
    }
    for (int channel = 0; channel < 3; channel++)
        out->planes[channel * plane + pixel] =
            to_level(weigh(gather(photo, channel, left, top), weights));
    if (photo->masked) {
        enum { MIDDLE_TWO = 0xffff00 };
        ints mask = gather(photo, photo->channels, left, top);
        counts &= (mask[1] & mask[2] & MIDDLE_TWO) == MIDDLE_TWO;
    }
    if (out->masked)
        out->planes[out->channels * plane + pixel] = counts ? UINT8_MAX : 0;
}

bool undistort(struct photo *out, const struct photo *photo, const struct undistortion *u,
               bool masked, struct error *err)
{
    if (!photo_alloc(out, u->to.width, u->to.height, photo->channels + masked, err))
        return false;
    out->channels = photo->channels;
    out->masked = masked;
    /* Over a hundredth of the focal length, a lens is linear to a hundredth of a pixel or so. */
    int run = (int)CLAMP(u->to.fx / 100, 1, 8);
    for (int y = 0; y < out->height; y++) {
        double from[2], to[2];
        trace(u, 0.5, y + 0.5, to);
        for (int start = 0; start < out->width; start += run) {
            memcpy(from, to, sizeof from);
            trace(u, start + run + 0.5, y + 0.5, to);
            double dx = (to[0] - from[0]) / run, dy = (to[1] - from[1]) / run;
            if (run == 1) /* The next pixel may be NaN. */
                dx = dy = 0;
            for (int i = 0; i < MIN(run, out->width - start); i++)
                sample(out, (size_t)y * out->width + start + i, photo, (float)(from[0] + i * dx),
                       (float)(from[1] + i * dy));
        }
    }
    return true;
}
