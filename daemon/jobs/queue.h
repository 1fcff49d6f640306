/* Takes jobs, and gives each a runner thread and then a device, in the order that they came.
 * Ownership: the queue owns its jobs until it closes, and borrows all that its settings name.
 * The caller deletes any JSON that it gets; NULL means that memory ran out.
 * Threads: any. Only queue_close and job_read_result wait on a job or on the disk. */
#pragma once

#include <sys/types.h>

#include "jobs/logger.h"
#include "jobs/store.h"
#include "proto/methods.h"

enum {
    QUEUE_MAX_UNFINISHED = 10000,
    QUEUE_MAX_LISTED = 10000,
    QUEUE_LOGS_KEPT = 1000, /* Older jobs lose their logs. */
    JOB_MAX_NAME_BYTES = 255,
};

struct queue;
struct job;

struct queue_settings {
    const struct job_kind *const *kinds; /* Ends with NULL; the first is the default. */
    const struct device_list *devices;
    struct engine *engine;
    const struct store *store;
    struct logger *logger; /* May be NULL. */
    bool sync;             /* For every job. */
};

struct submission {
    const char *kind; /* NULL for the default. */
    const char *input;
    const char *name;     /* NULL for the last part of `input`. */
    const cJSON *options; /* May be NULL. */
    uid_t owner;
    const void *attachment; /* If not NULL, a key for queue_cancel_attached. */
};

/* Enough to tell whether a job has news, at no cost. */
struct job_pulse {
    enum job_state state;
    uint64_t revision; /* Rises with each stage, and about ten times a second in training. */
    uint64_t log_end;  /* The number of the next line in its log. */
};

MUST_CHECK bool queue_open(const struct queue_settings *settings, struct queue **out,
                           struct error *err);
void queue_close(struct queue *queue); /* Cancels every job and waits for them. Accepts NULL. */

/* `on_news` is called whenever a pulse changes, on any thread and under the queue's lock: it may
 * only wake its owner. Once this returns, the one that it replaces is not running. */
void queue_watch(struct queue *queue, void (*on_news)(void *context), void *context);

MUST_CHECK bool queue_submit(struct queue *queue, const struct submission *submission,
                             struct job **out, struct error *err);
MUST_CHECK bool queue_find(struct queue *queue, int64_t id, struct job **out, struct error *err);
void queue_cancel_attached(struct queue *queue, const void *attachment);
cJSON *queue_list(struct queue *queue);    /* The newest QUEUE_MAX_LISTED jobs, oldest first. */
cJSON *queue_devices(struct queue *queue); /* An array. */

/* A job without a device has ended on return; one with a device ends after its current op. */
void job_cancel(struct job *job);

int64_t job_id(const struct job *job);
struct job_pulse job_pulse(struct job *job);
cJSON *job_describe(struct job *job);
cJSON *job_read_log(struct job *job, uint64_t *cursor); /* From line *cursor, which it moves on. */

/* These fail, saying why, unless the job is done. `*out` is an array of {name, bytes}. */
MUST_CHECK bool job_list_results(struct job *job, cJSON **out, struct error *err);
MUST_CHECK bool job_read_result(struct job *job, const char *name, uint64_t offset,
                                struct result_part *out, struct error *err);
