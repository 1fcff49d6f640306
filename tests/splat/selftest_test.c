/* The self-test itself: it catches planted faults, reports a failing device, and times a step. */
#include <string.h>

#include "tests/splat/judge.h"

static const struct kernels *best_kernels(void)
{
    const struct kernels *variants[MAX_CPU_VARIANTS];
    kernels_cpu_variants(variants);
    return variants[0];
}

/* Defines a kernel that runs the true one on arguments `a` with a small mistake. */
#define FAULTY(name, entry, type, mistake)                                                         \
    static bool name(struct stream *stream, const void *args, struct error *err)                   \
    {                                                                                              \
        struct type a = *(const struct type *)args;                                                \
        mistake;                                                                                   \
        return best_kernels()->entry(stream, &a, err);                                             \
    }

FAULTY(shifted_centre, project, project_args, a.camera.cx += 0.01f)
FAULTY(wider_dilation, project, project_args, a.camera.dilation *= 1.01f)
FAULTY(no_near_plane, project, project_args, a.camera.near = 0)
FAULTY(dropped_tail, project, project_args, a.model.count -= a.model.count % 8 == 1)
FAULTY(dim_background, blend, blend_args, a.background[1] *= 0.998f)
FAULTY(early_closing, blend, blend_args, a.min_transmittance = 0.02f)
FAULTY(never_closed, blend, blend_args, a.min_transmittance = 0)
FAULTY(shallow_replay, blend, blend_args, a.min_backward_transmittance = 0.2f)
FAULTY(skipped_fringe, blend, blend_args, a.min_alpha = 0.005f)
FAULTY(no_blend_statistics, blend_backward, blend_args, a.statistics = false)
FAULTY(always_wide, loss, loss_args, a.narrow_window = false)
FAULTY(heavy_ssim, loss, loss_args, a.ssim_weight *= 1.01f)
FAULTY(narrow_box, loss, loss_args, a.target.box = 1)
FAULTY(wrong_matte, loss, loss_args, a.target.background[2] += 0.001f)
FAULTY(moved_camera, update, update_args, a.view.camera.centre[0] += 0.01f)
FAULTY(world_axes, update, update_args, a.optimiser.rates.position_per_scale = 0)
FAULTY(fast_sliding, update, update_args, a.optimiser.rates.position_per_scale *= 1.02f)
FAULTY(fast_rotation, update, update_args, a.optimiser.rates.rotation *= 1.01f)
FAULTY(late_correction, update, update_args, a.optimiser.dense_step++)
FAULTY(no_scale_penalty, update, update_args, a.optimiser.scale_penalty = 0)
FAULTY(loud_noise, update, update_args, a.optimiser.noise *= 1.2f)
FAULTY(stuck_noise, update, update_args, a.optimiser.noise_seed = 1)
FAULTY(fast_exposure, expose_backward, exposure_args, a.rate *= 1.01f)
FAULTY(stale_moments, gather, gather_args, a.zero_fresh = false)
FAULTY(dropped_edit, edit, edit_args, a.count -= a.count > 0)
FAULTY(clamped_padding, clamp, clamp_args, a.count = ROUND_UP(a.count, BLOCK_GAUSSIANS))
FAULTY(unsurveyed_block, survey, survey_args, a.screen.count /= 2)
FAULTY(short_own_span, deal, deal_args, a.own_end -= a.own_end > 0)
FAULTY(lost_arrival, deal, deal_args, a.blended.count--)
FAULTY(uncollected_span, collect, deal_args, a.span_count--)
FAULTY(long_sum, accumulate, accumulate_args, a.count += BLOCK_GAUSSIANS)

static bool failing_kernel(struct stream *stream, const void *args, struct error *err)
{
    (void)stream, (void)args;
    return error_set(err, ERR_DEVICE, "planted");
}

static struct selftest_verdict run_named(const struct selftest_subject *subject, const char *name)
{
    for (size_t check = 0; check < selftest_count(); check++)
        if (strcmp(selftest_name(check), name) == 0)
            return selftest_run(subject, check);
    return (struct selftest_verdict){.passed = true, .message = "there is no such check"};
}

#define FAULT(entry, function, check)                                                              \
    {                                                                                              \
        offsetof(struct kernels, entry), #function, function, check                                \
    }

