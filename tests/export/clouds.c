#include "tests/export/clouds.h"

#include <stdlib.h>

struct cloud random_cloud(struct test *t, size_t count, int sh_degree)
{
    struct cloud cloud;
    struct error err;
    if (!cloud_alloc(&cloud, count, sh_degree, &err))
        abort();
    for (size_t i = 0; i < count; i++) {
        float *row = cloud_row(&cloud, i);
        for (int j = 0; j < ROW_REST + 3 * sh_rest_count(sh_degree); j++)
            row[j] = (float)random_between(&t->random, -2, 2) * (j < ROW_REST ? 1 : 0.2f);
        for (int j = 0; j < 3; j++) {
            row[ROW_LOG_SCALE + j] -= 4;
            row[ROW_COLOUR + j] *= 0.8f;
        }
    }
    return cloud;
}

static double largest_gap(const float *a, const float *b, int count)
{
    double gap = 0;
    for (int i = 0; i < count; i++)
        gap = MAX(gap, fabs((double)a[i] - b[i]));
    return gap;
}

static double rotation_gap(const float *a, const float *b)
{
    double ab = 0, aa = 0, bb = 0;
    for (int i = 0; i < 4; i++) {
        ab += (double)a[i] * b[i];
        aa += (double)a[i] * a[i];
        bb += (double)b[i] * b[i];
    }
    return sqrt(fabs(2 - 2 * fabs(ab) / sqrt(aa * bb)));
}

struct differences cloud_compare(const struct cloud *got, const struct cloud *wanted)
{
    struct differences d = {0};
    double error = 0, size = 1e-30;
    int rest = 3 * sh_rest_count(got->sh_degree);
    for (size_t i = 0; i < got->count; i++) {
        const float *a = cloud_row(got, i), *b = cloud_row(wanted, 0);
        double nearest = INFINITY;
        for (size_t j = 0; j < wanted->count; j++) {
            double gap = largest_gap(a, cloud_row(wanted, j), 3);
            if (gap < nearest) {
                nearest = gap;
                b = cloud_row(wanted, j);
            }
        }
        d.position = fmax(d.position, nearest);
        d.log_scale = fmax(d.log_scale, largest_gap(a + ROW_LOG_SCALE, b + ROW_LOG_SCALE, 3));
        d.rotation = fmax(d.rotation, rotation_gap(a + ROW_ROTATION, b + ROW_ROTATION));
        d.alpha = fmax(d.alpha, fabsf(tanhf(a[ROW_OPACITY] / 2) - tanhf(b[ROW_OPACITY] / 2)) / 2);
        d.colour = fmax(d.colour, largest_gap(a + ROW_COLOUR, b + ROW_COLOUR, 3));
        d.rest = fmax(d.rest, largest_gap(a + ROW_REST, b + ROW_REST, rest));
        for (int j = ROW_REST; j < ROW_REST + rest; j++) {
            error += (a[j] - b[j]) * (a[j] - b[j]);
            size += b[j] * b[j];
        }
    }
    d.rest_share = error / size;
    return d;
}

bool save_cloud(struct test *t, const struct cloud *cloud, enum cloud_format format,
                const char *name, struct cloud_writing *writing)
{
    struct error err;
    bool ok = cloud_write(cloud, format, fixture_path(t, name).text,
                          writing ? writing : &(struct cloud_writing){0}, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    return ok;
}

bool read_bytes(struct cloud *cloud, const void *data, size_t bytes, struct cloud_reading *reading,
                struct error *err)
{
    FILE *stream = fmemopen((void *)data, bytes, "rb");
    if (!stream)
        abort();
    bool ok = cloud_read(cloud, stream, bytes, reading ? reading : &(struct cloud_reading){0}, err);
    fclose(stream);
    return ok;
}
