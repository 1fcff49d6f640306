#include "tests/jobs/tiny.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/folders.h"
#include "base/output.h"
#include "runtime/team.h"

enum place { NOWHERE, IN_PREPARE, IN_OPEN, IN_STEP, IN_OP, IN_EXPORT, IN_RESTORE };
#define PLACES "none|prepare|open|step|op|export|restore"

struct tiny_options {
    int64_t steps, allocate, result_bytes, log_lines, checkpoint_every, device_count, need;
    double step_seconds;
    bool spin, nests;
    int fail, hold, crash;
    char read[OPTION_TEXT_BYTES];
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
    {.name = "nests", .type = OPTION_FLAG, .offset = AT(nests), .preset = "false",
     .help = "Put pattern.bin into a/b"},
    {.name = "log-lines", .type = OPTION_INT, .offset = AT(log_lines), .max = 1e6, .preset = "0",
     .help = "Numbered lines to log while loading"},
    {.name = "fail", .type = OPTION_CHOICE, .offset = AT(fail), .choices = PLACES,
     .preset = "none", .help = "Where to fail"},
    {.name = "hold", .type = OPTION_CHOICE, .offset = AT(hold), .choices = PLACES,
     .preset = "none", .help = "Where to log 'holding', and stay until cancelled; in a step, it can pause"},
    {.name = "crash", .type = OPTION_CHOICE, .offset = AT(crash), .choices = PLACES,
     .preset = "none", .help = "Where to kill the daemon"},
    {.name = "checkpoint-every", .type = OPTION_INT, .offset = AT(checkpoint_every), .min = 1,
     .max = 1e9, .help = "For the core"},
    {.name = "device-count", .type = OPTION_INT, .offset = AT(device_count), .min = 1, .max = 64,
     .preset = "1", .help = "For the core"},
    {.name = "need", .type = OPTION_INT, .offset = AT(need), .max = 1e14, .preset = "0",
     .help = "Bytes of device memory to plan for"},
    {.name = "read", .type = OPTION_TEXT, .offset = AT(read),
     .help = "A file inside the input; its first line is logged, and must not change"},
};
/* clang-format on */

struct tiny {
    const struct job_host *host;
    struct tiny_options *options;
    const struct job_devices *devices;
    struct variable *sum_variable;
    struct block *sum;
    int64_t step;
    char line[64];
    bool is_holding;
};

struct addition {
    const struct tiny *tiny;
    int64_t number;
};

static bool pass_through(const struct tiny *tiny, int place, struct error *err)
{
    if (tiny->options->fail == place)
        return error_set(err, ERR_INPUT, "failed on request");
    if (tiny->options->crash == place)
        raise(SIGKILL);
    if (tiny->options->hold != place || place == IN_STEP)
        return true;
    job_log(tiny->host, LOG_INFO, "holding");
    while (!atomic_load(tiny->host->cancelled))
        usleep(1000);
    return error_set(err, ERR_CANCELLED, "cancelled");
}

static bool tiny_plan(const struct job_host *host, const struct device_offer *offer,
                      struct memory_plan *plan, struct error *err)
{
    size_t need = (size_t)((const struct tiny_options *)host->options)->need;
    *plan = (struct memory_plan){need, need};
    return need <= offer->limit_bytes ||
           error_set(err, ERR_MEMORY, "it needs %zu bytes, of %zu", need, offer->limit_bytes);
}

static bool read_line(struct tiny *tiny, struct error *err)
{
    char path[PATH_MAX];
    int fd;
    if (!path_format(path, err, "%s/%s", tiny->host->input, tiny->options->read) ||
        !job_open_input(tiny->host, path, &fd, err))
        return error_prefix(err, "cannot read %s", tiny->options->read);
    if (read(fd, tiny->line, sizeof tiny->line - 1) > 0)
        job_log(tiny->host, LOG_INFO, "read %.*s", (int)strcspn(tiny->line, "\n"), tiny->line);
    close(fd);
    return true;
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
    if (tiny->options->read[0] && !read_line(tiny, err))
        return false;
    if (tiny->options->hold == IN_PREPARE)
        job_show_activity(host, "pondering", 0.25);
    for (int64_t line = 0; line < tiny->options->log_lines; line++)
        job_log(host, LOG_WARNING, "line %" PRId64, line);
    if (!tiny->options->steps)
        tiny->options->steps = 10;
    progress->steps = tiny->options->steps;
    return pass_through(tiny, IN_PREPARE, err);
}

