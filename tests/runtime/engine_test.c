#include <string.h>

#include "tests/runtime/engine_rig.h"
#include "tests/runtime/latch.h"
#include "tests/support/harness.h"

/* One op that does each thing that is set, in this order. */
struct script {
    const char *name;
    int place;
    enum stream_role stream;
    struct variable *reads, *writes;
    struct latch *arrives, *waits_for;
    lagging_work *launches;
    void *launch_argument;
    bool fails;
};

static bool run_script(struct stream *stream, const void *arguments, struct error *err)
{
    const struct script *script = arguments;
    if (script->arrives)
        latch_arrive(script->arrives);
    if (script->waits_for && !latch_wait(script->waits_for))
        return error_set(err, ERR_DEVICE, "nobody came");
    if (script->launches)
        lagging_launch(stream, script->launches, script->launch_argument);
    return !script->fails || error_set(err, ERR_INPUT, "bad photograph");
}

static bool push_to(struct engine_rig *rig, struct scope *scope, struct script script)
{
    struct op op = {
        .name = script.name ? script.name : "script",
        .device = rig->list.devices[script.place],
        .stream = script.stream,
        .run = run_script,
        .arguments = &script,
        .argument_bytes = sizeof script,
        .reads = {script.reads},
        .writes = {script.writes},
    };
    return scope_push(scope, &op, &rig->err);
}

#define PUSH(...) CHECK(t, push_to(&rig, rig.scope, (struct script){__VA_ARGS__}))
#define COUNTS(counter) .launches = add_one, .launch_argument = (counter)

static void add_one(void *counter) { ++*(atomic_int *)counter; }

static void set_fault(void *lag) { ((struct lag *)lag)->faulted = true; }

TEST(readers_overlap_on_every_device_and_in_the_host_pool)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    struct latch all = {.remaining = PLACES + 1};
    for (int i = 0; i < PLACES + 1; i++)
        PUSH(.place = MIN(i, HOST), .reads = rig.variables[0], .arrives = &all, .waits_for = &all);
    CHECK_THAT(t, scope_wait(rig.scope, &rig.err), "%s", rig.err.text);
    engine_rig_close(&rig);
}

TEST(a_wait_for_a_variable_covers_its_readers_and_no_other_op)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    struct latch release = {.remaining = 1};
    atomic_int done = 0, later = 0;
    PUSH(.place = CPU_1, .writes = rig.variables[1], .waits_for = &release);
    PUSH(.place = LAGGING_0, .writes = rig.variables[0], COUNTS(&done));
    PUSH(.place = LAGGING_1, .reads = rig.variables[0], COUNTS(&done));
    PUSH(.place = LAGGING_1, .reads = rig.variables[0], .writes = rig.variables[2], COUNTS(&done));
    PUSH(.place = LAGGING_1, .writes = rig.variables[2], COUNTS(&later));
    CHECK(t, scope_wait_variable(rig.scope, rig.variables[0], &rig.err));
    CHECK(t, done == 3 && later == 0);
    latch_arrive(&release);
    CHECK(t, scope_wait(rig.scope, &rig.err) && later == 1);
    engine_rig_close(&rig);
}

TEST(a_dependency_between_streams_is_an_event_and_holds_up_no_thread)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    struct latch issued = {.remaining = 1};
    atomic_int done = 0;
    struct variable *image = rig.variables[0];
    PUSH(.place = LAGGING_0, .stream = STREAM_COPY, .writes = image, COUNTS(&done));
    PUSH(.place = LAGGING_0, .writes = image, COUNTS(&done));
    PUSH(.place = LAGGING_0, .writes = image, COUNTS(&done));
    PUSH(.place = LAGGING_1, .reads = image, .arrives = &issued);
    CHECK(t, latch_wait(&issued));
    CHECK(t, done == 0 && rig.lag.follow_calls == 2 && rig.lag.synchronize_calls == 0);
    lagging_drain(device_stream(rig.list.devices[LAGGING_1], STREAM_COMPUTE));
    CHECK(t, done == 3);
    engine_rig_close(&rig);
}

