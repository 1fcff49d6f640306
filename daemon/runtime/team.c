/* Each thread has a slice of a run's tasks. It takes its own from the front, and then the others'
 * from the back. A thread that wins a task knows that its run cannot end without it, so it may read
 * that run's description, and a thread that wakes late finds no task and touches nothing. */
#include "runtime/team.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "runtime/processor.h"
#include "runtime/thread.h"

enum { CACHE_LINE = 64, SPINS_BETWEEN_CLOCKS = 32 };

/* Bridges the gaps between the stages of a step, and is about what a sleep and a wake-up cost. */
static const double SPIN_SECONDS = 80e-6;

/* A waiter reads `rings`, checks its condition, and then waits for `rings` to change. */
struct bell {
    atomic_uint rings;
    atomic_uint sleepers;
};

#define SLICE_IS_OPEN ((uint64_t)1 << 31) /* To a guest. */

struct member {
    alignas(CACHE_LINE) _Atomic uint64_t slice; /* The first task left, and the end above it. */
    struct team *team;
    unsigned index;
    pthread_t thread;
};

struct team {
    /* Written once a run, by the caller. */
    alignas(CACHE_LINE) struct bell started;
    team_task *task;
    void *context;
    atomic_bool closing, busy;
    unsigned size, planned_size; /* The first counts the threads that have started. */
    double spin_seconds;
    struct member *members; /* Entry 0 stands for the caller. */

    alignas(CACHE_LINE) atomic_size_t unfinished;
    struct bell ended;

    alignas(CACHE_LINE) atomic_bool has_guest;
};

static void bell_ring(struct bell *bell, size_t wake_count)
{
    atomic_fetch_add(&bell->rings, 1);
    if (atomic_load(&bell->sleepers))
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE_PRIVATE, (int)MIN(wake_count, INT_MAX), NULL);
}

/* May return early. */
static void bell_wait(struct bell *bell, unsigned rings_seen, double spin_seconds)
{
    for (double end = clock_seconds() + spin_seconds; clock_seconds() < end;) {
        for (int i = 0; i < SPINS_BETWEEN_CLOCKS; i++) {
            if (atomic_load(&bell->rings) != rings_seen)
                return;
            processor_relax();
        }
    }
    atomic_fetch_add(&bell->sleepers, 1);
    syscall(SYS_futex, &bell->rings, FUTEX_WAIT_PRIVATE, rings_seen, NULL);
    atomic_fetch_sub(&bell->sleepers, 1);
}

enum taker { TAKER_OWNER, TAKER_OTHER, TAKER_GUEST };

static bool take_task(struct member *owner, enum taker taker, size_t *task)
{
    uint64_t slice = atomic_load(&owner->slice);
    for (bool from_back = taker != TAKER_OWNER;;) {
        uint64_t first = slice & (SLICE_IS_OPEN - 1), end = slice >> 32;
        if (first == end || (taker == TAKER_GUEST && !(slice & SLICE_IS_OPEN)))
            return false;
        *task = from_back ? end - 1 : first;
        uint64_t rest = from_back ? slice - ((uint64_t)1 << 32) : slice + 1;
        if (atomic_compare_exchange_weak(&owner->slice, &slice, rest))
            return true;
    }
}

/* Runs tasks until none is left. True if this thread ended the run. */
static bool take_tasks(struct team *team, unsigned thread)
{
    size_t taken = 0, task;
    for (unsigned i = 0; i < team->planned_size; i++)
        for (; take_task(&team->members[(thread + i) % team->planned_size],
                         i ? TAKER_OTHER : TAKER_OWNER, &task);
             taken++)
            team->task(team->context, task, thread);
    return taken && atomic_fetch_sub(&team->unfinished, taken) == taken;
}

static void *member_main(void *argument)
{
    const struct member *member = argument;
    struct team *team = member->team;
    float_mode_set(float_mode() | FLOAT_MODE_FLUSH_DENORMALS);
    for (;;) {
        unsigned rings = atomic_load(&team->started.rings);
        if (atomic_load(&team->closing))
            return NULL;
        if (take_tasks(team, member->index))
            bell_ring(&team->ended, 1);
        bell_wait(&team->started, rings, team->spin_seconds);
    }
}

