#include "splat/export/cloud.h"

#include <assert.h>
#include <stdlib.h>

bool cloud_alloc(struct cloud *cloud, size_t count, int sh_degree, struct error *err)
{
    assert(sh_degree >= 0 && sh_degree <= CLOUD_MAX_DEGREE);
    *cloud = (struct cloud){.rows = reallocarray(NULL, MAX(count, 1), cloud_row_bytes(sh_degree))};
    if (!cloud->rows)
        return error_set(err, ERR_MEMORY, "no memory for %zu Gaussians", count);
    cloud->count = count;
    cloud->sh_degree = sh_degree;
    return true;
}

void cloud_free(struct cloud *cloud)
{
    free(cloud->rows);
    *cloud = (struct cloud){0};
}

void cloud_limit_degree(struct cloud *cloud, int sh_degree)
{
    assert(sh_degree >= 0);
    if (sh_degree >= cloud->sh_degree)
        return;
    const struct cloud before = *cloud;
    cloud->sh_degree = sh_degree;
    for (size_t i = 0; i < cloud->count; i++)
        memmove(cloud_row(cloud, i), cloud_row(&before, i), cloud_row_bytes(sh_degree));
}

size_t cloud_filter(struct cloud *cloud, bool (*keep)(const float *row, const void *context),
                    const void *context)
{
    size_t kept = 0, before = cloud->count;
    for (size_t i = 0; i < before; i++) {
        if (!keep(cloud_row(cloud, i), context))
            continue;
        if (kept != i)
            memcpy(cloud_row(cloud, kept), cloud_row(cloud, i), cloud_row_bytes(cloud->sh_degree));
        kept++;
    }
    cloud->count = kept;
    return before - kept;
}
