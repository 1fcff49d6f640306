"""Times `status` requests on a daemon's Unix socket while it trains."""

import json
import math
import socket
import struct
import subprocess
import time
from pathlib import Path
from typing import Any

LENGTH = struct.Struct("<I")
DEADLINE_SECONDS = 30
PAUSE_SECONDS = 0.005  # Between requests, so that each finds the daemon's loop asleep.


def percentile(ordered: list[float], percent: float) -> float:
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def receive(connection: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count:
        part = connection.recv(count - len(data))
        if not part:
            raise RuntimeError("the daemon closed the connection")
        data += part
    return data


def time_status(connection: socket.socket, job_id: int) -> tuple[float, dict[str, Any]]:
    request = {"jsonrpc": "2.0", "id": 1, "method": "status", "params": {"id": job_id}}
    body = json.dumps(request).encode()
    start = time.perf_counter()
    connection.sendall(LENGTH.pack(len(body)) + body)
    reply = receive(connection, LENGTH.unpack(receive(connection, LENGTH.size))[0])
    return time.perf_counter() - start, json.loads(reply)["result"]


def time_until_trained(path: Path, job_id: int) -> list[float]:
    timings: list[float] = []
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(DEADLINE_SECONDS)
        connection.connect(str(path))
        while True:
            seconds, job = time_status(connection, job_id)
            if job["state"] == "done":
                return timings
            if job["state"] not in ("queued", "running"):
                raise RuntimeError(f"the job is {job['state']}: {job['error']}")
            if 0 < job["step"] < job["steps"]:
                timings.append(seconds)
            time.sleep(PAUSE_SECONDS)


def round_trips(
    daemon: Path, client: Path, scene: Path, options: list[str], state: Path
) -> list[float]:
    """Trains on a daemon of its own, which stops when our end of its lifeline closes."""
    path = state / "gtrain.sock"
    ours, theirs = socket.socketpair()
    command = [str(daemon), "--state-dir", str(state), "--socket", str(path)]
    command += ["--private-fd", str(theirs.fileno())]
    with subprocess.Popen(command, pass_fds=[theirs.fileno()]), ours:
        theirs.close()
        ours.settimeout(DEADLINE_SECONDS)
        greeting = ours.recv(1024).decode(errors="replace").strip()
        if greeting != "ready":
            raise RuntimeError(f"the daemon did not start: {greeting}")
        submit = [str(client), "--socket", str(path), "submit", str(scene), *options]
        return time_until_trained(path, int(subprocess.check_output(submit)))
