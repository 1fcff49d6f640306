"""Times `status` requests on a daemon's Unix socket while it trains."""

import subprocess
import time
from pathlib import Path

from harness import CLIENT, DAEMON, DEADLINE_SECONDS, serving, timed_call

PAUSE_SECONDS = 0.005  # Between requests, so that each finds the daemon's loop asleep.


def round_trips(scene: Path, options: list[str]) -> list[float]:
    timings: list[float] = []
    with serving(DAEMON, "--http=off") as service:
        submit = [str(CLIENT), f"--socket={service.path}", "submit", str(scene), *options]
        job_id = int(subprocess.check_output(submit))
        service.connection.settimeout(DEADLINE_SECONDS)
        while True:
            seconds, job = timed_call(service.connection, "status", id=job_id)
            if job["state"] == "done":
                return timings
            if job["state"] not in ("queued", "running"):
                raise RuntimeError(f"the job is {job['state']}: {job['error']}")
            if 0 < job["step"] < job["steps"]:
                timings.append(seconds)
            time.sleep(PAUSE_SECONDS)
