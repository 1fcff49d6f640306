"""Sets up a run of OpenSplat on the views that gtrain trains on."""

import shutil
import struct
from pathlib import Path

ENVIRONMENT = {"OMP_WAIT_POLICY": "passive"}

# Its defaults never densify in a short run. These are for 2,000 steps, and stretch for more.
# They never shrink: it has crashed when told to densify every few steps.
SCHEDULE_STEPS = 2000
SCHEDULE = {
    "--densify-from": 100,
    "--refine-every": 300,
    "--densify-until": 2000,
    "--sh-degree-interval": 500,
    "--resolution-schedule": 900,
}

# A record of images.bin: id, pose and camera; a name that ends in NUL; a count, then observations.
COUNT = struct.Struct("<Q")
HEAD_BYTES = 4 + 7 * 8 + 4
OBSERVATION_BYTES = 24


def without_held_out(images: bytes, holdout: int) -> bytes:
    """Drops every `holdout`th view in name order, from the first, from an images.bin."""
    records = []
    end = COUNT.size
    for _ in range(COUNT.unpack_from(images)[0]):
        start = end
        name_end = images.index(0, start + HEAD_BYTES)
        (observations,) = COUNT.unpack_from(images, name_end + 1)
        end = name_end + 1 + COUNT.size + observations * OBSERVATION_BYTES
        records.append((images[start + HEAD_BYTES : name_end], images[start:end]))
    if end > len(images):
        raise ValueError("the last view is cut short")
    kept = [record for i, (_, record) in enumerate(sorted(records)) if not holdout or i % holdout]
    return COUNT.pack(len(kept)) + b"".join(kept)


def copy_training_views(scene: Path, folder: Path, holdout: int) -> None:
    places = [scene / "sparse/0", scene / "sparse", scene]
    model = next((place for place in places if (place / "images.bin").is_file()), None)
    if model is None or not (scene / "images").is_dir():
        raise RuntimeError(f"--peer needs a binary COLMAP model and an images folder in {scene}")
    try:
        images = without_held_out((model / "images.bin").read_bytes(), holdout)
    except (ValueError, OverflowError, struct.error) as error:
        raise RuntimeError(f"{model / 'images.bin'} is cut short or damaged") from error
    copy = folder / "sparse/0"
    copy.mkdir(parents=True)
    (copy / "images.bin").write_bytes(images)
    for name in "cameras.bin", "points3D.bin":
        shutil.copyfile(model / name, copy / name)
    (folder / "images").symlink_to(scene.resolve() / "images")


def command(program: Path, folder: Path, steps: int, downscale: int) -> list[str]:
    words = [str(program.resolve()), str(folder), "--cpu", "-n", str(steps)]
    words += ["--num-downscales", "1", "--downscale-factor", str(downscale)]
    for flag, value in SCHEDULE.items():
        words += [flag, str(max(value, value * steps // SCHEDULE_STEPS))]
    return [*words, "-o", str(folder / "model.ply")]
