#include "client/ctl/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

static sigset_t stopping_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, numbers[i]);
    }
    return set;
}

void interrupt_defer(void)
{
    sigset_t set = stopping_signals();
    sigprocmask(SIG_BLOCK, &set, NULL);
}

bool interrupt_open(int *fd, struct error *err)
{
    sigset_t set = stopping_signals();
    *fd = signalfd(-1, &set, SFD_CLOEXEC);
    return *fd >= 0 || error_set(err, ERR_IO, "cannot watch for Ctrl-C: %s", strerror(errno));
}

bool interrupt_hold(struct gtrain_client *client, struct error *err)
{
    int fd;
    if (!interrupt_open(&fd, err))
        return false;
    interrupt_defer();
    gtrain_interrupt_on(client, fd);
    return true;
}

bool interrupt_is_pending(void)
{
    sigset_t set = stopping_signals(), pending;
    sigpending(&pending);
    sigandset(&set, &set, &pending);
    return !sigisemptyset(&set);
}

void interrupt_release(void)
{
    sigset_t set = stopping_signals();
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}