TEST(an_error_names_its_op_and_stops_only_its_scope)
{
    struct engine_rig rig;
    struct scope *other;
    engine_rig_open(&rig);
    REQUIRE(t, scope_open(rig.engine, &other, &rig.err));
    struct latch pushed = {.remaining = 1};
    atomic_int skipped = 0, issued = 0, others = 0;
    PUSH(.place = LAGGING_0, .writes = rig.variables[0], COUNTS(&issued));
    PUSH(.name = "decode", .place = LAGGING_0, .writes = rig.variables[0], .waits_for = &pushed,
         COUNTS(&issued), .fails = true);
    for (int place = 0; place < PLACES; place++) {
        PUSH(.place = place, .reads = rig.variables[0], COUNTS(&skipped));
        CHECK(t, push_to(&rig, other, (struct script){.place = place, COUNTS(&others)}));
    }
    latch_arrive(&pushed);

    CHECK(t, !scope_wait_variable(rig.scope, rig.variables[0], &rig.err));
    CHECK(t, rig.err.code == ERR_INPUT && strcmp(rig.err.text, "decode: bad photograph") == 0);
    CHECK(t, issued == 2 && skipped == 0);
    scope_cancel(rig.scope);
    CHECK(t, !push_to(&rig, rig.scope, (struct script){0}) && rig.err.code == ERR_INPUT);
    CHECK(t, scope_wait(other, &rig.err) && others == PLACES);
    scope_close(other);
    engine_rig_close(&rig);
}

TEST(a_cancelled_scope_ends_while_another_job_holds_the_device)
{
    struct engine_rig rig;
    struct scope *other;
    engine_rig_open(&rig);
    REQUIRE(t, scope_open(rig.engine, &other, &rig.err));
    struct latch began = {.remaining = 1}, release = {.remaining = 1};
    atomic_int skipped = 0;
    CHECK(t, push_to(&rig, other, (struct script){.arrives = &began, .waits_for = &release}));
    CHECK(t, latch_wait(&began));
    for (int i = 0; i < 20000; i++)
        PUSH(.writes = rig.variables[i % 2], COUNTS(&skipped));
    scope_cancel(rig.scope);
    CHECK(t, !scope_wait(rig.scope, &rig.err) && rig.err.code == ERR_CANCELLED && skipped == 0);
    latch_arrive(&release);
    CHECK(t, scope_wait(other, &rig.err));
    scope_close(other);
    engine_rig_close(&rig);
}

TEST(closing_a_scope_waits_for_the_op_that_began_and_for_its_stream)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    struct latch began = {.remaining = 2};
    atomic_int done = 0;
    PUSH(.place = LAGGING_0, .arrives = &began, .waits_for = &began, COUNTS(&done));
    CHECK(t, latch_meet(&began));
    engine_rig_close(&rig);
    CHECK(t, done == 1);
}

TEST(sync_mode_names_the_op_whose_kernel_failed)
{
    for (int sync = 0; sync <= 1; sync++) {
        struct engine_rig rig;
        engine_rig_open(&rig);
        if (sync)
            scope_set_sync(rig.scope);
        struct latch pushed = {.remaining = 1};
        PUSH(.name = "project", .place = LAGGING_0, .waits_for = &pushed);
        PUSH(.name = "blend", .place = LAGGING_0, .launches = set_fault,
             .launch_argument = &rig.lag);
        PUSH(.name = "loss", .place = LAGGING_0);
        latch_arrive(&pushed);
        CHECK(t, !scope_wait(rig.scope, &rig.err) && rig.err.code == ERR_DEVICE);
        CHECK(t, strcmp(rig.err.text, sync ? "blend: illegal address" : "illegal address") == 0);
        engine_rig_close(&rig);
    }
}

TEST(timings_are_kept_by_name_in_order_of_first_use)
{
    struct engine_rig rig;
    engine_rig_open(&rig);
    char same_text[] = "sort";
    PUSH(.name = "sort");
    PUSH(.name = "blend", .place = HOST);
    PUSH(.name = same_text, .place = CPU_1);
    CHECK(t, scope_wait(rig.scope, &rig.err));
    struct op_timing timings[3];
    CHECK(t, scope_timings(rig.scope, timings, 1) == 1);
    REQUIRE(t, scope_timings(rig.scope, timings, 3) == 2);
    CHECK(t, strcmp(timings[0].name, "sort") == 0 && timings[0].runs == 2);
    CHECK(t, strcmp(timings[1].name, "blend") == 0 && timings[1].runs == 1);
    engine_rig_close(&rig);
}
