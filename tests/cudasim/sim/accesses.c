/* Sees every load and store of a kernel. The .cu files are compiled with the compiler's thread and
 * alignment checks, and linked with these functions in place of the sanitizers' own.
 * __shared__ variables are statics without a value, so they lie in the program's .bss. */
#include <sys/mman.h>

#include "sim.h"

extern char __executable_start[], __bss_start[], _end[];

enum { SEVERAL_LANES = 0x4000, SEVERAL_WARPS = 0x8000, THREAD_BITS = BLOCK_THREADS - 1 };

/* The latest accesses to one byte of shared memory. A write marks every byte, and a read only every
 * fourth. Writes that race only with writes pass, as many threads may raise one flag. */
struct shared_byte {
    struct moment written, read, updated;
};

static struct shared_byte *shared_bytes;

static bool races(struct moment then, struct moment now)
{
    if (then.phase != now.phase || then.thread == now.thread)
        return false;
    bool same_warp = !(then.thread & SEVERAL_WARPS) &&
                     (then.thread & THREAD_BITS) / WARP_LANES == now.thread / WARP_LANES;
    return !same_warp || then.warp_phase == now.warp_phase;
}

/* For accesses that may overlap each other. */
static void note_among(struct moment *latest, struct moment now)
{
    if (races(*latest, now)) {
        bool same_warp = (latest->thread & THREAD_BITS) / WARP_LANES == now.thread / WARP_LANES;
        now.thread |=
            (latest->thread & SEVERAL_WARPS) | (same_warp ? SEVERAL_LANES : SEVERAL_WARPS);
    }
    *latest = now;
}

static void check_order(const char *what, struct moment then, const char *earlier)
{
    if (races(then, sim_thread->now))
        sim_fault(cudaErrorLaunchFailure,
                  "%s shared memory races with %s by thread %u: a barrier is missing", what,
                  earlier, then.thread & THREAD_BITS);
}

static void read_shared(struct shared_byte *byte, size_t bytes, bool atomic)
{
    bool fresh = true;
    for (size_t i = 0; i < bytes; i += 4) {
        fresh &= byte[i].written.phase < sim_thread->block_phase;
        check_order("a read of", byte[i].written, "a write");
        check_order("a read of", atomic ? byte[i].read : byte[i].updated,
                    atomic ? "a read" : "an atomic");
        note_among(atomic ? &byte[i].updated : &byte[i].read, sim_thread->now);
    }
    if (fresh)
        sim_fault(
            cudaErrorLaunchFailure,
            "a read of shared memory that its block has not yet written: is a barrier missing?");
}

static void write_shared(struct shared_byte *byte, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += 4) {
        check_order("a write to", byte[i].read, "a read");
        check_order("a write to", byte[i].updated, "an atomic");
    }
    for (size_t i = 0; i < bytes; i++)
        byte[i].written = sim_thread->now;
}

static struct shared_byte *find_shared(const void *address)
{
    size_t offset = (uintptr_t)address - (uintptr_t)__bss_start;
    size_t bytes = (uintptr_t)_end - (uintptr_t)__bss_start;
    if (offset >= bytes)
        return NULL;
    if (!shared_bytes)
        shared_bytes = sim_map(bytes * sizeof *shared_bytes, PROT_READ | PROT_WRITE);
    return &shared_bytes[offset];
}

static bool is_constant(const void *address)
{
    return (uintptr_t)address >= (uintptr_t)__executable_start &&
           (uintptr_t)address < (uintptr_t)__bss_start;
}

static inline void on_access(const void *address, size_t bytes, enum access access,
                             const void *code)
{
    if (!sim_thread || threads_own(address))
        return;
    sim_thread->code = code;
    struct shared_byte *shared = find_shared(address);
    if (shared && access == ACCESS_READ)
        read_shared(shared, bytes, false);
    else if (shared)
        write_shared(shared, bytes);
    else if (memory_is_device(address) ||
             !(is_constant(address) || memory_is_pinned(address, bytes)))
        memory_access(address, bytes, access);
}

void cudasim_atomic(void *address, size_t bytes)
{
    sim_thread->code = __builtin_return_address(0);
    struct shared_byte *shared = find_shared(address);
    if (shared)
        read_shared(shared, bytes, true);
    else if (memory_access(address, bytes, ACCESS_READ))
        memory_access(address, bytes, ACCESS_WRITE);
}

#define HOOK(name, parameters, bytes, access)                                                      \
    void name parameters;                                                                          \
    void name parameters { on_access(address, bytes, access, __builtin_return_address(0)); }

#define SIZED_HOOKS(bytes)                                                                         \
    HOOK(__tsan_read##bytes, (void *address), bytes, ACCESS_READ)                                  \
    HOOK(__tsan_write##bytes, (void *address), bytes, ACCESS_WRITE)

SIZED_HOOKS(1)
SIZED_HOOKS(2)
SIZED_HOOKS(4)
SIZED_HOOKS(8)
SIZED_HOOKS(16)
HOOK(__tsan_read_range, (void *address, size_t bytes), bytes, ACCESS_READ)
HOOK(__tsan_write_range, (void *address, size_t bytes), bytes, ACCESS_WRITE)

void __tsan_init(void);
void __tsan_init(void) {}

struct source_place {
    const char *file;
    unsigned line;
};

void __ubsan_handle_type_mismatch_v1(const struct source_place *place, void *address);
void __ubsan_handle_type_mismatch_v1(const struct source_place *place, void *address)
{
    if (!sim_thread)
        return;
    sim_thread->code = __builtin_return_address(0);
    sim_fault(cudaErrorMisalignedAddress, "%s:%u: %p is misaligned for its type", place->file,
              place->line, address);
}
