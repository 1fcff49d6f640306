#include "splat/scene/ply_table.h"

#include <assert.h>
#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "splat/scene/text_lines.h"

static const struct {
    const char *name, *sized_name;
    size_t bytes;
} types[] = {
    [PLY_I8] = {"char", "int8", 1},      [PLY_U8] = {"uchar", "uint8", 1},
    [PLY_I16] = {"short", "int16", 2},   [PLY_U16] = {"ushort", "uint16", 2},
    [PLY_I32] = {"int", "int32", 4},     [PLY_U32] = {"uint", "uint32", 4},
    [PLY_F32] = {"float", "float32", 4}, [PLY_F64] = {"double", "float64", 8},
};

static bool type_from_word(const char *word, enum ply_type *type, struct error *err)
{
    for (*type = 0; *type < COUNT_OF(types); ++*type)
        if (strcmp(word, types[*type].name) == 0 || strcmp(word, types[*type].sized_name) == 0)
            return true;
    return error_set(err, ERR_INPUT, "the type \"%.40s\" is unknown", word);
}

static bool take_name(struct line *line, char name[PLY_NAME_BYTES], struct error *err)
{
    const char *word;
    if (!line_take_word(line, "the name", &word, err))
        return false;
    snprintf(name, PLY_NAME_BYTES, "%s", word);
    return true;
}

static bool read_format(struct ply_table *ply, struct line *line, struct error *err)
{
    static const char *const names[] = {[PLY_ASCII] = "ascii",
                                        [PLY_LITTLE_ENDIAN] = "binary_little_endian",
                                        [PLY_BIG_ENDIAN] = "binary_big_endian"};
    const char *word;
    if (!line_take_word(line, "the format", &word, err))
        return false;
    for (ply->encoding = 0; ply->encoding < COUNT_OF(names); ply->encoding++)
        if (strcmp(word, names[ply->encoding]) == 0)
            return true;
    return error_set(err, ERR_INPUT, "the format \"%.40s\" is unknown", word);
}

static bool read_element(struct ply_table *ply, struct line *line, struct error *err)
{
    if (ply->element_count == PLY_MAX_ELEMENTS)
        return error_set(err, ERR_INPUT, "there are over %d elements", PLY_MAX_ELEMENTS);
    struct ply_element *element = &ply->elements[ply->element_count++];
    uint64_t rows;
    if (!take_name(line, element->name, err) ||
        !line_take_whole(line, "the count", UINT32_MAX, &rows, err))
        return false;
    element->row_count = rows;
    element->columns = ply->properties + ply->property_count;
    return true;
}

static bool read_property(struct ply_table *ply, struct line *line, struct error *err)
{
    if (ply->element_count == 0)
        return error_set(err, ERR_INPUT, "a property comes before any element");
    if (ply->property_count == PLY_MAX_COLUMNS)
        return error_set(err, ERR_INPUT, "there are over %d properties", PLY_MAX_COLUMNS);
    struct ply_property *property = &ply->properties[ply->property_count++];
    ply->elements[ply->element_count - 1].column_count++;
    const char *word;
    if (!line_take_word(line, "the type", &word, err))
        return false;
    property->is_list = strcmp(word, "list") == 0;
    if (property->is_list && !(line_take_word(line, "the count's type", &word, err) &&
                               type_from_word(word, &property->count_type, err) &&
                               line_take_word(line, "the type", &word, err)))
        return false;
    return type_from_word(word, &property->type, err) && take_name(line, property->name, err);
}

