/* The far end of --host ssh://: copies between stdin and stdout and the daemon's socket. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/folders.h"
#include "base/sockets.h"
#include "client/ctl/session.h"

static void copy(int from, int to)
{
    char buffer[64 << 10];
    ssize_t bytes;
    while ((bytes = read(from, buffer, sizeof buffer)) > 0 &&
           file_write_all(to, buffer, (size_t)bytes))
        continue;
}

/* The process ends when the daemon has no more to say, even if this still reads. */
static void *copy_requests(void *argument)
{
    int fd = (int)(intptr_t)argument;
    copy(STDIN_FILENO, fd);
    shutdown(fd, SHUT_WR);
    return NULL;
}

enum exit_code run_relay(const struct arguments *args)
{
    const char *named = args->given[FLAG_SOCKET];
    char path[PATH_MAX];
    struct error err;
    pthread_t thread;
    if (args->given[FLAG_HOST])
        return report_failure(&(struct error){ERR_USAGE, "relay does not take --host"});
    if (!(named ? path_absolute(path, named, &err) : gtrain_default_socket(path, &err)))
        return report_failure(&err);
    signal(SIGPIPE, SIG_IGN);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int cause = fd < 0 ? errno : unix_socket_connect(fd, path);
    if (!cause)
        cause = pthread_create(&thread, NULL, copy_requests, (void *)(intptr_t)fd);
    if (cause) {
        error_format(&err, ERR_IO, "cannot reach a daemon at %s: %s", path, strerror(cause));
        report_failure(&err);
        return EXIT_NO_DAEMON;
    }
    pthread_detach(thread);
    copy(fd, STDOUT_FILENO);
    return EXIT_DONE;
}
