#include "runtime/job_kind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const struct job_kind *job_kind_find(const struct job_kind *const *kinds, const char *name)
{
    while (*kinds && strcmp((*kinds)->name, name) != 0)
        kinds++;
    return *kinds;
}

void job_stop_ops(const struct job_devices *devices)
{
    struct error cancelled;
    if (!devices->scope)
        return;
    scope_cancel(devices->scope);
    bool ended_well = scope_wait(devices->scope, &cancelled);
    (void)ended_well;
}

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

void job_show_activity(const struct job_host *host, const char *activity, double fraction)
{
    if (host->show_activity)
        host->show_activity(host->log_context, activity, fraction);
}

static bool is_file_or_folder(const struct stat *status)
{
    return S_ISREG(status->st_mode) || S_ISDIR(status->st_mode);
}

bool job_open_input(const struct job_host *host, const char *path, int *fd, struct error *err)
{
    if (host->open_input)
        return host->open_input(host->log_context, path, fd, err);
    struct stat status;
    if (stat(path, &status) == 0 && !is_file_or_folder(&status)) /* Opening a device may act. */
        return error_set(err, ERR_INPUT, "it is not a regular file");
    *fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd < 0)
        return error_set(err, errno == ENOENT || errno == ENOTDIR ? ERR_NOT_FOUND : ERR_IO, "%s",
                         strerror(errno));
    if (fstat(*fd, &status) == 0 && is_file_or_folder(&status))
        return true;
    close(*fd);
    return error_set(err, ERR_INPUT, "it is not a regular file");
}