static bool read_header(struct ply_table *ply, struct error *err)
{
    struct line line = {.stream = ply->stream};
    if (!line_next(&line, err) || strcmp(line.cursor, "ply") != 0)
        return error_set(err, ERR_INPUT, "not a PLY file: it does not start with \"ply\"");
    bool has_format = false;
    while (!line.last) {
        const char *word = "";
        bool ok = line_next(&line, err) &&
                  (!*line.cursor || line_take_word(&line, "a keyword", &word, err));
        if (strcmp(word, "end_header") == 0)
            return has_format || error_set(err, ERR_INPUT, "the PLY header has no format line");
        if (line.last)
            break;
        if (strcmp(word, "format") == 0)
            ok = has_format = read_format(ply, &line, err);
        else if (strcmp(word, "element") == 0)
            ok = read_element(ply, &line, err);
        else if (strcmp(word, "property") == 0)
            ok = read_property(ply, &line, err);
        else if (*word && strncmp(word, "comment", 7) != 0 && strcmp(word, "obj_info") != 0)
            ok = error_set(err, ERR_INPUT, "\"%.40s\" is no keyword; is the file damaged?", word);
        if (!ok)
            return error_prefix(err, "line %zu of the PLY header", line.number);
    }
    return error_set(err, ERR_INPUT, "the file is truncated: it ends inside its header");
}

/* Sets each element's row_bytes. In ASCII a number takes a digit and a blank, but for the last. */
static bool check_counts(struct ply_table *ply, uint64_t bytes, struct error *err)
{
    uint64_t left = bytes + (ply->encoding == PLY_ASCII);
    for (struct ply_element *e = ply->elements; e < ply->elements + ply->element_count; e++) {
        size_t least = 0;
        bool has_list = false;
        for (const struct ply_property *p = e->columns; p < e->columns + e->column_count; p++) {
            has_list |= p->is_list;
            least +=
                ply->encoding == PLY_ASCII ? 2 : types[p->is_list ? p->count_type : p->type].bytes;
        }
        if (least == 0)
            e->row_count = 0;
        if (e->row_count * least > left)
            return error_set(err, ERR_INPUT,
                             "the file is truncated or damaged: %" PRIu64 " bytes cannot hold the "
                             "%zu rows of \"%s\" that it announces",
                             bytes, e->row_count, e->name);
        left -= e->row_count * least;
        e->row_bytes = has_list || ply->encoding == PLY_ASCII ? 0 : least;
    }
    return true;
}

bool ply_table_open(struct ply_table *ply, FILE *stream, uint64_t bytes, struct error *err)
{
    *ply = (struct ply_table){.stream = stream};
    if (bytes == 0)
        return error_set(err, ERR_INPUT, "the file is empty");
    off_t start = ftello(stream);
    if (!read_header(ply, err))
        return false;
    uint64_t header_bytes = (uint64_t)(ftello(stream) - start);
    return check_counts(ply, bytes - MIN(bytes, header_bytes), err);
}

const struct ply_element *ply_table_find(const struct ply_table *ply, const char *name)
{
    for (int i = 0; i < ply->element_count; i++)
        if (strcmp(ply->elements[i].name, name) == 0)
            return &ply->elements[i];
    return NULL;
}

int ply_column(const struct ply_element *element, const char *name)
{
    for (int i = 0; i < element->column_count; i++)
        if (!element->columns[i].is_list && strcmp(element->columns[i].name, name) == 0)
            return i;
    return -1;
}

/* `data` has 8 readable bytes. */
static inline double decode(const uint8_t *data, enum ply_type type, enum ply_encoding encoding)
{
    union {
        uint64_t bits;
        double value;
    } wide;
    memcpy(&wide.bits, data, sizeof wide.bits);
    wide.bits = encoding == PLY_BIG_ENDIAN ? be64toh(wide.bits) >> (64 - 8 * types[type].bytes)
                                           : le64toh(wide.bits);
    union {
        uint32_t bits;
        float value;
    } narrow = {.bits = (uint32_t)wide.bits};
    switch (type) {
    case PLY_I8:
        return (int8_t)narrow.bits;
    case PLY_U8:
        return (uint8_t)narrow.bits;
    case PLY_I16:
        return (int16_t)narrow.bits;
    case PLY_U16:
        return (uint16_t)narrow.bits;
    case PLY_I32:
        return (int32_t)narrow.bits;
    case PLY_U32:
        return narrow.bits;
    case PLY_F32:
        return narrow.value;
    default:
        return wide.value;
    }
}

