/* The only way that text from a user or a daemon reaches a terminal. Control characters, marks
 * that reorder text, and bytes that are not UTF-8 appear as escapes. */
#pragma once

#include <cjson/cJSON.h>
#include <stdio.h>

#include "base/common.h"

/* Escapes the whole formatted text, newlines too, then ends the line, in one write. */
void print_line(FILE *out, const char *format, ...) PRINTF_LIKE(2);

/* One line of valid JSON. A byte that is not UTF-8 becomes U+FFFD. */
void print_json(FILE *out, const cJSON *json);

/* On stdout: {"jobs": results} if the command named `several`, or else the one, if there is one. */
void print_json_results(const cJSON *results, bool several);
