#include <stdlib.h>
#include <unistd.h>

#include "base/paths.h"
#include "client/ctl/print.h"
#include "client/ctl/session.h"
#include "client/ctl/view/model_file.h"
#include "proto/json.h"
#include "splat/scene/picture.h"

enum { USUAL_HOLDOUT = 8 }; /* As in the papers. */

static const char *const SIDES[] = {"renders", "gt"};

struct evaluation {
    struct studio studio;
    bool prints_json;
    char folder[PATH_MAX]; /* Empty unless pictures are saved. */
    struct scores sum;
    size_t scored;
    cJSON *views;
};

static bool picture_path(const struct evaluation *e, size_t side, size_t number,
                         char path[PATH_MAX], struct error *err)
{
    return path_format(path, err, "%s/%s/%05zu.png", e->folder, SIDES[side], number);
}

/* The original's metrics.py scores every picture in OUTPUT/test/METHOD, an earlier run's too. */
static bool make_folders(struct evaluation *e, const char *output, struct error *err)
{
    char method[32] = "ours", path[PATH_MAX];
    if (e->studio.file.steps >= 1 && e->studio.file.steps < 1e15)
        snprintf(method, sizeof method, "ours_%.0f", e->studio.file.steps);
    if (!path_format(e->folder, err, "%s/test/%s", output, method))
        return false;
    for (size_t side = 0; side < COUNT_OF(SIDES); side++) {
        if (!path_format(path, err, "%s/%s", e->folder, SIDES[side]) ||
            !folder_make(path, 0777, err))
            return false;
        for (size_t number = 0; picture_path(e, side, number, path, err) && unlink(path) == 0;)
            number++;
    }
    return true;
}

static bool save_pair(const struct evaluation *e, size_t view, const struct rgb_image *render,
                      struct error *err)
{
    struct rgb_image pair[] = {*render, {0}};
    char path[PATH_MAX];
    bool ok = subject_photograph(e->studio.subject, view, &pair[1], err);
    for (size_t side = 0; ok && side < COUNT_OF(pair); side++)
        ok = picture_path(e, side, e->scored, path, err) &&
             picture_write_rgb(path, pair[side].pixels, pair[side].width, pair[side].height, err);
    free(pair[1].pixels);
    return ok;
}

static bool put_scores(cJSON *json, struct scores scores)
{
    return json_put_number(json, "psnr", scores.psnr) && json_put_number(json, "ssim", scores.ssim);
}

static bool score_view(struct evaluation *e, size_t view, struct error *err)
{
    const struct subject *subject = e->studio.subject;
    const char *name = subject->dataset->scene.views[view].name;
    struct rgb_image render = {0};
    struct scores scores;
    bool ok = subject_score(subject, view, 1, &scores, e->folder[0] ? &render : NULL, err) &&
              (!render.pixels || isnan(scores.psnr) || save_pair(e, view, &render, err));
    free(render.pixels);
    if (ok && isnan(scores.psnr))
        print_line(stderr, "warning: %s has no pixel that counts, and is left out", name);
    if (!ok || isnan(scores.psnr))
        return ok;
    if (!e->prints_json && !e->scored)
        print_line(stdout, " PSNR    SSIM  VIEW");
    if (!e->prints_json)
        print_line(stdout, "%5.2f  %6.4f  %s", scores.psnr, scores.ssim, name);
    e->sum.psnr += scores.psnr;
    e->sum.ssim += scores.ssim;
    e->scored++;
    cJSON *json = json_object_with("name", cJSON_CreateString(name));
    return json_append(e->views, json_finish(json, put_scores(json, scores))) ||
           error_set(err, ERR_MEMORY, "no memory for the scores");
}

static void present(const struct evaluation *e)
{
    const struct scores mean = {e->sum.psnr / (double)e->scored, e->sum.ssim / (double)e->scored};
    size_t gaussians = subject_gaussians(e->studio.subject);
    if (!e->prints_json) {
        print_line(stdout, "%5.2f  %6.4f  mean of %zu view%s, with %zu Gaussians", mean.psnr,
                   mean.ssim, e->scored, e->scored == 1 ? "" : "s", gaussians);
        if (e->folder[0])
            print_line(stderr, "The pictures are in %s", e->folder);
        return;
    }
    cJSON *json = cJSON_CreateObject();
    put_scores(json, mean);
    json_put_number(json, "gaussians", (double)gaussians);
    json_put_text(json, "folder", e->folder[0] ? e->folder : NULL);
    cJSON_AddItemReferenceToObject(json, "views", e->views);
    print_json(stdout, json);
    cJSON_Delete(json);
}

static bool score_all(struct evaluation *e, struct error *err)
{
    const struct dataset *d = e->studio.subject->dataset;
    bool takes_all = e->studio.options.holdout == 0 || d->held_out_count == 0;
    for (size_t view = 0; view < d->scene.view_count; view++)
        if ((takes_all || d->scene.views[view].is_held_out) && !score_view(e, view, err))
            return false;
    return e->scored || error_set(err, ERR_INPUT, "the scene has no view to score");
}

enum exit_code run_eval(const struct arguments *args)
{
    const char *output = args->given[FLAG_OUTPUT];
    struct error err;
    if (operand_as_job(args)) {
        error_format(&err, ERR_INPUT,
                     "eval takes a model file; 'gtrainctl fetch %s -o DIR' gets a job's",
                     args->operands[0]);
        return report_failure(&err);
    }
    struct evaluation e = {.prints_json = args->given[FLAG_JSON], .views = cJSON_CreateArray()};
    bool ok = studio_open(&e.studio, args, USUAL_HOLDOUT, &err) &&
              (!output || make_folders(&e, output, &err)) && score_all(&e, &err);
    if (ok)
        present(&e);
    cJSON_Delete(e.views);
    studio_close(&e.studio);
    return ok ? EXIT_DONE : report_failure(&err);
}
