"""Times a job on many large photographs, and measures the daemon's memory.

/usr/bin/python3 tests/scene/load_bench.py [--views 300] [--size 1152x864] [TRAIN_OPTION...]

The photographs are links to one JPEG, so the disk's cache is warm. With the default of one step,
the time is a bound on that to the first step: it also covers writing the results.
"""

import argparse
import math
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image


def write_scene(scene: Path, views: int, width: int, height: int, bend: float) -> None:
    (scene / "images").mkdir(parents=True)
    rng = np.random.default_rng(1)
    noise = rng.integers(0, 256, (height // 8, width // 8, 3), np.uint8)
    Image.fromarray(noise).resize((width, height), Image.BICUBIC).save(scene / "a.jpg", quality=90)
    poses = []
    for i in range(views):
        os.link(scene / "a.jpg", scene / f"images/{i:05}.jpg")
        half = math.pi * i / views
        poses.append(f"{i + 1} {math.cos(half)} 0 {math.sin(half)} 0 0 0 4 1 {i:05}.jpg\n\n")
    (scene / "images.txt").write_text("".join(poses))
    lens = f"{width} {width / 2} {height / 2} {bend}"
    (scene / "cameras.txt").write_text(f"1 SIMPLE_RADIAL {width} {height} {lens}\n")
    points = (f"1 {x} {y} {z} 99 99 99 0\n" for x, y, z in rng.uniform(-1, 1, (20000, 3)))
    (scene / "points3D.txt").write_text("".join(points))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", type=int, default=300)
    parser.add_argument("--size", default="1152x864")
    parser.add_argument("--distortion", type=float, default=0)
    parser.add_argument("--steps", default="1")
    asked, options = parser.parse_known_args()
    build = Path(os.environ.get("GTRAIN_BUILD", Path(__file__).parents[2] / "build"))
    width, height = map(int, asked.size.split("x"))
    with tempfile.TemporaryDirectory(prefix="gtrain-") as name:
        write_scene(Path(name) / "scene", asked.views, width, height, asked.distortion)
        command = [f"{build}/client/ctl/gtrainctl", "train", f"{name}/scene", "-o", f"{name}/out"]
        started = time.monotonic()
        subprocess.run([*command, "--private", "--steps", asked.steps, *options], check=True)
        seconds = time.monotonic() - started
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{seconds:.2f} s, {usage.ru_utime + usage.ru_stime:.2f} s of CPU, ", end="")
    print(f"{usage.ru_maxrss / 1024:.0f} MiB at most")


if __name__ == "__main__":
    main()
