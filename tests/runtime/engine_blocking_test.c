/* Host ops that block or call back into the engine, and what becomes of ops when a scope ends. */
#include <string.h>

#include "base/clock.h"
#include "runtime/engine_internal.h"
#include "tests/runtime/engine_rig.h"
#include "tests/runtime/latch.h"
#include "tests/support/harness.h"

enum { MEETING = 24, DEPTH = 80, PUSHERS = 4, TICKETS = 3000, ROUNDS = 12 };

struct errand {
    struct engine_rig *rig;
    struct latch *latch;
    struct variable *variable;
    int number;
    void *shared;
};

static bool push(int place, op_function *run, struct errand errand, struct variable *writes,
                 struct error *err)
{
    struct op op = {.name = "errand",
                    .device = errand.rig->list.devices[place],
                    .may_block = true,
                    .run = run,
                    .arguments = &errand,
                    .argument_bytes = sizeof errand,
                    .writes = {writes}};
    return scope_push(errand.rig->scope, &op, err);
}

static bool run_meet(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream;
    return latch_meet(((const struct errand *)arguments)->latch) ||
           error_set(err, ERR_DEVICE, "nobody came");
}

TEST(ops_that_block_each_get_a_thread_beside_the_devices)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    struct latch all = {.remaining = MEETING};
    for (int i = 0; i < MEETING; i++)
        CHECK(t, push(MIN(i, HOST), run_meet, (struct errand){.rig = &rig, .latch = &all}, NULL,
                      &rig.err));
    CHECK_THAT(t, scope_wait(rig.scope, &rig.err), "%s", rig.err.text);
    engine_rig_close(&rig);
}

static bool run_count(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream, (void)err;
    ++*(int *)((const struct errand *)arguments)->shared;
    return true;
}

/* The last of them has a device count, and each counts once the one below it has. */
static bool run_descend(struct stream *stream, const void *arguments, struct error *err)
{
    struct errand e = *(const struct errand *)arguments;
    bool is_last = --e.number == 0;
    return scope_add_variable(e.rig->scope, &e.variable, err) &&
           push(is_last ? CPU_1 : HOST, is_last ? run_count : run_descend, e, e.variable, err) &&
           scope_wait_variable(e.rig->scope, e.variable, err) && *(int *)e.shared == e.number + 1 &&
           run_count(stream, arguments, err);
}

TEST(host_ops_may_push_and_wait_deeper_than_the_pool_is_wide)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    int count = 0;
    CHECK(t, push(HOST, run_descend,
                  (struct errand){.rig = &rig, .number = DEPTH, .shared = &count}, NULL, &rig.err));
    CHECK_THAT(t, scope_wait(rig.scope, &rig.err), "%s", rig.err.text);
    CHECK(t, count == DEPTH + 1);
    engine_rig_close(&rig);
}

static bool run_wait(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream;
    const struct errand *e = arguments;
    if (e->latch && !latch_meet(e->latch))
        return false;
    return scope_wait_variable(e->rig->scope, e->variable, err);
}

TEST(a_wait_that_could_never_end_fails_its_op)
{
    static const struct {
        int place, variable;
        const char *cause;
    } cases[] = {{CPU_0, 1, "only a host op"}, {HOST, 0, "for itself"}, {HOST, -1, "for itself"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct engine_rig rig;
        engine_rig_open(&rig);
        struct variable *awaited = cases[i].variable < 0 ? NULL : rig.variables[cases[i].variable];
        CHECK(t, push(cases[i].place, run_wait, (struct errand){.rig = &rig, .variable = awaited},
                      rig.variables[0], &rig.err));
        CHECK(t, !scope_wait(rig.scope, &rig.err) && strstr(rig.err.text, cases[i].cause));
        engine_rig_close(&rig);
    }
}

TEST(a_wait_for_an_op_that_is_queued_behind_the_caller_is_refused)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    struct variable **v = rig.variables;
    struct latch pushed = {.remaining = 2};
    struct errand errand = {.rig = &rig, .latch = &pushed, .variable = v[2]};
    const struct op behind[] = {{.name = "reader", .run = run_count, .reads = {v[0]}},
                                {.name = "link", .run = run_count, .reads = {v[0], v[1]}},
                                {.name = "awaited", .run = run_count, .writes = {v[1], v[2]}}};
    CHECK(t, push(HOST, run_wait, errand, v[0], &rig.err));
    for (size_t i = 0; i < COUNT_OF(behind); i++)
        CHECK(t, scope_push(rig.scope, &behind[i], &rig.err));
    CHECK(t, latch_meet(&pushed));
    CHECK(t, !scope_wait(rig.scope, &rig.err) && strstr(rig.err.text, "for itself"));
    engine_rig_close(&rig);
}

