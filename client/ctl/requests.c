/* The commands that make one request of a running daemon. */
#include <pwd.h>

#include "client/ctl/csv.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/job.h"
#include "client/ctl/print.h"
#include "client/ctl/session.h"
#include "client/ctl/show.h"
#include "client/lib/fields.h"

static void present(const struct arguments *args, const cJSON *reply, void (*show)(const cJSON *))
{
    if (args->given[FLAG_JSON])
        print_json(stdout, reply);
    else
        show(reply);
}

/* The method is named like the command. Takes `params`. */
static enum exit_code ask(const struct arguments *args, cJSON *params, void (*show)(const cJSON *))
{
    struct session s;
    cJSON *reply = NULL;
    if (!session_open(&s, args)) {
        cJSON_Delete(params);
        return session_close(&s, false);
    }
    bool ok = gtrain_call(s.client, args->command->name, params, &reply, &s.err);
    if (ok)
        present(args, reply, show);
    cJSON_Delete(reply);
    return session_close(&s, ok);
}

enum exit_code run_list(const struct arguments *args)
{
    const char *tag = args->given[FLAG_TAG];
    return ask(args, tag ? json_object_with("tag", cJSON_CreateString(tag)) : NULL,
               args->given[FLAG_CSV] ? csv_print_jobs : show_job_list);
}

enum exit_code run_status(const struct arguments *args)
{
    return ask(args, gtrain_job_params(args->id), show_job);
}

enum exit_code run_metrics(const struct arguments *args)
{
    return ask(args, gtrain_job_params(args->id), csv_print_history);
}

enum exit_code run_devices(const struct arguments *args) { return ask(args, NULL, show_devices); }

static void show_token(const cJSON *reply)
{
    print_line(stdout, "%s", gtrain_text(reply, "token"));
}

enum exit_code run_token(const struct arguments *args)
{
    const char *user = args->given[FLAG_USER];
    int64_t uid = -1;
    const char *rest = user ? arguments_read_count(user, &uid) : "";
    if (!rest || *rest) {
        const struct passwd *entry = args->given[FLAG_HOST] ? NULL : getpwnam(user);
        struct error err;
        error_format(&err, ERR_USAGE,
                     args->given[FLAG_HOST] ? "with --host, give the number of the user '%s'"
                                            : "there is no user '%s'",
                     user);
        if (!entry)
            return report_failure(&err);
        uid = entry->pw_uid;
    }
    cJSON *params = json_object_with("renew", cJSON_CreateBool(args->given[FLAG_RENEW] != NULL));
    if (user)
        json_put_number(params, "uid", (double)uid);
    return ask(args, params, show_token);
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
        return ask(args, gtrain_job_params(args->id), show_log);
    struct session s;
    const struct gtrain_watcher watcher = {.on_log = on_log, .context = &s};
    bool ok = session_open(&s, args) && interrupt_hold(s.client, &s.err) &&
              job_follow(&s, args->id, &watcher, NULL);
    return session_close(&s, ok || s.err.code == ERR_CANCELLED);
}
