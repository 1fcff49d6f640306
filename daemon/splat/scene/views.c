#include "splat/scene/views.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/team.h"
#include "splat/scene/photo.h"
#include "splat/scene/photo_cache.h"

enum { MOST_NAMED = 10, HEADERS_A_THREAD = 16, PIXELS_A_THREAD = 1 << 12 };

#define MOST_EAGER_PIXELS 4e7 /* About half a second of one core, for JPEG. */

struct examination {
    const struct source *source;
    const struct capture *capture;
    const struct scene_settings *settings;
    enum scrutiny scrutiny;
    struct views *views;  /* For every shot, until the unusable ones are dropped. */
    struct error *faults; /* [shot] */
    atomic_size_t done;
};

static void plan_task(void *context, size_t index, unsigned thread)
{
    struct examination *e = context;
    const struct job_host *host = source_host(e->source);
    struct error err;
    if (!loading_may_continue(host, &err) ||
        !recipe_plan(&e->views->recipes[index], e->source, &e->capture->shots[index], e->settings,
                     e->scrutiny, &err))
        e->faults[index] = err;
    double share = (double)++e->done / (double)e->views->count;
    if (thread == 0 && e->views->count > 1000)
        job_show_activity(host, "checking photographs", share);
}

static void decode_task(void *context, size_t index, unsigned thread)
{
    (void)thread;
    struct examination *e = context;
    struct error err;
    if (!e->faults[index].code &&
        !(loading_may_continue(source_host(e->source), &err) &&
          recipe_follow(&e->views->recipes[index], e->source, &e->views->decoded[index], &err)))
        e->faults[index] = err;
}

/* Shots that the scene itself holds out do not count: training can do without them. */
static bool judge(const struct examination *e, struct error *err)
{
    const struct error *first = NULL;
    size_t faulty = 0, trained = 0;
    for (size_t i = 0; i < e->capture->shot_count; i++) {
        const struct error *fault = &e->faults[i];
        if (fault->code && fault->code != ERR_NOT_FOUND && fault->code != ERR_INPUT)
            return error_set(err, fault->code == ERR_USAGE ? ERR_INPUT : fault->code, "%s",
                             fault->text);
        if (e->capture->shots[i].is_held_out)
            continue;
        trained++;
        if (fault->code && faulty++ == 0)
            first = fault;
    }
    if (trained == 0)
        return error_set(err, ERR_INPUT, "%s leaves no frame to train on", e->capture->model);
    if (2 * faulty <= trained)
        return true;
    if (trained == 1)
        return error_set(err, ERR_INPUT, "%s", first->text);
    return error_set(
        err, ERR_INPUT,
        "%zu of the %zu photographs are missing or damaged, which is too many to skip; "
        "the first is %s",
        faulty, trained, first->text);
}

static bool run_stage(struct examination *e, size_t threads, team_task *task, struct error *err)
{
    struct team *team;
    if (!team_open((unsigned)MIN(threads, e->views->count), &team, err))
        return false;
    team_run(team, e->views->count, task, e);
    team_close(team);
    return judge(e, err);
}

uint64_t views_bytes(const struct views *views)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < views->count; i++) {
        struct photo shape = recipe_view(&views->recipes[i]).photo;
        bytes += photo_bytes(&shape);
    }
    return bytes;
}

static bool decode_if_small(struct examination *e, struct error *err)
{
    struct views *v = e->views;
    double pixels = 0;
    for (size_t i = 0; i < v->count; i++)
        pixels += (double)v->recipes[i].header.width * v->recipes[i].header.height;
    if (v->count == 0 || pixels > MOST_EAGER_PIXELS || views_bytes(v) > e->settings->cache_bytes)
        return true;
    v->decoded = calloc(v->count, sizeof *v->decoded);
    if (!v->decoded)
        return error_set(err, ERR_MEMORY, "no memory to load %zu photographs", v->count);
    size_t threads = photo_cache_threads(v->recipes, v->count, e->settings->cache_bytes);
    return run_stage(e, MIN(threads, 1 + (size_t)pixels / PIXELS_A_THREAD), decode_task, err);
}

