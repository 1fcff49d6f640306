"""The protocol of the original trainer's remote viewer."""

import contextlib
import json
import math
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from watching import ADA, NO_SIZE, psnr, sibr_request

from support.renderer import Model
from support.rpc import wait_until

HELD = "held by a SIBR viewer"


def one_gaussian(position):
    names = ["x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2", "opacity"]
    names += [f"scale_{i}" for i in range(3)] + [f"rot_{i}" for i in range(4)]
    lines = ["ply", "format binary_little_endian 1.0", "element vertex 1"]
    lines += [f"property float {name}" for name in names] + ["end_header\n"]
    values = [*position, 1.77, 0, -1.77, 9, -3, -3, -3, 1, 0, 0, 0]
    return "\n".join(lines).encode() + np.array(values, "<f4").tobytes()


def test_a_point_lands_on_its_pixel(studio, folder):
    """The camera is at (-3, -2, 1) and looks along x, with a focal length of 600."""
    (folder / "point.ply").write_bytes(one_gaussian([2, -1, -1]))
    job = studio.rpc.call("submit", kind="model", input=str(folder / "point.ply"))["id"]
    studio.rpc.call("view", id=job, choose=True)
    request = {"resolution_x": 800, "resolution_y": 600, "fov_x": 1.176005, "fov_y": 0.927295}
    request["view_matrix"] = [0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, 0, 1, -2, -3, 1]
    pixels, _ = studio.sibr().ask(request)
    red = pixels[..., 0] / pixels[..., 0].sum()
    centre = red.sum(0) @ np.arange(0.5, 800), red.sum(1) @ np.arange(0.5, 600)
    assert centre == pytest.approx((640, 420), abs=0.05)
    assert pixels[420, 640] == pytest.approx([252, 126, 0], abs=3)


@pytest.mark.parametrize("options", [{}, {"background": "white", "upright": True}])
@pytest.mark.numeric
def test_a_finished_job_looks_as_its_model_does_in_another_renderer(studio, capture, options):
    model = studio.model(studio.train(**{**options, "upright": False}))
    studio.rpc.call("view", id=studio.train(**options), choose=True)
    viewer, behind = studio.sibr(), [bool(options)] * 3
    for view, scale in [(1, 1), (6, 1), (6, 0.4)]:
        pixels, _ = viewer.ask(sibr_request(capture, view, scaling_modifier=scale))
        model.scales *= scale
        assert psnr(pixels, model.render(capture, capture.views[view], behind)) >= 40


@pytest.mark.parametrize("devices", [1, 2])
def test_a_held_job_and_then_its_checkpoint_show_the_model_so_far(start_studio, capture, devices):
    studio = start_studio("--devices", "cpu:0,cpu:1")
    job, viewer = studio.start_training(device_count=devices), studio.sibr()
    viewer.ask(sibr_request(capture, train=0))
    wait_until(lambda: studio.status(job)["activity"] == HELD)
    live, _ = viewer.ask(sibr_request(capture, 2, train=0))
    step = studio.status(job)["step"]
    assert studio.rpc.call("pause", id=job)["step"] == step
    studio.rpc.call("fetch", id=job)
    _, ply = studio.call_for_bytes("fetch", id=job, file="model.ply", step=step)
    assert psnr(live, Model(ply).render(capture, capture.views[2])) >= 40
    stored, _ = viewer.ask(sibr_request(capture, 3))
    assert psnr(stored, Model(ply).render(capture, capture.views[3])) >= 40


def check_folder(path, capture):
    cameras = json.loads((Path(path) / "cameras.json").read_text())
    assert sorted(camera["img_name"][:3] for camera in cameras) == [f"{i:03}" for i in range(8)]
    for camera in cameras:
        view = capture.views[int(camera["img_name"][:3])]
        translation = -np.array(camera["position"]) @ camera["rotation"]
        assert translation == pytest.approx(view.translation, abs=1e-3)
        assert (camera["width"], camera["fx"]) == (64, pytest.approx(capture.focal[0]))
    assert (
        f"element vertex {len(capture.points)}\n".encode() in Path(path, "input.ply").read_bytes()
    )


