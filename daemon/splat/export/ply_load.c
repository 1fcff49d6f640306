/* Any trainer's PLY, by the names of its properties, and PlayCanvas's compressed PLY. */
#include <stdlib.h>

#include "splat/export/codec.h"
#include "splat/export/quantise.h"
#include "splat/scene/ply_table.h"

enum { MAX_REST_VALUES = 45, CHUNK_GAUSSIANS = 256 };

#define FLAT_LOG_RATIO 7.0f /* A disc's missing axis is made a thousandth of its width. */

/* The first name that is missing, or NULL. */
static const char *find_columns(const struct ply_element *element, const char *const *names,
                                size_t count, int *columns)
{
    for (size_t i = 0; i < count; i++)
        if ((columns[i] = ply_column(element, names[i])) < 0)
            return names[i];
    return NULL;
}

static bool need_columns(const struct ply_element *element, const char *const *names, size_t count,
                         int *columns, struct error *err)
{
    const char *missing = find_columns(element, names, count, columns);
    return !missing || error_set(err, ERR_INPUT, "the PLY's %s element has no property \"%s\"",
                                 element->name, missing);
}

/* Gives the columns in a row's order. Bands above the highest that we hold are left out. */
static bool find_rest(const struct ply_element *element, int columns[MAX_REST_VALUES], int *degree,
                      struct error *err)
{
    static const char prefix[] = "f_rest_";
    int values = 0;
    for (int i = 0; element && i < element->column_count; i++)
        values += strncmp(element->columns[i].name, prefix, strlen(prefix)) == 0;
    for (*degree = 0; 3 * sh_rest_count(*degree) < values;)
        ++*degree;
    if (3 * sh_rest_count(*degree) != values)
        return error_set(err, ERR_INPUT, "the PLY has %d f_rest properties, not 0, 9, 24 or 45",
                         values);
    *degree = MIN(*degree, CLOUD_MAX_DEGREE);
    for (int i = 0; i < 3 * sh_rest_count(*degree); i++) {
        char name[PLY_NAME_BYTES];
        snprintf(name, sizeof name, "%s%d", prefix, i % 3 * (values / 3) + i / 3);
        if (!need_columns(element, &(const char *){name}, 1, &columns[i], err))
            return false;
    }
    return true;
}

struct plain_layout {
    int columns[ROW_REST + MAX_REST_VALUES]; /* For each value of a row. */
    int degree;
    bool flat;         /* Two scales, as surfel trainers write. */
    float full_colour; /* If colours are given as red, green and blue: the value of white. */
};

static bool find_plain_layout(const struct ply_element *vertex, struct plain_layout *layout,
                              struct error *err)
{
    static const char *const colours[] = {"red", "green", "blue"};
    bool flat = ply_column(vertex, "scale_2") < 0;
    const char *const names[ROW_REST] = {
        "x",      "y",     "z",     "scale_0", "scale_1", flat ? "scale_1" : "scale_2",
        "rot_0",  "rot_1", "rot_2", "rot_3",   "opacity", "f_dc_0",
        "f_dc_1", "f_dc_2"};
    *layout = (struct plain_layout){.flat = flat};
    int *colour = layout->columns + ROW_COLOUR;
    if (ply_column(vertex, "scale_0") < 0 && ply_column(vertex, "rot_0") < 0)
        return error_set(
            err, ERR_INPUT,
            "the PLY holds points or a mesh, not Gaussians: it has no scale_0 or rot_0");
    if (ply_column(vertex, "f_dc_0") < 0 && !find_columns(vertex, colours, 3, colour)) {
        enum ply_type type = vertex->columns[colour[0]].type;
        layout->full_colour = type == PLY_F32 || type == PLY_F64 ? 1
                              : type == PLY_U16                  ? 65535
                                                                 : 255;
    }
    return need_columns(vertex, names, layout->full_colour ? ROW_COLOUR : ROW_REST, layout->columns,
                        err) &&
           find_rest(vertex, layout->columns + ROW_REST, &layout->degree, err);
}

