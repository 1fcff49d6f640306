/* Pushing, waiting and failing. Static functions need the engine's lock. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/engine_internal.h"

/* Lives on the waiting thread's stack, and is signalled once. */
struct waiter {
    struct link link;
    const struct variable *variable; /* NULL to wait until the scope has `most_pending` ops. */
    size_t most_pending;
    struct pending_op *caller; /* NULL outside an op. */
    uint64_t below_serial;     /* Ops on the variable that were pushed later do not count. */
    size_t remaining_count;
    bool done;
    pthread_cond_t woken;
    uint64_t marks[MAX_STREAMS];
};

bool scope_has_failed(const struct scope *scope) { return atomic_load(&scope->failed); }

static bool uses(const struct pending_op *op, const struct variable *variable)
{
    for (size_t i = 0; i < op->access_count; i++)
        if (op->accesses[i].variable == variable)
            return true;
    return false;
}

static bool waits_for(const struct waiter *waiter, const struct pending_op *op)
{
    return op->serial < waiter->below_serial && uses(op, waiter->variable);
}

static bool has_waited_enough(const struct scope *scope, const struct waiter *waiter)
{
    if (!waiter->variable)
        return scope->pending_count <= waiter->most_pending;
    return waiter->remaining_count == 0;
}

static void wake_if_done(struct scope *scope, struct waiter *waiter)
{
    if (waiter->done || !has_waited_enough(scope, waiter))
        return;
    waiter->done = true;
    memcpy(waiter->marks, waiter->variable ? waiter->variable->marks : scope->marks,
           scope->engine->stream_count * sizeof *waiter->marks);
    pthread_cond_signal(&waiter->woken);
}

static void retire(struct pending_op *op)
{
    struct scope *scope = op->scope;
    accesses_leave(op);
    if (op->end_mark)
        scope->marks[op->stream_index] = op->end_mark;
    scope->pending_count--;
    LIST_EACH (at, &scope->waiters) {
        struct waiter *waiter = LIST_ITEM(at, struct waiter, link);
        if (waits_for(waiter, op))
            waiter->remaining_count--;
        wake_if_done(scope, waiter);
    }
    list_append(op->on_skipped ? &scope->unreported_ops : &scope->spare_ops, &op->link);
}

/* Here and not on a worker, so that a failed job never waits behind another job's op. */
static void retire_skipped(struct engine *engine)
{
    while (!list_is_empty(&engine->skipped))
        retire(LIST_ITEM(list_pop(&engine->skipped), struct pending_op, link));
}

static void fail(struct scope *scope, const struct error *failure)
{
    if (scope_has_failed(scope))
        return;
    scope->error = *failure;
    atomic_store(&scope->failed, true);
    engine_skip_ready(scope->engine, scope);
    retire_skipped(scope->engine);
}

static bool check(const struct scope *scope, struct error *err)
{
    if (scope_has_failed(scope))
        *err = scope->error;
    return !scope_has_failed(scope);
}

void scope_finish_op(struct pending_op *op, double seconds, const struct error *failure)
{
    struct scope *scope = op->scope;
    scope->timings[op->timing_index].runs++;
    scope->timings[op->timing_index].seconds += seconds;
    op->on_skipped = NULL;
    if (failure)
        fail(scope, failure);
    retire(op);
    retire_skipped(scope->engine);
}

/* Lets go of the lock. */
static void await_ops(struct scope *scope, struct waiter *waiter)
{
    list_append(&scope->waiters, &waiter->link);
    wake_if_done(scope, waiter);
    while (!waiter->done)
        pthread_cond_wait(&waiter->woken, &scope->engine->lock);
    list_remove(&waiter->link);
    pthread_cond_destroy(&waiter->woken);
}

/* Waits for the ops, and then for the work that they left on streams. Lets go of the lock. */
static void await(struct scope *scope, const struct variable *variable, struct pending_op *caller)
{
    struct engine *engine = scope->engine;
    struct waiter waiter = {
        .variable = variable,
        .caller = caller,
        .below_serial = scope->pushed_count,
        .remaining_count = variable ? variable->pending_count : 0,
        .woken = PTHREAD_COND_INITIALIZER,
    };
    await_ops(scope, &waiter);
    for (size_t s = 0; s < engine->stream_count; s++) {
        if (!waiter.marks[s])
            continue;
        struct error err;
        pthread_mutex_unlock(&engine->lock);
        bool ok = stream_synchronize(engine->streams[s], waiter.marks[s], &err);
        pthread_mutex_lock(&engine->lock);
        if (!ok)
            fail(scope, &err);
    }
}

