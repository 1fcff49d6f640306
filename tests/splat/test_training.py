"""Whole jobs on the real daemon, on a tiny demo scene. The margins hold for any sound recipe."""

import os
import re
from dataclasses import replace

import numpy as np
import pytest
from trainers import STEPS

from support.captures import Capture
from support.rpc import wait_until

pytestmark = pytest.mark.numeric

STRATEGIES = ["default", "classic", "mcmc"]
PAST_A_ROUND = 620  # The papers' strategies first change the model after step 600.


def cut_out(_, pixels):
    """Clear above, half clear in a band, and opaque below; the hidden colour is a loud one."""
    rows = np.arange(len(pixels))[:, None, None]
    alpha = np.broadcast_to(np.clip((rows - 12) * 40, 0, 255), (*pixels.shape[:2], 1))
    return np.concatenate([np.where(alpha > 0, pixels, [255, 0, 255]), alpha], axis=2)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.quality
def test_training_improves_held_out_views_and_a_viewer_agrees(trainer, demo, strategy):
    start = trainer.train(demo, strategy=strategy, steps=1).report
    end = trainer.train_and_rescore(demo, strategy=strategy, steps=PAST_A_ROUND).report
    assert end["psnr"] > max(start["psnr"] + 2, 14) and end["ssim"] > start["ssim"] + 0.1
    assert (end["steps"], end["train_views"]) == (PAST_A_ROUND, 6)
    assert end["gaussians"] > start["gaussians"] or strategy == "default"


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_stage_and_a_rebuild_run_together(trainer, demo, strategy):
    """Small enough for the sanitizers, which leave out the tests of quality."""
    capture = replace(demo, points=demo.points[:60]).halved().with_pixels(cut_out)
    options = {"background": "random", "exposure": True, "antialias": True, "max_gaussians": 80}
    report = trainer.train(capture, strategy=strategy, steps=PAST_A_ROUND, **options).report
    assert report["gaussians"] > 0 and report["op_seconds"].keys() >= {"exposure", "rebuild"}


@pytest.mark.quality
def test_the_model_is_in_the_users_coordinates_and_as_good_in_any(trainer, demo):
    plain = trainer.train(demo, sh_degree=3)
    moved = demo.moved([0.8, 0.3, -0.4, 0.2], 50, np.array([900, -3000, 250]))
    result = trainer.train_and_rescore(moved, sh_degree=3)
    assert result.report["psnr"] == pytest.approx(plain.report["psnr"], abs=1)


@pytest.mark.parametrize("mode", ["shard", "replicate"])
def test_two_devices_write_one_whole_model(start_trainer, demo, mode):
    trainer = start_trainer("--devices=cpu:0,cpu:1")
    report = trainer.train_and_rescore(demo, steps=60, device_count=2, parallel=mode).report
    assert (report["steps"], report["devices"]) == (60, ["cpu:0", "cpu:1"])


@pytest.mark.parametrize("strategy", ["default", "classic"])
def test_only_the_default_strategy_takes_shortcuts(trainer, demo_scene, strategy):
    capture = Capture.read_demo(demo_scene("128x96", views=4))
    work = trainer.train(capture, strategy=strategy, steps=8).report["work"]
    if strategy == "default":
        assert 0 < work["replayed_fragments"] < work["fragments"] and work["wide_pixels"] == 0
        assert 0 < work["weighed_fragments"] < work["replayed_fragments"]
        assert work["lean_coefficients"] == work["touched_coefficients"] - work["touched"] > 0
    else:
        assert work["replayed_fragments"] == work["fragments"] > 0
        assert work["wide_pixels"] == work["pixels"] > 0
        assert work["weighed_fragments"] == work["fragments"] and work["lean_coefficients"] == 0


