/* Reads an INI file of `key = value` lines, as editors save them. */
#pragma once

#include "base/error.h"

/* `key` is in lower case with '-' for '_'; `value` has lost its quotes and comment. */
typedef bool config_entry_function(void *context, const char *key, const char *value,
                                   struct error *err);

/* Stops at the first failure, and puts the file and the line before its text. */
MUST_CHECK bool config_file_read(const char *path, config_entry_function *on_entry, void *context,
                                 struct error *err);