/* Whether the variable has an op that cannot end before the caller does. Only a new wait can close
 * such a ring, since nothing waits for an op that is pushed later. */
static bool would_wait_for_itself(struct pending_op *caller, const struct variable *variable)
{
    struct link held;
    list_init(&held);
    held_add(&held, caller);
    bool found = false;
    for (struct link *next = held.next; !found && next != &held; next = next->next) {
        const struct pending_op *op = LIST_ITEM(next, struct pending_op, held);
        found = uses(op, variable);
        held_add_followers(&held, op);
        LIST_EACH (at, &caller->scope->waiters) {
            const struct waiter *waiter = LIST_ITEM(at, struct waiter, link);
            if (waiter->caller && waits_for(waiter, op))
                held_add(&held, waiter->caller);
        }
    }
    while (!list_is_empty(&held))
        list_pop(&held);
    return found;
}

static bool await_inside(struct pending_op *op, const struct variable *variable, struct error *err)
{
    struct scope *scope = op->scope;
    if (op->lane != &scope->pool.lane)
        return error_set(err, ERR_USAGE, "only a host op may wait for other ops");
    if (!variable || would_wait_for_itself(op, variable))
        return error_set(err, ERR_USAGE, "it would wait for itself");
    scope->pool.waiting_count++;
    blocking_pool_grow(scope);
    await(scope, variable, op);
    scope->pool.waiting_count--;
    return check(scope, err);
}

static bool end_wait(struct scope *scope, struct error *err)
{
    if (scope_has_failed(scope))
        await(scope, NULL, NULL);
    return check(scope, err);
}

bool scope_wait_variable(struct scope *scope, struct variable *variable, struct error *err)
{
    pthread_mutex_lock(&scope->engine->lock);
    struct pending_op *caller = engine_op_of_caller(scope);
    if (!caller)
        await(scope, variable, NULL);
    bool ok = caller ? await_inside(caller, variable, err) : end_wait(scope, err);
    pthread_mutex_unlock(&scope->engine->lock);
    return ok;
}

bool scope_wait_for_room(struct scope *scope, size_t most_pending, struct error *err)
{
    struct waiter waiter = {.most_pending = most_pending, .woken = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&scope->engine->lock);
    await_ops(scope, &waiter);
    bool ok = end_wait(scope, err);
    pthread_mutex_unlock(&scope->engine->lock);
    return ok;
}

uint64_t scope_pushed_count(struct scope *scope)
{
    pthread_mutex_lock(&scope->engine->lock);
    uint64_t count = scope->pushed_count;
    pthread_mutex_unlock(&scope->engine->lock);
    return count;
}

bool scope_wait(struct scope *scope, struct error *err)
{
    return scope_wait_variable(scope, NULL, err);
}

static bool find_timing(struct scope *scope, const char *name, size_t *index)
{
    for (*index = 0; *index < scope->timing_count; ++*index)
        if (scope->timings[*index].name == name || strcmp(scope->timings[*index].name, name) == 0)
            return true;
    if (scope->timing_count == scope->timing_capacity) {
        size_t capacity = MAX(2 * scope->timing_capacity, 16);
        struct op_timing *timings = realloc(scope->timings, capacity * sizeof *timings);
        if (!timings)
            return false;
        scope->timings = timings;
        scope->timing_capacity = capacity;
    }
    scope->timings[scope->timing_count++] = (struct op_timing){.name = name};
    return true;
}

static struct pending_op *take_spare_op(struct scope *scope)
{
    if (list_is_empty(&scope->spare_ops))
        return malloc(sizeof(struct pending_op));
    return LIST_ITEM(list_pop(&scope->spare_ops), struct pending_op, link);
}

