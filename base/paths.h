/* Where a daemon keeps things, so that it and its clients agree, and small helpers for paths. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

/* All absolute. */
struct daemon_paths {
    char state_dir[PATH_MAX];
    char socket[PATH_MAX];
    char token[PATH_MAX];
};

/* `state_dir` and `socket` are what the user chose, or NULL. The defaults are
 *   state   $XDG_STATE_HOME/gtrain, else ~/.local/state/gtrain
 *   socket  $XDG_RUNTIME_DIR/gtrain.sock; STATE/gtrain.sock without it, or if STATE was chosen
 *   token   STATE/token
 * Nothing is created. */
MUST_CHECK bool daemon_paths_resolve(struct daemon_paths *paths, const char *state_dir,
                                     const char *socket, struct error *err);

/* $XDG_CONFIG_HOME/gtrain/gtraind.conf, else under ~/.config. If it is not there, `out` is empty.
 */
bool user_config_find(char out[PATH_MAX]);

/* Fails rather than cut the path short. `out` may not be one of the arguments. */
MUST_CHECK bool path_format(char out[PATH_MAX], struct error *err, const char *format, ...)
    PRINTF_LIKE(3);

/* Puts the working directory before a relative path, which need not exist. */
MUST_CHECK bool path_absolute(char out[PATH_MAX], const char *path, struct error *err);

/* Like mkdir -p. */
MUST_CHECK bool folder_make(const char *path, mode_t mode, struct error *err);

/* A new one, for this user alone, in $TMPDIR or /tmp. After a failure `path` is empty. */
MUST_CHECK bool folder_make_temporary(char path[PATH_MAX], struct error *err);

/* Like rm -rf: follows no link, and a missing folder is no failure. */
bool folder_remove(const char *path);
