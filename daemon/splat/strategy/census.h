/* A host copy of the model's geometry and statistics, and the next model as a strategy builds it.
 * Threads: the job's runner. */
#pragma once

#include <math.h>

#include "splat/geometry.h"
#include "splat/model.h"

/* Sums over one range of a spread loop. */
struct census_range {
    size_t broken, kept, derived;
    double weight;
};

struct census {
    size_t count, broken;         /* Those whose geometry is not finite. */
    double total_weight;          /* Of STATISTIC_WEIGHT. */
    float *geometry, *statistics; /* In the device's layout. */
    float *scores;                /* [count] zeros, for the strategy. */

    size_t next_count, edit_count, capacity;
    uint32_t *sources;
    float (*positions)[3];
    struct geometry_edit *edits;
    struct census_range *ranges;
    struct team *team; /* For spread_on. */
};

/* The next model may be twice as large. Close it also after a failure. */
MUST_CHECK bool census_open(struct census *c, const struct model *model, struct error *err);
void census_close(struct census *c);

static inline struct geometry census_geometry(const struct census *c, size_t gaussian)
{
    return geometry_at(c->geometry, gaussian);
}

static inline float census_statistic(const struct census *c, size_t gaussian,
                                     enum statistic_field field)
{
    return c->statistics[field_index(STATISTIC_FIELDS, field, gaussian)];
}

/* A statistic for each view that had the Gaussian in sight. */
static inline float census_per_view(const struct census *c, size_t gaussian,
                                    enum statistic_field field)
{
    return census_statistic(c, gaussian, field) /
           fmaxf(census_statistic(c, gaussian, STATISTIC_VIEWS), 1);
}

/* Of the positive scores, the `most` highest become 1 and the others 0. */
void census_keep_best_scores(struct census *c, size_t most);

/* Adds to the next model: a Gaussian as it is, or one with the source's colour and new geometry. */
void census_keep(struct census *c, size_t gaussian);
void census_derive(struct census *c, size_t source, const struct geometry *g, bool fresh);

/* Derives one successor more than the Gaussian's score. It runs on several threads at once. */
typedef void census_splitter(struct census *c, size_t gaussian, const void *context);

/* Lists the whole next model, by scores that are whole numbers: a positive one splits, zero keeps,
 * and a negative one drops. */
void census_list_by_scores(struct census *c, census_splitter *split, const void *context);

/* Puts the next model on the device, in Morton order. Successors inherit the statistics.
 * A rebuild is the peak of a job's memory, so first it frees all but the census's counts. */
MUST_CHECK bool census_commit(struct census *c, struct model *model, struct error *err);

MUST_CHECK bool statistic_restart(const struct model *model, enum statistic_field field,
                                  struct error *err);