static bool load_plain(const struct intake *in, struct ply_table *ply,
                       const struct ply_element *vertex, struct error *err)
{
    struct plain_layout layout;
    if (!find_plain_layout(vertex, &layout, err) ||
        !intake_alloc(in, vertex->row_count, layout.degree, err) ||
        !ply_table_seek(ply, vertex, err))
        return false;
    int width = ROW_REST + 3 * sh_rest_count(layout.degree);
    for (size_t i = 0; i < vertex->row_count; i++) {
        double values[PLY_MAX_COLUMNS];
        if (!ply_table_read(ply, values, err))
            return false;
        float *row = cloud_row(in->cloud, i), *scale = row + ROW_LOG_SCALE;
        for (int j = 0; j < width; j++)
            row[j] = (float)values[layout.columns[j]];
        if (layout.flat)
            scale[2] = fminf(scale[0], scale[1]) - FLAT_LOG_RATIO;
        for (int j = 0; layout.full_colour && j < 3; j++)
            row[ROW_COLOUR + j] = coefficient_of_colour(row[ROW_COLOUR + j] / layout.full_colour);
    }
    return true;
}

/* In a compressed PLY, each value is a fraction of its chunk's range. */
enum { RANGE_POSITION, RANGE_SCALE, RANGE_COLOUR, RANGES };
enum { WORD_POSITION, WORD_SCALE, WORD_COLOUR, WORD_ROTATION, WORDS };

struct chunk {
    float bounds[RANGES][6]; /* Three minima, then three maxima. */
};

static bool read_chunks(struct ply_table *ply, const struct ply_element *element,
                        struct chunk *chunks, struct error *err)
{
    static const char *const names[RANGES][6] = {
        {"min_x", "min_y", "min_z", "max_x", "max_y", "max_z"},
        {"min_scale_x", "min_scale_y", "min_scale_z", "max_scale_x", "max_scale_y", "max_scale_z"},
        {"min_r", "min_g", "min_b", "max_r", "max_g", "max_b"}};
    int columns[RANGES][6], ranges = ply_column(element, "min_r") < 0 ? RANGE_COLOUR : RANGES;
    for (int range = 0; range < ranges; range++)
        if (!need_columns(element, names[range], 6, columns[range], err))
            return false;
    if (!ply_table_seek(ply, element, err))
        return false;
    for (size_t i = 0; i < element->row_count; i++) {
        double values[PLY_MAX_COLUMNS];
        if (!ply_table_read(ply, values, err))
            return false;
        chunks[i] = (struct chunk){.bounds[RANGE_COLOUR] = {0, 0, 0, 1, 1, 1}};
        for (int range = 0; range < ranges; range++)
            for (int j = 0; j < 6; j++)
                chunks[i].bounds[range][j] = (float)values[columns[range][j]];
    }
    return true;
}

/* Three fields of these widths, from the word's top down. */
static void unpack_fields(uint32_t word, const int bits[3], const float bounds[6], float out[3])
{
    for (int j = 0; j < 3; word <<= bits[j++]) {
        float fraction = (float)(word >> (32 - bits[j])) / (float)((1 << bits[j]) - 1);
        out[j] = bounds[j] + fraction * (bounds[3 + j] - bounds[j]);
    }
}

static void unpack_gaussian(const uint32_t words[WORDS], const struct chunk *chunk, float *row)
{
    static const int wide[] = {11, 10, 11}, bytes[] = {8, 8, 8}, even[] = {10, 10, 10};
    static const float either_sign[] = {-1, -1, -1, 1, 1, 1};
    float others[3], colour[3];
    unpack_fields(words[WORD_POSITION], wide, chunk->bounds[RANGE_POSITION], row + ROW_POSITION);
    unpack_fields(words[WORD_SCALE], wide, chunk->bounds[RANGE_SCALE], row + ROW_LOG_SCALE);
    unpack_fields(words[WORD_COLOUR], bytes, chunk->bounds[RANGE_COLOUR], colour);
    unpack_fields(words[WORD_ROTATION] << 2, even, either_sign, others);
    rotation_join((int)(words[WORD_ROTATION] >> 30), others, row + ROW_ROTATION);
    row[ROW_OPACITY] = logit_of_byte((uint8_t)words[WORD_COLOUR]);
    for (int j = 0; j < 3; j++)
        row[ROW_COLOUR + j] = coefficient_of_colour(colour[j]);
}

