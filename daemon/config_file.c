#include "config_file.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "jobs/text_file.h"

enum { MAX_FILE_BYTES = 64 << 10, MAX_LINE_BYTES = 190 }; /* inih's buffer is 200. */

struct reading {
    const char *rest;
    int line;
    bool failed;
    config_entry_function *on_entry;
    void *context;
    struct error *err;
};

/* The length before any comment, which starts with '#' or ';' after a space. */
static size_t length_before_comment(const char *line, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((line[i] == '#' || line[i] == ';') && (i == 0 || isblank((unsigned char)line[i - 1])))
            return i;
    return length;
}

static bool check_line(const char *line, size_t length, int max_bytes, struct error *err)
{
    if (length > (size_t)max_bytes)
        return error_set(err, ERR_USAGE, "the line is over %d bytes; give this one as a flag",
                         max_bytes);
    /* Pasted from a web page, it would become an unseen part of a path. */
    if (memmem(line, length, "\xc2\xa0", 2))
        return error_set(err, ERR_USAGE, "the line has a no-break space; type a plain one");
    return true;
}

/* inih would take an indented line for more of the value above, and split a long line in two. */
static char *next_line(char *buffer, int capacity, void *context)
{
    struct reading *reading = context;
    if (reading->failed || !*reading->rest)
        return NULL;
    const char *line = reading->rest + strspn(reading->rest, " \t");
    size_t length = strcspn(line, "\r\n");
    reading->rest = line + length + (line[length] == '\r');
    reading->rest += *reading->rest == '\n';
    reading->line++;
    length = length_before_comment(line, length);
    while (length > 0 && isblank((unsigned char)line[length - 1]))
        length--;
    reading->failed = !check_line(line, length, MIN(capacity - 1, MAX_LINE_BYTES), reading->err);
    if (reading->failed)
        return NULL;
    snprintf(buffer, (size_t)capacity, "%.*s", (int)length, line);
    return buffer;
}

static bool take_entry(struct reading *reading, const char *section, const char *name,
                       const char *value)
{
    char key[MAX_LINE_BYTES + 1], text[MAX_LINE_BYTES + 1];
    if (section[0] && strcasecmp(section, "gtraind") != 0)
        return error_set(reading->err, ERR_USAGE,
                         "'%s' is under [%s], but the only section is [gtraind]", name, section);
    snprintf(key, sizeof key, "%s", name);
    for (char *at = key; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    int length = (int)strlen(value), quoted = value[0] == '"' || value[0] == '\'';
    if (quoted && (length < 2 || value[length - 1] != value[0]))
        return error_set(reading->err, ERR_USAGE, "the quote in %s is not closed", value);
    snprintf(text, sizeof text, "%.*s", length - 2 * quoted, value + quoted);
    return reading->on_entry(reading->context, key, text, reading->err);
}

static int on_ini_entry(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    reading->failed = !take_entry(reading, section, name, value);
    return !reading->failed;
}

bool config_file_read(const char *path, config_entry_function *on_entry, void *context,
                      struct error *err)
{
    char text[MAX_FILE_BYTES + 1];
    if (!text_file_read(path, text, sizeof text, err))
        return false;
    struct reading reading = {.rest = text, .on_entry = on_entry, .context = context, .err = err};
    int first_bad_line = ini_parse_stream(next_line, &reading, on_ini_entry, &reading);
    if (reading.failed && (first_bad_line == 0 || first_bad_line == reading.line))
        return error_prefix(err, "%s:%d", path, reading.line);
    return first_bad_line == 0 ||
           error_set(err, ERR_USAGE, "%s:%d: a line must be 'key = value', or a comment after '#'",
                     path, first_bad_line);
}
