#include "jobs/lending.h"

#include <string.h>

#include "base/clock.h"
#include "jobs/runner.h"

static const char HELD_ACTIVITY[] = "held by a SIBR viewer";
static const double TURN_SECONDS = 0.1; /* Then the runner looks for other orders. */
static const double CREDIT_SECONDS =
    0.5; /* The share of so much may be saved up, for a smooth start. */
static const double RESTART_SECONDS = 1e-3; /* What a stop costs beyond its own length. */
static const double ATTENTION_SECONDS = 3, WATCH_SECONDS = 30;

/* Scores cost this share of the time, and come no closer than this. */
static const double ATTENDED_ASSESSING = 0.02, UNATTENDED_ASSESSING = 0.002;
static const double LEAST_ASSESSING_GAP_SECONDS = 0.25;

/* The rest of the share is for what no clock here sees: cold caches, and sending the frame. */
static double viewer_share(const struct job *job)
{
    return 0.9 * (double)job->queue->settings.policy.viewer_percent / 100;
}

static bool should_hold(const struct job *job)
{
    const struct lending *l = &job->lending;
    int64_t stride = (int64_t)job->demand.device_count; /* Replicas take a step each. */
    return l->step_holds > 0 ||
           (l->end_holds > 0 && job->progress.step + stride >= job->progress.steps);
}

static bool may_lend(const struct lending *l, double now)
{
    return l->is_held || now >= l->paid_at;
}

static bool has_been(double at, double within_seconds, double now)
{
    return at > 0 && now - at < within_seconds;
}

/* A private daemon's user waits for one result, so it scores only for somebody who looks. */
static bool should_assess(const struct job *job, double now)
{
    const struct lending *l = &job->lending;
    if (!job->kind->viewing || !job->kind->viewing->assess || l->is_held ||
        (job->queue->settings.is_private && !has_been(l->watched_at, WATCH_SECONDS, now)))
        return false;
    double share = has_been(l->attended_at, ATTENTION_SECONDS, now)
                       ? fmin(ATTENDED_ASSESSING, viewer_share(job) / 4)
                       : UNATTENDED_ASSESSING;
    return now - l->assessed_at >= fmax(l->assessing_seconds / share, LEAST_ASSESSING_GAP_SECONDS);
}

bool lending_is_due(struct job *job, double now)
{
    struct lending *l = &job->lending;
    if (l->is_held != should_hold(job)) {
        l->is_held = !l->is_held;
        snprintf(job->activity, sizeof job->activity, "%s", l->is_held ? HELD_ACTIVITY : "");
        job->activity_fraction = NAN;
        job_announce(job);
    }
    return l->is_held || (l->askers > 0 && may_lend(l, now)) || should_assess(job, now);
}

void lending_charge(struct job *job, double began_at, double seconds)
{
    struct lending *l = &job->lending;
    if (!l->is_held)
        l->paid_at = fmax(l->paid_at, began_at - CREDIT_SECONDS) +
                     (seconds + RESTART_SECONDS) / viewer_share(job);
}

/* A score that cannot be taken is only a gap in a chart. */
static void assess(struct runner *runner)
{
    const struct job_viewing *viewing = runner->kind->viewing;
    struct lending *l = &runner->job->lending;
    double began_at = clock_seconds();
    struct error err;
    void *subject;
    if (viewing->open_live(runner->state, runner->queue->settings.engine, &subject, &err)) {
        bool scored = viewing->assess(subject, &runner->progress, &err);
        (void)scored;
        viewing->close(subject);
    }
    queue_lock(runner->queue);
    l->assessed_at = clock_seconds();
    l->assessing_seconds = l->assessed_at - began_at + RESTART_SECONDS;
    lending_charge(runner->job, began_at, l->assessed_at - began_at);
    queue_unlock(runner->queue);
}

bool lending_serve(struct runner *runner, double *held_seconds, struct error *err)
{
    struct job *job = runner->job;
    struct queue *queue = runner->queue;
    struct lending *l = &job->lending;
    if (!scope_wait(runner->devices.scope, err))
        return false;
    queue_lock(queue);
    double began_at = clock_seconds(), now = began_at;
    l->is_standing = true;
    pthread_cond_broadcast(&queue->changed);
    while (l->is_taken || (now < began_at + TURN_SECONDS &&
                           (l->is_held ? should_hold(job) : l->askers > 0 && may_lend(l, now)))) {
        queue_wait_until(queue, &queue->changed, (l->is_taken ? now : began_at) + TURN_SECONDS);
        now = clock_seconds();
    }
    l->is_standing = false;
    bool was_held = l->is_held, assesses = should_assess(job, now);
    queue_unlock(queue);
    *held_seconds += was_held ? now - began_at : 0;
    if (was_held && runner->kind->viewing && runner->kind->viewing->discount)
        runner->kind->viewing->discount(runner->state, now - began_at);
    if (assesses)
        assess(runner);
    return true;
}

void lending_set_stepping(struct runner *runner, bool is_stepping)
{
    struct lending *l = &runner->job->lending;
    queue_lock(runner->queue);
    l->is_stepping = is_stepping;
    l->is_held = false;
    l->state = runner->state;
    l->assessed_at = clock_seconds();
    pthread_cond_broadcast(&runner->queue->changed);
    queue_unlock(runner->queue);
}

bool lending_take(struct job *job, const _Atomic bool *cancelled)
{
    struct lending *l = &job->lending;
    bool is_ours = false;
    l->askers++;
    while (l->is_stepping && !atomic_load(cancelled) &&
           !(is_ours = l->is_standing && !l->is_taken && may_lend(l, clock_seconds())))
        queue_wait_until(job->queue, &job->queue->changed, clock_seconds() + TURN_SECONDS);
    l->askers--;
    l->is_taken |= is_ours;
    return is_ours;
}

void lending_give_back(struct job *job)
{
    job->lending.is_taken = false;
    pthread_cond_broadcast(&job->queue->changed);
}
