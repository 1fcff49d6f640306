/* An engine over two CPU devices and two lagging ones, with one scope. Opening it cannot fail. */
#pragma once

#include <stdlib.h>

#include "runtime/engine.h"
#include "tests/runtime/lagging_device.h"

enum { CPU_0, CPU_1, LAGGING_0, LAGGING_1, HOST, PLACES };
enum { RIG_VARIABLES = 12 };

struct engine_rig {
    struct lag lag;
    struct device_list list; /* By place; the host's entry is NULL. */
    struct engine *engine;
    struct scope *scope;
    struct variable *variables[RIG_VARIABLES];
    struct error err;
};

static inline void engine_rig_open(struct engine_rig *rig)
{
    *rig = (struct engine_rig){0};
    struct device_settings settings = {.names = "cpu:0,cpu:1", .cpu_threads = 2};
    bool ok = device_list_open(&rig->list, &settings, &rig->err);
    while (ok && rig->list.count < HOST)
        ok = lagging_device_add(&rig->list, &rig->lag, 1 << 20, ALLOCATOR_GROW, &rig->err);
    ok = ok && engine_open(&rig->list, &rig->engine, &rig->err) &&
         scope_open(rig->engine, &rig->scope, &rig->err);
    for (size_t i = 0; ok && i < RIG_VARIABLES; i++)
        ok = scope_add_variable(rig->scope, &rig->variables[i], &rig->err);
    if (!ok)
        abort();
}

static inline void engine_rig_close(struct engine_rig *rig)
{
    scope_close(rig->scope);
    engine_close(rig->engine);
    device_list_close(&rig->list);
}
