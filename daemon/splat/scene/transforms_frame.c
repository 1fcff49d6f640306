#include "splat/scene/transforms_frame.h"

#include <math.h>
#include <string.h>

#include "splat/scene/loose_json.h"
#include "splat/scene/space.h"

#define MOST_SKEW 0.02 /* Matrices that were rounded to three decimals stay well within this. */

static const cJSON *lookup(struct json_scopes scopes, const char *key)
{
    const cJSON *item = json_get(scopes.first, key);
    return item ? item : json_get(scopes.second, key);
}

/* An absent item leaves *out as it is. */
static bool take_number(const cJSON *item, const char *key, double *out, struct error *err)
{
    if (!item)
        return true;
    *out = loose_json_number(item);
    return numbers_are_finite(out, 1) ||
           error_set(err, ERR_INPUT, "\"%s\" should be a finite number", key);
}

static bool take_side(struct json_scopes scopes, const char *key, int *out, struct error *err)
{
    double side = 0;
    if (!take_number(lookup(scopes, key), key, &side, err))
        return false;
    if (side < 0 || side > CAMERA_MAX_SIDE)
        return error_set(err, ERR_INPUT, "the size \"%s\": %g is impossible", key, side);
    *out = (int)lround(side);
    return true;
}

static bool take_focal(const cJSON *scope, int axis, struct shot *shot, struct error *err)
{
    static const char *const keys[2][3] = {{"x_fov", "fl_x", "camera_angle_x"},
                                           {"y_fov", "fl_y", "camera_angle_y"}};
    enum { DEGREES, PIXELS, RADIANS };
    for (int unit = DEGREES; unit <= RADIANS; unit++) {
        const char *key = keys[axis][unit];
        double value = 0;
        if (!take_number(json_get(scope, key), key, &value, err))
            return false;
        if (value == 0)
            continue;
        double angle = unit == DEGREES ? value * M_PI / 180 : value;
        if (value < 0 || (unit != PIXELS && !(angle > 1e-6 && angle < M_PI)))
            return error_set(err, ERR_INPUT, "\"%s\" is %g, but must be %s", key, value,
                             unit == PIXELS    ? "positive"
                             : unit == DEGREES ? "between 0 and 180 degrees"
                                               : "in radians, between 0 and pi");
        *(unit == PIXELS ? &shot->lens.terms[LENS_FX + axis] : &shot->fields_of_view[axis]) = angle;
        break;
    }
    return true;
}

static bool take_focals(struct json_scopes scopes, struct shot *shot, struct error *err)
{
    const cJSON *order[] = {scopes.first, scopes.second};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        if (!take_focal(order[i], 0, shot, err) || !take_focal(order[i], 1, shot, err))
            return false;
        if (shot->lens.terms[LENS_FX] + shot->lens.terms[LENS_FY] + shot->fields_of_view[0] +
                shot->fields_of_view[1] >
            0)
            return true;
    }
    return error_set(err, ERR_INPUT,
                     "there is no focal length; give \"fl_x\" or \"camera_angle_x\"");
}

static bool is_set(const cJSON *item)
{
    return cJSON_IsTrue(item) || (cJSON_IsNumber(item) && item->valuedouble != 0);
}

static bool take_model(struct json_scopes scopes, struct lens *lens, struct error *err)
{
    const char *name = cJSON_GetStringValue(lookup(scopes, "camera_model"));
    const struct lens_model *named = name ? lens_model_by_name(name) : NULL;
    if (is_set(lookup(scopes, "latlong")) || is_set(lookup(scopes, "equirectangular")) ||
        (named && named->form == LENS_PANORAMA))
        return error_set(err, ERR_INPUT, PANORAMA_ADVICE);
    if (is_set(lookup(scopes, "orthographic")) || lookup(scopes, "ftheta_p0"))
        return error_set(err, ERR_INPUT, "orthographic and f-theta lenses are not supported");
    if (name && strcasecmp(name, "PERSPECTIVE") != 0 && !(named && named->form == LENS_POLYNOMIAL))
        return error_set(err, ERR_INPUT,
                         "the camera model \"%.40s\" is not supported here, only perspective ones "
                         "such as OPENCV, and OPENCV_FISHEYE",
                         name);
    if (is_set(lookup(scopes, "is_fisheye")) && !(named && named->is_fisheye))
        named = lens_model_by_name("OPENCV_FISHEYE");
    lens->model = named;
    return true;
}

