#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>

#include "base/paths.h"
#include "base/text.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/job.h"
#include "client/ctl/print.h"
#include "client/ctl/submit.h"
#include "client/ctl/view/bridge.h"
#include "client/ctl/view/link.h"
#include "client/ctl/view/model_file.h"
#include "client/lib/fields.h"
#include "splat/view/model_kind.h"

enum { MAX_NAME_BYTES = 255, POLL_MS = 100 };

static bool submit_model(struct session *s, const struct model_file *file, int64_t *id)
{
    char model[PATH_MAX], scene[PATH_MAX], placement[OPTION_TEXT_BYTES], name[MAX_NAME_BYTES + 1];
    const char *typed = s->args->operands[0];
    bool has_scene = file->scene[0];
    if (!job_deliver(s, file->path, model) || (has_scene && !job_deliver(s, file->scene, scene)))
        return false;
    snprintf(name, sizeof name, "%.*s", (int)text_prefix_bytes(typed, MAX_NAME_BYTES), typed);
    placement_print(&file->placement, placement);
    cJSON *options = cJSON_Duplicate(file->options, true), *job = NULL;
    options = json_finish(options, !has_scene || (json_put_text(options, "model", model) &&
                                                  json_put_text(options, "placement", placement)));
    cJSON *params = json_object_with("options", options);
    params = json_finish(params, json_put_text(params, "kind", model_job_kind.name) &&
                                     json_put_text(params, "name", name) &&
                                     json_put_text(params, "input", has_scene ? scene : model));
    bool ok = params ? gtrain_call(s->client, "submit", params, &job, &s->err)
                     : error_set(&s->err, ERR_MEMORY, "no memory to submit the model");
    *id = gtrain_count(job, "id");
    cJSON_Delete(job);
    return ok;
}

/* So that a file that cannot be read is reported here, and not only in the page. */
static bool check_opens(struct session *s, int64_t id)
{
    cJSON *scene = NULL;
    bool ok = gtrain_call_on_job(s->client, "cameras", id, &scene, &s->err);
    if (json_text(scene, "warning"))
        print_line(stderr, "warning: no photographs: %s", json_text(scene, "warning"));
    cJSON_Delete(scene);
    if (!ok) {
        bool removed = gtrain_call_on_job(s->client, "rm", id, NULL, &(struct error){0});
        (void)removed; /* Or else it goes after a day. */
    }
    return ok;
}

static bool keep_daemon(struct session *s)
{
    struct pollfd lifeline = {.fd = s->daemon.lifeline_fd};
    print_line(stderr, "This command serves the page. Ctrl-C ends it.");
    while (!interrupt_is_pending())
        if (poll(&lifeline, 1, POLL_MS) > 0)
            return private_daemon_failed(private_daemon_stop(&s->daemon), &s->err);
    return true;
}

static bool show(struct session *s, int64_t id, const char *scratch)
{
    cJSON *view = NULL;
    bool bridges = s->args->given[FLAG_SIBR];
    bool ok = link_fetch(s, id, id || !bridges, &view) &&
              (bridges ? bridge_run(s, id, view, scratch)
                       : link_present(s, view) && (!s->daemon.pid || keep_daemon(s)));
    cJSON_Delete(view);
    return ok;
}

static enum exit_code view_file(const struct arguments *args, const char *scratch)
{
    struct model_file file;
    struct session s = {0};
    int64_t id;
    if (!model_file_open(&file, args, &s.err)) {
        model_file_close(&file);
        return report_failure(&s.err);
    }
    bool ok = session_open_or_start(&s, args, scratch) && interrupt_hold(s.client, &s.err) &&
              submit_model(&s, &file, &id) && check_opens(&s, id) && show(&s, id, scratch);
    model_file_close(&file);
    return session_close(&s, ok || s.err.code == ERR_CANCELLED);
}

static enum exit_code view_job(const struct arguments *args, int64_t id, const char *scratch)
{
    struct session s;
    bool ok = session_open(&s, args) && interrupt_hold(s.client, &s.err) && show(&s, id, scratch);
    return session_close(&s, ok || s.err.code == ERR_CANCELLED);
}

static bool check_flags(const struct arguments *args, bool names_file, struct error *err)
{
    if (args->given[FLAG_PORT] && !args->given[FLAG_SIBR])
        return error_set(err, ERR_USAGE, "--port goes with --sibr");
    bool has_extras = args->operand_count > 1 || args->options->child;
    for (int id = 0; id < FLAG_COUNT; id++)
        has_extras |= flags[id].group == GROUP_PRIVATE && args->given[id];
    return names_file || !has_extras ||
           error_set(err, ERR_USAGE, "a scene and options go with a model file; a job has its own");
}

enum exit_code run_view(const struct arguments *args)
{
    int64_t id = operand_as_job(args);
    bool names_file = args->operand_count && !id;
    char scratch[PATH_MAX] = "";
    struct error err;
    if (!check_flags(args, names_file, &err) ||
        ((names_file || args->given[FLAG_SIBR]) && !folder_make_temporary(scratch, &err)))
        return report_failure(&err);
    enum exit_code code = names_file ? view_file(args, scratch) : view_job(args, id, scratch);
    if (scratch[0])
        folder_remove(scratch);
    return code;
}
