"""Trains a scene at several sizes, on as many devices as there are, and prints the scores.

Usage: sweep.py SCENE OUTPUT [STEPS]
"""

import itertools
import sys
from pathlib import Path

import gtrain


def sweep(scene: str, output: Path, steps: str = "2000") -> None:
    with gtrain.connect_or_start() as client:
        jobs = {
            f"{count}-sh{degree}": client.submit(
                scene, tag="sweep", steps=steps, holdout=8, max_gaussians=count, sh_degree=degree
            )
            for count, degree in itertools.product([10_000, 40_000], [0, 3])
        }
        for name, job in jobs.items():
            try:
                job.wait()
            except gtrain.JobError as error:
                print(f"{name:10} {error}")
                continue
            report = job.fetch(output / name).report
            print(f"{name:10} {report['psnr']:.2f} dB in {report['train_seconds']:.1f} s")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    sweep(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])
