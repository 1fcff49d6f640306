"""Measures the daemon as a service: checkpoints, a crowd, a long queue, and doing nothing."""

import argparse
import contextlib
import json
import os
import resource
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import BUILD, demo_scene
from status import LENGTH, percentile, receive, time_status

TINY = "tests/jobs/gtraind-tiny"


class Service:
    def __init__(self, pid: int, path: Path) -> None:
        self.pid, self.path = pid, path
        self.connection = self.connect()

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.path))
        return connection

    def call(self, method: str, **params: Any) -> Any:
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
        self.connection.sendall(LENGTH.pack(len(body)) + body)
        (length,) = LENGTH.unpack(receive(self.connection, LENGTH.size))
        return json.loads(receive(self.connection, length))["result"]

    def run(self, scene: Path = Path("/"), **options: Any) -> Any:
        job = self.call("wait", id=self.call("submit", input=str(scene), options=options)["id"])
        if job["state"] != "done":
            raise RuntimeError(f"the job is {job['state']}: {job['error']}")
        return job

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() / 2**20

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def serving(program: str, *flags: str) -> Iterator[Service]:
    with tempfile.TemporaryDirectory(prefix="gtrain-") as state:
        log = Path(state) / "log"
        command = [str(BUILD / program), "--state-dir", state, "--config=/dev/null"]
        command += ["--listen=off", "--http=127.0.0.1:0", *flags]
        with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
            try:
                while "is ready" not in log.read_text():
                    if process.poll() is not None:
                        raise RuntimeError(log.read_text())
                    time.sleep(0.01)
                service = Service(process.pid, Path(state) / "gtrain.sock")
                with service.connection:
                    yield service
            finally:
                process.terminate()


def measure_checkpoints(scene: Path, steps: int, rounds: int) -> None:
    """One checkpoint is lost in the noise of a run, so this takes many and divides."""
    every = max(steps // 100, 1)
    with serving("daemon/gtraind", "--checkpoint-interval", "off") as service:
        runs = [
            service.run(scene, steps=steps, checkpoint_every=choice)["summary"]["train_seconds"]
            for _ in range(rounds)
            for choice in (None, every)
        ]
    plain, saving = statistics.median(runs[::2]), statistics.median(runs[1::2])
    count = (steps - 1) // every
    each = (saving - plain) / count
    print(f"checkpoints: {steps} steps take {plain:.2f} s, and {saving:.2f} s with {count}")
    print(f"  {1e3 * each:.1f} ms each, or {100 * each / 60:.3f}% at the default of one a minute")


def measure_queue(jobs: int, connections: int, idle_seconds: float) -> None:
    with serving(TINY) as service:
        start = time.monotonic()
        for count in range(1, jobs + 1):
            service.run(allocate=1 << 20)
            if count in (jobs // 100, jobs // 10, jobs):
                print(
                    f"after {count} jobs, at {count / (time.monotonic() - start):.0f} a second: "
                    f"{service.resident_mib():.1f} MiB, {service.descriptors()} descriptors"
                )
        with contextlib.ExitStack() as stack:
            crowd = [stack.enter_context(service.connect()) for _ in range(connections)]
            timings = sorted(
                time_status(crowd[i % connections], 1 + i * 7919 % jobs)[0] for i in range(jobs)
            )
            median, slow = (1e3 * percentile(timings, percent) for percent in (50, 99))
            print(
                f"status, with {jobs} stored jobs and {connections} connections: median "
                f"{median:.2f} ms, 99th {slow:.2f} ms"
            )
            before = service.cpu_seconds()
            time.sleep(idle_seconds)
            used = service.cpu_seconds() - before
        (device,) = service.call("devices")["devices"]
        held = device["used_bytes"] + device["cached_bytes"]
        print(f"idle for {idle_seconds:g} s: {used:.2f} s of CPU, {held} bytes of device memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", nargs="?", type=Path, help="for checkpoints; else the demo's")
    parser.add_argument("--steps", type=int, default=1000, help="0 leaves out the checkpoints")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=10000)
    parser.add_argument("--connections", type=int, default=1000)
    parser.add_argument("--idle-seconds", type=float, default=10)
    args = parser.parse_args()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory(prefix="gtrain-") as scratch:
        if args.steps:
            scene = args.scene.resolve() if args.scene else demo_scene(Path(scratch))
            measure_checkpoints(scene, args.steps, args.rounds)
    measure_queue(args.jobs, args.connections, args.idle_seconds)


if __name__ == "__main__":
    main()
