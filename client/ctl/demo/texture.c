#include "client/ctl/demo/texture.h"

#include "base/random.h"

void noise_fill(struct noise *noise)
{
    for (int z = 0; z <= NOISE_PERIOD; z++) {
        for (int y = 0; y <= NOISE_PERIOD; y++) {
            struct random r = random_at(1, z % NOISE_PERIOD, y % NOISE_PERIOD);
            uint8_t *row = noise->cells[z][y];
            for (int x = 0; x < NOISE_PERIOD; x++)
                row[x] = (uint8_t)random_below(&r, 256);
            row[NOISE_PERIOD] = row[0];
        }
    }
}

float noise_at(const struct noise *noise, vec position)
{
    position += 64 * NOISE_PERIOD; /* Positive, so that conversion rounds down. */
    lanes cell = __builtin_convertvector(position, lanes);
    vec t = position - __builtin_convertvector(cell, vec);
    t = t * t * (3 - 2 * t);
    cell &= NOISE_PERIOD - 1;
    int x = cell[0], y = cell[1], z = cell[2];
    const uint8_t *a = &noise->cells[z][y][x], *b = &noise->cells[z][y + 1][x];
    const uint8_t *c = &noise->cells[z + 1][y][x], *d = &noise->cells[z + 1][y + 1][x];
    vec edges = mix(__builtin_convertvector((lanes){a[0], b[0], c[0], d[0]}, vec),
                    __builtin_convertvector((lanes){a[1], b[1], c[1], d[1]}, vec), t[0]);
    vec weights = (vec){1 - t[1], t[1], 1 - t[1], t[1]} * (vec){1 - t[2], 1 - t[2], t[2], t[2]};
    edges *= weights;
    return (edges[0] + edges[1] + edges[2] + edges[3]) * (1 / 255.0f);
}

/* What each pattern is given. */
struct brush {
    const struct noise *noise;
    vec colour, accent, p;
    float u, v;
};

static float grain(const struct brush *b, float x, float y, float z)
{
    return noise_at(b->noise, b->p * v3(x, y, z));
}

static float clouds(const struct brush *b, vec p)
{
    return 0.57f * noise_at(b->noise, p) + 0.29f * noise_at(b->noise, p * 2.1f + 7) +
           0.14f * noise_at(b->noise, p * 4.3f + 3);
}

/* 0 at whole numbers and 1 halfway between. */
static float zigzag(float x) { return 1 - fabsf(2 * fraction(x) - 1); }

/* 1 within `reach` of `centre`, with a soft edge. */
static float band(float x, float centre, float reach, float edge)
{
    return ramp(reach + edge, reach - edge, fabsf(x - centre));
}

static float lottery(int first, int second)
{
    struct random r = {(uint64_t)(first * 7919 + second)};
    return (float)random_unit(&r);
}

static vec wood(const struct brush *b)
{
    float rings = zigzag(11 * grain(b, 1.1f, 7, 7) + 22 * b->p[2]);
    return mix(b->colour, b->accent, 0.6f * rings * rings + 0.4f * grain(b, 9, 130, 130));
}

static vec planks(const struct brush *b)
{
    float over = b->p[2] / 0.16f;
    int row = floor_int(over);
    float along = b->p[0] / 1.1f + lottery(row, 99), tone = lottery(row, floor_int(along));
    float streaks = noise_at(b->noise, b->p * v3(2.5f, 0, 38) + 20 * tone);
    float seam = ramp(0, 0.09f, zigzag(over)) * ramp(0, 0.012f, zigzag(along));
    return mix(b->colour, b->accent, 0.6f * tone + 0.4f * streaks) * (0.45f + 0.55f * seam);
}

static vec marble(const struct brush *b)
{
    float swirl = clouds(b, b->p * 17), vein = zigzag(dot(b->p, v3(9, 14, 5)) + 2.6f * swirl);
    return mix(b->colour, b->accent, 0.7f * ramp(0.2f, 0, vein) + 0.3f * ramp(0.8f, 0, vein));
}

static float linen_stripes(float x)
{
    float edge = MIN(x, 1 - x);
    return band(edge, 0.105f, 0.02f, 0.002f) + band(fabsf(edge - 0.105f), 0.036f, 0.004f, 0.002f) +
           0.3f * band(zigzag(9 * x), 0, 0.05f, 0.03f) * (float)(edge > 0.2f);
}

static vec linen(const struct brush *b)
{
    float threads = noise_at(b->noise, v3(190 * b->u, 22 * b->v, 0)) +
                    noise_at(b->noise, v3(22 * b->u, 190 * b->v, 9));
    vec dyed = mix(b->colour, b->accent, 0.85f * linen_stripes(b->u));
    return mix(dyed, b->accent, 0.85f * linen_stripes(b->v)) * (0.86f + 0.14f * threads);
}

static vec rug(const struct brush *b)
{
    vec cream = rgb(0xd9c9a5), gold = rgb(0xc08a3e);
    float edge = 0.5f - MAX(fabsf(b->u - 0.5f), fabsf(b->v - 0.5f));
    bool border = edge < 0.1f;
    float repeats = border ? 20 : 10, x = zigzag(repeats * b->u), y = zigzag(repeats * b->v);
    float diamond = border ? x + y : 1 - fabsf(x + y - 1);
    vec c = border ? b->accent : b->colour;
    c = mix(c, border ? b->colour : b->accent, ramp(0.62f, 0.56f, diamond));
    c = mix(c, cream, band(diamond, 0.6f, 0.03f, 0.03f) * 0.8f);
    c = mix(c, gold, ramp(0.27f, 0.2f, diamond) + 0.5f * band(diamond, 1, 0.03f, 0.03f));
    c = mix(c, cream, band(fabsf(edge - 0.052f), 0.048f, 0.005f, 0.0015f));
    return c * (0.75f + 0.4f * grain(b, 45, 0, 45));
}

