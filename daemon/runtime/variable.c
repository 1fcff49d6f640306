/* A variable is a fair readers-writer lock whose owners are ops. */
#include <string.h>

#include "runtime/engine_internal.h"

static void unblock(struct pending_op *op)
{
    if (--op->blocked_count == 0)
        engine_add_ready(op->scope->engine, op);
}

static void grant_accesses(struct variable *variable)
{
    while (!variable->has_writer && !list_is_empty(&variable->blocked)) {
        struct access *access = LIST_ITEM(variable->blocked.next, struct access, link);
        if (access->writes && variable->reader_count)
            return;
        list_remove(&access->link);
        if (access->writes)
            variable->has_writer = true;
        else
            variable->reader_count++;
        unblock(access->op);
    }
}

static void join(struct pending_op *op, struct variable *variable, bool writes)
{
    if (!variable)
        return;
    for (size_t i = 0; i < op->access_count; i++)
        if (op->accesses[i].variable == variable)
            return;
    struct access *access = &op->accesses[op->access_count++];
    *access = (struct access){.op = op, .variable = variable, .writes = writes};
    op->blocked_count++;
    variable->pending_count++;
    list_append(&variable->blocked, &access->link);
    grant_accesses(variable);
}

void accesses_join(struct pending_op *op, const struct op *description)
{
    op->access_count = 0;
    op->blocked_count = 1; /* Until it has joined every queue. */

    /* Writes go first, so that a variable in both lists counts as written. */
    for (size_t i = 0; i < OP_MAX_VARIABLES; i++)
        join(op, description->writes[i], true);
    for (size_t i = 0; i < OP_MAX_VARIABLES; i++)
        join(op, description->reads[i], false);
    unblock(op);
}

void accesses_leave(struct pending_op *op)
{
    for (size_t i = 0; i < op->access_count; i++) {
        struct variable *variable = op->accesses[i].variable;
        if (op->accesses[i].writes) {
            variable->has_writer = false;
            variable->written_stream = op->stream_index;
            variable->written_mark = op->end_mark;
            /* The writer's work follows all that came before it. */
            memset(variable->marks, 0, op->scope->engine->stream_count * sizeof(uint64_t));
        } else {
            variable->reader_count--;
        }
        if (op->end_mark)
            variable->marks[op->stream_index] = op->end_mark;
        variable->pending_count--;
        grant_accesses(variable);
    }
}

void accesses_collect_marks(const struct pending_op *op, uint64_t *marks)
{
    size_t stream_count = op->scope->engine->stream_count;
    memset(marks, 0, stream_count * sizeof *marks);
    for (size_t i = 0; i < op->access_count; i++) {
        const struct variable *variable = op->accesses[i].variable;
        if (op->accesses[i].writes) {
            for (size_t s = 0; s < stream_count; s++)
                marks[s] = MAX(marks[s], variable->marks[s]);
        } else if (variable->written_mark) {
            size_t s = variable->written_stream;
            marks[s] = MAX(marks[s], variable->written_mark);
        }
    }
}

void held_add(struct link *held, struct pending_op *op)
{
    if (list_is_empty(&op->held))
        list_append(held, &op->held);
}

void held_add_followers(struct link *held, const struct pending_op *op)
{
    for (const struct access *own = op->accesses; own < op->accesses + op->access_count; own++) {
        const struct link *queue = &own->variable->blocked;
        bool is_granted = list_is_empty(&own->link);
        for (struct link *at = is_granted ? queue->next : own->link.next; at != queue;
             at = at->next) {
            const struct access *next = LIST_ITEM(at, struct access, link);
            if (own->writes || next->writes)
                held_add(held, next->op);
            if (next->writes)
                break; /* The rest follow that one. */
        }
    }
}