TEST(a_ring_of_ops_that_wait_for_each_other_is_refused)
{
    for (int size = 2; size <= 4; size++) {
        struct engine_rig rig;
        engine_rig_open(&rig);
        struct latch all = {.remaining = size};
        for (int i = 0; i < size; i++) {
            struct errand errand = {
                .rig = &rig, .latch = &all, .variable = rig.variables[(i + 1) % size]};
            CHECK(t, push(HOST, run_wait, errand, rig.variables[i], &rig.err));
        }
        CHECK(t, !scope_wait(rig.scope, &rig.err) && rig.err.code == ERR_USAGE);
        engine_rig_close(&rig);
    }
}

static bool push_reader(op_function *run, struct errand errand, struct variable *reads)
{
    struct op op = {.name = "reader",
                    .may_block = true,
                    .run = run,
                    .arguments = &errand,
                    .argument_bytes = sizeof errand,
                    .reads = {reads}};
    return scope_push(errand.rig->scope, &op, &errand.rig->err);
}

static bool await_waiting_ops(struct scope *scope, size_t count)
{
    size_t waiting = 0;
    for (double end = clock_seconds() + 30; waiting < count && clock_seconds() < end;) {
        sched_yield();
        pthread_mutex_lock(&scope->engine->lock);
        waiting = scope->pool.waiting_count;
        pthread_mutex_unlock(&scope->engine->lock);
    }
    return waiting == count;
}

/* The first wait began before the last op was pushed, so the two waits are no ring. */
TEST(a_wait_ignores_later_ops_even_after_a_cancel)
{
    for (int cancels = 0; cancels <= 1; cancels++) {
        struct engine_rig rig;
        engine_rig_open(&rig);
        struct variable *shared = rig.variables[0], *own = rig.variables[1];
        struct latch release = {.remaining = 2};
        CHECK(t, push_reader(run_meet, (struct errand){.rig = &rig, .latch = &release}, shared));
        CHECK(t, push(HOST, run_wait, (struct errand){.rig = &rig, .variable = shared}, own,
                      &rig.err));
        CHECK(t, await_waiting_ops(rig.scope, 1));
        CHECK(t, push_reader(run_wait, (struct errand){.rig = &rig, .variable = own}, shared));
        CHECK(t, await_waiting_ops(rig.scope, 2));
        if (cancels)
            scope_cancel(rig.scope);
        CHECK(t, latch_meet(&release));
        CHECK(t, scope_wait(rig.scope, &rig.err) == !cancels);
        engine_rig_close(&rig);
    }
}

TEST(a_wait_for_room_leaves_the_newest_ops_pending)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    struct latch release = {.remaining = 2};
    int count = 0;
    struct errand errand = {.rig = &rig, .latch = &release, .shared = &count};
    for (int i = 0; i < 100; i++)
        CHECK(t, push(CPU_0, i == 98 ? run_meet : run_count, errand, rig.variables[0], &rig.err));
    CHECK(t, scope_wait_for_room(rig.scope, 2, &rig.err) && count == 98);
    CHECK(t, latch_meet(&release) && scope_wait(rig.scope, &rig.err) && count == 99);
    engine_rig_close(&rig);
}

