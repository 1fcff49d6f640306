#include "splat/scene/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/output.h"
#include "splat/scene/capture.h"
#include "splat/scene/names.h"

enum { PIECE_BYTES = 64 << 10, SKIMMED_BYTES = 256 << 10, LEAST_FILE_BYTES = 4096, MAX_DEPTH = 32 };

struct unpacking {
    struct archive *archive;
    const struct source_file *file;
    const struct job_host *host;
    struct product *product;
    bool skim;
    uint64_t bytes, most_bytes, disk_bytes;
    size_t links;
};

bool unpack_recognises(const struct source_file *file)
{
    static const struct {
        size_t offset;
        const char *magic;
    } signs[] = {{0, "PK\3\4"},   {0, "PK\5\6"},           {0, "\x1f\x8b"},         {0, "BZh"},
                 {0, "\3757zXZ"}, {0, "\x28\xb5\x2f\xfd"}, {0, "\x04\x22\x4d\x18"}, {257, "ustar"}};
    char start[512] = "";
    struct error ignored;
    if (!source_read_at(file, 0, start, MIN(sizeof start, file->bytes), &ignored))
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (memcmp(start + signs[i].offset, signs[i].magic, strlen(signs[i].magic)) == 0)
            return true;
    return false;
}

static bool fail_as_damaged(const struct unpacking *u, struct error *err)
{
    const char *cause = archive_error_string(u->archive);
    if (archive_errno(u->archive) == ENOMEM)
        return error_set(err, ERR_MEMORY, "no memory to unpack the archive");
    return error_set(err, ERR_INPUT, "the archive is truncated or damaged: %s",
                     cause ? cause : "it cannot be read");
}

static bool check_room(const struct unpacking *u, uint64_t more, struct error *err)
{
    if (more > u->most_bytes - u->bytes)
        return error_set(
            err, ERR_INPUT,
            "the archive holds over %.0f MiB, the limit for one of its size; unpack it "
            "yourself, and name the folder",
            0x1p-20 * (double)u->most_bytes);
    if (u->bytes + more > u->disk_bytes)
        return error_set(err, ERR_IO,
                         "cannot unpack the archive into %s, which has %.0f MiB to spare: %s",
                         u->product->folder, 0x1p-20 * (double)u->disk_bytes, strerror(ENOSPC));
    return true;
}

static bool charge(struct unpacking *u, uint64_t bytes, struct error *err)
{
    if (!check_room(u, bytes, err) || !loading_may_continue(u->host, err))
        return false;
    u->bytes += bytes;
    return true;
}

/* An entry's name inside the product; empty for litter. Like tar, it drops a leading slash. */
static bool clean_name(const char *stored, char name[PATH_MAX], int *depth, struct error *err)
{
    if (!stored || !name_format(name, "%s", stored + strspn(stored, "/\\")))
        return error_set(err, ERR_INPUT, "an entry's name is unreadable or too long");
    char parts[PATH_MAX], *rest = parts;
    bool is_litter = false;
    name_format(parts, "%s", name_tidy(name));
    *depth = 0;
    for (const char *part; (part = strsep(&rest, "/")); ++*depth) {
        if (strcmp(part, "..") == 0)
            return error_set(err, ERR_INPUT, "the entry %s leads out of the archive", stored);
        is_litter |= name_is_litter(part);
    }
    if (is_litter)
        name[0] = '\0';
    return *depth <= MAX_DEPTH ||
           error_set(err, ERR_INPUT, "an entry lies over %d folders deep", MAX_DEPTH);
}

static bool write_file(struct unpacking *u, const char *path, uint64_t most, struct error *err)
{
    struct output out;
    char piece[PIECE_BYTES];
    if (!output_open(&out, path, err))
        return false;
    la_ssize_t bytes = 1;
    for (uint64_t done = 0; bytes > 0 && done < most && !out.first_errno; done += (uint64_t)bytes) {
        bytes = archive_read_data(u->archive, piece, sizeof piece);
        if (bytes < 0 ? !fail_as_damaged(u, err) : !charge(u, (uint64_t)bytes, err)) {
            output_discard(&out);
            return false;
        }
        output_write(&out, piece, (size_t)bytes);
    }
    return output_close(&out, err);
}

