#include "client/ctl/private_daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/sockets.h"
#include "client/ctl/daemon_command.h"
#include "client/ctl/print.h"
#include "runtime/launch.h"

enum { QUIET_MS = 3000 };
enum { STOP_DEADLINE_MS = 70000 }; /* Beyond the time that it gives a last checkpoint. */

#define REFUSAL "error: "

/* What a start needs only until the client has connected. */
struct launch {
    char socket[PATH_MAX];
    char socket_folder[PATH_MAX]; /* Empty unless it is a temporary one. */
    int state_lock_fd;
};

/* The daemon inherits this lock. After a kill -9 of its client it needs a moment to stop, and a
 * new command waits that out here. */
static bool lock_state(struct launch *launch, const char *state_dir, struct error *err)
{
    int fd = launch->state_lock_fd = open(state_dir, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return error_set(err, ERR_IO, "cannot open %s: %s", state_dir, strerror(errno));
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        print_line(stderr, "waiting for an earlier daemon in %s to stop", state_dir);
        flock(fd, LOCK_EX);
    }
    return true;
}

/* FAT, SMB and the Windows drives of WSL cannot hold a socket. */
static bool can_hold_socket(const char *folder)
{
    char probe[PATH_MAX];
    struct error ignored;
    if (!path_format(probe, &ignored, "%s/probe.sock", folder))
        return false;
    unlink(probe);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool bound = unix_socket_bind(fd, probe) == 0;
    close(fd);
    unlink(probe);
    return bound;
}

static bool place_socket(struct launch *launch, const char *state_dir, struct error *err)
{
    if (can_hold_socket(state_dir))
        return path_format(launch->socket, err, "%s/gtrain.sock", state_dir);
    return folder_make_temporary(launch->socket_folder, err) &&
           path_format(launch->socket, err, "%s/gtrain.sock", launch->socket_folder);
}

bool private_daemon_join_launch(struct arguments *args, struct error *err)
{
    struct launch_place place = launch_place_of_process();
    const char *command = args->command->name;
    if (place.size == 1 || launch_variable_is("off") || args->given[FLAG_SCENE_ONLY] ||
        (strcmp(command, "train") != 0 && strcmp(command, "demo") != 0))
        return true;
    if (args->given[FLAG_HOST] || args->given[FLAG_SOCKET])
        return error_set(err, ERR_USAGE,
                         "the ranks of mpirun or srun train one job on daemons of their own, so "
                         "--socket and --host do not apply; " LAUNCH_VARIABLE
                         "=off keeps them apart");
    setenv(LAUNCH_VARIABLE, "on", true);
    args->given[FLAG_PRIVATE] = "";
    if (place.rank == 0)
        return true;
    struct daemon_command daemon;
    daemon_command_init(&daemon, args);
    execvp(daemon.program, (char *const *)daemon.argv);
    return error_set(err, ERR_IO, "cannot run %s: %s", daemon.program, strerror(errno));
}

/* It answers on the private descriptor, since a plugin may print to stdout as it loads. */
bool private_daemon_list_kinds(const struct arguments *args, cJSON **catalogue, struct error *err)
{
    struct daemon_command command;
    char *said = NULL;
    int ends[2], status = 0;
    pid_t pid;
    if (pipe(ends) != 0)
        return error_set(err, ERR_IO, "cannot make a pipe: %s", strerror(errno));
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    daemon_command_init(&command, args);
    daemon_command_add(&command, "--list-kinds");
    bool ok = daemon_command_spawn(&command, ends[1], &pid, err);
    close(ends[1]);
    FILE *answer = fdopen(ends[0], "r");
    bool has_line = answer && getline(&said, &(size_t){0}, answer) > 0;
    (void)(answer ? fclose(answer) : close(ends[0]));
    if (ok)
        waitpid(pid, &status, 0);
    if (ok && has_line && strncmp(said, REFUSAL, strlen(REFUSAL)) == 0)
        ok = error_set(err, ERR_IO, "%.*s", (int)strcspn(said + strlen(REFUSAL), "\n"),
                       said + strlen(REFUSAL));
    ok = ok &&
         ((has_line && (*catalogue = cJSON_Parse(said))) || private_daemon_failed(status, err));
    free(said);
    return ok;
}

