"""A daemon as its viewers see it: a stand-in for the SIBR viewer, and HTTP."""

import http.client
import json
import math
import socket
import struct
from dataclasses import dataclass

import numpy as np

from support.captures import rotation_matrices
from support.renderer import Model
from support.rpc import DEADLINE_SECONDS, frame, wait_until

ADA = 61001  # A user that the machine does not have.
ENDLESS = 10**7  # Steps.
NO_SIZE = {"resolution_x": 0, "resolution_y": 0, "fov_x": None, "fov_y": -1e38, "train": 0}


def psnr(pixels, wanted):
    """Of bytes, against values from 0 to 1."""
    error = pixels - np.rint(255 * np.clip(wanted, 0, 1))
    return 10 * np.log10(255**2 / max(np.mean(error**2), 1e-9))


def sibr_request(capture, view=1, **changes):
    """Every field that the original viewer sends, for a camera of the capture."""
    view = capture.views[view]
    height, width = view.pixels.shape[:2]
    pose, near, far = np.eye(4), 0.009, 1100
    pose[:3] = np.c_[rotation_matrices(view.quaternion), view.translation]
    matrix = np.diag([1, -1, -1, 1]) @ pose
    projection = np.diag([*(2 * capture.focal / [width, height]), (near + far) / (near - far), 0])
    projection[2, 3], projection[3, 2] = 2 * near * far / (near - far), -1
    return {
        "resolution_x": width,
        "resolution_y": height,
        "fov_x": 2 * math.atan(width / 2 / capture.focal[0]),
        "fov_y": 2 * math.atan(height / 2 / capture.focal[1]),
        "z_near": near,
        "z_far": far,
        "view_matrix": matrix.T.ravel().tolist(),
        "view_projection_matrix": (projection @ matrix).T.ravel().tolist(),
        "scaling_modifier": 1.0,
        "train": 1,
        "keep_alive": 1,
        "shs_python": 0,
        "rot_scale_python": 0,
    } | changes


class Sibr:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), DEADLINE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.reader = self.socket.makefile("rb")

    def close(self):
        self.reader.close()
        self.socket.close()

    def send(self, request):
        data = frame(json.dumps(request).encode())
        self.socket.sendall(data[:4])
        self.socket.sendall(data[4:])

    def ask(self, request):
        """Returns the pixels and the path."""
        self.send(request)
        shape = (request["resolution_y"], request["resolution_x"], 3)
        pixels = np.frombuffer(self.reader.read(math.prod(shape)), np.uint8).reshape(shape)
        return pixels, self.reader.read(*struct.unpack("<I", self.reader.read(4))).decode("ascii")

    def is_dropped_by(self, request):
        self.send(request)
        return self.reader.read(1) == b""


@dataclass
class Response:
    status: int
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body)


class Studio:
    def __init__(self, daemon, scene):
        self.daemon, self.scene, self.rpc = daemon, scene, daemon.connect()
        self.http_port = int(daemon.wait_for_log(r"serving http://\S+:(\d+);")[1])
        self._viewers = []

    def close(self):
        for viewer in self._viewers:
            viewer.close()

    def sibr(self, port=None):
        self._viewers.append(Sibr(port or self.daemon.port))
        return self._viewers[-1]

    def train(self, **options):
        """Returns the id of a job that is done."""
        job = self.rpc.run(self.scene, **{"steps": 60, "holdout": 4, **options})
        assert job["state"] == "done", job["error"]
        return job["id"]

    def start_training(self, **options):
        job = self.rpc.submit(self.scene, **{"steps": ENDLESS, "holdout": 4, **options})
        self.wait_for_step(job, 1)
        return job

    def status(self, job):
        return self.rpc.call("status", id=job)

    def wait_for_step(self, job, step):
        wait_until(lambda: self.status(job)["step"] >= step)

    def model(self, job):
        return Model(self.rpc.fetch(job, "model.ply"))

    def call_for_bytes(self, method, **params):
        result = self.rpc.call(method, **params)
        return result, self.rpc.reader.read(result["bytes"])

    def http(self, path, body=None, method=None, **headers):
        """With the token, unless Authorization is None."""
        headers = {"Authorization": f"Bearer {self.daemon.token}", **headers}
        headers = {name: value for name, value in headers.items() if value is not None}
        connection = http.client.HTTPConnection("127.0.0.1", self.http_port, DEADLINE_SECONDS)
        try:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, method, params=None, path="/rpc", **headers):
        request = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params or {}}
        return self.http(path, json.dumps(request), **headers)

    def metrics(self):
        lines = self.http("/metrics").body.decode().splitlines()
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name: float(value) for name, _, value in samples}
