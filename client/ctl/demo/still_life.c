#include "client/ctl/demo/set.h"

#include "base/random.h"
#include "client/ctl/demo/shapes.h"

#define TABLE_HEIGHT 0.72f
#define TABLE_RADIUS 0.56f
#define CLOTH_LIFT 0.004f

static const vec up = {0, 1, 0, 0};
static const vec centimetre_up = {0, 0.01f, 0, 0};

static const struct material brass = {TEXTURE_PLAIN, .colour = 0xe0b45c, .sheen = 1.6f,
                                      .mirror = 0.7f, .metal = true};
/* Too thin for reflections, which would sparkle from pixel to pixel. */
static const struct material wire = {TEXTURE_PLAIN, .colour = 0xc09440, .sheen = 0.7f,
                                     .metal = true};
static const struct material greenery = {TEXTURE_GRADED, .colour = 0x3c6c2c, .accent = 0x5c9438,
                                         .thin = true};
static const struct material twig = {TEXTURE_PLAIN, .colour = 0x54401e};

static vec on_table(float x, float z) { return v3(x, TABLE_HEIGHT + CLOTH_LIFT, z); }

static vec table_top_surface(const void *shape, float u, float v)
{
    (void)shape;
    return heading(u) * (TABLE_RADIUS * v) + up * TABLE_HEIGHT;
}

/* A long cloth that lies across the table and falls in folds over both edges. */
static vec cloth_surface(const void *noise, float u, float v)
{
    vec flat = heading(0.11f) * (1.62f * (u - 0.5f)) + heading(-0.14f) * (0.6f * (v - 0.5f));
    float radius = norm(flat), over = MAX(radius - TABLE_RADIUS, 0), bend_radius = 0.02f;
    float bend = MIN(over / bend_radius, TURN / 4), fall = over - bend * bend_radius;
    float creases = 0.006f * ramp(0.55f, 1, noise_at(noise, v3(7 * u + 3 * v, 9 * v, 0)));
    float folds = 0.13f * fall * (1 + sinf(24 * v + 3 * u));
    return flat + unit(flat) * (bend_radius * sinf(bend) + folds - over) +
           up * (TABLE_HEIGHT + CLOTH_LIFT + creases - bend_radius * (1 - cosf(bend)) - fall);
}

static void add_table(struct world *w)
{
    struct material walnut = {TEXTURE_WOOD, .colour = 0x8a5a32, .accent = 0x52301c, .sheen = 0.1f};
    struct material linen = {TEXTURE_LINEN, .colour = 0xd2cbbb, .accent = 0x34548a};
    world_add_patch(w, &walnut, 72, 3, table_top_surface, NULL);
    add_turned(w, &walnut, up * TABLE_HEIGHT, up * TABLE_RADIUS,
               CURVE({0.96f, -0.07f}, {1.005f, -0.058f}, {1.02f, -0.025f}, {0.998f, 0}), 72);
    add_turned(
        w, &walnut, v3(0, 0.12f, 0), centimetre_up,
        CURVE({0, 0}, {7, 3}, {7, 13}, {4.5f, 18}, {8.5f, 28}, {5, 42}, {4.5f, 50}, {12, 59}), 20);
    for (int leg = 0; leg < 3; leg++)
        add_tube(w, &walnut, v3(0, 0, 0), (float)leg / 3,
                 CURVE({0.03f, 0.21f, 0, 0.04f}, {0.17f, 0.2f, 0, 0.034f}, {0.3f, 0.07f, 0, 0.026f},
                       {0.4f, 0, 0, 0.022f}));
    world_add_patch(w, &linen, 110, 40, cloth_surface, &w->noise);
}

/* Points along a ring of `count` around `axis`. */
static vec spoke(vec axis, int index, int count)
{
    vec side = across(axis), around = heading((float)index / (float)count);
    return side * around[0] + cross(axis, side) * around[2];
}

static void add_tulip(struct world *w, vec base, vec axis, uint32_t colour)
{
    struct material petal = {TEXTURE_GRADED, .colour = 0xf4dc78, .accent = colour, .thin = true};
    for (int i = 0; i < 6; i++) {
        vec out = spoke(axis, i, 6);
        add_blade(w, &petal, base, out * (i % 2 ? 0.06f : 0.07f) + axis * 0.025f,
                  axis * 0.034f - out * 0.048f, 0.032f);
    }
}