static bool read_packed(struct ply_table *ply, const struct ply_element *vertex,
                        const struct chunk *chunks, struct cloud *cloud, struct error *err)
{
    static const char *const names[WORDS] = {"packed_position", "packed_scale", "packed_color",
                                             "packed_rotation"};
    int columns[WORDS];
    if (!need_columns(vertex, names, WORDS, columns, err) || !ply_table_seek(ply, vertex, err))
        return false;
    for (size_t i = 0; i < cloud->count; i++) {
        double values[PLY_MAX_COLUMNS];
        uint32_t words[WORDS];
        if (!ply_table_read(ply, values, err))
            return false;
        for (int j = 0; j < WORDS; j++) {
            if (!(values[columns[j]] >= 0 && values[columns[j]] <= UINT32_MAX))
                return error_set(err, ERR_INPUT, "%s is not an unsigned 32-bit number", names[j]);
            words[j] = (uint32_t)values[columns[j]];
        }
        unpack_gaussian(words, &chunks[i / CHUNK_GAUSSIANS], cloud_row(cloud, i));
    }
    return true;
}

static bool read_packed_rest(struct ply_table *ply, const struct ply_element *sh,
                             const int *columns, struct cloud *cloud, struct error *err)
{
    if (!ply_table_seek(ply, sh, err))
        return false;
    for (size_t i = 0; i < cloud->count; i++) {
        double values[PLY_MAX_COLUMNS];
        if (!ply_table_read(ply, values, err))
            return false;
        for (int j = 0; j < 3 * sh_rest_count(cloud->sh_degree); j++)
            cloud_row(cloud, i)[ROW_REST + j] = (float)((values[columns[j]] + 0.5) / 32 - 4);
    }
    return true;
}

static bool load_compressed(const struct intake *in, struct ply_table *ply,
                            const struct ply_element *vertex, struct error *err)
{
    const struct ply_element *chunk = ply_table_find(ply, "chunk"), *sh = ply_table_find(ply, "sh");
    if (!chunk || chunk->row_count != DIV_UP(vertex->row_count, CHUNK_GAUSSIANS) ||
        (sh && sh->row_count != vertex->row_count))
        return error_set(err, ERR_INPUT, "the compressed PLY's elements do not match in length");
    int columns[MAX_REST_VALUES] = {0}, degree;
    if (!find_rest(sh, columns, &degree, err) || !intake_alloc(in, vertex->row_count, degree, err))
        return false;
    struct chunk *chunks = calloc(chunk->row_count + 1, sizeof *chunks);
    if (!chunks)
        return error_set(err, ERR_MEMORY, "no memory to read the file");
    bool ok = read_chunks(ply, chunk, chunks, err) &&
              read_packed(ply, vertex, chunks, in->cloud, err) &&
              (degree == 0 || read_packed_rest(ply, sh, columns, in->cloud, err));
    free(chunks);
    return ok;
}

bool ply_load(const struct intake *in, struct error *err)
{
    struct ply_table ply;
    if (!ply_table_open(&ply, in->stream, in->bytes, err))
        return false;
    const struct ply_element *vertex = ply_table_find(&ply, "vertex");
    if (!vertex)
        return error_set(err, ERR_INPUT, "the PLY has no vertex element");
    return ply_column(vertex, "packed_position") >= 0 ? load_compressed(in, &ply, vertex, err)
                                                      : load_plain(in, &ply, vertex, err);
}
