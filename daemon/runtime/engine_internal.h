/* The engine's parts. One lock guards them all: an op is a whole stage, so the lock is seldom
 * contended, and under it an op joins the queues of all its variables in one step. */
#pragma once

#include <stdalign.h>

#include "runtime/device_internal.h"
#include "runtime/engine.h"
#include "runtime/list.h"

enum { MAX_STREAMS = MAX_DEVICES * STREAM_ROLES, MAX_HOST_WORKERS = 8 };
enum { LANE_KERNELS, LANE_COLLECTIVES, DEVICE_LANES };

/* Pushed ops that may run now, for one of a device's workers or for a pool. */
struct lane {
    struct link ready;
    size_t ready_count;
    pthread_cond_t filled;
};

struct worker {
    struct engine *engine;
    struct lane *lane;
    struct device *device; /* NULL in a pool. */
    pthread_t thread;
    struct link link;      /* In a blocking pool. */
    struct pending_op *op; /* That it is running, as the thread `runs_as`; or NULL. */
    pthread_t runs_as;
};

/* A scope's threads for its ops that may block. It grows until each ready op has one. */
struct blocking_pool {
    struct lane lane;
    struct link workers;
    size_t count, busy_count;
    size_t waiting_count; /* The busy ones that wait for other ops. */
    bool closing;
};

struct engine {
    pthread_mutex_t lock;
    bool closing;
    struct link skipped; /* Ready ops of failed scopes; empty whenever the lock is free. */

    struct lane lanes[DEVICE_LANES * MAX_DEVICES + 1]; /* By device index, then the host pool's. */
    size_t lane_count;
    struct worker workers[DEVICE_LANES * MAX_DEVICES + MAX_HOST_WORKERS];
    size_t worker_count;

    /* An array of marks has an entry for each of these. */
    struct stream *streams[MAX_STREAMS];
    size_t stream_count;
};

static inline struct lane *device_lane(struct engine *engine, const struct device *device,
                                       enum stream_role role)
{
    return &engine->lanes[DEVICE_LANES * device->index +
                          (role == STREAM_COLLECTIVE ? LANE_COLLECTIVES : LANE_KERNELS)];
}

struct scope {
    struct engine *engine;
    struct error error; /* ERR_NONE until the first failure. */
    atomic_bool failed;
    bool sync;
    int64_t step;
    uint64_t pushed_count;
    size_t pending_count;
    struct link variables, spare_ops, unreported_ops, waiters;
    struct blocking_pool pool;
    struct op_timing *timings;
    size_t timing_count, timing_capacity;
    uint64_t marks[MAX_STREAMS]; /* Where the device work of its finished ops ends. */
};

struct variable {
    struct link link;
    struct link blocked; /* Accesses in push order. */
    size_t reader_count; /* Granted and not yet finished. */
    bool has_writer;
    size_t pending_count; /* Blocked or granted. */

    /* Where the device work of its finished ops ends: of the last writer, and of all. */
    size_t written_stream;
    uint64_t written_mark;
    uint64_t marks[];
};

struct access {
    struct link link;
    struct pending_op *op;
    struct variable *variable;
    bool writes;
};

struct pending_op {
    struct link link; /* In a lane, or among the skipped, unreported or spare ops. */
    struct link held; /* In no list, but while a wait looks for a ring. */
    struct scope *scope;
    uint64_t serial;
    int64_t step;
    const char *name;
    size_t timing_index;
    op_function *run;
    void (*on_skipped)(const void *arguments);
    struct lane *lane;
    struct stream *stream; /* NULL on the host. */
    size_t stream_index;
    uint64_t end_mark;
    size_t blocked_count, access_count;
    struct access accesses[2 * OP_MAX_VARIABLES];
    alignas(max_align_t) unsigned char arguments[OP_MAX_ARGUMENT_BYTES];
};

/* All of these need the lock. */

/* variable.c: which op may run when. */
void accesses_join(struct pending_op *op, const struct op *description);
void accesses_leave(struct pending_op *op);
void accesses_collect_marks(const struct pending_op *op, uint64_t *marks); /* To wait for. */

/* Adds an op to a list of `held` links, once. The second adds those next in line behind it. */
void held_add(struct link *held, struct pending_op *op);
void held_add_followers(struct link *held, const struct pending_op *op);

/* engine.c: who runs it. */
void engine_add_ready(struct engine *engine, struct pending_op *op);
void engine_skip_ready(struct engine *engine, struct scope *scope);
void worker_take_op(struct worker *worker); /* Lets go of the lock while the op runs. */
struct pending_op *engine_op_of_caller(struct scope *scope); /* NULL outside its ops. */

/* blocking_pool.c. The first and the last are called without the lock. */
void blocking_pool_init(struct blocking_pool *pool);
MUST_CHECK bool blocking_pool_start(struct scope *scope, struct error *err); /* Its first thread. */
void blocking_pool_grow(
    struct scope *scope); /* If a ready op lacks a thread, and one can be had. */
void blocking_pool_close(struct scope *scope);

/* scope.c: what follows. */
void scope_finish_op(struct pending_op *op, double seconds, const struct error *failure);
