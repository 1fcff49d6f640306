"""Operators in splat training, on every way of dividing a job."""

import numpy as np
import pytest
from plugin_jobs import finish, gaussians_of, needle_share, report_of, run, submit, train

from support.rpc import log_of

REPLICATE = {"device_count": 2, "parallel": "replicate"}
WAYS = {
    "alone": {},
    "shard": {"device_count": 2},
    "replicate": REPLICATE,
    "double-buffer": REPLICATE | {"double_buffer": True},
}
SMALL = {"max_gaussians": 1500, "sh_degree": 1}
every_way = pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)


@pytest.fixture
def rpc(start_with):
    return start_with("needles", "probe", devices=2).connect()


@pytest.mark.quality
@every_way
def test_the_penalty_removes_needles_and_a_penalty_on_nothing_changes_nothing(rpc, scene, way):
    def gaussians(**options):
        return gaussians_of(rpc, train(rpc, "splat", scene, steps=90, **SMALL, **way, **options))

    plain = gaussians()
    penalised = gaussians(needle_penalty=10, needle_ratio=1.2)
    assert needle_share(penalised, 1.6) < 0.2 * needle_share(plain, 1.6)
    assert gaussians(needle_penalty=10, needle_ratio=1000).tobytes() == plain.tobytes()


@pytest.mark.quality
@pytest.mark.parametrize("way", [*WAYS.values(), {"exposure": True}], ids=[*WAYS, "exposure"])
def test_an_image_loss_steers_the_model(rpc, scene, way):
    faint, strong = (
        train(rpc, "splat", scene, steps=60, holdout=6, invert=weight, **SMALL, **way)
        for weight in (1e-9, 50)
    )
    assert strong["metrics"]["inverted"] < 0.25 * faint["metrics"]["inverted"]
    assert strong["summary"]["psnr"] < faint["summary"]["psnr"] - 2


def test_a_shards_image_loss_sees_the_whole_image(rpc, scene):
    alone, sharded = (
        train(rpc, "splat", scene, steps=1, invert=50, device_count=count, **SMALL)
        for count in (1, 2)
    )
    assert sharded["metrics"]["inverted"] == pytest.approx(alone["metrics"]["inverted"], rel=1e-4)


@every_way
def test_beside_the_other_hooks_a_step_callback_may_change_every_gaussian(rpc, scene, way):
    hooks = {"fade": True, "invert": 1, "needle_penalty": 1}
    job = train(rpc, "splat", scene, steps=12, **hooks, **SMALL, **way)
    gaussians = gaussians_of(rpc, job)
    assert np.all(gaussians["opacity"] == -1) and np.all(gaussians["f_dc_1"] == 0.25)
    assert report_of(rpc, job)["calls"] == (6 if "parallel" in way else 12)


@pytest.mark.parametrize("meet, places", [("devices", ["0", "1"]), ("host", ["-1", "-1"])])
def test_the_ops_of_two_devices_run_at_the_same_time(rpc, scene, meet, places):
    lines = log_of(rpc, train(rpc, "splat", scene, steps=2, meet=meet, device_count=2)["id"])
    assert sorted(line[7:] for line in lines.splitlines() if line[:7] == "met on ") == places


@pytest.mark.parametrize("way", [WAYS["alone"], WAYS["shard"]], ids=["alone", "shard"])
def test_an_error_in_any_hook_fails_only_its_job(start_with, scene, way):
    rpc = start_with("probe", devices=3).connect()
    other = submit(rpc, "splat", scene, steps=10**7, block_ms=20, **SMALL)
    rpc.wait_for_stage(other, "training")
    for hook in "prepare", "open", "loss", "step", "host":
        job = run(rpc, "splat", scene, steps=50, fail_in=hook, **SMALL, **way)
        assert job["state"] == "failed"
        assert job["error"].endswith(f"{'probing' if hook == 'host' else 'probe'}: told to fail")
    assert rpc.call("status", id=other)["state"] == "running"
    assert rpc.call("cancel", id=other)["state"] == "cancelled"
    assert all(device["used_bytes"] == 0 for device in rpc.call("devices")["devices"])


def test_an_operators_state_is_in_the_checkpoint(rpc, scene):
    job = train(rpc, "splat", scene, steps=5, count=True, **SMALL)
    rpc.call("resume", id=job["id"], options={"steps": 8})
    assert finish(rpc, job["id"])["metrics"]["calls"] == 8


@pytest.mark.parametrize("way", [WAYS["alone"], WAYS["shard"]], ids=["alone", "shard"])
def test_the_cuda_penalty_agrees_with_the_cpus_on_simulated_gpus(
    start_with, scene, folder, monkeypatch, way
):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("CUDASIM_DEVICES", "2")
    gpu = start_with("needles-sim", "probe", program="tests/cudasim/gtraind-sim", devices=2)
    cpu = start_with("needles", devices=2, state_dir=folder / "cpu")

    small = {"max_gaussians": 300, "sh_degree": 0, "downscale": 2}
    shaped = train(cpu.connect(), "splat", scene, steps=30, **small)
    (folder / "shaped.ply").write_bytes(cpu.connect().fetch(shaped["id"], "model.ply"))

    def spread(rpc, **options):
        options |= {"steps": 3, "init": str(folder / "shaped.ply"), **small, **way}
        model = gaussians_of(rpc, train(rpc, "splat", scene, strategy="classic", **options))
        axes = np.sort([model[f"scale_{i}"] for i in range(3)], axis=0)
        return np.mean(axes[2] - axes[1])

    penalty = {"needle_penalty": 100, "needle_ratio": 1}
    wanted, without = spread(cpu.connect(), **penalty), spread(cpu.connect())
    assert abs(spread(gpu.connect(), **penalty) - wanted) < 0.05 * (without - wanted)
    refused = run(gpu.connect(), "splat", scene, count=True)
    assert "'probe' has no code for GPUs" in refused["error"]
