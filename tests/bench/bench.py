"""Measures a training run of the real programs, then each kernel variant against the reference."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import floors
import peer
import status

BUILD = Path(os.environ.get("GTRAIN_BUILD", Path(__file__).resolve().parents[2] / "build"))
CLIENT = BUILD / "client/ctl/gtrainctl"
DAEMON = BUILD / "daemon/gtraind"
KERNEL_BENCH = BUILD / "tests/bench/kernel_bench"
MACHINE_BENCH = BUILD / "tests/bench/machine_bench"
DEFAULT_STEPS = 2000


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


def train(scene: Path, options: list[str], folder: Path) -> tuple[Cost, dict[str, Any]]:
    command = [str(CLIENT), "train", str(scene), "--private", "-o", str(folder), *options]
    cost = measure(command, folder.with_suffix(".log"))
    return cost, json.loads((folder / "report.json").read_text())


def row(label: str, value: str) -> None:
    print(f"  {label:<24}{value}", flush=True)


def megabytes(count: float) -> str:
    return f"{count / 1e6:.1f} MB"


def print_run(cost: Cost, report: dict[str, Any]) -> None:
    steps, seconds = report["steps"], report["train_seconds"]
    row("wall time", f"{cost.wall_seconds:.2f} s")
    row("training", f"{seconds:.2f} s for {steps:,} steps")
    row("outside the loop", f"{1 - seconds / cost.wall_seconds:.1%} of the wall time")
    row("steps a second", f"{steps / seconds:.1f}")
    if report["psnr"] is not None:
        row("PSNR", f"{report['psnr']:.2f} dB")
        row("SSIM", f"{report['ssim']:.3f}")
    row("Gaussians", f"{report['gaussians']:,}")
    row("peak resident memory", megabytes(cost.peak_resident_bytes))
    row("peak device memory", megabytes(report["peak_bytes"]))

    print("\nTime per stage")
    total = sum(report["op_seconds"].values())
    for name, spent in report["op_seconds"].items():
        row(name, f"{spent:8.3f} s {1e3 * spent / steps:9.3f} ms a step {spent / total:7.1%}")


def print_floors(report: dict[str, Any], label: str, rates: floors.Rates) -> None:
    print(
        f"\nFloors, at the {label} {rates.operations / 1e9:.0f} G multiply-adds a second, and"
        f" {rates.bytes / 1e9:.0f} GB a second over {megabytes(report['peak_bytes'])}"
    )

    def compare(label: str, floor: float, spent: float, note: str) -> None:
        milliseconds = 1e3 * floor / report["steps"]
        row(label, f"{milliseconds:8.3f} ms a step; takes {spent / floor:5.2f} times that{note}")

    stages = {name: floors.floor_of(name, report["work"], rates) for name in floors.OPERATIONS}
    for name, floor in stages.items():
        compare(name, floor.seconds, report["op_seconds"][name], f"; {floor.bound}")
    compare("whole step", sum(f.seconds for f in stages.values()), report["train_seconds"], "")


def physical_cores(processors: set[int]) -> int:
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = [Path(topology.format(number)) for number in processors]
    return len({path.read_text() if path.exists() else path for path in paths})


def compare_one_core(scene: Path, options: list[str], scratch: Path, all_cores: float) -> None:
    processors = os.sched_getaffinity(0)
    print("\nOne core against all", flush=True)
    os.sched_setaffinity(0, {min(processors)})
    try:
        _, report = train(scene, options, scratch / "one-core")
    finally:
        os.sched_setaffinity(0, processors)
    one_core = report["steps"] / report["train_seconds"]
    row("one core", f"{one_core:.1f} steps a second")
    row("all cores", f"{all_cores:.1f} steps a second")
    cores = f"{len(processors)} threads of {physical_cores(processors)} physical cores"
    row("speed-up", f"{all_cores / one_core:.2f} on {cores}")


def measure_status(scene: Path, options: list[str], scratch: Path) -> None:
    print("\nRound trips of status while training", flush=True)
    seconds = sorted(status.round_trips(DAEMON, CLIENT, scene, options, scratch / "state"))
    if not seconds:
        raise RuntimeError("the job ended before a round trip was timed; give more --steps")
    row("requests", f"{len(seconds):,}")
    for label, percent in ("median", 50), ("99th percentile", 99), ("slowest", 100):
        row(label, f"{1e3 * status.percentile(seconds, percent):.2f} ms")


def compare_peer(args: argparse.Namespace, scratch: Path, ours: Cost) -> None:
    steps = args.steps or DEFAULT_STEPS
    print(f"\nOpenSplat, {steps:,} steps on the same cores and views", flush=True)
    command = peer.command(args.peer, scratch / "peer", steps, args.downscale)
    theirs = measure(command, scratch / "peer.log", os.environ | peer.ENVIRONMENT)
    row("wall time", f"{theirs.wall_seconds:.2f} s")
    row("peak resident memory", megabytes(theirs.peak_resident_bytes))
    for label, ratio in (
        ("wall time ratio", ours.wall_seconds / theirs.wall_seconds),
        ("peak memory ratio", ours.peak_resident_bytes / theirs.peak_resident_bytes),
    ):
        row(label, f"gtrain takes {ratio:.3f} of it (1/{1 / ratio:.1f})")


def parse_arguments(argv: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Returns the benchmark's own arguments, and the options for `gtrainctl train`."""
    parser = argparse.ArgumentParser(
        prog="./dev bench",
        usage="%(prog)s [SCENE] [options] [options of gtrainctl train]",
        description=__doc__,
        epilog="Without SCENE, the demo scene is used.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--peer", type=Path, metavar="PATH", help="also run this OpenSplat binary; print ratios")
    add("--scaling", action="store_true", help="also train on one core; print the speed-up")
    add("--latency", action="store_true", help="also time status requests during a second run")
    add("--no-kernels", action="store_true", help="leave out the kernel variants")
    add("--steps", type=int, metavar="N", help="2,000, unless a preset or time limit is given")
    add("--holdout", type=int, default=8, metavar="N", help="score on every Nth view (8)")
    add("--downscale", type=int, default=1, metavar="N", help="shrink the photographs (1)")
    args, options = parser.parse_known_args(argv)
    args.scene = Path(options.pop(0)).resolve() if options and options[0][:1] != "-" else None
    if args.peer and not (args.peer.is_file() and os.access(args.peer, os.X_OK)):
        parser.error(f"--peer: {args.peer} is not a program")

    names = {option.partition("=")[0] for option in options}
    if args.steps is None and not names & {"--preset", "--time-limit"}:
        args.steps = DEFAULT_STEPS
    if args.steps is not None:
        options += ["--steps", str(args.steps)]
    return args, [*options, "--holdout", str(args.holdout), "--downscale", str(args.downscale)]


