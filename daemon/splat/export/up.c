#include "splat/export/up.h"

#include "splat/export/survey.h"
#include "splat/scene/space.h"

enum { SAMPLES = 2048, PLANE_TRIALS = 1000, PLANE_REFITS = 3, SQUARINGS = 24 };

#define PLANE_THICKNESS 0.04 /* Either way, as a share of the cloud's radius. */

static const double usual_up[3] = {0, -1, 0};

/* The sum of v v^T over some vectors. */
struct scatter {
    double sums[3][3];
};

static void scatter_add(struct scatter *s, const double v[3])
{
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            s->sums[i][j] += v[i] * v[j];
}

static double trace_of(const struct scatter *s)
{
    return s->sums[0][0] + s->sums[1][1] + s->sums[2][2];
}

static double spread_along(const struct scatter *s, const double direction[3])
{
    double product[3];
    apply3(s->sums, direction, product);
    return dot3(direction, product);
}

/* Squaring a symmetric matrix over and over leaves only its largest eigenvector in every row. */
static bool widest_direction(struct scatter s, double direction[3])
{
    for (int round = 0; round < SQUARINGS; round++) {
        double trace = trace_of(&s);
        if (!isnormal(trace))
            return false;
        struct scatter squared = {0};
        for (int i = 0; i < 3; i++) {
            scale3(s.sums[i], 1 / trace);
            scatter_add(&squared, s.sums[i]);
        }
        s = squared;
    }
    int row = s.sums[1][1] > s.sums[0][0];
    memcpy(direction, s.sums[s.sums[2][2] > s.sums[row][row] ? 2 : row], sizeof *s.sums);
    return normalise3(direction);
}

static bool narrowest_direction(struct scatter s, double direction[3])
{
    double trace = trace_of(&s);
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < 3; j++)
            s.sums[i][j] = (i == j ? trace : 0) - s.sums[i][j];
    return widest_direction(s, direction);
}

/* True if the unit vectors fan out within one plane. */
static bool find_common_normal(const struct scatter *s, double normal[3])
{
    double widest[3];
    if (!narrowest_direction(*s, normal) || !widest_direction(*s, widest))
        return false;
    double least = spread_along(s, normal), middle = trace_of(s) - least - spread_along(s, widest);
    return middle > 0.03 * trace_of(s) && least < 0.25 * middle;
}

/* People tilt a camera up and down, which biases the mean of its up vectors, but they keep the
 * horizon level. So if the cameras turn, up is square to all their right vectors. */
void up_from_cameras(const struct scene *scene, double up[3])
{
    struct scatter rights = {0};
    double mean_up[3] = {0}, mean_back[3] = {0};
    for (size_t v = 0; v < scene->view_count; v++) {
        const struct pinhole *camera = &scene->views[v].camera;
        scatter_add(&rights, camera->rotation[0]);
        for (int j = 0; j < 3; j++) {
            mean_up[j] -= camera->rotation[1][j] / (double)scene->view_count;
            mean_back[j] -= camera->rotation[2][j] / (double)scene->view_count;
        }
    }
    if (find_common_normal(&rights, up)) {
        /* Cameras that look straight along it are taken to look down, as drones do. */
        if (dot3(up, mean_up) + 0.3 * dot3(up, mean_back) < 0)
            scale3(up, -1);
        return;
    }
    /* Up vectors cancel when a drone flies back and forth, or a phone is held sideways. */
    bool cancelled = 4 * dot3(mean_up, mean_up) < dot3(mean_back, mean_back);
    memcpy(up, cancelled ? mean_back : mean_up, sizeof mean_up);
    if (dot3(up, up) < 1e-6 || !normalise3(up))
        memcpy(up, usual_up, sizeof usual_up);
}

/* Centres, from the cloud's middle and in units of its radius. */
struct points {
    double at[SAMPLES][3];
    size_t count;
};

struct plane {
    double normal[3], offset;
};

static double height_over(const struct plane *plane, const double point[3])
{
    return dot3(plane->normal, point) - plane->offset;
}

static bool lies_in(const struct plane *plane, const double point[3])
{
    return fabs(height_over(plane, point)) < PLANE_THICKNESS;
}

/* RANSAC. */
static bool find_largest_plane(const struct points *p, struct plane *best)
{
    struct random r = {0};
    size_t most = 0;
    for (int trial = 0; p->count >= 3 && trial < PLANE_TRIALS; trial++) {
        const double *corner = p->at[random_below(&r, (uint32_t)p->count)];
        double edges[2][3];
        for (int i = 0; i < 2; i++) {
            const double *other = p->at[random_below(&r, (uint32_t)p->count)];
            for (int j = 0; j < 3; j++)
                edges[i][j] = other[j] - corner[j];
        }
        struct plane plane;
        cross3(edges[0], edges[1], plane.normal);
        if (!normalise3(plane.normal))
            continue;
        plane.offset = dot3(plane.normal, corner);
        size_t members = 0;
        for (size_t i = 0; i < p->count; i++)
            members += lies_in(&plane, p->at[i]);
        if (members > most) {
            most = members;
            *best = plane;
        }
    }
    return most > 0;
}

static void refit(const struct points *p, struct plane *plane)
{
    struct scatter s = {0};
    double mean[3] = {0}, members = 0, normal[3];
    for (size_t i = 0; i < p->count; i++) {
        if (!lies_in(plane, p->at[i]))
            continue;
        double offset[3];
        members++;
        for (int j = 0; j < 3; j++) {
            offset[j] = p->at[i][j] - mean[j];
            mean[j] += offset[j] / members;
        }
        scale3(offset, sqrt(1 - 1 / members)); /* Welford's update. */
        scatter_add(&s, offset);
    }
    if (!narrowest_direction(s, normal))
        return;
    memcpy(plane->normal, normal, sizeof normal);
    plane->offset = dot3(normal, mean);
}

/* The largest plane is taken for the ground, and things stand on top of it. Where that does not
 * tell the sides apart, the origin does, since posing tools put it among the cameras. */
void up_from_cloud(const struct cloud *cloud, double up[3])
{
    struct cloud_survey survey = cloud_survey(cloud);
    struct points p = {.count = MIN(cloud->count, SAMPLES)};
    double origin[3];
    for (int j = 0; j < 3; j++) {
        origin[j] = -(double)survey.centre[j] / survey.radius;
        for (size_t i = 0; i < p.count; i++) {
            const float *row = cloud_row(cloud, sample_index(i, p.count, cloud->count));
            p.at[i][j] = (double)row[ROW_POSITION + j] / survey.radius + origin[j];
        }
    }
    struct plane plane = {0};
    memcpy(up, usual_up, sizeof usual_up);
    if (!find_largest_plane(&p, &plane))
        return;
    for (int round = 0; round < PLANE_REFITS; round++)
        refit(&p, &plane);
    size_t above = 0, below = 0;
    for (size_t i = 0; i < p.count; i++) {
        above += height_over(&plane, p.at[i]) > 2 * PLANE_THICKNESS;
        below += height_over(&plane, p.at[i]) < -2 * PLANE_THICKNESS;
    }
    bool clear = MAX(above, below) > 2 * MIN(above, below) + p.count / 50;
    memcpy(up, plane.normal, sizeof plane.normal);
    if (clear ? below > above : height_over(&plane, origin) < 0)
        scale3(up, -1);
}
