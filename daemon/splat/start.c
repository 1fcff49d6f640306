#include "splat/start.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/spread.h"
#include "splat/export/formats.h"
#include "splat/ranking.h"

enum { SIGHT_SAMPLES = 2000 };

bool cloud_read_input(struct cloud *cloud, const struct job_host *host, const char *path,
                      struct cloud_reading *reading, struct error *err)
{
    struct stat status;
    int fd;
    if (!job_open_input(host, path, &fd, err)) {
        err->code = err->code == ERR_NOT_FOUND ? ERR_INPUT : err->code;
        return false;
    }
    FILE *file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? fdopen(fd, "rb") : NULL;
    if (!file) {
        close(fd);
        return error_set(err, ERR_INPUT, "it is not a model file");
    }
    bool ok = cloud_read(cloud, file, (uint64_t)status.st_size, reading, err);
    fclose(file);
    return ok;
}

static bool read_cloud(struct start *start, const struct job_host *host, struct error *err)
{
    const struct splat_options *options = host->options;
    struct cloud_reading reading = {0};
    bool ok = cloud_read_input(&start->cloud, host, options->init, &reading, err);
    if (reading.dropped)
        job_log(host, LOG_WARNING, "--init: dropped %zu Gaussians that were not finite",
                reading.dropped);
    return ok;
}

/* A model of another scene, or in other coordinates, would train to nothing. */
static bool check_cloud(const struct start *start, const struct dataset *d,
                        const struct job_host *host, struct error *err)
{
    const struct cloud *cloud = &start->cloud;
    size_t in_view = 0;
    for (size_t i = 0; cloud->count && i < SIGHT_SAMPLES; i++) {
        struct camera camera = dataset_camera(d, d->train[i % d->train_count], EVERY_PIXEL);
        const float *row = cloud_row(cloud, i * cloud->count / SIGHT_SAMPLES);
        float position[3], seen[3];
        for (int j = 0; j < 3; j++)
            position[j] = (float)((row[j] - start->frame.origin[j]) * start->frame.scale);
        in_view += camera_sees(&camera, position, seen);
    }
    if (cloud->antialiased && !d->antialias)
        job_log(host, LOG_WARNING, "--init: the model was trained with --antialias");
    return in_view || error_set(err, ERR_INPUT,
                                "the cameras see none of its %zu Gaussians; it must be in the "
                                "scene's coordinates",
                                cloud->count);
}

/* Leaves the `most` that cover most, at the front. */
static void thin_cloud(struct cloud *cloud, size_t most, float *covers, float *ranked)
{
    for (size_t i = 0; i < cloud->count; i++) {
        struct gaussian g;
        cloud_get(cloud, i, &g);
        float log_area = (g.log_scale[0] + g.log_scale[1] + g.log_scale[2]) * (2.0f / 3);
        /* Absurd sizes can give NaN, which has no rank. */
        ranked[i] = covers[i] = fmaxf(log_area - log1pf(expf(-g.opacity_logit)), -INFINITY);
    }
    float bar = nth_smallest(ranked, cloud->count, cloud->count - most);
    size_t kept = 0, ties = most; /* Rounded formats have many of one size. */
    for (size_t i = 0; i < cloud->count; i++)
        ties -= covers[i] > bar;
    for (size_t i = 0; i < cloud->count; i++) {
        if (covers[i] < bar || (covers[i] == bar && ties == 0))
            continue;
        ties -= covers[i] == bar;
        memmove(cloud_row(cloud, kept++), cloud_row(cloud, i), cloud_row_bytes(cloud->sh_degree));
    }
    cloud->count = kept;
}

