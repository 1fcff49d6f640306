"""One job in the processes of mpirun, on CPU devices."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import run
from support import rpc
from support.ctl import children_of, has_ended

EARLIER_CHECKPOINT = ".gtrain/jobs/*/checkpoint.previous"
OPTIONS = ["--steps=60", "--holdout=4", "--max-gaussians=500", "--exposure"]
DOUBLED = ["--parallel=replicate", "--double-buffer"]


@pytest.fixture(scope="module")
def scene(demo_scene):
    return demo_scene("32x24", views=8)


@pytest.fixture
def mpirun(build, folder, monkeypatch):
    """mpirun(*words) -> Popen. It keeps to shared memory and the loopback interface."""
    program = shutil.which("mpirun.openmpi")
    if not program or not (build / "daemon/runtime/gtrain-mpi.so").exists():
        pytest.skip("this build has no Open MPI")
    if run.sanitizers_of(build):
        pytest.skip("Open MPI leaks, and is not built for the sanitizers")
    monkeypatch.setenv("TMPDIR", str(folder))
    flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1"]
    flags += ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]
    launches = []

    def launch(*words):
        command = [program, *flags, *map(str, words)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        launches.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, **pipes))
        return launches[-1]

    yield launch
    for process in launches:
        process.terminate()
        process.communicate()


def finish(launch, succeeds=True):
    said = launch.communicate(timeout=rpc.DEADLINE_SECONDS)[0]
    assert (launch.returncode == 0) == succeeds, said
    return said


def wait_until(condition):
    rpc.wait_until(condition, 0.01)


def ranks_of(launch):
    """Rank 0 stays gtrainctl, and the other becomes gtraind."""
    by_name = {
        Path(f"/proc/{pid}/comm").read_text().strip(): pid for pid in children_of(launch.pid)
    }
    return by_name["gtrainctl"], by_name["gtraind"]


def model_on_two_devices(ctl, scene, out, options):
    devices = ["--private", "--devices=cpu:0,cpu:1", "--device-count=2"]
    ctl("train", scene, "-o", out, *devices, *options)
    return (out / "model.ply").read_bytes()


def start_slowly(mpirun, command, out):
    """Returns at the second checkpoint, when the job's record has the first. Its link is slow."""
    launch = mpirun("-n", 2, "-x", "GTRAIN_LINK_SPEED=50000", *command)
    wait_until(lambda: list(out.glob(EARLIER_CHECKPOINT)) or launch.poll() is not None)
    assert launch.poll() is None, finish(launch)
    return launch


@pytest.mark.parametrize("victim, mode", [(1, []), (0, DOUBLED)])
def test_killing_a_rank_ends_the_job_and_the_next_launch_finishes_it(
    mpirun, ctl, scene, folder, victim, mode
):
    out, options = folder / "out", [*OPTIONS, *mode, "--checkpoint-every=2"]
    command = [ctl.program, "train", scene, "-o", out, *options]
    launch = start_slowly(mpirun, command, out)
    ranks = ranks_of(launch)
    processes = [*ranks, *children_of(ranks[0])]
    os.kill(ranks[victim], signal.SIGKILL)
    finish(launch, succeeds=False)
    wait_until(lambda: all(map(has_ended, processes)))
    assert not (out / "report.json").exists()

    said = finish(mpirun("-n", 2, *command))
    assert "continuing from step" in said and said.count("model.ply") == 1
    report = json.loads((out / "report.json").read_text())
    assert (report["ranks"], report["steps"]) == (2, 60)
    expected = model_on_two_devices(ctl, scene, folder / "alone", options)
    assert (out / "model.ply").read_bytes() == expected


def test_a_rank_that_stalls_ends_the_job_at_the_timeout(mpirun, ctl, scene, folder, monkeypatch):
    monkeypatch.setenv("GTRAIN_COLLECTIVE_TIMEOUT", "10")  # The ranks' start counts against it too.
    command = [ctl.program, "train", scene, "-o", folder / "out", *OPTIONS, "--checkpoint-every=2"]
    launch = start_slowly(mpirun, command, folder / "out")
    os.kill(ranks_of(launch)[1], signal.SIGSTOP)
    assert "waited 10 s for the other" in finish(launch, succeeds=False)


def test_rank_0_reports_the_cause_that_another_rank_met(mpirun, ctl, scene, folder):
    command = [ctl.program, "train", scene, "-o", folder / "out", *OPTIONS]
    launch = mpirun("-n", 1, *command, ":", "-n", 1, *command, "--devices=cuda:63")
    assert "rank 1: cannot use cuda:63" in finish(launch, succeeds=False)


def test_a_timed_job_follows_one_clock(mpirun, ctl, scene, folder):
    options = ["--time-limit=1s", "--parallel=replicate", "--save-iterations=1"]
    finish(mpirun("-n", 3, ctl.program, "train", scene, "-o", folder / "out", *options))
    assert json.loads((folder / "out/report.json").read_text())["ranks"] == 3


@pytest.mark.parametrize(
    "flags, says",
    [
        (["--devices=cpu:0,cpu:1", "--device-count=2"], "each rank has one device"),
        (["--socket=s"], "GTRAIN_MPI=off"),
    ],
)
def test_flags_that_a_launch_cannot_follow_are_refused(ctl, scene, folder, flags, says):
    slurm = os.environ | {"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "2"}
    command = [ctl.program, "train", scene, "-o", folder / "out", *flags]
    result = subprocess.run(command, env=slurm, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0 and says in result.stderr


def test_ranks_that_are_kept_apart_each_train_alone(ctl, scene, folder):
    slurm = os.environ | {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2", "GTRAIN_MPI": "off"}
    ctl("train", scene, "-o", "out", "--private", "--steps=2", env=slurm)
    assert json.loads((folder / "out/report.json").read_text())["ranks"] == 1
