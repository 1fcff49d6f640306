"""Measures what a second device of one core gives: a faster job, more jobs, and a larger scene."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import (
    DAEMON,
    PRIVATE,
    Report,
    benchmark,
    demo_scene,
    megabytes,
    physical_cores,
    row,
    serving,
    train,
)

Figures = dict[str, float]
DEVICES = ["cpu:0", "cpu:1"]
REPLICATE = ["--parallel=replicate"]
DOUBLED = [*REPLICATE, "--double-buffer"]
LINK_SHARES = [0.2, 0.5]  # A slowed link takes this much of the time that computing does.


class Trainer:
    """Trains one scene on the first one or two of this process's cores."""

    def __init__(self, scene: Path, options: list[str], scratch: Path) -> None:
        self.scene, self.options, self.scratch = scene, options, scratch
        first, *others = sorted(os.sched_getaffinity(0))
        apart = [other for other in others if physical_cores({first, other}) == 2]
        if not others:
            raise RuntimeError("this needs two cores")
        self.cores = [first, (apart or others)[0]]

    def pin(self, count: int) -> str:
        os.sched_setaffinity(0, self.cores[:count])
        return "--devices=" + ",".join(DEVICES[:count])

    def run(self, flags: list[str], env: dict[str, str] | None = None) -> Report:
        return train(self.scene, [*self.options, *flags], self.scratch, env)[1]

    def together(self, count: int, flags: list[str], link_speed: float = 0) -> Report:
        env = os.environ | {"GTRAIN_LINK_SPEED": str(link_speed or "")}
        return self.run([*PRIVATE, self.pin(count), f"--device-count={count}", *flags], env)

    def two_jobs(self, count: int) -> float:
        """Seconds from submitting two jobs to one daemon until both have their results."""
        with serving(DAEMON, "--http=off", self.pin(count)) as service:
            start = time.monotonic()
            with ThreadPoolExecutor() as pool:
                list(pool.map(self.run, [[f"--socket={service.path}"]] * 2))
            return time.monotonic() - start


def describe(label: str, report: Report, alone: Report) -> float:
    seconds: float = report["train_seconds"]
    speed_up: float = alone["train_seconds"] / seconds
    row(
        label,
        f"{seconds:7.2f} s, speed-up {speed_up:.2f}, "
        f"{report['psnr']:.2f} dB, {report['sent_bytes_per_step'] / 1e3:,.0f} kB a step, "
        f"peak {megabytes(max(report['device_peak_bytes']))}",
    )
    return speed_up


def one_job(trainer: Trainer) -> Figures:
    print("\nOne job; bytes and peaks are for each device")
    alone = trainer.together(1, [])
    describe("one device", alone, alone)
    return {"shard": describe("shard", trainer.together(2, []), alone)}


def replicas(trainer: Trainer) -> Figures:
    print("\nOne job on replicas")
    alone = trainer.together(1, [])
    modes = {"replicate": REPLICATE, "double buffer": DOUBLED}
    return {name: describe(name, trainer.together(2, modes[name]), alone) for name in modes}


def two_jobs(trainer: Trainer) -> Figures:
    print("\nTwo independent jobs, with loading and fetching")
    one, two = trainer.two_jobs(1), trainer.two_jobs(2)
    row("one device", f"{one:7.2f} s")
    row("two devices", f"{two:7.2f} s, speed-up {one / two:.2f}")
    return {"two jobs": one / two}


def idle_seconds(report: Report) -> float:
    """A device's time without a stage to compute. Unlike the total, it ignores the cores' speed."""
    computing = sum(seconds for op, seconds in report["op_seconds"].items() if op != "reduce")
    return float(report["train_seconds"] - computing / len(report["devices"]))


def slowed_link(trainer: Trainer) -> Figures:
    print("\nReplicas over a slowed link")
    fast = trainer.together(2, DOUBLED)
    figures = {}
    for share in LINK_SHARES:
        transfer = share * fast["train_seconds"]
        speed = fast["sent_bytes_per_step"] * fast["steps"] / transfer
        row("link", f"{megabytes(speed)} a second, so {transfer:.2f} s of transfers")
        hidden = {}
        for label, flags in ("one buffer", REPLICATE), ("double buffer", DOUBLED):
            slow = trainer.together(2, flags, speed)
            hidden[label] = 1 - (idle_seconds(slow) - idle_seconds(fast)) / transfer
            row(label, f"{slow['train_seconds']:7.2f} s, which hides {hidden[label]:.0%}")
        figures[f"hidden of {share:.0%}"] = hidden["double buffer"]
    return figures


PARTS = {"job": one_job, "replicas": replicas, "jobs": two_jobs, "link": slowed_link}


def repeat(part: Callable[[Trainer], Figures], trainer: Trainer, times: int) -> None:
    runs = []
    for _ in range(times):
        runs.append(part(trainer))
        trainer.cores.reverse()  # One may be the quicker.
    if times > 1:
        print(f"\nOf {times} runs")
        for label in runs[0]:
            values = sorted(run[label] for run in runs)
            median = statistics.median(values)
            row(label, f"median {median:.2f}, from {values[0]:.2f} to {values[-1]:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [SCENE] [options] [options of gtrainctl train]",
        description=__doc__,
        epilog="Without SCENE, the demo scene is used. Build first, and keep the machine quiet.",
        allow_abbrev=False,
    )
    parser.add_argument("--only", choices=PARTS, help="measure one part")
    parser.add_argument("--steps", default="2000", metavar="N", help="views to train on (2,000)")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="for a noisy machine")
    args, options = parser.parse_known_args()
    scene = Path(options.pop(0)).resolve() if options and options[0][:1] != "-" else None
    with benchmark("scaling") as scratch:
        options = ["--holdout=8", f"--steps={args.steps}", *options]
        trainer = Trainer(scene or demo_scene(scratch), options, scratch)
        cores = physical_cores(set(trainer.cores))
        print(f"Training with {' '.join(options)}, on 2 threads of {cores} physical cores")
        for part in [args.only] if args.only else PARTS:
            repeat(PARTS[part], trainer, args.repeat)


if __name__ == "__main__":
    main()
