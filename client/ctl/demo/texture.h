/* What surfaces are made of. Every pattern is computed; there are no image files. */
#pragma once

#include "client/ctl/demo/vector.h"

enum texture {
    TEXTURE_PLAIN,
    TEXTURE_MOTTLED, /* Clouds of the accent colour. */
    TEXTURE_PEEL,    /* Fine streaks and specks of it. */
    TEXTURE_GRADED,  /* From the colour to the accent, along v. */
    TEXTURE_WOOD,
    TEXTURE_PLANKS,
    TEXTURE_MARBLE,
    TEXTURE_LINEN,
    TEXTURE_PLEATS, /* The accent lies in the hollows of `texture_pleat`. */
    TEXTURE_RUG,
    TEXTURE_PORCELAIN,
    TEXTURE_SPINE,
    TEXTURE_GLOBE,
    TEXTURE_WALLPAPER,
    TEXTURE_LANDSCAPE, /* Hills of the colour under a sky that fades to the accent. */
};

struct material {
    enum texture texture;
    uint32_t colour, accent; /* 0xRRGGBB */
    float sheen;             /* Strength of the lights' soft highlights. */
    float mirror;            /* Share of light reflected head-on; 0 traces no reflection. */
    float glow;              /* If not 0, the surface shines by itself and casts no shadow. */
    bool metal;              /* Reflections take its colour. */
    bool thin;               /* Light comes through, so both sides look alike. */
};

enum { NOISE_PERIOD = 32 };

struct noise {
    uint8_t cells[NOISE_PERIOD + 1][NOISE_PERIOD + 1]
                 [NOISE_PERIOD + 1]; /* The last repeat the first. */
};

void noise_fill(struct noise *noise);

/* Smooth, from 0 to 1, with features one unit wide. */
float noise_at(const struct noise *noise, vec position);

/* How far a curtain stands out, from -1 to 1. */
static inline float texture_pleat(float u, float v)
{
    return sinf(TURN * 4.5f * u + 0.8f * sinf(3 * v + 7 * u));
}

struct spot {
    vec position;
    float u, v; /* On the patch, from 0 to 1. */
};

vec texture_albedo(const struct material *material, const struct noise *noise,
                   const struct spot *spot);