static void add_daisy(struct world *w, vec base, vec axis, uint32_t colour)
{
    struct material petal = {TEXTURE_GRADED, .colour = 0xe0c060, .accent = colour, .thin = true};
    struct material disc = {TEXTURE_PEEL, .colour = 0xd89818, .accent = 0x9c5810};
    for (int i = 0; i < 14; i++)
        add_blade(w, &petal, base, spoke(axis, i, 14) * 0.042f + axis * (i % 2 ? 0.02f : 0.016f),
                  axis * -0.012f, 0.012f);
    add_ball(w, &disc, base + axis * 0.002f, 0.0105f);
}

static void add_bouquet(struct world *w, vec base)
{
    static const uint32_t tulips[] = {0xd8283a, 0xf07890, 0xf08a24, 0xb02868};
    struct material china = {TEXTURE_PORCELAIN, .colour = 0xe6e6e0, .accent = 0x1c3c94,
                             .sheen = 0.35f};
    add_turned(w, &china, base, centimetre_up,
               CURVE({4.4f, 0}, {4.4f, 1.6f}, {6, 4.4f}, {7.3f, 7.6f}, {7.6f, 11}, {6.5f, 14},
                     {4.2f, 16.4f}, {3.2f, 18.6f}, {3.9f, 21}, {3.6f, 21.4f}, {2.2f, 18}),
               36);
    enum { STEMS = 17 };
    vec mouth = base + up * 0.16f;
    struct random r = random_at(6, 0, 0);
    for (int i = 0; i < STEMS; i++) {
        float turns = 0.382f * (float)i, lean = sqrtf(((float)i + 0.3f) / STEMS);
        float reach = 0.15f * lean;
        float height = 0.25f - 0.11f * lean * lean + (float)random_between(&r, -0.02, 0.02);
        add_tube(w, &greenery, mouth, turns,
                 CURVE({0.01f, 0, 0, 0.0022f}, {0.3f * reach, 0.55f * height, 0, 0.0022f},
                       {reach, height, 0, 0.002f}));
        vec out = heading(turns), head = mouth + out * reach + up * height;
        if (i % 2)
            add_daisy(w, head, unit(up + out * (1.5f * lean)), i % 3 ? 0xf4f0e8 : 0xf8cc30);
        else
            add_tulip(w, head, unit(up + out * (0.8f * lean)), tulips[i / 2 % COUNT_OF(tulips)]);
        out = heading(turns + 0.17f);
        add_blade(w, &greenery, mouth + out * 0.012f, up * (0.25f - 0.05f * lean) + out * 0.02f,
                  out * (0.05f + 0.08f * lean) - up * (0.06f + 0.1f * lean), 0.024f);
    }
}

static void add_apple(struct world *w, vec centre, vec axis, uint32_t colour, uint32_t blush)
{
    struct material peel = {TEXTURE_PEEL, .colour = colour, .accent = blush, .sheen = 0.22f};
    add_turned(w, &peel, centre, unit(axis) * 0.01f,
               CURVE({0, -2.9f}, {1.7f, -3.4f}, {3.3f, -1.7f}, {3.9f, 0.8f}, {3, 2.9f},
                     {1.4f, 3.3f}, {0, 2.5f}),
               22);
    add_tube(w, &twig, centre + unit(axis) * 0.024f, 0,
             CURVE({0, 0, 0, 0.0014f}, {0.001f, 0.013f, 0, 0.0014f}, {0.006f, 0.024f, 0, 0.002f}));
}

static void add_orange(struct world *w, vec centre)
{
    struct material peel = {TEXTURE_PEEL, .colour = 0xee8414, .accent = 0xe06c10, .sheen = 0.12f};
    add_ball(w, &peel, centre, 0.039f);
    add_ball(w, &twig, centre + v3(0.01f, 0.0355f, 0.006f), 0.004f);
}

static void add_lemon(struct world *w, vec centre, float turns)
{
    struct material peel = {TEXTURE_PEEL, .colour = 0xecd028, .accent = 0xdcb41c, .sheen = 0.12f};
    add_turned(w, &peel, centre, heading(turns) * 0.01f,
               CURVE({0, -4.2f}, {1.1f, -3.6f}, {2.5f, -2}, {2.9f, 0}, {2.4f, 2.1f}, {0.9f, 3.6f},
                     {0, 4.5f}),
               18);
}

