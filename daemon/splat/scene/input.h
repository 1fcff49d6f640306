/* From the path that a user named to a source with poses in it: a folder, an archive, a JSON file,
 * a model's file, or a video. */
#pragma once

#include "splat/scene/capture.h"
#include "splat/scene/layout.h"
#include "splat/scene/product.h"

enum input_effort {
    INPUT_GLANCE,  /* An archive stays shut. */
    INPUT_SKIM,    /* An archive's photographs are unpacked only as far as their headers. */
    INPUT_PREPARE, /* Unpacks and poses. */
};

struct input {
    struct source *source;
    struct layout layout;
    struct name_list unposed; /* For LAYOUT_PHOTOS. */
    struct product unpacked, posed;
    bool is_archive;
    bool has_poses; /* Always, after INPUT_PREPARE. */
    double posing_seconds;
};

/* Starts from a zeroed input. The caller closes it, also after a failure. */
MUST_CHECK bool input_open(struct input *input, const struct job_host *host,
                           const struct scene_settings *settings, enum input_effort effort,
                           struct error *err);
void input_close(struct input *input);

/* With poses: fills a zeroed capture, and finds its files. */
MUST_CHECK bool input_read(struct input *input, const struct scene_settings *settings,
                           struct capture *capture, struct error *err);
