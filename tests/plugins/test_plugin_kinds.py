"""Kinds of job from plugins: the interface itself, and the perceptron."""

import gzip
import json
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from plugin_jobs import finish, run, submit, train

from support.rpc import log_of, wait_until
from support.settings import LONG

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SMALL = {"width": 24, "batch": 30, "rate": 0.005}
DOUBLED = {"device_count": 2, "double_buffer": True}


def read_model(data):
    (length,) = struct.unpack_from("<Q", data)
    body = data[8 + length :]
    return {
        name: np.frombuffer(body[slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in json.loads(data[8 : 8 + length]).items()
    }


def model_of(rpc, job_id):
    return rpc.fetch(job_id, "model.safetensors")


def accuracy_of(model, pictures):
    def read(name, skipped):
        data = gzip.decompress((pictures / f"t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=skipped)

    values = read("images-idx3", 16).reshape(-1, 784) / 255 - 0.3
    for i in range(len(model) // 2):
        values = (np.maximum(values, 0) if i else values) @ model[f"{i}.weight"].T + model[
            f"{i}.bias"
        ]
    return np.mean(values.argmax(axis=1) == read("labels-idx1", 8))


@pytest.mark.parametrize("program", ["daemon/gtraind", "tests/cudasim/gtraind-sim"])
def test_a_host_op_may_push_reduce_and_wait(start_with, build, monkeypatch, program):
    if not (build / program).exists():
        pytest.skip("this build has no simulator")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("CUDASIM_DEVICES", "3")
    rpc = start_with("probe", devices=3, program=program).connect()
    for devices, total in (1, 20), (3, 120):
        assert train(rpc, "tally", steps=20, device_count=devices)["summary"]["total"] == total


def test_a_misuse_of_the_interface_fails_the_job_with_its_cause(start_with):
    rpc = start_with("probe").connect()
    for misuse, cause in {
        "early": "no devices before 'open'",
        "device": "there is no device 1 among the job's 1",
        "arguments": "an op takes up to 448 bytes",
        "wait": "only a host op may wait",
        "silence": "failed without giving a reason",
        "memory": "out of memory",
        "gradients": "a kind that has 'apply'",
    }.items():
        assert cause in run(rpc, "tally", steps=3, misuse=misuse)["error"]
    assert "needs --steps" in run(rpc, "tally")["error"]
    assert train(rpc, "tally", steps=3)["step"] == 3


def test_ops_from_many_threads_run_or_are_cancelled_exactly_once(start_with):
    daemon = start_with("probe", devices=2)
    rpc = daemon.connect()
    job = submit(rpc, "tally", steps=10**9, flood=True, device_count=2)
    wait_until(lambda: log_of(rpc, job).count("flooded") == 4)
    assert rpc.call("cancel", id=job)["state"] == "cancelled"
    counts = re.search(r"pushed (\d+), ran (\d+), cancelled (\d+)", log_of(rpc, job))
    pushed, ran, cancelled = map(int, counts.groups())
    assert pushed == ran + cancelled == 2000 and cancelled > 0


def test_a_checkpoint_of_another_version_of_the_plugin_is_refused(start_with):
    daemon = start_with("probe")
    job = train(daemon.connect(), "tally", steps=2)["id"]
    daemon.stop()
    rpc = start_with("probe-2").connect()
    rpc.call("resume", id=job, options={"steps": 5})
    assert "has version 1, and this 'tally' reads version 2" in rpc.call("wait", id=job)["error"]
    rpc.call("retry", id=job)
    assert finish(rpc, job)["metrics"]["total"] == 5


@pytest.mark.quality
def test_the_ranks_of_mpirun_train_one_job(build, folder, plugin):
    if not shutil.which("mpirun") or not (build / "daemon/runtime/gtrain-mpi.so").exists():
        pytest.skip("this build has no MPI")
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    command += [build / "client/ctl/gtrainctl", "train", folder, "-o", folder / "out", "--steps=5"]
    command += ["--kind=tally", "--checkpoint-every=2", f"--plugin={plugin('probe')}"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
    assert (folder / "out/total.txt").read_text() == "15"


@pytest.mark.quality
@pytest.mark.parametrize("way", [{}, DOUBLED], ids=["alone", "double-buffer"])
def test_the_perceptron_learns_and_adds_a_layer(start_with, pictures, way):
    rpc = start_with("perceptron", devices=2).connect()
    job = train(rpc, "perceptron", pictures, steps=150, add_layer_at=60, **SMALL, **way)
    model = read_model(model_of(rpc, job["id"]))
    assert [model[f"{i}.weight"].shape for i in range(3)] == [(24, 784), (24, 24), (10, 24)]
    assert 0.01 < np.abs(model["1.weight"] - np.eye(24)).max() < 0.5
    assert job["summary"]["accuracy"] == pytest.approx(accuracy_of(model, pictures), abs=0.005)
    assert job["summary"]["accuracy"] > 0.9 and job["metrics"]["layers"] == 2
    assert list(rpc.call("metrics", id=job["id"])["metrics"]) == ["loss", "accuracy", "layers"]


def test_two_devices_take_the_steps_of_one_and_double_buffering_delays_them(start_with, pictures):
    rpc = start_with("perceptron", devices=2).connect()

    def weights(**way):
        job = train(rpc, "perceptron", pictures, steps=6, add_layer_at=3, **SMALL, **way)
        return read_model(model_of(rpc, job["id"]))["0.weight"]

    def differ(a, b):
        return np.median(np.abs(a - b)) > 1e-6

    alone, doubled = weights(), weights(**DOUBLED)
    assert not differ(alone, weights(device_count=2))
    assert differ(alone, doubled) and not differ(doubled, weights(double_buffer=True))


def kill_and_finish(start_with, daemon, job_id, past_step):
    rpc = daemon.connect()
    wait_until(lambda: (rpc.call("status", id=job_id)["checkpoint_step"] or 0) > past_step)
    daemon.stop(signal.SIGKILL)
    rpc = start_with("perceptron", devices=2).connect()
    rpc.socket.settimeout(600)
    job = finish(rpc, job_id)
    assert past_step < int(re.search(r"from step (\d+)", log_of(rpc, job_id))[1]) < job["steps"]
    return rpc, job


@pytest.mark.quality
def test_after_kill_9_the_perceptron_ends_with_the_same_bytes(start_with, pictures):
    slow_link = os.environ | {"GTRAIN_LINK_SPEED": "1e6"}  # Or the job may end before the kill.
    daemon = start_with("perceptron", devices=2, env=slow_link)
    options = {"steps": 1000, "add_layer_at": 5, **SMALL, **DOUBLED}
    job_id = submit(daemon.connect(), "perceptron", pictures, checkpoint_every=10, **options)
    rpc, _ = kill_and_finish(start_with, daemon, job_id, 5)
    undisturbed = train(rpc, "perceptron", pictures, **options)
    assert model_of(rpc, job_id) == model_of(rpc, undisturbed["id"])


def test_a_paused_perceptron_can_be_fetched_and_goes_on_with_other_devices(start_with, pictures):
    rpc = start_with("perceptron", devices=2).connect()
    job = submit(rpc, "perceptron", pictures, steps=10**9, **SMALL, **DOUBLED)
    wait_until(lambda: rpc.call("status", id=job)["step"] > 3)
    step = rpc.call("pause", id=job)["step"]
    assert rpc.call("fetch", id=job)["step"] == step and len(read_model(model_of(rpc, job))) == 4
    changes = {"steps": step + 100, "device_count": 1, "double_buffer": False}
    rpc.call("resume", id=job, options=changes)
    assert finish(rpc, job)["metrics"]["accuracy"] > 0.9


def test_the_perceptron_reads_unpacked_files_and_names_damaged_ones(start_with, pictures):
    rpc = start_with("perceptron").connect()
    packed = train(rpc, "perceptron", pictures, steps=2, **SMALL)
    images = pictures / "train-images-idx3-ubyte.gz"
    whole = images.read_bytes()
    for data, cause in [
        (whole[:-8] + bytes(4) + whole[-4:], "damaged"),
        (whole[:5000], "cut short"),
        (b"<html>Not found</html>", "not an IDX file"),
        (struct.pack(">4I", 0x803, 2**32 - 1, 28, 28), "from 1 to 1,048,576"),
    ]:
        images.write_bytes(data)
        assert re.search(f"{images} .*{cause}", run(rpc, "perceptron", pictures, steps=1)["error"])
    images.unlink()
    assert f"{images}: No such file" in run(rpc, "perceptron", pictures)["error"]
    (pictures / "train-images.idx3-ubyte").write_bytes(gzip.decompress(whole))
    unpacked = train(rpc, "perceptron", pictures, steps=2, **SMALL)
    assert model_of(rpc, packed["id"]) == model_of(rpc, unpacked["id"])


@pytest.mark.quality
@pytest.mark.skipif(not LONG, reason="trains for minutes")
@pytest.mark.parametrize("case", ["alone", "double-buffer", "killed"])
def test_the_perceptron_reaches_88_percent_on_fashion_mnist(start_with, case):
    daemon = start_with("perceptron", devices=2)
    rpc = daemon.connect()
    rpc.socket.settimeout(600)
    options = {} if case == "alone" else DOUBLED | {"add_layer_at": 300, "checkpoint_every": 400}
    job_id = submit(rpc, "perceptron", FASHION_MNIST, **options)
    if case == "killed":
        rpc, _ = kill_and_finish(start_with, daemon, job_id, 300)
    job = finish(rpc, job_id)
    accuracy = accuracy_of(read_model(model_of(rpc, job_id)), FASHION_MNIST)
    print(f"{case}: {accuracy:.2%} in {job['summary']['train_seconds']:.1f} s")
    assert accuracy >= 0.88 and job["summary"]["accuracy"] == pytest.approx(accuracy, abs=5e-4)
