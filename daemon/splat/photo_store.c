#include "splat/photo_store.h"

#include <stdlib.h>

static size_t photo_bytes(const struct photo *photo)
{
    return (size_t)photo->width * (size_t)photo->height * (size_t)photo->channels;
}

static size_t slot_bytes(const struct dataset *d, size_t view)
{
    return ROUND_UP(photo_bytes(&d->scene.views[view].photo), BLOCK_ALIGNMENT);
}

static bool add_slot(struct photo_store *store, struct photo_slot *slot, size_t bytes, size_t *end,
                     struct error *err)
{
    slot->offset = *end;
    *end += bytes;
    return scope_add_variable(store->site->scope, &slot->variable, err);
}

/* The job's needs are an estimate, and a photograph that passes costs little, so some is left. */
static size_t bytes_for_photos(const struct site *site, size_t spare_bytes)
{
    struct device_memory memory = device_memory(site->device);
    if (spare_bytes > memory.limit_bytes) /* A cap that is out of reach says nothing of the need. */
        return memory.limit_bytes / 16;
    size_t taken = memory.used_bytes + spare_bytes;
    return (MAX(memory.limit_bytes, taken) - taken) / 4 * 3;
}

bool photo_store_open(struct photo_store *store, const struct site *site, const struct dataset *d,
                      size_t spare_bytes, struct error *err)
{
    *store = (struct photo_store){.site = site, .dataset = d};
    if (device_type(site->device) == DEVICE_CPU)
        return true;
    store->resident = calloc(d->scene.view_count, sizeof *store->resident);
    if (!store->resident)
        return error_set(err, ERR_MEMORY, "no host memory to list the photographs on the device");

    size_t largest = 0, end = 0, most = bytes_for_photos(site, spare_bytes);
    for (size_t view = 0; view < d->scene.view_count; view++)
        largest = MAX(largest, slot_bytes(d, view));
    for (size_t i = 0; i < MIN(PASSING_SLOTS, d->scene.view_count); i++)
        if (!add_slot(store, &store->passing[i], largest, &end, err))
            return false;
    for (size_t i = 0; i < d->train_count && end + slot_bytes(d, d->train[i]) <= most; i++) {
        if (!add_slot(store, &store->resident[d->train[i]], slot_bytes(d, d->train[i]), &end, err))
            return false;
        store->resident_count++;
    }
    struct stream *copies = device_stream(site->device, STREAM_COPY);
    return block_alloc(site->account, copies, end + PHOTO_PADDING_BYTES, &store->memory, err) ||
           error_prefix(err, "room for the photographs (--downscale shrinks them)");
}

void photo_store_close(struct photo_store *store)
{
    if (store->site)
        block_free(store->memory, store->site->stream);
    free(store->resident);
    *store = (struct photo_store){0};
}

static struct photo_slot *slot_for(struct photo_store *store, size_t view)
{
    const struct scene *scene = &store->dataset->scene;
    if (store->resident[view].variable)
        return &store->resident[view];
    for (size_t i = 0; i < PASSING_SLOTS; i++)
        if (store->passing[i].held == &scene->views[view].photo)
            return &store->passing[i];
    return &store->passing[store->passed_count++ % MIN(PASSING_SLOTS, scene->view_count)];
}

bool photo_store_fetch(struct photo_store *store, size_t view, struct shot *shot, struct error *err)
{
    if (!store->resident)
        return true;
    const struct photo *photo = &store->dataset->scene.views[view].photo;
    struct photo_slot *slot = slot_for(store, view);
    uint8_t *planes = (uint8_t *)block_data(store->memory) + slot->offset;
    shot->target.planes = planes;
    shot->photo_variable = slot->variable;
    if (slot->held == photo)
        return true;
    slot->held = photo;
    return site_prefetch(store->site, planes, photo->planes, photo_bytes(photo), slot->variable,
                         err);
}
