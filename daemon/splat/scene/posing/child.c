#include "splat/scene/posing/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "splat/scene/capture.h"

enum { CANCEL_CHECK_MS = 50, MAX_VARIABLES = 1024 };

/* The guard leads the child's process group, and reads a pipe that only we hold open. Unlike
 * PR_SET_PDEATHSIG, that also reaches the children of a wrapper script. */
static const char *const guard_arguments[] = {"/bin/sh", "-c", "read _; kill -s KILL 0", NULL};

/* Returns an errno value. A stream of -1 is /dev/null, and a group of 0 a new one. */
static int spawn(pid_t *pid, const char *const *arguments, const int streams[3], pid_t group)
{
    const char *variables[MAX_VARIABLES] = {"QT_QPA_PLATFORM=offscreen", "AV_LOG_FORCE_NOCOLOR=1"};
    for (size_t i = 0; environ[i] && i + 3 < MAX_VARIABLES; i++)
        variables[i + 2] = environ[i];
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setpgroup(&attributes, group);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    int code = 0;
    for (int fd = 0; fd < 3 && !code; fd++)
        code = streams[fd] < 0
                   ? posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0)
                   : posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    if (!code)
        code = posix_spawn_file_actions_addclosefrom_np(&actions, 3);
    if (!code)
        code = posix_spawnp(pid, arguments[0], &actions, &attributes, (char *const *)arguments,
                            (char *const *)variables);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static void shut(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void reap(pid_t *pid)
{
    while (*pid > 0 && waitpid(*pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    *pid = 0;
}

static void end(struct child *c)
{
    if (c->guard > 0)
        kill(-c->guard, SIGKILL);
    if (c->pid > 0) /* It may have left the group. */
        kill(c->pid, SIGKILL);
    reap(&c->pid);
    reap(&c->guard);
    shut(&c->lifeline);
    shut(&c->data);
    shut(&c->messages);
}

bool child_start(struct child *c, const char *const *arguments, struct error *err)
{
    int life[2] = {-1, -1}, data[2] = {-1, -1}, text[2] = {-1, -1}, code = 0;
    c->name = arguments[0];
    c->guard = c->pid = 0;
    c->line_bytes = 0;
    c->last_line[0] = '\0';
    if (pipe2(life, O_CLOEXEC) || pipe2(text, O_CLOEXEC) ||
        (c->yields_data && pipe2(data, O_CLOEXEC)))
        code = errno;
    if (!code)
        code = spawn(&c->guard, guard_arguments, (int[]){life[0], -1, -1}, 0);
    int streams[] = {c->input ? c->input : -1, c->yields_data ? data[1] : text[1], text[1]};
    if (!code)
        code = spawn(&c->pid, arguments, streams, c->guard);
    shut(&life[0]);
    shut(&data[1]);
    shut(&text[1]);
    c->lifeline = life[1];
    c->data = data[0];
    c->messages = text[0];
    if (!code)
        return true;
    end(c);
    if (code == ENOENT)
        return error_set(err, ERR_NOT_FOUND,
                         "this input needs the program %s, which is not on the daemon's PATH; "
                         "install it (on Debian or Ubuntu: apt install %s)",
                         c->name, c->package);
    return error_set(err, ERR_IO, "cannot run %s: %s", c->name, strerror(code));
}

static void end_line(struct child *c)
{
    c->line[c->line_bytes] = '\0';
    c->line_bytes = 0;
    if (!c->line[strspn(c->line, " =-")])
        return;
    memcpy(c->last_line, c->line, sizeof c->line);
    if (c->on_line)
        c->on_line(c->context, c->line);
}

static void read_messages(struct child *c)
{
    char text[4096];
    ssize_t bytes = read(c->messages, text, sizeof text);
    for (ssize_t i = 0; i < bytes; i++) {
        if (text[i] == '\n' || text[i] == '\r')
            end_line(c);
        else if (c->line_bytes + 1 < sizeof c->line)
            c->line[c->line_bytes++] = text[i];
    }
    if (bytes <= 0) {
        end_line(c);
        shut(&c->messages);
    }
}

/* Passes on messages for a short while, and says whether there is data or its end. */
static bool attend(struct child *c, int milliseconds)
{
    struct pollfd fds[] = {{.fd = c->messages, .events = POLLIN},
                           {.fd = c->data, .events = POLLIN}};
    poll(fds, COUNT_OF(fds), milliseconds);
    if (fds[0].revents)
        read_messages(c);
    return fds[1].revents != 0;
}

bool child_read(struct child *c, void *out, size_t bytes, size_t *got, struct error *err)
{
    for (*got = 0; *got < bytes && c->data >= 0;) {
        if (!loading_may_continue(c->host, err))
            return false;
        if (!attend(c, CANCEL_CHECK_MS))
            continue;
        ssize_t count = read(c->data, (char *)out + *got, bytes - *got);
        if (count > 0)
            *got += (size_t)count;
        else
            shut(&c->data);
    }
    return true;
}

bool child_finish(struct child *c, bool ok, struct error *err)
{
    int status = 0;
    shut(&c->data);
    while (ok && (ok = loading_may_continue(c->host, err))) {
        attend(c, c->messages >= 0 ? CANCEL_CHECK_MS : 1);
        if (waitpid(c->pid, &status, WNOHANG) == 0)
            continue;
        c->pid = 0;
        kill(-c->guard, SIGKILL); /* What it left behind would keep the pipe open. */
        while (c->messages >= 0 && (ok = loading_may_continue(c->host, err)))
            attend(c, CANCEL_CHECK_MS);
        break;
    }
    end(c);
    if (ok && WIFSIGNALED(status))
        return error_set(
            err, ERR_IO, "%s was ended by signal %d%s, after: %s", c->name, WTERMSIG(status),
            WTERMSIG(status) == SIGKILL ? ", perhaps for lack of memory" : "", c->last_line);
    return ok && (status == 0 || error_set(err, ERR_INPUT, "%s failed: %s", c->name, c->last_line));
}

bool child_run(struct child *c, const char *const *arguments, struct error *err)
{
    return child_start(c, arguments, err) && child_finish(c, true, err);
}
