/* Device and pinned memory, and the checks on each access to device memory.
 * Allocations lie apart in one arena and no address is used twice, so a stray or stale pointer
 * finds no allocation. The arena is open only while work runs, so the host cannot touch it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim.h"

enum { CHUNK_BYTES = 1 << 16, ARENA_CHUNKS = 1 << 20, STAMP_COUNT_BITS = 27 };

/* A stamp is a stream and the count of a piece of work on it. */
struct history {
    uint32_t written, read;
};

struct allocation {
    char *data;
    size_t bytes;
    int device;
    struct history *words;                /* Device memory only. */
    uint32_t *earlier_reads[SIM_STREAMS]; /* A stamp a word; NULL until one is overtaken. */
    uint32_t overtaken_streams;           /* A bit for each of those that is there. */
    struct allocation *next;              /* Pinned memory only. */
};

static char *arena;
static size_t used_chunks = 1, used_bytes[SIM_DEVICES];
static struct allocation **owners; /* [ARENA_CHUNKS] */
static struct allocation *pinned;

bool memory_is_device(const void *address)
{
    return (uintptr_t)address - (uintptr_t)arena < (size_t)ARENA_CHUNKS * CHUNK_BYTES;
}

int memory_device(const void *address)
{
    return owners[((const char *)address - arena) / CHUNK_BYTES]->device;
}

static bool holds(const struct allocation *allocation, const void *address, size_t bytes)
{
    size_t offset = (uintptr_t)address - (uintptr_t)allocation->data;
    return offset <= allocation->bytes && bytes <= allocation->bytes - offset;
}

bool memory_is_pinned(const void *address, size_t bytes)
{
    for (const struct allocation *at = pinned; at; at = at->next)
        if (holds(at, address, bytes))
            return true;
    return false;
}

/* The handler resets itself, so the access then faults again and ends the process. */
static void on_segmentation_fault(int number, siginfo_t *info, void *context)
{
    static const char text[] = "cudasim: the host touches device memory\n";
    (void)number, (void)context;
    if (memory_is_device(info->si_addr) && write(STDERR_FILENO, text, sizeof text - 1) < 0)
        abort();
}

void memory_open(void)
{
    arena = sim_map((size_t)ARENA_CHUNKS * CHUNK_BYTES, PROT_NONE);
    owners = sim_map(ARENA_CHUNKS * sizeof(struct allocation *), PROT_READ | PROT_WRITE);
    const struct sigaction action = {.sa_sigaction = on_segmentation_fault,
                                     .sa_flags = SA_SIGINFO | SA_RESETHAND};
    sigaction(SIGSEGV, &action, NULL);
}

static void expose(void *data, size_t bytes, bool exposed)
{
    if (mprotect(data, bytes, exposed ? PROT_READ | PROT_WRITE : PROT_NONE) != 0)
        abort();
}

void memory_expose(bool exposed) { expose(arena, used_chunks * CHUNK_BYTES, exposed); }

void memory_poison(void *address, size_t bytes)
{
    for (unsigned char *at = address; bytes--; at++)
        *at = (unsigned char)(POISON >> 8 * ((uintptr_t)at % 4));
}

static bool is_before(uint32_t stamp, const struct work *work)
{
    return (stamp & ((1u << STAMP_COUNT_BITS) - 1)) <=
           work->clock.counts[stamp >> STAMP_COUNT_BITS];
}

static bool refuse(enum access access, size_t bytes, const char *reason)
{
    sim_fault(cudaErrorIllegalAddress, "a %s of %zu bytes %s",
              access == ACCESS_WRITE ? "write" : "read", bytes, reason);
    return false;
}

static size_t word_count(size_t bytes) { return bytes / 4 + 1; }

/* A write that follows this read need not follow the one that it replaces, so that one is kept. */
static void note_read(struct allocation *allocation, size_t i, uint32_t stamp,
                      const struct work *work)
{
    uint32_t *latest = &allocation->words[i].read;
    if (*latest != stamp && !is_before(*latest, work)) {
        uint32_t stream = *latest >> STAMP_COUNT_BITS;
        if (!allocation->earlier_reads[stream])
            allocation->earlier_reads[stream] =
                sim_map(word_count(allocation->bytes) * sizeof stamp, PROT_READ | PROT_WRITE);
        allocation->overtaken_streams |= 1u << stream;
        allocation->earlier_reads[stream][i] = *latest;
    }
    *latest = stamp;
}

static bool follows_reads(const struct allocation *allocation, size_t i, const struct work *work)
{
    for (uint32_t left = allocation->overtaken_streams; left; left &= left - 1)
        if (!is_before(allocation->earlier_reads[__builtin_ctz(left)][i], work))
            return false;
    return is_before(allocation->words[i].read, work);
}

bool memory_access(const void *address, size_t bytes, enum access access)
{
    const struct work *work = sim.running;
    if (!memory_is_device(address))
        return refuse(access, bytes, "is in host memory");
    struct allocation *allocation = owners[((const char *)address - arena) / CHUNK_BYTES];
    if (!allocation || !holds(allocation, address, bytes))
        return refuse(access, bytes, "is out of bounds, or of freed memory");
    if (sim_thread && allocation->device != work->device)
        return refuse(access, bytes, "is in another device's memory");

    uint32_t stamp = (uint32_t)work->stream << STAMP_COUNT_BITS | work->clock.counts[work->stream];
    size_t offset = (size_t)((const char *)address - allocation->data);
    bool fresh = access == ACCESS_READ;
    for (size_t i = offset / 4; i < DIV_UP(offset + bytes, 4); i++) {
        struct history *word = &allocation->words[i];
        if (!is_before(word->written, work))
            return refuse(access, bytes, "races with a write on another stream");
        if (access != ACCESS_WRITE)
            note_read(allocation, i, stamp, work);
        else if (follows_reads(allocation, i, work))
            word->written = stamp;
        else
            return refuse(access, bytes, "races with a read on another stream");
        fresh = fresh && ((const uint32_t *)allocation->data)[i] == POISON;
    }
    return !fresh || refuse(access, bytes, "is of fresh memory, which nothing has written");
}

