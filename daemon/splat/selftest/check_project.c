/* Judges `project`: each record's values, its box, and which Gaussians get one. */
#include "splat/selftest/trial.h"

/* A pixel within this factor of the cut may fall on either side of it. */
#define CUT_MARGIN 1.02

enum { X, Y, UX, UY, VY, PEAK, RED, DEPTH = RED + 3, RECORD_VALUES };

static void values_of(const struct exact_splat *s, double values[RECORD_VALUES])
{
    struct frame frame = frame_of(s);
    values[X] = s->centre[0];
    values[Y] = s->centre[1];
    values[UX] = frame.ux;
    values[UY] = frame.uy;
    values[VY] = frame.vy;
    values[PEAK] = LEVEL_OPAQUE + LEVEL_PER_LOG * log(s->opacity);
    for (int c = 0; c < 3; c++)
        values[RED + c] = s->rgb[c];
    values[DEPTH] = s->depth;
}

static void judge_values(struct trial *t, size_t i, const struct exact_splat *splat,
                         const struct record *r)
{
    static const char *const labels[RECORD_VALUES] = {
        "x of record %zu",    "y of record %zu",    "ux of record %zu",  "uy of record %zu",
        "vy of record %zu",   "peak of record %zu", "red of record %zu", "green of record %zu",
        "blue of record %zu", "depth of record %zu"};
    double got[] = {r->x,    r->y,      r->ux,     r->uy,     r->vy,
                    r->peak, r->rgb[0], r->rgb[1], r->rgb[2], r->depth};
    double want[RECORD_VALUES], moved[RECORD_VALUES], doubt[RECORD_VALUES] = {0};
    values_of(splat, want);
    for (int n = 0; n < JIGGLES; n++) {
        struct exact_gaussian near = trial_jiggle(t, i);
        struct exact_splat other = reference_project(&near, &t->view.camera, t->view.sh_degree);
        values_of(&other, moved);
        for (int v = 0; v < RECORD_VALUES; v++)
            doubt[v] = fmax(doubt[v], fabs(moved[v] - want[v]));
    }
    doubt[UY] += JIGGLE * want[UX];
    for (int v = 0; v < RECORD_VALUES; v++) {
        double size = fabs(want[v]) + (v >= RED && v < DEPTH); /* A colour is a sum that cancels. */
        rig_compare(t->rig, LABEL(labels[v], i), got[v], want[v], doubt[v] + JIGGLE * size);
    }
}

/* Inclusive; empty if first > last on either axis. */
struct box {
    int first[2], last[2];
};

/* Where a box may end. A faint Gaussian keeps half of the way down to 1/255, in log alpha. */
static double cut_of(const struct exact_splat *splat, double min_alpha)
{
    return fmax(fmin(min_alpha, sqrt(splat->opacity * EXACT_FAINTEST)), EXACT_FAINTEST);
}

/* No pixel outside this box comes near the cut. */
static struct box outer_box(const struct exact_splat *splat, const struct camera *camera,
                            double cut)
{
    struct box box = {{0, 0}, {-1, -1}};
    for (int axis = 0; axis < 2; axis++) {
        double reach = reference_reach(splat, axis, cut / CUT_MARGIN);
        double side = axis ? camera->height : camera->width;
        if (reach < 0)
            return box;
        box.first[axis] = (int)CLAMP(floor(splat->centre[axis] - reach - 0.5), 0, side);
        box.last[axis] = (int)CLAMP(ceil(splat->centre[axis] + reach - 0.5), -1, side - 1);
    }
    return box;
}

static bool box_holds(struct box box, int x, int y)
{
    return x >= box.first[0] && x <= box.last[0] && y >= box.first[1] && y <= box.last[1];
}

static bool misses_a_pixel(const struct exact_splat *splat, double cut, struct box outer,
                           struct box got)
{
    for (int y = outer.first[1]; y <= outer.last[1]; y++)
        for (int x = outer.first[0]; x <= outer.last[0]; x++)
            if (!box_holds(got, x, y) && reference_alpha(splat, x, y) > cut * CUT_MARGIN)
                return true;
    return false;
}

static void judge_gaussian(struct trial *t, size_t i)
{
    const struct record *r = (const struct record *)t->records.host + i;
    struct exact_splat splat =
        reference_project(&t->learners[i].value, &t->view.camera, t->view.sh_degree);
    double cut = cut_of(&splat, t->view.min_alpha);
    struct box outer = outer_box(&splat, &t->view.camera, cut);
    if (!trial_is_visible(t, i)) {
        rig_require(t->rig, LABEL("Gaussian %zu reaches a pixel, but is not visible", i),
                    !misses_a_pixel(&splat, cut, outer, (struct box){{0, 0}, {-1, -1}}));
        return;
    }
    rig_require(t->rig, LABEL("Gaussian %zu is visible, but broken or behind the near plane", i),
                splat.exists);
    rig_require(t->rig, LABEL("the box of record %zu is empty or too large", i),
                r->left <= r->right && r->top <= r->bottom && box_holds(outer, r->left, r->top) &&
                    box_holds(outer, r->right, r->bottom));
    struct box box = {{r->left, r->top}, {r->right, r->bottom}};
    rig_require(t->rig, LABEL("the box of record %zu misses a pixel", i),
                !misses_a_pixel(&splat, cut, outer, box));
    judge_values(t, i, &splat, r);
}

void trial_project(struct trial *t)
{
    struct rig *rig = t->rig;
    RIG_RUN(rig, project, &t->view);
    rig_download(rig, t->records);
    rig_download(rig, t->visible);
    if (rig->stopped)
        return;
    size_t visible = 0;
    for (size_t i = 0; i < t->recipe.count; i++) {
        judge_gaussian(t, i);
        visible += trial_is_visible(t, i);
    }
    for (size_t i = t->recipe.count; i < padded_count(t->recipe.count); i++)
        rig_require(rig, LABEL("Gaussian %zu is visible, but past the count", i),
                    !trial_is_visible(t, i));
    if (t->recipe.count >= BLOCK_GAUSSIANS || t->recipe.shows_nothing)
        rig_require(rig, LABEL("the scene misses its purpose: %zu are visible", visible),
                    (visible == 0) == t->recipe.shows_nothing);
}
