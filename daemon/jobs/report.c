#include "jobs/report.h"

#include <string.h>

#include "base/paths.h"
#include "jobs/text_file.h"
#include "proto/json.h"

enum { FORMAT_VERSION = 1, MAX_OP_NAMES = 128 };

cJSON *report_new(const struct job_kind *kind)
{
    cJSON *report = cJSON_CreateObject();
    return json_finish(report, cJSON_AddNumberToObject(report, "format_version", FORMAT_VERSION) &&
                                   cJSON_AddStringToObject(report, "kind", kind->name));
}

bool report_has_core_field(const char *name)
{
    static const char *const names[] = {"format_version", "kind",      "steps", "train_seconds",
                                        "peak_bytes",     "devices",   "key",   "op_seconds",
                                        "options",        "unfinished"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static cJSON *op_seconds(struct scope *scope)
{
    struct op_timing timings[MAX_OP_NAMES];
    size_t count = scope_timings(scope, timings, COUNT_OF(timings));
    cJSON *json = cJSON_CreateObject();
    bool complete = true;
    for (size_t i = 0; complete && i < count; i++)
        complete = cJSON_AddNumberToObject(json, timings[i].name, timings[i].seconds);
    return json_finish(json, complete);
}

static bool add_facts(cJSON *report, const struct report_facts *facts)
{
    const struct job_devices *devices = facts->devices;
    const char *names[MAX_DEVICES] = {0};
    size_t peak_bytes = 0;
    for (size_t i = 0; i < devices->count; i++) {
        names[i] = device_name(devices->devices[i]);
        peak_bytes += account_peak_bytes(devices->accounts[i]);
    }
    return cJSON_AddNumberToObject(report, "steps", (double)facts->steps) &&
           cJSON_AddNumberToObject(report, "train_seconds", facts->train_seconds) &&
           cJSON_AddNumberToObject(report, "peak_bytes", (double)peak_bytes) &&
           json_put(report, "devices", cJSON_CreateStringArray(names, (int)devices->count)) &&
           (!facts->key || cJSON_AddStringToObject(report, "key", facts->key)) &&
           json_put(report, "op_seconds", op_seconds(devices->scope)) &&
           json_put(report, "options", options_to_json(facts->kind->options, facts->host->options));
}

static bool write_file(const cJSON *report, const char *folder, struct error *err)
{
    char *text = report ? cJSON_Print(report) : NULL;
    if (!text)
        return error_set(err, ERR_MEMORY, "no memory for " REPORT_NAME);
    char path[PATH_MAX];
    bool ok = path_format(path, err, "%s/" REPORT_NAME, folder) && text_file_write(path, text, err);
    cJSON_free(text);
    return ok;
}

bool report_write(cJSON *report, const struct report_facts *facts, const char *folder,
                  struct error *err)
{
    return write_file(add_facts(report, facts) ? report : NULL, folder, err);
}

bool report_write_unfinished(const struct job_kind *kind, int64_t step, const char *folder,
                             struct error *err)
{
    cJSON *report = report_new(kind);
    report = json_finish(report, cJSON_AddNumberToObject(report, "steps", (double)step) &&
                                     cJSON_AddTrueToObject(report, "unfinished"));
    bool ok = write_file(report, folder, err);
    cJSON_Delete(report);
    return ok;
}

char *report_summarise(const cJSON *report)
{
    cJSON *numbers = cJSON_CreateObject();
    bool complete = numbers;
    for (const cJSON *field = report->child; complete && field; field = field->next)
        if ((cJSON_IsNumber(field) || cJSON_IsNull(field)) && field->string &&
            strcmp(field->string, "format_version") != 0)
            complete = json_put(numbers, field->string, cJSON_Duplicate(field, false));
    return json_print(json_finish(numbers, complete));
}
