#include "splat/budget.h"

#include <math.h>
#include <stdio.h>

#include "splat/parallel/replicas.h"
#include "splat/parallel/shares.h"
#include "splat/photo_store.h"
#include "splat/strategy/strategy.h"

enum { FEWEST_USEFUL = 100 };

/* As yet without photographs. */
static struct demand demand_for(const struct splat_options *options, enum device_type device,
                                size_t devices)
{
    return (struct demand){.device = device,
                           .devices = devices,
                           .options = options,
                           .threads = 1,
                           .lean_harmonics = strategy_of(options)->lean_harmonics};
}

struct demand demand_of(const struct dataset *d, const struct splat_options *options,
                        enum device_type device, size_t devices)
{
    struct demand demand = demand_for(options, device, devices);
    for (size_t v = 0; v < d->scene.view_count; v++) {
        const struct photo *photo = &d->scene.views[v].photo;
        size_t pixels = (size_t)photo->width * (size_t)photo->height;
        demand.pixels = MAX(demand.pixels, pixels);
        demand.photo_bytes =
            MAX(demand.photo_bytes, pixels * (size_t)(photo->channels + photo->masked));
    }
    return demand;
}

enum {
    RECORD_BYTES = sizeof(struct record) * 5 / 4,
    SMALL_BLOCKS_BYTES = 1 << 20, /* With the gaps that they leave in the allocator's segments. */
};

/* A span is chosen for its cost, and a record may meet two, so the fullest has more than its share.
 */
#define FULLEST_SPAN 1.25

static bool is_sharded(const struct demand *demand)
{
    return demand->devices > 1 && demand->options->parallel == PARALLEL_SHARD;
}

/* What blending takes, with the margins by which buffers grow, on a screen with room for `records`
 * of which `shown` may be visible. The count of pairs is typical, not a bound. */
static size_t blending_bytes(const struct demand *demand, size_t records, size_t shown,
                             size_t pixels)
{
    if (demand->device == DEVICE_CPU) {
        size_t pairs = 2 * shown + pixels / 4;
        /* Each thread, and a guest, sorts a tile's list or keeps some rows of the loss. */
        size_t seats = demand->threads + 1;
        size_t scratch = MAX(shown, (size_t)(1000 * sqrt((double)demand->pixels)) + 40000);
        return (RECORD_BYTES + 17) * records + 32 * pixels + 84 * pairs + seats * scratch +
               SMALL_BLOCKS_BYTES;
    }
    size_t pairs = 4 * shown + 2 * pixels + 50000;
    return (2 * RECORD_BYTES + 30) * records + 75 * pixels + 30 * pairs;
}

/* A shard has its own records, those that arrive and those that it sends. Scores and exposures take
 * a whole image. */
static size_t shard_step_bytes(const struct demand *demand, size_t gaussians)
{
    size_t devices = demand->devices, own = DIV_UP(gaussians, devices);
    double span = MIN(FULLEST_SPAN / (double)devices, 1);
    size_t span_pixels = (size_t)(span * (double)demand->pixels);
    size_t shown = (size_t)(span * (double)gaussians), arrivals = shown - shown / devices;
    size_t whole =
        (demand->options->exposure || demand->options->has_image_loss ? 75 : 15) * demand->pixels;
    return blending_bytes(demand, own + arrivals, shown, span_pixels) +
           (RECORD_BYTES + 5) * (own - own / devices) + whole;
}

/* Stored gradients, with the margin by which a buffer grows. Replicas have them anyway. */
static size_t regulariser_bytes(const struct splat_options *o, size_t gaussians)
{
    size_t fields = GEOMETRY_FIELDS + 3 * (size_t)sh_coefficients((int)o->sh_degree);
    return o->has_regulariser ? gaussians * fields * sizeof(float) * 5 / 4 : 0;
}

