"""Viewers that vanish, stall or ask for too much."""

import json
import random
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from watching import sibr_request

import run
from support.rpc import RpcError, frame, wait_until
from support.settings import LONG


def vanish(port, data, chance):
    with socket.create_connection(("127.0.0.1", port)) as peer:
        if chance.random() < 0.5:  # Reset instead of closing.
            peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.sendall(data)


def http_request(studio, method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    lines = ["POST /rpc HTTP/1.1", "Host: localhost", f"Content-Length: {len(body)}"]
    lines += [f"Authorization: Bearer {studio.daemon.token}", "", body]
    return "\r\n".join(lines).encode()


@pytest.mark.parametrize("way", ["sibr", "http"])
def test_a_thousand_viewers_that_vanish_leave_nothing_behind(build, studio, capture, way):
    """Under AddressSanitizer, the daemon's exit finds any byte that is left."""
    job = studio.train()
    studio.rpc.call("view", id=job, choose=True)
    camera = studio.rpc.call("cameras", id=job)["views"][0]
    before, chance = studio.daemon.descriptors(), random.Random(1)
    if way == "sibr":
        port, data = studio.daemon.port, frame(json.dumps(sibr_request(capture)).encode())
    else:
        port, data = studio.http_port, http_request(studio, "frame", id=job, camera=camera)

    def send_crowd(count):
        for index in range(count):
            whole = data if index % 4 == 0 else b""
            vanish(port, whole + data[: chance.randrange(1, len(data))], chance)
            if index % 50 == 49:  # So that the most at once is the same in every crowd.
                assert studio.http("/healthz").status == 200
                wait_until(lambda: studio.daemon.descriptors() <= before)
        return studio.daemon.resident_bytes()

    resident = send_crowd(200)
    growth = send_crowd(1000) - resident
    assert run.sanitizers_of(build) or growth < 2 << 20
    wait_until(lambda: studio.metrics()["gtrain_sibr_viewers"] == 0)
    assert studio.sibr().ask(sibr_request(capture))[0].any()


@pytest.mark.numeric
def test_a_viewer_that_does_not_read_gets_no_backlog(studio, capture):
    studio.rpc.call("view", id=studio.train(), choose=True)
    stalled, other = studio.sibr(), studio.sibr()
    for view in range(40):  # A frame is more than the sockets' buffers hold.
        stalled.send(sibr_request(capture, view % 8, resolution_x=2400, resolution_y=1800))
    for view in range(20):
        other.ask(sibr_request(capture, view % 8))
    assert 20 < studio.metrics()["gtrain_viewer_frames_total"] <= 23


def test_a_frame_that_does_not_fit_fails_alone(start_studio):
    studio = start_studio("--memory-limit", "64M")
    job = studio.start_training(max_gaussians=2000)
    camera = studio.rpc.call("cameras", id=job)["views"][0]
    with pytest.raises(RpcError) as refusal:
        studio.rpc.call("frame", id=job, camera=camera | {"width": 4096, "height": 4096})
    assert refusal.value.code == "memory"
    assert studio.call_for_bytes("frame", id=job, camera=camera)[1].startswith(b"\xff\xd8")
    studio.wait_for_step(job, studio.status(job)["step"] + 5)


def test_a_stop_waits_for_no_viewer_and_frees_the_port(start_studio, capture):
    studio = start_studio()
    job = studio.start_training()
    studio.sibr().ask(sibr_request(capture, train=0))
    with socket.create_connection(("127.0.0.1", studio.http_port)) as waiting:
        waiting.sendall(http_request(studio, "wait", id=job))
        assert studio.http("/healthz").status == 200
        assert studio.daemon.stop() == 0
    again = start_studio(http=f"127.0.0.1:{studio.http_port}")
    again.wait_for_step(job, again.status(job)["step"] + 5)


@pytest.mark.skipif(not LONG, reason="trains seven times")
def test_the_benchmark_measures_every_kind_of_viewer(scene):
    command = [sys.executable, Path(__file__).parents[1] / "bench/viewers.py", scene]
    command += ["--steps=500", "--frames=10", "--rounds=1", "--size", "96", "54"]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert len(re.findall(r"[1-9][\d.]* frames a second", output)) == 2
    frames = dict(re.findall(r"^  (\S+ \w+) .*% +([\d.]+)$", output, re.M))
    assert float(frames["SIBR, moving"]) > 0 and float(frames["page, moving"]) > 0
