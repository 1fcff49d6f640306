/* Trains and renders a model on its crew, in whichever way that divides it.
 * Ownership: it borrows the model. Threads: the job's runner. */
#pragma once

#include "splat/parallel/replicas.h"
#include "splat/parallel/shard.h"

struct stepper {
    struct model *model;
    struct pipeline pipelines[MAX_DEVICES]; /* By site. */
    struct shard *shards;                   /* By site; NULL unless the model is sharded. */
    struct replicas replicas;
};

/* The loss of a step, on its way from the devices. */
struct loss_reading {
    struct variable *arrival;
    struct loss_share {
        struct loss_terms terms;
        double weight;
    } shares[MAX_DEVICES];
};

/* `checkpoint` may be NULL. */
MUST_CHECK bool stepper_open(struct stepper *s, struct model *model, bool double_buffer,
                             const struct snapshot *checkpoint, struct error *err);
void stepper_close(struct stepper *s); /* With no op running. Also accepts a zeroed one. */
MUST_CHECK bool stepper_save(const struct stepper *s, struct snapshot *snapshot, struct error *err);

/* `tasks` is by rank. Replicas take as many views as they are, or fewer; other crews take one, for
 * all their ranks. Only this process's tasks need their photographs and exposures. */
MUST_CHECK bool stepper_train(struct stepper *s, const struct task *tasks, unsigned views,
                              struct error *err);

/* Starts to copy the last step's loss. Once the ops on `arrival` have ended, the second gives the
 * mean absolute error, as far as this process saw it. */
MUST_CHECK bool stepper_fetch_loss(struct stepper *s, struct loss_reading *reading,
                                   struct error *err);
double loss_reading_mean(const struct loss_reading *reading);

/* Renders a view of the whole model between steps, waits for its scores, and changes nothing.
 * The shot's target is on the first site. The scores and the image reach rank 0 alone. */
MUST_CHECK bool stepper_score(struct stepper *s, const struct shot *shot, struct loss_terms *terms,
                              struct error *err);

/* That render, in 8 bits. The caller frees out->planes, also after a failure. */
MUST_CHECK static inline bool stepper_fetch_image(struct stepper *s, int width, int height,
                                                  struct photo *out, struct error *err)
{
    return pipeline_fetch_image(s->pipelines, width, height, out, err);
}
