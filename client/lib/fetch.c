/* Result files arrive under temporary names, and are renamed only once all are on disk: a failed
 * fetch leaves the folder as it was, and after a good one the daemon's copy may go. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/folders.h"
#include "base/paths.h"
#include "client/lib/client.h"
#include "client/lib/fields.h"

enum { COPY_BYTES = 256 << 10, TEMPORARY_NAME_BYTES = 48 };

struct download {
    struct gtrain_client *client;
    int64_t id, step;   /* The step is -1 unless the files come from a checkpoint. */
    const char *nearby; /* The daemon's own folder of results, if we can read it; or NULL. */
    const char *folder;
    int folder_fd;
    uint64_t nonce;
    char *buffer; /* COPY_BYTES */
};

/* Hidden names are refused too: no result is a .profile, or our own .gtrain. */
static bool is_plain_name(const char *name)
{
    return path_stays_inside(name) && name[0] != '.' && !strstr(name, "/.");
}

/* Opens the folder that holds `*name`, through no link, and leaves the last part in `*name`. */
static int open_parent(const struct download *d, const char **name, bool makes)
{
    int fd = fcntl(d->folder_fd, F_DUPFD_CLOEXEC, 0);
    for (const char *slash; fd >= 0 && (slash = strchr(*name, '/')); *name = slash + 1) {
        char part[NAME_MAX + 1];
        snprintf(part, sizeof part, "%.*s", (int)(slash - *name), *name);
        if (makes && mkdirat(fd, part, 0777) == 0)
            fsync(fd);
        int inner = openat(fd, part, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
            cause = errno;
        close(fd);
        fd = inner;
        errno = cause;
    }
    return fd;
}

static void temporary_name(const struct download *d, int index, char name[TEMPORARY_NAME_BYTES])
{
    snprintf(name, TEMPORARY_NAME_BYTES, ".gtrain-%016" PRIx64 "-%d.part", d->nonce, index);
}

static bool write_failed(const struct download *d, const char *name, struct error *err)
{
    return error_set(err, ERR_IO, "cannot write %s/%s: %s", d->folder, name, strerror(errno));
}

static bool check_place(const struct download *d, const char *name, struct error *err)
{
    const char *last = name;
    struct stat status;
    int parent = open_parent(d, &last, false);
    if (parent < 0)
        return errno == ENOENT || write_failed(d, name, err);
    bool is_folder =
        fstatat(parent, last, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
    close(parent);
    errno = EISDIR;
    return !is_folder || write_failed(d, name, err);
}

static bool move_into_place(const struct download *d, const char *temporary, const char *name,
                            struct error *err)
{
    const char *last = name;
    int parent = open_parent(d, &last, true);
    bool ok = (parent >= 0 && renameat(d->folder_fd, temporary, parent, last) == 0 &&
               (last == name || fsync(parent) == 0 || errno == EINVAL)) ||
              write_failed(d, name, err);
    if (parent >= 0)
        close(parent);
    return ok;
}

static bool check_names(const struct download *d, const cJSON *files, struct error *err)
{
    if (!cJSON_IsArray(files))
        return error_set(err, ERR_IO, "the daemon's reply lists no files");
    for (const cJSON *file = files->child; file; file = file->next) {
        const char *name = gtrain_text(file, "name");
        if (!is_plain_name(name))
            return error_set(err, ERR_DENIED, "refusing the result '%s': not a plain file name",
                             name);
        if (!check_place(d, name, err))
            return false;
    }
    return true;
}

static bool request_chunk(const struct download *d, const char *name, int64_t offset,
                          int64_t *bytes, int64_t *total, struct error *err)
{
    cJSON *params = gtrain_job_params(d->id), *reply;
    if (!cJSON_AddStringToObject(params, "file", name) ||
        !cJSON_AddNumberToObject(params, "offset", (double)offset) ||
        (d->step >= 0 && !json_put_number(params, "step", (double)d->step))) {
        cJSON_Delete(params);
        return error_set(err, ERR_MEMORY, "no memory to fetch %s", name);
    }
    if (!gtrain_call(d->client, "fetch", params, &reply, err))
        return false;
    *bytes = gtrain_count(reply, "bytes");
    *total = gtrain_count(reply, "total_bytes");
    cJSON_Delete(reply);
    return true;
}

static bool copy_chunk(const struct download *d, const char *name, int64_t bytes, FILE *out,
                       struct error *err)
{
    for (; bytes > 0; bytes -= COPY_BYTES) {
        size_t part = (size_t)MIN(bytes, COPY_BYTES);
        if (!gtrain_stream_read(&d->client->stream, d->buffer, part, err))
            return false;
        if (fwrite(d->buffer, 1, part, out) != part)
            return write_failed(d, name, err);
    }
    return true;
}

static bool receive_file(const struct download *d, const char *name, int64_t size, FILE *out,
                         struct error *err)
{
    for (int64_t offset = 0; offset != size;) {
        int64_t bytes, total;
        if (!request_chunk(d, name, offset, &bytes, &total, err))
            return false;
        bool fits = total == size && bytes > 0 && bytes <= size - offset;
        if (!fits)
            error_format(err, ERR_IO, "%s changed size while it was being fetched", name);
        if (!fits || !copy_chunk(d, name, bytes, out, err)) {
            gtrain_stream_close(&d->client->stream); /* Raw bytes are still on their way. */
            return false;
        }
        offset += bytes;
    }
    return true;
}

static bool copy_nearby_file(const struct download *d, const char *name, int64_t size, FILE *out,
                             struct error *err)
{
    char path[PATH_MAX];
    if (!path_format(path, err, "%s/%s", d->nearby, name))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : 0;
    bool ok = true;
    for (; ok && fd >= 0 && (got = read(fd, d->buffer, COPY_BYTES)) > 0; size -= got)
        ok = fwrite(d->buffer, 1, (size_t)got, out) == (size_t)got || write_failed(d, name, err);
    if (ok && (got < 0 || size != 0))
        ok = error_set(err, ERR_IO, "cannot read %s: %s", path,
                       got < 0 ? strerror(errno) : "it has changed size");
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool copy_file(const struct download *d, const cJSON *file, FILE *out, struct error *err)
{
    const char *name = gtrain_text(file, "name");
    int64_t size = gtrain_count(file, "bytes");
    return (d->nearby ? copy_nearby_file : receive_file)(d, name, size, out, err) &&
           ((fflush(out) == 0 && fsync(fileno(out)) == 0) || write_failed(d, name, err));
}

/* A second name for the daemon's file costs neither time nor room. It replaces the empty `fresh`
 * one, unless their permissions differ or the file system has no links. */
static bool link_nearby_file(const struct download *d, const cJSON *file, int fresh,
                             const char *temporary)
{
    char path[PATH_MAX], link[TEMPORARY_NAME_BYTES];
    struct stat own, theirs;
    struct error ignored;
    temporary_name(d, -1, link);
    if (!d->nearby || !path_format(path, &ignored, "%s/%s", d->nearby, gtrain_text(file, "name")) ||
        fstat(fresh, &own) != 0 || lstat(path, &theirs) != 0 || own.st_mode != theirs.st_mode ||
        own.st_gid != theirs.st_gid || linkat(AT_FDCWD, path, d->folder_fd, link, 0) != 0)
        return false;
    bool replaced = renameat(d->folder_fd, link, d->folder_fd, temporary) == 0;
    if (!replaced)
        unlinkat(d->folder_fd, link, 0);
    return replaced;
}

static bool download_file(const struct download *d, const cJSON *file, int index, struct error *err)
{
    const char *name = gtrain_text(file, "name");
    char temporary[TEMPORARY_NAME_BYTES];
    temporary_name(d, index, temporary);
    int fd = openat(d->folder_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return write_failed(d, name, err);
    if (link_nearby_file(d, file, fd, temporary)) {
        char path[PATH_MAX];
        close(fd);
        return path_format(path, err, "%s/%s", d->folder, temporary) && file_sync(path, err);
    }
    FILE *out = fdopen(fd, "wb");
    if (!out) {
        close(fd);
        return error_set(err, ERR_MEMORY, "no memory to fetch %s", name);
    }
    bool ok = copy_file(d, file, out, err);
    if (fclose(out) != 0 && ok)
        return write_failed(d, name, err);
    return ok;
}

static bool download_all(const struct download *d, const cJSON *files, struct error *err)
{
    bool ok = true;
    int started = 0;
    for (const cJSON *file = files->child; file && ok; file = file->next)
        ok = download_file(d, file, started++, err);
    int index = 0;
    for (const cJSON *file = files->child; file && index < started; file = file->next) {
        const char *name = gtrain_text(file, "name");
        char temporary[TEMPORARY_NAME_BYTES];
        temporary_name(d, index++, temporary);
        ok = ok && move_into_place(d, temporary, name, err);
        unlinkat(d->folder_fd, temporary, 0); /* A rename onto a link to the same file leaves it. */
    }
    /* EINVAL: some network file systems cannot sync a folder. */
    if (ok && fsync(d->folder_fd) != 0 && errno != EINVAL)
        return write_failed(d, "", err);
    return ok;
}

/* If the daemon does not hear this, it only keeps the results for longer. */
static void say_received(const struct download *d)
{
    struct error ignored;
    cJSON *params = gtrain_job_params(d->id);
    cJSON_AddTrueToObject(params, "received");
    bool heard = gtrain_call(d->client, "fetch", params, NULL, &ignored);
    (void)heard;
}

static bool fetch_listed(struct download d, const cJSON *listing, struct error *err)
{
    const cJSON *list = json_get(listing, "files");
    d.step = gtrain_count(listing, "step");
    d.buffer = malloc(COPY_BYTES);
    d.folder_fd = open(d.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = d.buffer && d.folder_fd >= 0 && getentropy(&d.nonce, sizeof d.nonce) == 0;
    ok = (ok || write_failed(&d, "", err)) && check_names(&d, list, err) &&
         download_all(&d, list, err);
    if (d.folder_fd >= 0)
        close(d.folder_fd);
    free(d.buffer);
    if (ok && d.step < 0)
        say_received(&d);
    return ok;
}

bool gtrain_fetch_listed(struct gtrain_client *client, int64_t id, const cJSON *listing,
                         const char *folder, struct error *err)
{
    return fetch_listed((struct download){.client = client, .id = id, .folder = folder}, listing,
                        err);
}

bool gtrain_fetch_nearby(struct gtrain_client *client, int64_t id, const char *nearby,
                         const char *folder, cJSON **files, struct error *err)
{
    struct download d = {.client = client, .id = id, .nearby = nearby, .folder = folder};
    cJSON *reply;
    if (!gtrain_call_on_job(client, "fetch", id, &reply, err))
        return false;
    bool ok = fetch_listed(d, reply, err);
    if (ok)
        *files = cJSON_DetachItemFromObjectCaseSensitive(reply, "files");
    cJSON_Delete(reply);
    return ok;
}

bool gtrain_fetch(struct gtrain_client *client, int64_t id, const char *folder, cJSON **files,
                  struct error *err)
{
    return gtrain_fetch_nearby(client, id, NULL, folder, files, err);
}