def test_an_off_centre_camera(trainer, demo):
    assert trainer.train_and_rescore(demo.cropped(19, 11)).report["psnr"] > 12


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.quality
def test_the_seed_alone_decides_the_bytes(start_trainer, demo, strategy):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        pytest.skip("needs two cores")
    one = start_trainer(name="one", preexec_fn=lambda: os.sched_setaffinity(0, cores[:1]))
    two = start_trainer(name="two", preexec_fn=lambda: os.sched_setaffinity(0, cores[:2]))
    options = {"strategy": strategy, "background": "random", "exposure": True, "max_gaussians": 500}
    first = one.train(demo, seed=7, steps=PAST_A_ROUND, **options)
    assert two.train(demo, seed=7, steps=PAST_A_ROUND, **options).ply == first.ply
    short = [one.train(demo, seed=seed, steps=20, **options).ply for seed in (7, 8)]
    assert short[0] != short[1]


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("points, limit", [(1000, 1), (1000, 90), (120, 124)])
def test_max_gaussians_holds_also_below_the_number_of_points(
    trainer, demo, strategy, points, limit
):
    capture = replace(demo, points=demo.points[:points]).halved()
    options = {"strategy": strategy, "steps": PAST_A_ROUND, "max_gaussians": limit}
    result = trainer.train(capture, **options)
    assert limit // 2 <= len(result.model) <= limit
    assert trainer.rpc.call("status", id=1)["metrics"]["gaussians"] <= limit


@pytest.mark.parametrize(
    "background, colour",
    [
        ("black", (0, 0, 0)),
        ("white", (1, 1, 1)),
        ("0.2,0.9,0.4", (0.2, 0.9, 0.4)),
        ("random", (0, 0, 0)),
    ],
)
@pytest.mark.quality
def test_clear_parts_of_photographs_show_the_background(trainer, demo, background, colour):
    capture = demo.with_pixels(cut_out)
    result = trainer.train_and_rescore(capture, behind=colour, background=background, steps=400)
    # After a random one, the sky is empty, and so takes any colour.
    behind = (0, 1, 1) if background == "random" else colour
    sky = result.model.render(capture, capture.views[1], behind)[:8]
    assert np.abs(sky - behind).mean() < 0.1


@pytest.mark.quality
def test_an_object_that_fills_little_of_the_picture_is_not_pruned_away(trainer, demo):
    def dot(_, pixels):
        alpha = np.zeros((*pixels.shape[:2], 1), pixels.dtype)
        alpha[22:26, 30:34] = 255
        return np.concatenate([pixels, alpha], axis=2)

    assert trainer.train(demo.with_pixels(dot), steps=400).report["gaussians"] > 20


@pytest.mark.quality
def test_few_views_overfit_little_as_steps_grow(trainer, demo):
    """Six views lose about 0.7 dB, and one seed differs from the next by 0.4."""
    short, long = (
        np.mean([trainer.train(demo, steps=steps, seed=seed).report["psnr"] for seed in range(3)])
        for steps in (150, 1500)
    )
    assert long > short - 1.5


@pytest.mark.quality
def test_a_better_preset_trains_longer(trainer, demo):
    small = replace(demo, views=demo.views[:2]).halved()
    presets = ["draft", "standard", "best"]
    steps = [trainer.train(small, steps=None, preset=name).report["steps"] for name in presets]
    assert steps[0] < steps[1] < steps[2]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_time_limit_ends_a_run_that_its_steps_would_not(trainer, demo, strategy):
    report = trainer.train(demo, strategy=strategy, steps=10**8, time_limit="1s").report
    assert 0 < report["steps"] == report["options"]["steps"] < 10**8


def test_steps_end_a_run_before_a_long_time_limit(trainer, demo):
    timed = trainer.train(demo, steps=50, time_limit="10h")
    assert timed.report["steps"] == 50
    assert timed.report["psnr"] == pytest.approx(
        trainer.train(demo, steps=50).report["psnr"], abs=1
    )


@pytest.mark.parametrize("degree", range(4))
def test_sh_degree_sets_the_bands_that_are_trained_and_written(trainer, demo, degree):
    model = trainer.train_and_rescore(demo, sh_degree=degree).model
    assert model.harmonics.shape[1:] == (3, (degree + 1) ** 2)
    assert (np.abs(model.harmonics).max(axis=0) > 0).all()


