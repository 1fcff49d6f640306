/* Reads any PLY file as tables of numbers: ASCII, or binary in either byte order.
 *     ply_table_open(&ply, stream, bytes, err)
 *     element = ply_table_find(&ply, "vertex");   x = ply_column(element, "x");
 *     ply_table_seek(&ply, element, err)
 *     element->row_count times: ply_table_read(&ply, row, err), then row[x]
 * Ownership: it borrows the stream and allocates nothing. Threads: one at a time.
 * Messages give the cause alone; the caller adds the file's name. */
#pragma once

#include <stdio.h>

#include "base/error.h"

enum { PLY_MAX_ELEMENTS = 16, PLY_MAX_COLUMNS = 256, PLY_NAME_BYTES = 64 };

enum ply_type { PLY_I8, PLY_U8, PLY_I16, PLY_U16, PLY_I32, PLY_U32, PLY_F32, PLY_F64 };
enum ply_encoding { PLY_ASCII, PLY_LITTLE_ENDIAN, PLY_BIG_ENDIAN };

struct ply_property {
    char name[PLY_NAME_BYTES];
    enum ply_type type;
    bool is_list; /* Its items are skipped, and its column holds their count. */
    enum ply_type count_type;
};

struct ply_element {
    char name[PLY_NAME_BYTES];
    size_t row_count; /* The file is large enough for them. */
    const struct ply_property *columns;
    int column_count;
    size_t row_bytes; /* In a binary file; 0 if there is a list. */
};

/* It points into itself, so it may not be copied. */
struct ply_table {
    FILE *stream;
    enum ply_encoding encoding;
    struct ply_element elements[PLY_MAX_ELEMENTS];
    struct ply_property properties[PLY_MAX_COLUMNS];
    int element_count, property_count;
    int element; /* The next row to read is this element's... */
    size_t row;  /* ...with this index. */
};

/* Reads the header from the stream's position, after which there are `bytes` in all. */
MUST_CHECK bool ply_table_open(struct ply_table *ply, FILE *stream, uint64_t bytes,
                               struct error *err);

const struct ply_element *ply_table_find(const struct ply_table *ply,
                                         const char *name);          /* Or NULL. */
int ply_column(const struct ply_element *element, const char *name); /* Or -1. */

/* Skips to the element's first row. Elements are read in the file's order. */
MUST_CHECK bool ply_table_seek(struct ply_table *ply, const struct ply_element *element,
                               struct error *err);

/* The element's next row. Values are as stored, and may be NaN or infinite. */
MUST_CHECK bool ply_table_read(struct ply_table *ply, double row[PLY_MAX_COLUMNS],
                               struct error *err);
