#include "net/view/gallery.h"

#include <stdlib.h>

#include "base/clock.h"
#include "net/room.h"

enum { MAX_SCREENS = 6, MAX_ERRANDS = 64, SWEEP_MS = 5000 };

static const double KEEP_SECONDS = 60;
static const double IDLE_SHARE = 0.003;

/* One job that is open. It is free while `visit` is NULL. */
struct screen {
    struct gallery *gallery;
    struct job *job; /* The visit holds it. */
    struct visit *visit;
    uv_work_t work;
    bool is_working;
    struct errand *errand; /* While it works; NULL if the work is to close it. */
    double cost_seconds, used_at, idle_due_at;
};

struct choice {
    struct choice *next;
    uid_t uid;
    struct job *job;
};

struct gallery {
    const struct service *service;
    uv_timer_t sweep;
    bool is_sweep_closed;
    atomic_bool is_closing;
    struct screen screens[MAX_SCREENS];
    STAILQ_HEAD(errand_list, errand) waiting;
    struct choice *choices;
    struct gallery_totals totals;
};

static void advance(struct gallery *gallery);

static void on_work(uv_work_t *work)
{
    struct screen *screen = work->data;
    if (screen->errand)
        screen->cost_seconds = errand_run(screen->errand, screen->visit);
    else
        visit_free(screen->visit);
}

static void on_work_done(uv_work_t *work, int status)
{
    (void)status;
    struct screen *screen = work->data;
    struct gallery *gallery = screen->gallery;
    struct errand *errand = screen->errand;
    if (errand) {
        screen->used_at = clock_seconds();
        gallery->totals.training_seconds += screen->cost_seconds;
        if (errand->ok && errand->type == ERRAND_FRAME) {
            gallery->totals.frames++;
            screen->idle_due_at = screen->used_at + screen->cost_seconds / IDLE_SHARE;
        }
        errand->on_done(errand);
    } else {
        screen->visit = NULL;
    }
    screen->is_working = false;
    advance(gallery);
}

static void start_work(struct screen *screen, struct errand *errand)
{
    screen->errand = errand;
    screen->is_working = true;
    screen->work.data = screen;
    if (!errand)
        screen->job = NULL;
    uv_queue_work(screen->gallery->sweep.loop, &screen->work, on_work, on_work_done);
}

static struct screen *screen_of(struct gallery *gallery, const struct job *job)
{
    for (size_t i = 0; i < MAX_SCREENS; i++)
        if (gallery->screens[i].job == job)
            return &gallery->screens[i];
    return NULL;
}

static void on_sweep(uv_timer_t *timer) { advance(timer->data); }

/* With none free, it starts to close the one that has been unused for longest. */
static struct screen *open_screen(struct gallery *gallery, struct job *job)
{
    struct screen *oldest = NULL;
    bool one_is_closing = false;
    for (struct screen *s = gallery->screens; s < gallery->screens + MAX_SCREENS; s++) {
        if (!s->visit) {
            *s = (struct screen){.gallery = gallery, .visit = visit_new(job, &gallery->is_closing)};
            s->job = s->visit ? job : NULL;
            return s->visit ? s : NULL; /* The sweep tries again. */
        }
        one_is_closing |= !s->job;
        if (!s->is_working && (!oldest || s->used_at < oldest->used_at))
            oldest = s;
    }
    if (oldest && !one_is_closing)
        start_work(oldest, NULL);
    return NULL;
}

static void start_errands(struct gallery *gallery, struct errand_list *dropped)
{
    struct errand *errand = STAILQ_FIRST(&gallery->waiting), *next;
    for (; errand; errand = next) {
        next = STAILQ_NEXT(errand, link);
        bool drops = gallery->is_closing || *errand->is_unwanted;
        struct screen *screen = screen_of(gallery, errand->job);
        if (!drops && !screen)
            screen = open_screen(gallery, errand->job);
        if (!drops && (!screen || screen->is_working))
            continue;
        STAILQ_REMOVE(&gallery->waiting, errand, errand, link);
        if (drops)
            STAILQ_INSERT_TAIL(dropped, errand, link);
        else
            start_work(screen, errand);
    }
}

