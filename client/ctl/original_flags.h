/* The spellings of the original trainer's train.py; docs/switching.md maps them all. */
#pragma once

#include "base/error.h"

enum original_meaning {
    ORIGINAL_SCENE,
    ORIGINAL_OUTPUT,
    ORIGINAL_OPTION,  /* A training option of ours. */
    ORIGINAL_IGNORED, /* It has no bearing on the model. */
    ORIGINAL_REFUSED,
};

enum original_values { VALUES_NONE, VALUES_ONE, VALUES_NUMBERS };

struct original_flag {
    const char *name, *letter; /* With their dashes; the letter may be NULL. */
    enum original_meaning meaning;
    enum original_values values;
    const char *option, *value; /* Ours, and what it is set to if the flag takes no value. */
    const char *harmless;       /* A value with which a refused flag is ignored. */
    const char *why;            /* It is ignored or refused. */
};

/* NULL if the word is none of them. Flags that differ from ours only by '_' are not listed. */
const struct original_flag *original_flag_find(const char *word);

struct cJSON;

/* Turns `iterations` and `random_background` into our own options. A new job whose options came
 * from one of the original's command lines also gets what that would do unasked. */
MUST_CHECK bool original_options_settle(struct cJSON *options, bool job_exists, struct error *err);
