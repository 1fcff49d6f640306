/* What the queue, its jobs and its threads share; private to this folder.
 * One mutex, the queue's, guards all that changes. It is never held across the disk or a kind's
 * code, so that the loop can always take it.
 * A job is in memory while something holds it: its being unfinished, its runner, a change that has
 * yet to be stored, or a caller. Otherwise only the database has it. */
#pragma once

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/queue.h>

#include "jobs/database.h"
#include "jobs/lending.h"
#include "jobs/queue.h"

enum job_stage {
    STAGE_WAITING, /* For a runner. */
    STAGE_LOADING,
    STAGE_READY, /* For devices. */
    STAGE_TRAINING,
    STAGE_SAVING,
};

/* How a running job is to stop; a later one overrides an earlier. All but the last let it save a
 * checkpoint first. */
enum job_wish { WISH_NONE, WISH_REQUEUE, WISH_PAUSE, WISH_ABANDON, WISH_CANCEL };

enum { DEVICE_TYPES = DEVICE_CUDA + 1, JOB_BUCKETS = 1024, JOB_STATES = JOB_CANCELLED + 1 };

/* A bit for each index in the device list. */
typedef uint64_t device_set;
_Static_assert(MAX_DEVICES <= 64, "a set of devices is one word");

struct demand {
    size_t device_count;
    size_t least_bytes[DEVICE_TYPES]; /* On each device; SIZE_MAX if that type cannot serve. */
    bool is_planned;
};

TAILQ_HEAD(job_list, job);

/* Lasts as long as the queue. */
struct user {
    struct user *next;
    uid_t uid;
    struct job_list line; /* Its queued jobs, by priority and then by age. */
    size_t unfinished_count;
    uint64_t last_turn;
    uint64_t disk_bytes; /* As last measured, plus what it has uploaded since; 0 if unknown. */
    bool wants_tidying;

    struct job *cursor; /* These two are the scheduler's, for one pass. */
    uint64_t planned_turn;
};

/* Texts are JSON, to be released with cJSON_free. */
struct job_texts {
    char *asked;   /* Every option, as the user asked for it. */
    char *options; /* The same with the kind's choices; NULL until it has made them. */
    char *summary; /* The numbers of its report; NULL until it is done. */
    char *devices; /* The names of those that it last had; NULL if it had none. */
    char *metrics; /* As stored, if this daemon lacks its kind; else NULL. */
};

struct job {
    /* Fixed once it is in the queue. */
    struct queue *queue;
    int64_t id;
    const struct job_kind *kind; /* NULL if this daemon lacks the kind of a stored job. */
    char *kind_name, *input, *name, *tag;
    uid_t owner;
    struct user *user;
    int priority;
    double submitted_at; /* Seconds since 1970, like ended_at. */

    atomic_bool cancelled; /* For its runner's kind. */

    /* Guarded. */
    int holds;
    LIST_ENTRY(job) bucket_link;
    TAILQ_ENTRY(job) line_link, runner_link, unstored_link;
    bool is_enrolled; /* Counted, and if it is queued, in line. */
    bool is_claimed;  /* One caller is resuming or removing it, or exporting a checkpoint. */
    bool is_new;      /* Its submission has yet to be stored, so nobody finds it. */
    bool is_removed;
    const void *attachment;
    char *key;

    enum job_state state;
    enum job_stage stage;
    uint64_t revision;
    bool is_in_trouble; /* It has an error, even if there was no memory for the text. */
    char *error;
    struct job_texts texts;
    struct demand demand;
    struct job_progress progress;
    double steps_per_second;
    double earlier_seconds, ended_at;
    double started_at; /* By clock_seconds: when it got the devices that it has. */
    struct transcript transcript;
    struct history history;

    int64_t checkpoint_step; /* 0 if it has none. */
    int64_t interim_step;    /* Of the results last exported from one; 0 for none. */
    bool is_stale;           /* Its kind has refused the checkpoint. */
    bool awaits_fetch;       /* Only while it is done. It cannot expire meanwhile. */
    uint64_t disk_bytes;

    bool is_at_work; /* Its kind's code may be running, so that a crash counts against it. */
    int crashes;
    bool retries_in_sync;

    struct lending lending;

    /* While it has a runner. */
    bool has_runner;
    bool is_dismissed; /* The runner has yet to notice that nothing it does counts any more. */
    enum job_wish wish;
    bool wants_checkpoint;
    device_set devices;
    struct scope *scope; /* While there is one to cancel. */
    double stepped_at;   /* By clock_seconds. */
    bool is_reported_stalled;
    char activity[64]; /* What its kind says that it is busy with, or empty. */
    double activity_fraction;

    /* Changes are numbered, so that a caller can wait for its own to be stored. */
    bool is_unstored;
    uint64_t edits, state_edit, tried_edits, stored_edits, stored_lines;
};

struct queue {
    struct queue_settings settings; /* Its policy is guarded. */
    struct database *database;
    struct error held;             /* Why no job may start; else ERR_NONE. */
    pthread_mutex_t loading_mutex; /* Taken before `mutex`, to bring a job in from the database. */

    pthread_mutex_t mutex;
    pthread_cond_t changed; /* Of anything that a runner or a caller waits for. */
    void (*on_news)(void *context);
    void *news_context;
    bool is_started, is_stopping, is_closing, is_poisoned, needs_restart;

    LIST_HEAD(, job) buckets[JOB_BUCKETS]; /* By id. */
    int64_t last_id;
    size_t counts[JOB_STATES]; /* Of the unfinished states. */
    struct user *users;
    uint64_t turn;
    size_t interim_count; /* Exports from checkpoints that are under way. */

