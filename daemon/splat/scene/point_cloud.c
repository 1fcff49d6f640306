#include "splat/scene/point_cloud.h"

#include <math.h>

#include "splat/kernels/layout.h"
#include "splat/scene/ply_table.h"
#include "splat/scene/text_file.h"

enum { GREY = 128 };

/* level = offset + scale * value */
struct colouring {
    int columns[3]; /* -1 if there are none. */
    double offset, scale;
};

static bool find_columns(const struct ply_element *e, const char *const names[3], int columns[3])
{
    for (int i = 0; i < 3; i++)
        columns[i] = ply_column(e, names[i]);
    return columns[0] >= 0 && columns[1] >= 0 && columns[2] >= 0;
}

static struct colouring colouring_of(const struct ply_element *e, bool are_levels)
{
    static const char *const names[][3] = {{"red", "green", "blue"},
                                           {"r", "g", "b"},
                                           {"diffuse_red", "diffuse_green", "diffuse_blue"}};
    struct colouring c = {.scale = 1};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!find_columns(e, names[i], c.columns))
            continue;
        enum ply_type type = e->columns[c.columns[0]].type;
        if (type == PLY_U16)
            c.scale = 1.0 / 257;
        else if ((type == PLY_F32 || type == PLY_F64) && !are_levels)
            c.scale = 255;
        return c;
    }
    if (find_columns(e, (const char *const[]){"f_dc_0", "f_dc_1", "f_dc_2"}, c.columns))
        return (struct colouring){{c.columns[0], c.columns[1], c.columns[2]}, 127.5, 255 * SH_0};
    return (struct colouring){.columns = {-1, -1, -1}};
}

/* Colours in floating point may run to 1 or to 255. This stops as soon as it finds that they run
 * to 255, and sets *are_levels. */
static bool read_points(const struct source_file *file, const struct job_host *host,
                        struct capture *capture, bool *are_levels, struct error *err)
{
    struct ply_table ply;
    int position[3];
    rewind(file->stream);
    capture->point_count = capture->dropped_points = 0;
    if (!ply_table_open(&ply, file->stream, file->bytes, err))
        return false;
    const struct ply_element *e = ply_table_find(&ply, "vertex");
    if (!e || !find_columns(e, (const char *const[]){"x", "y", "z"}, position))
        return error_set(err, ERR_INPUT, "the file has no vertices with x, y and z");
    if (!ply_table_seek(&ply, e, err))
        return false;
    struct colouring c = colouring_of(e, *are_levels);
    size_t stride = DIV_UP(e->row_count, POINT_CLOUD_MAX_POINTS);
    for (size_t i = 0; i < e->row_count; i++) {
        double row[PLY_MAX_COLUMNS];
        if (!loading_may_continue(host, err) || !ply_table_read(&ply, row, err))
            return false;
        struct scene_point point = {0};
        for (int j = 0; j < 3; j++) {
            double level = c.columns[j] < 0 ? GREY : c.offset + c.scale * row[c.columns[j]];
            if (c.scale == 255 && level >= 2 * 255)
                return *are_levels = true;
            point.position[j] = row[position[j]];
            point.rgb[j] = (uint8_t)(fmin(fmax(level, 0), 255) + 0.5);
        }
        if (i % stride == 0 && !capture_add_point(capture, &point, err))
            return false;
    }
    if (stride > 1)
        job_log(host, LOG_INFO, "kept one in %zu of the cloud's %zu points", stride, e->row_count);
    return true;
}

bool point_cloud_parse(const struct source_file *file, const struct job_host *host,
                       struct capture *capture, struct error *err)
{
    bool are_levels = false;
    return read_points(file, host, capture, &are_levels, err) &&
           (!are_levels || read_points(file, host, capture, &are_levels, err));
}

bool point_cloud_read(const struct source *source, const char *name, struct capture *capture,
                      struct error *err)
{
    struct source_file file;
    if (!text_file_open(source, name, &file, err))
        return error_prefix(err, "%s", name);
    bool ok = point_cloud_parse(&file, source_host(source), capture, err);
    fclose(file.stream);
    if (ok)
        capture_mention_dropped(capture, source_host(source), name);
    return ok || error_prefix(err, "%s", name);
}
