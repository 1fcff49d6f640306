#include "splat/parallel/division.h"

#include "splat/kernels/share.h"

/* Spans start on whole cells of every target, so that blending skips the same fringes. */
enum { CELL_SHIFT = 2 };

/* Of sorting, blending and the loss, both ways, against one cell of 4 by 4 pixels in a box. */
#define RECORD_COST 45.0
#define PIXEL_COST 2.0

void division_begin(struct division *d, int height)
{
    for (d->band_shift = CELL_SHIFT; (height - 1) >> d->band_shift >= MAX_BANDS;)
        d->band_shift++;
    d->bands = ((unsigned)(height - 1) >> d->band_shift) + 1;
}

/* before[band] is the cost of the bands above it. */
static void add_up_costs(const struct division *d, const struct band_tally *tallies, unsigned ranks,
                         int width, double *before)
{
    uint32_t cells = 0;
    double rows = 1 << d->band_shift;
    before[0] = 0;
    for (unsigned band = 0; band < d->bands; band++) {
        double halves = 0; /* A record counts half where it starts, and half where it ends. */
        for (unsigned rank = 0; rank < ranks; rank++) {
            const struct band_tally *t = &tallies[rank * (d->bands + 1) + band];
            cells += t[0].cells;
            halves += (double)t[0].starts + t[1].ends;
        }
        before[band + 1] = before[band] + cells * rows / (1 << CELL_SHIFT) +
                           0.5 * RECORD_COST * halves + PIXEL_COST * width * rows;
    }
}

void division_settle(struct division *d, const struct band_tally *tallies, unsigned ranks,
                     unsigned self, int width, int height)
{
    double before[MAX_BANDS + 1];
    unsigned cuts[MAX_RANKS + 1] = {0};
    add_up_costs(d, tallies, ranks, width, before);
    for (unsigned rank = 1, band = 0; rank <= ranks; rank++) {
        double due = before[d->bands] * rank / ranks;
        while (band < d->bands && before[band] + before[band + 1] < 2 * due)
            band++;
        cuts[rank] = band;
    }
    const struct band_tally *own = tallies + (size_t)self * (d->bands + 1);
    for (unsigned peer = 0; peer < ranks; peer++) {
        const struct band_tally *theirs = tallies + (size_t)peer * (d->bands + 1);
        d->spans[peer] = (struct rows){MIN((int)(cuts[peer] << d->band_shift), height),
                                       MIN((int)(cuts[peer + 1] << d->band_shift), height)};
        d->sent[peer] =
            cuts[peer] < cuts[peer + 1] ? tallies_count(own, cuts[peer], cuts[peer + 1]) : 0;
        d->received[peer] =
            cuts[self] < cuts[self + 1] ? tallies_count(theirs, cuts[self], cuts[self + 1]) : 0;
    }
}
