/* Keeps jobs, across restarts, and gives each a runner thread and then its devices.
 * Ownership: the queue borrows all that its settings name. Whoever gets a job holds it until
 * job_release. The caller deletes any JSON that it gets; NULL means that memory ran out.
 * Threads: any. The calls marked "waits" wait on a job or on the disk, so keep them off the loop.
 */
#pragma once

#include <sys/types.h>

#include "jobs/logger.h"
#include "jobs/store.h"
#include "proto/methods.h"

enum {
    QUEUE_MAX_UNFINISHED = 30000, /* Beyond one user's default share, so that none fills it. */
    QUEUE_MAX_LISTED = 10000,
    QUEUE_MAX_CRASHES = 5, /* Of one job, with no new checkpoint. */
    JOB_MAX_NAME_BYTES = 255,
};

struct queue;
struct job;

/* What a reload may change. A time or a size of 0 means never, or no limit. */
struct queue_policy {
    bool sync;
    double checkpoint_seconds, step_timeout_seconds, keep_seconds;
    int64_t viewer_percent; /* Of a training job's time; from 1. */
    int64_t user_jobs;
    size_t user_disk_bytes, user_cache_bytes;
    char data_roots[PATH_MAX]; /* With ':' between them. */
};

struct queue_settings {
    const struct job_kind *const *kinds; /* Ends with NULL; the first is the default. */
    const struct device_list *devices;
    struct engine *engine;
    const struct store *store;
    struct logger *logger; /* May be NULL. */
    struct queue_policy policy;

    /* It serves one command: it syncs nothing before a first checkpoint, keeps none of a job that
     * is done, and starts no job that an earlier daemon left. */
    bool is_private;

    /* Optional. Called when the health may have changed, like queue_watch's `on_news`, until
     * queue_stop returns. */
    void (*on_health)(void *context);
    void *health_context;
};

struct queue_health {
    size_t running, queued, paused;
    const char *held;   /* Why no job may start, or NULL; it lasts as long as the queue. */
    bool needs_restart; /* A device can do no more work in this process. */
    bool is_stuck;      /* A step has taken twice its timeout. */
};

struct submission {
    const char *kind; /* NULL for the default. */
    const char *input;
    const char *name;     /* NULL for the last part of `input`. */
    const char *tag;      /* May be NULL. */
    const char *key;      /* May be NULL. An unfinished job with the same one goes on instead. */
    const cJSON *options; /* May be NULL. */
    int priority;
    uid_t owner;
    const void *attachment; /* If not NULL, a key for queue_abandon. */
};

/* Enough to tell whether a job has news, at no cost. */
struct job_pulse {
    enum job_state state;
    bool in_trouble;   /* The daemon has paused it. */
    bool is_settled;   /* Its state is stored, or cannot be. */
    uint64_t revision; /* Rises with each stage, and about ten times a second in training. */
    uint64_t log_end;  /* The number of the next line in its log. */
};

/* Reads the stored jobs, and starts none until queue_start. Waits. */
MUST_CHECK bool queue_open(const struct queue_settings *settings, struct queue **out,
                           struct error *err);
void queue_start(struct queue *queue);

/* Starts no more jobs, and has those that run save a checkpoint and go back in line. */
void queue_stop(struct queue *queue);
void queue_close(struct queue *queue); /* Stops it, and waits. Accepts NULL. */

void queue_set_policy(struct queue *queue, const struct queue_policy *policy);
struct queue_policy queue_policy(struct queue *queue);
struct queue_health queue_health(struct queue *queue);

/* `on_news` is called whenever a pulse changes, on any thread and under the queue's lock: it may
 * only wake its owner. Once this returns, the one that it replaces is not running. */
void queue_watch(struct queue *queue, void (*on_news)(void *context), void *context);

/* Root and the daemon's own user see and manage every job. */
bool user_is_administrator(uid_t uid);

/* Returns once the job is stored. One that cannot fit on the devices has failed by then. Waits. */
MUST_CHECK bool queue_submit(struct queue *queue, const struct submission *submission,
                             struct job **out, struct error *err);

/* Another user's job is not found. The first gives NULL for one that is only on disk, too; the
 * second waits. */
struct job *queue_find_in_memory(struct queue *queue, uid_t caller, int64_t id);
MUST_CHECK bool queue_find(struct queue *queue, uid_t caller, int64_t id, struct job **out,
                           struct error *err);

/* Of those that the caller may see and that have something to show; NULL if there is none. */
struct job *queue_newest_running(struct queue *queue, uid_t caller);

struct job *job_hold(struct job *job);
void job_release(struct job *job); /* Accepts NULL. */

/* The caller's newest `count` jobs and any older ones that run, oldest first. `tag` may be NULL.
 * Waits. */
MUST_CHECK bool queue_list(struct queue *queue, uid_t caller, const char *tag, size_t count,
                           cJSON **out, struct error *err);
cJSON *queue_devices(struct queue *queue, uid_t caller); /* An array. Waits. */
const struct job_kind *const *queue_kinds(const struct queue *queue);

/* The jobs with this attachment save a checkpoint, and are cancelled. */
void queue_abandon(struct queue *queue, const void *attachment);
void job_attach(struct job *job, const void *attachment);

/* A job without a device has stopped on return. One with a device is cancelled after its current
 * op, or paused after its current step and a checkpoint. */
void job_cancel(struct job *job);
void job_pause(struct job *job);

/* Both put a job back in line, with `changes` (may be NULL) to its options, and wait. It goes on
 * from its checkpoint; a retry starts it over if the checkpoint cannot serve. */
MUST_CHECK bool job_resume(struct job *job, const cJSON *changes, struct error *err);
MUST_CHECK bool job_retry(struct job *job, const cJSON *changes, struct error *err);

/* Forgets a job that is not queued or running, and removes its files. Waits. */
MUST_CHECK bool job_remove(struct job *job, struct error *err);

int64_t job_id(const struct job *job);
struct job_pulse job_pulse(struct job *job);
cJSON *job_describe(struct job *job);
cJSON *job_read_log(struct job *job, uint64_t *cursor); /* From line *cursor, which it moves on. */
cJSON *job_read_history(struct job *job);

enum { RESULTS_LATEST = -1 };

/* An array of {name, bytes}. A job that is not done gives what its checkpoint holds, and one that
 * is training saves a new one first. `*step` is that checkpoint's, or RESULTS_LATEST. Waits. */
MUST_CHECK bool job_list_results(struct job *job, cJSON **out, int64_t *step, struct error *err);
MUST_CHECK bool job_read_result(struct job *job, int64_t step, const char *name, uint64_t offset,
                                struct result_part *out, struct error *err); /* Waits. */
/* Once its owner has fetched it, retention may remove it. */
void job_mark_fetched(struct job *job, uid_t fetcher);
