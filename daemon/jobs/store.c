#include "jobs/store.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "jobs/text_file.h"

enum { FORMAT_VERSION = 1, MAX_ID_DIGITS = 14 };

static bool job_path(const struct store *store, int64_t id, const char *name, char out[PATH_MAX],
                     struct error *err)
{
    return path_format(out, err, "%s/jobs/%" PRId64 "/%s", store->folder, id, name);
}

static bool check_format(const struct store *store, struct error *err)
{
    char path[PATH_MAX], text[32] = "";
    if (!path_format(path, err, "%s/format_version", store->folder) ||
        (!text_file_read(path, text, sizeof text, err) && err->code != ERR_NOT_FOUND))
        return false;
    if (!text[0]) {
        snprintf(text, sizeof text, "%d", FORMAT_VERSION);
        return text_file_write(path, text, err);
    }
    long version = strtol(text, NULL, 10);
    return version == FORMAT_VERSION ||
           error_set(err, ERR_INPUT, "its format is version %ld, and this gtraind knows only %d",
                     version, FORMAT_VERSION);
}

static bool find_first_id(struct store *store, struct error *err)
{
    char path[PATH_MAX];
    if (!path_format(path, err, "%s/jobs", store->folder) || !folder_make(path, 0700, err))
        return false;
    DIR *jobs = opendir(path);
    if (!jobs)
        return error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(errno));
    store->first_id = 1;
    const struct dirent *entry;
    for (errno = 0; (entry = readdir(jobs)); errno = 0) {
        size_t digits = strspn(entry->d_name, "0123456789");
        if (digits <= MAX_ID_DIGITS && !entry->d_name[digits]) {
            int64_t id = strtoll(entry->d_name, NULL, 10);
            store->first_id = MAX(store->first_id, id + 1);
        }
    }
    int cause = errno;
    closedir(jobs);
    return !cause || error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(cause));
}

bool store_open(struct store *store, const char *folder, struct error *err)
{
    char lock_path[PATH_MAX];
    *store = (struct store){0};
    if (path_format(store->folder, err, "%s", folder) && folder_make(folder, 0700, err) &&
        path_format(lock_path, err, "%s/lock", folder) &&
        lock_file_open(&store->lock, lock_path, err) && check_format(store, err) &&
        find_first_id(store, err))
        return true;
    store_close(store);
    return error_prefix(err, "state folder %s", folder);
}

void store_close(struct store *store) { lock_file_close(&store->lock); }

bool store_begin_draft(const struct store *store, int64_t id, char draft[PATH_MAX],
                       struct error *err)
{
    return job_path(store, id, "draft", draft, err) && folder_make(draft, 0700, err);
}

bool store_commit_draft(const struct store *store, int64_t id, struct error *err)
{
    char draft[PATH_MAX], results[PATH_MAX];
    if (!job_path(store, id, "draft", draft, err) || !job_path(store, id, "results", results, err))
        return false;
    return rename(draft, results) == 0 ||
           error_set(err, ERR_IO, "cannot create %s: %s", results, strerror(errno));
}

void store_remove_draft(const struct store *store, int64_t id)
{
    char draft[PATH_MAX];
    struct error ignored;
    if (job_path(store, id, "draft", draft, &ignored))
        folder_remove(draft);
}

static bool read_part(FILE *file, uint64_t offset, size_t max_bytes, struct result_part *out,
                      struct error *err)
{
    struct stat info;
    if (fstat(fileno(file), &info) != 0)
        return error_set(err, ERR_IO, "%s", strerror(errno));
    uint64_t total = (uint64_t)info.st_size;
    if (offset > total)
        return error_set(err, ERR_USAGE, "offset %" PRIu64 " is past its end at %" PRIu64, offset,
                         total);
    size_t bytes = (size_t)MIN(total - offset, max_bytes);
    char *data = malloc(bytes + 1);
    if (!data)
        return error_set(err, ERR_MEMORY, "no memory for %zu bytes", bytes);
    if (fseeko(file, (off_t)offset, SEEK_SET) != 0 || fread(data, 1, bytes, file) != bytes) {
        error_format(err, ERR_IO, "%s", feof(file) ? "it has shrunk" : strerror(errno));
        free(data);
        return false;
    }
    *out = (struct result_part){.data = data, .bytes = bytes, .total_bytes = total};
    return true;
}

bool store_read_result(const struct store *store, int64_t id, const char *name, uint64_t offset,
                       size_t max_bytes, struct result_part *out, struct error *err)
{
    char results[PATH_MAX], path[PATH_MAX];
    if (!job_path(store, id, "results", results, err) ||
        !path_format(path, err, "%s/%s", results, name))
        return false;
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(errno));
    bool ok = read_part(file, offset, max_bytes, out, err);
    fclose(file);
    return ok || error_prefix(err, "cannot read %s", path);
}
