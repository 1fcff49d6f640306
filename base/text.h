/* Users' text, which may hold any bytes. */
#pragma once

#include <string.h>

#include "base/common.h"

/* Turns control characters into '?' in place, so that a terminal or a log shows one plain line. */
static inline char *text_make_printable(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* U+0080 to U+009F */
            at[0] = at[1] = '?';
        else if (*at < 0x20 || *at == 0x7f)
            *at = '?';
    }
    return text;
}

/* The length of the longest start of `text` that fits and splits no UTF-8 character. */
static inline size_t text_prefix_bytes(const char *text, size_t max_bytes)
{
    size_t bytes = strnlen(text, max_bytes);
    while (bytes > 0 && ((unsigned char)text[bytes] & 0xc0) == 0x80)
        bytes--;
    return bytes;
}
