/* Prints what the engine takes for an op that does nothing, from its push to its end, in
 * microseconds of wall time and of all threads' processor time. */
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "runtime/engine.h"

enum { DEVICES = 4, OPS = 200000, OPS_A_STEP = 64, RUNS = 5 };

struct shape {
    const char *label;
    size_t chains;
    bool on_host;
};

struct cost {
    double wall, processor;
};

static bool run_nothing(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream, (void)arguments, (void)err;
    return true;
}

static double processor_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Each op reads one variable and writes another, and no more than two steps' worth are pending. */
static bool push_all(struct scope *scope, const struct device_list *list, struct shape shape,
                     struct error *err)
{
    struct variable *variables[DEVICES + 1];
    const char arguments[128] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(variables); i++)
        ok = scope_add_variable(scope, &variables[i], err);
    for (size_t i = 0; ok && i < OPS; i++) {
        size_t chain = i % shape.chains;
        struct op op = {.name = "nothing",
                        .device = shape.on_host ? NULL : list->devices[chain],
                        .may_block = shape.on_host,
                        .run = run_nothing,
                        .arguments = arguments,
                        .argument_bytes = sizeof arguments,
                        .reads = {variables[DEVICES]},
                        .writes = {variables[chain]}};
        ok = scope_push(scope, &op, err) &&
             (i % OPS_A_STEP != 0 || scope_wait_for_room(scope, OPS_A_STEP, err));
    }
    return ok && scope_wait(scope, err);
}

static int by_wall(const void *a, const void *b)
{
    double first = ((const struct cost *)a)->wall, second = ((const struct cost *)b)->wall;
    return (first > second) - (first < second);
}

static bool measure(struct engine *engine, const struct device_list *list, struct shape shape,
                    struct error *err)
{
    struct cost costs[RUNS];
    for (int run = 0; run < RUNS; run++) {
        struct scope *scope = NULL;
        struct cost start = {clock_seconds(), processor_seconds()};
        bool ok = scope_open(engine, &scope, err) && push_all(scope, list, shape, err);
        costs[run] =
            (struct cost){clock_seconds() - start.wall, processor_seconds() - start.processor};
        scope_close(scope);
        if (!ok)
            return false;
    }
    qsort(costs, RUNS, sizeof *costs, by_wall);
    printf("  %-22s %.2f us an op, and %.2f us of processor time\n", shape.label,
           1e6 * costs[RUNS / 2].wall / OPS, 1e6 * costs[RUNS / 2].processor / OPS);
    return true;
}

int main(void)
{
    static const struct shape shapes[] = {
        {"one device", 1, false}, {"four devices", DEVICES, false}, {"host ops", 1, true}};
    const struct device_settings settings = {.names = "cpu:0,cpu:1,cpu:2,cpu:3"};
    struct device_list list = {0};
    struct engine *engine = NULL;
    struct error err;
    bool ok = device_list_open(&list, &settings, &err) && engine_open(&list, &engine, &err);
    for (size_t i = 0; ok && i < COUNT_OF(shapes); i++)
        ok = measure(engine, &list, shapes[i], &err);
    if (!ok)
        fprintf(stderr, "engine_bench: %s\n", err.text);
    engine_close(engine);
    device_list_close(&list);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