/* Thins the cloud, and puts it in Morton order. */
static bool arrange_cloud(struct start *start, size_t most, struct error *err)
{
    struct cloud *cloud = &start->cloud, ordered = {0};
    float(*positions)[3] = malloc(cloud->count * sizeof *positions);
    uint32_t *order = malloc(cloud->count * sizeof *order);
    bool ok = (positions && order) || error_set(err, ERR_MEMORY, "no host memory to order it");
    if (ok && cloud->count > most)
        thin_cloud(cloud, most, (float *)positions, (float *)positions + cloud->count);
    for (size_t i = 0; ok && i < cloud->count; i++)
        memcpy(positions[i], cloud_row(cloud, i), sizeof *positions);
    ok = ok && morton_order(NULL, (const float(*)[3])positions, cloud->count, order, err) &&
         cloud_alloc(&ordered, cloud->count, cloud->sh_degree, err);
    for (size_t i = 0; ok && i < cloud->count; i++)
        memcpy(cloud_row(&ordered, i), cloud_row(cloud, order[i]),
               cloud_row_bytes(cloud->sh_degree));
    free(positions);
    free(order);
    cloud_free(cloud);
    *cloud = ordered;
    start->count = cloud->count;
    start->sh_degree = cloud->sh_degree;
    return ok;
}

bool start_open(struct start *start, const struct dataset *d, const struct seeding *seeding,
                const struct job_host *host, struct error *err)
{
    const struct splat_options *options = host->options;
    *start = (struct start){.frame = file_frame_of_dataset(d)};
    if (options->init[0])
        return (read_cloud(start, host, err) && check_cloud(start, d, host, err) &&
                arrange_cloud(start, seeding->most, err)) ||
               error_prefix(err, "--init %s", options->init);
    bool ok = seeds_open(&start->seeds, d, seeding, host, err);
    start->count = start->seeds.count;
    return ok;
}

void start_close(struct start *start)
{
    seeds_close(&start->seeds);
    cloud_free(&start->cloud);
    *start = (struct start){0};
}

struct planting {
    const struct seeds *seeds;
    const struct model_arrays *host;
};

static void lay_out_seeds(void *context, size_t first, size_t end)
{
    const struct seeds *seeds = ((const struct planting *)context)->seeds;
    const struct model_arrays *host = ((const struct planting *)context)->host;
    float *geometry = host->arrays[ARRAY_GEOMETRY], *colour = host->arrays[ARRAY_COLOUR];
    float logit = logf(seeds->opacity / (1 - seeds->opacity));
    for (size_t i = first; i < end; i++) {
        float log_size = logf(seeds->sizes[i]);
        for (size_t j = 0; j < 3; j++) {
            geometry[field_index(GEOMETRY_FIELDS, FIELD_POSITION + j, i)] = seeds->positions[i][j];
            geometry[field_index(GEOMETRY_FIELDS, FIELD_LOG_SCALE + j, i)] = log_size;
            /* Black itself would be clamped, and get no gradient. */
            colour[field_index((size_t)host->colour_fields, j, i)] =
                (MAX(seeds->colours[i][j], 0.002f) - 0.5f) / SH_0;
        }
        geometry[field_index(GEOMETRY_FIELDS, FIELD_ROTATION, i)] = 1;
        geometry[field_index(GEOMETRY_FIELDS, FIELD_OPACITY_LOGIT, i)] = logit;
    }
}

bool start_lay_out(const struct start *start, int sh_degree, struct model_arrays *host,
                   struct error *err)
{
    int fields = 3 * sh_coefficients(sh_degree);
    *host = (struct model_arrays){.count = start->count, .colour_fields = fields};
    host->arrays[ARRAY_GEOMETRY] = calloc(1, model_array_bytes(host, ARRAY_GEOMETRY));
    host->arrays[ARRAY_COLOUR] = calloc(1, model_array_bytes(host, ARRAY_COLOUR));
    if (!host->arrays[ARRAY_GEOMETRY] || !host->arrays[ARRAY_COLOUR])
        return error_set(err, ERR_MEMORY, "no host memory for %zu Gaussians", start->count);
    if (start->cloud.count)
        model_of_cloud(&start->cloud, &start->frame, host);
    else
        spread(start->seeds.count, lay_out_seeds, &(struct planting){&start->seeds, host});
    return true;
}