/* Returns whether any screen is left. */
static bool close_unused(struct gallery *gallery)
{
    bool any = false;
    for (struct screen *s = gallery->screens; s < gallery->screens + MAX_SCREENS; s++) {
        any |= s->visit != NULL;
        if (s->visit && !s->is_working &&
            (gallery->is_closing || clock_seconds() - s->used_at > KEEP_SECONDS))
            start_work(s, NULL);
    }
    return any;
}

/* Only from a callback of its own, so that no sender is called back while it sends. */
static void advance(struct gallery *gallery)
{
    struct errand_list dropped = STAILQ_HEAD_INITIALIZER(dropped);
    start_errands(gallery, &dropped);
    for (struct errand *errand; (errand = STAILQ_FIRST(&dropped));) {
        STAILQ_REMOVE_HEAD(&dropped, link);
        errand->ok = error_set(&errand->err, ERR_CANCELLED, "the viewer or the daemon has gone");
        errand->on_done(errand);
    }
    bool is_in_use = close_unused(gallery) || !STAILQ_EMPTY(&gallery->waiting);
    if (gallery->is_sweep_closed && !is_in_use)
        free(gallery);
    else if (is_in_use && !gallery->is_closing && !uv_is_active((uv_handle_t *)&gallery->sweep))
        uv_timer_start(&gallery->sweep, on_sweep, SWEEP_MS, 0);
}

bool gallery_send(struct gallery *gallery, struct errand *errand, struct error *err)
{
    struct room room = {.places = "waiting requests of viewers", .limit = MAX_ERRANDS};
    for (const struct errand *e = STAILQ_FIRST(&gallery->waiting); e; e = STAILQ_NEXT(e, link)) {
        room.taken++;
        room.held += e->uid == errand->uid;
    }
    if (!room_check(&room, gallery->service, errand->uid, err))
        return false;
    STAILQ_INSERT_TAIL(&gallery->waiting, errand, link);
    uv_timer_start(&gallery->sweep, on_sweep, 0, 0);
    return true;
}

bool gallery_has_news(struct gallery *gallery, struct job *job, int64_t step)
{
    const struct glance glance = job_glance(job, true);
    struct screen *screen = screen_of(gallery, job);
    if (screen && glance.is_training)
        screen->used_at = clock_seconds(); /* Or its debt would go with it. */
    return glance.step != step && (!glance.is_training || !screen ||
                                   (!screen->is_working && clock_seconds() >= screen->idle_due_at));
}

static struct choice **choice_of(struct gallery *gallery, uid_t uid)
{
    struct choice **at = &gallery->choices;
    while (*at && (*at)->uid != uid)
        at = &(*at)->next;
    return at;
}

static void drop_choice(struct choice **at)
{
    struct choice *choice = *at;
    *at = choice->next;
    job_release(choice->job);
    free(choice);
}

bool gallery_choose(struct gallery *gallery, uid_t uid, struct job *job)
{
    struct choice **at = choice_of(gallery, uid), *choice = job ? malloc(sizeof *choice) : NULL;
    if (*at)
        drop_choice(at);
    if (choice) {
        *choice = (struct choice){gallery->choices, uid, job_hold(job)};
        gallery->choices = choice;
    }
    return choice || !job;
}

struct job *gallery_choice(struct gallery *gallery, uid_t uid)
{
    struct choice **at = choice_of(gallery, uid);
    if (*at && !job_glance((*at)->job, true).is_removed)
        return job_hold((*at)->job);
    if (*at)
        drop_choice(at);
    return NULL;
}

struct gallery_totals gallery_totals(const struct gallery *gallery) { return gallery->totals; }

struct gallery *gallery_open(const struct service *service)
{
    struct gallery *gallery = calloc(1, sizeof *gallery);
    if (gallery) {
        gallery->service = service;
        uv_timer_init(service->loop, &gallery->sweep);
        gallery->sweep.data = gallery;
        STAILQ_INIT(&gallery->waiting);
    }
    return gallery;
}

static void on_sweep_closed(uv_handle_t *handle)
{
    struct gallery *gallery = handle->data;
    gallery->is_sweep_closed = true;
    advance(gallery);
}

void gallery_close(struct gallery *gallery)
{
    if (!gallery)
        return;
    gallery->is_closing = true;
    while (gallery->choices)
        drop_choice(&gallery->choices);
    uv_close((uv_handle_t *)&gallery->sweep, on_sweep_closed);
}
