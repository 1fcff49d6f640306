#include "splat/scene/views.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/team.h"
#include "splat/scene/image.h"
#include "splat/scene/photo.h"

enum { MAX_DOWNSCALE = 64 }; /* The option's range. */

/* For each full-size pixel: RGBA, and either its planes or a progressive JPEG's coefficients. */
enum { DECODING_BYTES_PER_PIXEL = 10 };

#define NO_FAILURE SIZE_MAX

struct loader {
    struct views_request request;
    struct view *views;
    struct image_header *headers; /* [shot] */
    size_t largest_pixels;
    uint8_t **rgba; /* [thread], each allocated on first use. */
    atomic_size_t missing_count;

    pthread_mutex_t lock; /* Guards writes to these two. */
    atomic_size_t first_failure;
    struct error failure;
};

static void record_failure(struct loader *l, size_t index, struct error *err)
{
    if (err->code != ERR_CANCELLED)
        error_format_prefix(err, "%s", l->request.capture->shots[index].file);
    pthread_mutex_lock(&l->lock);
    if (index < l->first_failure) {
        l->first_failure = index;
        l->failure = *err;
    }
    pthread_mutex_unlock(&l->lock);
}

static bool report_failure(const struct loader *l, struct error *err)
{
    if (l->first_failure == NO_FAILURE)
        return true;
    if (l->failure.code == ERR_NOT_FOUND && l->missing_count > 1)
        return error_set(err, ERR_INPUT, "%s, and so %s %zu more of the %zu photographs",
                         l->failure.text, l->missing_count == 2 ? "is" : "are",
                         l->missing_count - 1, l->request.capture->shot_count);
    *err = l->failure;
    return false;
}

/* Whether one scale gives both sides, each rounded either way. */
static bool same_shape(int64_t width, int64_t height, const struct shot *shot)
{
    return llabs(width * shot->height - height * shot->width) < shot->width + shot->height;
}

static bool check_shape(const struct image_header *h, const struct shot *shot, struct error *err)
{
    bool turned = (int64_t)(h->width - h->height) * (shot->width - shot->height) < 0;
    if (!turned && same_shape(h->width, h->height, shot))
        return true;
    return error_set(err, ERR_INPUT, "the photograph is %dx%d but its camera is %dx%d: %s",
                     h->width, h->height, shot->width, shot->height,
                     turned && same_shape(h->height, h->width, shot)
                         ? "width and height are swapped; turn it back to how it was reconstructed "
                           "(EXIF rotation is not applied)"
                         : "the shapes differ; use the photographs that the model was made from, "
                           "resized if you like but not cropped");
}

static void probe_task(void *context, size_t index, unsigned thread)
{
    (void)thread;
    struct loader *l = context;
    const struct shot *shot = &l->request.capture->shots[index];
    struct error err;
    if (loading_may_continue(l->request.host, &err) &&
        image_probe(l->request.source, shot->file, &l->headers[index], &err) &&
        check_shape(&l->headers[index], shot, &err))
        return;
    if (err.code == ERR_NOT_FOUND)
        l->missing_count++;
    record_failure(l, index, &err);
}

static int reduced(int side, int downscale) { return MAX((side + downscale / 2) / downscale, 1); }

static bool decode_view(struct loader *l, size_t index, unsigned thread, struct error *err)
{
    const struct shot *shot = &l->request.capture->shots[index];
    const struct image_header *header = &l->headers[index];
    struct view *view = &l->views[index];
    if (!l->rgba[thread])
        l->rgba[thread] = malloc(4 * l->largest_pixels);
    view->name = strdup(shot->name);
    if (!l->rgba[thread] || !view->name)
        return error_set(err, ERR_MEMORY, "no memory to decode the photograph");
    if (!image_decode(l->request.source, shot->file, header, l->rgba[thread], err) ||
        !photo_from_rgba(&view->photo, l->rgba[thread], header->width, header->height, err))
        return false;
    if (l->request.downscale > 1) {
        struct photo full = view->photo, small;
        if (!photo_resize(&small, &full, reduced(full.width, l->request.downscale),
                          reduced(full.height, l->request.downscale), err))
            return false;
        view->photo = small;
        photo_free(&full);
    }
    double scale_x = (double)view->photo.width / shot->width;
    double scale_y = (double)view->photo.height / shot->height;
    view->camera = shot->camera;
    view->camera.fx *= scale_x;
    view->camera.cx *= scale_x;
    view->camera.fy *= scale_y;
    view->camera.cy *= scale_y;
    return true;
}

