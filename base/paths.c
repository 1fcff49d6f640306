#include "base/paths.h"

#include <errno.h>
#include <ftw.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_format(char out[PATH_MAX], struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(out, PATH_MAX, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return error_set(err, ERR_USAGE, "%s...: a path may have at most %d bytes", out,
                         PATH_MAX - 1);
    return true;
}

bool path_absolute(char out[PATH_MAX], const char *path, struct error *err)
{
    char here[PATH_MAX];
    if (!path[0])
        return error_set(err, ERR_USAGE, "the path is empty");
    if (path[0] == '/')
        return path_format(out, err, "%s", path);
    if (!getcwd(here, sizeof here))
        return error_set(err, ERR_IO, "cannot find the working directory: %s", strerror(errno));
    return path_format(out, err, "%s/%s", here[1] ? here : "", path);
}

/* The XDG specification has empty and relative values ignored. */
static const char *folder_from_environment(const char *variable)
{
    const char *value = getenv(variable);
    return value && value[0] == '/' ? value : NULL;
}

static bool default_state_dir(char out[PATH_MAX], struct error *err)
{
    const char *state_home = folder_from_environment("XDG_STATE_HOME");
    if (state_home)
        return path_format(out, err, "%s/gtrain", state_home);
    const char *home = folder_from_environment("HOME");
    struct passwd entry, *user = NULL;
    char strings[4096];
    if (!home && getpwuid_r(getuid(), &entry, strings, sizeof strings, &user) == 0 && user)
        home = user->pw_dir;
    if (!home)
        return error_set(err, ERR_USAGE, "there is no home folder; set HOME or XDG_STATE_HOME");
    return path_format(out, err, "%s/.local/state/gtrain", home);
}

bool daemon_paths_resolve(struct daemon_paths *paths, const char *state_dir, const char *socket,
                          struct error *err)
{
    if (!(state_dir ? path_absolute(paths->state_dir, state_dir, err)
                    : default_state_dir(paths->state_dir, err)) ||
        !path_format(paths->token, err, "%s/token", paths->state_dir))
        return false;
    if (socket)
        return path_absolute(paths->socket, socket, err);
    const char *runtime = state_dir ? NULL : folder_from_environment("XDG_RUNTIME_DIR");
    return path_format(paths->socket, err, "%s/gtrain.sock", runtime ? runtime : paths->state_dir);
}

bool user_config_find(char out[PATH_MAX])
{
    const char *base = folder_from_environment("XDG_CONFIG_HOME");
    const char *home = folder_from_environment("HOME");
    struct error ignored;
    struct stat info;
    bool found = (base || home) &&
                 path_format(out, &ignored, "%s%s/gtrain/gtraind.conf", base ? base : home,
                             base ? "" : "/.config") &&
                 lstat(out, &info) == 0;
    if (!found)
        out[0] = '\0';
    return found;
}

static bool make_one_folder(const char *path, mode_t mode, struct error *err)
{
    if (mkdir(path, mode) == 0)
        return true;
    int cause = errno;
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return true;
    return error_set(err, ERR_IO, "cannot create the folder %s: %s", path,
                     cause == EEXIST ? "a file has that name" : strerror(cause));
}

bool folder_make(const char *path, mode_t mode, struct error *err)
{
    char parent[PATH_MAX];
    if (!path_format(parent, err, "%s", path))
        return false;
    for (char *at = parent; *at; at++) {
        if (*at != '/' || at == parent)
            continue;
        *at = '\0';
        if (!make_one_folder(parent, mode, err))
            return false;
        *at = '/';
    }
    return make_one_folder(path, mode, err);
}

static int on_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

bool folder_remove(const char *path)
{
    return nftw(path, on_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT;
}

bool folder_make_temporary(char path[PATH_MAX], struct error *err)
{
    const char *base = getenv("TMPDIR");
    bool ok =
        path_format(path, err, "%s/gtrain-XXXXXX", base && base[0] == '/' ? base : "/tmp") &&
        (mkdtemp(path) || error_set(err, ERR_IO, "cannot create %s: %s", path, strerror(errno)));
    if (!ok)
        path[0] = '\0';
    return ok;
}
