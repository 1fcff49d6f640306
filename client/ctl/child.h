/* Starts a program, found on PATH, with no signal blocked. Each returns 0 or an errno value. */
#pragma once

#include <sys/types.h>

/* In a session of its own, so that Ctrl-C reaches only this process, and with its first descriptors
 * on /dev/null. */
int child_start_detached(pid_t *pid, const char *const *argv, int last_silenced_fd);

/* With `fd` as its stdin and stdout. It keeps the terminal, where it may ask for a password. */
int child_start_joined(pid_t *pid, const char *const *argv, int fd);
