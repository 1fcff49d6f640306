/* Runs ops in the order that their reads and writes demand: of two ops that share a variable,
 * the one pushed first runs first if either writes it. Readers overlap.
 * Ownership: the engine borrows its devices; a scope owns its variables and its pending ops.
 * Threads: one worker for each device, another for its STREAM_COLLECTIVE, and a pool for host ops.
 * Host ops that may block get threads of their scope's own, so that they hold up no other op.
 * Any thread may push, an op too. Only those ops may wait for another, but through a communicator.
 */
#pragma once

#include "runtime/device.h"

enum { OP_MAX_VARIABLES = 8, OP_MAX_ARGUMENT_BYTES = 512 };

struct engine;
struct scope;    /* One job's ops. Its first error skips the rest of them, and no others. */
struct variable; /* Stands for whatever its user says: a buffer, the model, a counter. */

/* `stream` is NULL in a host op. */
typedef bool op_function(struct stream *stream, const void *arguments, struct error *err);

struct op {
    const char *name;      /* Static text; it prefixes the op's error and keys its timing. */
    struct device *device; /* NULL for the host pool. */
    enum stream_role stream;
    bool may_block; /* For a host op. */
    op_function *run;
    void (*on_skipped)(const void *arguments); /* Optional; see scope_report_skipped. */
    const void *arguments;                     /* Copied by the push. */
    size_t argument_bytes;
    struct variable *reads[OP_MAX_VARIABLES]; /* NULL entries are ignored. */
    struct variable *writes[OP_MAX_VARIABLES];
};

struct op_timing {
    const char *name;
    uint64_t runs;
    double seconds;
};

MUST_CHECK bool engine_open(const struct device_list *devices, struct engine **out,
                            struct error *err);
void engine_close(struct engine *engine); /* After its scopes. Accepts NULL. */

MUST_CHECK bool scope_open(struct engine *engine, struct scope **out, struct error *err);

/* Skips the ops that have not begun, waits for the others, and reports those skipped.
 * Accepts NULL. */
void scope_close(struct scope *scope);

/* Calls `on_skipped`, once, for each op that was pushed and has been skipped so far. */
void scope_report_skipped(struct scope *scope);

/* From now on, the device's work is waited for and checked after each launch and copy. */
void scope_set_sync(struct scope *scope);

/* The step, from 1, that a device's errors name for the ops pushed from now on; 0 for none. */
void scope_set_step(struct scope *scope, int64_t step);

/* Fails the scope with ERR_CANCELLED, unless it has failed already. Does not wait. */
void scope_cancel(struct scope *scope);

bool scope_has_failed(const struct scope *scope); /* Takes no lock, for an op to poll. */

/* Lives until the scope closes. */
MUST_CHECK bool scope_add_variable(struct scope *scope, struct variable **out, struct error *err);

/* These three fail with the scope's first error. A steady stream of pushes allocates nothing.
 * When a wait fails, none of the scope's ops is running or will run. Inside an op that holds only
 * for those that it waited for, and a wait for an op that cannot end before the caller does, by its
 * variables or by its own wait, is refused at once with ERR_USAGE. */
MUST_CHECK bool scope_push(struct scope *scope, const struct op *op, struct error *err);
MUST_CHECK bool scope_wait(struct scope *scope, struct error *err);
MUST_CHECK bool scope_wait_variable(struct scope *scope, struct variable *variable,
                                    struct error *err); /* For the ops pushed on it so far. */

/* Holds back a thread that pushes faster than ops end: waits until at most so many are pending. */
MUST_CHECK bool scope_wait_for_room(struct scope *scope, size_t most_pending, struct error *err);
uint64_t scope_pushed_count(struct scope *scope);

/* Time spent in each op name, in order of first use. Returns how many it wrote. */
size_t scope_timings(struct scope *scope, struct op_timing *timings, size_t capacity);
