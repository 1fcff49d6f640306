/* Each scope has its own pool, so that one job's ops that block cannot use up another's threads. */
#include <stdlib.h>

#include "runtime/engine_internal.h"
#include "runtime/thread.h"

/* Ops that wait for others do not count, or they could leave those no thread. */
enum { MOST_AT_WORK = MAX_DEVICES };

void blocking_pool_init(struct blocking_pool *pool)
{
    *pool = (struct blocking_pool){.lane.filled = PTHREAD_COND_INITIALIZER};
    list_init(&pool->lane.ready);
    list_init(&pool->workers);
}

static void *blocking_main(void *argument)
{
    struct worker *worker = argument;
    const struct blocking_pool *pool = LIST_ITEM(worker->lane, struct blocking_pool, lane);
    pthread_mutex_lock(&worker->engine->lock);
    while (!pool->closing) {
        if (list_is_empty(&worker->lane->ready))
            pthread_cond_wait(&worker->lane->filled, &worker->engine->lock);
        else
            worker_take_op(worker);
    }
    pthread_mutex_unlock(&worker->engine->lock);
    return NULL;
}

static bool add_thread(struct scope *scope, struct error *err)
{
    struct worker *worker = malloc(sizeof *worker);
    if (!worker)
        return error_set(err, ERR_MEMORY, "no memory for a thread");
    *worker = (struct worker){.engine = scope->engine, .lane = &scope->pool.lane};
    if (!thread_start(&worker->thread, "blocking", blocking_main, worker, err)) {
        free(worker);
        return false;
    }
    list_append(&scope->pool.workers, &worker->link);
    scope->pool.count++;
    return true;
}

bool blocking_pool_start(struct scope *scope, struct error *err)
{
    return scope->pool.count > 0 || add_thread(scope, err);
}

void blocking_pool_grow(struct scope *scope)
{
    const struct blocking_pool *pool = &scope->pool;
    struct error ignored; /* The op waits for a thread that there is. */
    if (pool->lane.ready_count > pool->count - pool->busy_count &&
        pool->count - pool->waiting_count < MOST_AT_WORK)
        add_thread(scope, &ignored);
}

void blocking_pool_close(struct scope *scope)
{
    struct blocking_pool *pool = &scope->pool;
    pthread_mutex_lock(&scope->engine->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->lane.filled);
    pthread_mutex_unlock(&scope->engine->lock);
    LIST_EACH (at, &pool->workers) {
        struct worker *worker = LIST_ITEM(at, struct worker, link);
        pthread_join(worker->thread, NULL);
        free(worker);
    }
    pthread_cond_destroy(&pool->lane.filled);
}