static bool fail_as_cut(struct error *err)
{
    return error_set(err, ERR_INPUT, "the file is truncated");
}

static bool read_written_number(FILE *stream, double *value, struct error *err)
{
    char word[400], *end; /* The largest double, with no exponent, has 309 digits. */
    size_t length = 0;
    int c;
    while (isspace(c = getc_unlocked(stream)))
        continue;
    for (; c != EOF && !isspace(c) && length + 1 < sizeof word; c = getc_unlocked(stream))
        word[length++] = (char)c;
    if (length == 0)
        return fail_as_cut(err);
    ungetc(c, stream);
    word[length] = '\0';
    *value = strtod(word, &end);
    if (end == word + length && length + 1 < sizeof word)
        return true;
    return error_set(err, ERR_INPUT, "\"%.40s\" is not a number%s", word,
                     *end == ',' ? "; write decimals with a point" : "");
}

static bool read_number(struct ply_table *ply, enum ply_type type, double *value, struct error *err)
{
    if (ply->encoding == PLY_ASCII)
        return read_written_number(ply->stream, value, err);
    uint8_t data[8] = {0};
    if (fread_unlocked(data, types[type].bytes, 1, ply->stream) != 1)
        return fail_as_cut(err);
    *value = decode(data, type, ply->encoding);
    return true;
}

static bool read_column(struct ply_table *ply, const struct ply_property *column, double *value,
                        struct error *err)
{
    if (!read_number(ply, column->is_list ? column->count_type : column->type, value, err))
        return false;
    if (!column->is_list)
        return true;
    if (!(*value >= 0 && *value <= UINT32_MAX))
        return error_set(err, ERR_INPUT, "a list cannot have %g items", *value);
    double ignored;
    for (uint32_t left = (uint32_t)*value; left > 0; left--)
        if (!read_number(ply, column->type, &ignored, err))
            return false;
    return true;
}

/* A row with a number too many or too few would otherwise shift all that follow. */
static bool end_line(FILE *stream, struct error *err)
{
    int c;
    while (isblank(c = getc_unlocked(stream)))
        continue;
    return c == '\n' || c == '\r' || c == EOF ||
           error_set(err, ERR_INPUT, "the line does not have one number for each property");
}

static bool read_row(struct ply_table *ply, const struct ply_element *e, double *row,
                     struct error *err)
{
    if (e->row_bytes == 0) {
        for (int i = 0; i < e->column_count; i++)
            if (!read_column(ply, &e->columns[i], &row[i], err))
                return false;
        return ply->encoding != PLY_ASCII || end_line(ply->stream, err);
    }
    uint8_t data[8 * PLY_MAX_COLUMNS + 8], *at = data;
    if (fread_unlocked(data, e->row_bytes, 1, ply->stream) != 1)
        return fail_as_cut(err);
    memset(data + e->row_bytes, 0, 8);
    for (int i = 0; i < e->column_count; at += types[e->columns[i++].type].bytes)
        row[i] = decode(at, e->columns[i].type, ply->encoding);
    return true;
}

bool ply_table_read(struct ply_table *ply, double row[PLY_MAX_COLUMNS], struct error *err)
{
    const struct ply_element *e = &ply->elements[ply->element];
    assert(ply->row < e->row_count);
    ply->row++;
    return read_row(ply, e, row, err) ||
           error_prefix(err, "%s %zu of %zu", e->name, ply->row, e->row_count);
}

bool ply_table_seek(struct ply_table *ply, const struct ply_element *element, struct error *err)
{
    if (element < &ply->elements[ply->element])
        return error_set(err, ERR_INPUT, "the element \"%s\" should come after \"%s\"",
                         element->name, ply->elements[ply->element].name);
    double ignored[PLY_MAX_COLUMNS];
    for (; &ply->elements[ply->element] != element; ply->element++, ply->row = 0)
        while (ply->row < ply->elements[ply->element].row_count)
            if (!ply_table_read(ply, ignored, err))
                return false;
    return true;
}