static bool take_distortion(struct json_scopes scopes, struct lens *lens, struct error *err)
{
    static const struct {
        const char *key;
        enum lens_term term, rational_term;
    } terms[] = {{"k1", LENS_K1, LENS_K1}, {"k2", LENS_K2, LENS_K2}, {"k3", LENS_K3, LENS_K3},
                 {"k4", LENS_K4, LENS_D1}, {"p1", LENS_P1, LENS_P1}, {"p2", LENS_P2, LENS_P2},
                 {"k5", LENS_K5, LENS_D2}, {"k6", LENS_K6, LENS_D3}};
    enum { LISTED_TERMS = 6 };
    const cJSON *list = lookup(scopes, "distortion_params");
    bool is_rational = lens->model == lens_model_by_name("FULL_OPENCV"), is_distorted = false;
    for (int i = 0; i < (int)COUNT_OF(terms); i++) {
        const cJSON *item =
            list && i < LISTED_TERMS ? cJSON_GetArrayItem(list, i) : lookup(scopes, terms[i].key);
        double *value = &lens->terms[is_rational ? terms[i].rational_term : terms[i].term];
        if (!take_number(item, terms[i].key, value, err))
            return false;
        is_distorted |= *value != 0;
    }
    if (!lens->model)
        lens->model = lens_model_by_name(is_distorted ? "OPENCV" : "PINHOLE");
    return true;
}

bool transforms_read_lens(struct json_scopes scopes, struct shot *shot, struct error *err)
{
    double *terms = shot->lens.terms;
    terms[LENS_CX] = terms[LENS_CY] = NAN;
    return take_model(scopes, &shot->lens, err) && take_distortion(scopes, &shot->lens, err) &&
           take_side(scopes, "w", &shot->width, err) &&
           take_side(scopes, "h", &shot->height, err) && take_focals(scopes, shot, err) &&
           take_number(lookup(scopes, "cx"), "cx", &terms[LENS_CX], err) &&
           take_number(lookup(scopes, "cy"), "cy", &terms[LENS_CY], err);
}

bool transforms_read_matrix(const cJSON *json, double matrix[3][4])
{
    int rows = cJSON_GetArraySize(json);
    bool is_flat = rows == 12 || rows == 16;
    if (!cJSON_IsArray(json) || (!is_flat && rows != 3 && rows != 4))
        return false;
    for (int row = 0; row < 3; row++) {
        const cJSON *list = is_flat ? json : cJSON_GetArrayItem(json, row);
        for (int column = 0; column < 4; column++)
            matrix[row][column] =
                loose_json_number(cJSON_GetArrayItem(list, column + (is_flat ? 4 * row : 0)));
        if (!numbers_are_finite(matrix[row], 4) || (!is_flat && cJSON_GetArraySize(list) != 4))
            return false;
    }
    return true;
}

/* normalise3 would round otherwise, and so change the fingerprint that checkpoints hold. */
static void normalise(double v[3])
{
    double length = sqrt(dot3(v, v));
    for (int j = 0; j < 3; j++)
        v[j] /= length;
}

/* A matrix that was written column by column has its translation in the bottom row. */
static bool is_transposed(const cJSON *json)
{
    const cJSON *row = cJSON_GetArraySize(json) == 4 ? cJSON_GetArrayItem(json, 3) : json;
    for (int column = 0; column < 3; column++)
        if (fabs(loose_json_number(cJSON_GetArrayItem(row, column + (row == json ? 12 : 0)))) >
            1e-3)
            return true;
    return false;
}

bool transforms_read_pose(const cJSON *json, struct pinhole *pose, struct error *err)
{
    double m[3][4], centre[3], forward[3], (*axes)[3] = pose->rotation;
    if (!transforms_read_matrix(json, m))
        return error_set(err, ERR_INPUT,
                         "\"transform_matrix\" should be 4 rows of 4 finite numbers");
    if (is_transposed(json))
        return error_set(err, ERR_INPUT,
                         "the last row of \"transform_matrix\" is not 0 0 0 1; is it transposed?");
    for (int axis = 0; axis < 3; axis++) {
        centre[axis] = m[axis][3];
        for (int j = 0; j < 3; j++)
            axes[axis][j] =
                axis == 0 ? m[j][axis] : -m[j][axis]; /* OpenGL's y and z are opposite. */
        normalise(axes[axis]); /* A camera that is a scaled object still looks the same way. */
    }
    cross3(axes[0], axes[1], forward);
    double skew =
        fabs(dot3(axes[0], axes[1])) + fabs(dot3(axes[0], axes[2])) + fabs(dot3(axes[1], axes[2]));
    if (!(skew < MOST_SKEW && dot3(forward, axes[2]) > 0.5))
        return error_set(err, ERR_INPUT, "\"transform_matrix\" %s",
                         skew < MOST_SKEW
                             ? "mirrors the camera; negate one of its first three columns"
                             : "is not a rotation and a translation");
    cross3(axes[1], axes[2], axes[0]);
    normalise(axes[0]);
    cross3(axes[2], axes[0], axes[1]);
    for (int axis = 0; axis < 3; axis++)
        pose->translation[axis] = -dot3(axes[axis], centre);
    return true;
}