def test_with_no_job_it_gets_black_and_then_follows_the_newest_or_the_chosen(start_studio, capture):
    studio = start_studio("--devices", "cpu:0,cpu:1")
    viewer = studio.sibr()
    assert viewer.ask(NO_SIZE)[1] == ""
    pixels, path = viewer.ask(sibr_request(capture))
    assert not pixels.any() and path == ""

    first = studio.start_training()
    first_path = viewer.ask(NO_SIZE)[1]
    check_folder(first_path, capture)
    assert studio.status(first)["activity"] is None  # NO_SIZE's "train" counts for nothing.
    studio.start_training()
    pixels, second_path = viewer.ask(sibr_request(capture))
    assert pixels.any() and second_path not in ("", first_path)
    studio.rpc.call("view", id=first, choose=True)
    assert viewer.ask(sibr_request(capture))[1] == first_path
    studio.rpc.call("view", choose=True)
    assert viewer.ask(sibr_request(capture))[1] == second_path


def test_a_pause_lasts_until_the_flag_clears_or_the_viewer_leaves(studio, capture):
    job, viewer = studio.start_training(), studio.sibr()
    for release in [lambda: viewer.ask(sibr_request(capture)), viewer.close]:
        viewer.ask(sibr_request(capture, train=0))
        wait_until(lambda: studio.status(job)["activity"] == HELD)
        step = studio.status(job)["step"]
        for view in range(8):
            viewer.ask(sibr_request(capture, view, train=0))
        assert studio.status(job)["step"] == step
        release()
        studio.wait_for_step(job, step + 5)


@pytest.mark.numeric
def test_keep_alive_holds_the_last_step_and_watching_changes_no_byte(studio, capture):
    unwatched = studio.train(steps=400)
    blocker, viewer = studio.start_training(), studio.sibr()
    job = studio.rpc.submit(studio.scene, steps=400, holdout=4)
    studio.rpc.call("view", id=job, choose=True)
    viewer.ask(sibr_request(capture))
    studio.rpc.call("cancel", id=blocker)
    views = iter(range(10**9))
    wait_until(
        lambda: (
            viewer.ask(sibr_request(capture, next(views) % 8))
            and studio.status(job)["activity"] == HELD
        )
    )
    assert (studio.status(job)["state"], studio.status(job)["step"]) == ("running", 399)
    viewer.ask(sibr_request(capture, keep_alive=0))
    assert studio.rpc.call("wait", id=job)["state"] == "done"
    assert studio.rpc.fetch(job, "model.ply") == studio.rpc.fetch(unwatched, "model.ply")
    assert viewer.ask(sibr_request(capture, 5))[0].any()


def test_a_hold_takes_nothing_from_a_time_limit(studio, capture):
    limit_seconds = 6  # Loading and the viewer's arrival must fit into it.
    job, viewer = studio.start_training(time_limit=limit_seconds), studio.sibr()
    viewer.ask(sibr_request(capture, train=0))
    wait_until(lambda: studio.status(job)["activity"] == HELD)
    step = studio.status(job)["step"]
    while studio.status(job)["elapsed_seconds"] < limit_seconds:
        viewer.ask(sibr_request(capture, train=0))  # The daemon paces these.
    viewer.close()
    wait_until(lambda: (now := studio.status(job))["step"] > step + 5 or now["state"] == "done")
    assert studio.status(job)["step"] > step + 5


def test_an_absurd_request_ends_that_connection_alone(studio, capture):
    job, bystander = studio.start_training(), studio.sibr()
    for changes, cause in [
        ({"resolution_x": 10**6}, "a frame cannot be 1e\\+06x48"),
        ({"resolution_x": 8192, "resolution_y": 8192}, "cannot be 8192x8192"),
        ({"resolution_y": -48}, "cannot be 64x-48"),
        ({"resolution_x": 1.5}, "cannot be 1.5x48"),
        ({"view_matrix": [math.nan] * 16}, "not JSON"),
        ({"view_matrix": [None] * 16}, "16 finite numbers"),
        ({"view_matrix": [0] * 16}, "not a rotation"),
        ({"fov_x": 0}, "between 0 and pi"),
        ({"scaling_modifier": -1}, "the scale must be"),
    ]:
        viewer = studio.sibr()
        viewer.ask(sibr_request(capture))
        assert viewer.is_dropped_by(sibr_request(capture, **changes))
        studio.daemon.wait_for_log(cause)
    assert bystander.ask(sibr_request(capture))[0].any()
    studio.wait_for_step(job, studio.status(job)["step"] + 5)


