#include "proto/option_value.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/json.h"

enum { VALUE_BYTES = 96 };

const char *option_key(const struct option_spec *spec, char key[OPTION_KEY_BYTES])
{
    snprintf(key, OPTION_KEY_BYTES, "%s", spec->name);
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    return key;
}

static bool is_one_of(const char *text, const char *choices, int *position)
{
    for (*position = 0; *choices; ++*position) {
        size_t length = strcspn(choices, "|");
        if (strlen(text) == length && strncasecmp(text, choices, length) == 0)
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

/* Reads a finite decimal number and the spaces around it. */
static bool take_number(const char **text, double *number)
{
    char *end;
    *number = strtod(*text, &end);
    size_t length = (size_t)(end - *text);
    if (length == 0 || length > strspn(*text, " 0123456789+-.eE") || !isfinite(*number))
        return false;
    *text = end + strspn(end, " ");
    return true;
}

static bool parse_number(const char *text, double *number)
{
    return take_number(&text, number) && !*text;
}

/* Units fall from left to right, and each needs its letter: 1h30 could mean two things. */
static bool parse_duration(const char *text, double *seconds)
{
    static const char units[] = "dhms";
    static const double unit_seconds[] = {86400, 3600, 60, 1};
    if (parse_number(text, seconds))
        return true;
    *seconds = 0;
    const char *allowed = units;
    do {
        double count;
        if (!take_number(&text, &count) || count < 0 || !*text ||
            !(allowed = strchr(allowed, *text++)))
            return false;
        *seconds += count * unit_seconds[allowed++ - units];
    } while (*text);
    return true;
}

static bool parse_colour(const char *text, struct option_colour *out)
{
    int named;
    if (is_one_of(text, "black|white|random", &named)) {
        float level = named == 1 ? 1.0f : 0.0f;
        *out = (struct option_colour){.random = named == 2, .rgb = {level, level, level}};
        return true;
    }
    struct option_colour colour = {0};
    for (int channel = 0; channel < 3; channel++) {
        double level;
        if (!take_number(&text, &level) || level < 0 || level > 1 ||
            *text++ != (channel < 2 ? ',' : '\0'))
            return false;
        colour.rgb[channel] = (float)level;
    }
    *out = colour;
    return true;
}

static bool parse_set(const char *text, const char *choices, unsigned *out)
{
    unsigned set = 0;
    do {
        char word[VALUE_BYTES];
        int position;
        text += strspn(text, " ");
        size_t length = strcspn(text, ", ");
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (!is_one_of(word, choices, &position))
            return false;
        set |= 1u << position;
        text += length + strspn(text + length, ", ");
    } while (*text);
    *out = set;
    return true;
}

static bool store_text(const char *text, char *field, size_t room)
{
    if (strlen(text) >= room)
        return false;
    memcpy(field, text, strlen(text) + 1);
    return true;
}

static void store_number(const struct option_spec *spec, double number, void *field)
{
    if (spec->type == OPTION_INT)
        *(int64_t *)field = (int64_t)number;
    else
        *(double *)field = number;
}

static bool parse_value(const struct option_spec *spec, const char *text, void *field)
{
    double number;
    int position;
    switch (spec->type) {
    case OPTION_FLAG:
        if (!is_one_of(text, "false|true|no|yes|off|on|0|1", &position))
            return false;
        *(bool *)field = position % 2;
        return true;
    case OPTION_CHOICE:
        if (!is_one_of(text, spec->choices, &position))
            return false;
        *(int *)field = position;
        return true;
    case OPTION_COLOUR:
        return parse_colour(text, field);
    case OPTION_SET:
        return parse_set(text, spec->choices, field);
    case OPTION_TEXT:
        return store_text(text, field, OPTION_TEXT_BYTES);
    case OPTION_PATH:
        return store_text(text, field, PATH_MAX);
    case OPTION_INT: /* To many, 30.000 is thirty thousand. */
        if (!parse_number(text, &number) || number != floor(number) ||
            (strchr(text, '.') && !strpbrk(text, "eE")))
            return false;
        break;
    case OPTION_NUMBER:
        if (!parse_number(text, &number))
            return false;
        break;
    case OPTION_DURATION:
        if (!parse_duration(text, &number))
            return false;
        break;
    default:
        return false;
    }
    if (number < spec->min || number > spec->max)
        return false;
    store_number(spec, number, field);
    return true;
}

static bool refuse_value(const struct option_spec *spec, const char *text, struct error *err)
{
    char wanted[256] = "";
    switch (spec->type) {
    case OPTION_FLAG:
        snprintf(wanted, sizeof wanted, "true or false");
        break;
    case OPTION_INT:
        snprintf(wanted, sizeof wanted, "a whole number from %.0f to %.0f", spec->min, spec->max);
        break;
    case OPTION_NUMBER:
        snprintf(wanted, sizeof wanted, "a number from %.15g to %.15g", spec->min, spec->max);
        break;
    case OPTION_DURATION:
        snprintf(wanted, sizeof wanted, "a time such as 90s, 5m or 1h30m, from %.15gs to %.15gs",
                 spec->min, spec->max);
        break;
    case OPTION_CHOICE:
        snprintf(wanted, sizeof wanted, "one of %s", spec->choices);
        break;
    case OPTION_COLOUR:
        snprintf(wanted, sizeof wanted, "black, white, random, or R,G,B with each from 0 to 1");
        break;
    case OPTION_SET:
        snprintf(wanted, sizeof wanted, "some of %s, with commas between them", spec->choices);
        break;
    case OPTION_TEXT:
    case OPTION_PATH:
        snprintf(wanted, sizeof wanted, "at most %d bytes",
                 (spec->type == OPTION_TEXT ? OPTION_TEXT_BYTES : PATH_MAX) - 1);
        break;
    }
    return error_set(err, ERR_USAGE, "--%s must be %s, not '%s'", spec->name, wanted, text);
}

bool option_parse(const struct option_spec *spec, const char *text, void *values, struct error *err)
{
    if (!parse_value(spec, text, (char *)values + spec->offset))
        return refuse_value(spec, text, err);
    return !spec->check || spec->check(text, err) || error_prefix(err, "--%s", spec->name);
}

/* A JSON value is read as the text that a user would type for it, so that both obey one rule. */
bool option_from_json(const struct option_spec *spec, const cJSON *value, void *values,
                      struct error *err)
{
    if (cJSON_IsString(value))
        return option_parse(spec, value->valuestring, values, err);
    char *text = cJSON_PrintUnformatted(value);
    if (!text)
        return error_set(err, ERR_MEMORY, "no memory to read --%s", spec->name);
    bool is_triple = spec->type == OPTION_COLOUR && cJSON_IsArray(value);
    if (is_triple)
        text[strlen(text) - 1] = '\0';
    bool ok = option_parse(spec, text + is_triple, values, err);
    cJSON_free(text);
    return ok;
}

static bool is_numeric(const struct option_spec *spec)
{
    return spec->type == OPTION_INT || spec->type == OPTION_NUMBER || spec->type == OPTION_DURATION;
}

bool option_reset(const struct option_spec *spec, void *values, struct error *err)
{
    if (spec->preset)
        return option_parse(spec, spec->preset, values, err);
    if (is_numeric(spec))
        store_number(spec, spec->unset, (char *)values + spec->offset);
    return true;
}

static cJSON *choice_to_json(const char *choices, int position)
{
    char text[VALUE_BYTES];
    for (const char *bar; position > 0 && (bar = strchr(choices, '|')); position--)
        choices = bar + 1;
    snprintf(text, sizeof text, "%.*s", (int)strcspn(choices, "|"), choices);
    return cJSON_CreateString(text);
}

static cJSON *set_to_json(const char *choices, unsigned set)
{
    char text[OPTION_TEXT_BYTES] = "";
    for (; *choices; set >>= 1) {
        size_t length = strcspn(choices, "|"), used = strlen(text);
        if (set & 1)
            snprintf(text + used, sizeof text - used, "%s%.*s", used ? "," : "", (int)length,
                     choices);
        choices += length + (choices[length] == '|');
    }
    return text[0] ? cJSON_CreateString(text) : cJSON_CreateNull();
}

static cJSON *colour_to_json(const struct option_colour *colour)
{
    const float *rgb = colour->rgb;
    if (colour->random)
        return cJSON_CreateString("random");
    if (rgb[0] == rgb[1] && rgb[1] == rgb[2] && (rgb[0] == 0 || rgb[0] == 1))
        return cJSON_CreateString(rgb[0] == 0 ? "black" : "white");
    /* The fewest digits that read back as the same floats; nine always do. */
    char text[VALUE_BYTES];
    for (int digits = 6; digits <= 9; digits++) {
        struct option_colour back;
        snprintf(text, sizeof text, "%.*g,%.*g,%.*g", digits, rgb[0], digits, rgb[1], digits,
                 rgb[2]);
        if (parse_colour(text, &back) && back.rgb[0] == rgb[0] && back.rgb[1] == rgb[1] &&
            back.rgb[2] == rgb[2])
            break;
    }
    return cJSON_CreateString(text);
}

cJSON *option_to_json(const struct option_spec *spec, const void *values)
{
    const void *field = (const char *)values + spec->offset;
    if (spec->is_idle && spec->is_idle(spec->owner, values))
        return cJSON_CreateNull();
    if (spec->type == OPTION_FLAG)
        return cJSON_CreateBool(*(const bool *)field);
    if (spec->type == OPTION_CHOICE)
        return choice_to_json(spec->choices, *(const int *)field);
    if (spec->type == OPTION_COLOUR)
        return colour_to_json(field);
    if (spec->type == OPTION_SET)
        return set_to_json(spec->choices, *(const unsigned *)field);
    if (spec->type == OPTION_TEXT || spec->type == OPTION_PATH) /* Null would be the preset. */
        return *(const char *)field || spec->preset ? cJSON_CreateString(field)
                                                    : cJSON_CreateNull();
    double number =
        spec->type == OPTION_INT ? (double)*(const int64_t *)field : *(const double *)field;
    return !spec->preset && number == spec->unset ? cJSON_CreateNull() : cJSON_CreateNumber(number);
}

cJSON *option_describe(const struct option_spec *spec)
{
    static const char *const types[] = {
        [OPTION_FLAG] = "flag",         [OPTION_INT] = "integer",   [OPTION_NUMBER] = "number",
        [OPTION_DURATION] = "duration", [OPTION_CHOICE] = "choice", [OPTION_COLOUR] = "colour",
        [OPTION_SET] = "set",           [OPTION_TEXT] = "text",     [OPTION_PATH] = "path",
    };
    cJSON *json = cJSON_CreateObject();
    return json_finish(json, json_put_text(json, "name", spec->name) &&
                                 json_put_text(json, "type", types[spec->type]) &&
                                 json_put_number(json, "min", is_numeric(spec) ? spec->min : NAN) &&
                                 json_put_number(json, "max", is_numeric(spec) ? spec->max : NAN) &&
                                 json_put_text(json, "choices", spec->choices) &&
                                 json_put_text(json, "default", spec->preset) &&
                                 json_put_text(json, "help", spec->help));
}
