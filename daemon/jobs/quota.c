/* Each user's share of the disk: the folders of their jobs, and their uploads. */
#include "jobs/job.h"

#include "base/folders.h"

static bool check_share(uint64_t used, uint64_t more, uint64_t allowed, struct error *err)
{
    const double mebibyte = 1 << 20;
    return used + more <= allowed ||
           error_set(err, ERR_DENIED,
                     "each user may keep %.1f MiB on the daemon's disk, and this would make "
                     "%.1f MiB; free some with 'gtrainctl rm'",
                     (double)allowed / mebibyte, (double)(used + more) / mebibyte);
}

bool quota_check(struct queue *queue, uid_t uid, uint64_t more_bytes, struct error *err)
{
    uint64_t allowed = queue_policy(queue).user_disk_bytes;
    const struct query query = {.question = ASK_DISK_BYTES, .owner = uid};
    char uploads[PATH_MAX];
    int64_t job_bytes;
    struct user *user;
    if (!allowed)
        return true;
    if (!database_ask(queue->database, &query, &job_bytes, err) ||
        !store_user_path(queue->settings.store, uid, "uploads", uploads, err))
        return false;
    uint64_t used = (uint64_t)job_bytes + folder_disk_bytes(uploads);
    queue_lock(queue);
    bool ok = queue_find_user(queue, uid, &user, err);
    if (ok)
        user->disk_bytes = MAX(used, 1);
    queue_unlock(queue);
    return ok && check_share(used, more_bytes, allowed, err);
}

bool quota_charge(struct queue *queue, uid_t uid, uint64_t bytes, struct error *err)
{
    struct user *user;
    queue_lock(queue);
    bool ok = queue_find_user(queue, uid, &user, err);
    bool is_clear = ok && user->disk_bytes &&
                    user->disk_bytes + bytes <= queue->settings.policy.user_disk_bytes;
    queue_unlock(queue);
    if (!ok || (!is_clear && !quota_check(queue, uid, bytes, err)))
        return false;
    queue_lock(queue);
    user->disk_bytes += bytes;
    queue_unlock(queue);
    return true;
}
