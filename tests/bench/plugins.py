"""Measures what the engine takes for an op, and what host ops that block leave of four devices."""

import argparse
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, DAEMON, Report, benchmark, demo_scene, row, serving, train

DEVICES = 4
BLOCK_MS = 20
# So little arithmetic that four CPU devices do not compete for two cores.
SCENE = ["--scene-size=32x24", "--scene-views=8"]
OPTIONS = [f"--block-ms={BLOCK_MS}", "--max-gaussians=500", "--sh-degree=0"]


class Trainer:
    def __init__(self, scene: Path, steps: int, socket: Path) -> None:
        self.scene, self.steps, self.socket = scene, steps, socket

    def train(self, steps: int, flags: list[str]) -> Report:
        options = [*OPTIONS, f"--socket={self.socket}", f"--steps={steps}", *flags]
        return train(self.scene, options, self.scene.parent)[1]

    def one_job(self, devices: int) -> float:
        """Views a second. Each replica takes a view, and has a host op of its own."""
        flags = [f"--device-count={devices}", "--parallel=replicate"]
        report = self.train(self.steps * devices, flags)
        return float(report["steps"] / report["train_seconds"])

    def separate_jobs(self, count: int) -> float:
        """Views a second, from the first submission to the last result."""
        start = time.monotonic()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(self.train, [self.steps] * count, [[]] * count))
        return count * self.steps / (time.monotonic() - start)


def blocking_ops(scratch: Path, steps: int) -> None:
    plugin = f"--plugin={BUILD}/tests/plugins/probe.so"
    devices = "--devices=" + ",".join(f"cpu:{i}" for i in range(DEVICES))
    with serving(DAEMON, plugin, devices) as service:
        trainer = Trainer(demo_scene(scratch, *SCENE), steps, service.path)
        print(f"\nViews a second, with a host op that holds each device up for {BLOCK_MS} ms")
        for label, pace in ("one job", trainer.one_job), ("a job each", trainer.separate_jobs):
            one, many = pace(1), pace(DEVICES)
            row(label, f"{one:.1f} on one device, {many:.1f} on four: {many / one:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Run `ninja -C build` first, and keep the machine quiet."
    )
    parser.add_argument("--steps", type=int, default=200, help="steps on each device (200)")
    args = parser.parse_args()
    with benchmark("plugins") as scratch:
        print("The engine, with ops that do nothing", flush=True)
        subprocess.run([BUILD / "tests/bench/engine_bench"], check=True)
        blocking_ops(scratch, args.steps)


if __name__ == "__main__":
    main()
