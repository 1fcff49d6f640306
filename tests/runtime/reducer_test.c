/* The rules of double buffering. Step k's gradient is k on each device, so that a sum names it. */
#include "runtime/reducer.h"
#include "tests/runtime/latch.h"
#include "tests/runtime/party.h"

enum { DEVICES = 2, VALUES = 100, MOST_UPDATES = 16 };

struct rig {
    struct party *party;
    struct reducer reducer;
    struct variable *logs[DEVICES];
    float applied[DEVICES][MOST_UPDATES];
    size_t applied_count[DEVICES];
    struct latch *before_packing; /* Optional. */
};

struct moving {
    float *device, *host;
    float value;
    struct latch *latch;
};

static bool run_pack(struct stream *stream, const void *arguments, struct error *err)
{
    const struct moving *m = arguments;
    float values[VALUES];
    for (size_t i = 0; i < VALUES; i++)
        values[i] = m->value;
    return (!m->latch || latch_wait(m->latch)) &&
           stream_upload(stream, m->device, values, sizeof values, err);
}

static bool run_apply(struct stream *stream, const void *arguments, struct error *err)
{
    const struct moving *m = arguments;
    return stream_download(stream, m->host, m->device + VALUES - 1, sizeof *m->host, err);
}

static bool run_arrive(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream, (void)err;
    latch_arrive(((const struct moving *)arguments)->latch);
    return true;
}

static bool push(struct rig *r, size_t device, struct op op, struct moving m)
{
    op.name = "test";
    op.device = r->party->station.devices.devices[device];
    op.arguments = &m;
    op.argument_bytes = sizeof m;
    return scope_push(r->party->station.devices.scope, &op, &r->party->err);
}

static bool on_apply(void *context, size_t device, struct flat_gradients sum, struct error *err)
{
    (void)err;
    struct rig *r = context;
    return push(r, device,
                (struct op){.run = run_apply, .reads = {sum.variable}, .writes = {r->logs[device]}},
                (struct moving){.device = sum.values,
                                .host = &r->applied[device][r->applied_count[device]++]});
}

static void rig_open(struct rig *r, bool double_buffer)
{
    *r = (struct rig){.party = party_open(DEVICES, 0)};
    struct job_devices *d = &r->party->station.devices;
    struct reducer_settings settings = {r->party->communicator,
                                        d->scope,
                                        {d->devices[0], d->devices[1]},
                                        {d->accounts[0], d->accounts[1]},
                                        d->count,
                                        double_buffer,
                                        on_apply,
                                        r};
    if (!reducer_open(&r->reducer, &settings, &r->party->err) ||
        !scope_add_variable(d->scope, &r->logs[0], &r->party->err) ||
        !scope_add_variable(d->scope, &r->logs[1], &r->party->err))
        abort();
}

static bool step(struct rig *r, uint64_t generation, float number)
{
    bool ok = reducer_begin(&r->reducer, generation, VALUES, &r->party->err);
    for (size_t i = 0; ok && i < DEVICES; i++) {
        struct flat_gradients buffer = reducer_buffer(&r->reducer, i);
        ok = push(
            r, i, (struct op){.run = run_pack, .writes = {buffer.variable}},
            (struct moving){.device = buffer.values, .value = number, .latch = r->before_packing});
    }
    return ok && reducer_submit(&r->reducer, &r->party->err);
}

/* The steps whose gradients have been applied, as digits. */
static void expect_applied(struct test *t, struct rig *r, const char *steps)
{
    CHECK_THAT(t, scope_wait(r->party->station.devices.scope, &r->party->err), "%s",
               r->party->err.text);
    for (size_t device = 0; device < DEVICES; device++) {
        char seen[MOST_UPDATES + 1] = "";
        for (size_t i = 0; i < r->applied_count[device]; i++) {
            float number = r->applied[device][i] / DEVICES;
            seen[i] = number >= 0 && number <= 9 ? (char)('0' + (int)number) : '?';
        }
        CHECK_THAT(t, strcmp(seen, steps) == 0, "applied '%s', not '%s'", seen, steps);
    }
}

static void rig_close(struct test *t, struct rig *r)
{
    station_stop(&r->party->station);
    reducer_close(&r->reducer);
    party_close(t, r->party);
}

TEST(with_one_buffer_each_step_applies_its_own_sum)
{
    struct rig r;
    rig_open(&r, false);
    CHECK(t, step(&r, 0, 1) && step(&r, 0, 2) && step(&r, 1, 3));
    expect_applied(t, &r, "123");
    CHECK(t, reducer_flush(&r.reducer, 1, &r.party->err));
    expect_applied(t, &r, "123");
    rig_close(t, &r);
}

