#include "client/ctl/train.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/paths.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/job.h"
#include "client/ctl/output_folder.h"
#include "client/ctl/print.h"
#include "client/ctl/show.h"
#include "client/lib/fields.h"

/* NULL if the results have no readable report. */
static cJSON *read_report(const char *folder)
{
    char path[PATH_MAX], *text = NULL;
    size_t room = 0;
    struct error ignored;
    FILE *file = path_format(path, &ignored, "%s/report.json", folder) ? fopen(path, "re") : NULL;
    if (!file)
        return NULL;
    cJSON *report = getdelim(&text, &room, '\0', file) > 0 ? cJSON_Parse(text) : NULL;
    free(text);
    fclose(file);
    return report;
}

/* The job is attached, so closing the connection is what cancels it. */
static bool run_job(struct session *s, const char *input, cJSON **job)
{
    cJSON *submitted = NULL;
    bool ok = job_submit(s, input, true, &submitted);
    if (ok && !s->daemon.pid)
        print_line(stderr, "submitted as job %" PRId64, gtrain_count(submitted, "id"));
    ok = ok && job_watch(s, gtrain_count(submitted, "id"), job);
    cJSON_Delete(submitted);
    if (!ok && s->err.code == ERR_CANCELLED)
        return error_set(&s->err, ERR_CANCELLED, "interrupted; the job is cancelled");
    return ok;
}

/* A private daemon's copy goes only once ours is on disk. */
static void settle_daemon_copy(const struct private_daemon *daemon, int64_t id, bool fetched)
{
    char kept[PATH_MAX];
    struct error ignored;
    bool is_private = daemon->state_dir[0] && private_daemon_results(daemon, id, kept, &ignored);
    if (is_private && fetched)
        folder_remove(kept);
    else if (is_private)
        print_line(stderr, "The results are safe in %s", kept);
    else if (!fetched)
        print_line(stderr, "The daemon keeps the results: 'gtrainctl fetch %" PRId64 " -o DIR'",
                   id);
}

static void present(const struct arguments *args, cJSON *job, const char *folder,
                    const cJSON *files, double total_seconds)
{
    cJSON *report = files ? read_report(folder) : NULL;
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

enum exit_code train_into(struct session *s, const char *input, const char *folder,
                          double started_seconds)
{
    cJSON *job = NULL, *files = NULL;
    signal(SIGPIPE, SIG_IGN); /* A pager that quits must not cost the job. */
    bool done =
        interrupt_hold(s->client, &s->err) && run_job(s, input, &job) && job_check_done(s, job);
    int64_t id = gtrain_count(job, "id");
    bool fetched = done && gtrain_fetch(s->client, id, folder, &files, &s->err);
    enum exit_code code = session_close(s, fetched);
    if (done)
        settle_daemon_copy(&s->daemon, id, fetched);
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
    char input[PATH_MAX];
    struct error err;
    int lock_fd;
    if (!job_locate_input(args, args->operand, input, &err) ||
        !output_folder_claim(folder, &lock_fd, &err))
        return report_failure(&err);
    struct session s;
    enum exit_code code = session_open_or_start(&s, args, folder)
                              ? train_into(&s, input, folder, started_seconds)
                              : session_close(&s, false);
    close(lock_fd);
    return code;
}
