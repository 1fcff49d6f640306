#include "splat/scene/product.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sodium.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/paths.h"
#include "splat/scene/capture.h"

enum { KEY_BYTES = 16, RETRY_MS = 50 };

#define MARKER "complete"

static bool fail_in(const struct product *p, struct error *err)
{
    return error_set(err, ERR_IO, "cannot use the folder %s: %m", p->folder);
}

static bool choose_folder(struct product *p, const struct job_host *host, const char *kind,
                          const struct digest *key, struct error *err)
{
    const char *place = host->cache_folder ? host->cache_folder : host->work_folder;
    char hex[2 * KEY_BYTES + 1];
    if (place)
        return path_format(p->folder, err, "%s/%s-%s", place, kind,
                           sodium_bin2hex(hex, sizeof hex, key->bytes, KEY_BYTES));
    return p->is_temporary = folder_make_temporary(p->folder, err);
}

/* Sets is_open if it gets the lock that the folder's state calls for. */
static bool try_to_lock(struct product *p, struct error *err)
{
    if (!folder_make(p->folder, 0700, err))
        return false;
    p->lock = open(p->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (p->lock < 0)
        return errno == ENOENT || fail_in(p, err);
    p->is_complete = faccessat(p->lock, MARKER, F_OK, 0) == 0;
    bool is_locked = flock(p->lock, (p->is_complete ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0 ||
                     errno != EWOULDBLOCK; /* Some network file systems have no locks. */
    /* The holder before us may have completed or removed it meanwhile. */
    struct stat held, named;
    p->is_open = is_locked && fstat(p->lock, &held) == 0 && stat(p->folder, &named) == 0 &&
                 held.st_ino == named.st_ino &&
                 p->is_complete == (faccessat(p->lock, MARKER, F_OK, 0) == 0);
    if (!p->is_open)
        close(p->lock);
    return true;
}

bool product_open(struct product *p, const struct job_host *host, const char *kind,
                  const struct digest *key, struct error *err)
{
    *p = (struct product){0};
    if (!choose_folder(p, host, kind, key, err) ||
        !path_format(p->files, err, "%s/files", p->folder))
        return false;
    for (;;) {
        if (!loading_may_continue(host, err) || !try_to_lock(p, err))
            return false;
        if (p->is_open)
            break;
        job_show_activity(host, "waiting for another job to prepare the same scene", NAN);
        poll(NULL, 0, RETRY_MS);
    }
    futimens(p->lock, NULL); /* For whoever trims the cache. */
    return p->is_complete ||
           ((folder_remove(p->files) || fail_in(p, err)) && folder_make(p->files, 0700, err));
}

bool product_complete(struct product *p, struct error *err)
{
    /* After a power cut, the marker must not vouch for files that never reached the disk. */
    if ((!p->is_temporary && syncfs(p->lock) != 0) || mkdirat(p->lock, MARKER, 0700) != 0)
        return fail_in(p, err);
    p->is_complete = true;
    flock(p->lock, LOCK_SH);
    return true;
}

void product_close(struct product *p)
{
    if (p->is_temporary || (p->is_open && !p->is_complete))
        folder_remove(p->folder);
    if (p->is_open)
        close(p->lock);
    p->is_open = p->is_temporary = false;
}

bool product_path(const struct product *p, const char *name, char path[PATH_MAX], struct error *err)
{
    if (!path_format(path, err, "%s/%s", p->files, name))
        return false;
    char *slash = strrchr(path, '/');
    *slash = '\0';
    bool ok = access(path, F_OK) == 0 || folder_make(path, 0700, err);
    *slash = '/';
    return ok;
}
