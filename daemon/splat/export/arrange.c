#include "splat/export/arrange.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "splat/export/survey.h"
#include "splat/export/turn.h"
#include "splat/export/up.h"
#include "splat/scene/space.h"

#define AUTO_CROP_RADII 3

static bool means_off(const char *text) { return !text || !*text || strcasecmp(text, "off") == 0; }

/* How many finite numbers the text lists, with commas between them; 0 if it is not such a list. */
static int parse_list(const char *text, double *numbers, int most)
{
    for (int count = 0; count < most;) {
        char *end;
        numbers[count] = strtod(text, &end);
        if (end == text || !isfinite(numbers[count++]))
            return 0;
        text = end + strspn(end, " ");
        if (*text != ',')
            return *text ? 0 : count;
        text++;
    }
    return 0;
}

bool upright_parse(const char *text, struct upright *upright, struct error *err)
{
    *upright = (struct upright){.mode = UPRIGHT_OFF};
    if (means_off(text))
        return true;
    upright->mode = strcasecmp(text, "auto") == 0 ? UPRIGHT_AUTO : UPRIGHT_GIVEN;
    const char *letter = text + (*text == '+' || *text == '-');
    int axis = tolower((unsigned char)*letter) - 'x';
    if (axis >= 0 && axis < 3 && !letter[1]) {
        upright->up[axis] = *text == '-' ? -1 : 1;
        return true;
    }
    return upright->mode == UPRIGHT_AUTO ||
           (parse_list(text, upright->up, 3) == 3 && normalise3(upright->up)) ||
           error_set(err, ERR_USAGE,
                     "\"%.60s\" does not say which way is up; give auto, an axis such as z or -y, "
                     "or a direction X,Y,Z",
                     text);
}

bool crop_parse(const char *text, struct crop *crop, struct error *err)
{
    *crop = (struct crop){.mode = CROP_OFF};
    if (means_off(text))
        return true;
    double n[6];
    int count = parse_list(text, n, 6);
    if (strcasecmp(text, "auto") == 0) {
        crop->mode = CROP_AUTO;
    } else if (count == 4 && n[3] > 0) {
        *crop = (struct crop){.mode = CROP_SPHERE, .centre = {n[0], n[1], n[2]}, .radius = n[3]};
    } else if (count == 6) {
        crop->mode = CROP_BOX;
        for (int j = 0; j < 3; j++) {
            crop->low[j] = fmin(n[j], n[3 + j]);
            crop->high[j] = fmax(n[j], n[3 + j]);
        }
    }
    return crop->mode != CROP_OFF ||
           error_set(err, ERR_USAGE,
                     "\"%.60s\" is not a region; give auto, a box X0,Y0,Z0,X1,Y1,Z1, or a sphere "
                     "X,Y,Z,RADIUS with a positive radius",
                     text);
}

/* The shortest turn that takes `up` to -y; from +y, half a turn about x. */
static void turn_upright(struct cloud *cloud, const double up[3], double matrix[3][3])
{
    double q[4] = {1 - up[1], up[2], 0, -up[0]}, length = sqrt(q[0] * q[0] + dot3(q + 1, q + 1));
    for (int i = 0; i < 4; i++)
        q[i] = length > 1e-7 ? q[i] / length : i == 1;
    if (q[0] < 1)
        cloud_turn(cloud, q, matrix);
}

static bool is_inside(const float *row, const void *context)
{
    const struct crop *crop = context;
    const float *position = row + ROW_POSITION;
    double offset[3];
    for (int j = 0; j < 3; j++) {
        /* As floats, so that a centre that lies on a face as it was typed is inside. */
        if (crop->mode == CROP_BOX &&
            (position[j] < (float)crop->low[j] || position[j] > (float)crop->high[j]))
            return false;
        offset[j] = position[j] - crop->centre[j];
    }
    return crop->mode == CROP_BOX || dot3(offset, offset) <= crop->radius * crop->radius;
}

static bool cut_away(struct cloud *cloud, struct crop crop, struct error *err)
{
    struct cloud_survey s = cloud_survey(cloud);
    if (crop.mode == CROP_AUTO)
        crop = (struct crop){.mode = CROP_SPHERE,
                             .centre = {s.centre[0], s.centre[1], s.centre[2]},
                             .radius = AUTO_CROP_RADII * (double)s.radius};
    for (size_t i = 0; i < cloud->count; i++) {
        if (is_inside(cloud_row(cloud, i), &crop)) {
            cloud_filter(cloud, is_inside, &crop);
            return true;
        }
    }
    return cloud->count == 0 ||
           error_set(
               err, ERR_INPUT,
               "the crop leaves nothing; half of the model lies within %.3g of %.6g,%.6g,%.6g",
               s.radius, s.centre[0], s.centre[1], s.centre[2]);
}

bool cloud_arrange(struct cloud *cloud, const struct upright *upright, const struct crop *crop,
                   const struct scene *scene, struct placement *placement, struct error *err)
{
    memcpy(placement->rotation, PLACEMENT_UNCHANGED.rotation, sizeof placement->rotation);
    double up[3] = {upright->up[0], upright->up[1], upright->up[2]};
    if (upright->mode == UPRIGHT_AUTO && scene)
        up_from_cameras(scene, up);
    else if (upright->mode == UPRIGHT_AUTO)
        up_from_cloud(cloud, up);
    if (upright->mode != UPRIGHT_OFF)
        turn_upright(cloud, up, placement->rotation);
    return crop->mode == CROP_OFF || cut_away(cloud, *crop, err);
}
