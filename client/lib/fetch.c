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

#include "client/lib/client.h"
#include "client/lib/fields.h"

enum { COPY_BYTES = 256 << 10, TEMPORARY_NAME_BYTES = 48 };

struct download {
    struct gtrain_client *client;
    int64_t id;
    const char *folder;
    int folder_fd;
    uint64_t nonce;
    char *buffer; /* COPY_BYTES */
};

/* Hidden names are refused too: no result is a .profile, or our own .gtrain. */
static bool is_plain_name(const char *name)
{
    return name[0] && name[0] != '.' && !strchr(name, '/') && strlen(name) <= NAME_MAX;
}

static void temporary_name(const struct download *d, int index, char name[TEMPORARY_NAME_BYTES])
{
    snprintf(name, TEMPORARY_NAME_BYTES, ".gtrain-%016" PRIx64 "-%d.part", d->nonce, index);
}

static bool write_failed(const struct download *d, const char *name, struct error *err)
{
    return error_set(err, ERR_IO, "cannot write %s/%s: %s", d->folder, name, strerror(errno));
}

static bool check_names(const struct download *d, const cJSON *files, struct error *err)
{
    if (!cJSON_IsArray(files))
        return error_set(err, ERR_IO, "the daemon's reply lists no files");
    for (const cJSON *file = files->child; file; file = file->next) {
        const char *name = gtrain_text(file, "name");
        struct stat status;
        if (!is_plain_name(name))
            return error_set(err, ERR_DENIED, "refusing the result '%s': not a plain file name",
                             name);
        if (fstatat(d->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISDIR(status.st_mode)) {
            errno = EISDIR;
            return write_failed(d, name, err);
        }
    }
    return true;
}

static bool request_chunk(const struct download *d, const char *name, int64_t offset,
                          int64_t *bytes, int64_t *total, struct error *err)
{
    cJSON *params = gtrain_job_params(d->id), *reply;
    if (!cJSON_AddStringToObject(params, "file", name) ||
        !cJSON_AddNumberToObject(params, "offset", (double)offset)) {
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

static bool copy_file(const struct download *d, const cJSON *file, FILE *out, struct error *err)
{
    const char *name = gtrain_text(file, "name");
    int64_t size = gtrain_count(file, "bytes"), offset = 0;
    while (offset != size) {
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
    return (fflush(out) == 0 && fsync(fileno(out)) == 0) || write_failed(d, name, err);
}

static bool download_file(const struct download *d, const cJSON *file, int index, struct error *err)
{
    const char *name = gtrain_text(file, "name");
    char temporary[TEMPORARY_NAME_BYTES];
    temporary_name(d, index, temporary);
    int fd = openat(d->folder_fd, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return write_failed(d, name, err);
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
        if (ok && renameat(d->folder_fd, temporary, d->folder_fd, name) != 0)
            ok = write_failed(d, name, err);
        if (!ok)
            unlinkat(d->folder_fd, temporary, 0);
    }
    /* EINVAL: some network file systems cannot sync a folder. */
    if (ok && fsync(d->folder_fd) != 0 && errno != EINVAL)
        return write_failed(d, "", err);
    return ok;
}

bool gtrain_fetch(struct gtrain_client *client, int64_t id, const char *folder, cJSON **files,
                  struct error *err)
{
    cJSON *reply;
    if (!gtrain_call_on_job(client, "fetch", id, &reply, err))
        return false;
    cJSON *list = cJSON_DetachItemFromObjectCaseSensitive(reply, "files");
    cJSON_Delete(reply);

    struct download d = {.client = client, .id = id, .folder = folder};
    d.buffer = malloc(COPY_BYTES);
    d.folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = d.buffer && d.folder_fd >= 0 && getentropy(&d.nonce, sizeof d.nonce) == 0;
    ok = (ok || write_failed(&d, "", err)) && check_names(&d, list, err) &&
         download_all(&d, list, err);
    if (d.folder_fd >= 0)
        close(d.folder_fd);
    free(d.buffer);
    if (ok)
        *files = list;
    else
        cJSON_Delete(list);
    return ok;
}
