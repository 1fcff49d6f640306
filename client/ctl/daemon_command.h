/* The command line of a gtraind that gtrainctl runs. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "client/ctl/arguments.h"

enum { DAEMON_COMMAND_WORDS = 8 + 2 * (FLAG_COUNT + MAX_PLUGIN_FLAGS) };

/* It points into itself, so it is never copied. */
struct daemon_command {
    char program[PATH_MAX], flag_names[FLAG_COUNT][32], fd_text[16];
    const char *argv[DAEMON_COMMAND_WORDS];
    size_t count;
};

/* Finds the program, and passes on the private daemon's flags that were given. */
void daemon_command_init(struct daemon_command *command, const struct arguments *args);

void daemon_command_add(struct daemon_command *command, const char *word); /* Borrows it. */

/* Adds --private-fd and starts it. The daemon inherits `private_fd`. */
MUST_CHECK bool daemon_command_spawn(struct daemon_command *command, int private_fd, pid_t *pid,
                                     struct error *err);
