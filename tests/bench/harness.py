"""What the benchmarks share: running the real programs, talking to a daemon, and printing."""

import contextlib
import json
import math
import os
import resource
import socket
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("GTRAIN_BUILD", Path(__file__).resolve().parents[2] / "build"))
CLIENT = BUILD / "client/ctl/gtrainctl"
DAEMON = BUILD / "daemon/gtraind"
NO_CONFIG = "--config=/dev/null"  # The user's own settings would change what is measured.
PRIVATE = ["--private", NO_CONFIG]
LENGTH = struct.Struct("<I")
DEADLINE_SECONDS = 30

Report = dict[str, Any]


@contextlib.contextmanager
def benchmark(name: str) -> Iterator[Path]:
    """Gives a scratch folder. A failure ends the program with its cause, and no traceback."""
    try:
        with tempfile.TemporaryDirectory(prefix="gtrain-bench-") as scratch:
            yield Path(scratch)
    except (RuntimeError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def row(label: str, value: str) -> None:
    print(f"  {label:<24}{value}", flush=True)


def megabytes(count: float) -> str:
    return f"{count / 1e6:.1f} MB"


def percentile(ordered: list[float], percent: float) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def physical_cores(processors: set[int]) -> int:
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = [Path(topology.format(number)) for number in processors]
    return len({path.read_text() if path.exists() else path for path in paths})


@dataclass
class Cost:
    wall_seconds: float
    peak_resident_bytes: int


def measure(command: list[str], log: Path, env: dict[str, str] | None = None) -> Cost:
    """The peak is that of the largest process: the command, or a child that it waited for."""
    with log.open("wb") as output:
        start = time.monotonic()
        with subprocess.Popen(command, stdout=output, stderr=output, env=env) as process:
            _, wait_status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(wait_status)
        seconds = time.monotonic() - start
    if process.returncode:
        last_lines = "\n".join(log.read_text(errors="replace").splitlines()[-10:])
        raise RuntimeError(f"{command[0]} ended with code {process.returncode}:\n{last_lines}")
    return Cost(seconds, usage.ru_maxrss * 1024)


def demo_scene(folder: Path, *options: str) -> Path:
    command = [str(CLIENT), "demo", "--scene-only", "-o", str(folder), *options]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "scene"


def train_command(scene: Path, options: list[str], out: Path, client: Path = CLIENT) -> list[str]:
    return [str(client), "train", str(scene), "-o", str(out), *options]


def read_report(out: Path) -> Report:
    report: Report = json.loads((out / "report.json").read_text())
    return report


def train(
    scene: Path,
    options: list[str],
    scratch: Path,
    env: dict[str, str] | None = None,
    client: Path = CLIENT,
) -> tuple[Cost, Report]:
    """`options` name the daemon, with PRIVATE or a socket."""
    out = Path(tempfile.mkdtemp(dir=scratch))
    cost = measure(train_command(scene, options, out, client), out.with_suffix(".log"), env)
    return cost, read_report(out)


class RpcError(RuntimeError):
    def __init__(self, method: str, error: dict[str, Any]) -> None:
        super().__init__(f"{method} failed: {error['message']}")
        self.code: str = error["data"]["code"]


def encode_request(method: str, params: dict[str, Any]) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def decode_result(method: str, text: bytes | str) -> Any:
    reply = json.loads(text)
    if "error" in reply:
        raise RpcError(method, reply["error"])
    return reply["result"]


def receive(connection: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        part = connection.recv(count - len(data))
        if not part:
            raise RuntimeError("the daemon closed the connection")
        data += part
    return data


def send_frame(connection: socket.socket, body: bytes) -> None:
    connection.sendall(LENGTH.pack(len(body)) + body)


def receive_frame(connection: socket.socket) -> bytes:
    return receive(connection, LENGTH.unpack(receive(connection, LENGTH.size))[0])


def timed_call(connection: socket.socket, method: str, **params: Any) -> tuple[float, Any]:
    """The seconds of the round trip, without encoding and decoding, and the result."""
    body = encode_request(method, params)
    start = time.perf_counter()
    send_frame(connection, body)
    reply = receive_frame(connection)
    return time.perf_counter() - start, decode_result(method, reply)


class Service:
    def __init__(self, pid: int, path: Path) -> None:
        self.pid, self.path = pid, path
        self.connection = self.connect()

    def connect(self) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.path))
        return connection

    def call(self, method: str, **params: Any) -> Any:
        return timed_call(self.connection, method, **params)[1]

    def submit(self, scene: Path, options: dict[str, Any]) -> int:
        return int(self.call("submit", input=str(scene), options=options)["id"])

    def wait(self, job_id: int) -> Any:
        job = self.call("wait", id=job_id)
        if job["state"] != "done":
            raise RuntimeError(f"the job is {job['state']}: {job['error']}")
        return job

    def run(self, scene: Path = Path("/"), **options: Any) -> Any:
        return self.wait(self.submit(scene, options))

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return pages * resource.getpagesize() / 2**20

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def serving(program: Path, *flags: str) -> Iterator[Service]:
    with tempfile.TemporaryDirectory(prefix="gtrain-") as state:
        log = Path(state) / "log"
        command = [str(program), "--state-dir", state, NO_CONFIG]
        command += ["--listen=off", "--http=127.0.0.1:0", *flags]
        with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as process:
            try:
                deadline = time.monotonic() + DEADLINE_SECONDS
                while "is ready" not in log.read_text():
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"{program.name} did not start:\n{log.read_text()}")
                    time.sleep(0.01)
                service = Service(process.pid, Path(state) / "gtrain.sock")
                with service.connection:
                    yield service
            finally:
                process.terminate()
