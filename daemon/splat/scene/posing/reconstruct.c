#include "splat/scene/posing/reconstruct.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/paths.h"
#include "runtime/machine.h"
#include "runtime/team.h"
#include "splat/scene/colmap.h"
#include "splat/scene/posing/child.h"

enum { MAX_ARGUMENTS = 48, OPTION_BYTES = 80, MATCHING_ROUNDS = 10, LEAST_ROUND_PAIRS = 100 };

/* Each image is matched with the next few, and a sample of key images with each other, which
 * closes loops. If that poses too few photographs, they were not in order: all pairs follow. */
enum { NEIGHBOURS = 5, LEAST_KEYS = 32, MOST_KEYS = 150, MOST_FOR_ALL_PAIRS = 400 };
#define ENOUGH_POSED 0.85
#define LEAST_POSED 0.1
#define EXTRACTOR_THREAD_BYTES (2ull << 30)

/* COLMAP's releases move options between groups, so each is looked up in the command's help. */
struct setting {
    const char *name, *value;
    char spelling[OPTION_BYTES];
};

struct stage {
    const struct reconstruction *r;
    const char *command, *activity;
    const char *counter;      /* Each line with this text is one more image done. */
    struct setting *settings; /* Ends with a NULL name. */
    bool is_spelt;
    size_t done;
};

static void on_help(void *context, const char *line)
{
    const struct stage *stage = context;
    const char *option = line + strspn(line, " ");
    int length = (int)strcspn(option, " ");
    const char *dot = memchr(option, '.', (size_t)length), *name = dot ? dot + 1 : option + 2;
    if (strncmp(option, "--", 2) != 0)
        return;
    for (struct setting *s = stage->settings; s->name; s++)
        if (!s->spelling[0] && (size_t)(option + length - name) == strlen(s->name) &&
            strncmp(name, s->name, strlen(s->name)) == 0)
            snprintf(s->spelling, sizeof s->spelling, "%.*s", length, option);
}

static void on_progress(void *context, const char *line)
{
    struct stage *stage = context;
    if (!stage->counter || !strstr(line, stage->counter))
        return;
    const char *registered = strrchr(line, '('); /* The mapper retries, so it has its own count. */
    stage->done = registered ? strtoul(registered + strcspn(registered, "0123456789"), NULL, 10)
                             : stage->done + 1;
    job_show_activity(stage->r->host, stage->activity,
                      fmin((double)stage->done / (double)stage->r->images.count, 1));
}

static bool run_stage(struct stage *stage, const char *const *paths, struct error *err)
{
    struct child child = {
        .host = stage->r->host, .package = "colmap", .on_line = on_help, .context = stage};
    const char *arguments[MAX_ARGUMENTS] = {"colmap", stage->command, "-h"};
    if (!stage->is_spelt && !child_run(&child, arguments, err))
        return false;
    stage->is_spelt = true;
    size_t count = 2;
    while (*paths)
        arguments[count++] = *paths++;
    for (const struct setting *s = stage->settings; s->name; s++) {
        if (s->spelling[0]) {
            arguments[count++] = s->spelling;
            arguments[count++] = s->value;
        }
    }
    child.on_line = on_progress;
    return child_run(&child, arguments, err) || error_prefix(err, "%s", stage->activity);
}

bool reconstruct_check(const struct job_host *host, struct error *err)
{
    struct child child = {.host = host, .package = "colmap"};
    return child_run(&child, (const char *const[]){"colmap", "help", NULL}, err) ||
           error_prefix(err, "the scene has no poses");
}

struct workspace {
    const struct reconstruction *r;
    char database[PATH_MAX], images[PATH_MAX], pairs[PATH_MAX], sparse[PATH_MAX];
    char threads[16];
};

#define SET(option, text)                                                                          \
    {                                                                                              \
        .name = (option), .value = (text)                                                          \
    }
#define USUAL(threads) SET("log_to_stderr", "1"), SET("use_gpu", "0"), SET("num_threads", threads)

static bool extract(const struct workspace *w, struct error *err)
{
    char threads[24];
    size_t most = MAX(memory_available_bytes() / EXTRACTOR_THREAD_BYTES, 1),
           cores = cores_available();
    snprintf(threads, sizeof threads, "%zu", MIN(cores, most));
    struct setting settings[] = {USUAL(threads),
                                 SET("single_camera", w->r->is_one_camera ? "1" : "0"),
                                 SET("max_image_size", "1600"),
                                 SET("max_num_features", "4096"),
                                 {0}};
    struct stage stage = {w->r, "feature_extractor", "finding features", "Processed file",
                          .settings = settings};
    job_show_activity(w->r->host, stage.activity, 0);
    return run_stage(
        &stage,
        (const char *const[]){"--database_path", w->database, "--image_path", w->images, NULL},
        err);
}

static bool is_likely_pair(size_t first, size_t second, size_t count)
{
    size_t keys = CLAMP(count / 4, LEAST_KEYS, MOST_KEYS), stride = DIV_UP(count, keys);
    size_t apart = MIN(second - first, count + first - second); /* A walk may end where it began. */
    return apart <= NEIGHBOURS || (first % stride == 0 && second % stride == 0);
}

