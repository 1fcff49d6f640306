/* Sends a scene. Its key stands for its files as they are now, so it is sent again only once one of
 * them has changed. */
#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/folders.h"
#include "client/lib/client.h"
#include "client/lib/fields.h"

enum { KEY_BYTES = 16 };

struct shipment {
    struct gtrain_client *client;
    const struct gtrain_upload_watcher *watcher;
    const char *top_name;
    crypto_generichash_state *hash;
    char key[2 * KEY_BYTES + 1];
    uint64_t total_bytes, sent_bytes;
    size_t file_count;
    char *buffer;          /* UPLOAD_MAX_BYTES */
    char folder[PATH_MAX]; /* On the daemon; empty until all is there. */
};

/* Hidden files are no part of a scene: .git, .DS_Store, or a private daemon's state. */
static bool is_sent(struct folder_entry *entry)
{
    const char *slash = strrchr(entry->name, '/');
    entry->skip = (slash ? slash[1] : entry->name[0]) == '.';
    return !entry->skip && S_ISREG(entry->info->st_mode);
}

static bool survey_file(void *context, struct folder_entry *entry, struct error *err)
{
    (void)err;
    struct shipment *s = context;
    if (!is_sent(entry))
        return true;
    const struct file_stamp stamp = file_stamp(entry->info);
    crypto_generichash_update(s->hash, (const unsigned char *)entry->path, strlen(entry->path) + 1);
    crypto_generichash_update(s->hash, (const unsigned char *)stamp.text, strlen(stamp.text) + 1);
    s->total_bytes += (uint64_t)entry->info->st_size;
    s->file_count++;
    return true;
}

static bool survey(struct shipment *s, const char *path, struct error *err)
{
    crypto_generichash_state hash;
    unsigned char key[KEY_BYTES];
    if (sodium_init() < 0)
        return error_set(err, ERR_IO, "cannot start libsodium");
    crypto_generichash_init(s->hash = &hash, NULL, 0, sizeof key);
    bool ok = folder_walk(path, FOLDER_FOLLOW_LINKS, survey_file, s, err);
    crypto_generichash_final(&hash, key, sizeof key);
    sodium_bin2hex(s->key, sizeof s->key, key, sizeof key);
    s->hash = NULL;
    return ok && (s->file_count > 0 || error_set(err, ERR_INPUT, "%s holds no files", path));
}

/* Takes `params`. */
static bool call_upload(struct shipment *s, cJSON *params, size_t bulk_bytes, struct error *err)
{
    cJSON *reply;
    if (!json_put_text(params, "key", s->key)) {
        cJSON_Delete(params);
        return error_set(err, ERR_MEMORY, "no memory for an upload");
    }
    if (!gtrain_call_with_bulk(s->client, "upload", params, s->buffer, bulk_bytes, &reply, err))
        return false;
    bool ok = path_format(s->folder, err, "%s", gtrain_text(reply, "path"));
    cJSON_Delete(reply);
    return ok;
}

static bool send_part(struct shipment *s, const char *name, uint64_t offset, size_t bytes,
                      struct error *err)
{
    cJSON *params = json_object_with("file", cJSON_CreateString(name));
    params = json_finish(params, json_put_number(params, "offset", (double)offset) &&
                                     json_put_number(params, "bytes", (double)bytes));
    if (!call_upload(s, params, bytes, err))
        return false;
    s->sent_bytes += bytes;
    if (s->watcher)
        s->watcher->on_sent(s->watcher->context, s->sent_bytes, s->total_bytes);
    return true;
}