static void share_tasks(struct team *team, size_t count, team_task *task, void *context, bool open)
{
    team->task = task;
    team->context = context;
    atomic_store(&team->unfinished, count);
    for (unsigned i = 0; i < team->size; i++) {
        uint64_t first = team_slice_start(team, count, i),
                 end = team_slice_start(team, count, i + 1);
        atomic_store_explicit(&team->members[i].slice,
                              end << 32 | (open ? SLICE_IS_OPEN : 0) | first, memory_order_release);
    }
    bell_ring(&team->started, count - 1);
    take_tasks(team, 0);
    for (;;) {
        unsigned rings = atomic_load(&team->ended.rings);
        if (atomic_load(&team->unfinished) == 0)
            return;
        bell_wait(&team->ended, rings, team->spin_seconds);
    }
}

static void run_tasks(struct team *team, size_t count, team_task *task, void *context, bool open)
{
    uint64_t mode = float_mode();
    float_mode_set(mode | FLOAT_MODE_FLUSH_DENORMALS);
    if (team && (team->size > 1 || open) && count > 1 && !atomic_exchange(&team->busy, true)) {
        share_tasks(team, count, task, context, open);
        atomic_store_explicit(&team->busy, false, memory_order_release);
    } else {
        for (size_t i = 0; i < count; i++)
            task(context, i, 0);
    }
    float_mode_set(mode);
}

void team_run(struct team *team, size_t count, team_task *task, void *context)
{
    run_tasks(team, count, task, context, false);
}

void team_run_with_guest(struct team *team, size_t count, team_task *task, void *context)
{
    run_tasks(team, count, task, context, true);
}

bool team_help(struct team *team)
{
    if (atomic_exchange(&team->has_guest, true))
        return false;
    size_t task;
    bool found = false;
    for (unsigned i = 0; !found && i < team->size; i++)
        found = take_task(&team->members[i], TAKER_GUEST, &task);
    if (found) {
        uint64_t mode = float_mode();
        float_mode_set(mode | FLOAT_MODE_FLUSH_DENORMALS);
        team->task(team->context, task, team->size);
        float_mode_set(mode);
        if (atomic_fetch_sub(&team->unfinished, 1) == 1)
            bell_ring(&team->ended, 1);
    }
    atomic_store_explicit(&team->has_guest, false, memory_order_release);
    return found;
}

bool team_open(unsigned size, struct team **out, struct error *err)
{
    struct team *team = aligned_alloc(alignof(struct team), sizeof *team);
    struct member *members = aligned_alloc(alignof(struct member), MAX(size, 1) * sizeof *members);
    if (!team || !members) {
        free(members);
        free(team);
        return error_set(err, ERR_MEMORY, "no memory for a team of %u threads", size);
    }
    /* With more threads than cores, spinning would hold up the very thread that it waits for. */
    *team = (struct team){
        .size = 1,
        .planned_size = MAX(size, 1),
        .spin_seconds = size <= cores_allowed() ? SPIN_SECONDS : 0,
        .members = members,
    };
    for (unsigned i = 0; i < team->planned_size; i++)
        members[i] = (struct member){.team = team, .index = i};
    for (; team->size < size; team->size++) {
        struct member *member = &members[team->size];
        if (!thread_start(&member->thread, "team", member_main, member, err)) {
            team_close(team);
            return false;
        }
    }
    *out = team;
    return true;
}

void team_close(struct team *team)
{
    if (!team)
        return;
    atomic_store(&team->closing, true);
    bell_ring(&team->started, team->size);
    for (unsigned i = 1; i < team->size; i++)
        pthread_join(team->members[i].thread, NULL);
    free(team->members);
    free(team);
}

unsigned team_size(const struct team *team) { return team->size; }

size_t team_slice_start(const struct team *team, size_t count, unsigned thread)
{
    return DIV_UP(count * thread, team->size);
}
