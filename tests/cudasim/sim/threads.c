/* Runs a kernel: one block at a time, each thread a fiber. A thread runs until it must wait for
 * others, and a warp runs as far as it can before the next one starts. */
#include <string.h>
#include <sys/mman.h>

#include "sim.h"

enum { STACK_BYTES = 128 << 10, GUARD_BYTES = 64 << 10, STACK_STRIDE = STACK_BYTES + GUARD_BYTES };

struct thread {
    struct running_thread running;
    void *stack_pointer;
    uint3 index;

    /* Of the warp operation that it waits in. */
    unsigned mask;
    enum cudasim_warp_op op;
    int source_lane;
    uint64_t value, result;
};

/* Each mask has a bit for each lane. */
struct warp {
    unsigned live, runnable, waiting;
};

struct kernel {
    struct cudasim_launch launch;
    _Alignas(64) unsigned char arguments[];
};

static struct {
    const struct kernel *kernel;
    uint3 index;
    unsigned warp_count, live_count;
    struct warp warps[BLOCK_THREADS / WARP_LANES];
    struct thread threads[BLOCK_THREADS];
    struct cudasim_tally gathering, gathered;
    int barrier_line;
    uint32_t phase;
    char *stacks;
    void *host_stack_pointer;
} block;

_Thread_local struct running_thread *sim_thread;

static struct thread *self(void) { return (struct thread *)sim_thread; }

uint3 cudasim_thread_index(void) { return self()->index; }
uint3 cudasim_block_index(void) { return block.index; }
uint3 cudasim_block_size(void) { return block.kernel->launch.block; }
uint3 cudasim_grid_size(void) { return block.kernel->launch.grid; }
int cudasim_lane(void) { return sim_thread->now.thread % WARP_LANES; }

bool threads_own(const void *address)
{
    return (uintptr_t)address - (uintptr_t)block.stacks < (size_t)BLOCK_THREADS * STACK_STRIDE ||
           (uintptr_t)address - (uintptr_t)block.kernel->arguments <
               block.kernel->launch.argument_bytes;
}

_Noreturn void threads_abandon(void)
{
    fiber_switch(&self()->stack_pointer, block.host_stack_pointer);
    __builtin_unreachable();
}

static void open_barrier(void)
{
    block.gathered = block.gathering;
    block.gathering = (struct cudasim_tally){0};
    block.phase++;
    for (unsigned w = 0; w < block.warp_count; w++)
        block.warps[w].runnable = block.warps[w].live;
}

/* Once the running thread's own warp is stuck or done. */
static unsigned find_runnable_warp(unsigned w)
{
    if (block.warps[w].waiting)
        sim_fault(cudaErrorLaunchFailure,
                  "lanes %#x wait in a warp operation for lanes of their mask that never join it",
                  block.warps[w].waiting);
    if (!block.live_count)
        threads_abandon();
    if ((unsigned)block.gathering.arrived == block.live_count)
        open_barrier();
    do
        w = w + 1 == block.warp_count ? 0 : w + 1;
    while (!block.warps[w].runnable);
    return w;
}

static inline void yield(struct thread *thread)
{
    unsigned w = thread->running.now.thread / WARP_LANES;
    if (!block.warps[w].runnable)
        w = find_runnable_warp(w);
    unsigned lanes = block.warps[w].runnable;
    struct thread *next = &block.threads[w * WARP_LANES + (unsigned)__builtin_ctz(lanes)];
    block.warps[w].runnable = lanes & (lanes - 1);
    next->running.now.phase = block.phase;
    sim_thread = &next->running;
    if (next != thread)
        fiber_switch(&thread->stack_pointer, next->stack_pointer);
}

static unsigned lanes_with(const struct thread *lanes, unsigned group, uint64_t value)
{
    unsigned found = 0;
    for (int lane = 0; lane < WARP_LANES; lane++)
        found |= (unsigned)(lanes[lane].value == value) << lane;
    return found & group;
}

/* Ends the operation that `leader` waits in, if all of its mask that still run have joined it. */
static void complete_if_joined(struct warp *warp, struct thread *lanes, const struct thread *leader)
{
    unsigned group = leader->mask & warp->live;
    if (group & ~warp->waiting)
        return;
    unsigned ballot = leader->op == CUDASIM_BALLOT ? lanes_with(lanes, group, 1) : 0;
    uint16_t warp_phase = 0;
    for (unsigned left = group; left; left &= left - 1) {
        struct thread *lane = &lanes[__builtin_ctz(left)];
        if (lane->mask != leader->mask || lane->op != leader->op)
            return; /* That lane is in another operation, which may yet end. */
        warp_phase = MAX(warp_phase, lane->running.now.warp_phase);
    }
    for (unsigned left = group; left; left &= left - 1) {
        struct thread *lane = &lanes[__builtin_ctz(left)];
        if (leader->op == CUDASIM_SHUFFLE && !(group >> lane->source_lane & 1))
            sim_fault(cudaErrorLaunchFailure,
                      "a shuffle reads lane %d, which has ended or is outside its mask %#x",
                      lane->source_lane, leader->mask);
        if (leader->op == CUDASIM_SHUFFLE)
            lane->result = lanes[lane->source_lane].value;
        else if (leader->op == CUDASIM_SYNC)
            lane->running.now.warp_phase = warp_phase + 1;
        else
            lane->result =
                leader->op == CUDASIM_BALLOT ? ballot : lanes_with(lanes, group, lane->value);
    }
    warp->waiting &= ~group;
    warp->runnable |= group;
}

