#include "tests/jobs/tiny.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/paths.h"
#include "runtime/team.h"

enum place { NOWHERE, IN_PREPARE, IN_OPEN, IN_STEP, IN_OP, IN_EXPORT };
#define PLACES "none|prepare|open|step|op|export"

struct tiny_options {
    int64_t steps, allocate, result_bytes, log_lines;
    double step_seconds;
    bool spin;
    int fail, hold;
};

#define AT(field) offsetof(struct tiny_options, field)

/* clang-format off */
static const struct option_spec specs[] = {
    {.name = "steps", .type = OPTION_INT, .offset = AT(steps), .min = 1, .max = 1e12,
     .help = "Steps to run; the kind chooses 10 otherwise"},
    {.name = "step-seconds", .type = OPTION_NUMBER, .offset = AT(step_seconds), .max = 3600,
     .preset = "0", .help = "How long each step's op takes; nothing interrupts it"},
    {.name = "spin", .type = OPTION_FLAG, .offset = AT(spin), .preset = "false",
     .help = "Spend that time on all the device's threads, not asleep"},
    {.name = "allocate", .type = OPTION_INT, .offset = AT(allocate), .min = 8, .max = 1e14,
     .preset = "8", .help = "Bytes of device memory to hold"},
    {.name = "result-bytes", .type = OPTION_INT, .offset = AT(result_bytes), .max = 1e9,
     .preset = "0", .help = "The size of pattern.bin"},
    {.name = "log-lines", .type = OPTION_INT, .offset = AT(log_lines), .max = 1e6, .preset = "0",
     .help = "Numbered lines to log while loading"},
    {.name = "fail", .type = OPTION_CHOICE, .offset = AT(fail), .choices = PLACES,
     .preset = "none", .help = "Where to fail"},
    {.name = "hold", .type = OPTION_CHOICE, .offset = AT(hold), .choices = PLACES,
     .preset = "none", .help = "Where to log 'holding', and stay until cancelled"},
};
/* clang-format on */

struct tiny {
    const struct job_host *host;
    struct tiny_options *options;
    const struct job_devices *devices;
    struct variable *sum_variable;
    struct block *sum;
};

struct addition {
    const struct tiny *tiny;
    int64_t number;
};

static bool pass_through(const struct tiny *tiny, int place, struct error *err)
{
    if (tiny->options->fail == place)
        return error_set(err, ERR_INPUT, "failed on request");
    if (tiny->options->hold != place)
        return true;
    job_log(tiny->host, LOG_INFO, "holding");
    while (!atomic_load(tiny->host->cancelled))
        usleep(1000);
    return error_set(err, ERR_CANCELLED, "cancelled");
}

static bool tiny_prepare(const struct job_host *host, void **state, struct job_progress *progress,
                         struct error *err)
{
    struct tiny *tiny = *state = calloc(1, sizeof *tiny);
    if (!tiny)
        return error_set(err, ERR_MEMORY, "no memory");
    *tiny = (struct tiny){.host = host, .options = host->options};
    job_log(host, LOG_INFO, "loading %s", host->input);
    int fd = open(host->input, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(err, ERR_INPUT, "cannot read %s: %s", host->input, strerror(errno));
    close(fd);
    for (int64_t line = 0; line < tiny->options->log_lines; line++)
        job_log(host, LOG_WARNING, "line %" PRId64, line);
    if (!tiny->options->steps)
        tiny->options->steps = 10;
    progress->steps = tiny->options->steps;
    return pass_through(tiny, IN_PREPARE, err);
}

static bool tiny_open(void *state, const struct job_devices *devices, struct job_progress *progress,
                      struct error *err)
{
    (void)progress;
    struct tiny *tiny = state;
    tiny->devices = devices;
    return scope_add_variable(devices->scope, &tiny->sum_variable, err) &&
           block_alloc(devices->accounts[0], device_stream(devices->devices[0], STREAM_COMPUTE),
                       (size_t)tiny->options->allocate, &tiny->sum, err) &&
           pass_through(tiny, IN_OPEN, err);
}

static void spin_until(void *deadline, size_t task, unsigned thread)
{
    (void)task, (void)thread;
    while (clock_seconds() < *(const double *)deadline)
        continue;
}

static bool run_addition(struct stream *stream, const void *arguments, struct error *err)
{
    const struct addition *addition = arguments;
    const struct tiny_options *options = addition->tiny->options;
    int64_t *sum = block_data(addition->tiny->sum);
    *sum = (addition->number == 1 ? 0 : *sum) + addition->number;
    double deadline = clock_seconds() + options->step_seconds;
    if (options->spin)
        team_run(stream_team(stream), team_size(stream_team(stream)), spin_until, &deadline);
    else if (options->step_seconds > 0)
        usleep((useconds_t)(1e6 * options->step_seconds));
    return pass_through(addition->tiny, IN_OP, err);
}

static bool tiny_step(void *state, struct job_progress *progress, struct error *err)
{
    struct tiny *tiny = state;
    const struct addition addition = {.tiny = tiny, .number = progress->step + 1};
    const struct op op = {
        .name = "add",
        .device = tiny->devices->devices[0],
        .run = run_addition,
        .arguments = &addition,
        .argument_bytes = sizeof addition,
        .writes = {tiny->sum_variable},
    };
    if (!scope_wait_variable(tiny->devices->scope, tiny->sum_variable, err) ||
        !scope_push(tiny->devices->scope, &op, err))
        return false;
    progress->step++;
    progress->metrics[0] = 1.0 / (double)progress->step;
    return pass_through(tiny, IN_STEP, err);
}

static FILE *create(const char *folder, const char *name, struct error *err)
{
    char path[PATH_MAX];
    if (!path_format(path, err, "%s/%s", folder, name))
        return NULL;
    FILE *file = fopen(path, "wbe");
    if (!file)
        error_format(err, ERR_IO, "cannot write %s: %s", path, strerror(errno));
    return file;
}

static bool tiny_export(void *state, const char *folder, cJSON *report, struct error *err)
{
    const struct tiny *tiny = state;
    int64_t sum = *(const int64_t *)block_data(tiny->sum);
    cJSON_AddNumberToObject(report, "sum", (double)sum);
    FILE *file = create(folder, "sum.txt", err);
    if (!file)
        return false;
    fprintf(file, "%" PRId64 "\n", sum);
    fclose(file);
    if (!(file = create(folder, "pattern.bin", err)))
        return false;
    for (int64_t i = 0; i < tiny->options->result_bytes; i++)
        putc_unlocked((int)(i % 251), file);
    fclose(file);
    return pass_through(tiny, IN_EXPORT, err);
}

static void tiny_close(void *state) { free(state); /* Its account frees the block. */ }

const struct job_kind tiny_job_kind = {
    .name = "tiny",
    .options = &(const struct option_table){specs, COUNT_OF(specs), sizeof(struct tiny_options)},
    .metrics = {"loss", "never_known"},
    .result_files = (const char *const[]){"sum.txt", "pattern.bin", NULL},
    .prepare = tiny_prepare,
    .open = tiny_open,
    .step = tiny_step,
    .export = tiny_export,
    .close = tiny_close,
};
