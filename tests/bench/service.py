"""Measures the daemon as a service: checkpoints, a crowd, a long queue, and doing nothing."""

import argparse
import contextlib
import resource
import statistics
import time
from pathlib import Path

from harness import BUILD, DAEMON, benchmark, demo_scene, percentile, serving, timed_call

TINY = BUILD / "tests/jobs/gtraind-tiny"


def measure_checkpoints(scene: Path, steps: int, rounds: int) -> None:
    """One checkpoint is lost in the noise of a run, so this takes many and divides."""
    every = max(steps // 100, 1)
    with serving(DAEMON, "--checkpoint-interval", "off") as service:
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
                timed_call(crowd[i % connections], "status", id=1 + i * 7919 % jobs)[0]
                for i in range(jobs)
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
    if args.steps and (args.steps < 2 or args.rounds < 1):
        parser.error("checkpoints need at least 2 --steps and 1 of --rounds")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with benchmark("service") as scratch:
        if args.steps:
            scene = args.scene.resolve() if args.scene else demo_scene(scratch)
            measure_checkpoints(scene, args.steps, args.rounds)
        measure_queue(args.jobs, args.connections, args.idle_seconds)


if __name__ == "__main__":
    main()