/* Counts the pairs of one kind, and writes those from `from` up to `to`. */
static size_t list_pairs(const struct name_list *images, bool likely, size_t from, size_t to,
                         struct output *out)
{
    size_t count = 0;
    for (size_t first = 0; first < images->count; first++) {
        for (size_t second = first + 1; second < images->count; second++) {
            if (is_likely_pair(first, second, images->count) != likely || count++ < from ||
                count > to)
                continue;
            output_write(out, images->names[first], strlen(images->names[first]));
            output_write(out, " ", 1);
            output_write(out, images->names[second], strlen(images->names[second]));
            output_write(out, "\n", 1);
        }
    }
    return count;
}

/* In rounds, because the matcher itself reports only every thousand pairs or so. */
static bool match(const struct workspace *w, bool likely, struct error *err)
{
    struct setting settings[] = {USUAL(w->threads), {0}};
    struct stage stage = {w->r, "matches_importer",
                          likely ? "matching features" : "matching all pairs",
                          .settings = settings};
    size_t total = list_pairs(&w->r->images, likely, 0, 0, NULL);
    size_t each = MAX(DIV_UP(total, MATCHING_ROUNDS), LEAST_ROUND_PAIRS);
    for (size_t from = 0; from < total; from += each) {
        struct output out;
        job_show_activity(w->r->host, stage.activity, (double)from / (double)total);
        if (!output_open(&out, w->pairs, err))
            return false;
        list_pairs(&w->r->images, likely, from, from + each, &out);
        if (!output_close(&out, err) ||
            !run_stage(&stage,
                       (const char *const[]){"--database_path", w->database, "--match_list_path",
                                             w->pairs, "--match_type", "pairs", NULL},
                       err))
            return false;
    }
    return true;
}

static bool count_posed(const struct reconstruction *r, size_t *posed, struct error *err)
{
    struct source *source;
    struct layout layout;
    struct name_list unused = {0};
    struct error none_found;
    if (!source_open(r->host, r->product->files, SOURCE_OURS, &source, err))
        return false;
    *posed =
        layout_find(source, NULL, &layout, &unused, &none_found) && layout.kind == LAYOUT_COLMAP
            ? colmap_count_images(source, layout.name)
            : 0;
    name_list_free(&unused);
    source_close(source);
    return loading_may_continue(r->host, err);
}

static bool map(const struct workspace *w, size_t *posed, struct error *err)
{
    /* Fewer adjustments of the whole model on the way; the last one is still made. */
    struct setting settings[] = {USUAL(w->threads),
                                 SET("min_model_size", "3"),
                                 SET("ba_global_function_tolerance", "1e-6"),
                                 SET("ba_local_function_tolerance", "1e-4"),
                                 SET("ba_global_images_ratio", "1.4"),
                                 SET("ba_global_frames_ratio", "1.4"),
                                 SET("ba_global_points_ratio", "1.4"),
                                 SET("ba_global_max_refinements", "2"),
                                 {0}};
    struct stage stage = {w->r, "mapper", "placing cameras", "Registering image",
                          .settings = settings};
    job_show_activity(w->r->host, stage.activity, 0);
    folder_remove(w->sparse);
    if (!folder_make(w->sparse, 0700, err))
        return false;
    if (!run_stage(&stage,
                   (const char *const[]){"--database_path", w->database, "--image_path", w->images,
                                         "--output_path", w->sparse, NULL},
                   err)) {
        if (err->code != ERR_INPUT) /* That is also how it says that it could place none. */
            return false;
        job_log(w->r->host, LOG_INFO, "%s", err->text);
    }
    return count_posed(w->r, posed, err);
}

bool reconstruct(const struct reconstruction *r, struct error *err)
{
    struct workspace w = {.r = r};
    size_t posed = 0, count = r->images.count;
    const char *noun = r->is_video ? "frames" : "photographs";
    snprintf(w.threads, sizeof w.threads, "%u", cores_available());
    job_log(r->host, LOG_INFO, "posing %zu %s with COLMAP", count, noun);
    if (!product_path(r->product, "database.db", w.database, err) ||
        !product_path(r->product, "images", w.images, err) ||
        !product_path(r->product, "pairs.txt", w.pairs, err) ||
        !product_path(r->product, "sparse", w.sparse, err) || !extract(&w, err) ||
        !match(&w, true, err) || !map(&w, &posed, err))
        return false;
    if ((double)posed < ENOUGH_POSED * (double)count && !r->is_video &&
        count <= MOST_FOR_ALL_PAIRS && list_pairs(&r->images, false, 0, 0, NULL) > 0) {
        job_log(r->host, LOG_INFO, "posed only %zu of %zu in order; matching all pairs", posed,
                count);
        if (!match(&w, false, err) || !map(&w, &posed, err))
            return false;
    }
    unlink(w.database);
    unlink(w.pairs);
    if (posed < LEAST_PHOTOS || (double)posed < LEAST_POSED * (double)count)
        return error_set(err, ERR_INPUT, "COLMAP could pose only %zu of the %zu %s; " POSING_ADVICE,
                         posed, count, noun);
    job_log(r->host, LOG_INFO, "COLMAP posed %zu of the %zu %s; the scene is kept in %s", posed,
            count, noun, r->product->files);
    return true;
}
