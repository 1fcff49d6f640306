#include "jobs/report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "jobs/text_file.h"
#include "proto/json.h"

#define REPORT_NAME "report.json"
enum { FORMAT_VERSION = 1, MAX_OP_NAMES = 128 };

cJSON *report_new(const struct job_kind *kind)
{
    cJSON *report = cJSON_CreateObject();
    return json_finish(report, cJSON_AddNumberToObject(report, "format_version", FORMAT_VERSION) &&
                                   cJSON_AddStringToObject(report, "kind", kind->name));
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
           json_put(report, "op_seconds", op_seconds(devices->scope)) &&
           json_put(report, "options", options_to_json(facts->kind->options, facts->host->options));
}

bool report_write(cJSON *report, const struct report_facts *facts, const char *folder,
                  struct error *err)
{
    char *text = add_facts(report, facts) ? cJSON_Print(report) : NULL;
    if (!text)
        return error_set(err, ERR_MEMORY, "no memory for " REPORT_NAME);
    char path[PATH_MAX];
    bool ok = path_format(path, err, "%s/" REPORT_NAME, folder) && text_file_write(path, text, err);
    cJSON_free(text);
    return ok;
}

static bool list_file(cJSON *files, const char *folder, const char *name, struct error *err)
{
    char path[PATH_MAX];
    struct stat info;
    if (!path_format(path, err, "%s/%s", folder, name))
        return false;
    if (stat(path, &info) != 0) /* Which files a kind writes may depend on its options. */
        return errno == ENOENT ||
               error_set(err, ERR_IO, "cannot read %s: %s", path, strerror(errno));
    cJSON *file = cJSON_CreateObject();
    return (json_append(files, file) && cJSON_AddStringToObject(file, "name", name) &&
            cJSON_AddNumberToObject(file, "bytes", (double)info.st_size)) ||
           error_set(err, ERR_MEMORY, "no memory to list the results");
}

bool report_list_files(const struct job_kind *kind, const char *folder, cJSON **out,
                       struct error *err)
{
    cJSON *files = cJSON_CreateArray();
    bool ok = true;
    for (size_t i = 0; ok && kind->result_files[i]; i++)
        ok = list_file(files, folder, kind->result_files[i], err);
    *out = json_finish(files, ok && list_file(files, folder, REPORT_NAME, err));
    return *out != NULL;
}
