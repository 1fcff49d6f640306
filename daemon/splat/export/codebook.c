/* Squared error is least when levels are as dense as the cube root of the values' density. Between
 * sorted neighbours that density is 1 / gap, so each gap earns gap^(2/3) of a level. */
#include "splat/export/codebook.h"

#include <assert.h>
#include <stdlib.h>

#include "splat/export/survey.h"

enum { SAMPLES = 1 << 15, SEARCH_ROUNDS = 24 };

struct point {
    float value, earned; /* By the gap below it. */
};

static int by_value(const void *first, const void *second)
{
    const struct point *a = first, *b = second;
    return (a->value > b->value) - (a->value < b->value);
}

/* A sample, and the two extremes, in order. */
static size_t gather(struct point *points, struct columns c)
{
    assert(c.width > 0);
    size_t total = c.count * c.width, count = MIN(total, SAMPLES);
    float low = total ? *c.first : 0, high = low;
    for (size_t i = 0; i < c.count; i++) {
        for (size_t j = 0; j < c.width; j++) {
            low = MIN(low, c.first[i * c.stride + j]);
            high = MAX(high, c.first[i * c.stride + j]);
        }
    }
    for (size_t i = 0; i < count; i++) {
        size_t at = sample_index(i, count, total);
        points[i].value = c.first[at / c.width * c.stride + at % c.width];
    }
    points[count++].value = low;
    points[count++].value = high;
    qsort(points, count, sizeof *points, by_value);
    for (size_t i = 1; i < count; i++) {
        double root = cbrt((double)points[i].value - points[i - 1].value);
        points[i].earned = (float)(root * root);
    }
    return count;
}

/* Places a level whenever `price` has been earned, so an outlier takes one level, however far it
 * lies. Gives 0 if more than `most` are needed. */
static int place(const struct point *points, size_t count, double price, int most, float *levels)
{
    int placed = 1;
    double earned = 0;
    levels[0] = points[0].value;
    for (size_t i = 1; i < count; i++) {
        earned += points[i].earned;
        if (earned <= price)
            continue;
        if (placed == most)
            return 0;
        levels[placed++] = points[i].value;
        earned = 0;
    }
    return placed;
}

bool codebook_fit(struct codebook *book, struct columns values, int levels, struct error *err)
{
    struct point *points = calloc(SAMPLES + 2, sizeof *points);
    if (!points)
        return error_set(err, ERR_MEMORY, "no memory for a codebook");
    size_t count = gather(points, values);
    double too_low = -128, enough = 128; /* Powers of two that enclose any float's gap. */
    for (int round = 0; round < SEARCH_ROUNDS; round++) {
        double middle = (too_low + enough) / 2;
        *(place(points, count, exp2(middle), levels, book->levels) ? &enough : &too_low) = middle;
    }
    int placed = place(points, count, exp2(enough), levels, book->levels);
    free(points);
    book->limits[0] = -INFINITY;
    for (int i = 1; i < CODEBOOK_LEVELS; i++) {
        if (i >= placed)
            book->levels[i] = book->levels[i - 1];
        book->limits[i] = i < placed ? book->levels[i - 1] / 2 + book->levels[i] / 2 : INFINITY;
    }
    return true;
}
