"""Whole jobs on scenes as people bring them. GTRAIN_TEST_LONG=1 makes them larger."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from lenses import rays_of, undistort
from saving import edit, save_picture, write_blender, write_transforms

from support.captures import Capture
from support.renderer import Model
from support.settings import LONG

WIDTH, HEIGHT, VIEWS, STEPS = (160, 120, 32, 1000) if LONG else (48, 36, 12, 200)
HOLDOUT = 4


@pytest.fixture(scope="module")
def fine(demo_scene):
    return Capture.read_demo(demo_scene(f"{2 * WIDTH}x{2 * HEIGHT}", VIEWS))


@pytest.fixture(scope="module")
def demo(fine):
    return fine.halved()


@pytest.fixture
def train(start_daemon):
    rpc = start_daemon(program="daemon/gtraind").connect()
    rpc.socket.settimeout(3600)

    def run(scene, **options):
        job = rpc.run(scene, **{"steps": STEPS, "holdout": HOLDOUT, **options})
        assert job["state"] == "done", job["error"]
        return json.loads(rpc.fetch(job["id"], "report.json")), rpc.fetch(job["id"], "model.ply")

    return run


def judged(ply, capture):
    return Model(ply).psnr(capture, capture.views[::HOLDOUT])


@pytest.mark.quality
def test_every_dialect_trains_alike(train, demo, folder):
    scenes = [
        shutil.make_archive(folder / "a", "zip", demo.write(folder / "Säule 東")),
        write_transforms(folder / "ngp", demo, aabb_scale=4),
        write_blender(folder / "blender", demo, tests=range(0, VIEWS, HOLDOUT)),
    ]
    scores = [train(scene)[0]["psnr"] for scene in scenes]
    print("PSNR", scores)
    assert max(scores) - min(scores) < 0.2


def through_lens(fine, model, parameters, focal):
    """What a lens of this focal length, in fine pixels, would have seen; then halved."""
    size = fine.views[0].pixels.shape[1::-1]
    rays = undistort(model, parameters, rays_of(size, [focal, focal, *fine.centre]))
    places = rays.transpose(1, 2, 0) * fine.focal + fine.centre - 0.5
    whole = np.floor(places).astype(int)

    def weight(offset, axis):  # Lanczos, so that resampling adds no blur of its own.
        distance = places[..., axis] - whole[..., axis] - offset
        return np.sinc(distance) * np.sinc(distance / 2)

    taps = [(x, y, weight(x, 0) * weight(y, 1)) for x in range(-1, 3) for y in range(-1, 3)]

    def resample(_, pixels):
        padded = np.pad(pixels, [(8, 8), (8, 8), (0, 0)], "edge")
        total = sum(
            w[..., None] * padded[whole[..., 1] + y + 8, whole[..., 0] + x + 8] for x, y, w in taps
        )
        return total / sum(w for _, _, w in taps)[..., None]

    return replace(fine.with_pixels(resample), focal=np.array([focal, focal])).halved()


@pytest.mark.quality
def test_distorted_cameras_train_as_well_as_the_pinhole(train, fine, demo, folder):
    def score(scene):  # One seed's is off by 0.3 dB.
        return np.mean([judged(train(scene, seed=seed)[1], demo) for seed in range(3)])

    scores = [score(demo.write(folder / "plain"))]
    for model, parameters, zoom in [
        ("OPENCV", [0.1, 0.02, 0.004, -0.003], 1),
        ("OPENCV_FISHEYE", [0.03, -0.01, 0, 0], 1.09),
    ]:
        bent = through_lens(fine, model, parameters, zoom * fine.focal[0])
        cameras = bent.write(folder / model) / "sparse/0/cameras.txt"
        edit(cameras, "PINHOLE", model)
        cameras.write_text(" ".join(map(str, [cameras.read_text().strip(), *parameters])))
        scores.append(score(folder / model))
    print("PSNR", scores)
    assert min(scores) > scores[0] - 1


@pytest.mark.quality
def test_masked_pixels_teach_nothing(train, demo, folder):
    kept = np.ones((HEIGHT, WIDTH, 1), bool)
    kept[HEIGHT // 3 : HEIGHT // 2, WIDTH // 3 : WIDTH // 2] = False
    plies = []
    for level in (0, 255):
        spoilt = demo.with_pixels(lambda i, p, to=level: np.where(kept, p, to) if i % 2 else p)
        scene = spoilt.write(folder / str(level))
        for i in range(1, VIEWS, 2):
            save_picture(scene / f"masks/{i:03}.png", kept[..., 0])
        plies.append(train(scene, steps=60)[1])
    assert plies[0] == plies[1]


@pytest.mark.quality
def test_far_places_strays_and_no_points_train_well(train, demo, folder):
    plain = judged(train(demo.write(folder / "plain"))[1], demo)
    shift = np.array([5e5, 5e6, 300])
    report, ply = train(demo.moved([1, 0, 0, 0], 1, shift).write(folder / "far"))
    far = judged(ply, demo.moved([1, 0, 0, 0], 1, shift - report["offset"]))
    points = demo.points.copy()
    points[:6] = np.array([[1e2], [1e3], [1e6], [-1e2], [-1e9], [1e30]]) * [1, 0.1, 0.5]
    strays = judged(train(replace(demo, points=points).write(folder / "strays"))[1], demo)
    bare = judged(train(replace(demo, points=points[:0]).write(folder / "bare"))[1], demo)
    print("PSNR", plain, far, strays, bare)
    assert min(far, strays) > plain - 0.7
    assert bare > plain - (1.5 if LONG else 5)  # Few views are too far apart to match well.


def test_a_small_cache_gives_the_same_model(train, capture, folder):
    large = capture.with_pixels(lambda _, pixels: pixels.repeat(6, 0).repeat(6, 1))
    large = replace(
        large, views=large.views * 3, focal=6 * capture.focal, centre=6 * capture.centre
    )
    scene, options = large.write(folder / "s"), {"steps": 40, "max_gaussians": 100, "holdout": 9}
    assert 18 * large.views[0].pixels.size > 1 << 20
    assert train(scene, photo_cache=1, **options)[1] == train(scene, **options)[1]


@pytest.mark.skipif(not LONG or not shutil.which("colmap"), reason="takes minutes of real COLMAP")
def test_a_video_of_the_demo_becomes_a_model(train, demo_scene, folder):
    scene = Capture.read_demo(demo_scene("480x360", views=64)).write(folder / "s")
    command = ["ffmpeg", "-v", "error", "-i", scene / "images/%03d.png", "-crf", "14"]
    subprocess.run([*command, folder / "demo.mp4"], check=True)
    report, _ = train(folder / "demo.mp4", holdout=8)
    assert report["train_views"] >= 50 and report["psnr"] > 24
