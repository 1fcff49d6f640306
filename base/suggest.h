/* Finds the name that a user most likely meant:
 *     struct suggestion nearest = {.typed = word};
 *     for each name: suggestion_offer(&nearest, name);
 *     if (nearest.name) ...
 * Case, and the choice between '-' and '_', do not count. */
#pragma once

#include "base/error.h"

struct suggestion {
    const char *typed;
    const char *name; /* Borrowed from an offer; NULL while none is close enough. */
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *name);

/* Sets ERR_USAGE to "unknown WHAT 'typed'", with the suggestion if there is one. */
void suggestion_format(const struct suggestion *suggestion, const char *what, struct error *err);

/* The same, yielding false like error_set. */
#define suggestion_refuse(...) (suggestion_format(__VA_ARGS__), error_false())
