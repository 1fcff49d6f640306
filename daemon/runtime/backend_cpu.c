#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/backend.h"
#include "runtime/bulk.h"
#include "runtime/machine.h"
#include "runtime/memory.h"
#include "runtime/team.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

struct cpu {
    struct team *team;
    bool on_heap; /* Sanitizers know the bounds of heap blocks, and not those of mappings. */
};

static void cpu_close(void *context)
{
    struct cpu *cpu = context;
    team_close(cpu->team);
    free(cpu);
}

/* A mapping starts at a huge page but is not rounded up to one: its tail has ordinary pages, so
 * it never keeps more resident than was asked. */
static void *map_pages(size_t bytes)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t length = ROUND_UP(bytes, page_bytes);
    size_t slack = length >= HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : 0;
    char *mapped =
        mmap(NULL, length + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    if (!slack)
        return mapped;
    size_t head = -(uintptr_t)mapped % HUGE_PAGE_BYTES;
    if (head)
        munmap(mapped, head);
    munmap(mapped + head + length, slack - head);
    madvise(mapped + head, length, MADV_HUGEPAGE); /* Only a hint. */
    return mapped + head;
}

static void *cpu_raw_alloc(void *context, size_t bytes)
{
    const struct cpu *cpu = context;
    if (!cpu->on_heap)
        return map_pages(bytes);
    void *data;
    return posix_memalign(&data, BLOCK_ALIGNMENT, bytes) == 0 ? data : NULL;
}

static void cpu_raw_free(void *context, void *data, size_t bytes)
{
    const struct cpu *cpu = context;
    if (cpu->on_heap)
        free(data);
    else
        munmap(data, bytes);
}

static bool cpu_copy(void *context, enum stream_role stream, void *to, const void *from,
                     size_t bytes, struct error *err)
{
    (void)err;
    bulk_copy(team_for_role(((struct cpu *)context)->team, stream), to, from, bytes);
    return true;
}

static bool cpu_zero(void *context, enum stream_role stream, void *to, size_t bytes,
                     struct error *err)
{
    (void)err;
    bulk_zero(team_for_role(((struct cpu *)context)->team, stream), to, bytes);
    return true;
}

static const struct backend cpu_backend = {
    .type = DEVICE_CPU,
    .close = cpu_close,
    .raw_alloc = cpu_raw_alloc,
    .raw_free = cpu_raw_free,
    .upload = cpu_copy,
    .download = cpu_copy,
    .copy = cpu_copy,
    .zero = cpu_zero,
};

bool cpu_backend_open(struct device_spec *spec, unsigned threads, struct error *err)
{
    struct cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return error_set(err, ERR_MEMORY, "no memory for a device");
    if (!team_open(threads, &cpu->team, err)) {
        free(cpu);
        return false;
    }
    cpu->on_heap = spec->allocator == ALLOCATOR_DIRECT;
    spec->backend = &cpu_backend;
    spec->context = cpu;
    spec->team = cpu->team;
    processor_model(spec->model, sizeof spec->model);
    return true;
}