TEST(small_mistakes_fail_their_checks)
{
    static const struct {
        size_t entry;
        const char *name;
        kernel *function;
        const char *check;
    } faults[] = {
        FAULT(project, shifted_centre, "scene_33x17"),
        FAULT(project, wider_dilation, "scene_33x17"),
        FAULT(project, no_near_plane, "behind_the_camera"),
        FAULT(project, dropped_tail, "counts_around_tails"),
        FAULT(blend, dim_background, "scene_67x45"),
        FAULT(blend, early_closing, "opaque_stacks"),
        FAULT(blend, never_closed, "pixels_closed_early"),
        FAULT(blend, shallow_replay, "pixels_closed_early"),
        FAULT(blend, skipped_fringe, "scene_67x45"),
        FAULT(blend_backward, no_blend_statistics, "scene_33x17"),
        FAULT(loss, always_wide, "loss_33x17"),
        FAULT(loss, heavy_ssim, "loss_33x17"),
        FAULT(loss, narrow_box, "targets_with_alpha_strides_and_boxes"),
        FAULT(loss, wrong_matte, "targets_with_alpha_strides_and_boxes"),
        FAULT(update, moved_camera, "scene_33x17"),
        FAULT(update, world_axes, "lean_harmonics"),
        FAULT(update, fast_sliding, "lean_harmonics"),
        FAULT(update, fast_rotation, "scene_33x17"),
        FAULT(update, late_correction, "scene_33x17"),
        FAULT(update, no_scale_penalty, "off_centre_camera"),
        FAULT(update, loud_noise, "noise"),
        FAULT(update, stuck_noise, "noise"),
        FAULT(expose_backward, fast_exposure, "exposure_67x45"),
        FAULT(gather, stale_moments, "gather"),
        FAULT(edit, dropped_edit, "edit_and_clamp"),
        FAULT(clamp, clamped_padding, "edit_and_clamp"),
        FAULT(survey, unsurveyed_block, "dealing_to_spans"),
        FAULT(deal, short_own_span, "dealing_to_spans"),
        FAULT(deal, lost_arrival, "dealing_to_spans"),
        FAULT(collect, uncollected_span, "dealing_to_spans"),
        FAULT(accumulate, long_sum, "accumulate"),
    };
    struct kernels table;
    struct judge judge;
    bool ok = judge_open(t, &judge, &table, 1);
    for (size_t i = 0; ok && i < COUNT_OF(faults); i++) {
        table = *best_kernels();
        memcpy((char *)&table + faults[i].entry, &faults[i].function, sizeof faults[i].function);
        struct selftest_verdict verdict = run_named(&judge.subject, faults[i].check);
        CHECK_THAT(t, !verdict.passed, "%s went unnoticed: %s", faults[i].name, verdict.message);
    }
    judge_close(&judge);
}

TEST(a_kernel_that_fails_is_named_and_leaks_nothing)
{
    struct kernels table = *best_kernels();
    table.bin = failing_kernel;
    struct judge judge;
    if (judge_open(t, &judge, &table, 1)) {
        struct selftest_verdict verdict = run_named(&judge.subject, "one_workspace_across_sizes");
        CHECK(t, !verdict.passed);
        CHECK_THAT(t, strstr(verdict.message, "bin") && strstr(verdict.message, "planted"), "%s",
                   verdict.message);
        struct selftest_times times;
        struct error err;
        CHECK(t, !selftest_time(&judge.subject, &(struct selftest_load){100, 8, 8, 0, 1}, &times,
                                &err) &&
                     err.code == ERR_DEVICE);
        CHECK(t, device_memory(judge.subject.device).used_bytes == 0);
    }
    judge_close(&judge);
}

TEST(every_check_reports_a_device_with_no_room)
{
    struct device_settings settings = {.names = "cpu:0", .memory_limit = 1024, .cpu_threads = 1};
    struct judge judge;
    bool ok = judge_open_with(t, &judge, best_kernels(), &settings);
    for (size_t check = 0; ok && check < selftest_count(); check++) {
        struct selftest_verdict verdict = selftest_run(&judge.subject, check);
        CHECK_THAT(t, !verdict.passed && strstr(verdict.message, "memory"), "%s: %s",
                   selftest_name(check), verdict.message);
    }
    judge_close(&judge);
}

TEST(timing_covers_every_stage)
{
    const struct selftest_load load = {1000, 67, 45, 3, 2};
    struct judge judge;
    struct selftest_times times;
    struct error err;
    double reference_seconds = 0;
    if (judge_open(t, &judge, best_kernels(), 2)) {
        bool ok = selftest_time(&judge.subject, &load, &times, &err) &&
                  selftest_time_reference(&load, 1, &reference_seconds, &err);
        CHECK_THAT(t, ok, "%s", err.text);
        for (int s = 0; ok && s < SELFTEST_STAGES; s++)
            CHECK_THAT(t, times.stages[s].seconds > 0, "%s has no time", times.stages[s].name);
        CHECK(t, ok && reference_seconds > 0 && times.peak_bytes > sizeof(float) * 59 * 3 * 1000);
    }
    judge_close(&judge);
}