static void add_op(struct scope *scope, const struct op *description)
{
    struct engine *engine = scope->engine;
    struct device *device = description->device;
    bool blocks = !device && description->may_block;
    struct error err;
    if (blocks && !blocking_pool_start(scope, &err)) {
        fail(scope, &err);
        return;
    }
    size_t timing_index;
    struct pending_op *op =
        find_timing(scope, description->name, &timing_index) ? take_spare_op(scope) : NULL;
    if (!op) {
        error_format(&err, ERR_MEMORY, "%s: no memory to queue it", description->name);
        fail(scope, &err);
        return;
    }
    list_init(&op->held);
    op->scope = scope;
    op->serial = scope->pushed_count++;
    op->step = scope->step;
    op->name = description->name;
    op->timing_index = timing_index;
    op->run = description->run;
    op->on_skipped = description->on_skipped;
    op->lane = blocks   ? &scope->pool.lane
               : device ? device_lane(engine, device, description->stream)
                        : &engine->lanes[engine->lane_count - 1];
    op->stream = device ? device_stream(device, description->stream) : NULL;
    op->stream_index = device ? device->index * STREAM_ROLES + description->stream : 0;
    assert(!device || engine->streams[op->stream_index] == op->stream);
    op->end_mark = 0;
    if (description->argument_bytes)
        memcpy(op->arguments, description->arguments, description->argument_bytes);
    scope->pending_count++;
    accesses_join(op, description);
}

bool scope_push(struct scope *scope, const struct op *op, struct error *err)
{
    assert(op->name && op->run && op->argument_bytes <= OP_MAX_ARGUMENT_BYTES);
    pthread_mutex_lock(&scope->engine->lock);
    if (!scope_has_failed(scope))
        add_op(scope, op);
    bool ok = check(scope, err);
    pthread_mutex_unlock(&scope->engine->lock);
    return ok;
}

bool scope_open(struct engine *engine, struct scope **out, struct error *err)
{
    struct scope *scope = calloc(1, sizeof *scope);
    if (!scope)
        return error_set(err, ERR_MEMORY, "no memory for a job's ops");
    scope->engine = engine;
    list_init(&scope->variables);
    list_init(&scope->spare_ops);
    list_init(&scope->unreported_ops);
    list_init(&scope->waiters);
    blocking_pool_init(&scope->pool);
    *out = scope;
    return true;
}

/* Not as they are skipped, since that is under the lock, and a callback may call the engine. */
void scope_report_skipped(struct scope *scope)
{
    pthread_mutex_lock(&scope->engine->lock);
    while (!list_is_empty(&scope->unreported_ops)) {
        struct pending_op *op =
            LIST_ITEM(list_pop(&scope->unreported_ops), struct pending_op, link);
        pthread_mutex_unlock(&scope->engine->lock);
        op->on_skipped(op->arguments);
        free(op);
        pthread_mutex_lock(&scope->engine->lock);
    }
    pthread_mutex_unlock(&scope->engine->lock);
}

void scope_close(struct scope *scope)
{
    if (!scope)
        return;
    scope_cancel(scope);
    pthread_mutex_lock(&scope->engine->lock);
    await(scope, NULL, NULL);
    pthread_mutex_unlock(&scope->engine->lock);
    scope_report_skipped(scope);
    blocking_pool_close(scope);
    LIST_EACH (at, &scope->variables)
        free(LIST_ITEM(at, struct variable, link));
    LIST_EACH (at, &scope->spare_ops)
        free(LIST_ITEM(at, struct pending_op, link));
    free(scope->timings);
    free(scope);
}

void scope_set_sync(struct scope *scope)
{
    pthread_mutex_lock(&scope->engine->lock);
    scope->sync = true;
    pthread_mutex_unlock(&scope->engine->lock);
}

void scope_set_step(struct scope *scope, int64_t step)
{
    pthread_mutex_lock(&scope->engine->lock);
    scope->step = step;
    pthread_mutex_unlock(&scope->engine->lock);
}

void scope_cancel(struct scope *scope)
{
    pthread_mutex_lock(&scope->engine->lock);
    fail(scope, &(struct error){.code = ERR_CANCELLED, .text = "cancelled"});
    pthread_mutex_unlock(&scope->engine->lock);
}

bool scope_add_variable(struct scope *scope, struct variable **out, struct error *err)
{
    struct variable *variable =
        calloc(1, sizeof *variable + scope->engine->stream_count * sizeof *variable->marks);
    if (!variable)
        return error_set(err, ERR_MEMORY, "no memory for a job's variables");
    list_init(&variable->blocked);
    pthread_mutex_lock(&scope->engine->lock);
    list_append(&scope->variables, &variable->link);
    pthread_mutex_unlock(&scope->engine->lock);
    *out = variable;
    return true;
}

size_t scope_timings(struct scope *scope, struct op_timing *timings, size_t capacity)
{
    pthread_mutex_lock(&scope->engine->lock);
    size_t count = MIN(scope->timing_count, capacity);
    for (size_t i = 0; i < count; i++)
        timings[i] = scope->timings[i];
    pthread_mutex_unlock(&scope->engine->lock);
    return count;
}
