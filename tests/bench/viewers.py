"""Measures how fast frames stream, and what viewers cost a job that trains."""

import argparse
import contextlib
import http.client
import itertools
import json
import math
import socket
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness import (
    DAEMON,
    RpcError,
    Service,
    benchmark,
    decode_result,
    demo_scene,
    encode_request,
    percentile,
    receive_frame,
    send_frame,
    serving,
)

Camera = dict[str, Any]
Show = Callable[[Camera], None]

DRAFT_QUALITY = 75  # These three are the page's.
IDLE_POLL_SECONDS = 2
LISTED_JOBS = 100
WARMING_FRAMES = 48  # Until each of the daemon's threads has had a frame in its heap.


class Viewers:
    """Each way of watching goes on until `stop` is set. The cameras are the scene's own."""

    def __init__(self, service: Service, job: int, width: int, height: int) -> None:
        view = service.call("view")
        self.link, self.sibr_port = urlsplit(view["url"]), view["sibr_port"]
        self.job, self.stop, self.frames = job, threading.Event(), 0
        self.cameras: list[Camera] = []
        for camera in service.call("cameras", id=job)["views"]:
            focal = camera["fx"] * width / camera["width"]
            pose = {key: camera[key] for key in ("position", "rotation")}
            self.cameras.append(pose | {"width": width, "height": height, "fx": focal})

    def connect(self) -> contextlib.closing[http.client.HTTPConnection]:
        return contextlib.closing(http.client.HTTPConnection(self.link.netloc))

    def post(self, link: http.client.HTTPConnection, method: str, **params: Any) -> Any:
        body = encode_request(method, params)
        link.request("POST", self.link.path + "rpc", body, {"Accept": "application/octet-stream"})
        response = link.getresponse()
        data = response.read()
        if response.status != http.HTTPStatus.OK:
            raise RuntimeError(f"{method} failed: HTTP {response.status} {response.reason}")
        return decode_result(method, response.getheader("Gtrain-Reply") or data)

    def frame(self, link: http.client.HTTPConnection, camera: Camera, **params: Any) -> Any:
        """Empty while the job starts or saves, when it has nothing to show."""
        try:
            return self.post(link, "frame", id=self.job, camera=camera, **params)
        except RpcError as error:
            if error.code != "not_found":
                raise
            return {}

    def counted(self, unit: str) -> float:
        """The daemon's own total of its viewers' `frames` or `seconds`."""
        with self.connect() as link:
            link.request("GET", self.link.path + "metrics")
            text = link.getresponse().read().decode()
        return float(text.partition(f"\ngtrain_viewer_{unit}_total ")[2].split()[0])

    @contextlib.contextmanager
    def page(self) -> Iterator[Show]:
        with self.connect() as link:

            def show(camera: Camera) -> None:
                self.frames += "bytes" in self.frame(link, camera, quality=DRAFT_QUALITY)

            yield show

    @contextlib.contextmanager
    def sibr(self, reads: bool = True) -> Iterator[Show]:
        pixels = bytearray(3 * self.cameras[0]["width"] * self.cameras[0]["height"])
        with socket.create_connection(("127.0.0.1", self.sibr_port)) as link:

            def show(camera: Camera) -> None:
                send_frame(link, json.dumps(sibr_request(camera)).encode())
                if reads:
                    link.recv_into(pixels, 0, socket.MSG_WAITALL)
                    self.frames += len(receive_frame(link)) > 0

            yield show

    def steer(self, viewer: contextlib.AbstractContextManager[Show], cameras: int | None) -> None:
        with viewer as show:
            for camera in itertools.cycle(self.cameras[:cameras]):
                if self.stop.is_set():
                    return
                show(camera)

    def leave_page_open(self) -> None:
        step = 0
        with self.connect() as link:
            while not self.stop.is_set():
                self.post(link, "list", last=LISTED_JOBS)
                self.post(link, "devices")
                self.post(link, "metrics", id=self.job)
                frame = self.frame(link, self.cameras[0], since=step)
                self.frames += "step" in frame
                step = frame.get("step", step)
                self.stop.wait(IDLE_POLL_SECONDS)

    def stall(self) -> None:
        with self.sibr(reads=False) as show:
            for camera in self.cameras:
                show(camera)
            self.stop.wait()


def sibr_request(camera: Camera) -> dict[str, Any]:
    rows = []
    for i, sign in enumerate((1, -1, -1)):
        axis = [sign * value for value in camera["rotation"][3 * i : 3 * i + 3]]
        rows.append([*axis, -sum(a * p for a, p in zip(axis, camera["position"], strict=True))])
    rows.append([0, 0, 0, 1])
    return {
        "resolution_x": camera["width"],
        "resolution_y": camera["height"],
        "fov_x": 2 * math.atan(camera["width"] / 2 / camera["fx"]),
        "fov_y": 2 * math.atan(camera["height"] / 2 / camera["fx"]),
        "view_matrix": [row[column] for column in range(4) for row in rows],
        "train": 1,
        "keep_alive": 0,
    }


