/* Makes a gtraind report the times that it would take on GTRAIN_MODEL_CORES cores. The linker puts
 * these functions in front of the real ones. A team's tasks run one after the other, and each one's
 * time goes to the thread that would have taken it. All else counts as serial.
 *
 * It shows serial work and uneven tasks, for one job on one device. It knows nothing of caches,
 * bandwidth, clock rates or threads that must wake, and so flatters short stages. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "jobs/runner.h"
#include "runtime/engine_internal.h"
#include "runtime/team.h"

enum { MOST_CORES = 256 };

#define HANDOVER_SECONDS 2e-6 /* Assumed, for starting and ending a run. */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(cores_available) __wrap_cores_available, __wrap_cores_allowed;
__typeof__(team_run) __wrap_team_run, __wrap_team_run_with_guest, __real_team_run;
__typeof__(scope_finish_op) __wrap_scope_finish_op, __real_scope_finish_op;
__typeof__(runner_train) __wrap_runner_train, __real_runner_train;
/* NOLINTEND(bugprone-reserved-identifier) */

static _Thread_local double saved_in_op;
static atomic_llong saved_nanoseconds;

struct seat {
    size_t first, end; /* Its tasks that are left. */
    double busy_until;
};

struct rehearsal {
    const struct team *team;
    size_t count;
    team_task *task;
    void *context;
    double longest;
};

/* As team.c does: its own from the front, and then the others' from the back. */
static size_t take_task(struct seat *seats, unsigned size, unsigned thread)
{
    unsigned owner = thread;
    while (seats[owner].first == seats[owner].end)
        owner = owner + 1 < size ? owner + 1 : 0;
    return owner == thread ? seats[owner].first++ : --seats[owner].end;
}

static void rehearse(void *context, size_t only, unsigned caller)
{
    (void)only, (void)caller;
    struct rehearsal *r = context;
    struct seat seats[MOST_CORES] = {0};
    unsigned size = team_size(r->team);
    for (unsigned i = 0; i < size; i++)
        seats[i] = (struct seat){.first = team_slice_start(r->team, r->count, i),
                                 .end = team_slice_start(r->team, r->count, i + 1)};
    for (size_t done = 0; done < r->count; done++) {
        unsigned thread = 0;
        for (unsigned i = 1; i < size; i++)
            thread = seats[i].busy_until < seats[thread].busy_until ? i : thread;
        size_t task = take_task(seats, size, thread);
        double start = clock_seconds();
        r->task(r->context, task, thread);
        seats[thread].busy_until += clock_seconds() - start;
        r->longest = MAX(r->longest, seats[thread].busy_until);
    }
}

void __wrap_team_run(struct team *team, size_t count, team_task *task, void *context)
{
    if (!team || team_size(team) == 1 || count < 2) {
        __real_team_run(NULL, count, task, context);
        return;
    }
    struct rehearsal r = {team, count, task, context, 0};
    double start = clock_seconds();
    __real_team_run(NULL, 1, rehearse, &r); /* For its floating-point mode. */
    double saved = clock_seconds() - start - r.longest - HANDOVER_SECONDS;
    saved_in_op += saved;
    saved_nanoseconds += (long long)(1e9 * saved);
}

void __wrap_team_run_with_guest(struct team *team, size_t count, team_task *task, void *context)
{
    __wrap_team_run(team, count, task, context);
}

unsigned __wrap_cores_available(void)
{
    const char *text = getenv("GTRAIN_MODEL_CORES");
    unsigned long cores = text ? strtoul(text, NULL, 10) : 1;
    return (unsigned)CLAMP(cores, 1, MOST_CORES);
}

unsigned __wrap_cores_allowed(void) { return __wrap_cores_available(); }

void __wrap_scope_finish_op(struct pending_op *op, double seconds, const struct error *err)
{
    __real_scope_finish_op(op, seconds - saved_in_op, err);
    saved_in_op = 0;
}

bool __wrap_runner_train(struct runner *runner, struct error *err)
{
    long long before = saved_nanoseconds;
    bool ok = __real_runner_train(runner, err);
    runner->train_seconds -= 1e-9 * (double)(saved_nanoseconds - before);
    return ok;
}
