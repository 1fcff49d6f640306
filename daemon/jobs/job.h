/* What the queue, its jobs and their runners share; private to this folder.
 * One mutex, the queue's, guards all that changes. It is never held across the disk or a kind's
 * code, so that the loop can always take it. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "jobs/queue.h"
#include "jobs/transcript.h"

enum job_stage {
    STAGE_WAITING, /* For a runner. */
    STAGE_LOADING,
    STAGE_READY, /* For a device. */
    STAGE_TRAINING,
    STAGE_SAVING,
};

struct job {
    /* Fixed at submission. */
    struct queue *queue;
    int64_t id;
    const struct job_kind *kind;
    char *input;
    char *name;
    uid_t owner;
    const void *attachment;

    atomic_bool cancelled;

    /* Guarded. */
    TAILQ_ENTRY(job) link; /* In the queue's `unfinished`. */
    enum job_state state;
    enum job_stage stage;
    uint64_t revision;
    struct device *device; /* Set once, and kept after the end. */
    struct scope *scope;   /* While there is one to cancel. */
    struct job_progress progress;
    double steps_per_second;
    double started_at, ended_at; /* By clock_seconds; the start is when it got its device. */
    cJSON *options;
    cJSON *results; /* [{name, bytes}]; never changes once the job is done. */
    char *error;
    struct transcript transcript;
};

struct queue {
    struct queue_settings settings;
    pthread_mutex_t mutex;
    pthread_cond_t changed; /* A job got a device or was cancelled, or a runner left. */
    void (*on_news)(void *context);
    void *news_context;

    struct job **jobs; /* By id, from the store's first_id. */
    size_t job_count, job_capacity;
    TAILQ_HEAD(, job) unfinished; /* Oldest first. */
    size_t unfinished_count;
    struct job *holders[MAX_DEVICES]; /* Of each device; NULL if it is free. */

    size_t runner_count;
    pthread_t last_runner; /* The latest to leave; the next one, or queue_close, joins it. */
    bool has_last_runner;
};

MUST_CHECK bool job_new(struct queue *queue, const struct submission *submission, struct job **out,
                        struct error *err);
void job_free(struct job *job); /* Accepts NULL. */

/* With the mutex held. */
void job_announce(struct job *job);
void job_note(struct job *job, enum log_level level, const char *text);

/* A runner thread's body; its argument is the job. */
void *runner_run(void *job);

/* For a runner, without the mutex. It waits for a device, ends its job (with no `failure`, as
 * done; a job that was cancelled meanwhile stays so), and leaves. */
MUST_CHECK bool queue_await_device(struct job *job, struct error *err);
void queue_end_job(struct job *job, const struct error *failure);
void queue_leave(struct queue *queue);
