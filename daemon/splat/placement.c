#include "splat/placement.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "proto/json.h"
#include "runtime/viewing.h"

enum { PLACEMENT_NUMBERS = 12 };

bool placement_report(const struct placement *p, cJSON *report)
{
    return json_put(report, "offset", cJSON_CreateDoubleArray(p->origin, 3)) &&
           json_put(report, "rotation", cJSON_CreateDoubleArray(&p->rotation[0][0], 9));
}

cJSON *report_of_folder(const char *folder)
{
    char path[PATH_MAX], *text = NULL;
    size_t room = 0;
    struct error ignored;
    struct stat status;
    bool is_file = path_format(path, &ignored, "%s/report.json", folder) &&
                   stat(path, &status) == 0 && S_ISREG(status.st_mode);
    FILE *file = is_file ? fopen(path, "re") : NULL;
    if (!file)
        return NULL;
    cJSON *report = getdelim(&text, &room, '\0', file) > 0 ? cJSON_Parse(text) : NULL;
    free(text);
    fclose(file);
    return report;
}

static bool placement_is_sound(const struct placement *p)
{
    return is_rotation_matrix(p->rotation) &&
           fabs(p->origin[0]) + fabs(p->origin[1]) + fabs(p->origin[2]) <= FLT_MAX;
}

bool placement_of_report(const cJSON *report, struct placement *p, struct error *err)
{
    *p = PLACEMENT_UNCHANGED;
    return ((!json_get(report, "offset") || json_numbers(report, "offset", p->origin, 3)) &&
            (!json_get(report, "rotation") ||
             json_numbers(report, "rotation", (double *)p->rotation, 9)) &&
            placement_is_sound(p)) ||
           error_set(err, ERR_INPUT,
                     "in the model's report.json, 'offset' must be 3 numbers and 'rotation' the 9 "
                     "of a rotation matrix");
}

void placement_print(const struct placement *p, char text[OPTION_TEXT_BYTES])
{
    size_t used = 0;
    for (int i = 0; i < 9; i++)
        used += (size_t)snprintf(text + used, OPTION_TEXT_BYTES - used, "%.9g,",
                                 p->rotation[i / 3][i % 3]);
    snprintf(text + used, OPTION_TEXT_BYTES - used, "%.17g,%.17g,%.17g", p->origin[0], p->origin[1],
             p->origin[2]);
}

bool placement_parse(const char *text, struct placement *p, struct error *err)
{
    *p = PLACEMENT_UNCHANGED;
    for (int i = 0; i < PLACEMENT_NUMBERS && (i || *text); i++) {
        char *end;
        double value = strtod(text, &end);
        if (end == text || !isfinite(value) || *end != (i + 1 < PLACEMENT_NUMBERS ? ',' : '\0'))
            return error_set(err, ERR_USAGE, "a placement is %d numbers with commas between them",
                             PLACEMENT_NUMBERS);
        *(i < 9 ? &p->rotation[i / 3][i % 3] : &p->origin[i - 9]) = value;
        text = end + 1;
    }
    return placement_is_sound(p) ||
           error_set(err, ERR_USAGE, "a placement is a rotation matrix and then an offset");
}
