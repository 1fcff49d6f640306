/* A steady step asks the device for no memory. The linker sends every block_alloc through here. */
#include "client/ctl/demo/demo_scene.h"
#include "splat/trainer.h"
#include "tests/splat/judge.h"

enum { STEPS = 240 };

static atomic_size_t allocations;

typedef bool allocator(struct account *, struct stream *, size_t, struct block **, struct error *);
allocator __real_block_alloc, __wrap_block_alloc;

bool __wrap_block_alloc(struct account *account, struct stream *stream, size_t bytes,
                        struct block **out, struct error *err)
{
    allocations++;
    return __real_block_alloc(account, stream, bytes, out, err);
}

static void ignore_log(void *context, enum log_level level, const char *line)
{
    (void)context, (void)level, (void)line;
}

/* Counts the steps that allocate, leaving out those that end in a rebuild of the model. */
static bool count_growing_steps(struct trainer *trainer, int *growing, struct error *err)
{
    while (!schedule_is_over(&trainer->run.schedule)) {
        size_t before = allocations;
        if (!trainer_step(trainer, err) || !scope_wait(trainer->crew.scope, err))
            return false;
        *growing += allocations > before && allocations - before < MODEL_ARRAYS;
        if (allocations - before >= MODEL_ARRAYS && trainer->run.schedule.step > STEPS - 5)
            return error_set(err, ERR_MEMORY, "one of the last steps allocated for a whole model");
    }
    return true;
}

static void check_strategy(struct test *t, enum splat_strategy strategy, int most_growing_steps)
{
    const atomic_bool cancelled = false;
    struct splat_options options;
    struct error err;
    REQUIRE(t, options_from_json(&splat_option_table, NULL, &options, &err));
    options.strategy = strategy;
    options.steps = STEPS;
    options.sh_degree = 1;
    options.exposure = true;
    struct job_host host = {
        .input = test_folder(t), .options = &options, .cancelled = &cancelled, .log = ignore_log};
    struct judge judge;
    REQUIRE(t, judge_open(t, &judge, NULL, 1));
    struct job_devices devices = {.devices = {judge.subject.device}, .count = 1};
    struct trainer trainer = {0};
    int growing = 0;
    allocations = 0;
    bool ok = demo_scene_write(test_folder(t), 40, 30, 4, &err) &&
              scope_open(judge.subject.engine, &devices.scope, &err) &&
              account_open(judge.subject.device, &devices.accounts[0], &err) &&
              trainer_prepare(&trainer, &host, &err) && trainer_open(&trainer, &devices, &err) &&
              count_growing_steps(&trainer, &growing, &err);
    CHECK_THAT(t, ok, "%s", err.text);
    CHECK(t, allocations > MODEL_ARRAYS);
    CHECK_THAT(t, growing <= most_growing_steps, "%d of %d steps allocate", growing, STEPS);
    scope_close(devices.scope);
    trainer_close(&trainer);
    CHECK(t, !ok || account_used_bytes(devices.accounts[0]) == 0);
    account_close(devices.accounts[0]);
    judge_close(&judge);
}

/* Buffers grow by a margin until they fit the fullest view, so a few early steps allocate. */
TEST(with_a_fixed_model_and_size_steps_stop_allocating) { check_strategy(t, STRATEGY_CLASSIC, 5); }

TEST(the_default_recipe_allocates_only_as_the_model_and_image_grow)
{
    check_strategy(t, STRATEGY_DEFAULT, STEPS / 10);
}
