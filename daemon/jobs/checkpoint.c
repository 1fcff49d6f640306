#include "jobs/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/folders.h"

#define MAGIC "GTCK"

struct header {
    char magic[4];
    uint32_t version;
    int64_t step;
    double train_seconds;
    uint32_t array_count;
    uint32_t checksum; /* Of the fields above, which tells a newer version from a damaged one. */
};

struct label {
    char name[SNAPSHOT_NAME_BYTES];
    uint64_t bytes;
};

_Static_assert(sizeof(struct header) == CHECKPOINT_HEADER_BYTES && sizeof(struct label) == 56 &&
                   __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "these structs are the file's layout");

#define DRAFT_PATH "%s/checkpoint.draft"

static const char *const names[] = {
    [CHECKPOINT_NEWEST] = "checkpoint", [CHECKPOINT_PREVIOUS] = "checkpoint.previous"};

static uint32_t checksum_add(uint32_t sum, const void *data, size_t bytes)
{
    return (uint32_t)crc32_z(sum, data, bytes);
}

static uint32_t header_checksum(const struct header *header)
{
    return checksum_add(0, header, offsetof(struct header, checksum));
}

static bool put(int fd, uint32_t *sum, const void *data, size_t bytes)
{
    *sum = checksum_add(*sum, data, bytes);
    return file_write_all(fd, data, bytes);
}

static bool write_content(int fd, const struct checkpoint *checkpoint)
{
    const struct snapshot *snapshot = &checkpoint->snapshot;
    struct header header = {.version = CHECKPOINT_VERSION,
                            .step = checkpoint->step,
                            .train_seconds = checkpoint->train_seconds,
                            .array_count = (uint32_t)snapshot->count};
    memcpy(header.magic, MAGIC, sizeof header.magic);
    header.checksum = header_checksum(&header);
    uint32_t sum = 0;
    bool ok = file_write_all(fd, &header, sizeof header);
    for (size_t i = 0; ok && i < snapshot->count; i++) {
        const struct snapshot_array *array = &snapshot->arrays[i];
        struct label label = {.bytes = array->bytes};
        memcpy(label.name, array->name, sizeof label.name);
        ok = put(fd, &sum, &label, sizeof label) && put(fd, &sum, array->data, array->bytes);
    }
    return ok && file_write_all(fd, &sum, sizeof sum);
}

struct checkpoint_draft checkpoint_draft(const struct checkpoint *checkpoint, const char *folder)
{
    char path[PATH_MAX];
    struct error ignored;
    if (!path_format(path, &ignored, DRAFT_PATH, folder))
        return (struct checkpoint_draft){-1, ENAMETOOLONG};
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (struct checkpoint_draft){fd, fd >= 0 && write_content(fd, checkpoint) ? 0 : errno};
}

void checkpoint_discard(struct checkpoint_draft written, const char *folder)
{
    char path[PATH_MAX];
    struct error ignored;
    if (written.fd >= 0)
        close(written.fd);
    if (path_format(path, &ignored, DRAFT_PATH, folder))
        unlink(path);
}

bool checkpoint_commit(struct checkpoint_draft written, const char *folder, struct error *err)
{
    int cause = written.cause || fsync(written.fd) == 0 ? written.cause : errno;
    if (written.fd >= 0 && close(written.fd) != 0 && !cause)
        cause = errno;
    char draft[PATH_MAX], newest[PATH_MAX], previous[PATH_MAX];
    if (!path_format(draft, err, DRAFT_PATH, folder) ||
        !path_format(newest, err, "%s/%s", folder, names[CHECKPOINT_NEWEST]) ||
        !path_format(previous, err, "%s/%s", folder, names[CHECKPOINT_PREVIOUS]))
        return false;
    /* Between the two renames the newest goes by the name of the one before, and is found so. */
    if (!cause && ((rename(newest, previous) != 0 && errno != ENOENT) || rename(draft, newest)))
        cause = errno;
    if (!cause)
        return file_sync(folder, err);
    unlink(draft);
    return error_set(err, ERR_IO, "cannot write %s: %s", newest, strerror(cause));
}

