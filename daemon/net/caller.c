#include "net/caller.h"

#include "net/view/spectator.h"
#include "net/waiter.h"
#include "proto/frame.h"

void caller_send(struct caller *caller, cJSON *message)
{
    struct packet packet = {0};
    packet.frame = frame_encode(message, &packet.frame_bytes);
    cJSON_Delete(message);
    caller->ops->send(caller, packet);
}

void caller_leave(struct caller *caller)
{
    caller->has_left = true;
    if (caller->has_attached_jobs)
        queue_abandon(caller->service->queue, caller);
    caller->has_attached_jobs = false;
    waiters_drop(caller);
    spectator_leave(caller);
}