uint64_t cudasim_warp(enum cudasim_warp_op op, unsigned mask, uint64_t value, int source_lane)
{
    struct thread *thread = self();
    unsigned lane = thread->running.now.thread % WARP_LANES;
    struct warp *warp = &block.warps[thread->running.now.thread / WARP_LANES];
    thread->running.code = __builtin_return_address(0);
    if (!(mask >> lane & 1))
        sim_fault(cudaErrorLaunchFailure, "lane %u is outside the mask %#x of its warp operation",
                  lane, mask);
    thread->op = op;
    thread->mask = mask;
    thread->value = value;
    thread->source_lane = source_lane;
    warp->waiting |= 1u << lane;
    if (!(mask & warp->live & ~warp->waiting))
        complete_if_joined(warp, thread - lane, thread);
    yield(thread);
    return thread->result;
}

struct cudasim_tally cudasim_barrier(bool agrees, int line)
{
    sim_thread->code = __builtin_return_address(0);
    if (block.gathering.arrived && line != block.barrier_line)
        sim_fault(cudaErrorLaunchFailure, "threads wait at different barriers, on lines %d and %d",
                  block.barrier_line, line);
    block.barrier_line = line;
    block.gathering.arrived++;
    block.gathering.agreed += agrees;
    yield(self());
    return block.gathered;
}

static void thread_main(void)
{
    block.kernel->launch.call(block.kernel->launch.kernel, block.kernel->arguments);
    struct thread *thread = self(), *lanes = thread - cudasim_lane();
    struct warp *warp = &block.warps[thread->running.now.thread / WARP_LANES];
    warp->live &= ~(1u << cudasim_lane());
    block.live_count--;
    for (unsigned left = warp->waiting; left; left &= (left - 1) & warp->waiting)
        complete_if_joined(warp, lanes, &lanes[__builtin_ctz(left)]);
    yield(thread);
}

static uint3 index_in(uint3 size, size_t flat)
{
    return (uint3){flat % size.x, flat / size.x % size.y, flat / size.x / size.y};
}

static void run_block(unsigned thread_count)
{
    block.live_count = thread_count;
    block.warp_count = DIV_UP(thread_count, WARP_LANES);
    block.gathering = (struct cudasim_tally){0};
    block.phase++;
    for (unsigned w = 0; w < block.warp_count; w++) {
        unsigned live = UINT32_MAX >> (WARP_LANES - MIN(thread_count - w * WARP_LANES, WARP_LANES));
        block.warps[w] = (struct warp){.live = live, .runnable = w ? live : live - 1};
    }
    for (unsigned i = 0; i < thread_count; i++) {
        /* Staggered, or the tops of all the stacks would fight for the same lines of cache. */
        char *top = block.stacks + (size_t)(i + 1) * STACK_STRIDE - i % 32 * 384;
        block.threads[i].stack_pointer = fiber_new(top, thread_main);
        block.threads[i].running = (struct running_thread){{block.phase, 0, i}, block.phase, NULL};
    }
    sim_thread = &block.threads[0].running;
    fiber_switch(&block.host_stack_pointer, block.threads[0].stack_pointer);
    sim_thread = NULL;
}

static void run_kernel(void *payload)
{
    if (!block.stacks) {
        block.stacks = sim_map((size_t)BLOCK_THREADS * STACK_STRIDE, PROT_READ | PROT_WRITE);
        for (size_t i = 0; i < BLOCK_THREADS; i++)
            mprotect(block.stacks + i * STACK_STRIDE, GUARD_BYTES, PROT_NONE);
    }
    block.kernel = payload;
    uint3 grid = cudasim_grid_size(), size = cudasim_block_size();
    unsigned thread_count = size.x * size.y * size.z;
    for (unsigned i = 0; i < thread_count; i++)
        block.threads[i].index = index_in(size, i);
    cudaError_t *poison = &sim.poison[sim.running->device];
    *poison = sim_injected(CUDASIM_KERNEL);

    /* Last block first: CUDA promises no order, and code that counts on one expects the other. */
    for (size_t flat = (size_t)grid.x * grid.y * grid.z; flat-- && *poison == cudaSuccess;) {
        block.index = index_in(grid, flat);
        run_block(thread_count);
    }
}

static bool is_within(uint3 size, uint3 limit)
{
    return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

cudaError_t cudasim_launch(const struct cudasim_launch *launch, cudaStream_t stream)
{
    sim_lock();
    cudaError_t status = sim_check_stream(stream);
    uint3 size = launch->block;
    if (status == cudaSuccess &&
        (!is_within(launch->grid, (uint3){INT32_MAX, UINT16_MAX, UINT16_MAX}) ||
         !is_within(size, (uint3){BLOCK_THREADS, BLOCK_THREADS, 64}) ||
         size.x * size.y * size.z > BLOCK_THREADS || launch->dynamic_shared_bytes))
        status = cudaErrorInvalidConfiguration;
    if (status == cudaSuccess)
        status = sim_injected(CUDASIM_LAUNCH);
    if (status == cudaSuccess) {
        struct kernel *kernel =
            sim_enqueue(stream, run_kernel, sizeof *kernel + launch->argument_bytes);
        kernel->launch = *launch;
        memcpy(kernel->arguments, launch->arguments, launch->argument_bytes);
        sim.counts.launches++;
    }
    return sim_unlock(status);
}
