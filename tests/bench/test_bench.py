import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest

import bench
import floors
import harness
import peer
import run
import status
import viewers


def images_bin(names):
    records = b"".join(
        bytes(64) + name + b"\0" + struct.pack("<Q", len(name)) + bytes(24 * len(name))
        for name in names
    )
    return struct.pack("<Q", len(names)) + records


def test_the_peer_trains_without_every_nth_view_in_name_order():
    images = images_bin([b"b.jpg", b"d10.jpg", b"a.jpg", b"e.jpg", b"c.jpg"])
    assert peer.without_held_out(images, 3) == images_bin([b"b.jpg", b"c.jpg", b"e.jpg"])
    assert len(peer.without_held_out(images, 0)) == len(images)


@pytest.mark.parametrize("length", [0, 40, 75, 100])
def test_a_truncated_model_is_refused_by_name(tmp_path, length):
    (tmp_path / "images").mkdir()
    (tmp_path / "images.bin").write_bytes(images_bin([b"a.jpg"])[:length])
    with pytest.raises(RuntimeError, match="images.bin is cut short"):
        peer.copy_training_views(tmp_path, tmp_path / "copy", 8)


@pytest.mark.parametrize(
    ("given", "passed_on"),
    [
        ("", "--steps 2000 --holdout 8"),
        ("--seed 3 --steps=50 --holdout 4", "--seed 3 --steps 50 --holdout 4"),
        ("--preset draft", "--preset draft --holdout 8"),
        ("--time-limit=9s --scaling", "--time-limit=9s --holdout 8"),
    ],
)
def test_train_options_pass_through_with_the_defaults(given, passed_on):
    for scene in [], ["/some scene"]:
        args, options = bench.parse_arguments(scene + given.split())
        assert args.scene == (Path(scene[0]) if scene else None)
        assert options == [*passed_on.split(), "--downscale", "1"]


@pytest.mark.parametrize("option", ["--time-limit=9s", "--device-count=2"])
def test_cores_are_not_modelled_where_the_model_would_be_wrong(option, capsys):
    with pytest.raises(SystemExit):
        bench.parse_arguments(["--model-cores", option])
    assert "--model-cores needs" in capsys.readouterr().err


def test_percentiles_are_by_nearest_rank():
    values = list(range(1, 201))
    assert [harness.percentile(values, p) for p in (50, 99, 100)] == [100, 198, 200]
    assert harness.percentile([7], 99) == 7


def test_a_floor_is_the_longer_of_its_two_times():
    work = {"pixels": 1000, "wide_pixels": 1000}
    assert floors.floor_of("loss", work, floors.Rates(615e3, 1e9)) == floors.Floor(1, "arithmetic")
    assert floors.floor_of("loss", work, floors.Rates(1e9, 9e3)) == floors.Floor(3, "memory")


def failure_of(program, *arguments):
    command = [sys.executable, Path(__file__).with_name(program), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode and "Traceback" not in result.stderr, result.stdout + result.stderr
    return result


@pytest.mark.parametrize("program", ["bench.py", "service.py", "viewers.py"])
def test_a_scene_that_cannot_be_trained_ends_with_the_cause(tmp_path, program):
    result = failure_of(program, tmp_path / "nowhere")
    assert result.returncode == 1 and "nowhere" in result.stderr


def test_too_few_steps_for_a_checkpoint_are_refused():
    assert "at least 2 --steps" in failure_of("service.py", "--steps=1").stderr


@pytest.fixture
def small_scene(tmp_path):
    return harness.demo_scene(tmp_path, "--scene-size=32x24", "--scene-views=8")


def test_frames_that_fail_are_not_timed(small_scene, monkeypatch):
    monkeypatch.setattr(viewers, "WARMING_FRAMES", 1)
    flags = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0"]
    with harness.serving(harness.DAEMON, *flags) as service:
        watchers = viewers.Viewers(service, service.run(small_scene, steps=2)["id"], 32, 24)
        with watchers.page() as show, pytest.raises(RuntimeError, match="cannot be 0x24"):
            show(watchers.cameras[0] | {"width": 0})
        with pytest.raises(RuntimeError, match="SIBR: the daemon drew 0 of 3"):
            viewers.measure_streaming(service, watchers, 3)  # No job runs, and none is chosen.


def test_the_users_config_is_not_read(small_scene, tmp_path, monkeypatch):
    (tmp_path / "gtrain").mkdir()
    (tmp_path / "gtrain/gtraind.conf").write_text("no-such-key = 1\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert harness.train(small_scene, [*harness.PRIVATE, "--steps=2"], tmp_path)[1]["steps"] == 2
    status.round_trips(small_scene, ["--steps=2"])


def test_modelled_cores_do_the_work_of_real_ones(small_scene, tmp_path):
    options = ["--steps=60", "--holdout=4"]
    real = harness.train(small_scene, [*harness.PRIVATE, *options], tmp_path)[1]
    modelled = bench.train_modelled(small_scene, options, tmp_path, 64)
    assert modelled["work"] == real["work"] and modelled["psnr"] == real["psnr"]
    assert modelled["peak_bytes"] > real["peak_bytes"] or len(os.sched_getaffinity(0)) >= 64


def test_every_measurement_is_printed_for_the_demo_scene(build, tmp_path):
    if run.sanitizers_of(build):
        pytest.skip("slow under sanitizers, and other tests take the same paths")
    stand_in = tmp_path / "peer"
    stand_in.write_text(f'#!/bin/sh\ncp "$1/sparse/0/images.bin" "{tmp_path}"\n')
    stand_in.chmod(0o755)
    command = [sys.executable, bench.__file__, "--steps=100", "--downscale=4", "--no-kernels"]
    command += ["--scaling", "--model-cores", "--latency", "--peer", stand_in]
    command += ["--allocator", "direct"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    for label in (
        "PSNR",
        "Gaussians",
        "peak resident memory",
        "speed-up",
        "99th percentile",
        "whole step",
    ):
        assert float(re.search(rf"{label} +([\d.]+)", result.stdout)[1]) > 0
    assert re.search(r"\n  64( +[\d.]+){7}\n", result.stdout)
    assert "for 100 steps" in result.stdout and "ms a step" in result.stdout
    assert "wall time ratio" in result.stdout and (tmp_path / "images.bin").exists()