/* Read at each call, so that a test can play a program that comes and goes. */
static size_t taken_by_others(int device)
{
    const char *path = getenv("CUDASIM_TAKEN");
    FILE *file = path ? fopen(path, "re") : NULL;
    char text[256] = "", *at = text;
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = 0;
    fclose(file);
    size_t mebibytes = 0;
    for (int i = 0; i <= device; i++)
        mebibytes = strtoul(at, &at, 10);
    return mebibytes << 20;
}

size_t memory_free_bytes(int device)
{
    size_t taken = used_bytes[device] + taken_by_others(device);
    return sim.machine.memory_bytes - MIN(taken, sim.machine.memory_bytes);
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    sim_lock();
    *total_bytes = sim.machine.memory_bytes;
    *free_bytes = memory_free_bytes(sim_current_device());
    return sim_unlock(sim_status());
}

static size_t history_bytes(size_t bytes) { return word_count(bytes) * sizeof(struct history); }

/* On a GPU this deadlocks only now and then. */
static void lock_to_allocate(const char *call)
{
    sim_lock();
    if (sim.pending_collectives)
        sim_fault(cudaErrorLaunchFailure, "%s is called while a collective pends", call);
}

cudaError_t cudaMalloc(void **out, size_t bytes)
{
    lock_to_allocate("cudaMalloc");
    int device = sim_current_device();
    size_t chunks = DIV_UP(bytes, CHUNK_BYTES);
    cudaError_t status = sim_status() != cudaSuccess ? sim_status() : sim_injected(CUDASIM_MALLOC);
    if (status == cudaSuccess &&
        (bytes > memory_free_bytes(device) || used_chunks + chunks >= ARENA_CHUNKS))
        status = cudaErrorMemoryAllocation;
    if (status != cudaSuccess)
        return sim_unlock(status);
    *out = NULL;
    if (!bytes)
        return sim_unlock(cudaSuccess);

    struct allocation *allocation = sim_calloc(sizeof *allocation);
    *allocation =
        (struct allocation){.data = arena + used_chunks * CHUNK_BYTES,
                            .bytes = bytes,
                            .device = device,
                            .words = sim_map(history_bytes(bytes), PROT_READ | PROT_WRITE)};
    for (size_t i = 0; i < chunks; i++)
        owners[used_chunks + i] = allocation;
    used_chunks += chunks + 1;
    used_bytes[device] += bytes;
    expose(allocation->data, bytes, true);
    for (size_t i = 0; i < DIV_UP(bytes, 4); i++)
        ((uint32_t *)allocation->data)[i] = POISON;
    expose(allocation->data, bytes, false);
    sim.counts.allocations++;
    sim.counts.live_objects++;
    *out = allocation->data;
    return sim_unlock(cudaSuccess);
}

cudaError_t cudaFree(void *data)
{
    lock_to_allocate("cudaFree");
    size_t first = memory_is_device(data) ? (size_t)((char *)data - arena) / CHUNK_BYTES : 0;
    struct allocation *allocation = owners[first];
    if (!allocation || allocation->data != data)
        return sim_unlock(data ? cudaErrorInvalidValue : sim_status());
    sim_finish_device(allocation->device);
    for (size_t i = 0; i < DIV_UP(allocation->bytes, CHUNK_BYTES); i++)
        owners[first + i] = NULL;
    madvise(data, allocation->bytes, MADV_DONTNEED);
    munmap(allocation->words, history_bytes(allocation->bytes));
    for (int s = 0; s < SIM_STREAMS; s++)
        if (allocation->earlier_reads[s])
            munmap(allocation->earlier_reads[s], word_count(allocation->bytes) * sizeof(uint32_t));
    used_bytes[allocation->device] -= allocation->bytes;
    sim.counts.live_objects--;
    free(allocation);
    return sim_unlock(sim_status());
}

cudaError_t cudaHostAlloc(void **out, size_t bytes, unsigned flags)
{
    (void)flags;
    lock_to_allocate("cudaHostAlloc");
    cudaError_t status =
        sim_status() != cudaSuccess ? sim_status() : sim_injected(CUDASIM_HOST_ALLOC);
    if (status != cudaSuccess)
        return sim_unlock(status);
    struct allocation *allocation = sim_calloc(sizeof *allocation);
    *allocation = (struct allocation){.data = sim_map(bytes, PROT_READ | PROT_WRITE),
                                      .bytes = bytes,
                                      .device = sim_current_device(),
                                      .next = pinned};
    pinned = allocation;
    sim.counts.allocations++;
    sim.counts.live_objects++;
    *out = allocation->data;
    return sim_unlock(cudaSuccess);
}

cudaError_t cudaFreeHost(void *data)
{
    lock_to_allocate("cudaFreeHost");
    for (struct allocation **at = &pinned; *at; at = &(*at)->next) {
        struct allocation *allocation = *at;
        if (allocation->data == data) {
            sim_finish_device(allocation->device);
            *at = allocation->next;
            munmap(data, allocation->bytes);
            free(allocation);
            sim.counts.live_objects--;
            return sim_unlock(sim_status());
        }
    }
    return sim_unlock(data ? cudaErrorInvalidValue : sim_status());
}
