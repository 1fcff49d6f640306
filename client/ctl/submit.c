#include "client/ctl/submit.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/paths.h"
#include "client/ctl/format.h"
#include "client/ctl/job.h"
#include "client/ctl/plugin_options.h"
#include "client/ctl/print.h"
#include "client/ctl/progress.h"
#include "client/lib/fields.h"
#include "splat/options.h"

bool job_locate_input(const struct arguments *args, const char *path, char input[PATH_MAX],
                      struct error *err)
{
    if (realpath(path, input))
        return true;
    if ((args->given[FLAG_HOST] || !arguments_name_splat_job(args)) && !args->given[FLAG_UPLOAD])
        return path_absolute(input, path, err);
    return error_set(err, ERR_INPUT, "cannot open the scene %s: %s", path, strerror(errno));
}

static void on_sent(void *progress, uint64_t sent_bytes, uint64_t total_bytes)
{
    char text[96];
    snprintf(text, sizeof text, "uploading, %s of %s", format_bytes((double)sent_bytes).text,
             format_bytes((double)total_bytes).text);
    progress_update_task(progress, text, (double)sent_bytes / (double)MAX(total_bytes, 1));
}

bool job_deliver(struct session *s, const char *path, char remote[PATH_MAX])
{
    bool is_forced = s->args->given[FLAG_UPLOAD];
    if (s->daemon.pid && !is_forced)
        return path_format(remote, &s->err, "%s", path);
    struct progress progress;
    const struct gtrain_upload_watcher watcher = {.on_sent = on_sent, .context = &progress};
    progress_open(&progress, stderr);
    bool ok = gtrain_deliver(s->client, path, is_forced, &watcher, remote, &s->err);
    progress_close(&progress);
    return ok;
}

static bool deliver_path_option(struct session *s, cJSON *option)
{
    char local[PATH_MAX], remote[PATH_MAX];
    const char *path = option->valuestring;
    if (!realpath(path, local) &&
        !(s->args->given[FLAG_HOST]
              ? path_absolute(local, path, &s->err)
              : error_set(&s->err, ERR_INPUT, "cannot open %s: %s", path, strerror(errno))))
        return false;
    return job_deliver(s, local, remote) &&
           (cJSON_SetValuestring(option, remote) ||
            error_set(&s->err, ERR_MEMORY, "no memory for a path"));
}

bool job_deliver_options(struct session *s, cJSON **options)
{
    *options = cJSON_Duplicate(s->args->options, true);
    bool ok = *options || error_set(&s->err, ERR_MEMORY, "no memory for the options");
    for (cJSON *option = ok ? (*options)->child : NULL; ok && option; option = option->next) {
        const struct option_spec *spec = options_find(&splat_option_table, option->string);
        const char *type = gtrain_text(plugin_option_find(s->args, option->string), "type");
        if (cJSON_IsString(option) &&
            (strcmp(type, "path") == 0 ||
             (arguments_name_splat_job(s->args) && spec && spec->type == OPTION_PATH)))
            ok = deliver_path_option(s, option);
    }
    *options = json_finish(*options, ok);
    return ok;
}

static bool put_if_given(cJSON *params, const char *key, const char *text)
{
    return !text || cJSON_AddStringToObject(params, key, text);
}

bool job_submit(struct session *s, const char *input, const char *key, cJSON **job)
{
    const char *const *given = s->args->given;
    char remote[PATH_MAX];
    cJSON *options;
    if (!job_deliver(s, input, remote) || !job_deliver_options(s, &options))
        return false;
    cJSON *params = json_object_with("options", options);
    params = json_finish(params, put_if_given(params, "input", remote) &&
                                     put_if_given(params, "key", key) &&
                                     put_if_given(params, "kind", given[FLAG_KIND]) &&
                                     put_if_given(params, "name", given[FLAG_NAME]) &&
                                     put_if_given(params, "tag", given[FLAG_TAG]) &&
                                     (!s->args->priority ||
                                      json_put_number(params, "priority", s->args->priority)) &&
                                     cJSON_AddBoolToObject(params, "attached", key != NULL));
    if (!params)
        return error_set(&s->err, ERR_MEMORY, "no memory to submit the job");
    return gtrain_call(s->client, "submit", params, job, &s->err);
}

/* One bad scene among a night's does not keep the others out of the queue. */
enum exit_code run_submit(const struct arguments *args)
{
    struct session s;
    if (!session_open(&s, args))
        return session_close(&s, false);
    enum exit_code code = EXIT_DONE;
    cJSON *jobs = cJSON_CreateArray();
    for (size_t i = 0; i < args->operand_count && code != EXIT_USAGE; i++) {
        char input[PATH_MAX];
        cJSON *job = NULL;
        bool ok = job_locate_input(args, args->operands[i], input, &s.err) &&
                  job_submit(&s, input, NULL, &job);
        if (ok && !args->given[FLAG_JSON])
            print_line(stdout, "%" PRId64, gtrain_count(job, "id"));
        fflush(stdout);
        if (!ok || (gtrain_job_is(job, JOB_FAILED) && !job_check_done(&s, job)))
            code = report_failure(&s.err);
        json_append(jobs, job);
        if (!gtrain_is_connected(s.client))
            break;
    }
    if (args->given[FLAG_JSON])
        print_json_results(jobs, args->operand_count > 1);
    cJSON_Delete(jobs);
    session_close(&s, true);
    return code;
}
