#include "splat/scene/text_lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char c) { return c == ' ' || c == '\t'; }

static void find_fields(struct line *line, size_t length)
{
    while (length > 0 && is_blank(line->text[length - 1]))
        length--;
    line->text[length] = '\0';
    char *start = line->text;
    if (strncmp(start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        start += strlen(BYTE_ORDER_MARK);
    line->cursor = start + strspn(start, BLANKS);
    const char *gap = line->cursor + strcspn(line->cursor, BLANKS ",");
    line->has_commas = gap[strspn(gap, BLANKS)] == ',';
}

bool line_next(struct line *line, struct error *err)
{
    size_t length = 0;
    int c;
    line->number++;
    line->clipped = false;
    while ((c = getc_unlocked(line->stream)) != EOF && c != '\n' && c != '\r') {
        if (c == '\0')
            return error_set(err, ERR_INPUT,
                             "this is not plain text; if the file is UTF-16, save it as UTF-8");
        if (length + 1 < sizeof line->text)
            line->text[length++] = (char)c;
        else
            line->clipped = true;
    }
    line->last = c == EOF;
    if (c == '\r' && (c = getc_unlocked(line->stream)) != '\n')
        ungetc(c, line->stream);
    find_fields(line, length);
    return true;
}

/* Among fields that blanks separate, a comma inside one is a decimal comma. Splitting there would
 * shift every later field without a word. */
static bool ends_field(const struct line *line, const char *c)
{
    return !*c || is_blank(*c) || (*c == ',' && (line->has_commas || !c[1] || is_blank(c[1])));
}

bool line_take_word(struct line *line, const char *what, const char **out, struct error *err)
{
    char *start = line->cursor, *end = start;
    if (!*start)
        return error_set(err, ERR_INPUT, "the line ends before %s", what);
    while (!ends_field(line, end))
        end++;
    char *next = end + strspn(end, BLANKS);
    if (*next == ',')
        next += 1 + strspn(next + 1, BLANKS);
    line->cursor = next;
    *end = '\0';
    *out = start;
    return true;
}

bool line_take_number(struct line *line, const char *what, double *out, struct error *err)
{
    const char *word;
    if (!line_take_word(line, what, &word, err))
        return false;
    char *end;
    *out = strtod(word, &end);
    if (end != word && !*end)
        return true;
    return error_set(err, ERR_INPUT, "%s should be a number, not \"%.40s\"%s", what, word,
                     *end == ',' ? "; write decimals with a point" : "");
}

bool line_take_whole(struct line *line, const char *what, double most, uint64_t *out,
                     struct error *err)
{
    double value; /* Scripts write whole numbers as 640.0 too. */
    if (!line_take_number(line, what, &value, err))
        return false;
    if (!(value >= 0 && value <= most && value == floor(value)))
        return error_set(err, ERR_INPUT, "%s should be a whole number from 0 to %.0f, not %g", what,
                         most, value);
    *out = (uint64_t)value;
    return true;
}
