/* GET /metrics, in Prometheus's text format. It shows what `list` and `devices` show that user. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "net/view/request.h"
#include "proto/json.h"

enum { LISTED_JOBS = 100 };

struct series {
    const char *name, *key, *help;
};

static const struct series job_series[] = {
    {"job_step", "step", "Steps that the job has taken."},
    {"job_steps", "steps", "Steps that the job will have taken at its end."},
    {"job_steps_per_second", "steps_per_second", "The job's recent speed."},
    {"job_elapsed_seconds", "elapsed_seconds", "Time that the job has had its devices."},
};

static const struct series device_series[] = {
    {"device_busy", "busy", "Whether a job has the device."},
    {"device_used_bytes", "used_bytes", "Memory that jobs and viewers hold."},
    {"device_cached_bytes", "cached_bytes", "Memory that the allocator keeps for reuse."},
    {"device_peak_bytes", "peak_bytes", "The most memory that has been held."},
    {"device_limit_bytes", "limit_bytes", "The most memory that may be held."},
};

static void put_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP gtrain_%s %s\n# TYPE gtrain_%s %s\n", name, help, name, type);
}

/* The format allows any UTF-8, but people read this in terminals too. */
static void put_label(FILE *out, const char *name, const char *value)
{
    char plain[JOB_MAX_NAME_BYTES + 1];
    snprintf(plain, sizeof plain, "%s", value ? value : "");
    fprintf(out, "%s=\"", name);
    for (const char *at = text_make_printable(plain); *at;) {
        uint32_t code;
        size_t bytes = text_decode((const unsigned char *)at, &code);
        if (*at == '"' || *at == '\\')
            fputc('\\', out);
        fwrite(bytes ? at : "?", 1, MAX(bytes, 1), out);
        at += MAX(bytes, 1);
    }
    fputc('"', out);
}

static void put_value(FILE *out, const cJSON *value)
{
    fprintf(out, "} %.15g\n",
            cJSON_IsBool(value) ? cJSON_IsTrue(value) : cJSON_GetNumberValue(value));
}

static void start_job_sample(FILE *out, const char *name, const cJSON *job)
{
    fprintf(out, "gtrain_%s{id=\"%.0f\"", name, json_number(job, "id"));
}

static void put_jobs(FILE *out, const cJSON *jobs)
{
    static const char *const labels[] = {"name", "kind", "tag", "state"};
    const cJSON *job, *metric;
    put_family(out, "job_info", "gauge", "The newest jobs, and all that run.");
    cJSON_ArrayForEach(job, jobs)
    {
        start_job_sample(out, "job_info", job);
        for (size_t i = 0; i < COUNT_OF(labels); i++) {
            fputc(',', out);
            put_label(out, labels[i], json_text(job, labels[i]));
        }
        fputs("} 1\n", out);
    }
    for (const struct series *s = job_series; s < job_series + COUNT_OF(job_series); s++) {
        put_family(out, s->name, "gauge", s->help);
        cJSON_ArrayForEach(job, jobs)
        {
            start_job_sample(out, s->name, job);
            put_value(out, json_get(job, s->key));
        }
    }
    put_family(out, "job_metric", "gauge", "What the job's kind measures, such as its loss.");
    cJSON_ArrayForEach(job, jobs)
    {
        const cJSON *metrics = json_get(job, "metrics");
        cJSON_ArrayForEach(metric, metrics)
        {
            if (!cJSON_IsNumber(metric))
                continue;
            start_job_sample(out, "job_metric", job);
            put_label(out, ",metric", metric->string);
            put_value(out, metric);
        }
    }
}

static void put_devices(FILE *out, const cJSON *devices)
{
    const cJSON *device;
    for (const struct series *s = device_series; s < device_series + COUNT_OF(device_series); s++) {
        put_family(out, s->name, "gauge", s->help);
        cJSON_ArrayForEach(device, devices)
        {
            fprintf(out, "gtrain_%s{", s->name);
            put_label(out, "device", json_text(device, "name"));
            put_value(out, json_get(device, s->key));
        }
    }
}

static void put_single(FILE *out, const char *name, const char *type, const char *help,
                       double value)
{
    put_family(out, name, type, help);
    fprintf(out, "gtrain_%s %.15g\n", name, value);
}

static void put_daemon(FILE *out, const struct request *request)
{
    const struct queue_health health = queue_health(request->caller.service->queue);
    put_family(out, "build_info", "gauge", "The daemon's version.");
    fputs("gtrain_build_info{version=\"" GTRAIN_VERSION "\"} 1\n", out);
    put_family(out, "jobs", "gauge", "All users' unfinished jobs.");
    fprintf(out,
            "gtrain_jobs{state=\"queued\"} %zu\ngtrain_jobs{state=\"running\"} %zu\n"
            "gtrain_jobs{state=\"paused\"} %zu\n",
            health.queued, health.running, health.paused);
    put_single(out, "sibr_viewers", "gauge", "SIBR viewers that are connected.",
               (double)request->spectator_count);
    put_single(out, "viewer_frames_total", "counter", "Frames drawn for viewers.",
               (double)request->totals.frames);
    put_single(out, "viewer_seconds_total", "counter",
               "Time that viewers have taken from training.", request->totals.training_seconds);
}

/* A list holds stored text as it is, so it is printed and read again. Takes it. */
static cJSON *parsed_anew(cJSON *json)
{
    char *text = json_print(json);
    cJSON *parsed = text ? cJSON_Parse(text) : NULL;
    cJSON_free(text);
    return parsed;
}

char *metrics_text(const struct request *request, size_t *bytes)
{
    const struct caller *caller = &request->caller;
    struct queue *queue = caller->service->queue;
    struct error ignored;
    cJSON *jobs = NULL, *devices = queue_devices(queue, caller->uid);
    if (queue_list(queue, caller->uid, NULL, LISTED_JOBS, &jobs, &ignored))
        jobs = parsed_anew(jobs);
    char *text = NULL;
    FILE *out = jobs && devices ? open_memstream(&text, bytes) : NULL;
    if (out) {
        put_daemon(out, request);
        put_devices(out, devices);
        put_jobs(out, jobs);
        bool failed = ferror(out);
        if (fclose(out) != 0 || failed) {
            free(text);
            text = NULL;
        }
    }
    cJSON_Delete(jobs);
    cJSON_Delete(devices);
    return text;
}
