/* A job's log: its newest lines, numbered from 0 so that a reader can tell what it missed.
 * Threads: the caller's lock guards it. A zeroed transcript is empty. */
#pragma once

#include "runtime/job_kind.h"

enum { TRANSCRIPT_MAX_LINES = 1000, TRANSCRIPT_MAX_TEXT_BYTES = 1000 };

struct transcript_line {
    struct transcript_line *next;
    double time; /* Seconds since 1970. */
    enum log_level level;
    char text[];
};

struct transcript {
    struct transcript_line *oldest, *newest;
    uint64_t first; /* The oldest line's number. */
    uint64_t end;   /* The next line's. */
};

/* Seconds since 1970, in whole milliseconds. */
double time_now(void);

/* Without memory, the line is lost and the result is false. */
bool transcript_add(struct transcript *transcript, double time, enum log_level level,
                    const char *text);

/* Copies the lines from number `from` on into an empty transcript. False without memory. */
MUST_CHECK bool transcript_copy(struct transcript *to, const struct transcript *transcript,
                                uint64_t from);
void transcript_clear(struct transcript *transcript); /* The numbering goes on. */

/* An array of {time, level, text} from line `from` on; a warning stands for those that are gone.
 * NULL without memory. */
cJSON *transcript_to_json(const struct transcript *transcript, uint64_t from);
