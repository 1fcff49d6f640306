/* Where a scene's files come from. Loaders open nothing by any other way.
 * Names are relative to the source or absolute, with forward slashes. A folder's name is empty or
 * ends in a slash.
 * Ownership: whoever opens a source closes it; it borrows the host. Threads: any may open files,
 * but only one at a time may list or find. */
#pragma once

#include <limits.h>
#include <stdio.h>

#include "runtime/job_kind.h"

struct source;

enum source_owner {
    SOURCE_USERS, /* Every name goes through job_open_input. */
    SOURCE_OURS,  /* Unpacked or posed by us, with no links. No name can lead out of it. */
};

struct source_file {
    FILE *stream; /* Seekable. The caller closes it with fclose. */
    uint64_t bytes;
};

struct listed_name {
    char *name;
    bool is_folder;
};

/* Sorted by name, whatever the letter case. A folder that cannot be read has no entries. */
struct listing {
    char *folder;
    struct listed_name *entries;
    size_t count;
    bool is_unreadable;
};

MUST_CHECK bool source_open(const struct job_host *host, const char *path, enum source_owner owner,
                            struct source **out, struct error *err);
void source_close(struct source *source); /* Accepts NULL. */
const struct job_host *source_host(const struct source *source);

/* Opens regular files only, and never waits. A missing file gives ERR_NOT_FOUND.
 * The message gives the cause alone; the caller adds the name. */
MUST_CHECK bool source_open_file(const struct source *source, const char *name,
                                 struct source_file *file, struct error *err);

/* Each folder is read once. The source owns the result. */
const struct listing *source_list(struct source *source, const char *folder);

/* Whether something has this name, in any letter case; `found` gets its own spelling. */
bool source_find(struct source *source, char found[PATH_MAX], const char *format, ...)
    PRINTF_LIKE(3);

/* Listing and finding cannot fail, so this says afterwards whether memory ran out in them. */
MUST_CHECK bool source_was_listed(const struct source *source, struct error *err);

/* Reads `bytes` from `offset`, all or nothing. */
MUST_CHECK bool source_read_at(const struct source_file *file, uint64_t offset, void *out,
                               size_t bytes, struct error *err);
