/* The simulator's parts. One lock guards them all, and kernels run under it, on whichever thread
 * has to wait for them. */
#pragma once

#include <pthread.h>

#include "base/common.h"
#include "cudasim.h"
#include "cudasim_calls.h"

enum { SIM_DEVICES = 8, SIM_STREAMS = 32, WARP_LANES = 32, BLOCK_THREADS = 1024 };

/* What every word of fresh memory holds: a NaN as a float, and far out of range as an index. */
static const uint32_t POISON = 0xffc5e1a7;

/* How many pieces of work of each stream come before some point. */
struct clock {
    uint32_t counts[SIM_STREAMS];
};

struct work {
    struct work *next;
    void (*run)(void *payload);
    bool (*is_blocked)(struct work *work); /* Optional: asked once it is next to run. */
    int stream, device;
    struct clock clock; /* Counts this piece too. */
    _Alignas(64) unsigned char payload[];
};

struct injection {
    long spared;
    cudaError_t status; /* cudaSuccess once it is spent. */
};

struct sim {
    struct cudasim_machine machine;
    cudaError_t poison[SIM_DEVICES];
    struct injection injections[CUDASIM_POINTS];
    struct cudasim_counts counts;
    char fault[512];
    const struct work *running;
    long pending_collectives; /* From the call until the kernel has ended. */
};

extern struct sim sim;

/* machine.c */
void sim_lock(void);
cudaError_t sim_unlock(cudaError_t status); /* Makes a failure this thread's last error. */
int sim_current_device(void);
cudaError_t sim_status(void); /* Of the driver and the current device. */
cudaError_t sim_injected(enum cudasim_point point);
void *sim_calloc(size_t bytes);
void *sim_map(size_t bytes, int protection); /* Costs memory only where it is touched. */

/* Poisons the device of the running work. Inside a kernel it ends the kernel and never returns. */
void sim_fault(cudaError_t status, const char *format, ...) PRINTF_LIKE(2);

/* streams.c */
cudaError_t sim_check_stream(cudaStream_t stream);
void *sim_enqueue(cudaStream_t stream, void (*run)(void *payload), size_t payload_bytes);
struct work *sim_last_work(cudaStream_t stream);
int sim_stream_device(cudaStream_t stream);
void sim_reserve_stream(cudaStream_t stream, bool reserved); /* Any use of it is then a fault. */
void sim_finish_stream(cudaStream_t stream);
void sim_finish_device(int device);

/* memory.c */
enum access { ACCESS_READ, ACCESS_MOVE, ACCESS_WRITE }; /* A move may read fresh memory. */

void memory_open(void);
size_t memory_free_bytes(int device);
void memory_expose(bool exposed); /* Unless it is, touching device memory ends the process. */
bool memory_is_device(const void *address);
int memory_device(const void *address); /* Of an allocation. */
bool memory_is_pinned(const void *address, size_t bytes);
void memory_poison(void *address, size_t bytes);

/* For the running work: false after a fault. */
bool memory_access(const void *address, size_t bytes, enum access access);

/* threads.c */

/* Two threads' accesses are ordered if a barrier or, within a warp, a __syncwarp came between. */
struct moment {
    uint32_t phase; /* Counts barriers and blocks since the process began. */
    uint16_t warp_phase, thread;
};

struct running_thread {
    struct moment now;
    uint32_t block_phase; /* The phase in which its block began. */
    const void *code;     /* Its latest call of the simulator. */
};

/* NULL unless the calling thread of the host is inside a kernel. */
extern _Thread_local struct running_thread *sim_thread;

bool threads_own(const void *address); /* A kernel's stacks and arguments. */
_Noreturn void threads_abandon(void);

/* fiber.c */

/* Returns the stack pointer of a fiber that will call `entry`, which must not return. */
void *fiber_new(char *stack_top, void (*entry)(void));
void fiber_switch(void **save, void *resume);