size_t demand_step_bytes(const struct demand *demand, size_t gaussians)
{
    const struct splat_options *o = demand->options;
    size_t photos = demand->device == DEVICE_CPU ? 0 : PASSING_SLOTS * demand->photo_bytes;
    if (is_sharded(demand))
        return photos + shard_step_bytes(demand, gaussians) +
               regulariser_bytes(o, DIV_UP(gaussians, demand->devices));
    size_t buffers = demand->devices == 1 ? 0 : o->double_buffer ? 2 : 1;
    return photos + blending_bytes(demand, gaussians, gaussians, demand->pixels) +
           (o->exposure ? 15 * demand->pixels : 0) +
           (buffers ? 0 : regulariser_bytes(o, gaussians)) +
           buffers * gaussians * replicas_fields((int)o->sh_degree) * sizeof(float);
}

size_t demand_bytes(const struct demand *demand, size_t gaussians)
{
    size_t held =
        is_sharded(demand) ? share_count(gaussians, 0, (unsigned)demand->devices) : gaussians;
    struct model_arrays shape = {.count = held,
                                 .colour_fields =
                                     3 * sh_coefficients((int)demand->options->sh_degree),
                                 .lean_harmonics = demand->lean_harmonics};
    /* A rebuild frees the records first, but the allocator may be unable to use their room. */
    return model_peak_bytes(&shape) + demand_step_bytes(demand, gaussians);
}

size_t demand_room(const struct demand *demand, size_t bytes)
{
    size_t fits = 0, too_many = MOST_GAUSSIANS;
    while (too_many - fits > 1) {
        size_t middle = (fits + too_many) / 2;
        if (demand_bytes(demand, middle) <= bytes)
            fits = middle;
        else
            too_many = middle;
    }
    return fits;
}

bool demand_check(const struct demand *demand, size_t gaussians, size_t limit_bytes,
                  struct error *err)
{
    size_t need = demand_bytes(demand, gaussians), room = demand_room(demand, limit_bytes);
    if (need <= limit_bytes)
        return true;
    char fewer[96] = "";
    if (room >= FEWEST_USEFUL)
        snprintf(fewer, sizeof fewer, "--max-gaussians %zu, %s", room,
                 demand->options->sh_degree ? "a lower --sh-degree, " : "");
    return error_set(err, ERR_MEMORY,
                     "the job needs %.1f MiB on a device, for %zu Gaussians and photographs of "
                     "%.2g megapixels, and the limit is %.1f MiB; try %sa larger --downscale, a "
                     "larger --device-count%s, or a higher --memory-limit",
                     (double)need / (1 << 20), gaussians, (double)demand->pixels / 1e6,
                     (double)limit_bytes / (1 << 20), fewer,
                     demand->options->parallel == PARALLEL_SHARD ? "" : " with --parallel shard");
}

bool budget_plan(const struct job_host *host, const struct device_offer *offer,
                 struct memory_plan *plan, struct error *err)
{
    struct survey survey;
    *plan = (struct memory_plan){0};
    if (!dataset_survey(host, &survey, err))
        return false;
    if (!survey.known || survey.train_views == 0)
        return true;
    struct splat_options options = *(const struct splat_options *)host->options;
    struct dataset outline = {.train_count = survey.train_views, .pixels = survey.mean_pixels};
    struct seeding seeding;
    strategy_of(&options)->choose(&outline, offer->type, &options, &seeding);
    struct demand demand = demand_for(&options, offer->type, offer->count);
    demand.pixels = survey.largest_pixels;
    demand.photo_bytes = survey.largest_photo_bytes;
    size_t seeds = options.init[0] ? 0 : MIN(survey.points, seeding.most);
    plan->least_bytes = demand_bytes(&demand, seeds);
    plan->wanted_bytes =
        MIN(demand_bytes(&demand, (size_t)options.max_gaussians), offer->limit_bytes);
    return demand_check(&demand, seeds, offer->limit_bytes, err);
}
