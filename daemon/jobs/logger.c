#include "jobs/logger.h"

#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/folders.h"
#include "base/text.h"
#include "runtime/thread.h"

enum { BUFFER_BYTES = 64 << 10, LINE_BYTES = PATH_MAX + 1024, NOTICE_BYTES = 64 };

struct logger {
    int fd;
    bool is_journal;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t wanted;
    bool closing;
    size_t dropped_lines;
    size_t pending_bytes;
    char pending[BUFFER_BYTES];
    char writing[BUFFER_BYTES + NOTICE_BYTES]; /* The thread's own. */
};

const char *log_level_name(enum log_level level)
{
    return level == LOG_ERROR ? "error" : level == LOG_WARNING ? "warning" : "info";
}

/* systemd names the stream that it connected, by its device and inode. */
static bool is_journal(int fd)
{
    char ours[64];
    struct stat info;
    const char *named = getenv("JOURNAL_STREAM");
    if (!named || fstat(fd, &info) != 0)
        return false;
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    return strcmp(named, ours) == 0;
}

/* The journal keeps the time itself, and reads the level from a syslog prefix. */
static size_t write_prefix(const struct logger *logger, enum log_level level, char *line)
{
    static const int priorities[] = {[LOG_INFO] = 6, [LOG_WARNING] = 4, [LOG_ERROR] = 3};
    if (logger->is_journal)
        return (size_t)snprintf(line, LINE_BYTES, "<%d>", priorities[level]);
    time_t now = time(NULL);
    struct tm utc;
    size_t bytes = strftime(line, LINE_BYTES, "%Y-%m-%dT%H:%M:%SZ ", gmtime_r(&now, &utc));
    return bytes +
           (size_t)snprintf(line + bytes, LINE_BYTES - bytes, "%s: ", log_level_name(level));
}

static void *logger_run(void *argument)
{
    struct logger *logger = argument;
    for (bool closing = false; !closing;) {
        pthread_mutex_lock(&logger->mutex);
        while (!logger->pending_bytes && !logger->closing)
            pthread_cond_wait(&logger->wanted, &logger->mutex);
        size_t bytes = logger->pending_bytes;
        memcpy(logger->writing, logger->pending, bytes);
        if (logger->dropped_lines)
            bytes += (size_t)snprintf(logger->writing + bytes, NOTICE_BYTES,
                                      "(%zu lines were dropped)\n", logger->dropped_lines);
        logger->pending_bytes = logger->dropped_lines = 0;
        closing = logger->closing;
        pthread_mutex_unlock(&logger->mutex);
        bool written = file_write_all(logger->fd, logger->writing, bytes);
        (void)written; /* There is nowhere left to say so. */
    }
    return NULL;
}

static void logger_free(struct logger *logger)
{
    pthread_cond_destroy(&logger->wanted);
    pthread_mutex_destroy(&logger->mutex);
    free(logger);
}

bool logger_open(int fd, struct logger **out, struct error *err)
{
    struct logger *logger = calloc(1, sizeof *logger);
    if (!logger)
        return error_set(err, ERR_MEMORY, "no memory for the log");
    logger->fd = fd;
    logger->is_journal = is_journal(fd);
    pthread_mutex_init(&logger->mutex, NULL);
    pthread_cond_init(&logger->wanted, NULL);
    if (!thread_start(&logger->thread, "log", logger_run, logger, err)) {
        logger_free(logger);
        return false;
    }
    *out = logger;
    return true;
}

void logger_close(struct logger *logger)
{
    if (!logger)
        return;
    pthread_mutex_lock(&logger->mutex);
    logger->closing = true;
    pthread_cond_signal(&logger->wanted);
    pthread_mutex_unlock(&logger->mutex);
    pthread_join(logger->thread, NULL);
    logger_free(logger);
}

void logger_print(struct logger *logger, enum log_level level, const char *format, ...)
{
    if (!logger)
        return;
    char line[LINE_BYTES];
    size_t bytes = write_prefix(logger, level, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + bytes, sizeof line - bytes, format, arguments);
    va_end(arguments);
    bytes = strlen(text_make_printable(line));
    line[bytes++] = '\n';

    pthread_mutex_lock(&logger->mutex);
    if (logger->pending_bytes + bytes <= BUFFER_BYTES) {
        memcpy(logger->pending + logger->pending_bytes, line, bytes);
        logger->pending_bytes += bytes;
        pthread_cond_signal(&logger->wanted);
    } else {
        logger->dropped_lines++;
    }
    pthread_mutex_unlock(&logger->mutex);
}