static bool send_file(void *context, struct folder_entry *entry, struct error *err)
{
    struct shipment *s = context;
    char name[PATH_MAX];
    if (!is_sent(entry) || s->folder[0])
        return true;
    if (!path_format(name, err, "%s%s%s", s->top_name, entry->name[0] ? "/" : "", entry->name))
        return false;
    FILE *file = fopen(entry->path, "rbe");
    bool ok = true;
    size_t bytes = UPLOAD_MAX_BYTES;
    for (uint64_t offset = 0; ok && bytes == UPLOAD_MAX_BYTES && !s->folder[0]; offset += bytes) {
        bytes = file ? fread(s->buffer, 1, UPLOAD_MAX_BYTES, file) : 0;
        ok = file && !ferror(file)
                 ? send_part(s, name, offset, bytes, err)
                 : error_set(err, ERR_INPUT, "cannot read %s: %s", entry->path, strerror(errno));
    }
    if (file)
        fclose(file);
    return ok;
}

static bool send_all(struct shipment *s, const char *path, struct error *err)
{
    struct shipment after = {0};
    s->buffer = malloc(UPLOAD_MAX_BYTES);
    bool ok = (s->buffer || error_set(err, ERR_MEMORY, "no memory for an upload")) &&
              folder_walk(path, FOLDER_FOLLOW_LINKS, send_file, s, err) &&
              survey(&after, path, err) &&
              (strcmp(after.key, s->key) == 0 ||
               error_set(err, ERR_INPUT, "%s changed while it was being uploaded", path)) &&
              call_upload(s, json_object_with("finish", cJSON_CreateTrue()), 0, err);
    free(s->buffer);
    return ok;
}

static bool upload(struct gtrain_client *client, const char *path,
                   const struct gtrain_upload_watcher *watcher, char remote[PATH_MAX],
                   struct error *err)
{
    const char *name = strrchr(path, '/') + 1;
    struct shipment s = {
        .client = client, .watcher = watcher, .top_name = name[0] ? name : "scene"};
    return survey(&s, path, err) &&
           call_upload(&s,
                       json_object_with("total_bytes", cJSON_CreateNumber((double)s.total_bytes)),
                       0, err) &&
           (s.folder[0] || send_all(&s, path, err)) &&
           path_format(remote, err, "%s/%s", s.folder, s.top_name);
}

/* Whether the daemon sees this very file or folder at `path`, and may read it for us. */
static bool can_read(struct gtrain_client *client, const char *path, bool *can, struct error *err)
{
    struct stat info;
    cJSON *reply;
    *can = false;
    if (!gtrain_call(client, "probe", json_object_with("path", cJSON_CreateString(path)), &reply,
                     err)) {
        *can = err->code == ERR_USAGE; /* An older daemon, which takes no uploads either. */
        return gtrain_is_connected(client);
    }
    *can =
        stat(path, &info) == 0 && strcmp(gtrain_text(reply, "stamp"), file_stamp(&info).text) == 0;
    cJSON_Delete(reply);
    return true;
}

static bool deliver_whole(struct gtrain_client *client, const char *path, bool forces,
                          const struct gtrain_upload_watcher *watcher, char remote[PATH_MAX],
                          struct error *err)
{
    bool is_there = !forces && access(path, F_OK) != 0;
    if (!is_there && !forces && !can_read(client, path, &is_there, err))
        return false;
    return is_there ? path_format(remote, err, "%s", path)
                    : upload(client, path, watcher, remote, err);
}

bool gtrain_deliver(struct gtrain_client *client, const char *path, bool forces,
                    const struct gtrain_upload_watcher *watcher, char remote[PATH_MAX],
                    struct error *err)
{
    char folder[PATH_MAX], remote_folder[PATH_MAX];
    struct stat info;
    if (path[0] != '/')
        return error_set(err, ERR_USAGE, "the path must be absolute, not '%s'", path);
    const char *name = strrchr(path, '/'), *ending = strrchr(name, '.');
    /* Such a file names others that lie beside it. */
    if (!ending || strcasecmp(ending, ".json") != 0 || name == path || stat(path, &info) != 0 ||
        !S_ISREG(info.st_mode))
        return deliver_whole(client, path, forces, watcher, remote, err);
    return path_format(folder, err, "%.*s", (int)(name - path), path) &&
           deliver_whole(client, folder, forces, watcher, remote_folder, err) &&
           path_format(remote, err, "%s%s", remote_folder, name);
}
