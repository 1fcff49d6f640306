#include "base/suggest.h"

#include <ctype.h>
#include <string.h>

enum { MAX_NAME = 48, MIN_FRAGMENT = 3 };

static bool fold(char folded[MAX_NAME], const char *name)
{
    size_t length = strlen(name);
    if (length >= MAX_NAME)
        return false;
    for (size_t i = 0; i <= length; i++)
        folded[i] = (char)(name[i] == '_' ? '-' : tolower((unsigned char)name[i]));
    return true;
}

/* Insertions, deletions, substitutions and swaps of neighbours. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    size_t cost[MAX_NAME][MAX_NAME] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    char typed[MAX_NAME], offered[MAX_NAME];
    if (!fold(typed, suggestion->typed) || !fold(offered, name))
        return;
    size_t distance = edit_distance(typed, offered);
    bool is_typo = 3 * distance <= MAX(strlen(typed), strlen(offered));
    bool is_fragment = strlen(typed) >= MIN_FRAGMENT && strstr(offered, typed);
    if ((is_typo || is_fragment) && (!suggestion->name || distance < suggestion->distance)) {
        suggestion->name = name;
        suggestion->distance = distance;
    }
}

void suggestion_format(const struct suggestion *suggestion, const char *what, struct error *err)
{
    if (suggestion->name)
        error_format(err, ERR_USAGE, "unknown %s '%s'; did you mean '%s'?", what, suggestion->typed,
                     suggestion->name);
    else
        error_format(err, ERR_USAGE, "unknown %s '%s'", what, suggestion->typed);
}
