#include "client/ctl/demo/set.h"

#include "base/random.h"
#include "client/ctl/demo/shapes.h"

#define HALF_ROOM 2.2f
#define CEILING 2.7f
#define DADO 0.72f
#define WINDOW_HALF_WIDTH 0.8f
#define WINDOW_SILL 0.8f
#define WINDOW_TOP 2.4f

/* A wall is named by its heading from the centre, in turns. */
#define HEARTH_WALL 0.25f
#define WINDOW_WALL 0.5f
#define PICTURE_WALL 0.75f
#define BOOK_WALL 0.0f

static const struct material paper = {TEXTURE_WALLPAPER, .colour = 0x4a6e6c, .accent = 0x6f8f84};
static const struct material paint = {TEXTURE_PLAIN, .colour = 0xe6dfcc};
static const struct material oak = {TEXTURE_WOOD, .colour = 0x8f6238, .accent = 0x694224};
static const struct material gilt = {TEXTURE_MOTTLED, .colour = 0xc9a050, .accent = 0x9a7434};

/* `along` runs to the right for someone who faces the wall, and `out` into the room. */
static vec on_wall(float wall, float along, float up, float out)
{
    return heading(wall) * (HALF_ROOM - out) + heading(wall + 0.25f) * along + v3(0, up, 0);
}

/* (left, bottom, right, top) */
static void add_wall_sheet(struct world *w, const struct material *m, float wall, vec r, float out)
{
    add_quad(w, m, on_wall(wall, r[0], r[1], out), heading(wall + 0.25f) * (r[2] - r[0]),
             v3(0, r[3] - r[1], 0));
}

static void add_wall_box(struct world *w, const struct material *m, float wall, vec r, float depth)
{
    vec wide = heading(wall + 0.25f) * (r[2] - r[0]), tall = v3(0, r[3] - r[1], 0);
    vec low = on_wall(wall, r[0], r[1], 0), out = heading(wall) * -depth;
    add_quad(w, m, low + out, wide, tall);
    add_quad(w, m, low, out, tall);
    add_quad(w, m, low + wide, tall, out);
    add_quad(w, m, low + tall, out, wide);
    add_quad(w, m, low, wide, out);
}

static void add_frame(struct world *w, const struct material *m, float wall, vec r, float width,
                      float depth)
{
    add_wall_box(w, m, wall, (vec){r[0] - width, r[1] - width, r[2] + width, r[1]}, depth);
    add_wall_box(w, m, wall, (vec){r[0] - width, r[3], r[2] + width, r[3] + width}, depth);
    add_wall_box(w, m, wall, (vec){r[0] - width, r[1], r[0], r[3]}, depth);
    add_wall_box(w, m, wall, (vec){r[2], r[1], r[2] + width, r[3]}, depth);
}

static void add_panelling(struct world *w, float wall)
{
    add_wall_sheet(w, &paint, wall, (vec){-HALF_ROOM, 0, HALF_ROOM, DADO}, 0);
    add_wall_box(w, &paint, wall, (vec){-HALF_ROOM, 0, HALF_ROOM, 0.13f}, 0.03f);
    add_wall_box(w, &paint, wall, (vec){-HALF_ROOM, DADO - 0.06f, HALF_ROOM, DADO}, 0.04f);
    for (int i = 0; i < 8; i++) {
        float along = ((float)i - 3.5f) * 0.55f;
        add_wall_box(w, &paint, wall, (vec){along - 0.2f, 0.2f, along + 0.2f, DADO - 0.13f}, 0.02f);
    }
}

static void add_picture(struct world *w, float wall, vec r, uint32_t hills, uint32_t haze)
{
    struct material canvas = {TEXTURE_LANDSCAPE, .colour = hills, .accent = haze};
    add_wall_sheet(w, &canvas, wall, r, 0.02f);
    add_frame(w, &gilt, wall, r, 0.05f, 0.04f);
}

static vec curtain_surface(const void *centre, float u, float v)
{
    float pleats = texture_pleat(u, v);
    return on_wall(WINDOW_WALL, *(const float *)centre + (u - 0.5f) * (0.55f - 0.1f * v),
                   0.04f + 2.5f * v, 0.14f + (0.05f - 0.02f * v) * pleats);
}