static void decode_task(void *context, size_t index, unsigned thread)
{
    struct loader *l = context;
    struct error err;
    if (index < l->first_failure &&
        !(loading_may_continue(l->request.host, &err) && decode_view(l, index, thread, &err)))
        record_failure(l, index, &err);
}

static uint64_t photo_bytes(const struct loader *l, int downscale)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < l->request.capture->shot_count; i++) {
        const struct image_header *h = &l->headers[i];
        bytes += (uint64_t)reduced(h->width, downscale) * reduced(h->height, downscale) *
                 (h->may_have_alpha ? 4 : 3);
    }
    return bytes;
}

/* Chooses how many photographs are decoded at once, or refuses the scene. */
static bool plan_memory(struct loader *l, unsigned *threads, struct error *err)
{
    size_t count = l->request.capture->shot_count;
    l->largest_pixels = 1;
    for (size_t i = 0; i < count; i++)
        l->largest_pixels =
            MAX(l->largest_pixels, (size_t)l->headers[i].width * l->headers[i].height);
    uint64_t limit = l->request.memory_bytes, kept = photo_bytes(l, l->request.downscale);
    uint64_t decoding = (uint64_t)l->largest_pixels * DECODING_BYTES_PER_PIXEL;
    if (kept + decoding <= limit) {
        *threads = (unsigned)MIN(*threads, (limit - kept) / decoding);
        return true;
    }
    char cure[64] = "use smaller or fewer photographs";
    for (int downscale = l->request.downscale + 1; downscale <= MAX_DOWNSCALE; downscale++) {
        if (photo_bytes(l, downscale) + decoding <= limit) {
            snprintf(cure, sizeof cure, "--downscale %d would fit", downscale);
            break;
        }
    }
    return error_set(err, ERR_MEMORY,
                     "the %zu photographs need %.1f GiB of memory, but this machine can spare "
                     "%.1f GiB; %s",
                     count, 0x1p-30 * (double)(kept + decoding), 0x1p-30 * (double)limit, cure);
}

static bool run_stage(struct loader *l, unsigned threads, team_task *task, struct error *err)
{
    struct team *team;
    if (!team_open(threads, &team, err))
        return false;
    team_run(team, l->request.capture->shot_count, task, l);
    team_close(team);
    return report_failure(l, err);
}

static void mention_resized(const struct loader *l)
{
    const struct capture *capture = l->request.capture;
    size_t count = 0, first = 0;
    for (size_t i = capture->shot_count; i-- > 0;) {
        if (l->headers[i].width != capture->shots[i].width ||
            l->headers[i].height != capture->shots[i].height) {
            first = i;
            count++;
        }
    }
    if (count)
        job_log(l->request.host, LOG_INFO,
                "scaled the intrinsics of %zu of %zu photographs to their size: %s is %dx%d, its "
                "camera %dx%d",
                count, capture->shot_count, capture->shots[first].file, l->headers[first].width,
                l->headers[first].height, capture->shots[first].width,
                capture->shots[first].height);
}

bool views_load(const struct views_request *request, struct view *views, struct error *err)
{
    size_t count = request->capture->shot_count;
    unsigned threads = cores_available();
    threads = (unsigned)MIN(threads, count);
    struct loader l = {.request = *request,
                       .views = views,
                       .headers = calloc(count, sizeof *l.headers),
                       .rgba = calloc(threads, sizeof *l.rgba),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .first_failure = NO_FAILURE};
    bool ok = (l.headers && l.rgba) ||
              error_set(err, ERR_MEMORY, "no memory to load %zu photographs", count);
    ok = ok && run_stage(&l, threads, probe_task, err) && plan_memory(&l, &threads, err) &&
         run_stage(&l, threads, decode_task, err);
    if (ok)
        mention_resized(&l);
    for (unsigned i = 0; l.rgba && i < threads; i++)
        free(l.rgba[i]);
    free(l.rgba);
    free(l.headers);
    return ok;
}
