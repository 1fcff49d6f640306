/* Orders work across streams, for the engine and the allocator.
 * A mark is a point in one stream's work. Marks count up from 1, and 0 is always reached: it is
 * the only mark of a stream whose backend has no events.
 * Ownership: a device owns its streams. Threads: any. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/backend.h"

/* Marks share a ring of events. An old mark then stands for a later point, which is safe. */
enum { STREAM_EVENTS = 128 };

struct stream {
    const struct device_spec *device;
    enum stream_role role;
    struct op_terms terms; /* Only the thread that runs the stream's ops uses these. */
    pthread_mutex_t lock;  /* Makes the order of marks the order of records. */
    uint64_t last_mark;
    _Atomic uint64_t reached_mark;
    void *events[STREAM_EVENTS];
    size_t event_count;
};

/* After a failure, close it too. */
MUST_CHECK bool stream_open(struct stream *stream, const struct device_spec *device,
                            enum stream_role role, struct error *err);
void stream_close(struct stream *stream); /* Also accepts a zeroed stream. */

/* Inside an op, after each piece of work. In sync mode it waits for the work and checks it. */
MUST_CHECK bool stream_issued(struct stream *stream, const char *name, struct error *err);

/* Marks the end of the work issued so far. */
MUST_CHECK bool stream_mark(struct stream *stream, uint64_t *mark, struct error *err);

/* Inside an op. Until the second call, any other thread that marks the stream waits. */
void stream_bar_marks(struct stream *stream);
void stream_allow_marks(struct stream *stream);

bool stream_has_reached(struct stream *stream, uint64_t mark); /* Never waits. */
MUST_CHECK bool stream_synchronize(struct stream *stream, uint64_t mark, struct error *err);

/* What is issued to `follower` from now on runs after `leader` has reached the mark. The caller
 * itself waits if the follower is NULL (the host) or has another backend. */
MUST_CHECK bool stream_follow(struct stream *follower, struct stream *leader, uint64_t mark,
                              struct error *err);