struct reading {
    FILE *file;
    uint64_t bytes_left;
    uint32_t sum;
};

static bool take(struct reading *reading, void *data, size_t bytes, struct error *err)
{
    if (bytes > reading->bytes_left || fread(data, 1, bytes, reading->file) != bytes)
        return ferror(reading->file) ? error_set(err, ERR_IO, "%s", strerror(errno))
                                     : error_set(err, ERR_INPUT, "it is cut short");
    reading->bytes_left -= bytes;
    reading->sum = checksum_add(reading->sum, data, bytes);
    return true;
}

static bool take_array(struct reading *reading, struct snapshot *snapshot, struct error *err)
{
    struct label label;
    void *data;
    if (!take(reading, &label, sizeof label, err))
        return false;
    if (label.name[sizeof label.name - 1] || label.bytes > reading->bytes_left)
        return error_set(err, ERR_INPUT, "an array is cut short");
    return snapshot_add(snapshot, label.name, label.bytes, &data, err) &&
           take(reading, data, label.bytes, err);
}

bool checkpoint_parse(struct checkpoint *checkpoint, FILE *file, uint64_t bytes, struct error *err)
{
    struct reading reading = {.file = file, .bytes_left = bytes};
    struct header header;
    if (!take(&reading, &header, sizeof header, err))
        return false;
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0 ||
        header.checksum != header_checksum(&header))
        return error_set(err, ERR_INPUT, "its header is wrong");
    if (header.version != CHECKPOINT_VERSION)
        return error_set(err, ERR_USAGE, "its format is version %u, and this gtraind knows only %d",
                         header.version, CHECKPOINT_VERSION);
    if (header.step < 0 || !isfinite(header.train_seconds))
        return error_set(err, ERR_INPUT, "its step or its time is impossible");
    checkpoint->step = header.step;
    checkpoint->train_seconds = header.train_seconds;
    reading.sum = 0;
    for (uint32_t i = 0; i < header.array_count; i++)
        if (!take_array(&reading, &checkpoint->snapshot, err))
            return false;
    uint32_t computed = reading.sum, stored;
    return take(&reading, &stored, sizeof stored, err) &&
           ((stored == computed && reading.bytes_left == 0) ||
            error_set(err, ERR_INPUT, "its checksum is wrong"));
}

static bool read_file(struct checkpoint *checkpoint, const char *path, struct error *err)
{
    struct stat info;
    FILE *file = fopen(path, "rbe");
    bool ok = file && fstat(fileno(file), &info) == 0
                  ? checkpoint_parse(checkpoint, file, (uint64_t)info.st_size, err)
                  : error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_IO, "%s", strerror(errno));
    if (file)
        fclose(file);
    return ok;
}

bool checkpoint_read(struct checkpoint *checkpoint, const char *folder, struct error *damage,
                     struct error *err)
{
    damage->code = ERR_NONE;
    for (size_t age = 0; age < COUNT_OF(names); age++) {
        char path[PATH_MAX];
        if (!path_format(path, err, "%s/%s", folder, names[age]))
            return false;
        if (read_file(checkpoint, path, err))
            return true;
        snapshot_close(&checkpoint->snapshot);
        if (err->code != ERR_INPUT && err->code != ERR_NOT_FOUND)
            return error_prefix(err, "cannot read %s", path);
        if (err->code == ERR_INPUT && damage->code == ERR_NONE)
            error_format(damage, ERR_INPUT, "%s is damaged: %s", path, err->text);
    }
    return error_set(err, ERR_NOT_FOUND, "there is no checkpoint");
}

void checkpoint_remove(const char *folder, enum checkpoint_age age)
{
    char path[PATH_MAX];
    struct error ignored;
    if (path_format(path, &ignored, "%s/%s", folder, names[age]))
        unlink(path);
}

void checkpoint_remove_all(const char *folder)
{
    checkpoint_remove(folder, CHECKPOINT_PREVIOUS);
    checkpoint_remove(folder, CHECKPOINT_NEWEST);
}
