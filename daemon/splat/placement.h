/* Where a model's file stands in its scene, as report.json and options say it. Threads: any. */
#pragma once

#include "proto/options.h"
#include "splat/export/arrange.h"

MUST_CHECK bool placement_report(const struct placement *p, cJSON *report); /* Or no memory. */

/* The report.json in a folder; NULL if there is none that can be read. */
cJSON *report_of_folder(const char *folder);

/* Accepts NULL, and a report that gives none. */
MUST_CHECK bool placement_of_report(const cJSON *report, struct placement *p, struct error *err);

/* The rotation and then the offset, with commas between. An empty text leaves a model unchanged. */
void placement_print(const struct placement *p, char text[OPTION_TEXT_BYTES]);
MUST_CHECK bool placement_parse(const char *text, struct placement *p, struct error *err);
