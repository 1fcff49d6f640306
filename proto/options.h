/* A job kind's options: one row drives validation, --help and docs.
 * In JSON an option's key is its name with '_' for '-': --max-gaussians is "max_gaussians". */
#pragma once

#include <cjson/cJSON.h>
#include <limits.h>

#include "base/error.h"

enum option_type {
    OPTION_FLAG,     /* bool */
    OPTION_INT,      /* int64_t */
    OPTION_NUMBER,   /* double */
    OPTION_DURATION, /* double, in seconds; as text also 90s, 5m, 1.5h, 1h30m */
    OPTION_CHOICE,   /* int: the position in `choices` */
    OPTION_COLOUR,   /* struct option_colour: black, white, random, or R,G,B from 0 to 1 */
    OPTION_SET,      /* unsigned: a bit for each of `choices` in a list such as ply,spz */
    OPTION_TEXT,     /* char[OPTION_TEXT_BYTES]; empty if unset */
    OPTION_PATH,     /* char[PATH_MAX]; empty if unset. A client finds it as it does the input. */
};

enum { OPTION_TEXT_BYTES = 256 };

struct option_colour {
    bool random;
    float rgb[3];
};

static inline bool option_colour_is_white(const struct option_colour *colour)
{
    return !colour->random && colour->rgb[0] == 1 && colour->rgb[1] == 1 && colour->rgb[2] == 1;
}

struct option_spec {
    const char *name;
    enum option_type type;
    size_t offset;       /* Into the kind's struct of options. */
    double min, max;     /* Inclusive; for integers, numbers and durations. */
    const char *choices; /* "shard|replicate" */
    const char *preset;  /* The default, as text. NULL leaves `unset`, for the kind to choose. */
    double unset;        /* May lie outside the range; integers, numbers and durations only. */
    const char *help;
    bool rare; /* Left out of short help. */

    /* Optional, for OPTION_TEXT: refuses what the option cannot mean, with ERR_USAGE. */
    bool (*check)(const char *text, struct error *err);

    /* Optional, for a plugin's: whether the job makes no use of the option's owner. It is then
     * written as null, so that the job does not need that plugin. */
    bool (*is_idle)(const void *owner, const void *values);
    const void *owner;
};

struct option_table {
    const struct option_spec *specs;
    size_t count;
    size_t struct_bytes;

    /* Optional. Refuses options that contradict one another, with ERR_USAGE. */
    bool (*check)(const void *values, struct error *err);
};

/* Fills `values` from the defaults, then from `json` (an object, or NULL). A value is its JSON
 * type or the text that a user would type; null means the default. An unknown key is ERR_USAGE,
 * unless its value is null, and suggests the nearest name. */
MUST_CHECK bool options_from_json(const struct option_table *table, const cJSON *json, void *values,
                                  struct error *err);

/* Every option by key, unset ones as null; options_from_json reads it back. NULL without memory. */
cJSON *options_to_json(const struct option_table *table, const void *values);

/* Its name, type, range, choices, default and help, for a client. NULL without memory. */
cJSON *option_describe(const struct option_spec *spec);

/* By flag name or JSON key; NULL if there is none. */
const struct option_spec *options_find(const struct option_table *table, const char *name);

/* The flag name nearest to a mistyped one; NULL if none is near. */
const char *options_suggest(const struct option_table *table, const char *name);

/* Stores one option in `values`, from the text that a user typed. */
MUST_CHECK bool option_parse(const struct option_spec *spec, const char *text, void *values,
                             struct error *err);

enum { OPTION_KEY_BYTES = 64 };

/* Writes the option's JSON key, and returns `key`. */
const char *option_key(const struct option_spec *spec, char key[OPTION_KEY_BYTES]);
