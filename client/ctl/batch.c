/* The commands that act on the jobs with some ids, or with a tag. A job that fails does not keep
 * the others from being served. */
#include <inttypes.h>
#include <unistd.h>

#include "base/paths.h"
#include "base/text.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/job.h"
#include "client/ctl/output_folder.h"
#include "client/ctl/print.h"
#include "client/ctl/show.h"
#include "client/ctl/submit.h"
#include "client/lib/fields.h"

enum { NAME_BYTES = 100 };

struct action {
    /* It may set `*result` when it fails too. */
    bool (*run)(struct session *s, int64_t id, cJSON **result);
    unsigned skipped_states; /* A bit for each state that a tag leaves out. */
    bool newest_first;       /* So that stopping one job does not start the next. */
    bool holds_interrupt;
};

#define STATE(state) (1u << (state))
#define ENDED (STATE(JOB_DONE) | STATE(JOB_FAILED) | STATE(JOB_CANCELLED))

static bool names_several(const struct arguments *args) { return args->operand_count != 1; }

static bool add_id(cJSON *ids, const struct action *action, int64_t id, struct error *err)
{
    cJSON *item = cJSON_CreateNumber((double)id);
    return (item && (action->newest_first ? cJSON_InsertItemInArray(ids, 0, item)
                                          : json_append(ids, item))) ||
           error_set(err, ERR_MEMORY, "no memory for the list of jobs");
}

static bool find_ids(struct session *s, const struct action *action, cJSON *ids)
{
    const char *tag = s->args->given[FLAG_TAG];
    bool ok = true;
    for (size_t i = 0; ok && i < s->args->operand_count; i++)
        ok = add_id(ids, action, arguments_id(s->args, i), &s->err);
    if (!tag)
        return ok;
    cJSON *reply = NULL;
    ok = gtrain_call(s->client, "list", json_object_with("tag", cJSON_CreateString(tag)), &reply,
                     &s->err) &&
         (gtrain_first(reply, "jobs") ||
          error_set(&s->err, ERR_NOT_FOUND, "no job has the tag '%s'", tag));
    for (const cJSON *job = gtrain_first(reply, "jobs"); ok && job; job = job->next) {
        enum job_state state;
        if (job_state_from_name(json_text(job, "state"), &state) &&
            !(action->skipped_states & STATE(state)))
            ok = add_id(ids, action, gtrain_count(job, "id"), &s->err);
    }
    if (ok && !ids->child)
        print_line(stderr, "nothing to %s among the jobs with the tag '%s'", s->args->command->name,
                   tag);
    cJSON_Delete(reply);
    return ok;
}

static enum exit_code run_batch(const struct arguments *args, const struct action *action)
{
    struct session s;
    cJSON *ids = cJSON_CreateArray(), *results = cJSON_CreateArray();
    bool ok = session_open(&s, args) && find_ids(&s, action, ids) &&
              (!action->holds_interrupt || interrupt_hold(s.client, &s.err));
    enum exit_code code = EXIT_DONE;
    for (const cJSON *id = ok ? ids->child : NULL; id; id = id->next) {
        cJSON *result = NULL;
        if (!action->run(&s, (int64_t)id->valuedouble, &result))
            code = report_failure(&s.err);
        fflush(stdout);
        json_append(results, result);
        if (!s.client || !gtrain_is_connected(s.client))
            break;
    }
    if (ok && args->given[FLAG_JSON])
        print_json_results(results, names_several(args));
    cJSON_Delete(ids);
    cJSON_Delete(results);
    enum exit_code closing = session_close(&s, ok);
    return ok ? code : closing;
}

static bool tell_state(const struct session *s, const cJSON *job)
{
    if (!s->args->given[FLAG_JSON])
        show_state(job);
    return true;
}

/* The method is named like the command. */
static bool stop(struct session *s, int64_t id, cJSON **job)
{
    return gtrain_call_on_job(s->client, s->args->command->name, id, job, &s->err) &&
           tell_state(s, *job);
}