static bool start_process(struct private_daemon *daemon, const char *socket_path,
                          const struct arguments *args, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return error_set(err, ERR_IO, "cannot make a socket pair: %s", strerror(errno));
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    daemon->lifeline_fd = ends[0];
    struct daemon_command command;
    daemon_command_init(&command, args);
    daemon_command_add(&command, "--state-dir");
    daemon_command_add(&command, daemon->state_dir);
    daemon_command_add(&command, "--socket");
    daemon_command_add(&command, socket_path);
    bool ok = daemon_command_spawn(&command, ends[1], &daemon->pid, err);
    close(ends[1]);
    if (!ok) {
        close(ends[0]);
        daemon->pid = 0;
    }
    return ok;
}

static bool await_ready(struct private_daemon *daemon, struct error *err)
{
    static const char ready[] = "ready\n", refusal[] = REFUSAL;
    char said[1024] = "";
    size_t used = 0;
    while (strcmp(said, ready) != 0) {
        ssize_t got = read(daemon->lifeline_fd, said + used, sizeof said - 1 - used);
        if (got <= 0)
            break;
        used += (size_t)got;
    }
    if (strcmp(said, ready) == 0)
        return true;
    int status = private_daemon_stop(daemon);
    if (strncmp(said, refusal, strlen(refusal)) != 0)
        return private_daemon_failed(status, err);
    if (said[used - 1] == '\n')
        said[used - 1] = '\0';
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_USAGE)
        return error_set(err, ERR_USAGE, "%s", said + strlen(refusal));
    return error_set(err, ERR_IO, "the private daemon did not start: %s", said + strlen(refusal));
}

bool private_daemon_start(struct private_daemon *daemon, const struct arguments *args,
                          const char *folder, struct gtrain_client **client, struct error *err)
{
    struct launch launch = {.state_lock_fd = -1};
    bool ok = path_format(daemon->state_dir, err, "%s/.gtrain", folder) &&
              folder_make(daemon->state_dir, 0700, err) &&
              lock_state(&launch, daemon->state_dir, err) &&
              place_socket(&launch, daemon->state_dir, err) &&
              start_process(daemon, launch.socket, args, err) && await_ready(daemon, err) &&
              gtrain_open_unix(launch.socket, client, err);
    if (launch.state_lock_fd >= 0)
        close(launch.state_lock_fd);
    if (launch.socket_folder[0]) /* Now, so that not even kill -9 leaves it behind. */
        folder_remove(launch.socket_folder);
    if (!ok)
        private_daemon_stop(daemon);
    return ok;
}

int private_daemon_stop(struct private_daemon *daemon)
{
    if (!daemon->pid)
        return 0;
    /* With no events asked for, only the hang-up of the daemon's end wakes this. */
    struct pollfd lifeline = {.fd = daemon->lifeline_fd};
    shutdown(daemon->lifeline_fd, SHUT_WR);
    if (poll(&lifeline, 1, QUIET_MS) == 0)
        print_line(stderr, "waiting for the daemon to save a checkpoint, for up to a minute");
    if (poll(&lifeline, 1, STOP_DEADLINE_MS) == 0)
        kill(daemon->pid, SIGKILL);
    close(daemon->lifeline_fd);
    int status = 0;
    waitpid(daemon->pid, &status, 0);
    daemon->pid = 0;
    return status;
}

bool private_daemon_failed(int wait_status, struct error *err)
{
    if (!WIFSIGNALED(wait_status))
        return error_set(err, ERR_IO, "the private daemon stopped early, with exit code %d",
                         WEXITSTATUS(wait_status));
    int number = WTERMSIG(wait_status);
    return error_set(err, ERR_IO, "the private daemon died of signal %d (%s)%s", number,
                     strsignal(number),
                     number == SIGKILL ? "; the system may have run out of memory" : "");
}

bool private_daemon_results(const struct private_daemon *daemon, int64_t id, char path[PATH_MAX],
                            struct error *err)
{
    return path_format(path, err, "%s/jobs/%" PRId64 "/results", daemon->state_dir, id);
}