static void add_window(struct world *w)
{
    const float wall = WINDOW_WALL, half = WINDOW_HALF_WIDTH;
    vec opening = {-half, WINDOW_SILL, half, WINDOW_TOP};
    add_wall_sheet(w, &paper, wall, (vec){-HALF_ROOM, DADO, -half, CEILING}, 0);
    add_wall_sheet(w, &paper, wall, (vec){half, DADO, HALF_ROOM, CEILING}, 0);
    add_wall_sheet(w, &paper, wall, (vec){-half, WINDOW_TOP, half, CEILING}, 0);
    add_wall_sheet(w, &paint, wall, (vec){-half, DADO, half, WINDOW_SILL}, 0);
    add_frame(w, &paint, wall, opening, 0.07f, 0.06f);
    for (int i = -1; i <= 1; i += 2) {
        float along = 0.42f * half * (float)i, up = 1.65f + 0.4f * (float)i;
        add_wall_box(w, &paint, wall,
                     (vec){along - 0.014f, WINDOW_SILL, along + 0.014f, WINDOW_TOP}, 0.03f);
        add_wall_box(w, &paint, wall, (vec){-half, up - 0.014f, half, up + 0.014f}, 0.025f);
        struct material cloth = {TEXTURE_PLEATS, .colour = 0xdca858, .accent = 0x94602c};
        float centre = (half + 0.24f) * (float)i;
        world_add_patch(w, &cloth, 40, 5, curtain_surface, &centre);
    }
    struct material outside = {TEXTURE_LANDSCAPE, .colour = 0x4c7c34, .accent = 0xc4dcf0,
                               .glow = 1.9f};
    add_wall_sheet(w, &outside, wall, opening + (vec){-0.5f, -0.2f, 0.5f, 0.1f}, -0.1f);
}

static void add_books(struct world *w, float up, struct random *r)
{
    static const uint32_t cloths[] = {0x8a2f2a, 0x27476b, 0x3d6246, 0xc49a4a,
                                      0xd6cab0, 0x5b3a56, 0x30333a, 0xb05c32};
    for (float along = -0.83f; along < 0.76f;) {
        float thickness = (float)random_between(r, 0.035, 0.07);
        float height = (float)random_between(r, 0.21, 0.31);
        float depth = (float)random_between(r, 0.22, 0.26);
        struct material cover = {TEXTURE_SPINE, .colour = cloths[random_below(r, COUNT_OF(cloths))],
                                 .accent = 0xd8b870};
        if (random_below(r, 9) == 0)
            along += 0.12f;
        else
            add_wall_box(w, &cover, BOOK_WALL, (vec){along, up, along + thickness, up + height},
                         depth);
        along += thickness + 0.003f;
    }
}

static void add_bookcase(struct world *w)
{
    struct random r = random_at(5, 0, 0);
    add_wall_box(w, &oak, BOOK_WALL, (vec){-0.85f, 0, 0.85f, 1.68f}, 0.05f);
    add_frame(w, &oak, BOOK_WALL, (vec){-0.85f, 0.06f, 0.85f, 1.68f}, 0.05f, 0.32f);
    for (int shelf = 0; shelf < 4; shelf++) {
        float up = 0.09f + 0.4f * (float)shelf;
        add_wall_box(w, &oak, BOOK_WALL, (vec){-0.85f, up - 0.03f, 0.85f, up}, 0.3f);
        add_books(w, up, &r);
    }
}

static void add_hearth(struct world *w)
{
    const float wall = HEARTH_WALL;
    struct material stone = {TEXTURE_MARBLE, .colour = 0xdcd8d0, .accent = 0xb4b0aa};
    struct material soot = {TEXTURE_MOTTLED, .colour = 0x3a302c, .accent = 0x4c3830};
    add_wall_box(w, &soot, wall, (vec){-0.42f, 0, 0.42f, 0.76f}, 0.06f);
    add_frame(w, &stone, wall, (vec){-0.42f, 0.04f, 0.42f, 0.76f}, 0.2f, 0.24f);
    add_wall_box(w, &oak, wall, (vec){-0.72f, 0.96f, 0.72f, 1.02f}, 0.3f);
    for (int i = 0; i < 5; i++) {
        float along = 0.075f * (float)(i - 2), up = i % 2 ? 0.23f : 0.11f;
        struct material birch = {TEXTURE_MOTTLED, .colour = 0xd2b488, .accent = 0x9c7850};
        add_turned(w, &birch, on_wall(wall, along, up, 0.05f), heading(wall) * -0.07f,
                   CURVE({1, 0}, {1, 2.2f}, {0.95f, 2.5f}, {0.7f, 2.55f}, {0, 2.55f}), 10);
    }
    add_picture(w, wall, (vec){-0.45f, 1.16f, 0.45f, 1.76f}, 0x35507a, 0xf0c8a0);
}

