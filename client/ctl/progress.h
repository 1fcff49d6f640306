/* Shows a job as it runs: a bar redrawn in place on a terminal, and a few plain lines elsewhere. */
#pragma once

#include <cjson/cJSON.h>
#include <stdio.h>

#include "base/common.h"

enum { PROGRESS_LINE_BYTES = 512 };

struct progress_style {
    bool unicode;
    bool colour;
};

struct progress {
    FILE *out;
    bool terminal;
    struct progress_style style;
    char bar[PROGRESS_LINE_BYTES]; /* What is on the screen; empty if nothing is. */
    char activity[64];             /* The last that a plain line named. */
    int activity_tenths;           /* Of that activity, at its last line. */
    double activity_at_seconds;
    int tenths_shown; /* Of the job, at the last plain line. */
    double shown_at_seconds;
};

void progress_open(struct progress *progress, FILE *out);
void progress_update(struct progress *progress, const cJSON *job);

/* Shows work that is not a job's, such as an upload. `text` is ASCII. */
void progress_update_task(struct progress *progress, const char *text, double fraction);

/* Prints a line of the job's log above the bar. */
void progress_log(struct progress *progress, const cJSON *line);

/* Erases the bar. */
void progress_close(struct progress *progress);

/* At most `columns` wide. As room runs out the bar shrinks, then the lesser figures go. */
void progress_compose_bar(const cJSON *job, int columns, struct progress_style style,
                          char line[PROGRESS_LINE_BYTES]);
