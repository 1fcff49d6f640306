/* How the ranks divide one view: spans of rows with equal shares of the work. Every rank derives
 * the same division from the same tallies, and it depends on no clock and no earlier step. */
#pragma once

#include "splat/crew.h"

struct rows {
    int top, end;
};

static inline int rows_count(struct rows rows) { return MAX(rows.end - rows.top, 0); }

struct division {
    unsigned bands, band_shift;
    struct rows spans[MAX_RANKS];                  /* Some may be empty. */
    uint32_t sent[MAX_RANKS], received[MAX_RANKS]; /* One rank's records, by peer. */
};

/* Chooses the bands for an image. */
void division_begin(struct division *d, int height);

/* `tallies` is [ranks][bands + 1]. */
void division_settle(struct division *d, const struct band_tally *tallies, unsigned ranks,
                     unsigned self, int width, int height);