static void add_fruit_bowl(struct world *w, vec base)
{
    struct material marble = {TEXTURE_MARBLE, .colour = 0xe2ded6, .accent = 0x5c6068,
                              .sheen = 0.2f};
    add_turned(w, &marble, base, centimetre_up,
               CURVE({5.6f, 0}, {5, 1}, {2.8f, 2.2f}, {3.4f, 3.8f}, {8.5f, 5.6f}, {12, 8.8f},
                     {12.5f, 10}, {11.5f, 9.8f}, {7.5f, 6.6f}, {0, 5.4f}),
               40);
    vec middle = base + up * 0.105f;
    add_orange(w, middle + heading(0) * 0.066f);
    add_apple(w, middle + heading(0.2f) * 0.066f, v3(0.2f, 1, 0.4f), 0xb01c20, 0xd88c30);
    add_orange(w, middle + heading(0.4f) * 0.066f);
    add_apple(w, middle + heading(0.6f) * 0.066f, v3(-0.4f, 1, 0), 0x8cb434, 0xc4c848);
    add_lemon(w, middle + heading(0.8f) * 0.07f, 0.05f);
    add_apple(w, middle + up * 0.048f, v3(0.2f, 1, -0.1f), 0xa81420, 0xcc5428);
}

static void add_grapes(struct world *w, vec stalk, float turns)
{
    struct material skin = {TEXTURE_MOTTLED, .colour = 0x48204c, .accent = 0x743c6c,
                            .sheen = 0.25f};
    const float radius = 0.0115f;
    vec along = heading(turns), sideways = heading(turns + 0.25f);
    struct random r = random_at(7, 0, 0);
    for (int layer = 0; layer < 3; layer++) {
        for (int row = 0; row < 6 - 2 * layer; row++) {
            int count = 4 - layer - (row + 1) / 2;
            for (int i = 0; i < count; i++) {
                vec at = stalk + along * (0.02f * ((float)row + 0.6f * (float)layer)) +
                         sideways * (0.0225f * ((float)i - 0.5f * (float)(count - 1))) +
                         up * (radius + 0.017f * (float)layer);
                add_ball(w, &skin, at + heading((float)random_unit(&r)) * 0.003f, radius);
            }
        }
    }
    add_tube(w, &twig, stalk, turns,
             CURVE({0.01f, 0.02f, 0, 0.002f}, {-0.025f, 0.03f, 0, 0.002f},
                   {-0.045f, 0.045f, 0, 0.0028f}));
}

static void add_teapot(struct world *w, vec base, float turns)
{
    struct material glaze = {TEXTURE_MOTTLED, .colour = 0x14706e, .accent = 0x2c8c80,
                             .sheen = 0.45f, .mirror = 0.05f};
    add_turned(w, &glaze, base, centimetre_up,
               CURVE({4.2f, 0}, {6.2f, 1.8f}, {7.2f, 5}, {6.4f, 8.2f}, {4, 10.2f}, {2.6f, 11.1f},
                     {0, 11.6f}),
               32);
    add_ring(w, &wire, base + up * 0.102f, up, 0.04f, 0.0024f);
    add_ball(w, &brass, base + up * 0.123f, 0.0095f);
    add_tube(w, &glaze, base, turns,
             CURVE({0.055f, 0.038f, 0, 0.018f}, {0.09f, 0.052f, 0, 0.012f},
                   {0.105f, 0.085f, 0, 0.008f}, {0.125f, 0.104f, 0, 0.006f}));
    add_tube(w, &wire, base, turns,
             CURVE({-0.052f, 0.088f, 0, 0.0045f}, {-0.058f, 0.135f, 0, 0.003f},
                   {-0.035f, 0.172f, 0, 0.004f}, {0, 0.183f, 0, 0.005f},
                   {0.035f, 0.172f, 0, 0.004f}, {0.058f, 0.135f, 0, 0.003f},
                   {0.052f, 0.088f, 0, 0.0045f}));
}

static void add_cup(struct world *w, vec base, float turns)
{
    struct material china = {TEXTURE_PLAIN, .colour = 0xe4e0d8, .sheen = 0.3f, .mirror = 0.04f};
    struct material tea = {TEXTURE_PLAIN, .colour = 0x7c3410, .sheen = 0.3f, .mirror = 0.06f};
    add_turned(w, &china, base, centimetre_up,
               CURVE({3, 0}, {5.2f, 0.7f}, {6.5f, 1.5f}, {6.2f, 1.6f}, {4, 0.9f}, {0, 0.7f}), 28);
    add_turned(w, &china, base, centimetre_up,
               CURVE({1.9f, 0.7f}, {3.2f, 2.2f}, {4, 4.4f}, {4.2f, 6}, {3.9f, 5.9f}, {3.5f, 4}),
               28);
    add_turned(w, &tea, base, centimetre_up, CURVE({3.8f, 4.9f}, {0, 4.9f}), 20);
    add_ring(w, &wire, base + up * 0.0605f, up, 0.041f, 0.0014f);
    add_ring(w, &wire, base + up * 0.016f, up, 0.064f, 0.0014f);
    add_tube(w, &china, base, turns,
             CURVE({0.039f, 0.05f, 0, 0.003f}, {0.055f, 0.054f, 0, 0.003f},
                   {0.06f, 0.039f, 0, 0.003f}, {0.033f, 0.024f, 0, 0.003f}));
}

