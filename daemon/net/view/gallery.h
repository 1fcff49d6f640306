/* Runs viewers' errands off the loop, in order, and one at a time for each job. It keeps a few
 * jobs open, each until nobody has looked at it for a while.
 * Ownership: whoever sends an errand keeps it until `on_done`, and then frees what it brought.
 * Threads: the loop's. After a close, run the loop until it is idle. */
#pragma once

#include "jobs/visit.h"
#include "net/caller.h"

struct gallery;

enum errand_type {
    ERRAND_FRAME,
    ERRAND_PHOTO,
    ERRAND_CAMERAS,
    ERRAND_SCENE, /* Only the folder; with `file`, that file of it too. */
};

struct errand {
    enum errand_type type;
    uid_t uid;       /* The sender's. */
    struct job *job; /* The sender holds it. */
    struct frame_request frame;
    size_t number;    /* The photograph's, or how many cameras on an orbit. */
    int jpeg_quality; /* 0 for raw RGB. */
    bool wants_folder;
    const char *file;
    const bool *is_unwanted; /* If this is set before its turn, it fails with ERR_CANCELLED. */
    void (*on_done)(struct errand *errand);

    bool ok;
    struct error err;
    int64_t step;
    int width, height;
    char *bytes;
    size_t byte_count;
    cJSON *json;
    char folder[PATH_MAX];

    STAILQ_ENTRY(errand) link;
};

struct gallery_totals {
    uint64_t frames;
    double training_seconds; /* That viewers have taken. */
};

struct gallery *gallery_open(const struct service *service); /* NULL without memory. */
void gallery_close(struct gallery *gallery); /* Errands that have not begun fail. Accepts NULL. */
struct gallery_totals gallery_totals(const struct gallery *gallery);

/* `on_done` comes in a later callback, unless this fails. */
MUST_CHECK bool gallery_send(struct gallery *gallery, struct errand *errand, struct error *err);

/* Whether a viewer at rest, whose frame is of `step`, may have a newer one now. While a job trains,
 * all such viewers together get a few thousandths of its time. */
bool gallery_has_news(struct gallery *gallery, struct job *job, int64_t step);

/* The job that a user's SIBR viewers see. NULL undoes the choice. False without memory. */
MUST_CHECK bool gallery_choose(struct gallery *gallery, uid_t uid, struct job *job);
struct job *gallery_choice(struct gallery *gallery, uid_t uid); /* Held for the caller, or NULL. */

/* For the gallery, off the loop. Returns the seconds that training lost. */
double errand_run(struct errand *errand, struct visit *visit);
