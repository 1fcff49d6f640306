#include "jobs/store.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/folders.h"
#include "jobs/text_file.h"
#include "proto/json.h"

/* Version 1 had no database; the queue takes in the results that such a folder holds. */
enum { FORMAT_VERSION = 2, MAX_ID_DIGITS = 14 };

bool store_job_path(const struct store *store, int64_t id, const char *name, char out[PATH_MAX],
                    struct error *err)
{
    return path_format(out, err, "%s/jobs/%" PRId64 "%s%s", store->real_folder, id,
                       name[0] ? "/" : "", name);
}

bool store_user_path(const struct store *store, uid_t uid, const char *name, char out[PATH_MAX],
                     struct error *err)
{
    return path_format(out, err, "%s/users/%u%s%s", store->real_folder, (unsigned)uid,
                       name[0] ? "/" : "", name);
}

static bool check_format(const struct store *store, struct error *err)
{
    char path[PATH_MAX], text[32] = "";
    if (!path_format(path, err, "%s/format_version", store->folder) ||
        (!text_file_read(path, text, sizeof text, err) && err->code != ERR_NOT_FOUND))
        return false;
    long version = strtol(text, NULL, 10);
    if (!text[0] || version == 1) {
        snprintf(text, sizeof text, "%d", FORMAT_VERSION);
        return text_file_write(path, text, err);
    }
    return version == FORMAT_VERSION ||
           error_set(err, ERR_INPUT, "its format is version %ld, and this gtraind knows up to %d",
                     version, FORMAT_VERSION);
}

bool store_each_job(const struct store *store,
                    bool (*visit)(void *context, int64_t id, struct error *err), void *context,
                    struct error *err)
{
    char path[PATH_MAX];
    if (!path_format(path, err, "%s/jobs", store->folder))
        return false;
    DIR *jobs = opendir(path);
    if (!jobs)
        return error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(errno));
    bool ok = true;
    const struct dirent *entry;
    for (errno = 0; ok && (entry = readdir(jobs)); errno = 0) {
        size_t digits = strspn(entry->d_name, "0123456789");
        if (digits <= MAX_ID_DIGITS && !entry->d_name[digits])
            ok = visit(context, strtoll(entry->d_name, NULL, 10), err);
    }
    ok = ok && (!errno || error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(errno)));
    closedir(jobs);
    return ok;
}

bool store_open(struct store *store, const char *folder, struct error *err)
{
    char path[PATH_MAX];
    *store = (struct store){0};
    if (path_format(store->folder, err, "%s", folder) && folder_make(folder, 0700, err) &&
        (realpath(folder, store->real_folder) || error_set(err, ERR_IO, "%s", strerror(errno))) &&
        path_format(path, err, "%s/lock", folder) && lock_file_open(&store->lock, path, err) &&
        check_format(store, err) && path_format(path, err, "%s/jobs", folder) &&
        folder_make(path, 0700, err))
        return true;
    store_close(store);
    return error_prefix(err, "state folder %s", folder);
}

void store_close(struct store *store) { lock_file_close(&store->lock); }

bool store_begin_draft(const char *draft, struct error *err)
{
    return (folder_remove(draft) ||
            error_set(err, ERR_IO, "cannot empty %s: %s", draft, strerror(errno))) &&
           folder_make(draft, 0700, err);
}

bool store_commit_draft(const char *draft, const char *folder, bool durable, struct error *err)
{
    char parent[PATH_MAX];
    if (durable && !folder_sync(draft, err))
        return false;
    if (!folder_remove(folder) || rename(draft, folder) != 0)
        return error_set(err, ERR_IO, "cannot create %s: %s", folder, strerror(errno));
    return !durable || (path_format(parent, err, "%s/..", folder) && file_sync(parent, err));
}

static bool list_file(void *files, struct folder_entry *entry, struct error *err)
{
    if (S_ISDIR(entry->info->st_mode))
        return true;
    cJSON *file = cJSON_CreateObject();
    return (json_append(files, file) && json_put_text(file, "name", entry->name) &&
            json_put_number(file, "bytes", (double)entry->info->st_size)) ||
           error_set(err, ERR_MEMORY, "no memory to list the results");
}

bool store_list_results(const char *folder, cJSON **out, struct error *err)
{
    cJSON *files = cJSON_CreateArray();
    *out = json_finish(files, files ? folder_walk(folder, FOLDER_SKIP_LINKS, list_file, files, err)
                                    : error_set(err, ERR_MEMORY, "no memory to list the results"));
    return *out != NULL;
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

bool store_read_result(const char *folder, const char *name, uint64_t offset, size_t max_bytes,
                       struct result_part *out, struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    if (!path_stays_inside(name) || !path_format(path, err, "%s/%s", folder, name) ||
        lstat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return error_set(err, ERR_NOT_FOUND, "the job has no result named '%s'", name);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(errno));
    bool ok = read_part(file, offset, max_bytes, out, err);
    fclose(file);
    return ok || error_prefix(err, "cannot read %s", path);
}
