"""Measures how a run grows with its Gaussians, pixels and views, on enlarged demo scenes."""

import argparse
import math
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

import harness
from harness import PRIVATE, benchmark, demo_scene, megabytes, read_report, row, train_command

sys.path.append(str(Path(__file__).resolve().parents[1]))

from support.demo_files import CAMERA, IMAGE, DemoFiles, read_demo_files  # noqa: E402

# Every pixel of every step, and a few rebuilds, with a model that stays at its limit.
STEADY = ["--strategy=classic", "--densify-from-iter=0", "--densify-grad-threshold=1"]
FIRST_STEP_WORDS = "Gaussians on"  # The trainer logs them just before its loop.
PAIRS = 3  # Of runs, one after the other, since a host's speed drifts.


@dataclass(frozen=True)
class Size:
    gaussians: int
    width: int
    height: int
    views: int

    def __str__(self) -> str:
        return f"{self.gaussians:,} Gaussians, {self.views} views of {self.width}x{self.height}"


@dataclass
class Result:
    step_seconds: float
    device_bytes: int
    resident_bytes: int


def write_views(demo: DemoFiles, scene: Path, size: Size) -> None:
    """Views past the demo's own repeat them. Grain makes a file as slow to decode as a photo's."""
    views, records = demo.views, [struct.pack("<Q", size.views)]
    grain = np.random.default_rng(1).integers(-6, 7, (size.height, size.width, 3), np.int16)
    for i in range(size.views):
        pose, source = views[i % len(views)]
        path = scene / f"images/{i:05}.jpg"
        if i >= len(views):
            path.hardlink_to(scene / f"images/{i % len(views):05}.jpg")
        else:
            with Image.open(source) as image:
                pixels = np.asarray(image.resize((size.width, size.height))) + grain
            Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path, quality=92)
        records.append(IMAGE.pack(i + 1, *pose, demo.camera[1]) + path.name.encode() + bytes(9))
    (scene / "sparse/0/images.bin").write_bytes(b"".join(records))


def write_points(demo: DemoFiles, scene: Path, count: int) -> None:
    """New points lie between near neighbours, and so on the same surfaces."""
    known = demo.points
    xyz = known["xyz"].astype(np.float32)
    near = np.array([np.argpartition(((xyz - p) ** 2).sum(1), 6)[:6] for p in xyz])
    random = np.random.default_rng(2)
    source = random.integers(len(known), size=count)
    corners = near[source[:, None], random.integers(6, size=(count, 3))]
    points = known[source]
    points["id"] = np.arange(count) + 1
    points["xyz"] = (xyz[corners] * random.dirichlet([1, 1, 1], count)[..., None]).sum(1)
    points["xyz"] += random.normal(0, 1e-3 * float(xyz.std()), (count, 3))
    (scene / "sparse/0/points3D.bin").write_bytes(struct.pack("<Q", count) + points.tobytes())


def write_scene(demo: Path, size: Size) -> Path:
    scene = Path(tempfile.mkdtemp(dir=demo.parent))
    (scene / "images").mkdir()
    (scene / "sparse/0").mkdir(parents=True)
    files = read_demo_files(demo)
    *header, width, height, fx, fy, cx, cy = files.camera
    x, y = size.width / width, size.height / height
    camera = CAMERA.pack(*header, size.width, size.height, fx * x, fy * y, cx * x, cy * y)
    (scene / "sparse/0/cameras.bin").write_bytes(camera)
    write_views(files, scene, size)
    write_points(files, scene, size.gaussians)
    return scene


def enlarge(demo: Path, size: Size) -> Path:
    """In another process, since a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(write_scene, demo, size).result()


def train(
    scene: Path, size: Size, steps: int, sh_degree: int, rebuilds: int = 1, *more: str
) -> Result:
    interval = steps // (rebuilds + 1) + 1
    options = [*STEADY, f"--steps={steps}", f"--densification-interval={interval}"]
    options += [f"--sh-degree={sh_degree}", f"--max-gaussians={size.gaussians}"]
    cost, report = harness.train(scene, [*PRIVATE, *options, *more], scene.parent)
    return Result(report["train_seconds"] / steps, report["peak_bytes"], cost.peak_resident_bytes)


def measure_growth(demo: Path, usual: Size) -> None:
    print(f"Ten times the work of {usual}", flush=True)
    side = math.sqrt(10)
    larger = {
        "Gaussians": replace(usual, gaussians=10 * usual.gaussians),
        "pixels": replace(usual, width=int(side * usual.width), height=int(side * usual.height)),
        "views": replace(usual, views=10 * usual.views),
    }
    usual_scene = enlarge(demo, usual)
    for label, size in larger.items():
        scene, ratios = enlarge(demo, size), []
        steps = size.views  # With fewer, the decoding of unused views would count as the steps'.
        for _ in range(PAIRS):
            base, more = train(usual_scene, usual, steps, 2), train(scene, size, steps, 2)
            ratios.append(more.step_seconds / base.step_seconds)
        row(
            label,
            f"{statistics.median(ratios):5.1f} times the step"
            f" ({min(ratios):.1f} to {max(ratios):.1f}),"
            f" {more.device_bytes / base.device_bytes:4.1f} the device memory,"
            f" {more.resident_bytes / base.resident_bytes:4.1f} the resident memory",
        )


def measure_memory(demo: Path, size: Size) -> None:
    print(f"\nMemory for {size}", flush=True)
    photographs = 3 * size.views * size.width * size.height
    scene = enlarge(demo, size)
    for degree in 2, 3:
        # The second rebuild finds what the first left.
        result = train(scene, size, 10, degree, 2, "--checkpoint-every=3")
        row(
            f"SH degree {degree}",
            f"{megabytes(result.device_bytes)} on the device;"
            f" {megabytes(result.resident_bytes - photographs)} resident, photographs aside",
        )


def measure_start(demo: Path, size: Size) -> None:
    print(f"\nThe wait around the loop, for {size}", flush=True)
    scene = enlarge(demo, size)
    command = train_command(scene, [*PRIVATE, "--steps=300", "--holdout=8"], scene / "out")
    start, began = time.monotonic(), None
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        for line in process.stderr or []:
            if began is None and FIRST_STEP_WORDS.encode() in line:
                began = time.monotonic() - start
    seconds = time.monotonic() - start
    if process.returncode:
        raise RuntimeError(f"gtrainctl ended with code {process.returncode}")
    if began is None:
        raise RuntimeError(f"no line of the log has {FIRST_STEP_WORDS!r}, to mark the first step")
    report = read_report(scene / "out")
    row("before the first step", f"{began:.2f} s")
    row("after the last", f"{seconds - began - report['train_seconds']:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide every size, for a quick run")
    shrink = parser.parse_args().shrink

    def sized(*numbers: int) -> Size:
        return Size(*(max(number // shrink, 4) for number in numbers))

    with benchmark("large") as scratch:
        demo = demo_scene(scratch)
        measure_growth(demo, sized(40_000, 480, 360, 64))
        measure_memory(demo, sized(1_000_000, 1600, 1060, 8))
        measure_start(demo, sized(100_000, 1224, 816, 300))


if __name__ == "__main__":
    main()
