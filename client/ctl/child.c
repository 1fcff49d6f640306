#include "client/ctl/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

/* The descriptors up to `last_fd` become `fd`, or /dev/null if that is -1. */
static int spawn(pid_t *pid, const char *const *argv, int flags, int fd, int last_fd)
{
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    posix_spawnattr_init(&attributes);
    posix_spawn_file_actions_init(&actions);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    int cause = posix_spawnattr_setflags(&attributes, (short)(flags | POSIX_SPAWN_SETSIGMASK));
    for (int target = STDIN_FILENO; target <= last_fd && !cause; target++)
        cause = fd < 0 ? posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0)
                       : posix_spawn_file_actions_adddup2(&actions, fd, target);
    if (!cause)
        cause = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return cause;
}

int child_start_detached(pid_t *pid, const char *const *argv, int last_silenced_fd)
{
    return spawn(pid, argv, POSIX_SPAWN_SETSID, -1, last_silenced_fd);
}

int child_start_joined(pid_t *pid, const char *const *argv, int fd)
{
    return spawn(pid, argv, 0, fd, STDOUT_FILENO);
}
