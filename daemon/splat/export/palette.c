/* Tree-structured vector quantisation: the cluster with the largest error is cut by a plane until
 * there are enough. A Gaussian then finds its entry with one dot product a level, where k-means
 * takes one for each of 65,536 entries in every round. */
#include "splat/export/palette.h"

#include <stdlib.h>

enum {
    QUADS = 12,
    MAX_SAMPLES = 1 << 19, /* That grow the tree. */
    CUT_SAMPLES = 512,     /* That place one plane. */
    CUT_ROUNDS = 3,
    MAX_DEPTH = 48,
    TASK_GAUSSIANS = 4096,
    GROUP_GAUSSIANS = 16,
};

#define LARGEST_VALUE 1e6f /* So that no sum overflows. */

typedef float four __attribute__((vector_size(16)));

/* Padded with zeros. */
struct vector {
    four quads[QUADS];
};

struct sample {
    struct vector value;
    float weight;
};

struct node {
    struct vector normal; /* In a leaf, the mean. */
    float offset;
    float error;
    uint32_t begin, end, farthest; /* Indices of samples. */
    uint32_t children;             /* The first of two, or 0 in a leaf. */
    uint16_t depth, entry;
};

struct tree {
    const struct cloud *cloud;
    struct cloud_survey survey;
    int width;
    struct sample *samples; /* Leaf by leaf. */
    struct node *nodes;
    uint32_t *heap; /* Leaves that may be cut, with the largest error first. */
    size_t node_count, heap_count;
    uint16_t *labels;
};

static inline float dot(const struct vector *a, const struct vector *b)
{
    four sums[3] = {0};
    for (int i = 0; i < QUADS; i += 3)
        for (int j = 0; j < 3; j++)
            sums[j] += a->quads[i + j] * b->quads[i + j];
    four sum = sums[0] + sums[1] + sums[2];
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

/* out = a + b scale */
static inline void add_scaled(struct vector *out, const struct vector *a, const struct vector *b,
                              float scale)
{
    for (int i = 0; i < QUADS; i++)
        out->quads[i] = a->quads[i] + b->quads[i] * scale;
}

static struct vector vector_of(const struct tree *t, const float *row)
{
    float values[4 * QUADS] = {0};
    for (int j = 0; j < t->width; j++)
        values[j] = CLAMP(row[ROW_REST + j], -LARGEST_VALUE, LARGEST_VALUE);
    struct vector v;
    memcpy(&v, values, sizeof v);
    return v;
}

static inline bool is_above(const struct node *node, const struct vector *v)
{
    return dot(&node->normal, v) > node->offset;
}

static void heap_push(struct tree *t, uint32_t node)
{
    size_t at = t->heap_count++;
    for (; at > 0 && t->nodes[t->heap[(at - 1) / 2]].error < t->nodes[node].error;
         at = (at - 1) / 2)
        t->heap[at] = t->heap[(at - 1) / 2];
    t->heap[at] = node;
}

static struct node *heap_pop(struct tree *t)
{
    uint32_t top = t->heap[0], last = t->heap[--t->heap_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < t->heap_count; at = child) {
        child += child + 1 < t->heap_count &&
                 t->nodes[t->heap[child + 1]].error > t->nodes[t->heap[child]].error;
        if (t->nodes[t->heap[child]].error <= t->nodes[last].error)
            break;
        t->heap[at] = t->heap[child];
    }
    t->heap[at] = last;
    return &t->nodes[top];
}

static void add_leaf(struct tree *t, uint32_t begin, uint32_t end, int depth)
{
    struct node *leaf = &t->nodes[t->node_count];
    *leaf = (struct node){.begin = begin, .end = end, .depth = (uint16_t)depth};
    struct vector sum = {0}, offset = {0};
    float weight = 0, worst = 0;
    for (size_t i = begin; i < end; i++) {
        add_scaled(&sum, &sum, &t->samples[i].value, t->samples[i].weight);
        weight += t->samples[i].weight;
    }
    add_scaled(&leaf->normal, &leaf->normal, &sum, 1 / weight);
    for (uint32_t i = begin; i < end; i++) {
        add_scaled(&offset, &t->samples[i].value, &leaf->normal, -1);
        float error = t->samples[i].weight * dot(&offset, &offset);
        leaf->error += error;
        if (error > worst) {
            worst = error;
            leaf->farthest = i;
        }
    }
    if (end - begin > 1 && worst > 0 && depth < MAX_DEPTH)
        heap_push(t, (uint32_t)t->node_count);
    t->node_count++;
}

/* One round of 2-means: moves the plane midway between the means of its two sides. */
static void improve_plane(const struct tree *t, struct node *node)
{
    struct vector sums[2] = {0}, means[2] = {0}, both = {0};
    float weights[2] = {0};
    size_t stride = DIV_UP(node->end - node->begin, CUT_SAMPLES);
    for (size_t i = node->begin; i < node->end; i += stride) {
        const struct sample *s = &t->samples[i];
        bool side = is_above(node, &s->value);
        add_scaled(&sums[side], &sums[side], &s->value, s->weight);
        weights[side] += s->weight;
    }
    if (weights[0] == 0 || weights[1] == 0)
        return;
    for (int side = 0; side < 2; side++)
        add_scaled(&means[side], &means[side], &sums[side], 1 / weights[side]);
    add_scaled(&node->normal, &means[1], &means[0], -1);
    add_scaled(&both, &means[1], &means[0], 1);
    node->offset = dot(&node->normal, &both) / 2;
}

/* Moves the node's samples that are above its plane to the end, and returns where those begin. */
static uint32_t partition(struct sample *samples, const struct node *node)
{
    for (uint32_t low = node->begin, high = node->end;; low++, high--) {
        while (low < high && !is_above(node, &samples[low].value))
            low++;
        while (low + 1 < high && is_above(node, &samples[high - 1].value))
            high--;
        if (low + 1 >= high)
            return low;
        struct sample moved = samples[low];
        samples[low] = samples[high - 1];
        samples[high - 1] = moved;
    }
}

static void cut(struct tree *t, struct node *node)
{
    const struct vector mean = node->normal;
    add_scaled(&node->normal, &t->samples[node->farthest].value, &mean, -1);
    node->offset = dot(&node->normal, &mean);
    for (int round = 0; round < CUT_ROUNDS; round++)
        improve_plane(t, node);
    uint32_t middle = partition(t->samples, node);
    if (middle == node->begin || middle == node->end)
        return; /* Its members differ by less than rounding. */
    node->children = (uint32_t)t->node_count;
    add_leaf(t, node->begin, middle, node->depth + 1);
    add_leaf(t, middle, node->end, node->depth + 1);
}

/* Returns the number of leaves. */
static size_t grow(struct tree *t, size_t samples, size_t most_leaves)
{
    for (size_t i = 0; i < samples; i++) {
        const float *row = cloud_row(t->cloud, sample_index(i, samples, t->cloud->count));
        t->samples[i] = (struct sample){vector_of(t, row), survey_prominence(&t->survey, row)};
    }
    add_leaf(t, 0, (uint32_t)samples, 0);
    while (t->heap_count > 0 && t->node_count < 2 * most_leaves - 1)
        cut(t, heap_pop(t));
    size_t leaves = 0;
    for (size_t i = 0; i < t->node_count; i++)
        if (!t->nodes[i].children)
            t->nodes[i].entry = (uint16_t)leaves++;
    return leaves;
}

/* The tree is larger than the cache, so several descend together and their waits overlap. */
static void label_group(const struct tree *t, size_t first, size_t count)
{
    struct vector values[GROUP_GAUSSIANS];
    const struct node *at[GROUP_GAUSSIANS];
    for (size_t i = 0; i < count; i++) {
        values[i] = vector_of(t, cloud_row(t->cloud, first + i));
        at[i] = t->nodes;
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < count; i++) {
            if (!at[i]->children)
                continue;
            at[i] = &t->nodes[at[i]->children + is_above(at[i], &values[i])];
            for (size_t line = 0; line < sizeof *at[i]; line += 64)
                __builtin_prefetch((const char *)at[i] + line);
            moved = true;
        }
    }
    for (size_t i = 0; i < count; i++)
        t->labels[first + i] = at[i]->entry;
}

