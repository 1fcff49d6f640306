#include "client/ctl/view/browser.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/loopback.h"
#include "client/ctl/child.h"

enum { PATIENCE_SECONDS = 120 }; /* A browser may first ask which profile to use. */
enum { SILENCE_MS = 1000 };      /* Browsers open connections that they never use. */

static bool hear(int fd)
{
    char request[4096];
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, SILENCE_MS) > 0 &&
           read(fd, request, sizeof request) > 0;
}

/* Every request gets the same answer, so none is parsed. */
static bool redirect(int fd, const char *url)
{
    struct error ignored;
    if (!loopback_check_peer(fd, &ignored) || !hear(fd) ||
        dprintf(fd, "HTTP/1.0 303 See Other\r\nLocation: %s\r\nContent-Length: 0\r\n\r\n", url) < 0)
        return false;
    shutdown(fd, SHUT_WR);
    while (hear(fd)) /* To close with bytes unread would reset the connection. */
        continue;
    return true;
}

/* In a child, which outlives the command. It must keep no pipe or private daemon alive. */
static _Noreturn void serve_once(int listening_fd, const char *url)
{
    sigset_t none;
    sigemptyset(&none);
    setsid();
    dup2(listening_fd, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(PATIENCE_SECONDS);
    for (bool is_done = false; !is_done;) {
        poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1);
        int fd = accept(STDIN_FILENO, NULL, NULL);
        if (fd >= 0) {
            is_done = redirect(fd, url);
            close(fd);
        }
    }
    _exit(EXIT_SUCCESS);
}

static bool start_browser(const char *program, int port)
{
    char address[32];
    pid_t pid;
    snprintf(address, sizeof address, "http://127.0.0.1:%d/", port);
    return program && program[0] &&
           child_start_detached(&pid, (const char *[]){program, address, NULL}, STDERR_FILENO) == 0;
}

void browser_open(const char *url)
{
    struct error ignored;
    int port = 0, fd;
    if (!loopback_listen(&port, &fd, &ignored))
        return;
    if ((start_browser(getenv("BROWSER"), port) || start_browser("xdg-open", port)) && fork() == 0)
        serve_once(fd, url);
    close(fd);
}
