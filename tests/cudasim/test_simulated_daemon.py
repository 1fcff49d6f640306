"""The whole daemon, its client and ./dev gpu-check on simulated GPUs."""

import json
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


@pytest.fixture
def ctl(build):
    return lambda *words, **expected: run(build / "client/ctl/gtrainctl", *words, **expected)


@pytest.fixture
def scene(ctl, folder):
    ctl("demo", "--scene-only", "--scene-size=32x24", "--scene-views=4", "-o", folder)
    return folder / "scene"


@pytest.mark.parametrize("daemon_flags, options", [(["--sync"], {}), ([], {"sync": True})])
def test_sync_names_the_kernel_and_later_jobs_hear_why_the_gpu_is_out(
    start_daemon, scene, ctl, monkeypatch, daemon_flags, options
):
    monkeypatch.setenv("CUDASIM_FAIL", f"kernel:{LAUNCHES_BEFORE_THE_FAULT}:700")
    daemon = start_daemon(*daemon_flags, program=SIMULATED)
    rpc = daemon.connect()
    job = rpc.run(scene, steps=20, **options)
    assert job["state"] == "failed"
    cause = daemon.wait_for_log(r"\w+ failed at step \d+ on cuda:0: illegal memory access")[0]
    assert cause in job["error"]

    error = rpc.run(scene, steps=2)["error"]
    assert f"cuda:0 is out of service until gtraind restarts, because {cause}" in error
    assert error in ctl("--socket", daemon.socket, "devices").stdout


def test_after_an_asynchronous_fault_the_other_gpu_takes_the_jobs(start_daemon, scene, monkeypatch):
    monkeypatch.setenv("CUDASIM_DEVICES", "2")
    monkeypatch.setenv("CUDASIM_FAIL", f"kernel:{LAUNCHES_BEFORE_THE_FAULT}:700")
    rpc = start_daemon(program=SIMULATED).connect()
    job = rpc.run(scene, steps=20)
    assert job["devices"] == ["cuda:0"]
    assert "--sync tells which" in job["error"] and "blend" in job["error"]
    job = rpc.run(scene, steps=2)
    assert (job["state"], job["devices"]) == ("done", ["cuda:1"])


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


@pytest.mark.parametrize(
    "driver, reason, warns", [("0", "no NVIDIA driver", False), ("12040", "CUDA 12.4", True)]
)
def test_auto_logs_why_it_took_the_cpu_and_warns_users_only_of_a_gpu_that_should_work(
    start_daemon, scene, ctl, folder, monkeypatch, driver, reason, warns
):
    monkeypatch.setenv("CUDASIM_DRIVER", driver)
    daemon = start_daemon(program=SIMULATED)
    assert reason in daemon.wait_for_log(r"using the CPU: .*")[0]
    result = ctl("--socket", daemon.socket, "train", scene, "-o", folder / "out", "--steps=2")
    assert (reason in result.stderr) == warns
    assert json.loads((folder / "out/report.json").read_text())["devices"] == ["cpu:0"]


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
