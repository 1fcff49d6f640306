#include "client/ctl/daemon_command.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/paths.h"
#include "client/ctl/child.h"

/* Installed, then in a build tree; failing those, the bare name makes spawning search PATH. */
static void find_program(char program[PATH_MAX])
{
    static const char *const places[] = {"gtraind", "../../daemon/gtraind"};
    char self[PATH_MAX];
    struct error ignored;
    char *slash = realpath("/proc/self/exe", self) ? strrchr(self, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(places); i++) {
        if (path_format(program, &ignored, "%.*s/%s", (int)(slash - self), self, places[i]) &&
            access(program, X_OK) == 0)
            return;
    }
    snprintf(program, PATH_MAX, "gtraind");
}

void daemon_command_add(struct daemon_command *command, const char *word)
{
    assert(command->count + 1 < COUNT_OF(command->argv));
    command->argv[command->count++] = word;
}

void daemon_command_init(struct daemon_command *command, const struct arguments *args)
{
    *command = (struct daemon_command){0};
    find_program(command->program);
    daemon_command_add(command, command->program);
    for (size_t i = 0; i < args->plugin_count; i++) {
        daemon_command_add(command, "--plugin");
        daemon_command_add(command, args->plugins[i]);
    }
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (flags[id].group == GROUP_PRIVATE && flags[id].value && args->given[id] &&
            id != FLAG_PLUGIN) {
            char *name = command->flag_names[id];
            snprintf(name, sizeof command->flag_names[id], "--%s", flags[id].name);
            daemon_command_add(command, name);
            daemon_command_add(command, args->given[id]);
        }
    }
}

bool daemon_command_spawn(struct daemon_command *command, int private_fd, pid_t *pid,
                          struct error *err)
{
    snprintf(command->fd_text, sizeof command->fd_text, "%d", private_fd);
    daemon_command_add(command, "--private-fd");
    daemon_command_add(command, command->fd_text);
    unsetenv("NOTIFY_SOCKET"); /* Under a unit of ours, it must not speak for that unit. */
    signal(SIGCHLD, SIG_DFL);  /* If a parent left it ignored, the exit status would be lost. */
    int cause = child_start_detached(pid, command->argv, STDOUT_FILENO);
    if (cause == ENOENT)
        return error_set(err, ERR_IO, "cannot find gtraind beside gtrainctl or on PATH");
    return !cause || error_set(err, ERR_IO, "cannot run %s: %s", command->program, strerror(cause));
}
