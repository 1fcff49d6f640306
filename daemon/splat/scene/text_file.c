#include "splat/scene/text_file.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_UTF16_BYTES = 1 << 30 };

/* Returns the bytes written, or SIZE_MAX. */
static size_t to_utf8(const char *encoding, const char *text, size_t bytes, char *out, size_t room)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return SIZE_MAX;
    char *from = (char *)text, *to = out;
    size_t status = iconv(converter, &from, &bytes, &to, &room);
    iconv_close(converter);
    return status == SIZE_MAX ? SIZE_MAX : (size_t)(to - out);
}

static bool convert_utf16(const struct source_file *file, struct source_file *out,
                          struct error *err)
{
    if (file->bytes > MAX_UTF16_BYTES)
        return error_set(err, ERR_INPUT, "the file is UTF-16 and over 1 GiB; save it as UTF-8");
    size_t room = 2 * file->bytes;
    char *text = malloc(file->bytes + room);
    out->stream = text ? fmemopen(NULL, room, "w+") : NULL;
    bool ok = out->stream ? source_read_at(file, 0, text, file->bytes, err)
                          : error_set(err, ERR_MEMORY, "no memory to convert the file from UTF-16");
    if (ok) {
        out->bytes = to_utf8("UTF-16", text, file->bytes, text + file->bytes, room);
        ok = (out->bytes != SIZE_MAX &&
              fwrite(text + file->bytes, 1, out->bytes, out->stream) == out->bytes) ||
             error_set(err, ERR_INPUT, "the file starts as UTF-16, but is truncated or damaged");
    }
    free(text);
    if (!ok && out->stream)
        fclose(out->stream);
    return ok;
}

bool text_file_open(const struct source *source, const char *name, struct source_file *file,
                    struct error *err)
{
    if (!source_open_file(source, name, file, err))
        return false;
    char mark[3] = "";
    if (fread(mark, 2, 1, file->stream) == 1 &&
        (strcmp(mark, "\xff\xfe") == 0 || strcmp(mark, "\xfe\xff") == 0)) {
        struct source_file wide = *file;
        bool ok = convert_utf16(&wide, file, err);
        fclose(wide.stream);
        if (!ok)
            return false;
    }
    rewind(file->stream);
    return true;
}

bool text_from_ansi(char out[PATH_MAX], const char *name)
{
    size_t bytes = strlen(name) + 1, written = to_utf8("WINDOWS-1252", name, bytes, out, PATH_MAX);
    return written != SIZE_MAX && written != bytes;
}