static void drop_unusable(const struct examination *e)
{
    const struct job_host *host = source_host(e->source);
    struct views *v = e->views;
    size_t kept = 0, skipped = 0;
    for (size_t i = 0; i < v->count; i++) {
        if (e->faults[i].code) {
            if (skipped++ < MOST_NAMED)
                job_log(host, LOG_WARNING, "skipping %s", e->faults[i].text);
            continue;
        }
        if (v->decoded)
            v->decoded[kept] = v->decoded[i];
        v->recipes[kept++] = v->recipes[i];
    }
    if (skipped > MOST_NAMED)
        job_log(host, LOG_WARNING, "skipping %zu more; that leaves %zu of the %zu photographs",
                skipped - MOST_NAMED, kept, v->count);
    v->count = kept;
}

static bool was_resized(const struct recipe *r)
{
    return r->shot->width && r->shot->width != r->header.width;
}

static bool is_capped(const struct recipe *r) { return r->is_capped; }
static bool is_distorted(const struct recipe *r) { return r->undistortion.lens != NULL; }

/* The first recipe with a property, or NULL, and how many have it. */
static const struct recipe *first_that(const struct views *v, bool (*has)(const struct recipe *),
                                       size_t *count)
{
    const struct recipe *first = NULL;
    *count = 0;
    for (size_t i = 0; i < v->count; i++)
        if (has(&v->recipes[i]) && (*count)++ == 0)
            first = &v->recipes[i];
    return first;
}

static void mention_changes(const struct views *v, const struct job_host *host)
{
    const struct recipe *r;
    size_t count;
    if ((r = first_that(v, was_resized, &count)))
        job_log(host, LOG_INFO,
                "scaled the intrinsics of %zu of %zu photographs to their size: %s is %dx%d, its "
                "camera %dx%d",
                count, v->count, r->shot->file, r->header.width, r->header.height, r->shot->width,
                r->shot->height);
    if ((r = first_that(v, is_distorted, &count)))
        job_log(host, LOG_INFO, "undistorting %zu of %zu photographs, from %s to a pinhole", count,
                v->count, r->shot->lens.model->name);
    if ((r = first_that(v, is_capped, &count)))
        job_log(host, LOG_WARNING,
                "scaling down %zu very large photograph%s, as from %dx%d to %dx%d; --max-side sets "
                "another limit",
                count, count == 1 ? "" : "s", r->header.width, r->header.height,
                r->undistortion.to.width, r->undistortion.to.height);
}

bool views_plan(struct views *views, const struct source *source, const struct capture *capture,
                const struct scene_settings *settings, enum scrutiny scrutiny, struct error *err)
{
    size_t count = capture->shot_count;
    *views = (struct views){.recipes = calloc(count, sizeof *views->recipes)};
    struct examination e = {.source = source,
                            .capture = capture,
                            .settings = settings,
                            .scrutiny = scrutiny,
                            .views = views,
                            .faults = calloc(count, sizeof *e.faults)};
    bool ok = (views->recipes && e.faults) ||
              error_set(err, ERR_MEMORY, "no memory to load %zu photographs", count);
    views->count = ok ? count : 0;
    size_t threads = count > HEADERS_A_THREAD ? cores_available() : 1;
    ok = ok && run_stage(&e, threads, plan_task, err) &&
         (scrutiny < SCRUTINY_CONTENT || decode_if_small(&e, err));
    if (ok) {
        drop_unusable(&e);
        mention_changes(views, source_host(source));
    }
    free(e.faults);
    return ok;
}

void views_free(struct views *views)
{
    for (size_t i = 0; views->decoded && i < views->count; i++)
        photo_free(&views->decoded[i]);
    free(views->decoded);
    free(views->recipes);
    *views = (struct views){0};
}
