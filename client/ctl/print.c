#include "client/ctl/print.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { ESCAPE_BYTES = 6 }; /* The longest that one byte becomes: \ufffd. */

static bool is_unsafe(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool breaks_or_reorders =
        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return control || breaks_or_reorders;
}

static size_t write_escape(char *to, uint32_t code, bool valid, bool json)
{
    const size_t room = ESCAPE_BYTES + 1;
    if (json)
        return (size_t)snprintf(to, room, "\\u%04x", (uint16_t)(valid ? code : 0xfffd));
    if (code == '\n' || code == '\t')
        return (size_t)snprintf(to, room, "\\%c", code == '\n' ? 'n' : 't');
    return (size_t)snprintf(to, room, valid && code >= 0x80 ? "\\u%04x" : "\\x%02x",
                            (uint16_t)code);
}

/* In printed JSON whatever needs escaping lies inside a string, where \u is valid. */
static void print_escaped(FILE *out, const char *text, bool json)
{
    char *line = text ? malloc(ESCAPE_BYTES * strlen(text) + 1) : NULL;
    if (!line) {
        fputs("(no memory to print this line)\n", out);
        return;
    }
    size_t used = 0;
    for (const unsigned char *at = (const unsigned char *)text; *at;) {
        uint32_t code;
        size_t length = text_decode(at, &code);
        if (length && !is_unsafe(code)) {
            memcpy(line + used, at, length);
            used += length;
        } else {
            used += write_escape(line + used, length ? code : *at, length > 0, json);
        }
        at += MAX(length, 1);
    }
    line[used++] = '\n';
    fwrite(line, 1, used, out);
    free(line);
}

void print_line(FILE *out, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    print_escaped(out, text, false);
    free(text);
}

void print_json(FILE *out, const cJSON *json)
{
    char *text = cJSON_PrintUnformatted(json);
    print_escaped(out, text, true);
    cJSON_free(text);
}

void print_json_results(const cJSON *results, bool several)
{
    if (!several) {
        if (results && results->child)
            print_json(stdout, results->child);
        return;
    }
    cJSON *reply = cJSON_CreateObject();
    cJSON_AddItemReferenceToObject(reply, "jobs", (cJSON *)results);
    print_json(stdout, reply);
    cJSON_Delete(reply);
}
