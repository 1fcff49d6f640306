"""Lenses, masks, sizes and damage."""

from dataclasses import replace

import numpy as np
import pytest
from lenses import MODELS, distort, rays_of
from PIL import Image
from saving import frames_of, save_picture, write_transforms

from support.captures import View

SIZE = np.array([64, 48])


def write_one_view(scene, camera, pixels, name="a.png", **options):
    save_picture(scene / "images" / name, pixels, **options)
    (scene / "cameras.txt").write_text("1 " + " ".join(map(str, camera)))
    (scene / "images.txt").write_text(f"1 1 0 0 0 0 0 0 1 {name}\n")
    return scene


def write_ramps(scene, model, parameters, focals):
    """Red and green are four times a pixel's place, so a resampled pixel says where it is from."""
    x, y = 4 * rays_of(SIZE, [1, 1, 0, 0])
    camera = [model, *SIZE, *focals, 30, 25, *parameters]
    return write_one_view(scene, camera, np.dstack([x, y, 0 * x]))


def check_ramps(loaded, model, parameters, focals):
    view, planes = loaded.views[0], loaded.planes[0]
    bent = distort(model, parameters, *rays_of(view["size"], view["lens"]))
    places = bent.transpose(1, 2, 0) * focals + [30, 25]
    margin = np.minimum(places, SIZE - places).min(axis=2)
    assert np.abs(planes[:2].transpose(1, 2, 0) / 4 - places)[margin > 2].max() < 0.14
    counts = planes[3] == 255 if view["masked"] else np.ones_like(margin, bool)
    assert (counts == (margin > 0))[np.abs(margin) > 0.02].all()


@pytest.mark.parametrize("model", MODELS)
def test_each_camera_model_is_undistorted_and_its_gaps_masked(load, folder, model):
    parameters, has_one_focal = MODELS[model]
    focals = [50] if has_one_focal else [50, 46]
    check_ramps(
        load(write_ramps(folder / "s", model, parameters, focals)), model, parameters, focals
    )


def test_a_wide_fisheye_keeps_its_view(load, folder):
    focal = 32 / np.radians(60)
    loaded = load(write_ramps(folder / "s", "OPENCV_FISHEYE", [0] * 4, [focal, focal]))
    check_ramps(loaded, "OPENCV_FISHEYE", [0] * 4, [focal, focal])
    assert np.degrees(2 * np.arctan(loaded.views[0]["size"][0] / 2 / focal)) > 110


def test_rays_past_the_fold_of_a_lens_are_masked(load, folder):
    loaded = load(write_ramps(folder / "s", "SIMPLE_RADIAL", [-0.5], [30]))
    radii = np.hypot(*rays_of(loaded.views[0]["size"], loaded.views[0]["lens"]))
    mask = loaded.planes[0][3]  # r - r^3 / 2 peaks at 0.816.
    assert (mask[radii > 0.83] == 0).all() and (mask[radii < 0.79] == 255).all()


@pytest.mark.parametrize(
    "model, keys",
    [
        ("OPENCV", {"k1": 0.2, "k2": -0.1, "p1": 0.03, "p2": -0.02}),
        ("OPENCV", {"distortion_params": [0.2, -0.1, 0, 0, 0.03, -0.02]}),
        ("OPENCV_FISHEYE", {"k1": 0.1, "k2": -0.2, "k3": 0.3, "k4": 0.4, "is_fisheye": True}),
        (
            "OPENCV_FISHEYE",
            {"distortion_params": [0.1, -0.2, 0.3, 0.4], "camera_model": "OPENCV_FISHEYE"},
        ),
    ],
)
def test_lenses_in_transforms_json(load, capture, folder, model, keys):
    scene = write_ramps(folder / "s", model, [], [])
    top = {"fl_x": 50, "fl_y": 46, "cx": 30, "cy": 25, "w": 64, "h": 48, **keys}
    write_transforms(scene, capture, frames_of(capture, "images/a.png")[:1], **top)
    check_ramps(load(scene), model, MODELS[model][0], [50, 46])


def test_webp_keeps_its_alpha(load, attempt, folder):
    pixels = np.random.default_rng(1).integers(1, 256, (6, 8, 4))
    scene = write_one_view(
        folder / "s", ["PINHOLE", 8, 6, 9, 9, 4, 3], pixels, "a.webp", lossless=True
    )
    assert (load(scene).planes[0].transpose(1, 2, 0) == pixels).all()
    path = scene / "images/a.webp"
    path.write_bytes(path.read_bytes()[:-20])
    assert "a.webp: the WebP file is truncated" in attempt(scene).error