enum ending { BY_CANCEL, BY_FAILURE, BY_CLOSE, ENDINGS };

/* Each ticket stands for one push. */
struct lottery {
    struct engine_rig rig;
    enum ending ending;
    int last_calm_ticket;
    struct latch time_to_end;
    atomic_int next;
    struct ticket {
        bool was_taken;
        atomic_int runs, skips;
    } tickets[TICKETS];
};

static bool draw_ticket(struct lottery *l);

static bool run_ticket(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream;
    const struct errand *e = arguments;
    struct lottery *l = e->shared;
    l->tickets[e->number].runs++;
    if (e->number % 3 == 0)
        draw_ticket(l);
    if (e->number != l->last_calm_ticket)
        return true;
    for (int i = 0; i < 4 * RIG_VARIABLES; i++) /* Some of these must wait for this one. */
        draw_ticket(l);
    latch_arrive(&l->time_to_end);
    while (l->ending != BY_FAILURE && !scope_has_failed(l->rig.scope))
        sched_yield();
    return error_set(err, ERR_INPUT, "bad luck");
}

static void on_ticket_skipped(const void *arguments)
{
    const struct errand *e = arguments;
    ((struct lottery *)e->shared)->tickets[e->number].skips++;
}

static bool draw_ticket(struct lottery *l)
{
    struct errand e = {.number = l->next++, .shared = l};
    if (e.number >= TICKETS)
        return false;
    struct error err;
    bool is_fateful = e.number == l->last_calm_ticket; /* It must not hold up a shared worker. */
    struct op op = {.name = "ticket",
                    .device = l->rig.list.devices[is_fateful ? HOST : e.number % PLACES],
                    .may_block = is_fateful || e.number % 2,
                    .run = run_ticket,
                    .on_skipped = on_ticket_skipped,
                    .arguments = &e,
                    .argument_bytes = sizeof e,
                    .reads = {l->rig.variables[e.number % 7]},
                    .writes = {l->rig.variables[e.number % RIG_VARIABLES]}};
    return l->tickets[e.number].was_taken = scope_push(l->rig.scope, &op, &err);
}

static void *pusher_main(void *lottery)
{
    while (draw_ticket(lottery))
        continue;
    return NULL;
}

static void run_lottery(struct test *t, struct lottery *l)
{
    pthread_t pushers[PUSHERS];
    engine_rig_open(&l->rig);
    for (int i = 0; i < PUSHERS; i++)
        if (pthread_create(&pushers[i], NULL, pusher_main, l) != 0)
            abort();
    CHECK(t, latch_wait(&l->time_to_end));
    if (l->ending == BY_CANCEL)
        scope_cancel(l->rig.scope);
    for (int i = 0; i < PUSHERS; i++)
        pthread_join(pushers[i], NULL);
    if (l->ending != BY_CLOSE) {
        CHECK(t, !scope_wait(l->rig.scope, &l->rig.err));
        scope_report_skipped(l->rig.scope);
    }
    engine_rig_close(&l->rig);
}

TEST(every_op_runs_or_is_skipped_exactly_once_however_its_scope_ends)
{
    int runs = 0, skips[ENDINGS] = {0};
    for (int round = 0; round < ROUNDS; round++) {
        struct lottery *l = calloc(1, sizeof *l);
        REQUIRE(t, l);
        l->ending = round % ENDINGS;
        l->last_calm_ticket = (int)random_below(&t->random, TICKETS / 4);
        l->time_to_end.remaining = 1;
        run_lottery(t, l);
        for (const struct ticket *ticket = l->tickets; ticket < l->tickets + TICKETS; ticket++) {
            CHECK(t, ticket->runs + ticket->skips == ticket->was_taken);
            runs += ticket->runs;
            skips[l->ending] += ticket->skips;
        }
        free(l);
    }
    CHECK(t, runs > 0 && skips[BY_CANCEL] > 0 && skips[BY_FAILURE] > 0 && skips[BY_CLOSE] > 0);
}