def run(args: argparse.Namespace, options: list[str], scratch: Path) -> None:
    scene = args.scene or demo_scene(scratch)
    if args.peer:  # First, so that a scene which does not suit it is refused at once.
        peer.copy_training_views(scene, scratch / "peer", args.holdout)

    print(f"Training {args.scene or 'the demo scene'} with {' '.join(options)}", flush=True)
    cost, report = train(scene, options, scratch / "all-cores")
    print_run(cost, report)
    if report["work"] and len(report["devices"]) == 1:
        rates = floors.measure_rates(MACHINE_BENCH, report["kernels"], report["peak_bytes"])
        for label in rates:
            print_floors(report, label, rates[label])
    if args.scaling:
        compare_one_core(scene, options, scratch, report["steps"] / report["train_seconds"])
    if args.latency:
        measure_status(scene, options, scratch)
    if args.peer:
        compare_peer(args, scratch, cost)
    if not args.no_kernels:
        print(flush=True)
        subprocess.run([KERNEL_BENCH], check=True)


def main() -> None:
    args, options = parse_arguments(sys.argv[1:])
    try:
        with tempfile.TemporaryDirectory(prefix="gtrain-bench-") as scratch:
            run(args, options, Path(scratch))
    except (RuntimeError, OSError, subprocess.SubprocessError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
