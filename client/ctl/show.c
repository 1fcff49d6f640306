#include "client/ctl/show.h"

#include <math.h>
#include <time.h>

#include "client/ctl/format.h"
#include "client/ctl/print.h"
#include "client/lib/fields.h"

enum { CELL_BYTES = 256, REMARK_BYTES = 600 };

static const char *or_dash(const char *text) { return text[0] ? text : "-"; }

static const char *join_devices(const cJSON *job, char text[CELL_BYTES])
{
    size_t used = 0;
    text[0] = '\0';
    for (const cJSON *name = gtrain_first(job, "devices"); name && used < CELL_BYTES;
         name = name->next)
        if (cJSON_IsString(name))
            used += (size_t)snprintf(text + used, CELL_BYTES - used, "%s%s", used ? "," : "",
                                     name->valuestring);
    return or_dash(text);
}

/* A job does not know its length until it has loaded its input. */
static const char *write_steps(const cJSON *job, char text[CELL_BYTES])
{
    double steps = json_number(job, "steps");
    snprintf(text, CELL_BYTES, "%.0f/%.0f", json_number(job, "step"), steps);
    return steps > 0 ? text : "-";
}

/* What the job waits for or is busy with, or why the daemon paused it; else empty. */
static const char *write_remark(const cJSON *job, char text[REMARK_BYTES])
{
    double percent = 100 * json_number(job, "activity_fraction");
    if (json_text(job, "waiting_for"))
        snprintf(text, REMARK_BYTES, "waiting for %s", json_text(job, "waiting_for"));
    else if (json_text(job, "activity") && isfinite(percent))
        snprintf(text, REMARK_BYTES, "%s, %.0f%%", json_text(job, "activity"), percent);
    else if (json_text(job, "activity") || gtrain_job_is(job, JOB_QUEUED))
        snprintf(text, REMARK_BYTES, "%s",
                 gtrain_text(job, json_text(job, "activity") ? "activity" : "stage"));
    else
        snprintf(text, REMARK_BYTES, "%s",
                 gtrain_job_is(job, JOB_PAUSED) ? gtrain_text(job, "error") : "");
    return text;
}

static void show_field(const char *label, const char *value)
{
    print_line(stdout, "%-10s %s", label, value);
}

void show_job(const cJSON *job)
{
    char text[REMARK_BYTES];
    print_line(stdout, "%-10s %.0f", "id", json_number(job, "id"));
    show_field("name", gtrain_text(job, "name"));
    if (json_text(job, "tag"))
        show_field("tag", json_text(job, "tag"));
    if (fabs(json_number(job, "priority")) > 0)
        print_line(stdout, "%-10s %.0f", "priority", json_number(job, "priority"));
    show_field("kind", gtrain_text(job, "kind"));
    show_field("input", gtrain_text(job, "input"));
    show_field("state", gtrain_text(job, "state"));
    if (!json_text(job, "error") && write_remark(job, text)[0])
        show_field("now", text);
    show_field("step", write_steps(job, text));
    if (json_get(job, "checkpoint_step"))
        print_line(stdout, "%-10s %.0f", "checkpoint", json_number(job, "checkpoint_step"));
    show_field("devices", join_devices(job, text));
    for (const cJSON *metric = gtrain_first(job, "metrics"); metric; metric = metric->next) {
        double value = cJSON_GetNumberValue(metric);
        if (metric->string && isfinite(value))
            print_line(stdout, "%-10s %.*g", metric->string, value == floor(value) ? 15 : 4, value);
    }
    show_field("elapsed", format_duration(json_number(job, "elapsed_seconds")).text);
    if (gtrain_job_is(job, JOB_RUNNING)) {
        show_field("steps/s", format_rate(json_number(job, "steps_per_second")).text);
        show_field("left", format_duration(json_number(job, "remaining_seconds")).text);
    }
    if (json_text(job, "error"))
        show_field("error", json_text(job, "error"));
}

