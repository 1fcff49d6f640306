#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { DRAFT_BYTES = 16384 }; /* Holds a few paths of PATH_MAX. */

static bool continues_character(char byte) { return ((unsigned char)byte & 0xc0) == 0x80; }

static void store_text(struct error *err, const char *text)
{
    size_t length = strlen(text);
    if (length < sizeof err->text) {
        memcpy(err->text, text, length + 1);
        return;
    }
    size_t head = sizeof err->text / 3;
    size_t tail = length - (sizeof err->text - head - sizeof "...");
    while (head > 0 && continues_character(text[head]))
        head--;
    while (continues_character(text[tail]))
        tail++;
    snprintf(err->text, sizeof err->text, "%.*s...%s", (int)head, text, text + tail);
}

void error_format(struct error *err, enum error_code code, const char *format, ...)
{
    char draft[DRAFT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(draft, sizeof draft, format, arguments);
    va_end(arguments);
    err->code = code;
    store_text(err, draft);
}

void error_format_prefix(struct error *err, const char *format, ...)
{
    char draft[DRAFT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(draft, sizeof draft - sizeof err->text - 2, format, arguments);
    va_end(arguments);
    size_t length = strlen(draft);
    snprintf(draft + length, sizeof draft - length, ": %s", err->text);
    store_text(err, draft);
}
