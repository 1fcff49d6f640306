#include "splat/scene/survey.h"

#include "splat/scene/photo.h"
#include "splat/scene/scene_files.h"

enum { SURVEYED_SHOTS = 16 };

void survey_add_photo(struct survey *survey, const struct photo *shape, size_t number)
{
    size_t pixels = (size_t)shape->width * (size_t)shape->height;
    survey->mean_pixels += ((double)pixels - survey->mean_pixels) / (double)number;
    survey->largest_pixels = MAX(survey->largest_pixels, pixels);
    survey->largest_photo_bytes = MAX(survey->largest_photo_bytes, photo_most_bytes(shape));
}

/* From an even sample of the shots, and the one with the largest camera. */
static void survey_shots(const struct source *source, const struct capture *c,
                         const struct scene_settings *settings, struct survey *survey)
{
    size_t largest = 0, sampled = 0, stride = DIV_UP(c->shot_count, SURVEYED_SHOTS), trained = 0;
    for (size_t i = 0; i < c->shot_count; i++) {
        trained += !c->shots[i].is_held_out;
        if (c->shots[i].width + c->shots[i].height >
            c->shots[largest].width + c->shots[largest].height)
            largest = i;
    }
    if (settings->holdout && trained == c->shot_count)
        trained -= DIV_UP(trained, settings->holdout);
    struct survey s = {.known = true, .train_views = trained, .points = c->point_count};
    for (size_t i = 0; i < c->shot_count; i++) {
        struct recipe recipe;
        struct error left_to_the_load;
        if ((i % stride && i != largest) || !recipe_plan(&recipe, source, &c->shots[i], settings,
                                                         SCRUTINY_HEADERS, &left_to_the_load))
            continue;
        struct photo shape = recipe_view(&recipe).photo;
        survey_add_photo(&s, &shape, ++sampled);
    }
    if (sampled && trained)
        *survey = s;
}

bool scene_survey(const struct job_host *host, const struct scene_settings *settings,
                  struct survey *survey, struct error *err)
{
    struct job_host quiet = *host;
    quiet.log = NULL;
    struct input input = {0};
    struct capture capture = {0};
    *survey = (struct survey){0};
    bool ok = input_open(&input, &quiet, settings, INPUT_GLANCE, err) &&
              (!input.has_poses || input_read(&input, settings, &capture, err));
    if (ok && input.has_poses)
        survey_shots(input.source, &capture, settings, survey);
    capture_free(&capture);
    input_close(&input);
    return ok || fail_as_input(err);
}
