/* The plugins' operators that one splat job uses.
 * Ownership: it borrows the host, the dataset and the model. Threads: the job's runner, but for the
 * functions that take a stream, which run inside a device's op. */
#pragma once

#include "splat/model.h"
#include "splat/schedule.h"

struct plugin_job;

/* Starts zeroed, which stands for none. */
struct operators {
    struct plugin_job *jobs;
    size_t count;
    bool has_image_loss, has_regulariser;
    const struct dataset *dataset;
};

/* What operators are told of a step. It travels with the step's ops. */
struct occasion {
    const struct operators *operators; /* NULL outside training. */
    int64_t step;
    float progress;
    uint32_t view, total_count;
};

static inline bool occasion_has_image_loss(const struct occasion *o)
{
    return o->operators && o->operators->has_image_loss;
}

static inline bool occasion_has_regulariser(const struct occasion *o)
{
    return o->operators && o->operators->has_regulariser;
}

/* Notes in the job's options what its operators make a step hold. */
void operators_note_needs(const struct job_host *host);
MUST_CHECK bool operators_check_device(const struct job_host *host, enum device_type type,
                                       struct error *err);

/* After any of these, failed or not, `operators_close` frees what they made. */
MUST_CHECK bool operators_prepare(struct operators *o, const struct job_host *host,
                                  const struct dataset *dataset, struct error *err);
MUST_CHECK bool operators_open(struct operators *o, const struct job_devices *devices,
                               const struct crew *crew, const struct schedule *schedule,
                               struct error *err);
void operators_close(struct operators *o); /* With no op running. */

MUST_CHECK bool operators_after_step(struct operators *o, const struct model *model,
                                     const struct schedule *schedule, struct error *err);
MUST_CHECK bool operators_save(struct operators *o, struct snapshot *snapshot, struct error *err);
void operators_read_metrics(const struct operators *o, struct job_progress *progress);
MUST_CHECK bool operators_report(const struct operators *o, cJSON *report, struct error *err);

/* After the built-in loss, on the whole image. */
MUST_CHECK bool operators_add_image_loss(struct stream *stream, const struct site *site,
                                         const struct occasion *occasion,
                                         const struct loss_args *loss, struct error *err);

/* In place of the update kernel. A fused update takes the gradients through `scratch`. */
MUST_CHECK bool operators_update(struct stream *stream, const struct site *site,
                                 const struct occasion *occasion, struct update_args update,
                                 struct buffer *scratch, struct error *err);