/* Returns the centre of its top. */
static vec add_book(struct world *w, vec base, vec size, float turns, uint32_t colour)
{
    const float board = 0.003f;
    struct material cover = {TEXTURE_LINEN, .colour = colour, .accent = 0xb89c58};
    struct material spine = {TEXTURE_SPINE, .colour = colour, .accent = 0xd8b868};
    struct material pages = {TEXTURE_WOOD, .colour = 0xe4dac0, .accent = 0xd0c4a4};
    vec along = heading(turns) * size[0], sideways = heading(turns + 0.25f) * size[2];
    vec height = up * size[1];
    add_box(w, &cover, base, v3(size[0], board, size[2]), turns);
    add_box(w, &pages, base + up * board, size - v3(0.01f, 2 * board, 0.008f), turns);
    add_box(w, &cover, base + height - up * board, v3(size[0], board, size[2]), turns);
    add_quad(w, &spine, base + 0.5f * along + 0.502f * sideways, height, -along);
    return base + height;
}

static void add_globe(struct world *w, vec base)
{
    struct material map = {TEXTURE_GLOBE, .colour = 0x2c5c7c, .accent = 0xdcc48c, .sheen = 0.2f};
    vec centre = base + up * 0.115f;
    add_turned(w, &brass, base, centimetre_up,
               CURVE({4, 0}, {3.7f, 0.6f}, {1.3f, 1.3f}, {0.6f, 2.3f}, {1.1f, 3.3f}, {0.4f, 4.6f}),
               24);
    add_ball(w, &map, centre, 0.058f);
    add_ring(w, &wire, centre, heading(0.1f), 0.07f, 0.0028f);
    add_ring(w, &wire, centre, v3(0.3f, 1, -0.25f), 0.074f, 0.0022f);
    add_ball(w, &brass, centre + up * 0.077f, 0.006f);
}

static void add_candle(struct world *w, vec base)
{
    struct material wax = {TEXTURE_PLAIN, .colour = 0xeadcb8, .sheen = 0.05f};
    struct material flame = {TEXTURE_GRADED, .colour = 0xf06c18, .accent = 0xffd070, .glow = 3};
    add_turned(w, &brass, base, centimetre_up,
               CURVE({4.2f, 0}, {3.9f, 0.7f}, {1.5f, 1.6f}, {0.7f, 3.2f}, {1.5f, 5.2f},
                     {0.8f, 7.2f}, {0.6f, 10}, {1.3f, 11.2f}, {1.4f, 13}, {2.3f, 13.6f},
                     {0, 13.7f}),
               24);
    add_turned(w, &wax, base, centimetre_up,
               CURVE({1.05f, 13.5f}, {1, 18}, {0.95f, 22}, {0.85f, 23.4f}, {0, 23.6f}), 14);
    add_turned(w, &flame, base, centimetre_up,
               CURVE({0, 23.6f}, {0.5f, 24.5f}, {0.35f, 25.6f}, {0, 27}), 10);
}

void still_life_build(struct world *w)
{
    w->focus = on_table(0, 0) + up * 0.14f;
    add_table(w);
    add_bouquet(w, on_table(0, -0.04f));
    add_fruit_bowl(w, on_table(0.24f, 0.13f));
    add_grapes(w, on_table(0.04f, 0.2f), 0.3f);
    add_teapot(w, on_table(-0.23f, 0.12f), 0.2f);
    add_cup(w, on_table(-0.16f, 0.35f), 0.45f);
    add_candle(w, on_table(-0.27f, -0.17f));
    add_lemon(w, on_table(-0.1f, -0.26f) + up * 0.028f, 0.1f);
    add_apple(w, on_table(0.19f, 0.36f) + up * 0.032f, v3(0.1f, 1, 0), 0xb82820, 0xe0b040);
    add_orange(w, on_table(-0.38f, -0.04f) + up * 0.038f);
    vec top = v3(0.21f, TABLE_HEIGHT + CLOTH_LIFT, -0.27f);
    top = add_book(w, top, v3(0.23f, 0.034f, 0.165f), 0.6f, 0x7c2428);
    top = add_book(w, top, v3(0.2f, 0.027f, 0.14f), 0.14f, 0x24483c);
    add_globe(w, top);
}
