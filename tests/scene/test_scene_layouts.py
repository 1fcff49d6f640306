"""One capture, saved in every way, loads as the same cameras, pixels and points."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from saving import (
    edit,
    frames_of,
    intrinsics_of,
    move,
    save_picture,
    write_blender,
    write_cloud,
    write_transforms,
)

pytestmark = pytest.mark.numeric

NO_INTRINSICS = dict.fromkeys(["fl_x", "fl_y", "cx", "cy", "w", "h"])


@pytest.fixture
def scene(capture, folder):
    return capture.write(folder / "Säule 東" / "scene")


@pytest.mark.parametrize(
    "model, images, named",
    [
        ("sparse", "images", ""),
        ("Sparse/0", "Images", ""),
        ("sparse/3", "images_4", ""),
        ("dense/sparse", "dense/images", ""),
        ("dense/0/sparse", "dense/0/images", ""),
        ("colmap/sparse/0", "images", ""),
        ("distorted/sparse/0", "input", ""),
        ("reconstruction", "images", ""),
        ("a/b/sparse/0", "a/b/images", ""),
        ("sparse/0", "images", "sparse/0"),
        ("sparse/0", "images", "sparse"),
        ("sparse/0", "images", "sparse/0/cameras.txt"),
        ("model", "images", "model"),
    ],
)
def test_colmap_layouts(load, capture, scene, model, images, named):
    plain = load(scene)
    move(scene, "sparse/0", model)
    move(scene, "images", images)
    moved = load(scene / named)
    moved.assert_is(capture)
    assert moved.facts["fingerprint"] == plain.facts["fingerprint"]
    assert moved.facts["survey"] == [6, 100, 32 * 24]


def test_the_largest_model_is_taken_and_the_unposed_are_counted(load, capture, folder):
    scene = replace(capture, views=capture.views[:2]).write(folder / "few")
    capture.write(folder / "all")
    shutil.copytree(folder / "all/images", scene / "images", dirs_exist_ok=True)
    assert "warning: 2 of the 6 photographs have poses; it helps" in load(scene).log
    move(folder, "all/sparse/0", "few/sparse/1")
    loaded = load(scene)
    loaded.assert_is(capture)
    assert "2 separate models; using the largest, sparse/1/, which poses 6" in loaded.log


def test_two_scenes_are_not_guessed_between(attempt, capture, folder):
    capture.write(folder / "both/a")
    write_transforms(folder / "both/b", capture)
    assert "several scenes, such as a/ and b/" in attempt(folder / "both").error


def test_names_in_another_spelling(load, capture, scene):
    model = scene / "sparse/0/images.txt"
    for old, listed, stored in [
        ("000.png", "000 (2).png", "000 (2).PNG"),
        ("001.png", '"001\\Left\\a.png"', "001/left/a.png"),
        ("002.png", "002.JPG", "002.png"),
        ("003.png", "003ä.png", "003ä.png"),
        ("005.png", "C:\\shoot\\005.png", "005.png"),
    ]:
        edit(model, old, listed)
        move(scene / "images", old, stored)
    load(scene).assert_is(capture)
    model.write_bytes(model.read_text().encode("cp1252"))
    load(scene).assert_is(capture)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("dialect", ["colmap", "transforms"])
def test_text_as_windows_saves_it(load, capture, folder, dialect, encoding):
    scene = folder / "scene"
    if dialect == "colmap":
        capture.write(scene)
    else:
        write_cloud(write_transforms(scene, capture) / "points3d.ply", capture, "ascii")
    for path in scene.rglob("*"):
        if path.suffix in (".txt", ".json", ".ply"):
            text = "\ufeff" * ("16" in encoding) + path.read_text().replace("\n", "\r\n")
            path.write_bytes(text.encode(encoding))
    load(scene).assert_is(capture)


def test_json_as_people_and_python_write_it(load, capture, folder):
    scene = write_transforms(folder / "s", capture, url="http://a/*b", sharp=[np.nan, -np.inf])
    edit(scene / "transforms.json", '"frames": [', '/* "x": [ */ "frames": [ // Six, }\n')
    edit(scene / "transforms.json", "\n ]\n}", ",\n ],\n}")
    edit(scene / "transforms.json", '"w": 32', '"w": "32.0"')
    load(scene).assert_is(capture)


def test_blender_with_its_own_split(load, capture, folder):
    scene = write_blender(folder / "s", capture, tests=[1, 4])
    loaded = load(scene, holdout=3)
    loaded.assert_is(capture)
    assert loaded.held_out() == [1, 4] and "in place of --holdout" in loaded.log
    assert loaded.facts["survey"][0] == 4
    move(scene, "transforms_test.json", "transforms_val.json")
    assert load(scene).held_out() == [1, 4]
    shutil.copy(scene / "transforms_train.json", scene / "transforms_test.json")
    assert load(scene, holdout=3).held_out() == [0, 3]


def test_instant_ngp_frames_override_the_top_level(load, capture, folder):
    capture = capture.cropped(5, 3)
    own = intrinsics_of(capture)
    frames = [{**frame, **own} for frame in frames_of(capture, "D:\\fox\\images\\{:03}.png")]
    frames[0] |= {"fl_x": 1, "x_fov": np.degrees(2 * np.arctan(own["w"] / 2 / own["fl_x"]))}
    frames[1] |= {"camera_angle_x": 2.0}
    for row in frames[2]["transform_matrix"][:3]:
        row[:3] = [3 * value for value in row[:3]]
    scene = write_transforms(folder / "s", capture, frames, fl_x=9, cx=1, aabb_scale=4, scale=0.3)
    load(scene / "transforms.json").assert_is(capture)


def test_nerfstudio_lists_and_points(load, capture, folder):
    names = [f"./images/{i:03}.png" for i in range(6)]
    lists = {"train_filenames": names[:2] + names[3:5], "val_filenames": names[2:3]}
    top = {"camera_model": "OPENCV", "k1": 0, "ply_file_path": "own.ply", **lists}
    scene = write_transforms(folder / "s", capture, **top)
    move(scene, "points3d.ply", "own.ply")
    loaded = load(scene)
    loaded.assert_is(replace(capture, views=capture.views[:5]))
    assert loaded.held_out() == [2]


@pytest.mark.parametrize("applied", [None, [[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0]]])
def test_nerfstudio_turns_colmaps_points(load, capture, folder, applied):
    turn = np.array(applied or [[0, 1, 0], [1, 0, 0], [0, 0, -1]])[:, :3]
    scene = replace(capture, points=capture.points @ turn).write(folder / "s")
    move(scene, "sparse", "colmap/sparse")
    write_transforms(scene, capture, camera_model="OPENCV", applied_transform=applied)
    (scene / "points3d.ply").unlink()
    load(scene).assert_is(capture)


@pytest.mark.parametrize(
    "encoding, colour, top",
    [
        ("ascii", "float", 1),
        ("binary_big_endian", "ushort", 65535),
        ("binary_little_endian", "float", 255),
    ],
)
def test_point_clouds(load, attempt, capture, scene, encoding, colour, top):
    (scene / "sparse/0/points3D.txt").unlink()
    cloud = scene / "sparse/0/points3D.ply"
    write_cloud(cloud, capture, encoding, colour, top)
    load(scene).assert_is(capture)
    cloud.write_bytes(cloud.read_bytes().replace(b"vertex 100", b"vertex 4000000000"))
    assert "cannot hold the 4000000000 rows" in attempt(scene).error


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("property short label", "propery short label", '"propery" is no keyword'),
        (
            "property short label\n",
            "",
            "vertex 1 of 100: the line does not have one number for each",
        ),
    ],
)
def test_a_cloud_whose_columns_would_shift_is_refused(attempt, capture, folder, old, new, message):
    cloud = write_transforms(folder / "s", capture) / "points3d.ply"
    write_cloud(cloud, capture, "ascii")
    edit(cloud, old, new)
    assert message in attempt(cloud.parent).error


@pytest.mark.parametrize(
    "frame, top, message",
    [
        ({}, NO_INTRINSICS, "frame 1: images/000.png: there is no focal length"),
        ({}, {**NO_INTRINSICS, "camera_angle_x": 50}, "must be in radians"),
        ({}, {"fl_x": "1,5"}, '"fl_x" should be a finite number'),
        ({}, {"camera_model": "EQUIRECTANGULAR"}, "panoramas are not supported"),
        ({}, {"test_filenames": ["b.png"]}, 'lists "b.png", which is no frame'),
        ({"transform_matrix": np.diag([1, 1, -1, 1]).tolist()}, {}, "mirrors the camera"),
        ({"transform_matrix": [[np.nan] * 4] * 4}, {}, "4 rows of 4 finite numbers"),
        ({"transform_matrix": [*np.eye(4)[:3].tolist(), [1, 2, 3, 1]]}, {}, "transposed"),
        ({"file_path": "images/001.png"}, {}, "image images/001.png is listed twice"),
    ],
)
def test_faulty_transforms_name_the_cause(attempt, capture, folder, frame, top, message):
    frames = frames_of(capture)
    frames[0] |= frame
    assert message in attempt(write_transforms(folder / "s", capture, frames, **top)).error


def test_a_cut_json_file_is_called_truncated(attempt, capture, folder):
    path = write_transforms(folder / "s", capture) / "transforms.json"
    text = path.read_text()
    for length in (text.index("images/003") + 3, text.index("images/003") - 1, len(text) - 2):
        path.write_text(text[:length])
        assert "transforms.json: the file is truncated" in attempt(path.parent).error


@pytest.mark.parametrize("dialect", ["colmap", "transforms"])
def test_reduced_copies_are_chosen_with_images(load, attempt, capture, folder, dialect):
    scene, half = folder / "s", capture.halved()
    capture.write(scene) if dialect == "colmap" else write_transforms(scene, capture)
    for i, view in enumerate(half.views):
        save_picture(scene / f"images_2/{i:03}.png", view.pixels)
    load(scene, images="images_2").assert_is(half)
    load(scene, images="images").assert_is(capture)
    assert "images_8" in attempt(scene, images="images_8").error


def test_the_fingerprint_follows_all_that_is_read(load, capture, scene):
    changes = [
        lambda: os.utime(scene / "images/002.png", (1, 1)),
        lambda: save_picture(scene / "images/002.png", capture.views[3].pixels),
        lambda: save_picture(scene / "masks/002.png", capture.views[3].pixels),
        lambda: edit(scene / "sparse/0/cameras.txt", "16.0", "16.5"),
        lambda: edit(scene / "sparse/0/points3D.txt", "\n7 ", "\n#7 "),
    ]
    prints = [load(scene).facts["fingerprint"]]
    for change in changes:
        change()
        prints.append(load(scene).facts["fingerprint"])
    assert prints[0] == prints[1] and len(set(prints)) == len(changes)


@pytest.mark.parametrize("way", ["dots", "absolute", "link", "mask", "masks"])
def test_every_name_passes_the_guard(attempt, capture, folder, monkeypatch, way):
    secret = folder / "other.png"
    save_picture(secret, capture.views[0].pixels)
    frames = frames_of(capture)
    frames[0] |= {
        "dots": {"file_path": "../other.png"},
        "absolute": {"file_path": str(secret)},
        "link": {"file_path": "link.png"},
        "mask": {"mask_path": "link.png"},
        "masks": {},
    }[way]
    scene = write_transforms(folder / "s", capture, frames)
    (scene / "link.png").symlink_to(secret)
    if way == "masks":
        (scene / "masks").symlink_to(folder)
    assert not attempt(scene).error
    monkeypatch.setenv("GTRAIN_TEST_ROOT", str(scene.resolve()))
    assert "outside the root" in attempt(scene).error


def test_inspect_reports_findings_and_faults(attempt, scene):
    (scene / "images/001.png").unlink()
    found = attempt(scene, "inspect")
    camera = {"model": "PINHOLE", "width": 32, "height": 24, "train_width": 32, "train_height": 24}
    assert found.facts["cameras"] == [{**camera, "views": 5}]
    assert [found.facts[key] for key in ("poses", "points", "photo_bytes")] == [6, 100, 5 * 2304]
    assert "warning      skipping images/001.png: the file is missing\n" in found.log
    shutil.rmtree(scene / "sparse")
    found = attempt(scene, "inspect")
    assert found.facts["needs_posing"] and found.facts["photographs"] == 5
    found = attempt(scene / "\x1b[2J", "inspect")
    assert "No such file" in found.error and "\x1b" not in found.log


def test_far_places_and_strays(load, capture, folder):
    plain = load(capture.write(folder / "plain"))
    assert plain.facts["offset"] == [0, 0, 0] and not plain.log
    shift = np.array([5e5, 5e6, 300])
    far = load(capture.moved([1, 0, 0, 0], 1, shift).write(folder / "far"))
    assert np.abs(far.facts["offset"] - shift).max() < 2 and "are 0.5 apart" in far.log

    strays = capture.moved([1, 0, 0, 0], 1, np.zeros(3))
    strays.points[:2] = [[1e9, 0, 0], [0, -1e5, 0]]
    strays.views[2].translation += 1e4
    loaded = load(strays.write(folder / "strays"))
    assert "dropped 2 of 100 points" in loaded.log and "such as that of 002.png" in loaded.log
    assert np.allclose(loaded.facts["bounds"], plain.facts["bounds"], rtol=0.3)

    bare = load(replace(capture, points=capture.points[:0]).write(folder / "bare"))
    assert 0.9 < bare.facts["bounds"][1] < 1.4  # The demo's cameras stand so far from their focus.
