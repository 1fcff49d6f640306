#include "runtime/stream.h"

#include <inttypes.h>

static const struct backend_events *events_of(const struct stream *stream)
{
    return stream->device->backend->events;
}

static void *event_of(const struct stream *stream, uint64_t mark)
{
    return stream->events[mark % STREAM_EVENTS];
}

bool stream_open(struct stream *stream, const struct device_spec *device, enum stream_role role,
                 struct error *err)
{
    *stream = (struct stream){.device = device, .role = role, .lock = PTHREAD_MUTEX_INITIALIZER};
    for (; events_of(stream) && stream->event_count < STREAM_EVENTS; stream->event_count++)
        if (!events_of(stream)->open(device->context, &stream->events[stream->event_count], err))
            return false;
    return true;
}

void stream_close(struct stream *stream)
{
    if (!stream->device)
        return;
    for (size_t i = 0; i < stream->event_count; i++)
        events_of(stream)->close(stream->device->context, stream->events[i]);
    pthread_mutex_destroy(&stream->lock);
}

bool stream_mark(struct stream *stream, uint64_t *mark, struct error *err)
{
    *mark = 0;
    if (!events_of(stream))
        return true;
    pthread_mutex_lock(&stream->lock);
    void *event = event_of(stream, stream->last_mark + 1);
    bool ok = events_of(stream)->record(stream->device->context, event, stream->role, err);
    if (ok)
        *mark = ++stream->last_mark;
    pthread_mutex_unlock(&stream->lock);
    return ok;
}

void stream_bar_marks(struct stream *stream) { pthread_mutex_lock(&stream->lock); }
void stream_allow_marks(struct stream *stream) { pthread_mutex_unlock(&stream->lock); }

static bool is_known_reached(struct stream *stream, uint64_t mark)
{
    return mark <= atomic_load(&stream->reached_mark);
}

static void note_reached(struct stream *stream, uint64_t mark)
{
    uint64_t known = atomic_load(&stream->reached_mark);
    while (known < mark && !atomic_compare_exchange_weak(&stream->reached_mark, &known, mark))
        continue;
}

bool stream_has_reached(struct stream *stream, uint64_t mark)
{
    if (is_known_reached(stream, mark))
        return true;
    if (!events_of(stream)->has_ended(stream->device->context, event_of(stream, mark)))
        return false;
    note_reached(stream, mark);
    return true;
}

bool stream_synchronize(struct stream *stream, uint64_t mark, struct error *err)
{
    if (is_known_reached(stream, mark))
        return true;
    if (!events_of(stream)->synchronize(stream->device->context, event_of(stream, mark), err))
        return false;
    note_reached(stream, mark);
    return true;
}

bool stream_follow(struct stream *follower, struct stream *leader, uint64_t mark, struct error *err)
{
    if (follower == leader || is_known_reached(leader, mark))
        return true;
    if (!follower || follower->device->backend != leader->device->backend)
        return stream_synchronize(leader, mark, err);
    return events_of(follower)->follow(follower->device->context, event_of(leader, mark),
                                       follower->role, err);
}

bool stream_finish(struct stream *stream, struct error *err)
{
    uint64_t mark;
    return stream_mark(stream, &mark, err) && stream_synchronize(stream, mark, err);
}

struct team *stream_team(struct stream *stream)
{
    return team_for_role(stream->device->team, stream->role);
}

bool stream_issued(struct stream *stream, const char *name, struct error *err)
{
    const struct device_spec *device = stream->device;
    return !device->backend->issued ||
           device->backend->issued(device->context, stream->role, name, stream->terms, err);
}

static bool end_copy(struct stream *stream, const char *name, bool issued, struct error *err)
{
    if (issued)
        return stream_issued(stream, name, err);
    if (stream->terms.sync && stream->terms.step)
        error_format_prefix(err, "step %" PRId64, stream->terms.step);
    return false;
}

bool stream_upload(struct stream *stream, void *device_to, const void *host_from, size_t bytes,
                   struct error *err)
{
    const struct device_spec *device = stream->device;
    return bytes == 0 || end_copy(stream, "upload",
                                  device->backend->upload(device->context, stream->role, device_to,
                                                          host_from, bytes, err),
                                  err);
}

bool stream_download(struct stream *stream, void *host_to, const void *device_from, size_t bytes,
                     struct error *err)
{
    const struct device_spec *device = stream->device;
    return bytes == 0 || end_copy(stream, "download",
                                  device->backend->download(device->context, stream->role, host_to,
                                                            device_from, bytes, err),
                                  err);
}

bool stream_copy(struct stream *stream, void *device_to, const void *device_from, size_t bytes,
                 struct error *err)
{
    const struct device_spec *device = stream->device;
    return bytes == 0 || end_copy(stream, "copy",
                                  device->backend->copy(device->context, stream->role, device_to,
                                                        device_from, bytes, err),
                                  err);
}

bool stream_zero(struct stream *stream, void *device_to, size_t bytes, struct error *err)
{
    const struct device_spec *device = stream->device;
    return bytes == 0 ||
           end_copy(stream, "zero",
                    device->backend->zero(device->context, stream->role, device_to, bytes, err),
                    err);
}
