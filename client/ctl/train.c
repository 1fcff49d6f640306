#include "client/ctl/train.h"

#include <inttypes.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/folders.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/job.h"
#include "client/ctl/output_folder.h"
#include "client/ctl/print.h"
#include "client/ctl/show.h"
#include "client/ctl/submit.h"
#include "client/ctl/view/link.h"
#include "client/lib/fields.h"
#include "splat/view/subject.h"

enum { DIGEST_BYTES = 16 };

/* Sums commute, so the order of the options does not count. */
static void digest_add(unsigned char sum[DIGEST_BYTES], const char *name, const char *value)
{
    crypto_generichash_state state;
    unsigned char hash[DIGEST_BYTES];
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    crypto_generichash_update(&state, (const unsigned char *)name, strlen(name) + 1);
    crypto_generichash_update(&state, (const unsigned char *)value, strlen(value));
    crypto_generichash_final(&state, hash, sizeof hash);
    sodium_add(sum, hash, sizeof hash);
}

bool train_make_key(const struct arguments *args, const char *prefix, const char *input,
                    char key[TRAIN_KEY_BYTES], struct error *err)
{
    unsigned char sum[DIGEST_BYTES] = {0};
    if (sodium_init() < 0)
        return error_set(err, ERR_IO, "cannot start libsodium");
    digest_add(sum, "--kind", args->given[FLAG_KIND] ? args->given[FLAG_KIND] : "splat");
    digest_add(sum, "--input", input);
    for (const cJSON *option = args->options->child; option; option = option->next)
        digest_add(sum, option->string, cJSON_IsString(option) ? option->valuestring : "");
    size_t used = (size_t)snprintf(key, TRAIN_KEY_BYTES, "%s", prefix);
    sodium_bin2hex(key + used, TRAIN_KEY_BYTES - used, sum, sizeof sum);
    return true;
}

struct age_check {
    struct stat output, report;
};

static bool check_older(void *context, struct folder_entry *entry, struct error *err)
{
    const struct age_check *check = context;
    const struct stat *info = entry->info;
    const struct timespec *changed = &info->st_mtim, *made = &check->report.st_mtim;
    entry->skip = entry->name[0] == '.' || strstr(entry->name, "/.") ||
                  (info->st_ino == check->output.st_ino && info->st_dev == check->output.st_dev);
    bool is_newer = changed->tv_sec != made->tv_sec ? changed->tv_sec > made->tv_sec
                                                    : changed->tv_nsec > made->tv_nsec;
    return entry->skip || !S_ISREG(info->st_mode) || !is_newer ||
           error_set(err, ERR_DENIED, "from before %s changed", entry->path);
}

static bool find_file(const char *folder, const char *name, struct stat *info)
{
    char path[PATH_MAX];
    struct error ignored;
    return path_format(path, &ignored, "%s/%s", folder, name) && stat(path, info) == 0 &&
           S_ISREG(info->st_mode);
}

bool train_check_overwrite(const struct arguments *args, const char *folder, const char *key,
                           const char *input, struct error *err)
{
    struct age_check check;
    struct error cause = {ERR_DENIED, "of another scene or other options"};
    if (args->given[FLAG_FORCE] || stat(folder, &check.output) != 0)
        return true;
    /* A model with no report is another program's. */
    if (!find_file(folder, "report.json", &check.report) &&
        !find_file(folder, "model.ply", &check.report))
        return true;
    cJSON *report = report_of_folder(folder);
    bool may_go =
        json_is_true(report, "unfinished") ||
        (strncmp(gtrain_text(report, "key"), key, strlen(key)) == 0 &&
         (!input || folder_walk(input, FOLDER_FOLLOW_LINKS, check_older, &check, &cause) ||
          cause.code != ERR_DENIED));
    cJSON_Delete(report);
    return may_go ||
           error_set(err, ERR_DENIED,
                     "%s holds a result %s; choose another folder, or replace it with --force",
                     folder, cause.text);
}