static bool requeue(struct session *s, int64_t id, cJSON **job)
{
    cJSON *options;
    if (!job_deliver_options(s, &options))
        return false;
    cJSON *params = gtrain_job_params(id);
    params = json_finish(params, json_put(params, "options", options));
    return gtrain_call(s->client, s->args->command->name, params, job, &s->err) &&
           tell_state(s, *job);
}

static bool remove_one(struct session *s, int64_t id, cJSON **result)
{
    if (!gtrain_call_on_job(s->client, "rm", id, result, &s->err))
        return false;
    if (!s->args->given[FLAG_JSON])
        print_line(stdout, "job %" PRId64 ": removed", id);
    return true;
}

static bool wait_for(struct session *s, int64_t id, cJSON **job)
{
    if (job_watch(s, id, false, job))
        return tell_state(s, *job) && job_check_done(s, *job);
    if (s->err.code == ERR_CANCELLED)
        error_format(&s->err, ERR_CANCELLED, "interrupted; job %" PRId64 " carries on", id);
    return false;
}

static bool choose_folder(struct session *s, int64_t id, char folder[PATH_MAX])
{
    const char *output = s->args->given[FLAG_OUTPUT];
    cJSON *job;
    if (!names_several(s->args))
        return path_format(folder, &s->err, "%s", output);
    if (!gtrain_call_on_job(s->client, "status", id, &job, &s->err))
        return false;
    char name[NAME_BYTES + 1];
    const char *whole = gtrain_text(job, "name");
    snprintf(name, sizeof name, "%.*s", (int)text_prefix_bytes(whole, NAME_BYTES), whole);
    cJSON_Delete(job);
    for (char *slash = text_make_printable(name); (slash = strchr(slash, '/'));)
        *slash = '_';
    return path_format(folder, &s->err, "%s/%" PRId64 "%s%s", output, id, name[0] ? "-" : "", name);
}

static bool fetch_one(struct session *s, int64_t id, cJSON **result)
{
    char folder[PATH_MAX];
    cJSON *listing = NULL;
    int lock_fd = -1;
    /* Asking first means that a job with no results leaves no empty folder. */
    bool ok = choose_folder(s, id, folder) &&
              gtrain_call_on_job(s->client, "fetch", id, &listing, &s->err) &&
              output_folder_claim(folder, &lock_fd, &s->err) &&
              gtrain_fetch_listed(s->client, id, listing, folder, &s->err);
    if (lock_fd >= 0)
        close(lock_fd);
    if (ok && json_get(listing, "step"))
        print_line(stderr, "job %" PRId64 " is not done; this is its model at step %" PRId64, id,
                   gtrain_count(listing, "step"));
    if (ok && !s->args->given[FLAG_JSON])
        show_files(folder, json_get(listing, "files"));
    if (ok && names_several(s->args)) {
        json_put_number(listing, "id", (double)id);
        json_put_text(listing, "folder", folder);
    }
    *result = json_finish(listing, ok);
    return ok;
}

enum exit_code run_stop(const struct arguments *args)
{
    return run_batch(args,
                     &(struct action){.run = stop, .skipped_states = ENDED, .newest_first = true});
}

enum exit_code run_resume(const struct arguments *args)
{
    return run_batch(args, &(struct action){.run = requeue, .skipped_states = ~STATE(JOB_PAUSED)});
}

enum exit_code run_retry(const struct arguments *args)
{
    const unsigned others = ~(STATE(JOB_FAILED) | STATE(JOB_CANCELLED));
    return run_batch(args, &(struct action){.run = requeue, .skipped_states = others});
}

enum exit_code run_rm(const struct arguments *args)
{
    return run_batch(args, &(struct action){.run = remove_one});
}

enum exit_code run_wait(const struct arguments *args)
{
    return run_batch(args, &(struct action){.run = wait_for, .holds_interrupt = true});
}

enum exit_code run_fetch(const struct arguments *args)
{
    return run_batch(args, &(struct action){.run = fetch_one, .holds_interrupt = true});
}