def test_a_viewer_cannot_send_control_messages(studio, capture):
    viewer = studio.sibr()
    viewer.ask(NO_SIZE)
    assert viewer.is_dropped_by({"jsonrpc": "2.0", "id": 1, "method": "list"})


@pytest.mark.parametrize("flags", [("--socket-mode", "666"), ("--data-roots", "/usr")])
def test_a_shared_daemon_admits_no_viewer_without_a_login(start_studio, flags):
    studio = start_studio(*flags)
    assert studio.sibr().is_dropped_by(NO_SIZE)
    studio.daemon.wait_for_log("gtrainctl view --sibr")


def start_bridge(ctl, *words, **popen):
    """Returns the command and its port."""
    bridge = ctl.start(*words, "--sibr", "--port", "0", "--json", **popen)
    bridge.wait_for("Start the viewer")
    return bridge, json.loads(bridge.process.stdout.readline())["sibr_port"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
@pytest.mark.parametrize("host", ["127.0.0.1", "[::]"])
def test_another_users_viewer_is_turned_away(start_studio, ctl, host):
    studio = start_studio(listen=f"{host}:0", program="tests/jobs/gtraind-tiny")
    bridge, bridge_port = start_bridge(ctl, f"--socket={studio.daemon.socket}", "view")
    for port in [studio.daemon.port, bridge_port]:
        os.seteuid(ADA)
        try:
            hers = studio.sibr(port)
        finally:
            os.seteuid(0)
        with contextlib.suppress(ConnectionError):
            assert hers.is_dropped_by(NO_SIZE)
        assert studio.sibr(port).ask(NO_SIZE)[1] == ""
    studio.daemon.wait_for_log(f"user {ADA}'s")
    bridge.wait_for(f"user {ADA}'s")


def test_the_bridge_keeps_to_the_chosen_job(start_studio, ctl):
    studio = start_studio()
    job, socket = studio.train(steps=5), f"--socket={studio.daemon.socket}"
    _, named_port = start_bridge(ctl, socket, "view", str(job))
    _, unnamed_port = start_bridge(ctl, socket, "view")
    assert studio.sibr(unnamed_port).ask(NO_SIZE)[1].endswith(f"job-{job}")
    studio.daemon.stop()
    studio = start_studio()
    assert studio.sibr(named_port).is_dropped_by(NO_SIZE)
    assert studio.sibr(named_port).ask(NO_SIZE)[1].endswith(f"job-{job}")


def test_the_bridge_brings_frames_and_the_folder_and_lets_go(start_studio, ctl, capture, folder):
    studio = start_studio("--socket-mode", "666")
    done = studio.train()
    running = studio.start_training()
    (folder / "tmp").mkdir()
    env = os.environ | {"GTRAIN_TOKEN": studio.daemon.token, "TMPDIR": str(folder / "tmp")}
    bridge, port = start_bridge(ctl, f"--host=127.0.0.1:{studio.daemon.port}", "view", env=env)

    viewer = studio.sibr(port)
    path = viewer.ask(NO_SIZE)[1]
    assert Path(path).is_relative_to(folder / "tmp")
    check_folder(path, capture)
    viewer.ask(sibr_request(capture, train=0))
    wait_until(lambda: studio.status(running)["activity"] == HELD)
    viewer.close()
    studio.wait_for_step(running, studio.status(running)["step"] + 5)
    assert studio.sibr(port).is_dropped_by(sibr_request(capture, resolution_x=10**6))
    studio.close()

    studio.rpc.call("view", id=done, choose=True)
    viewer, wanted = studio.sibr(port), studio.model(done).render(capture, capture.views[1])
    for _ in range(2):  # The second is not sent over the link again.
        assert psnr(viewer.ask(sibr_request(capture))[0], wanted) >= 40
    bridge.signal_group(signal.SIGINT)
    bridge.finish(-signal.SIGINT)
    assert not list((folder / "tmp").iterdir())
