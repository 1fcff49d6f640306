#include "splat/scene/source.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "splat/scene/capture.h"
#include "splat/scene/names.h"

struct source {
    const struct job_host *host;
    enum source_owner owner;
    void *listings; /* A tsearch tree, by folder. */
    bool lacked_memory;
    char path[];
};

bool source_open(const struct job_host *host, const char *path, enum source_owner owner,
                 struct source **out, struct error *err)
{
    size_t length = strlen(path);
    struct source *source = calloc(1, sizeof *source + length + 1);
    if (!source)
        return error_set(err, ERR_MEMORY, "no memory to open %s", path);
    source->host = host;
    source->owner = owner;
    memcpy(source->path, path, length - (length > 1 && path[length - 1] == '/'));
    *out = source;
    return true;
}

static void listing_free(void *item)
{
    struct listing *listing = item;
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].name);
    free(listing->entries);
    free(listing->folder);
    free(listing);
}

void source_close(struct source *source)
{
    if (source)
        tdestroy(source->listings, listing_free);
    free(source);
}

const struct job_host *source_host(const struct source *source) { return source->host; }

static bool open_name(const struct source *source, const char *name, int *fd, struct stat *info,
                      struct error *err)
{
    static const struct job_host unguarded = {0};
    bool is_ours = source->owner == SOURCE_OURS;
    char path[PATH_MAX];
    if ((is_ours && !name_stays_inside(name)) ||
        !name_format(path, "%s%s%s", *name == '/' ? "" : source->path,
                     *name == '/' || !*name ? "" : "/", name))
        return error_set(err, ERR_NOT_FOUND, "the file is missing");
    size_t length = strlen(path);
    if (length > 1 && path[length - 1] == '/')
        path[length - 1] = '\0';
    if (!job_open_input(is_ours ? &unguarded : source->host, path, fd, err))
        return err->code == ERR_NOT_FOUND && error_set(err, ERR_NOT_FOUND, "the file is missing");
    if (fstat(*fd, info) == 0)
        return true;
    error_format(err, ERR_IO, "cannot open the file: %m");
    close(*fd);
    return false;
}

bool source_open_file(const struct source *source, const char *name, struct source_file *file,
                      struct error *err)
{
    int fd;
    struct stat info;
    if (!open_name(source, name, &fd, &info, err))
        return false;
    FILE *stream = S_ISDIR(info.st_mode) ? NULL : fdopen(fd, "rb");
    if (!stream) {
        close(fd);
        return S_ISDIR(info.st_mode) ? error_set(err, ERR_INPUT, "a folder, not a file")
                                     : error_set(err, ERR_MEMORY, "no memory to read the file");
    }
    *file = (struct source_file){.stream = stream, .bytes = (uint64_t)info.st_size};
    return true;
}

bool source_read_at(const struct source_file *file, uint64_t offset, void *out, size_t bytes,
                    struct error *err)
{
    return (fseeko(file->stream, (off_t)offset, SEEK_SET) == 0 &&
            fread(out, 1, bytes, file->stream) == bytes) ||
           error_set(err, ERR_IO, "the system could not read the file to its end");
}

/* The S_IFMT bits, or 0 if it cannot be opened. */
static mode_t type_of(struct source *source, const char *name)
{
    int fd;
    struct stat info;
    struct error err;
    if (!open_name(source, name, &fd, &info, &err)) {
        source->lacked_memory |= err.code == ERR_MEMORY;
        return 0;
    }
    close(fd);
    return info.st_mode & S_IFMT;
}

static bool leads_to_folder(struct source *source, const char *folder, const struct dirent *entry)
{
    char name[PATH_MAX];
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return !name_is_photo(entry->d_name) && name_format(name, "%s%s", folder, entry->d_name) &&
           type_of(source, name) == S_IFDIR;
}

static int compare_entries(const void *a, const void *b)
{
    const struct listed_name *left = a, *right = b;
    int order = strcasecmp(left->name, right->name);
    return order ? order : strcmp(left->name, right->name);
}

static int compare_caseless(const void *a, const void *b)
{
    return strcasecmp(((const struct listed_name *)a)->name, ((const struct listed_name *)b)->name);
}

static int compare_folders(const void *a, const void *b)
{
    return strcmp(((const struct listing *)a)->folder, ((const struct listing *)b)->folder);
}

/* False if memory ran out. */
static bool read_folder(struct source *source, struct listing *listing)
{
    int fd;
    struct stat info;
    struct error err;
    if (!open_name(source, listing->folder, &fd, &info, &err)) {
        listing->is_unreadable = err.code != ERR_NOT_FOUND;
        return err.code != ERR_MEMORY;
    }
    DIR *folder = fdopendir(fd);
    if (!folder) {
        bool lacked_memory = errno == ENOMEM;
        close(fd);
        return !lacked_memory;
    }
    size_t capacity = 0;
    const struct dirent *next;
    while ((next = readdir(folder))) {
        struct listed_name *entries =
            array_with_room(listing->entries, listing->count, &capacity, sizeof *entries);
        if (!entries)
            break;
        listing->entries = entries;
        entries[listing->count].is_folder = leads_to_folder(source, listing->folder, next);
        if (!(entries[listing->count].name = strdup(next->d_name)))
            break;
        listing->count++;
    }
    bool is_complete = !next;
    closedir(folder);
    if (listing->count > 1)
        qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
    return is_complete;
}

const struct listing *source_list(struct source *source, const char *folder)
{
    static const struct listing nothing = {0};
    struct listing key = {.folder = (char *)folder};
    struct listing **known = tfind(&key, &source->listings, compare_folders);
    if (known)
        return *known;
    struct listing *listing = calloc(1, sizeof *listing);
    if (listing && (listing->folder = strdup(folder)) && read_folder(source, listing) &&
        tsearch(listing, &source->listings, compare_folders))
        return listing;
    if (listing)
        listing_free(listing);
    source->lacked_memory = true;
    return &nothing;
}

static const struct listed_name *find_entry(const struct listing *listing, char *name)
{
    struct listed_name key = {.name = name};
    if (listing->count == 0)
        return NULL;
    const struct listed_name *exact =
        bsearch(&key, listing->entries, listing->count, sizeof key, compare_entries);
    return exact ? exact
                 : bsearch(&key, listing->entries, listing->count, sizeof key, compare_caseless);
}

bool source_find(struct source *source, char found[PATH_MAX], const char *format, ...)
{
    char wanted[PATH_MAX], part[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(wanted, sizeof wanted, format, arguments);
    va_end(arguments);
    if (length < 0 || length >= PATH_MAX)
        return false;

    bool is_certain = wanted[0] != '/'; /* The folders above the scene are not ours to list. */
    for (char *at = wanted; *at && wanted[0] != '/'; at += strspn(at, "/")) {
        size_t bytes = strcspn(at, "/");
        *(char *)mempcpy(part, at, bytes) = '\0';
        *at = '\0';
        const struct listing *listing = source_list(source, wanted);
        const struct listed_name *entry = find_entry(listing, part);
        if (!entry && !listing->is_unreadable && strcmp(part, "..") != 0)
            return false;
        is_certain &= entry != NULL;
        at = mempcpy(at, entry ? entry->name : part, bytes);
    }
    if (!is_certain && !type_of(source, wanted))
        return false;
    memcpy(found, wanted, (size_t)length + 1);
    return true;
}

bool source_was_listed(const struct source *source, struct error *err)
{
    return !source->lacked_memory || error_set(err, ERR_MEMORY, "no memory to list the scene");
}