/* tar stores a file that has several names once. */
static bool write_link(struct unpacking *u, const char *stored, const char *path, struct error *err)
{
    char name[PATH_MAX], target[PATH_MAX];
    int depth;
    if (!clean_name(stored, name, &depth, err))
        return false;
    u->links += !name_format(target, "%s/%s", u->product->files, name) || link(target, path) != 0;
    return true;
}

static bool unpack_entry(struct unpacking *u, struct archive_entry *entry, struct error *err)
{
    char name[PATH_MAX], path[PATH_MAX];
    const char *twin = archive_entry_hardlink(entry);
    int depth;
    if (!clean_name(archive_entry_pathname(entry), name, &depth, err))
        return false;
    if (archive_entry_is_encrypted(entry))
        return error_set(err, ERR_INPUT, "the archive has a password; unpack it yourself");
    uint64_t bytes = (uint64_t)MAX(archive_entry_size(entry), 0);
    if (!check_room(u, bytes, err))
        return false;
    if (!name[0] || (!twin && archive_entry_filetype(entry) != AE_IFREG)) {
        u->links += name[0] && archive_entry_filetype(entry) == AE_IFLNK;
        return charge(u, bytes, err); /* Skipping may mean inflating it too. */
    }
    if (!charge(u, LEAST_FILE_BYTES, err) || !product_path(u->product, name, path, err))
        return false;
    unlink(path); /* A later entry replaces an earlier one, and leaves its twins alone. */
    bool is_skimmed = u->skim && (name_is_photo(name) || name_is_video(name));
    return (twin ? write_link(u, twin, path, err)
                 : write_file(u, path, is_skimmed ? SKIMMED_BYTES : UINT64_MAX, err)) ||
           error_prefix(err, "%s", name);
}

static bool unpack_all(struct unpacking *u, struct error *err)
{
    int (*const abilities[])(struct archive *) = {
        archive_read_support_format_zip,  archive_read_support_format_tar,
        archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
        archive_read_support_filter_xz,   archive_read_support_filter_zstd,
        archive_read_support_filter_lz4};
    for (size_t i = 0; i < COUNT_OF(abilities); i++)
        abilities[i](u->archive);
    int fd = fileno(u->file->stream);
    if (lseek(fd, 0, SEEK_SET) != 0 || archive_read_open_fd(u->archive, fd, PIECE_BYTES) != 0)
        return fail_as_damaged(u, err);
    for (size_t count = 0; count <= UNPACK_MAX_ENTRIES; count++) {
        struct archive_entry *entry;
        int status = archive_read_next_header(u->archive, &entry);
        if (status == ARCHIVE_EOF)
            return true;
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_as_damaged(u, err);
        if (!unpack_entry(u, entry, err))
            return false;
        job_show_activity(u->host, "unpacking",
                          (double)lseek(fd, 0, SEEK_CUR) / (double)u->file->bytes);
    }
    return error_set(err, ERR_INPUT, "the archive has over %d entries", UNPACK_MAX_ENTRIES);
}

bool unpack(const struct source_file *file, const struct job_host *host, bool skim,
            struct product *product, struct error *err)
{
    struct statvfs disk;
    struct unpacking u = {.archive = archive_read_new(),
                          .file = file,
                          .host = host,
                          .product = product,
                          .skim = skim,
                          .most_bytes = UNPACK_MAX_RATIO * file->bytes + UNPACK_FREE_BYTES,
                          .disk_bytes = UINT64_MAX};
    if (statvfs(product->files, &disk) == 0) /* Other jobs need room for their checkpoints. */
        u.disk_bytes = disk.f_bavail / 10 * 9 * disk.f_frsize;
    /* libarchive converts names to the thread's locale, and "C" has no letters beyond ASCII. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0), before = uselocale(utf8);
    bool ok = u.archive ? unpack_all(&u, err)
                        : error_set(err, ERR_MEMORY, "no memory to unpack the archive");
    archive_read_free(u.archive);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    if (ok && u.links)
        job_log(host, LOG_WARNING,
                "left out %zu of the archive's entries, which are links; `tar -h` stores the files",
                u.links);
    return ok && product_complete(product, err);
}
