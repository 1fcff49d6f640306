/* The daemon's own log. A thread of its own writes it, so that a slow disk or an unread pipe holds
 * up neither the loop nor a job: lines that find no room are counted and dropped.
 * Threads: any. */
#pragma once

#include "runtime/job_kind.h"

struct logger;

/* Borrows `fd`. */
MUST_CHECK bool logger_open(int fd, struct logger **out, struct error *err);
void logger_close(struct logger *logger); /* Writes what is left. Accepts NULL. */

/* One line, whatever the text holds. A NULL logger discards it. */
void logger_print(struct logger *logger, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);

const char *log_level_name(enum log_level level);