WAYS: dict[str, Callable[[Viewers], object]] = {
    "nobody": lambda v: None,
    "SIBR, moving": lambda v: v.steer(v.sibr(), None),
    "page, moving": lambda v: v.steer(v.page(), None),
    "SIBR, at rest": lambda v: v.steer(v.sibr(), 1),
    "page, left open": Viewers.leave_page_open,
    "SIBR, stalled": Viewers.stall,
}


def measure_streaming(service: Service, viewers: Viewers, frames: int) -> None:
    for name, viewer in [("SIBR", viewers.sibr()), ("page", viewers.page())]:
        timings = []
        cameras = itertools.cycle(viewers.cameras)  # The same one twice running is not drawn again.
        with viewer as show:
            for camera in itertools.islice(cameras, WARMING_FRAMES):
                show(camera)
            drawn_before = viewers.counted("frames")
            before, cpu_before = service.resident_mib(), service.cpu_seconds()
            for camera in itertools.islice(cameras, frames):
                start = time.perf_counter()
                show(camera)
                timings.append(time.perf_counter() - start)
        # SIBR's protocol has no errors: a frame that fails comes as the last one again.
        drawn = viewers.counted("frames") - drawn_before
        if drawn != frames:
            raise RuntimeError(f"{name}: the daemon drew {drawn:.0f} of {frames} frames")
        print(
            f"  {name}: {frames / sum(timings):.1f} frames a second, 95th percentile "
            f"{1e3 * percentile(sorted(timings), 95):.1f} ms, "
            f"{1e3 * (service.cpu_seconds() - cpu_before) / frames:.1f} ms of CPU each, "
            f"memory {service.resident_mib() - before:+.1f} MiB"
        )


def watch_training(
    service: Service, viewers: Viewers, way: str, scene: Path, options: dict[str, Any]
) -> tuple[float, float, int]:
    """The seconds of training, those that the daemon counted as the viewer's, and the frames."""
    counted = viewers.counted("seconds")
    viewers.stop.clear()
    viewers.frames = 0
    viewers.job = service.submit(scene, options)
    while service.call("status", id=viewers.job)["state"] == "queued":
        time.sleep(0.01)
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(WAYS[way], viewers)
        try:
            seconds = service.wait(viewers.job)["summary"]["train_seconds"]
        finally:
            viewers.stop.set()
        watching.result()
    return seconds, viewers.counted("seconds") - counted, viewers.frames


def measure_costs(
    service: Service, viewers: Viewers, scene: Path, options: dict[str, Any], rounds: int
) -> None:
    """Every run takes the same steps. A cost is the share of the speed that is lost."""
    runs = [
        {way: watch_training(service, viewers, way, scene, options) for way in WAYS}
        for _ in range(rounds)
    ]
    alone = statistics.median(run["nobody"][0] for run in runs)
    print(f"training takes {alone:.2f} s unwatched; of {rounds} runs each:")
    print(f"  {'viewer':16} {'cost':>6} {'least':>7} {'most':>7} {'counted':>8} {'frames/s':>9}")
    for way in WAYS:
        seconds, counted, frames = zip(*(run[way] for run in runs), strict=True)
        costs = [1 - alone / each for each in seconds]
        print(
            f"  {way:16} {statistics.median(costs):6.1%} {min(costs):7.1%} {max(costs):7.1%} "
            f"{sum(counted) / sum(seconds):8.2%} {sum(frames) / sum(seconds):9.1f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?", type=Path, help="by default, the demo's")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--size", type=int, nargs=2, default=[960, 540], metavar=("W", "H"))
    parser.add_argument("--frames", type=int, default=300, help="to stream while nothing trains")
    parser.add_argument("--rounds", type=int, default=3, help="0 leaves out the costs")
    parser.add_argument("--viewer-share", default="20")
    args = parser.parse_args()
    options = {"steps": args.steps, "holdout": 8}
    flags = ["--listen=127.0.0.1:0", "--http=127.0.0.1:0", "--viewer-share", args.viewer_share]
    with benchmark("viewers") as scratch:
        scene = args.scene.resolve() if args.scene else demo_scene(scratch)
        with serving(DAEMON, *flags) as service:
            job = service.run(scene, **options)
            viewers = Viewers(service, job["id"], *args.size)
            gaussians = job["summary"]["gaussians"]
            print(f"{gaussians} Gaussians at {args.size[0]}x{args.size[1]}, with nothing training:")
            service.call("view", id=job["id"], choose=True)
            measure_streaming(service, viewers, args.frames)
            service.call("view", choose=True)
            if args.rounds:
                measure_costs(service, viewers, scene, options, args.rounds)


if __name__ == "__main__":
    main()