    struct job *holders[MAX_DEVICES];  /* Of each device; NULL if it is free. */
    size_t limit_bytes[MAX_DEVICES];   /* Fixed. */
    size_t crowded_bytes[MAX_DEVICES]; /* What other programs left of a free one; else SIZE_MAX. */

    struct job_list runners;
    size_t runner_count;
    pthread_t last_runner; /* The latest to leave; the next one, or queue_close, joins it. */
    bool has_last_runner;

    struct job_list unstored;
    struct error store_failure; /* The latest. */
    pthread_cond_t scribe_wanted, housekeeper_wanted;
    bool has_new_edits, has_chores, wants_sweep;
    pthread_t scribe, housekeeper;
    bool has_scribe, has_housekeeper;
};

static inline void queue_lock(struct queue *queue) { pthread_mutex_lock(&queue->mutex); }
static inline void queue_unlock(struct queue *queue) { pthread_mutex_unlock(&queue->mutex); }

static inline bool job_is_active(const struct job *job)
{
    return job->state == JOB_QUEUED || job->state == JOB_RUNNING;
}

static inline bool job_only_shows(const struct job *job)
{
    return job->kind && job->kind->only_shows;
}

/* Those under "Locked" need the mutex held; the others take it themselves, if at all. */

/* job.c */
MUST_CHECK bool job_new(struct queue *queue, const struct submission *submission, struct job **out,
                        struct error *err);
struct job *job_alloc(struct queue *queue); /* Held once. NULL without memory. */
void job_free(struct job *job);             /* Accepts NULL. */
void job_forget_progress(struct job *job, const cJSON *options);
void job_replace_text(char **text, char *with);
/* Checks `given`, and gives every option. */
MUST_CHECK bool options_complete(const struct job_kind *kind, const cJSON *given, cJSON **out,
                                 struct error *err);
/* The same from stored text, which lacks the options that the daemon has gained since. */
MUST_CHECK bool options_renew(const struct job_kind *kind, const char *stored, cJSON **out,
                              struct error *err);
size_t options_device_count(const cJSON *options);
/* Locked. */
void job_announce(struct job *job);
void job_note(struct job *job, enum log_level level, const char *format, ...) PRINTF_LIKE(3);
void job_set_state(struct job *job, enum job_state state, const char *error);
void job_stop_as(struct job *job, enum job_state state, const char *error); /* And logs it. */
void job_enrol(struct job *job);
void job_withdraw(struct job *job);
void job_drop(struct job *job); /* As job_release. */

/* record.c */
MUST_CHECK bool job_from_row(struct queue *queue, struct job_row *row, struct job **out,
                             struct error *err);
/* Locked. */
MUST_CHECK bool job_to_row(const struct job *job, struct job_row *row);
cJSON *job_to_json(const struct job *job);

/* lookup.c. Locked. */
MUST_CHECK bool queue_add(struct queue *queue, struct job *job, struct error *err);
MUST_CHECK bool queue_find_user(struct queue *queue, uid_t uid, struct user **out,
                                struct error *err);

/* queue.c. Locked. */
void queue_tell_health(struct queue *queue);
/* Waits on `condition` until the time `deadline`, by clock_seconds. False once that has passed. */
bool queue_wait_until(struct queue *queue, pthread_cond_t *condition, double deadline);

/* The caller frees `ids`. */
struct id_list {
    int64_t *ids;
    size_t count, capacity;
};

/* recovery.c */
bool id_list_add(void *list, int64_t id, const char *description); /* For database_each. */
MUST_CHECK bool queue_recover(struct queue *queue, struct error *err);

/* scribe.c: the thread that writes to the database. */
void *scribe_run(void *queue);
/* Locked. */
void job_touch(struct job *job); /* It has a change to be stored. */
MUST_CHECK bool job_await_stored(struct job *job, struct error *err);

/* housekeeper.c: the thread that frees the disk, and watches for steps that never end. */
void *housekeeper_run(void *queue);
void housekeeper_wake(struct queue *queue);        /* Locked. */
double job_stalled_seconds(const struct job *job); /* Locked. 0 unless it is training. */

/* scheduler.c */
MUST_CHECK bool job_await_devices(struct job *job, struct error *err);
/* Locked. */
void queue_dispatch(struct queue *queue);
void job_release_devices(struct job *job);
void job_dismiss_runner(struct job *job);
const char *job_explain_wait(const struct job *job, struct error *scratch); /* Or NULL. */

/* submit.c. Locked. */
MUST_CHECK bool queue_check_room(struct queue *queue, const struct user *user, struct error *err);

/* lifecycle.c. Locked. */
void job_interrupt(struct job *job, enum job_wish wish);
MUST_CHECK bool job_claim(struct job *job, struct error *err);
void job_unclaim(struct job *job);
/* Unlocked. As job_resume, but one that is done checks its input and writes its results again. */
MUST_CHECK bool job_take_up(struct job *job, struct error *err);

/* runner.c: a runner thread's body; its argument is the job. */
void *runner_run(void *job);

/* outcome.c */
struct outcome {
    bool is_done;
    bool cannot_write; /* Its results or a checkpoint. */
    bool poisoned;     /* One of its devices. */
    bool was_sync;
    bool starts_over;
    struct error error;
};

void job_end_run(struct job *job, const struct outcome *outcome); /* A runner's last call. */

/* quota.c. Measures the user's files, and fails if `more_bytes` would take them past the limit. */
MUST_CHECK bool quota_check(struct queue *queue, uid_t uid, uint64_t more_bytes, struct error *err);
/* The same by a running count, to which it adds them. */
MUST_CHECK bool quota_charge(struct queue *queue, uid_t uid, uint64_t bytes, struct error *err);
