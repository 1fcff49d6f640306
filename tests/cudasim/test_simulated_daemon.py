"""The whole daemon, its client and ./dev gpu-check on simulated GPUs."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SIMULATED = "tests/cudasim/gtraind-sim"
DEV = Path(__file__).parents[2] / "dev"
LAUNCHES_BEFORE_THE_FAULT = 100  # Past the start of a job, and within its first 20 steps.


@pytest.fixture(autouse=True)
def simulator(build, home, monkeypatch):
    if not (build / SIMULATED).exists():
        pytest.skip("this build has no simulator")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")


def run(*command, code=0):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == code, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def scene(demo_scene):
    return demo_scene("32x24", views=4)


def reconnect(daemon, starts):
    daemon.wait_for_log(rf"(?s)(is ready.*){{{starts}}}")
    return daemon.connect()


@pytest.mark.parametrize("daemon_flags, options", [(["--sync"], {}), ([], {"sync": True})])
def test_sync_names_the_kernel_and_the_daemon_comes_back_with_its_gpu(
    start_daemon, scene, monkeypatch, daemon_flags, options
):
    monkeypatch.setenv("CUDASIM_FAIL", f"kernel:{LAUNCHES_BEFORE_THE_FAULT}:700")
    daemon = start_daemon(*daemon_flags, program=SIMULATED)
    job = daemon.connect().run(scene, steps=20, **options)
    assert job["state"] == "failed"
    cause = daemon.wait_for_log(r"\w+ failed at step \d+ on cuda:0: illegal memory access")[0]
    assert cause in job["error"]
    job = reconnect(daemon, 2).run(scene, steps=2)
    assert (job["state"], job["devices"]) == ("done", ["cuda:0"])


def test_after_a_fault_the_guilty_job_is_tried_once_in_sync_mode_and_the_others_go_on(
    start_daemon, scene, ctl, monkeypatch
):
    monkeypatch.setenv("CUDASIM_FAIL", f"kernel:{LAUNCHES_BEFORE_THE_FAULT}:700")
    daemon = start_daemon(program=SIMULATED)
    rpc = daemon.connect()
    rpc.call("pause", id=rpc.submit(scene, steps=2))
    guilty = rpc.submit(scene, steps=20)
    shown = ctl("--socket", daemon.socket, "wait", str(guilty), code=1).stderr
    assert shown.count("illegal memory access") == 2 and shown.count("again in sync mode") == 1
    assert re.search(r"job 2 failed: .*\w+ failed at step \d+ on cuda:0", shown)
    rpc = reconnect(daemon, 3)
    if rpc.call("status", id=1)["state"] == "paused":
        rpc.call("resume", id=1)
    assert rpc.call("wait", id=1)["state"] == "done"


def test_train_restarts_its_private_daemon_and_continues(build, scene, folder, monkeypatch):
    (folder / "bin").mkdir()
    shutil.copy(build / "client/ctl/gtrainctl", folder / "bin")
    (folder / "bin/gtraind").write_text(
        f"#!/bin/sh\nmkdir {folder}/once 2>/dev/null && "
        f"export CUDASIM_FAIL=kernel:{LAUNCHES_BEFORE_THE_FAULT}:700\n"
        f'exec {build / SIMULATED} "$@" --listen off\n'
    )
    (folder / "bin/gtraind").chmod(0o755)
    words = ["train", scene, "-o", folder / "out", "--steps=20", "--checkpoint-every=2"]
    assert "continuing from step" in run(folder / "bin/gtrainctl", *words).stderr
    assert json.loads((folder / "out/report.json").read_text())["steps"] == 20


def test_a_job_waits_for_a_gpu_that_another_program_has_filled(
    start_daemon, scene, folder, monkeypatch
):
    (folder / "taken").write_text("0")
    monkeypatch.setenv("CUDASIM_TAKEN", str(folder / "taken"))
    daemon = start_daemon(program=SIMULATED)
    rpc = daemon.connect()
    (folder / "taken").write_text("2048")
    job = rpc.submit(scene, steps=2)
    daemon.wait_for_log("waiting for memory on cuda:0, which another program has filled")
    assert rpc.call("status", id=job)["state"] == "queued"
    (folder / "taken").write_text("0")
    assert rpc.call("wait", id=job)["state"] == "done"


@pytest.mark.parametrize(
    "failure, says",
    [(f"launch:{LAUNCHES_BEFORE_THE_FAULT}:701", "at step"), ("host_alloc:2:2", "out of memory")],
)
def test_after_a_recoverable_error_the_gpu_trains_the_next_job(
    start_daemon, scene, monkeypatch, failure, says
):
    monkeypatch.setenv("CUDASIM_FAIL", failure)
    rpc = start_daemon(program=SIMULATED).connect()
    assert says in rpc.run(scene, steps=20)["error"]
    job = rpc.run(scene, steps=2)
    assert (job["state"], job["devices"]) == ("done", ["cuda:0"])
    (device,) = rpc.call("devices")["devices"]
    assert (device["error"], device["used_bytes"]) == (None, 0)


def test_with_no_driver_auto_takes_the_cpu_and_logs_why(start_daemon, scene, monkeypatch):
    monkeypatch.setenv("CUDASIM_DRIVER", "0")
    daemon = start_daemon(program=SIMULATED)
    assert "no NVIDIA driver" in daemon.wait_for_log(r"using the CPU: .*")[0]
    assert daemon.connect().run(scene, steps=2)["devices"] == ["cpu:0"]


def test_jobs_are_held_for_a_gpu_that_should_work(start_daemon, scene, ctl, monkeypatch):
    monkeypatch.setenv("CUDASIM_DRIVER", "12040")
    daemon = start_daemon(program=SIMULATED)
    daemon.wait_for_log("error: jobs wait for a usable GPU: .*CUDA 12.4")
    job = daemon.connect().submit(scene, steps=2)
    for command in ["list", "devices"]:
        assert "CUDA 12.4" in ctl("--socket", daemon.socket, command).stdout
    daemon.stop()
    monkeypatch.delenv("CUDASIM_DRIVER")
    job = start_daemon(program=SIMULATED).connect().call("wait", id=job)
    assert (job["state"], job["devices"]) == ("done", ["cuda:0"])


def test_the_config_file_names_gpus_too(start_daemon, folder, monkeypatch):
    monkeypatch.setenv("CUDASIM_DEVICES", "2")
    (folder / "gtraind.conf").write_text("devices = cuda:1\nmemory-limit = 64M\n")
    rpc = start_daemon("--config", folder / "gtraind.conf", program=SIMULATED).connect()
    (device,) = rpc.call("devices")["devices"]
    assert (device["name"], device["limit_bytes"]) == ("cuda:1", 64 << 20)


@pytest.fixture
def gpu_check(build, folder, monkeypatch):
    monkeypatch.setenv("GTRAIN_BUILD", str(build))
    monkeypatch.setenv("GTRAIN_GPU_CHECK_OUT", str(folder / "check"))
    return lambda **expected: run(DEV, "gpu-check", "--simulated", **expected)


def test_gpu_check_passes_and_times_each_stage(gpu_check, folder):
    report = gpu_check().stdout
    assert report == (folder / "check/report.txt").read_text()
    assert "ok      kernels match the reference on cuda:0" in report
    assert "ok      demo on cuda:0" in report
    assert report.count("    blend_backward ") == 2


def test_gpu_check_fails_on_a_faulty_gpu_and_on_none(gpu_check, monkeypatch):
    monkeypatch.setenv("CUDASIM_FAIL", "kernel:5:700")
    report = gpu_check(code=1).stdout
    assert "FAILED  kernels" in report and "FAILED  demo on cuda:0" in report

    monkeypatch.setenv("CUDASIM_DRIVER", "0")
    assert "no GPU can be used: no NVIDIA driver is installed" in gpu_check(code=1).stderr
