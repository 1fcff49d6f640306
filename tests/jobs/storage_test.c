/* Checkpoint files and the history of metrics, on their own. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/paths.h"
#include "jobs/checkpoint.h"
#include "jobs/history.h"
#include "tests/support/harness.h"

static bool parses(char *data, size_t bytes, struct error *err)
{
    struct checkpoint checkpoint = {0};
    FILE *file = fmemopen(data, MAX(bytes, 1), "rb");
    bool ok = checkpoint_parse(&checkpoint, file, bytes, err);
    fclose(file);
    snapshot_close(&checkpoint.snapshot);
    return ok;
}

TEST(a_checkpoint_comes_back_whole_and_any_flipped_bit_or_other_length_is_damage)
{
    struct checkpoint saved = {.step = 7, .train_seconds = 1.5}, read = {0};
    struct error damage, err;
    const void *text;
    char path[PATH_MAX], data[256] = "";
    REQUIRE(t,
            snapshot_put(&saved.snapshot, "empty", "", 0, &err) &&
                snapshot_put(&saved.snapshot, "text", "hello", 6, &err) &&
                checkpoint_commit(checkpoint_draft(&saved, test_folder(t)), test_folder(t), &err) &&
                path_format(path, &err, "%s/checkpoint", test_folder(t)));
    CHECK(t, checkpoint_read(&read, test_folder(t), &damage, &err) && damage.code == ERR_NONE);
    CHECK(t, read.step == 7 && read.train_seconds == 1.5 && read.snapshot.count == 2);
    CHECK(t, snapshot_get(&read.snapshot, "text", 6, &text, &err) && !strcmp(text, "hello"));
    snapshot_close(&read.snapshot);
    snapshot_close(&saved.snapshot);

    FILE *file = fopen(path, "rb");
    REQUIRE(t, file);
    size_t bytes = fread(data, 1, sizeof data, file);
    fclose(file);
    for (size_t length = 0; length <= bytes + 1; length++)
        CHECK_THAT(t, parses(data, length, &err) == (length == bytes), "%zu bytes", length);
    for (size_t bit = 0; bit < 8 * bytes; bit++) {
        data[bit / 8] ^= (char)(1 << bit % 8);
        CHECK_THAT(t, !parses(data, bytes, &err) && err.code == ERR_INPUT, "bit %zu", bit);
        data[bit / 8] ^= (char)(1 << bit % 8);
    }
}

TEST(a_discarded_draft_leaves_no_file_or_descriptor_and_the_newest_checkpoint_stays)
{
    const char *folder = test_folder(t);
    struct checkpoint kept = {.step = 1}, dropped = {.step = 2}, read = {0};
    struct error damage, err;
    char path[PATH_MAX];
    REQUIRE(t, checkpoint_commit(checkpoint_draft(&kept, folder), folder, &err) &&
                   path_format(path, &err, "%s/checkpoint.draft", folder));
    struct checkpoint_draft draft = checkpoint_draft(&dropped, folder);
    REQUIRE(t, draft.cause == 0 && access(path, F_OK) == 0);
    checkpoint_discard(draft, folder);
    CHECK(t, fcntl(draft.fd, F_GETFD) < 0 && access(path, F_OK) != 0);
    CHECK(t, checkpoint_read(&read, folder, &damage, &err) && read.step == 1);
}

TEST(a_history_stays_bounded_and_covers_the_whole_run)
{
    enum { STEPS = 1000000 };
    struct history history = {0};
    for (int64_t step = 1; step <= STEPS; step++)
        history_offer(&history, &(struct job_progress){.step = step, .steps = STEPS},
                      0.1 * (double)step, 10);
    REQUIRE(t, history.count > HISTORY_MAX_SAMPLES / 4 && history.count <= HISTORY_MAX_SAMPLES);
    CHECK(t, history.samples[0].step == 1 && history.samples[history.count - 1].step == STEPS);
    for (size_t i = 1; i < history.count; i++) {
        double gap = history.samples[i].step - history.samples[i - 1].step;
        CHECK_THAT(t, gap > 0 && gap < STEPS / 50.0, "%g steps before sample %zu", gap, i);
    }
    history_rewind(&history, 1);
    CHECK(t, history.count == 1);
    history_clear(&history);
}
