"""Measures a training run of the real programs, then each kernel variant against the reference."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

import floors
import peer
import status
from harness import (
    BUILD,
    CLIENT,
    PRIVATE,
    Cost,
    Report,
    benchmark,
    demo_scene,
    measure,
    megabytes,
    percentile,
    physical_cores,
    row,
    train,
)

KERNEL_BENCH = BUILD / "tests/bench/kernel_bench"
MACHINE_BENCH = BUILD / "tests/bench/machine_bench"
MODELLED_DAEMON = BUILD / "tests/bench/gtraind-modelled"
MODELLED_CORES = [1, 2, 8, 16, 64]
DEFAULT_STEPS = 2000


def print_run(cost: Cost, report: Report) -> None:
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


def print_floors(report: Report, label: str, rates: floors.Rates) -> None:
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


def compare_one_core(scene: Path, options: list[str], scratch: Path, all_cores: float) -> None:
    processors = os.sched_getaffinity(0)
    print("\nOne core against all", flush=True)
    os.sched_setaffinity(0, {min(processors)})
    try:
        _, report = train(scene, [*PRIVATE, *options], scratch)
    finally:
        os.sched_setaffinity(0, processors)
    one_core = report["steps"] / report["train_seconds"]
    row("one core", f"{one_core:.1f} steps a second")
    row("all cores", f"{all_cores:.1f} steps a second")
    cores = f"{len(processors)} threads of {physical_cores(processors)} physical cores"
    row("speed-up", f"{all_cores / one_core:.2f} on {cores}")


def train_modelled(scene: Path, options: list[str], scratch: Path, cores: int) -> Report:
    client = Path(shutil.copy(CLIENT, scratch))  # It starts the gtraind that lies beside it.
    shutil.copy(MODELLED_DAEMON, scratch / "gtraind")
    env = os.environ | {"GTRAIN_MODEL_CORES": str(cores)}
    return train(scene, [*PRIVATE, "--devices=cpu:0", *options], scratch, env, client)[1]


def model_cores(scene: Path, options: list[str], scratch: Path) -> None:
    print("\nSpeed-up on more cores: a model, from the times of the tasks", flush=True)
    row("cores", " ".join(f"{name[-8:]:>8}" for name in [*floors.OPERATIONS, "loop"]))
    alone: list[float] = []
    for cores in MODELLED_CORES:
        report = train_modelled(scene, options, scratch, cores)
        seconds = [*map(report["op_seconds"].get, floors.OPERATIONS), report["train_seconds"]]
        alone = alone or seconds
        row(str(cores), " ".join(f"{a / b:8.1f}" for a, b in zip(alone, seconds, strict=True)))


def measure_status(scene: Path, options: list[str]) -> None:
    print("\nRound trips of status while training", flush=True)
    seconds = sorted(status.round_trips(scene, options))
    if not seconds:
        raise RuntimeError("the job ended before a round trip was timed; give more --steps")
    row("requests", f"{len(seconds):,}")
    for label, percent in ("median", 50), ("99th percentile", 99), ("slowest", 100):
        row(label, f"{1e3 * percentile(seconds, percent):.2f} ms")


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
    add("--model-cores", action="store_true", help="also model the speed-up on up to 64 cores")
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
    if args.model_cores and names & {"--time-limit", "--devices", "--device-count"}:
        parser.error("--model-cores needs one CPU device, and a run that no clock ends")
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
    cost, report = train(scene, [*PRIVATE, *options], scratch)
    print_run(cost, report)
    if report["work"] and len(report["devices"]) == 1:
        rates = floors.measure_rates(MACHINE_BENCH, report["kernels"], report["peak_bytes"])
        for label in rates:
            print_floors(report, label, rates[label])
    if args.scaling:
        compare_one_core(scene, options, scratch, report["steps"] / report["train_seconds"])
    if args.model_cores:
        model_cores(scene, options, scratch)
    if args.latency:
        measure_status(scene, options)
    if args.peer:
        compare_peer(args, scratch, cost)
    if not args.no_kernels:
        print(flush=True)
        subprocess.run([KERNEL_BENCH], check=True)


def main() -> None:
    args, options = parse_arguments(sys.argv[1:])
    with benchmark("bench") as scratch:
        run(args, options, scratch)


if __name__ == "__main__":
    main()
