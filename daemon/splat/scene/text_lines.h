/* Splits a text file into lines and fields, as editors and converters really write them. */
#pragma once

#include <stdio.h>

#include "base/error.h"

enum { LINE_KEPT_BYTES = 8192 };

/* Start with {.stream = ...}. */
struct line {
    FILE *stream;
    size_t number;   /* From 1. */
    bool last;       /* The file ends here, with no line break; `text` may be empty. */
    bool clipped;    /* Only the start of a very long line is in `text`. */
    bool has_commas; /* The first two fields are separated by a comma. */
    char *cursor;    /* The fields not yet taken, with no blanks around them. */
    char text[LINE_KEPT_BYTES];
};

/* Accepts LF, CRLF, CR and a UTF-8 byte order mark. Refuses what is not text. */
MUST_CHECK bool line_next(struct line *line, struct error *err);

/* Each takes the next field; `what` names it in the message. */
MUST_CHECK bool line_take_word(struct line *line, const char *what, const char **out,
                               struct error *err);
MUST_CHECK bool line_take_number(struct line *line, const char *what, double *out,
                                 struct error *err);
MUST_CHECK bool line_take_whole(struct line *line, const char *what, double most, uint64_t *out,
                                struct error *err);
