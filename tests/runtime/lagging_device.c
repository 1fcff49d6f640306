#include "tests/runtime/lagging_device.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/memory.h"
#include "runtime/stream.h"

struct event {
    struct queue *queue;
    size_t position;
};

struct item {
    lagging_work *work; /* NULL in a wait for `after`. */
    void *argument;
    struct event after;
};

struct queue {
    struct item *items;
    size_t count, capacity, done_count;
};

struct lagging_device {
    struct lag *lag;
    struct queue queues[STREAM_ROLES];
};

/* Under the lock. */
static void reach(struct event event)
{
    while (event.queue && event.queue->done_count < event.position) {
        struct item item = event.queue->items[event.queue->done_count];
        if (item.work)
            item.work(item.argument);
        else
            reach(item.after);
        event.queue->done_count++;
    }
}

/* Under the lock. */
static void enqueue(struct queue *queue, struct item item)
{
    if (queue->count == queue->capacity) {
        queue->capacity = 2 * queue->capacity + 64;
        struct item *items = realloc(queue->items, queue->capacity * sizeof *items);
        if (!items)
            abort();
        queue->items = items;
    }
    queue->items[queue->count++] = item;
}

static bool open_event(void *context, void **event, struct error *err)
{
    (void)context;
    *event = calloc(1, sizeof(struct event));
    return *event || error_set(err, ERR_MEMORY, "no memory for an event");
}

static void close_event(void *context, void *event)
{
    (void)context;
    free(event);
}

static bool record(void *context, void *event, enum stream_role stream, struct error *err)
{
    (void)err;
    struct lagging_device *device = context;
    pthread_mutex_lock(&device->lag->lock);
    *(struct event *)event = (struct event){&device->queues[stream], device->queues[stream].count};
    pthread_mutex_unlock(&device->lag->lock);
    return true;
}

static bool has_ended(void *context, void *handle)
{
    struct lag *lag = ((struct lagging_device *)context)->lag;
    const struct event *event = handle;
    pthread_mutex_lock(&lag->lock);
    bool ended = event->queue->done_count >= event->position;
    if (!ended && lag->polls_advance)
        reach((struct event){event->queue, event->queue->done_count + 1});
    pthread_mutex_unlock(&lag->lock);
    return ended;
}

static bool follow(void *context, void *event, enum stream_role stream, struct error *err)
{
    (void)err;
    struct lagging_device *device = context;
    device->lag->follow_calls++;
    pthread_mutex_lock(&device->lag->lock);
    enqueue(&device->queues[stream], (struct item){.after = *(struct event *)event});
    pthread_mutex_unlock(&device->lag->lock);
    return true;
}

static bool synchronize(void *context, void *event, struct error *err)
{
    struct lag *lag = ((struct lagging_device *)context)->lag;
    lag->synchronize_calls++;
    pthread_mutex_lock(&lag->lock);
    reach(*(struct event *)event);
    pthread_mutex_unlock(&lag->lock);
    return !lag->faulted || error_set(err, ERR_DEVICE, "illegal address");
}

static void *raw_alloc(void *context, size_t bytes)
{
    struct lag *lag = ((struct lagging_device *)context)->lag;
    void *data;
    lag->raw_calls++;
    if ((lag->raw_limit_bytes && lag->raw_bytes + bytes > lag->raw_limit_bytes) ||
        posix_memalign(&data, BLOCK_ALIGNMENT, bytes) != 0)
        return NULL;
    lag->raw_bytes += bytes;
    return data;
}

static void raw_free(void *context, void *data, size_t bytes)
{
    ((struct lagging_device *)context)->lag->raw_bytes -= bytes;
    free(data);
}

static void close_device(void *context)
{
    struct lagging_device *device = context;
    for (int role = 0; role < STREAM_ROLES; role++)
        free(device->queues[role].items);
    free(device);
}

static const struct backend_events lagging_events = {
    .open = open_event,
    .close = close_event,
    .record = record,
    .has_ended = has_ended,
    .follow = follow,
    .synchronize = synchronize,
};

static const struct backend lagging_backend = {
    .type = DEVICE_CUDA,
    .close = close_device,
    .raw_alloc = raw_alloc,
    .raw_free = raw_free,
    .events = &lagging_events,
};

bool lagging_device_add(struct device_list *list, struct lag *lag, size_t limit_bytes,
                        enum allocator_strategy strategy, struct error *err)
{
    struct lagging_device *device = calloc(1, sizeof *device);
    if (!device)
        return error_set(err, ERR_MEMORY, "no memory for a device");
    device->lag = lag;
    struct device_spec spec = {
        .backend = &lagging_backend,
        .context = device,
        .limit_bytes = limit_bytes,
        .allocator = strategy,
    };
    snprintf(spec.name, sizeof spec.name, "lag:%d", (int)list->count);
    return device_list_add(list, &spec, err);
}

void lagging_launch(struct stream *stream, lagging_work *work, void *argument)
{
    if (!stream || stream->device->backend != &lagging_backend) {
        work(argument);
        return;
    }
    struct lagging_device *device = stream->device->context;
    pthread_mutex_lock(&device->lag->lock);
    enqueue(&device->queues[stream->role], (struct item){.work = work, .argument = argument});
    pthread_mutex_unlock(&device->lag->lock);
}

void lagging_drain(struct stream *stream)
{
    struct lagging_device *device = stream->device->context;
    struct queue *queue = &device->queues[stream->role];
    pthread_mutex_lock(&device->lag->lock);
    reach((struct event){queue, queue->count});
    pthread_mutex_unlock(&device->lag->lock);
}
