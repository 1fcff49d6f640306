#include "splat/photo_store.h"

#include <stdlib.h>

#include "splat/scene/photo.h"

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
    size_t limit = device_memory(site->device).limit_bytes;
    size_t available = device_available_bytes(site->device);
    if (spare_bytes > limit) /* A cap that is out of reach says nothing of the need. */
        return MIN(limit, available) / 16;
    return (available - MIN(available, spare_bytes)) / 4 * 3;
}

bool photo_store_open(struct photo_store *store, const struct site *site, const struct dataset *d,
                      size_t spare_bytes, struct error *err)
{
    *store = (struct photo_store){.site = site, .dataset = d};
    if (device_type(site->device) == DEVICE_CPU) {
        for (size_t i = 0; i < PASSING_SLOTS; i++)
            if (!scope_add_variable(site->scope, &store->passing[i].variable, err))
                return false;
        return true;
    }
    store->resident = calloc(d->scene.view_count, sizeof *store->resident);
    if (!store->resident)
        return error_set(err, ERR_MEMORY, "no host memory to list the photographs on the device");

    size_t largest = 0, end = 0, most = bytes_for_photos(site, spare_bytes);
    for (size_t view = 0; view < d->scene.view_count; view++)
        largest = MAX(largest, photo_most_bytes(&d->scene.views[view].photo));
    largest = ROUND_UP(largest, BLOCK_ALIGNMENT);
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
    for (size_t i = 0; i < PASSING_SLOTS; i++)
        if (store->loans[i].variable)
            scene_return_photo(&store->dataset->scene, store->loans[i].view);
    if (store->site)
        block_free(store->memory, store->site->stream);
    free(store->resident);
    *store = (struct photo_store){0};
}

/* The slot that already has the view's photograph, or NULL. */
static struct photo_slot *slot_holding(struct photo_store *store, size_t view)
{
    if (!store->resident)
        return NULL;
    if (store->resident[view].photo.planes)
        return &store->resident[view];
    for (size_t i = 0; i < PASSING_SLOTS; i++)
        if (store->passing[i].photo.planes && store->passing[i].view == view)
            return &store->passing[i];
    return NULL;
}

void photo_store_expect(struct photo_store *store, size_t view)
{
    if (!slot_holding(store, view))
        scene_expect_photo(&store->dataset->scene, view);
}

/* Holds a borrowed photograph until the ops on `variable` have ended, and ends the oldest loan. */
static bool keep_on_loan(struct photo_store *store, size_t view, struct variable *variable,
                         struct error *err)
{
    const struct scene *scene = &store->dataset->scene;
    if (scene_keeps_photo(scene, view)) {
        scene_return_photo(scene, view);
        return true;
    }
    struct photo_loan *loan = &store->loans[store->loan_count++ % PASSING_SLOTS], oldest = *loan;
    *loan = (struct photo_loan){view, variable};
    if (!oldest.variable)
        return true;
    bool ok = scope_wait_variable(store->site->scope, oldest.variable, err);
    scene_return_photo(scene, oldest.view);
    return ok;
}

static void aim(struct shot *shot, const struct photo *photo, struct variable *variable)
{
    shot->target.planes = photo->planes;
    shot->target.channels = photo->channels;
    shot->target.masked = photo->masked;
    shot->photo_variable = variable;
}

static struct photo_slot *slot_for(struct photo_store *store, size_t view,
                                   const struct photo *photo)
{
    const struct dataset *d = store->dataset;
    if (store->resident[view].variable && photo_bytes(photo) <= slot_bytes(d, view))
        return &store->resident[view];
    return &store->passing[store->passed_count++ % MIN(PASSING_SLOTS, d->scene.view_count)];
}

bool photo_store_fetch(struct photo_store *store, size_t view, struct shot *shot, struct error *err)
{
    const struct scene *scene = &store->dataset->scene;
    struct photo_slot *slot = slot_holding(store, view);
    if (slot) {
        aim(shot, &slot->photo, slot->variable);
        return true;
    }
    struct photo photo;
    if (!scene_borrow_photo(scene, view, &photo, err))
        return false;
    if (!store->resident) {
        struct variable *readers = store->passing[store->loan_count % PASSING_SLOTS].variable;
        aim(shot, &photo, scene_keeps_photo(scene, view) ? NULL : readers);
        return keep_on_loan(store, view, readers, err);
    }
    slot = slot_for(store, view, &photo);
    slot->view = view;
    slot->photo = photo;
    slot->photo.planes = (uint8_t *)block_data(store->memory) + slot->offset;
    aim(shot, &slot->photo, slot->variable);
    return keep_on_loan(store, view, slot->variable, err) &&
           site_prefetch(store->site, slot->photo.planes, photo.planes, photo_bytes(&photo),
                         slot->variable, err);
}
