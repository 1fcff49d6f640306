#include "supervisor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

bool supervisor_take_sockets(struct passed_sockets *passed, struct error *err)
{
    *passed = (struct passed_sockets){0};
    int count = sd_listen_fds(0); /* A restart needs the variables again. */
    if (count < 0)
        return error_set(err, ERR_IO, "cannot take systemd's sockets: %s", strerror(-count));
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + count; fd++) {
        int *place = sd_is_socket(fd, AF_UNIX, SOCK_STREAM, 1) > 0             ? &passed->unix_fd
                     : sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, 1, 0) > 0 ? &passed->tcp_fd
                                                                               : NULL;
        if (!place || *place)
            return error_set(err, ERR_USAGE,
                             "systemd may pass one Unix and one TCP socket, both by ListenStream "
                             "with Accept=no");
        *place = fd;
    }
    return true;
}

bool supervisor_is_present(const struct passed_sockets *passed)
{
    return passed->unix_fd || passed->tcp_fd || getenv("NOTIFY_SOCKET");
}

/* Only a new process gets a hung device back, and silence makes systemd start one. */
static void on_watchdog(uv_timer_t *timer)
{
    struct supervisor *supervisor = timer->data;
    struct queue_health health = queue_health(supervisor->queue);
    supervisor_report(supervisor, &health);
    if (!health.is_stuck)
        sd_notify(0, "WATCHDOG=1");
}

void supervisor_open(struct supervisor *supervisor, uv_loop_t *loop, struct queue *queue)
{
    uint64_t microseconds;
    struct queue_health health = queue_health(queue);
    supervisor->queue = queue;
    sd_notify(0, "READY=1");
    supervisor_report(supervisor, &health);
    if (sd_watchdog_enabled(0, &microseconds) <= 0)
        return;
    uv_timer_init(loop, &supervisor->watchdog);
    supervisor->watchdog.data = supervisor;
    uv_timer_start(&supervisor->watchdog, on_watchdog, 0, MAX(microseconds / 2000, 1));
}

void supervisor_report(struct supervisor *supervisor, const struct queue_health *health)
{
    char status[sizeof supervisor->status];
    snprintf(status, sizeof status, "STATUS=%zu running, %zu queued, %zu paused%s%s%s",
             health->running, health->queued, health->paused,
             health->is_stuck ? "; a step is stuck" : "", health->held ? "; jobs wait for " : "",
             health->held ? health->held : "");
    if (strcmp(status, supervisor->status) != 0)
        sd_notify(0, status);
    memcpy(supervisor->status, status, sizeof status);
}

void supervisor_close(struct supervisor *supervisor, bool restarting)
{
    sd_notify(0, restarting ? "RELOADING=1\nWATCHDOG=1\nSTATUS=restarting after a GPU's fault"
                            : "STOPPING=1\nSTATUS=saving checkpoints");
    if (supervisor->watchdog.data)
        uv_close((uv_handle_t *)&supervisor->watchdog, NULL);
}

void supervisor_restart(char **argv, const struct passed_sockets *passed, struct error *err)
{
    /* By its name, an upgrade may have replaced it; by /proc/self/exe, ps would call it "exe". */
    char program[PATH_MAX] = "";
    if (passed->unix_fd)
        fcntl(passed->unix_fd, F_SETFD, 0);
    if (passed->tcp_fd)
        fcntl(passed->tcp_fd, F_SETFD, 0);
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        execv(program, argv);
    execv("/proc/self/exe", argv);
    error_format(err, ERR_IO, "cannot restart: %s", strerror(errno));
}
