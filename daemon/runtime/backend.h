/* What a type of device provides; the rest of the runtime is the same for all types.
 * Threads: one at a time issues copies to a stream. Any may call the other entries, several at
 * once. */
#pragma once

#include "runtime/device.h"

/* What the op that is running on a stream asks of the work that it issues. */
struct op_terms {
    int64_t step; /* 0 outside the steps. */
    bool sync;
};

struct backend {
    enum device_type type;
    void (*close)(void *context);
    void (*bind_thread)(void *context); /* Optional. The device's worker calls it first. */

    /* Aligned to BLOCK_ALIGNMENT, or NULL. `raw_free` gets the same size. */
    void *(*raw_alloc)(void *context, size_t bytes);
    void (*raw_free)(void *context, void *data, size_t bytes);
    size_t (*raw_available)(void *context); /* Optional: what `raw_alloc` could give now. */

    bool (*upload)(void *context, enum stream_role stream, void *to, const void *from, size_t bytes,
                   struct error *err);
    bool (*download)(void *context, enum stream_role stream, void *to, const void *from,
                     size_t bytes, struct error *err);
    bool (*copy)(void *context, enum stream_role stream, void *to, const void *from, size_t bytes,
                 struct error *err);
    bool (*zero)(void *context, enum stream_role stream, void *to, size_t bytes, struct error *err);

    /* Optional. Follows each piece of work, so that a later failure can name it. */
    bool (*issued)(void *context, enum stream_role stream, const char *name, struct op_terms terms,
                   struct error *err);
    bool (*check)(void *context, struct error *err); /* Optional; see device_check. */

    /* Optional, for plugins, which call the driver themselves: the driver's own handle of a stream,
     * and what one of its status codes means for the device. */
    void *(*native_stream)(struct stream *stream);
    bool (*check_native)(struct stream *stream, int status, const char *what, struct error *err);

    /* NULL if work has always ended by the time that the op which issued it returns. */
    const struct backend_events *events;
};

/* An event stands for the work issued to a stream before the event's latest record. */
struct backend_events {
    bool (*open)(void *context, void **event, struct error *err);
    void (*close)(void *context, void *event);
    bool (*record)(void *context, void *event, enum stream_role stream, struct error *err);
    bool (*has_ended)(void *context, void *event); /* Never waits. */

    /* Makes the stream wait, and returns at once. The event may be of another device that has
     * the same backend. */
    bool (*follow)(void *context, void *event, enum stream_role stream, struct error *err);

    /* Makes the caller wait. Fails if the device did. */
    bool (*synchronize)(void *context, void *event, struct error *err);
};

struct device_spec {
    const struct backend *backend;
    void *context;
    struct team *team; /* Optional; the context owns it. */
    char name[16];
    char model[128];
    size_t limit_bytes;
    enum allocator_strategy allocator;
};

/* The collective stream has a worker of its own, which must not take the team from the stages. */
static inline struct team *team_for_role(struct team *team, enum stream_role role)
{
    return role == STREAM_COLLECTIVE ? NULL : team;
}

/* For device_list_open and tests. The device owns the context from here on, even on failure. */
MUST_CHECK bool device_list_add(struct device_list *list, const struct device_spec *spec,
                                struct error *err);

/* Fills in the backend, context, team and model of a spec that has the rest. */
MUST_CHECK bool cpu_backend_open(struct device_spec *spec, unsigned threads, struct error *err);

/* How many GPUs CUDA shows to this process. With none, it fails with the reason, and *unexpected
 * tells whether the machine seems to have one that its user would expect to work. */
MUST_CHECK bool cuda_count_gpus(int *count, bool *unexpected, struct error *err);

/* As cpu_backend_open, and it lowers the limit to what the GPU can hold; 0 asks for all of that.
 * `list` holds the devices that the new one will work beside. */
MUST_CHECK bool cuda_backend_open(struct device_spec *spec, int number,
                                  const struct device_list *list, struct error *err);
