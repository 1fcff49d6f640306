/* The daemon's replies, laid out for people, on stdout. */
#pragma once

#include <cjson/cJSON.h>

void show_job(const cJSON *job);
void show_state(const cJSON *job);
void show_job_list(const cJSON *reply);
void show_devices(const cJSON *reply);
void show_log(const cJSON *reply);
void show_log_line(const cJSON *line);

/* One path a line, with its size. */
void show_files(const char *folder, const cJSON *files);

/* What `train` ends with. `report` may be NULL. */
void show_summary(const cJSON *job, const cJSON *report, double total_seconds);
