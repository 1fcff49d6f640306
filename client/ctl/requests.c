/* The commands that make one request of a running daemon. */
#include <inttypes.h>
#include <unistd.h>

#include "client/ctl/interrupt.h"
#include "client/ctl/job.h"
#include "client/ctl/output_folder.h"
#include "client/ctl/print.h"
#include "client/ctl/show.h"
#include "client/lib/fields.h"

static void present(const struct arguments *args, const cJSON *reply, void (*show)(const cJSON *))
{
    if (args->given[FLAG_JSON])
        print_json(stdout, reply);
    else
        show(reply);
}

/* The method is named like the command. */
static enum exit_code ask(const struct arguments *args, void (*show)(const cJSON *))
{
    const char *method = args->command->name;
    struct session s;
    cJSON *reply = NULL;
    bool ok = session_open(&s, args) &&
              (args->command->operand == OPERAND_ID
                   ? gtrain_call_on_job(s.client, method, args->id, &reply, &s.err)
                   : gtrain_call(s.client, method, NULL, &reply, &s.err));
    if (ok)
        present(args, reply, show);
    cJSON_Delete(reply);
    return session_close(&s, ok);
}

static void show_id(const cJSON *job) { print_line(stdout, "%" PRId64, gtrain_count(job, "id")); }

static void show_state(const cJSON *job)
{
    print_line(stdout, "job %" PRId64 ": %s", gtrain_count(job, "id"), gtrain_text(job, "state"));
}

enum exit_code run_list(const struct arguments *args) { return ask(args, show_job_list); }
enum exit_code run_status(const struct arguments *args) { return ask(args, show_job); }
enum exit_code run_devices(const struct arguments *args) { return ask(args, show_devices); }
enum exit_code run_cancel(const struct arguments *args) { return ask(args, show_state); }

enum exit_code run_submit(const struct arguments *args)
{
    struct session s;
    char input[PATH_MAX];
    cJSON *job = NULL;
    bool ok = session_open(&s, args) && job_locate_input(args, args->operand, input, &s.err) &&
              job_submit(&s, input, false, &job);
    if (ok)
        present(args, job, show_id);
    cJSON_Delete(job);
    return session_close(&s, ok);
}

enum exit_code run_wait(const struct arguments *args)
{
    struct session s;
    cJSON *job = NULL;
    bool ok =
        session_open(&s, args) && interrupt_hold(s.client, &s.err) && job_watch(&s, args->id, &job);
    if (ok)
        present(args, job, show_state);
    else if (s.err.code == ERR_CANCELLED)
        error_format(&s.err, ERR_CANCELLED, "interrupted; job %" PRId64 " carries on", args->id);
    ok = ok && job_check_done(&s, job);
    cJSON_Delete(job);
    return session_close(&s, ok);
}

static void on_log(void *context, const cJSON *line)
{
    const struct session *s = context;
    present(s->args, line, show_log_line);
    fflush(stdout);
}

enum exit_code run_logs(const struct arguments *args)
{
    if (!args->given[FLAG_FOLLOW])
        return ask(args, show_log);
    struct session s;
    const struct gtrain_watcher watcher = {.on_log = on_log, .context = &s};
    bool ok = session_open(&s, args) && gtrain_wait(s.client, args->id, &watcher, NULL, &s.err);
    return session_close(&s, ok);
}

enum exit_code run_fetch(const struct arguments *args)
{
    const char *folder = args->given[FLAG_OUTPUT];
    struct session s;
    cJSON *reply = NULL, *files = NULL;
    int lock_fd = -1;
    /* Asking first means that a job with no results leaves no empty folder. */
    bool ok = session_open(&s, args) &&
              gtrain_call_on_job(s.client, "fetch", args->id, &reply, &s.err) &&
              output_folder_claim(folder, &lock_fd, &s.err) && interrupt_hold(s.client, &s.err) &&
              gtrain_fetch(s.client, args->id, folder, &files, &s.err);
    if (ok && args->given[FLAG_JSON])
        print_json(stdout, reply);
    else if (ok)
        show_files(folder, files);
    if (lock_fd >= 0)
        close(lock_fd);
    cJSON_Delete(files);
    cJSON_Delete(reply);
    return session_close(&s, ok);
}