/* The job is attached, so closing the connection is what cancels it. */
static bool run_job(struct session *s, const char *input, const char *key, cJSON **job)
{
    cJSON *submitted = NULL;
    bool ok = job_submit(s, input, key, &submitted);
    int64_t id = gtrain_count(submitted, "id");
    if (ok && !s->daemon.pid)
        print_line(stderr, "submitted as job %" PRId64, id);
    if (ok && !gtrain_job_is(submitted, JOB_FAILED))
        link_mention(s, id);
    ok = ok && job_watch(s, id, true, job);
    cJSON_Delete(submitted);
    if (!ok && s->err.code == ERR_CANCELLED)
        return error_set(&s->err, ERR_CANCELLED,
                         "interrupted; the job is cancelled, and the same command continues it");
    return ok;
}

static bool fetch_results(struct session *s, int64_t id, const char *folder, cJSON **files)
{
    char kept[PATH_MAX];
    return (!s->daemon.pid || private_daemon_results(&s->daemon, id, kept, &s->err)) &&
           gtrain_fetch_nearby(s->client, id, s->daemon.pid ? kept : NULL, folder, files, &s->err);
}

static void say_where_results_are(const struct private_daemon *daemon, int64_t id)
{
    char kept[PATH_MAX];
    struct error ignored;
    if (daemon->state_dir[0] && private_daemon_results(daemon, id, kept, &ignored))
        print_line(stderr, "The results are safe in %s", kept);
    else
        print_line(stderr, "The daemon keeps the results: 'gtrainctl fetch %" PRId64 " -o DIR'",
                   id);
}

static void present(const struct arguments *args, cJSON *job, const char *folder,
                    const cJSON *files, double total_seconds)
{
    cJSON *report = files ? report_of_folder(folder) : NULL;
    if (args->given[FLAG_JSON]) {
        json_put(job, "report", report ? report : cJSON_CreateNull());
        print_json(stdout, job);
        return;
    }
    if (files) {
        show_summary(job, report, total_seconds);
        show_files(folder, files);
    }
    cJSON_Delete(report);
}

enum exit_code train_into(struct session *s, const char *input, const char *key, const char *folder,
                          double started_seconds)
{
    cJSON *job = NULL, *files = NULL;
    signal(SIGPIPE, SIG_IGN); /* A pager that quits must not cost the job. */
    bool done = interrupt_hold(s->client, &s->err) && run_job(s, input, key, &job) &&
                job_check_done(s, job);
    int64_t id = gtrain_count(job, "id");
    bool fetched = done && fetch_results(s, id, folder, &files);
    /* A private daemon's copy goes only once ours is on disk. */
    if (fetched && s->daemon.pid && !gtrain_call_on_job(s->client, "rm", id, NULL, &s->err))
        print_line(stderr, "A copy of the results stays in %s", s->daemon.state_dir);
    enum exit_code code = session_close(s, fetched);
    if (done && !fetched)
        say_where_results_are(&s->daemon, id);
    if (gtrain_job_is(job, JOB_PAUSED))
        print_line(stderr, "Once that is mended, the same command continues it.");
    if (job)
        present(s->args, job, folder, files, clock_seconds() - started_seconds);
    cJSON_Delete(files);
    cJSON_Delete(job);
    return code;
}

enum exit_code run_train(const struct arguments *args)
{
    const char *folder = args->given[FLAG_OUTPUT];
    double started_seconds = clock_seconds();
    char input[PATH_MAX], key[TRAIN_KEY_BYTES];
    struct error err;
    int lock_fd;
    if (!job_locate_input(args, args->operands[0], input, &err) ||
        !train_make_key(args, "", input, key, &err) ||
        !train_check_overwrite(args, folder, key, input, &err) ||
        !output_folder_claim(folder, &lock_fd, &err))
        return report_failure(&err);
    struct session s;
    enum exit_code code = session_open_or_start(&s, args, folder)
                              ? train_into(&s, input, key, folder, started_seconds)
                              : session_close(&s, false);
    close(lock_fd);
    return code;
}
