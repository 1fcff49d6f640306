#include "splat/scene/photo_cache.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "runtime/machine.h"
#include "runtime/team.h"
#include "runtime/thread.h"
#include "splat/scene/photo.h"

enum { MAX_THREADS = 32, MAX_EXPECTED = 8 * PHOTOS_AHEAD, PASSING_PHOTOS = 3 * PHOTOS_AHEAD };

/* A scene this small is decoded whole in the background, also while its job waits for a device. */
#define MOST_UNASKED_BYTES (1u << 30)
#define NO_VIEW SIZE_MAX

struct slot {
    enum { SLOT_EMPTY, SLOT_DECODING, SLOT_READY } state;
    struct photo photo;
    size_t bytes; /* As planned. */
    unsigned loans, expectations;
    bool is_kept, is_damaged;
    bool has_failed; /* Left to its borrower, who will get the error. */
};

struct photo_cache {
    const struct source *source;
    const struct recipe *recipes;
    size_t count;
    uint64_t passing_limit;
    pthread_t threads[MAX_THREADS];
    unsigned thread_count;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t has_work, has_decoded;
    size_t expected[MAX_EXPECTED]; /* A ring. An expectation ends when it is met or overwritten. */
    size_t oldest_expected;
    size_t next_unasked, damaged_count;
    uint64_t passing_bytes, held_bytes, peak_bytes;
    bool is_closing;
    struct slot slots[];
};

uint64_t photo_cache_usual_bytes(void)
{
    struct rlimit space = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &space); /* Stacks and arenas take much of that. */
    return MIN(memory_available_bytes() / 2, space.rlim_cur / 4);
}

unsigned photo_cache_threads(const struct recipe *recipes, size_t count, uint64_t capacity_bytes)
{
    uint64_t working = 1, cores = cores_available();
    for (size_t i = 0; i < count; i++)
        working = MAX(working, recipe_working_bytes(&recipes[i]));
    return (unsigned)CLAMP(capacity_bytes / 4 / working, 1, MIN(cores, MAX_THREADS));
}

static void account(struct photo_cache *c, const struct slot *slot, int sign)
{
    c->held_bytes += (uint64_t)sign * slot->bytes;
    c->passing_bytes += slot->is_kept ? 0 : (uint64_t)sign * slot->bytes;
    c->peak_bytes = MAX(c->peak_bytes, c->held_bytes);
}

static void release_if_unused(struct photo_cache *c, struct slot *slot)
{
    if (slot->state != SLOT_READY || slot->is_kept || slot->loans || slot->expectations)
        return;
    photo_free(&slot->photo);
    slot->state = SLOT_EMPTY;
    account(c, slot, -1);
    pthread_cond_signal(&c->has_work);
}

static bool make_blank(const struct recipe *recipe, struct photo *out, struct error *err)
{
    const struct film *film = &recipe->undistortion.to;
    if (!photo_alloc(out, film->width, film->height, 4, err))
        return false;
    memset(out->planes, 0, photo_bytes(out));
    out->channels = 3;
    out->masked = true;
    return true;
}

/* Needs the lock, and lets go of it while it works. */
static bool decode(struct photo_cache *c, size_t view, struct error *err)
{
    struct slot *slot = &c->slots[view];
    bool was_damaged = slot->is_damaged;
    slot->state = SLOT_DECODING;
    account(c, slot, 1);
    pthread_mutex_unlock(&c->lock);

    struct photo photo = {0};
    bool ok = !was_damaged && recipe_follow(&c->recipes[view], c->source, &photo, err);
    bool is_damaged = was_damaged || (!ok && err->code == ERR_INPUT);
    if (is_damaged && !was_damaged)
        job_log(source_host(c->source), LOG_WARNING, "skipping %s", err->text);
    if (is_damaged)
        ok = make_blank(&c->recipes[view], &photo, err);

    pthread_mutex_lock(&c->lock);
    c->damaged_count += is_damaged && !was_damaged;
    slot->is_damaged = is_damaged;
    slot->has_failed = !ok;
    slot->photo = photo;
    slot->state = ok ? SLOT_READY : SLOT_EMPTY;
    if (!ok)
        account(c, slot, -1);
    release_if_unused(c, slot);
    pthread_cond_broadcast(&c->has_decoded);
    return ok;
}

static bool may_start(const struct photo_cache *c, size_t view)
{
    const struct slot *slot = &c->slots[view];
    return slot->state == SLOT_EMPTY && !slot->has_failed &&
           (slot->is_kept || c->passing_bytes + slot->bytes <= c->passing_limit);
}

static size_t next_to_decode(struct photo_cache *c)
{
    for (size_t i = 0; i < MAX_EXPECTED; i++) {
        size_t view = c->expected[(c->oldest_expected + i) % MAX_EXPECTED];
        if (view != NO_VIEW && may_start(c, view))
            return view;
    }
    for (; c->next_unasked < c->count; c->next_unasked++)
        if (may_start(c, c->next_unasked))
            return c->next_unasked;
    return NO_VIEW;
}

