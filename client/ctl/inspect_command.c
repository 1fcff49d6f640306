/* gtrainctl inspect: what a scene holds and what training it needs, in this process. */
#include "base/paths.h"
#include "client/ctl/format.h"
#include "client/ctl/print.h"
#include "client/ctl/session.h"
#include "proto/json.h"
#include "splat/budget.h"
#include "splat/scene/inspect.h"

static const struct {
    enum device_type type;
    const char *key, *label;
} devices[] = {{DEVICE_CPU, "cpu_memory", "On a CPU"}, {DEVICE_CUDA, "gpu_memory", "On a GPU"}};

static void add_memory(cJSON *inspection, const struct job_host *host)
{
    const struct splat_options *options = host->options;
    bool has_cap = options->strategy != STRATEGY_CLASSIC || options->max_gaussians;
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        struct device_offer offer = {devices[i].type, (size_t)options->device_count, SIZE_MAX};
        struct memory_plan plan;
        struct error ignored;
        if (!budget_plan(host, &offer, &plan, &ignored))
            return;
        cJSON *memory = cJSON_AddObjectToObject(inspection, devices[i].key);
        cJSON_AddNumberToObject(memory, "least_bytes", (double)plan.least_bytes);
        json_put(memory, "wanted_bytes",
                 has_cap ? cJSON_CreateNumber((double)plan.wanted_bytes) : cJSON_CreateNull());
    }
}

static void print_memory(const cJSON *inspection)
{
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        const cJSON *memory = json_get(inspection, devices[i].key);
        struct formatted least = format_bytes(json_number(memory, "least_bytes"));
        if (json_get(memory, "wanted_bytes"))
            print_line(stdout, INSPECTION_LABEL "%s of memory for training, and at least %s",
                       devices[i].label, format_bytes(json_number(memory, "wanted_bytes")).text,
                       least.text);
        else if (memory)
            print_line(stdout, INSPECTION_LABEL "at least %s of memory for training",
                       devices[i].label, least.text);
    }
}

enum exit_code run_inspect(const struct arguments *args)
{
    char input[PATH_MAX];
    struct splat_options options;
    struct error err;
    if (!path_absolute(input, args->operands[0], &err) ||
        !options_from_json(&splat_option_table, args->options, &options, &err))
        return report_failure(&err);
    struct job_host host = {.input = input, .options = &options};
    struct scene_settings settings = scene_settings_of(&options);
    struct survey survey;
    cJSON *inspection = scene_inspect(&host, &settings, &survey);
    if (!inspection)
        return report_failure(&(struct error){ERR_MEMORY, "no memory to inspect the scene"});
    bool usable = !json_get(inspection, "error");
    if (usable && survey.known)
        add_memory(inspection, &host);
    if (args->given[FLAG_JSON]) {
        print_json(stdout, inspection);
    } else {
        scene_inspection_print(stdout, inspection);
        print_memory(inspection);
    }
    cJSON_Delete(inspection);
    return usable ? EXIT_DONE : EXIT_FAILED;
}