/* Blossoms on a winding stem, between ruled bands. */
static vec porcelain(const struct brush *b)
{
    float rows = b->v * 7, shift = 0.5f * (float)(floor_int(rows) & 1);
    float x = 2 * fraction(b->u * 7 + shift) - 1, y = 1.7f * (fraction(rows) - 0.5f);
    float radius = sqrtf(x * x + y * y), angle = atan2f(y, x);
    float petals = 0.4f + 0.24f * fabsf(cosf(3 * angle));
    float ink = ramp(petals + 0.04f, petals - 0.04f, radius) * ramp(0.1f, 0.18f, radius) *
                (0.72f + 0.28f * ramp(0.2f, 0.5f, radius));
    ink += band(radius, 0.84f + 0.07f * sinf(5 * angle), 0.035f, 0.03f);
    if (rows < 1 || rows > 5)
        ink =
            band(zigzag(b->u * 14), zigzag(rows * 2), 0.2f, 0.1f) * ramp(0.2f, 0.3f, zigzag(rows));
    ink += band(fabsf(rows - 3), 2, 0.05f, 0.02f) + band(rows, 6, 0.05f, 0.02f);
    return mix(b->colour, b->accent, MIN(ink, 1));
}

static vec spine(const struct brush *b)
{
    float rules = band(fabsf(b->v - 0.5f), 0.39f, 0.012f, 0.006f);
    float title = band(b->v, 0.58f, 0.16f, 0.01f) * band(b->u, 0.5f, 0.14f, 0.06f) *
                  ramp(0.35f, 0.55f, grain(b, 110, 110, 110));
    return mix(b->colour, b->accent, rules + title) * (0.85f + 0.3f * grain(b, 40, 40, 40));
}

static vec globe(const struct brush *b)
{
    float height = clouds(b, b->p * 24);
    vec land = mix(b->accent, rgb(0x9c8a48), ramp(0.56f, 0.7f, height));
    vec sea = b->colour * (0.8f + ramp(0.4f, 0.53f, height));
    float lines = ramp(0.1f, 0.02f, MIN(zigzag(12 * b->u), zigzag(8 * b->v)));
    return mix(mix(sea, land, ramp(0.52f, 0.535f, height)), b->accent, 0.3f * lines);
}

static vec wallpaper(const struct brush *b)
{
    float along = (b->p[0] + b->p[2]) / 0.25f, up = b->p[1] / 0.36f;
    float wave = zigzag(up), lattice = band(zigzag(along), ramp(0, 1, wave), 0.04f, 0.05f);
    return mix(b->colour, b->accent, lattice) * (0.92f + 0.16f * grain(b, 4, 4, 4));
}

static vec landscape(const struct brush *b)
{
    float seed = 40 * b->colour[0];
    vec c = mix(b->accent, rgb(0x6f9fce), ramp(0.45f, 1.1f, b->v));
    c = mix(c, rgb(0xfff8ec), 0.7f * ramp(0.5f, 0.75f, clouds(b, v3(4 * b->u, 11 * b->v, seed))));
    c = mix(c, rgb(0xfff3c4), ramp(0.075f, 0.06f, norm(v3(1.3f * (b->u - 0.7f), b->v - 0.68f, 0))));
    for (int ridge = 0; ridge < 4; ridge++) {
        float near = (float)ridge / 3;
        float top =
            0.42f - 0.42f * near + 0.3f * clouds(b, v3((4 - 2 * near) * b->u, 9 * near, seed));
        vec hill = mix(mix(b->accent, b->colour, 0.55f), b->colour * 0.55f, sqrtf(near));
        c = mix(c, hill * (1 + MAX(top - b->v, 0)), ramp(top + 0.006f, top - 0.006f, b->v));
    }
    return c;
}

vec texture_albedo(const struct material *material, const struct noise *noise,
                   const struct spot *spot)
{
    struct brush b = {.noise = noise,
                      .colour = rgb(material->colour),
                      .accent = rgb(material->accent),
                      .p = spot->position,
                      .u = spot->u,
                      .v = spot->v};
    switch (material->texture) {
    case TEXTURE_PLAIN:
        break;
    case TEXTURE_MOTTLED:
        return mix(b.colour, b.accent, ramp(0.25f, 0.8f, clouds(&b, b.p * 22)));
    case TEXTURE_PEEL:
        return mix(b.colour, b.accent,
                   ramp(0.5f, 1.2f, grain(&b, 24, 18, 24) + 0.4f * grain(&b, 190, 45, 190)));
    case TEXTURE_GRADED:
        return mix(b.colour, b.accent, ramp(0.05f, 0.65f, b.v)) * (0.85f + 0.15f * zigzag(b.u));
    case TEXTURE_WOOD:
        return wood(&b);
    case TEXTURE_PLANKS:
        return planks(&b);
    case TEXTURE_MARBLE:
        return marble(&b);
    case TEXTURE_LINEN:
        return linen(&b);
    case TEXTURE_PLEATS:
        return mix(b.colour, b.accent, ramp(0.6f, -1.2f, texture_pleat(b.u, b.v)));
    case TEXTURE_RUG:
        return rug(&b);
    case TEXTURE_PORCELAIN:
        return porcelain(&b);
    case TEXTURE_SPINE:
        return spine(&b);
    case TEXTURE_GLOBE:
        return globe(&b);
    case TEXTURE_WALLPAPER:
        return wallpaper(&b);
    case TEXTURE_LANDSCAPE:
        return landscape(&b);
    }
    return b.colour;
}
