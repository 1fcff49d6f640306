/* The browser page's files, which embed.py puts into the daemon. */
#pragma once

#include <stddef.h>

struct page_file {
    const char *name, *type, *data;
    size_t bytes;
};

extern const struct page_file page_files[]; /* Ends with a NULL name. */
