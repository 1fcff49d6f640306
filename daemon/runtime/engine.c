/* The workers. An op finishes, for the engine, when its function returns. Work that it left on a
 * stream is marked, and whatever depends on it follows that mark. */
#include <stdlib.h>

#include "base/clock.h"
#include "runtime/engine_internal.h"
#include "runtime/team.h"
#include "runtime/thread.h"

void engine_add_ready(struct engine *engine, struct pending_op *op)
{
    if (op->scope->error.code != ERR_NONE) {
        list_append(&engine->skipped, &op->link);
        return;
    }
    list_append(&op->lane->ready, &op->link);
    op->lane->ready_count++;
    pthread_cond_signal(&op->lane->filled);
    if (op->lane == &op->scope->pool.lane)
        blocking_pool_grow(op->scope);
}

static void skip_in_lane(struct engine *engine, struct lane *lane, const struct scope *scope)
{
    LIST_EACH (at, &lane->ready) {
        if (LIST_ITEM(at, struct pending_op, link)->scope == scope) {
            list_remove(at);
            lane->ready_count--;
            list_append(&engine->skipped, at);
        }
    }
}

void engine_skip_ready(struct engine *engine, struct scope *scope)
{
    for (size_t i = 0; i < engine->lane_count; i++)
        skip_in_lane(engine, &engine->lanes[i], scope);
    skip_in_lane(engine, &scope->pool.lane, scope);
}

static bool is_caller(const struct worker *worker, const struct scope *scope)
{
    return worker->op && worker->op->scope == scope &&
           pthread_equal(worker->runs_as, pthread_self());
}

struct pending_op *engine_op_of_caller(struct scope *scope)
{
    const struct engine *engine = scope->engine;
    for (size_t i = 0; i < engine->worker_count; i++)
        if (is_caller(&engine->workers[i], scope))
            return engine->workers[i].op;
    LIST_EACH (at, &scope->pool.workers)
        if (is_caller(LIST_ITEM(at, struct worker, link), scope))
            return LIST_ITEM(at, struct worker, link)->op;
    return NULL;
}

/* Without the lock. */
static bool run_op(struct engine *engine, struct pending_op *op, const uint64_t *marks, bool sync,
                   struct error *err)
{
    if (op->stream)
        op->stream->terms = (struct op_terms){.step = op->step, .sync = sync};
    bool ok = true;
    for (size_t s = 0; ok && s < engine->stream_count; s++)
        ok = !marks[s] || stream_follow(op->stream, engine->streams[s], marks[s], err);
    ok = ok && op->run(op->stream, op->arguments, err);
    if (!op->stream)
        return ok;

    struct error later; /* An op that failed may have issued work too. */
    if (!stream_mark(op->stream, &op->end_mark, ok ? err : &later))
        return false;
    return ok && (!sync || stream_synchronize(op->stream, op->end_mark, err));
}

void worker_take_op(struct worker *worker)
{
    struct engine *engine = worker->engine;
    struct pending_op *op = LIST_ITEM(list_pop(&worker->lane->ready), struct pending_op, link);
    worker->lane->ready_count--;
    worker->op = op;
    worker->runs_as = pthread_self();
    bool blocks = worker->lane == &op->scope->pool.lane;
    op->scope->pool.busy_count += blocks;
    uint64_t marks[MAX_STREAMS];
    accesses_collect_marks(op, marks);
    bool sync = op->scope->sync;
    pthread_mutex_unlock(&engine->lock);

    struct error err = {.code = ERR_NONE};
    double start = clock_seconds();
    bool ok = run_op(engine, op, marks, sync, &err);
    double seconds = clock_seconds() - start;
    if (!ok && err.code == ERR_NONE)
        error_format(&err, ERR_DEVICE, "failed without giving a reason");
    if (!ok)
        error_format_prefix(&err, "%s", op->name);

    pthread_mutex_lock(&engine->lock);
    worker->op = NULL;
    op->scope->pool.busy_count -= blocks;
    scope_finish_op(op, seconds, ok ? NULL : &err);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    struct engine *engine = worker->engine;
    if (worker->device && worker->device->spec.backend->bind_thread)
        worker->device->spec.backend->bind_thread(worker->device->spec.context);
    /* A collective that overlaps the kernels must not wait for the end of their turn. */
    if (worker->device && worker->lane == device_lane(engine, worker->device, STREAM_COLLECTIVE))
        thread_ask_for_prompt_turns();

    pthread_mutex_lock(&engine->lock);
    while (!engine->closing) {
        if (list_is_empty(&worker->lane->ready))
            pthread_cond_wait(&worker->lane->filled, &engine->lock);
        else
            worker_take_op(worker);
    }
    pthread_mutex_unlock(&engine->lock);
    return NULL;
}

static bool add_worker(struct engine *engine, struct lane *lane, struct device *device,
                       struct error *err)
{
    struct worker *worker = &engine->workers[engine->worker_count];
    *worker = (struct worker){.engine = engine, .lane = lane, .device = device};
    if (!thread_start(&worker->thread, device ? device_name(device) : "host", worker_main, worker,
                      err))
        return false;
    engine->worker_count++;
    return true;
}

bool engine_open(const struct device_list *devices, struct engine **out, struct error *err)
{
    struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return error_set(err, ERR_MEMORY, "no memory for the engine");
    pthread_mutex_init(&engine->lock, NULL);
    list_init(&engine->skipped);
    engine->lane_count = DEVICE_LANES * devices->count + 1;
    for (size_t i = 0; i < engine->lane_count; i++) {
        list_init(&engine->lanes[i].ready);
        pthread_cond_init(&engine->lanes[i].filled, NULL);
    }
    for (size_t i = 0; i < devices->count; i++)
        for (int role = 0; role < STREAM_ROLES; role++)
            engine->streams[engine->stream_count++] = device_stream(devices->devices[i], role);

    bool ok = true;
    for (size_t i = 0; ok && i < DEVICE_LANES * devices->count; i++)
        ok = add_worker(engine, &engine->lanes[i], devices->devices[i / DEVICE_LANES], err);
    unsigned cores = cores_available(), host_workers = CLAMP(cores, 2, MAX_HOST_WORKERS);
    for (unsigned i = 0; ok && i < host_workers; i++)
        ok = add_worker(engine, &engine->lanes[engine->lane_count - 1], NULL, err);
    if (!ok) {
        engine_close(engine);
        return false;
    }
    *out = engine;
    return true;
}

void engine_close(struct engine *engine)
{
    if (!engine)
        return;
    pthread_mutex_lock(&engine->lock);
    engine->closing = true;
    for (size_t i = 0; i < engine->lane_count; i++)
        pthread_cond_broadcast(&engine->lanes[i].filled);
    pthread_mutex_unlock(&engine->lock);
    for (size_t i = 0; i < engine->worker_count; i++)
        pthread_join(engine->workers[i].thread, NULL);
    for (size_t i = 0; i < engine->lane_count; i++)
        pthread_cond_destroy(&engine->lanes[i].filled);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}
