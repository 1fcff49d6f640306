/* The daemon's replies as CSV on stdout, one record a line. */
#pragma once

#include <cjson/cJSON.h>

/* Each job's own fields, then the numbers of its report, then its options. */
void csv_print_jobs(const cJSON *reply);
void csv_print_history(const cJSON *reply);
