#include "splat/export/zip.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdlib.h>

static const char *cause_of(struct archive *archive)
{
    const char *cause = archive_error_string(archive);
    return cause ? cause : "its directory is missing";
}

static la_ssize_t on_write(struct archive *archive, void *output, const void *data, size_t bytes)
{
    (void)archive;
    output_write(output, data, bytes);
    return (la_ssize_t)bytes;
}

static bool put_entry(struct archive *archive, const struct zip_entry *entry)
{
    struct archive_entry *header = archive_entry_new();
    if (!header)
        return false;
    archive_entry_set_pathname(header, entry->name);
    archive_entry_set_mode(header, AE_IFREG | 0644);
    archive_entry_set_size(header, (la_int64_t)entry->bytes);
    bool ok = archive_write_header(archive, header) == ARCHIVE_OK &&
              archive_write_data(archive, entry->data, entry->bytes) == (la_ssize_t)entry->bytes;
    archive_entry_free(header);
    return ok;
}

bool zip_write(const char *path, const struct zip_entry *entries, size_t count, struct error *err)
{
    struct output output;
    if (!output_open(&output, path, err))
        return false;
    struct archive *archive = archive_write_new();
    bool ok = archive && archive_write_set_format_zip(archive) == ARCHIVE_OK &&
              archive_write_zip_set_compression_store(archive) == ARCHIVE_OK &&
              archive_write_set_bytes_per_block(archive, 0) == ARCHIVE_OK &&
              archive_write_open(archive, &output, NULL, on_write, NULL) == ARCHIVE_OK;
    for (size_t i = 0; ok && i < count; i++)
        ok = put_entry(archive, &entries[i]);
    ok = ok && archive_write_close(archive) == ARCHIVE_OK;
    archive_write_free(archive);
    if (!ok) /* The output keeps the disk's errors, which leaves only this one. */
        error_format(err, ERR_MEMORY, "no memory to write %s", path);
    return output_finish(&output, ok, err);
}

struct zip_source {
    const struct intake *in;
    uint8_t buffer[1 << 15];
};

static la_ssize_t on_read(struct archive *archive, void *context, const void **data)
{
    (void)archive;
    struct zip_source *source = context;
    *data = source->buffer;
    return (la_ssize_t)fread(source->buffer, 1, sizeof source->buffer, source->in->stream);
}

static la_int64_t on_seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    FILE *stream = ((struct zip_source *)context)->in->stream;
    return fseeko(stream, offset, whence) == 0 ? ftello(stream) : ARCHIVE_FATAL;
}

static bool fail_as_damaged(struct archive *archive, struct error *err)
{
    return error_set(err, ERR_INPUT, "the ZIP archive is truncated or damaged: %s",
                     cause_of(archive));
}

static bool take_entry(struct archive *archive, la_int64_t bytes, struct zip_entry *entry,
                       uint64_t most_bytes, struct error *err)
{
    if (bytes < 0 || (uint64_t)bytes > most_bytes)
        return error_set(err, ERR_INPUT, "it claims more bytes than the archive can hold");
    entry->bytes = (size_t)bytes;
    entry->data = malloc(entry->bytes + 1);
    if (!entry->data)
        return error_set(err, ERR_MEMORY, "no memory to read it");
    /* Asking for one byte more reaches the end, where the checksum is tested. */
    return archive_read_data(archive, entry->data, entry->bytes + 1) == bytes ||
           fail_as_damaged(archive, err);
}

static bool find_entry(struct archive *archive, struct zip_entry *entry, uint64_t most_bytes,
                       struct error *err)
{
    for (;;) {
        struct archive_entry *header;
        int status = archive_read_next_header(archive, &header);
        if (status == ARCHIVE_EOF)
            return error_set(err, ERR_INPUT,
                             "the ZIP archive has no such file, so it is not a SOG");
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_as_damaged(archive, err);
        const char *path = archive_entry_pathname(header),
                   *slash = path ? strrchr(path, '/') : NULL;
        if (path && strcmp(slash ? slash + 1 : path, entry->name) == 0)
            return take_entry(archive, archive_entry_size(header), entry, most_bytes, err);
    }
}

bool zip_read(const struct intake *in, struct zip_entry *entry, uint64_t most_bytes,
              struct error *err)
{
    struct zip_source source = {.in = in};
    if (fseeko(in->stream, 0, SEEK_SET) != 0)
        return error_set(err, ERR_IO, "cannot read the file: %m");
    struct archive *archive = archive_read_new();
    if (!archive)
        return error_set(err, ERR_MEMORY, "no memory to read the file");
    /* libarchive hides a name that the thread's locale cannot spell. */
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(unicode);
    /* Sizes may be in the central directory alone, which takes seeking. */
    archive_read_support_format_zip_seekable(archive);
    archive_read_set_seek_callback(archive, on_seek);
    bool ok = archive_read_open(archive, &source, NULL, on_read, NULL) == ARCHIVE_OK
                  ? find_entry(archive, entry, most_bytes, err)
                  : fail_as_damaged(archive, err);
    archive_read_free(archive);
    uselocale(before);
    if (unicode)
        freelocale(unicode);
    return ok;
}
