/* The penalty for one Gaussian, for the CPU and for CUDA:
 *     weight * max(0, ln(longest axis / middle axis) - ln(ratio))
 * A disc has two long axes and goes free; a needle has one. */
#pragma once

#include <gtrain/plugin.h>

struct needle_penalty {
    struct gtrain_gaussians gaussians;
    float weight, log_ratio;
};

GTRAIN_FORMULA void needle_add_gradient(const struct needle_penalty *p, size_t gaussian)
{
    const struct gtrain_gaussians *g = &p->gaussians;
    size_t longest = gtrain_geometry_index(g, gaussian, GTRAIN_LOG_SCALE);
    size_t middle = gtrain_geometry_index(g, gaussian, GTRAIN_LOG_SCALE + 1);
    size_t third = gtrain_geometry_index(g, gaussian, GTRAIN_LOG_SCALE + 2);
    if (g->geometry[third] > g->geometry[middle] || g->geometry[third] > g->geometry[longest]) {
        longest = g->geometry[middle] > g->geometry[longest] ? middle : longest;
        middle = third;
    }
    if (g->geometry[middle] > g->geometry[longest]) {
        size_t swapped = longest;
        longest = middle;
        middle = swapped;
    }
    if (g->geometry[longest] - g->geometry[middle] > p->log_ratio) {
        g->geometry_gradient[longest] += p->weight;
        g->geometry_gradient[middle] -= p->weight;
    }
}

#ifdef __cplusplus
extern "C" {
#endif

/* Returns a cudaError_t. */
int needles_launch(const struct needle_penalty *penalty, void *cuda_stream);

#ifdef __cplusplus
}
#endif
