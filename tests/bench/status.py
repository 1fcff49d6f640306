"""Times `status` requests on a daemon's Unix socket while it trains."""

import argparse
import subprocess
import time
from pathlib import Path

from harness import CLIENT, DAEMON, DEADLINE_SECONDS, serving, timed_call

DAEMON_FLAGS = ["--devices", "--memory-limit", "--allocator", "--plugin", "--config"]
PAUSE_SECONDS = 0.005  # Between requests, so that each finds the daemon's loop asleep.


def split_options(options: list[str]) -> tuple[list[str], list[str]]:
    """The flags that `gtrainctl train` would give to a private daemon, and the job's options."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--private", action="store_true")
    for name in DAEMON_FLAGS:
        parser.add_argument(name, dest=name, action="append", default=[])
    given, rest = parser.parse_known_args(options)
    return [f"{name}={value}" for name in DAEMON_FLAGS for value in vars(given)[name]], rest


def round_trips(scene: Path, options: list[str]) -> list[float]:
    timings: list[float] = []
    flags, options = split_options(options)
    with serving(DAEMON, "--http=off", *flags) as service:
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