def test_antialias_trains_for_a_viewer_with_it_on(trainer, demo):
    capture = demo.halved()
    model = trainer.train_and_rescore(capture, antialias=True, steps=400, max_gaussians=2000).model
    views = capture.views[1:3]
    assert model.psnr(capture, views, antialias=True) > model.psnr(capture, views) + 0.2


@pytest.mark.quality
def test_exposure_evens_out_photographs_of_different_brightness(trainer, demo):
    """Half are darker and half brighter, so the model should come out near the plain look."""
    gains = [0.6, 1.3, 0.6, 1.3, 1.3, 0.6, 1.3, 0.6]
    uneven = demo.with_pixels(lambda i, pixels: pixels * gains[i])
    options = {"steps": 600, "holdout": 0}
    models = [trainer.train(uneven, exposure=on, **options).model for on in (False, True)]
    without, with_it = (model.psnr(demo, demo.views[:3]) for model in models)
    assert with_it > without + 0.5


def test_downscale_trains_and_scores_at_the_smaller_size(trainer, demo):
    result = trainer.train_and_rescore(demo, seen_as=demo.halved(), downscale=2, max_gaussians=600)
    assert result.report["psnr"] > 12


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("points", [0, 1, 3])
def test_a_scene_with_hardly_any_points_still_trains(trainer, demo, strategy, points):
    capture = replace(demo, points=demo.points[:points]).halved()
    options = {"strategy": strategy, "max_gaussians": 500}
    start, end = (trainer.train(capture, steps=steps, **options) for steps in (1, STEPS))
    views = capture.views[1:2]
    assert end.model.psnr(capture, views) > start.model.psnr(capture, views) + 2


def test_one_view_trains_and_no_holdout_gives_no_scores(trainer, demo):
    capture = replace(demo, views=demo.views[:1])
    result = trainer.train(capture, holdout=0)
    assert [result.report[key] for key in ("train_views", "psnr", "ssim")] == [1, None, None]
    assert result.model.psnr(capture, capture.views) > 16


@pytest.mark.parametrize("views, holdout", [(8, 1), (1, 8)])
def test_a_holdout_that_leaves_nothing_to_train_on_is_refused(trainer, demo, views, holdout):
    job = trainer.attempt(replace(demo, views=demo.views[:views]), holdout=holdout)
    assert job["state"] == "failed" and f"--holdout {holdout} leaves none" in job["error"]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_gaussians_that_no_view_sees_are_not_exported(trainer, demo, strategy):
    overhead = np.random.default_rng(1).normal([0, -500, 0], 1, (200, 3))
    capture = replace(demo, points=np.r_[overhead, demo.points[200:]])
    model = trainer.train(capture, strategy=strategy, steps=60, max_gaussians=3000).model
    assert len(model) > 200 and model.positions[:, 1].min() > -400


def test_too_little_memory_fails_the_job_with_the_numbers_and_the_next_runs(start_trainer, demo):
    trainer = start_trainer("--memory-limit", "4M")
    many = np.arange(10000) % len(demo.points)
    crowded = replace(demo, points=demo.points[many], colours=demo.colours[many])
    job = trainer.attempt(crowded, strategy="classic")
    assert job["state"] == "failed"
    assert re.search(r"needs [\d.]+ MiB .* the limit is 4.0 MiB; try --max-gaussians", job["error"])
    assert len(trainer.train(demo, steps=20, max_gaussians=200).model) > 0


def test_a_job_cancelled_mid_run_frees_the_device_for_the_next(trainer, demo):
    job_id = trainer.submit(demo, steps=10**7)
    wait_until(lambda: trainer.rpc.call("status", id=job_id)["step"] > 10)
    trainer.rpc.call("cancel", id=job_id)
    job = trainer.rpc.call("wait", id=job_id)
    assert job["state"] == "cancelled" and 10 < job["step"] < 10**7
    wait_until(lambda: trainer.rpc.call("devices")["devices"][0]["used_bytes"] == 0)
    assert len(trainer.train(demo, steps=20).model) > 0
