#include "splat/selftest/synthetic.h"

#include "base/random.h"

enum { DRAW_CAMERA, DRAW_GAUSSIAN, DRAW_CLUSTER, DRAW_PHOTO };
enum { PHOTO_SPARE_BYTES = 256 };

#define NEAR 0.2
#define GOLDEN_RATIO 1.618033988749895

static struct range or_else(struct range range, double low, double high)
{
    return range.high ? range : (struct range){low, high};
}

static double log_between(struct range range, double share)
{
    return range.low * pow(range.high / range.low, share);
}

/* Turns the camera about each axis in turn. */
static void draw_rotation(struct random *r, float out[3][3])
{
    double m[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    for (int axis = 0; axis < 3; axis++) {
        double angle = random_between(r, -M_PI, M_PI), *a = m[axis], *b = m[(axis + 1) % 3];
        for (int k = 0; k < 3; k++) {
            double turned = cos(angle) * a[k] - sin(angle) * b[k];
            b[k] = sin(angle) * a[k] + cos(angle) * b[k];
            a[k] = turned;
        }
    }
    for (int i = 0; i < 9; i++)
        out[i / 3][i % 3] = (float)m[i / 3][i % 3];
}

struct camera synthetic_camera(const struct recipe *recipe, uint64_t seed)
{
    struct random r = random_at(seed, DRAW_CAMERA, 0);
    float focal = 0.9f * (float)MAX(MAX(recipe->width, recipe->height), 16);
    struct camera c = {.fx = focal,
                       .fy = focal * (recipe->off_centre ? 1.25f : 1),
                       .cx = (float)recipe->width * (recipe->off_centre ? 0.21f : 0.5f),
                       .cy = (float)recipe->height * (recipe->off_centre ? 0.83f : 0.5f),
                       .width = recipe->width,
                       .height = recipe->height,
                       .near = (float)NEAR,
                       .dilation = recipe->dilation ? recipe->dilation : 0.3f};
    c.covered_dilation = c.dilation - recipe->uncovered_dilation;
    draw_rotation(&r, c.rotation);
    for (int k = 0; k < 3; k++) {
        c.centre[k] = (float)random_between(&r, -1, 1);
        for (int i = 0; i < 3; i++)
            c.translation[i] -= c.rotation[i][k] * c.centre[k];
    }
    return c;
}

/* From -1 to 1 across the image; evenly over the frame that `outside` bounds. */
static void draw_place(struct random *r, struct range outside, double place[2])
{
    double far = sqrt(random_between(r, outside.low * outside.low, outside.high * outside.high));
    uint32_t side = random_below(r, 4);
    place[side % 2] = side / 2 ? far : -far;
    place[!(side % 2)] = random_between(r, -far, far);
}

/* Returns the depth. */
static double draw_position(const struct recipe *recipe, const struct camera *c, uint64_t seed,
                            size_t index, struct random *r, double position[3])
{
    double place[2], rank = fmod((double)index * GOLDEN_RATIO, 1);
    if (recipe->clustered) {
        struct random cluster = random_at(seed, DRAW_CLUSTER, index / BLOCK_GAUSSIANS);
        draw_place(&cluster, or_else(recipe->outside, 0, 1.1), place);
        double radius = 4 * sqrt(BLOCK_GAUSSIANS / (double)recipe->count);
        for (int i = 0; i < 2; i++)
            place[i] += random_between(r, -radius, radius);
        rank = 0.95 * random_unit(&cluster) + 0.05 * rank;
    } else {
        draw_place(r, or_else(recipe->outside, 0, 1.1), place);
    }
    double depth = log_between(or_else(recipe->depth, 1, 8), rank);
    if (recipe->behind_every && index % (size_t)recipe->behind_every == 0)
        depth = random_below(r, 2) ? -depth : random_between(r, 0, 0.99 * NEAR);
    double point[3] = {((place[0] + 1) / 2 * c->width - c->cx) / c->fx * depth,
                       ((place[1] + 1) / 2 * c->height - c->cy) / c->fy * depth, depth};
    if (recipe->in_plane_every && index % (size_t)recipe->in_plane_every == 0) {
        point[0] *= 1000; /* Its pixel lies beyond any integer. */
        point[2] = 0;
    }
    for (int k = 0; k < 3; k++) {
        position[k] = c->centre[k];
        for (int i = 0; i < 3; i++)
            position[k] += c->rotation[i][k] * point[i];
    }
    return depth;
}

/* Goes through the ways to be broken: NaN in each field up to the first colour's, then two more. */
static void break_gaussian(struct exact_gaussian *g, size_t number)
{
    size_t way = number % (EXACT_COLOUR + 5);
    if (way < EXACT_COLOUR + 3)
        g->fields[way] = NAN;
    else if (way == EXACT_COLOUR + 3)
        g->fields[FIELD_POSITION] = INFINITY;
    else
        for (int k = 0; k < 4; k++)
            g->fields[FIELD_ROTATION + k] = 0;
}

struct exact_gaussian synthetic_gaussian(const struct recipe *recipe, const struct camera *camera,
                                         uint64_t seed, size_t index)
{
    struct random r = random_at(seed, DRAW_GAUSSIAN, index);
    struct exact_gaussian g = {0};
    double depth = draw_position(recipe, camera, seed, index, &r, g.fields + FIELD_POSITION);
    double sigma_px = log_between(or_else(recipe->sigma_px, 0.3, 6), random_unit(&r));
    double longest = sigma_px * fmax(fabs(depth), NEAR) / camera->fx;
    for (size_t k = 0; k < 3; k++) {
        double thinness = log_between(or_else(recipe->thinness, 1, 6), random_unit(&r));
        g.fields[FIELD_LOG_SCALE + k] = log(k == index % 3 ? longest : longest / thinness);
    }
    for (int k = 0; k < 4; k++)
        g.fields[FIELD_ROTATION + k] = random_between(&r, -1, 1);
    struct range opacities = or_else(recipe->opacity, 0.002, 0.95);
    double opacity = random_between(&r, opacities.low, opacities.high);
    g.fields[FIELD_OPACITY_LOGIT] = log(opacity / (1 - opacity));
    /* Some colours come out negative, and some above 1. */
    for (int f = 0; f < 3 * sh_coefficients(recipe->sh_degree + recipe->spare_bands); f++)
        g.fields[EXACT_COLOUR + f] = random_between(&r, -1, 1) * (f < 3 ? 2.1 : 0.3);
    for (int c = 0; recipe->black && c < 3; c++)
        g.fields[EXACT_COLOUR + c] = -9;
    if (recipe->broken_every && index % (size_t)recipe->broken_every == 0)
        break_gaussian(&g, index / (size_t)recipe->broken_every);
    for (int f = 0; f < EXACT_FIELDS; f++)
        g.fields[f] = (float)g.fields[f];
    return g;
}

size_t synthetic_photo_bytes(const struct target *t)
{
    return (size_t)(t->channels + t->masked) * (size_t)t->width * (size_t)t->height +
           PHOTO_SPARE_BYTES;
}

void synthetic_photo(const struct target *t, uint64_t seed, uint8_t *planes)
{
    struct random r = random_at(seed, DRAW_PHOTO, 0);
    for (int row = 0; row < (t->channels + t->masked) * t->height; row++) {
        int channel = row / t->height, y = row % t->height;
        for (int x = 0; x < t->width; x++) {
            double wave = 0.5 + 0.9 * sin(0.11 * x + 1.7 * channel + 1) * cos(0.07 * y - channel);
            double noise = 2 * x < t->width ? random_between(&r, -0.2, 0.2) : 0;
            *planes++ = (uint8_t)lround(255 * CLAMP(wave + noise, 0, 1));
        }
    }
    for (int i = 0; i < PHOTO_SPARE_BYTES; i++)
        *planes++ = (uint8_t)random_next(&r);
}

float *field_of(struct field_arrays a, size_t gaussian, int field)
{
    if (field < EXACT_COLOUR)
        return a.geometry + field_index(GEOMETRY_FIELDS, (size_t)field, gaussian);
    return a.colour + field_index((size_t)a.colour_fields, (size_t)field - EXACT_COLOUR, gaussian);
}

struct exact_gaussian fields_read(struct field_arrays arrays, size_t gaussian)
{
    struct exact_gaussian value = {0};
    for (int f = 0; f < EXACT_COLOUR + arrays.colour_fields; f++)
        value.fields[f] = *field_of(arrays, gaussian, f);
    return value;
}

void fields_write(struct field_arrays arrays, size_t gaussian, const struct exact_gaussian *value)
{
    for (int f = 0; f < EXACT_COLOUR + arrays.colour_fields; f++)
        *field_of(arrays, gaussian, f) = (float)value->fields[f];
}
