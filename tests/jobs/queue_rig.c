#include "tests/jobs/queue_rig.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "proto/json.h"
#include "tests/jobs/tiny.h"

enum { DEADLINE_SECONDS = 30 };

static void on_news(void *news) { sem_post(news); }

void queue_rig_open(struct test *t, struct queue_rig *rig, const char *device_names)
{
    static const struct job_kind *const kinds[] = {&tiny_job_kind, NULL};
    queue_rig_open_for(t, rig, device_names, kinds);
}

void queue_rig_open_for(struct test *t, struct queue_rig *rig, const char *device_names,
                        const struct job_kind *const *kinds)
{
    const struct device_settings devices = {.names = device_names, .memory_limit = 64 << 20};
    struct queue_settings queue = {.kinds = kinds, .devices = &rig->devices, .store = &rig->store};
    struct error err;
    if (!device_list_open(&rig->devices, &devices, &err) ||
        !engine_open(&rig->devices, &queue.engine, &err) ||
        !store_open(&rig->store, test_folder(t), &err) || !queue_open(&queue, &rig->queue, &err)) {
        fprintf(stderr, "%s\n", err.text);
        abort();
    }
    rig->engine = queue.engine;
    sem_init(&rig->news, 0, 0);
    queue_watch(rig->queue, on_news, &rig->news);
    queue_start(rig->queue);
}

void queue_rig_close(struct queue_rig *rig)
{
    queue_close(rig->queue);
    sem_destroy(&rig->news);
    store_close(&rig->store);
    engine_close(rig->engine);
    device_list_close(&rig->devices);
}

struct job *queue_rig_submit(struct queue_rig *rig, uid_t owner, int priority, const char *format,
                             ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    cJSON *options = cJSON_Parse(text);
    const struct submission submission = {
        .input = "/", .options = options, .owner = owner, .priority = priority};
    struct job *job;
    struct error err;
    bool ok = queue_submit(rig->queue, &submission, &job, &err);
    cJSON_Delete(options);
    return ok ? job : NULL;
}

bool job_shows(struct job *job, const char *fragment)
{
    uint64_t cursor = 0;
    cJSON *json = job_describe(job);
    json_put(json, "log", job_read_log(job, &cursor));
    char *text = json_print(json);
    bool found = strstr(text, fragment);
    cJSON_free(text);
    return found;
}

static bool await_news(struct queue_rig *rig, time_t deadline)
{
    return sem_timedwait(&rig->news, &(struct timespec){.tv_sec = deadline}) == 0 ||
           errno != ETIMEDOUT;
}

bool queue_rig_await(struct queue_rig *rig, struct job *job, const char *fragment)
{
    for (time_t deadline = time(NULL) + DEADLINE_SECONDS; !job_shows(job, fragment);)
        if (!await_news(rig, deadline))
            return false;
    return true;
}

enum job_state queue_rig_await_rest(struct queue_rig *rig, struct job *job)
{
    time_t deadline = time(NULL) + DEADLINE_SECONDS;
    while (job_pulse(job).state < JOB_PAUSED && await_news(rig, deadline))
        continue;
    return job_pulse(job).state;
}