static void add_plant(struct world *w, vec base)
{
    struct material clay = {TEXTURE_MOTTLED, .colour = 0xb4643c, .accent = 0x9c5434};
    struct material leaf = {TEXTURE_GRADED, .colour = 0x24482a, .accent = 0x4c8440, .thin = true};
    add_turned(w, &clay, base, v3(0, 0.1f, 0),
               CURVE({1.2f, 0}, {1.7f, 1.6f}, {1.8f, 3}, {1.95f, 3.3f}, {1.6f, 3.3f}, {0, 2.8f}),
               16);
    for (int i = 0; i < 22; i++) {
        float spread = (float)i / 22;
        vec out = heading(0.382f * (float)i);
        add_blade(w, &leaf, base + v3(0, 0.28f, 0), v3(0, 1.15f - 0.2f * spread, 0) + out * 0.05f,
                  out * (0.1f + 0.35f * spread) - v3(0, 0.1f + 0.6f * spread, 0), 0.08f);
    }
}

static void add_lights(struct world *w)
{
    vec window = on_wall(WINDOW_WALL, 0, (WINDOW_SILL + WINDOW_TOP) / 2, 0.08f);
    w->lights[LIGHT_SUN] = (struct light){.centre = v3(-20, 10.4f, 0.6f),
                                          .side_u = v3(0.5f, 0.9f, 0),
                                          .side_v = v3(0, 0, 1),
                                          .power = v3(1, 0.86f, 0.66f) * 1000};
    w->lights[LIGHT_WINDOW] = (struct light){.centre = window,
                                             .side_u = v3(0, WINDOW_TOP - WINDOW_SILL, 0),
                                             .side_v = v3(0, 0, 2 * WINDOW_HALF_WIDTH),
                                             .power = v3(0.85f, 0.93f, 1) * 1.4f};
    w->lights[LIGHT_LAMP] = (struct light){.centre = v3(0.7f, CEILING - 0.1f, 0.5f),
                                           .side_u = v3(0.8f, 0, 0),
                                           .side_v = v3(0, 0, 0.8f),
                                           .power = v3(1, 0.92f, 0.8f) * 0.9f};
}

void room_build(struct world *w)
{
    struct material floor = {TEXTURE_PLANKS, .colour = 0xb08a5a, .accent = 0x86603a};
    struct material rug = {TEXTURE_RUG, .colour = 0x8c3a30, .accent = 0x2c3c58};
    vec corner = v3(-HALF_ROOM, 0, -HALF_ROOM);
    vec x = v3(2 * HALF_ROOM, 0, 0), z = v3(0, 0, 2 * HALF_ROOM);
    add_quad(w, &floor, corner, z, x);
    add_quad(w, &rug, corner * 0.6f + v3(0, 0.006f, 0), z * 0.6f, x * 0.6f);
    add_quad(w, &paint, corner + v3(0, CEILING, 0), x, z);
    for (int i = 0; i < 4; i++) {
        float wall = 0.25f * (float)i;
        add_panelling(w, wall);
        if (wall != WINDOW_WALL)
            add_wall_sheet(w, &paper, wall, (vec){-HALF_ROOM, DADO, HALF_ROOM, CEILING}, 0);
    }
    add_window(w);
    add_bookcase(w);
    add_hearth(w);
    add_picture(w, PICTURE_WALL, (vec){-1.25f, 0.98f, -0.3f, 1.6f}, 0x7a4a6a, 0xf6c48c);
    add_picture(w, PICTURE_WALL, (vec){0.35f, 0.98f, 1.2f, 1.6f}, 0x4a7038, 0xe8e4c4);
    add_plant(w, v3(1.65f, 0, -1.65f));
    add_plant(w, v3(-1.6f, 0, 1.68f));
    add_lights(w);
}