static void *run_decoder(void *argument)
{
    struct photo_cache *c = argument;
    struct error left_to_the_borrower;
    pthread_mutex_lock(&c->lock);
    while (!c->is_closing) {
        size_t view = next_to_decode(c);
        if (view == NO_VIEW)
            pthread_cond_wait(&c->has_work, &c->lock);
        else
            decode(c, view, &left_to_the_borrower);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

static void divide_memory(struct photo_cache *c, uint64_t capacity)
{
    uint64_t total = 0, largest = 0, kept = 0;
    for (size_t i = 0; i < c->count; i++) {
        struct photo shape = recipe_view(&c->recipes[i]).photo;
        total += c->slots[i].bytes = photo_bytes(&shape);
        largest = MAX(largest, c->slots[i].bytes);
    }
    c->passing_limit = total <= capacity ? 0 : MIN(PASSING_PHOTOS * largest, capacity);
    for (size_t i = 0; i < c->count; i++)
        c->slots[i].is_kept = (kept += c->slots[i].bytes) <= capacity - c->passing_limit;
    c->next_unasked = total <= MIN(capacity, MOST_UNASKED_BYTES) ? 0 : c->count;
}

bool photo_cache_open(const struct source *source, const struct recipe *recipes, size_t count,
                      struct photo *decoded, uint64_t capacity_bytes, struct photo_cache **out,
                      struct error *err)
{
    struct photo_cache *c = calloc(1, sizeof *c + count * sizeof *c->slots);
    if (!c)
        return error_set(err, ERR_MEMORY, "no memory to list %zu photographs", count);
    *c = (struct photo_cache){.source = source,
                              .recipes = recipes,
                              .count = count,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_work = PTHREAD_COND_INITIALIZER,
                              .has_decoded = PTHREAD_COND_INITIALIZER};
    memset(c->expected, 0xff, sizeof c->expected);
    divide_memory(c, capacity_bytes);
    for (size_t i = 0; decoded && i < count; i++) {
        c->slots[i].state = SLOT_READY;
        c->slots[i].photo = decoded[i];
        decoded[i] = (struct photo){0};
        account(c, &c->slots[i], 1);
    }
    unsigned threads = decoded ? 0 : photo_cache_threads(recipes, count, capacity_bytes);
    for (; c->thread_count < threads; c->thread_count++) {
        if (!thread_start(&c->threads[c->thread_count], "decoder", run_decoder, c, err)) {
            photo_cache_close(c);
            return false;
        }
    }
    *out = c;
    return true;
}

void photo_cache_close(struct photo_cache *c)
{
    if (!c)
        return;
    pthread_mutex_lock(&c->lock);
    c->is_closing = true;
    pthread_cond_broadcast(&c->has_work);
    pthread_mutex_unlock(&c->lock);
    for (unsigned i = 0; i < c->thread_count; i++)
        pthread_join(c->threads[i], NULL);
    for (size_t i = 0; i < c->count; i++)
        photo_free(&c->slots[i].photo);
    free(c);
}

static void end_expectation(struct photo_cache *c, size_t *place)
{
    if (*place == NO_VIEW)
        return;
    c->slots[*place].expectations--;
    release_if_unused(c, &c->slots[*place]);
    *place = NO_VIEW;
}

bool photo_cache_borrow(struct photo_cache *c, size_t view, struct photo *out, struct error *err)
{
    struct slot *slot = &c->slots[view];
    pthread_mutex_lock(&c->lock);
    slot->loans++;
    for (size_t i = 0; slot->expectations && i < MAX_EXPECTED; i++) {
        size_t *place = &c->expected[(c->oldest_expected + i) % MAX_EXPECTED];
        if (*place == view) {
            end_expectation(c, place);
            break;
        }
    }
    while (slot->state == SLOT_DECODING)
        pthread_cond_wait(&c->has_decoded, &c->lock);
    bool ok = slot->state == SLOT_READY || decode(c, view, err);
    if (ok && 2 * c->damaged_count > c->count)
        ok = error_set(err, ERR_INPUT,
                       "most of the %zu photographs are damaged; the log names them", c->count);
    if (ok)
        *out = slot->photo;
    slot->loans -= !ok;
    release_if_unused(c, slot);
    pthread_mutex_unlock(&c->lock);
    return ok;
}

void photo_cache_return(struct photo_cache *c, size_t view)
{
    pthread_mutex_lock(&c->lock);
    c->slots[view].loans--;
    release_if_unused(c, &c->slots[view]);
    pthread_mutex_unlock(&c->lock);
}

void photo_cache_expect(struct photo_cache *c, size_t view)
{
    struct slot *slot = &c->slots[view];
    pthread_mutex_lock(&c->lock);
    if (!slot->is_kept || slot->state == SLOT_EMPTY) {
        slot->expectations++;
        end_expectation(c, &c->expected[c->oldest_expected]);
        c->expected[c->oldest_expected] = view;
        c->oldest_expected = (c->oldest_expected + 1) % MAX_EXPECTED;
        pthread_cond_signal(&c->has_work);
    }
    pthread_mutex_unlock(&c->lock);
}

bool photo_cache_keeps(const struct photo_cache *c, size_t view) { return c->slots[view].is_kept; }

uint64_t photo_cache_peak_bytes(struct photo_cache *c)
{
    pthread_mutex_lock(&c->lock);
    uint64_t peak = c->peak_bytes;
    pthread_mutex_unlock(&c->lock);
    return peak;
}
