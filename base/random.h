/* Reproducible randomness: a sequence is a function of a seed and two coordinates, such as a step
 * and an index. Not for secrets. */
#pragma once

#include <math.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

#define RANDOM_STRIDE 0x9e3779b97f4a7c15u

/* SplitMix64. */
static inline uint64_t random_next(struct random *r)
{
    uint64_t bits = r->state += RANDOM_STRIDE;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebu;
    return bits ^ (bits >> 31);
}

/* The sequence as it is after so many calls of random_next. */
static inline struct random random_after(struct random r, uint64_t calls)
{
    return (struct random){r.state + calls * RANDOM_STRIDE};
}

static inline struct random random_at(uint64_t seed, uint64_t first, uint64_t second)
{
    struct random r = {seed};
    r.state = random_next(&r) ^ first;
    r.state = random_next(&r) ^ second;
    r.state = random_next(&r);
    return r;
}

/* In [0, 1). */
static inline double random_unit(struct random *r)
{
    return (double)(random_next(r) >> 11) * 0x1p-53;
}

static inline double random_between(struct random *r, double low, double high)
{
    return low + (high - low) * random_unit(r);
}

/* In [0, limit). */
static inline uint32_t random_below(struct random *r, uint32_t limit)
{
    return (uint32_t)(((random_next(r) >> 32) * limit) >> 32);
}

static inline double random_normal(struct random *r)
{
    double radius = sqrt(-2 * log(1 - random_unit(r)));
    return radius * cos(2 * M_PI * random_unit(r));
}
