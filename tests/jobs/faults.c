/* The linker's --wrap catches our allocations, and leaves the sanitizers theirs to watch. The disk
 * calls are defined here, so that the libraries' come here too. */
#include "tests/jobs/faults.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int armed = -1;
static atomic_long calls_left;
static atomic_bool is_lasting, has_struck;
static sqlite3_mem_methods sqlite_memory;

void faults_arm(enum fault fault, long n, bool lasts)
{
    calls_left = n;
    is_lasting = lasts;
    has_struck = false;
    armed = (int)fault;
}

bool faults_disarm(void)
{
    armed = -1;
    return has_struck;
}

static bool fails(enum fault fault)
{
    if (armed != (int)fault)
        return false;
    long left = calls_left--;
    if (left > 0 || (left < 0 && !is_lasting))
        return false;
    has_struck = true;
    errno = fault == FAULT_MEMORY ? ENOMEM : ENOSPC;
    return true;
}

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters { return fails(FAULT_MEMORY) ? NULL : __real_##name arguments; }

WRAP(void *, malloc, (size_t bytes), (bytes))
WRAP(void *, calloc, (size_t count, size_t bytes), (count, bytes))
WRAP(void *, realloc, (void *data, size_t bytes), (data, bytes))
WRAP(void *, reallocarray, (void *data, size_t count, size_t bytes), (data, count, bytes))
WRAP(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
WRAP(char *, strdup, (const char *text), (text))
WRAP(char *, strndup, (const char *text, size_t bytes), (text, bytes))

/* Results go through stdio, whose own calls of write stay inside the C library. */
size_t __real_fwrite_unlocked(const void *data, size_t size, size_t count, FILE *file);
size_t __wrap_fwrite_unlocked(const void *data, size_t size, size_t count, FILE *file);
size_t __wrap_fwrite_unlocked(const void *data, size_t size, size_t count, FILE *file)
{
    return size && count && fails(FAULT_DISK) ? 0 : __real_fwrite_unlocked(data, size, count, file);
}

static void *sqlite_malloc(int bytes)
{
    return fails(FAULT_MEMORY) ? NULL : sqlite_memory.xMalloc(bytes);
}

static void *sqlite_realloc(void *data, int bytes)
{
    return fails(FAULT_MEMORY) ? NULL : sqlite_memory.xRealloc(data, bytes);
}

void faults_install(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = __wrap_malloc, .free_fn = free});
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &sqlite_memory);
    sqlite3_mem_methods methods = sqlite_memory;
    methods.xMalloc = sqlite_malloc;
    methods.xRealloc = sqlite_realloc;
    sqlite3_config(SQLITE_CONFIG_MALLOC, &methods);
}

ssize_t write(int fd, const void *data, size_t bytes)
{
    return fd > STDERR_FILENO && fails(FAULT_DISK) ? -1 : syscall(SYS_write, fd, data, bytes);
}

ssize_t pwrite64(int fd, const void *data, size_t bytes, off64_t offset)
{
    return fails(FAULT_DISK) ? -1 : syscall(SYS_pwrite64, fd, data, bytes, offset);
}

int fsync(int fd)
{
    (void)fd;
    return fails(FAULT_DISK) ? -1 : 0;
}

int fdatasync(int fd) { return fsync(fd); }

int rename(const char *from, const char *to)
{
    return fails(FAULT_DISK) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