/* In both tables free text comes last, where its width on the screen does not matter. */
void show_job_list(const cJSON *reply)
{
    print_line(stdout, "%4s  %-9s  %13s  %7s  %7s  %-7s  %s", "ID", "STATE", "STEP", "ELAPSED",
               "LEFT", "DEVICES", "NAME");
    for (const cJSON *job = gtrain_first(reply, "jobs"); job; job = job->next) {
        char steps[CELL_BYTES], devices[CELL_BYTES], remark[REMARK_BYTES];
        const char *tag = gtrain_text(job, "tag");
        write_remark(job, remark);
        double left = gtrain_job_is(job, JOB_RUNNING) ? json_number(job, "remaining_seconds") : NAN;
        print_line(stdout, "%4.0f  %-9s  %13s  %7s  %7s  %-7s  %s%s%s%s%s%s%s",
                   json_number(job, "id"), gtrain_text(job, "state"), write_steps(job, steps),
                   format_duration(json_number(job, "elapsed_seconds")).text,
                   format_duration(left).text, join_devices(job, devices), gtrain_text(job, "name"),
                   tag[0] ? " [" : "", tag, tag[0] ? "]" : "", remark[0] ? " (" : "", remark,
                   remark[0] ? ")" : "");
    }
}

void show_devices(const cJSON *reply)
{
    print_line(stdout, "%-7s %7s %10s %10s %10s %10s %4s  %s", "NAME", "THREADS", "USED", "CACHED",
               "PEAK", "LIMIT", "JOB", "MODEL");
    for (const cJSON *device = gtrain_first(reply, "devices"); device; device = device->next) {
        char job[CELL_BYTES] = "-";
        if (json_number(device, "job") > 0)
            snprintf(job, sizeof job, "%.0f", json_number(device, "job"));
        else if (json_is_true(device, "busy"))
            snprintf(job, sizeof job, "busy");
        print_line(stdout, "%-7s %7.0f %10s %10s %10s %10s %4s  %s", gtrain_text(device, "name"),
                   json_number(device, "threads"),
                   format_bytes(json_number(device, "used_bytes")).text,
                   format_bytes(json_number(device, "cached_bytes")).text,
                   format_bytes(json_number(device, "peak_bytes")).text,
                   format_bytes(json_number(device, "limit_bytes")).text, job,
                   gtrain_text(device, "model"));
        if (gtrain_text(device, "error")[0])
            print_line(stdout, "        %s", gtrain_text(device, "error"));
    }
}

void show_state(const cJSON *job)
{
    print_line(stdout, "job %.0f: %s", json_number(job, "id"), gtrain_text(job, "state"));
}

void show_log_line(const cJSON *line)
{
    char when[CELL_BYTES] = "";
    time_t seconds = (time_t)gtrain_count(line, "time");
    struct tm local;
    if (seconds >= 0 && localtime_r(&seconds, &local))
        strftime(when, sizeof when, "%F %T", &local);
    print_line(stdout, "%s  %-7s  %s", or_dash(when), gtrain_text(line, "level"),
               gtrain_text(line, "text"));
}

void show_log(const cJSON *reply)
{
    for (const cJSON *line = gtrain_first(reply, "lines"); line; line = line->next)
        show_log_line(line);
}

void show_files(const char *folder, const cJSON *files)
{
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (const cJSON *file = files->child; file; file = file->next)
        print_line(stdout, "%10s  %s%s%s", format_bytes(json_number(file, "bytes")).text, folder,
                   slash, gtrain_text(file, "name"));
}

void show_summary(const cJSON *job, const cJSON *report, double total_seconds)
{
    char model[CELL_BYTES] = "", devices[CELL_BYTES];
    double gaussians = json_number(report, "gaussians"), psnr = json_number(report, "psnr");
    double seconds = json_number(report, "train_seconds");
    if (isfinite(gaussians))
        snprintf(model, sizeof model, "%.0f Gaussians, ", gaussians);
    print_line(
        stdout, "Trained %s%.0f steps in %s on %s (%s in all)", model, json_number(job, "step"),
        format_duration(isfinite(seconds) ? seconds : json_number(job, "elapsed_seconds")).text,
        join_devices(job, devices), format_duration(total_seconds).text);
    if (isfinite(psnr))
        print_line(stdout, "Held-out views: PSNR %.2f dB, SSIM %.4f", psnr,
                   json_number(report, "ssim"));
    for (const cJSON *metric = gtrain_first(job, "metrics"); metric; metric = metric->next) {
        double value = json_number(report, metric->string);
        if (metric->string && isfinite(value) && strcmp(metric->string, "gaussians") != 0 &&
            strcmp(metric->string, "psnr") != 0) /* A plugin's. */
            print_line(stdout, "%s: %.*g", metric->string, value == floor(value) ? 15 : 4, value);
    }
}