static void label_some(void *context, size_t task, unsigned thread)
{
    (void)thread;
    const struct tree *t = context;
    size_t end = MIN((task + 1) * TASK_GAUSSIANS, t->cloud->count);
    for (size_t i = task * TASK_GAUSSIANS; i < end; i += GROUP_GAUSSIANS)
        label_group(t, i, MIN(GROUP_GAUSSIANS, end - i));
}

/* A running mean, of all the Gaussians and not just the sample. */
static void average_members(const struct tree *t, struct palette *palette, float *weights)
{
    for (size_t i = 0; i < t->cloud->count; i++) {
        const float *row = cloud_row(t->cloud, i);
        float weight = survey_prominence(&t->survey, row),
              share = weight / (weights[t->labels[i]] += weight);
        float *entry = palette->entries + (size_t)t->labels[i] * t->width;
        for (int j = 0; j < t->width; j++)
            entry[j] +=
                share * (CLAMP(row[ROW_REST + j], -LARGEST_VALUE, LARGEST_VALUE) - entry[j]);
    }
}

bool palette_fit(struct palette *palette, const struct cloud *cloud, size_t most_entries,
                 struct team *team, struct error *err)
{
    size_t samples = MIN(cloud->count, MAX_SAMPLES);
    size_t most = CLAMP(most_entries, 1, PALETTE_MAX_ENTRIES);
    int width = 3 * sh_rest_count(cloud->sh_degree);
    *palette = (struct palette){.entries = calloc(most * width, sizeof(float)),
                                .labels = calloc(cloud->count, sizeof(uint16_t))};
    struct tree t = {.cloud = cloud,
                     .survey = cloud_survey(cloud),
                     .width = width,
                     .samples = calloc(samples, sizeof *t.samples),
                     .nodes = calloc(2 * most, sizeof *t.nodes),
                     .heap = calloc(most, sizeof *t.heap),
                     .labels = palette->labels};
    float *weights = calloc(most, sizeof *weights);
    bool ok = palette->entries && t.labels && t.samples && t.nodes && t.heap && weights;
    if (ok) {
        palette->count = grow(&t, samples, most);
        team_run(team, DIV_UP(cloud->count, TASK_GAUSSIANS), label_some, &t);
        average_members(&t, palette, weights);
    }
    free(weights);
    free(t.heap);
    free(t.nodes);
    free(t.samples);
    return ok || error_set(err, ERR_MEMORY, "no memory to cluster %zu colours", cloud->count);
}

void palette_free(struct palette *palette)
{
    free(palette->entries);
    free(palette->labels);
    *palette = (struct palette){0};
}
