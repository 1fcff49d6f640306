"""Several devices as users reach them: through the daemon, the benchmark and ./dev gpu-check."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.settings import LONG

ROOT = Path(__file__).parents[2]
SIMULATED = "tests/cudasim/gtraind-sim"


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def scene(demo_scene):
    return demo_scene("32x24", views=4)


@pytest.fixture
def two_gpus(build, home, monkeypatch):
    if not (build / SIMULATED).exists():
        pytest.skip("this build has no simulator")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("CUDASIM_DEVICES", "2")


def test_a_missing_nccl_fails_only_the_jobs_on_several_gpus(
    two_gpus, start_daemon, scene, monkeypatch
):
    monkeypatch.setenv("GTRAIN_NCCL", "libnccl-missing.so")
    rpc = start_daemon(program=SIMULATED).connect()
    assert "a job on several GPUs needs NCCL" in rpc.run(scene, steps=2, device_count=2)["error"]
    assert rpc.run(scene, steps=2, max_gaussians=200)["state"] == "done"


@pytest.mark.parametrize(
    "failure, says", [("nccl_error:5:1", "NCCL failed on cuda:"), ("nccl_stall:5:1", "stalled")]
)
def test_after_a_collective_fails_the_gpus_serve_the_next_job(
    two_gpus, start_daemon, scene, monkeypatch, failure, says
):
    monkeypatch.setenv("CUDASIM_FAIL", failure)
    monkeypatch.setenv("GTRAIN_COLLECTIVE_TIMEOUT", "10")  # The next job must keep within it.
    rpc = start_daemon(program=SIMULATED).connect()
    options = {"steps": 2, "device_count": 2, "max_gaussians": 200}
    assert says in rpc.run(scene, **options)["error"]
    job = rpc.run(scene, **options)
    assert (job["state"], job["devices"]) == ("done", ["cuda:0", "cuda:1"])
    assert [device["used_bytes"] for device in rpc.call("devices")["devices"]] == [0, 0]


def test_a_cancel_ends_a_job_that_is_in_a_collective(start_daemon, scene, monkeypatch):
    monkeypatch.setenv("GTRAIN_LINK_SPEED", "0.001")  # Its first transfer would take days.
    rpc = start_daemon("--devices=cpu:0,cpu:1", program="daemon/gtraind").connect()
    job = rpc.submit(scene, steps=100, device_count=2, parallel="replicate", double_buffer=True)
    rpc.wait_for_stage(job, "training")
    rpc.call("cancel", id=job)
    assert rpc.call("wait", id=job)["state"] == "cancelled"
    assert rpc.run(scene, steps=2)["state"] == "done"


@pytest.mark.quality
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two cores")
def test_the_benchmark_prints_every_figure(scene):
    said = output_of(sys.executable, ROOT / "tests/bench/scaling.py", scene, "--steps=10")
    assert len(re.findall(r"speed-up \d", said)) == 5 and said.count("which hides") == 4


@pytest.mark.skipif(not LONG, reason="slow")
def test_gpu_check_tries_nccl_and_every_mode(two_gpus, build, folder, monkeypatch):
    monkeypatch.setenv("GTRAIN_BUILD", str(build))
    monkeypatch.setenv("GTRAIN_GPU_CHECK_OUT", str(folder / "check"))
    said = output_of(ROOT / "dev", "gpu-check", "--simulated")
    for line in "NCCL, 2 ranks", "shard on 2", "replicate on 2", "double-buffer on 2":
        assert f"ok      {line}" in said
    assert json.loads((folder / "check/demo-shard/report.json").read_text())["ranks"] == 2