TEST(the_first_step_applies_nothing_and_the_last_gradients_are_applied_at_the_end)
{
    struct rig r;
    rig_open(&r, true);
    CHECK(t, step(&r, 0, 1));
    expect_applied(t, &r, "");
    CHECK(t, step(&r, 0, 2) && step(&r, 0, 3));
    expect_applied(t, &r, "12");
    CHECK(t, reducer_flush(&r.reducer, 0, &r.party->err) &&
                 reducer_flush(&r.reducer, 0, &r.party->err));
    expect_applied(t, &r, "123");
    rig_close(t, &r);
}

TEST(gradients_from_before_the_model_changed_are_never_applied)
{
    struct rig r;
    rig_open(&r, true);
    CHECK(t,
          step(&r, 0, 1) && step(&r, 0, 2) && step(&r, 1, 3) && step(&r, 1, 4) && step(&r, 2, 5));
    CHECK(t, reducer_flush(&r.reducer, 3, &r.party->err));
    expect_applied(t, &r, "13");
    rig_close(t, &r);
}

/* Packing waits for an op that was pushed behind the sum, on the sum's stream. A sum that did not
 * wait for packing would run first, and add up step 1's buffer again. */
TEST(a_sum_never_starts_before_packing_has_finished)
{
    struct rig r;
    rig_open(&r, true);
    CHECK(t, step(&r, 0, 1) && step(&r, 0, 2));
    expect_applied(t, &r, "1");
    struct latch overtaken = {.remaining = DEVICES};
    r.before_packing = &overtaken;
    CHECK(t, step(&r, 0, 3));
    for (size_t i = 0; i < DEVICES; i++)
        CHECK(t, push(&r, i, (struct op){.run = run_arrive, .stream = STREAM_COLLECTIVE},
                      (struct moving){.latch = &overtaken}));
    CHECK(t, reducer_flush(&r.reducer, 0, &r.party->err));
    expect_applied(t, &r, "123");
    rig_close(t, &r);
}

static bool run_hold(struct stream *stream, const void *arguments, struct error *err)
{
    (void)stream;
    return latch_wait(((const struct moving *)arguments)->latch) ||
           error_set(err, ERR_DEVICE, "the next step waited for the sum");
}

TEST(the_next_step_computes_while_the_sum_is_held_up)
{
    struct rig r;
    rig_open(&r, true);
    struct latch computed = {.remaining = DEVICES};
    CHECK(t, step(&r, 0, 1) && step(&r, 0, 2));
    expect_applied(t, &r, "1");
    CHECK(t, push(&r, 0, (struct op){.run = run_hold, .stream = STREAM_COLLECTIVE},
                  (struct moving){.latch = &computed}));
    CHECK(t, step(&r, 0, 3) && reducer_begin(&r.reducer, 0, VALUES, &r.party->err));
    for (size_t i = 0; i < DEVICES; i++) { /* It reads the model, as a step does. */
        struct op fourth = {.run = run_arrive,
                            .reads = {r.logs[i]},
                            .writes = {reducer_buffer(&r.reducer, i).variable}};
        CHECK(t, push(&r, i, fourth, (struct moving){.latch = &computed}));
    }
    CHECK(t, reducer_flush(&r.reducer, 0, &r.party->err));
    expect_applied(t, &r, "123");
    rig_close(t, &r);
}

TEST(after_one_device_lacked_the_memory_a_smaller_step_has_a_buffer_on_each)
{
    const size_t mebibyte = 1 << 20;
    struct device_settings devices = station_devices(DEVICES);
    struct station s;
    struct reducer reducer;
    struct block *other;
    struct error err;
    devices.memory_limit = 8 * mebibyte;
    REQUIRE(t, station_open(&s, devices, &err));
    const struct job_devices *d = &s.devices;
    const struct reducer_settings settings = {.scope = d->scope,
                                              .devices = {d->devices[0], d->devices[1]},
                                              .accounts = {d->accounts[0], d->accounts[1]},
                                              .count = DEVICES};
    REQUIRE(t, reducer_open(&reducer, &settings, &err) &&
                   block_alloc(d->accounts[1], NULL, 5 * mebibyte, &other, &err));
    CHECK(t, !reducer_begin(&reducer, 0, mebibyte, &err) && err.code == ERR_MEMORY);
    CHECK(t, reducer_begin(&reducer, 0, VALUES, &err) && reducer_buffer(&reducer, 1).values);
    reducer_close(&reducer);
    block_free(other, NULL);
    station_close(t, &s);
}
