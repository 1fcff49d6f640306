/* gtrainctl convert: one model file to another, in this process. */
#include <pthread.h>
#include <unistd.h>

#include "client/ctl/format.h"
#include "client/ctl/interrupt.h"
#include "client/ctl/print.h"
#include "client/ctl/session.h"
#include "proto/json.h"
#include "splat/export/convert.h"
#include "splat/options.h"

enum { INTERRUPT_POLL_MICROSECONDS = 50000 };

static bool read_settings(const struct arguments *args, struct convert_settings *settings,
                          struct error *err)
{
    struct splat_options options;
    if (!options_from_json(&splat_option_table, args->options, &options, err))
        return false;
    settings->limit_degree = options.sh_degree >= 0;
    settings->sh_degree = (int)options.sh_degree;
    const char *up = args->given[FLAG_UP] ? args->given[FLAG_UP] : options.upright ? "auto" : "off";
    return (upright_parse(up, &settings->upright, err) || error_prefix(err, "--up")) &&
           crop_parse(options.crop, &settings->crop, err);
}

/* Setting `stop` ends this thread too. */
static void *watch_for_interrupt(void *stop)
{
    while (!atomic_load((atomic_bool *)stop) && !interrupt_is_pending())
        usleep(INTERRUPT_POLL_MICROSECONDS);
    atomic_store((atomic_bool *)stop, true);
    return NULL;
}

/* Ctrl-C must not leave a half-written file beside the output. */
static bool convert_until_interrupted(const struct arguments *args,
                                      struct convert_settings settings,
                                      struct convert_result *result, struct error *err)
{
    atomic_bool stop = false;
    pthread_t watcher;
    settings.cancelled = &stop;
    interrupt_defer();
    if (pthread_create(&watcher, NULL, watch_for_interrupt, &stop) != 0)
        return error_set(err, ERR_MEMORY, "cannot start a thread");
    bool ok = convert(args->operands[0], args->operands[1], &settings, result, err);
    atomic_store(&stop, true);
    pthread_join(watcher, NULL);
    return ok;
}

static void print_result_json(const char *path, const struct convert_result *r)
{
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "output", path);
    cJSON_AddStringToObject(json, "format", cloud_format_name(r->output_format));
    cJSON_AddStringToObject(json, "input_format", cloud_format_name(r->input_format));
    cJSON_AddNumberToObject(json, "bytes", (double)r->output_bytes);
    cJSON_AddNumberToObject(json, "gaussians", (double)r->count);
    cJSON_AddNumberToObject(json, "non_finite_gaussians", (double)r->dropped);
    cJSON_AddNumberToObject(json, "cropped_gaussians", (double)r->cropped);
    cJSON_AddNumberToObject(json, "sh_degree", r->sh_degree);
    json_put(json, "rotation", cJSON_CreateDoubleArray(&r->placement.rotation[0][0], 9));
    print_json(stdout, json);
    cJSON_Delete(json);
}

enum exit_code run_convert(const struct arguments *args)
{
    struct convert_settings settings = {0};
    struct convert_result r;
    struct error err;
    if (!read_settings(args, &settings, &err) ||
        !convert_until_interrupted(args, settings, &r, &err))
        return report_failure(&err);
    if (r.dropped)
        print_line(stderr, "warning: dropped %zu Gaussians that were not finite", r.dropped);
    if (r.warning[0])
        print_line(stderr, "warning: %s", r.warning);
    if (args->given[FLAG_JSON])
        print_result_json(args->operands[1], &r);
    else
        print_line(stdout, "Wrote %zu of %zu Gaussians to %s (%s)", r.count,
                   r.count + r.dropped + r.cropped, args->operands[1],
                   format_bytes((double)r.output_bytes).text);
    return EXIT_DONE;
}
