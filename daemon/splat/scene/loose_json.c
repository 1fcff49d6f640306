#include "splat/scene/loose_json.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Line breaks stay, so that a message can give the line. Returns `end`. */
static char *blank_out(char *start, char *end)
{
    for (; start < end; start++)
        if (*start != '\n' && *start != '\r')
            *start = ' ';
    return end;
}

static char *after_string(char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at != '\0');
}

static char *after_comment(char *at)
{
    if (at[1] == '/')
        return at + strcspn(at, "\r\n");
    for (at += 2; *at; at++)
        if (at[0] == '*' && at[1] == '/')
            return at + 2;
    return at;
}

/* Rewrites in place what cJSON would refuse. A string that is no number stands for NaN. */
static void tighten(char *text)
{
    char *comma = NULL;
    for (char *at = text; *at;) {
        if (at[0] == '/' && (at[1] == '/' || at[1] == '*')) {
            at = blank_out(at, after_comment(at));
        } else if (strchr(" \t\r\n", *at)) {
            at++;
        } else {
            if (comma && (*at == ']' || *at == '}'))
                *comma = ' ';
            comma = *at == ',' ? at : NULL;
            char *word = at + (*at == '-');
            size_t length = strncmp(word, "NaN", 3) == 0 ? 3 : strncmp(word, "Infinity", 8) ? 0 : 8;
            if (length) {
                blank_out(at, word + length);
                at[0] = at[1] = '"';
            }
            at = *at == '"' ? after_string(at) : at + 1;
        }
    }
}

static bool explain(const char *text, const char *fault, struct error *err)
{
    size_t line = 1;
    for (const char *at = text; at < fault; at++)
        line += at[0] == '\n' || (at[0] == '\r' && at[1] != '\n');
    bool ends_in_string = fault > text && fault[-1] == '"' && !strpbrk(fault, "\"\r\n");
    if (ends_in_string || !fault[strspn(fault, " \t\r\n")])
        return error_set(err, ERR_INPUT, "the file is truncated: it ends inside line %zu", line);
    return error_set(err, ERR_INPUT, "line %zu is not JSON at \"%.*s\"%s", line,
                     (int)MIN(strcspn(fault, "\r\n"), 24), fault,
                     *fault == '\\' ? "; write each backslash twice, or use slashes" : "");
}

bool loose_json_parse(char *text, size_t bytes, cJSON **out, struct error *err)
{
    if (bytes == 0)
        return error_set(err, ERR_INPUT, "the file is empty");
    text[bytes] = '\0';
    if (strlen(text) < bytes)
        return error_set(err, ERR_INPUT,
                         "this is not plain text; if the file is UTF-16, save it as UTF-8");
    tighten(text);
    const char *fault = text;
    errno = 0;
    *out = cJSON_ParseWithOpts(text, &fault, true);
    if (!*out && errno == ENOMEM)
        return error_set(err, ERR_MEMORY, "no memory to read the file");
    return *out || explain(text, fault, err);
}

bool loose_json_read(const struct source_file *file, cJSON **out, struct error *err)
{
    if (file->bytes > LOOSE_JSON_MAX_BYTES)
        return error_set(err, ERR_INPUT, "the file is over the limit of %d MiB",
                         LOOSE_JSON_MAX_BYTES >> 20);
    char *text = malloc(file->bytes + 1);
    bool ok = text ? source_read_at(file, 0, text, file->bytes, err) &&
                         loose_json_parse(text, file->bytes, out, err)
                   : error_set(err, ERR_MEMORY, "no memory to read the file");
    free(text);
    return ok;
}

double loose_json_number(const cJSON *item)
{
    const char *text = cJSON_GetStringValue(item);
    if (!text)
        return cJSON_GetNumberValue(item);
    char *end;
    double value = strtod(text, &end);
    return end != text && !*end ? value : NAN;
}