def test_masks_for_some_photographs(load, attempt, capture, folder):
    scene = capture.write(folder / "s")
    kept = np.zeros((24, 32), bool)
    kept[8:, 16:] = True
    save_picture(scene / "masks/000.png.png", kept)
    save_picture(scene / "masks/001.png", 255 * kept[::2, ::2])
    save_picture(scene / "masks/002.jpg", 255 * kept)
    save_picture(scene / "masks/003.png", np.dstack([0 * kept] * 3 + [255 * kept]))
    save_picture(scene / "images/dynamic_mask_004.png", ~kept)
    loaded = load(scene)
    assert "5 of 6 photographs have masks; the others are used whole" in loaded.log
    assert [view["masked"] for view in loaded.views] == [True] * 5 + [False]
    assert all((planes[3] == 255 * kept).all() for planes in loaded.planes[:5])
    small = load(scene, downscale=3).planes[0][3]
    assert set(small.flat) == {0, 255} and np.argwhere(small)[0].tolist() == [3, 6]
    load(scene, masks=False).assert_is(capture)

    (scene / "sparse/0/cameras.txt").write_text("1 SIMPLE_RADIAL 32 24 30 16 12 -0.05")
    bent = load(scene).planes[0][3] == 255
    assert not (bent & ~kept).any() and bent.sum() > 0.8 * kept.sum()
    save_picture(scene / "masks/001.png", kept.T)
    assert "masks/001.png: the mask is 24x32 but its photograph is 32x24" in attempt(scene).error


@pytest.mark.parametrize(
    "options, size",
    [
        ({}, [2048, 20]),
        ({"max_side": 4000}, [2501, 25]),
        ({"max_side": 100}, [100, 1]),
        ({"resolution": 2}, [1250, 12]),
        ({"resolution": -1}, [1600, 15]),
        ({"resolution": 300}, [300, 2]),
        ({"downscale": 2}, [1251, 13]),
    ],
)
def test_sizes(load, folder, options, size):
    scene = write_one_view(
        folder / "s", ["PINHOLE", 2501, 25, 2501, 25, 1, 1], np.zeros((25, 2501))
    )
    loaded = load(scene, **options)
    assert loaded.views[0]["size"] == size == pytest.approx(loaded.views[0]["lens"][:2])
    assert ("very large photograph" in loaded.log) == (not options)


def test_a_large_jpeg_is_reduced_as_any_other(load, folder):
    noise = np.random.default_rng(1).integers(0, 256, (64, 64), np.uint8)
    pixels = Image.fromarray(noise).resize((2048, 2048), Image.BICUBIC)
    scene = write_one_view(folder / "s", ["PINHOLE", 2048, 2048, 9, 9, 4, 3], pixels, "a.jpg")
    with Image.open(scene / "images/a.jpg") as stored:
        want = np.array(stored.reduce(4), int)
    assert np.abs(load(scene, downscale=4).planes[0][0] - want).mean() < 0.6


def test_damaged_photographs_are_named_and_skipped(load, capture, folder):
    scene = capture.write(folder / "s")
    cut, spoilt = scene / "images/001.png", scene / "images/004.png"
    cut.write_bytes(cut.read_bytes()[:-100])
    spoilt.write_bytes(spoilt.read_bytes()[:200] + b"spoilt" + spoilt.read_bytes()[206:])
    loaded = load(scene)
    assert [view["name"] for view in loaded.views] == [f"00{i}.png" for i in (0, 2, 3, 5)]
    assert "skipping images/001.png: the PNG file is truncated" in loaded.log
    assert "skipping images/004.png: the PNG file is damaged" in loaded.log


def test_a_scene_without_points_gets_some_on_its_surfaces(load, capture, folder):
    """A wall 3 away, from cameras that each move it by 6 pixels; then all is turned."""
    wall = np.random.default_rng(3).integers(0, 256, (24, 32 + 6 * 5, 3), np.uint8)
    focal, upright = capture.focal[0], np.array([1.0, 0, 0, 0])
    views = [
        View(upright, np.array([-6 * i * 3 / focal, 0, 0]), wall[:, 6 * i : 6 * i + 32])
        for i in range(6)
    ]
    bare = replace(capture, views=views, points=capture.points[:0])
    loaded = load(bare.moved([1, 0, 1, 0], 10, np.array([5, 0, 0])).write(folder / "s"))
    depths = np.array(loaded.facts["points"])[:, 0] - 5
    assert len(depths) > 300 and np.mean(np.abs(depths - 30) < 2) > 0.95  # Half a pixel.
    assert loaded.facts["bounds"][1] == pytest.approx(30, abs=0.5)