static bool restore(struct tiny *tiny, const struct snapshot *snapshot,
                    struct job_progress *progress, struct error *err)
{
    const void *step, *sum, *line;
    if (!snapshot_get(snapshot, "step", sizeof(int64_t), &step, err) ||
        !snapshot_get(snapshot, "sum", sizeof(int64_t), &sum, err) ||
        !snapshot_get(snapshot, "line", sizeof tiny->line, &line, err))
        return false;
    if (memcmp(line, tiny->line, sizeof tiny->line) != 0)
        return error_set(err, ERR_INPUT, "the input has changed");
    memcpy(block_data(tiny->sum), sum, sizeof(int64_t));
    progress->step = tiny->step = *(const int64_t *)step;
    progress->metrics[0] = 1.0 / (double)progress->step;
    return pass_through(tiny, IN_RESTORE, err);
}

static bool tiny_save(void *state, struct snapshot *snapshot, struct error *err)
{
    const struct tiny *tiny = state;
    return scope_wait(tiny->devices->scope, err) &&
           snapshot_put(snapshot, "step", &tiny->step, sizeof tiny->step, err) &&
           (snapshot->may_borrow && tiny->step % 2 /* So that tests meet both ways. */
                ? snapshot_borrow(snapshot, "sum", block_data(tiny->sum), sizeof(int64_t), err)
                : snapshot_put(snapshot, "sum", block_data(tiny->sum), sizeof(int64_t), err)) &&
           snapshot_put(snapshot, "line", tiny->line, sizeof tiny->line, err);
}

static bool tiny_open(void *state, const struct job_devices *devices, struct job_progress *progress,
                      struct error *err)
{
    struct tiny *tiny = state;
    tiny->devices = devices;
    return scope_add_variable(devices->scope, &tiny->sum_variable, err) &&
           block_alloc(devices->accounts[0], device_stream(devices->devices[0], STREAM_COMPUTE),
                       (size_t)tiny->options->allocate, &tiny->sum, err) &&
           (!devices->checkpoint || restore(tiny, devices->checkpoint, progress, err)) &&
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
    if (tiny->options->hold == IN_STEP && tiny->step > 0) {
        if (!tiny->is_holding)
            job_log(tiny->host, LOG_INFO, "holding");
        tiny->is_holding = true;
        usleep(2000);
        return true;
    }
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
    tiny->step = ++progress->step;
    progress->metrics[0] = 1.0 / (double)progress->step;
    return pass_through(tiny, IN_STEP, err);
}

static bool write_sum(const char *folder, int64_t sum, struct error *err)
{
    char path[PATH_MAX], text[32];
    struct output output;
    if (!path_format(path, err, "%s/sum.txt", folder) || !output_open(&output, path, err))
        return false;
    output_write(&output, text, (size_t)snprintf(text, sizeof text, "%" PRId64 "\n", sum));
    return output_close(&output, err);
}

static bool write_pattern(const char *folder, const char *name, int64_t bytes, struct error *err)
{
    char path[PATH_MAX], round[251];
    struct output output;
    for (size_t i = 0; i < sizeof round; i++)
        round[i] = (char)i;
    if (!path_format(path, err, "%s/%s", folder, name) || !folder_make_parent(path, 0700, err) ||
        !output_open(&output, path, err))
        return false;
    for (; bytes > 0; bytes -= (int64_t)sizeof round)
        output_write(&output, round, MIN((size_t)bytes, sizeof round));
    return output_close(&output, err);
}

static bool tiny_export(void *state, const char *folder, cJSON *report, struct error *err)
{
    const struct tiny *tiny = state;
    int64_t sum = *(const int64_t *)block_data(tiny->sum);
    return (cJSON_AddNumberToObject(report, "sum", (double)sum) ||
            error_set(err, ERR_MEMORY, "no memory for the sum")) &&
           write_sum(folder, sum, err) &&
           write_pattern(folder, tiny->options->nests ? "a/b/pattern.bin" : "pattern.bin",
                         tiny->options->result_bytes, err) &&
           pass_through(tiny, IN_EXPORT, err);
}

static bool tiny_export_snapshot(const struct job_kind *kind, const struct snapshot *snapshot,
                                 const char *folder, struct error *err)
{
    (void)kind;
    const void *sum;
    return snapshot_get(snapshot, "sum", sizeof(int64_t), &sum, err) &&
           write_sum(folder, *(const int64_t *)sum, err);
}

static void tiny_close(void *state) { free(state); /* Its account frees the block. */ }

const struct job_kind tiny_job_kind = {
    .name = "tiny",
    .options = &(const struct option_table){.specs = specs,
                                            .count = COUNT_OF(specs),
                                            .struct_bytes = sizeof(struct tiny_options)},
    .metrics = {"loss", "never_known"},
    .plan = tiny_plan,
    .prepare = tiny_prepare,
    .open = tiny_open,
    .step = tiny_step,
    .save = tiny_save,
    .export_snapshot = tiny_export_snapshot,
    .export = tiny_export,
    .close = tiny_close,
};
