#include "runtime/job_kind.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void job_log(const struct job_host *host, enum log_level level, const char *format, ...)
{
    if (!host->log)
        return;
    char *line;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    host->log(host->log_context, level, length < 0 ? "a log line was lost: no memory" : line);
    if (length >= 0)
        free(line);
}
