/* Copies between a GPU and ordinary host memory, through a ring of pinned slots for each stream.
 * An upload takes its bytes at once. A download waits in its slot until the host next learns that
 * some work has ended: a callback on the stream would hold up the GPU instead. A copy that is
 * larger than the ring waits for its own first pieces. */
#include <assert.h>
#include <string.h>

#include "runtime/cuda/gpu.h"

cudaError_t staging_open(struct channel *channel)
{
    cudaError_t status =
        cudaHostAlloc((void **)&channel->pinned, (size_t)STAGING_SLOTS * STAGING_SLOT_BYTES,
                      cudaHostAllocPortable);
    for (int i = 0; i < STAGING_SLOTS && status == cudaSuccess; i++)
        status = cudaEventCreateWithFlags(&channel->slots[i].copied, cudaEventDisableTiming);
    return status;
}

void staging_close(struct channel *channel)
{
    for (int i = 0; i < STAGING_SLOTS; i++)
        if (channel->slots[i].copied)
            (void)cudaEventDestroy(channel->slots[i].copied);
    if (channel->pinned)
        (void)cudaFreeHost(channel->pinned);
}

static struct slot *slot_at(struct channel *channel, uint64_t count)
{
    return &channel->slots[count % STAGING_SLOTS];
}

static char *memory_at(const struct channel *channel, uint64_t count)
{
    return channel->pinned + count % STAGING_SLOTS * STAGING_SLOT_BYTES;
}

/* Needs the lock. A failed device delivers nothing, as its job may have freed the place. */
static void empty_slots(struct gpu *gpu, struct channel *channel)
{
    while (!gpu->poisoned && channel->emptied_count < channel->filled_count) {
        struct slot *slot = slot_at(channel, channel->emptied_count);
        if (!event_is_complete(slot->copied))
            return;
        if (slot->host_to) {
            memcpy(slot->host_to, memory_at(channel, channel->emptied_count), slot->bytes);
            gpu->undelivered_count--;
        }
        channel->emptied_count++;
    }
}

void staging_deliver(struct gpu *gpu)
{
    struct gpu *at = gpu;
    do {
        if (at->undelivered_count) {
            pthread_mutex_lock(&at->lock);
            for (int role = 0; role < STREAM_ROLES; role++)
                empty_slots(at, &at->channels[role]);
            pthread_mutex_unlock(&at->lock);
        }
        at = at->next;
    } while (at != gpu);
}

/* Until the first `count` pieces that the channel ever took have left their slots. */
static bool await_emptied(struct gpu *gpu, struct channel *channel, uint64_t count,
                          struct error *err)
{
    for (;;) {
        pthread_mutex_lock(&gpu->lock);
        if (channel->emptied_count < count)
            empty_slots(gpu, channel);
        bool emptied = channel->emptied_count >= count;
        pthread_mutex_unlock(&gpu->lock);
        if (!gpu_check_service(gpu, err))
            return false;
        if (emptied)
            return true;
        cudaError_t status = cudaEventSynchronize(slot_at(channel, count - 1)->copied);
        if (!gpu_check_order(gpu, status, "waiting for a copy", err))
            return false;
    }
}

/* How many pieces must leave their slots before no download is bound for these bytes. */
static uint64_t count_to_clear(struct gpu *gpu, struct channel *channel, const void *host,
                               size_t bytes)
{
    uint64_t count = 0;
    pthread_mutex_lock(&gpu->lock);
    for (uint64_t i = channel->emptied_count; i < channel->filled_count; i++) {
        const struct slot *slot = slot_at(channel, i);
        uintptr_t to = (uintptr_t)slot->host_to, first = (uintptr_t)host;
        if (to && to < first + bytes && first < to + slot->bytes && !gpu->poisoned)
            count = i + 1;
    }
    pthread_mutex_unlock(&gpu->lock);
    return count;
}

/* Events order streams but not the host's half of a copy, so a copy waits here for the earlier
 * downloads to its host memory. Those of the channel `exempt` arrive in order anyway. */
static bool await_downloads(struct gpu *gpu, const struct channel *exempt, const void *host,
                            size_t bytes, struct error *err)
{
    struct gpu *at = gpu;
    do {
        for (int role = 0; role < STREAM_ROLES && at->undelivered_count; role++) {
            struct channel *channel = &at->channels[role];
            uint64_t count = channel == exempt ? 0 : count_to_clear(at, channel, host, bytes);
            if (count && !await_emptied(at, channel, count, err))
                return false;
        }
        at = at->next;
    } while (at != gpu);
    return true;
}

/* Only the calling thread adds to `filled_count`, so it reads that without the lock. */
static bool copy_piece(struct gpu *gpu, struct channel *channel, bool uploads, char *to,
                       const char *from, size_t bytes, struct error *err)
{
    uint64_t count = channel->filled_count;
    if (count >= STAGING_SLOTS && !await_emptied(gpu, channel, count - STAGING_SLOTS + 1, err))
        return false;
    char *memory = memory_at(channel, count);
    if (uploads)
        memcpy(memory, from, bytes);
    cudaError_t status =
        uploads ? cudaMemcpyAsync(to, memory, bytes, cudaMemcpyHostToDevice, channel->stream)
                : cudaMemcpyAsync(memory, from, bytes, cudaMemcpyDeviceToHost, channel->stream);
    struct slot *slot = slot_at(channel, count);
    const char *what = uploads ? "upload" : "download";
    if (!gpu_check(gpu, status, what, 0, err) ||
        !gpu_check_order(gpu, cudaEventRecord(slot->copied, channel->stream), what, err))
        return false;

    pthread_mutex_lock(&gpu->lock);
    slot->host_to = uploads ? NULL : to;
    slot->bytes = bytes;
    gpu->undelivered_count += !uploads;
    channel->filled_count++;
    pthread_mutex_unlock(&gpu->lock);
    return true;
}

static bool copy(struct gpu *gpu, enum stream_role role, bool uploads, char *to, const char *from,
                 size_t bytes, struct error *err)
{
    struct channel *channel = &gpu->channels[role];
    assert(channel->pinned);
    gpu_enter(gpu);
    bool ok = await_downloads(gpu, uploads ? NULL : channel, uploads ? from : to, bytes, err);
    for (size_t done = 0; ok && done < bytes; done += STAGING_SLOT_BYTES)
        ok = copy_piece(gpu, channel, uploads, to + done, from + done,
                        MIN(bytes - done, STAGING_SLOT_BYTES), err);
    return ok;
}

bool staging_upload(void *context, enum stream_role role, void *to, const void *from, size_t bytes,
                    struct error *err)
{
    return copy(context, role, true, to, from, bytes, err);
}

bool staging_download(void *context, enum stream_role role, void *to, const void *from,
                      size_t bytes, struct error *err)
{
    return copy(context, role, false, to, from, bytes, err);
}
