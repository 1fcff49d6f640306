"""Saves a capture in each dialect, and reads what scene_dump makes of one."""

import json

import numpy as np
from PIL import Image

from support.captures import rotation_matrices


class Loaded:
    def __init__(self, facts, log, folder):
        self.facts, self.log, self.error = facts, log, facts.get("error")
        self.views = [] if self.error else facts.get("views", [])
        self.planes = [
            np.fromfile(folder / f"{i}.raw", np.uint8).reshape(-1, *view["size"][::-1])
            for i, view in enumerate(self.views)
        ]

    def held_out(self):
        return [i for i, view in enumerate(self.views) if view["held_out"]]

    def assert_is(self, capture, points=True):
        assert len(self.views) == len(capture.views)
        for got, planes, view in zip(self.views, self.planes, capture.views, strict=True):
            assert np.allclose(got["lens"], [*capture.focal, *capture.centre], atol=1e-9)
            assert np.allclose(got["rotation"], rotation_matrices(view.quaternion).flat, atol=1e-9)
            assert np.allclose(got["translation"], view.translation, atol=1e-9)
            assert (planes.transpose(1, 2, 0) == view.pixels).all()
        if points:
            assert np.allclose(self.facts["points"], np.c_[capture.points, capture.colours])


def move(folder, old, new):
    (folder / old).rename(folder / "moving")
    (folder / new).parent.mkdir(parents=True, exist_ok=True)
    (folder / "moving").rename(folder / new)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def save_picture(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path, **options)


def frames_of(capture, name="images/{:03}.png"):
    frames = []
    for i, view in enumerate(capture.views):
        pose = np.eye(4)
        pose[:3] = np.c_[rotation_matrices(view.quaternion), view.translation]
        matrix = np.linalg.inv(pose) @ np.diag([1, -1, -1, 1])
        frames.append({"file_path": name.format(i), "transform_matrix": matrix.tolist()})
    return frames


def intrinsics_of(capture):
    values = [*capture.focal, *capture.centre, *capture.views[0].pixels.shape[1::-1]]
    return dict(zip(["fl_x", "fl_y", "cx", "cy", "w", "h"], values, strict=True))


def write_cloud(path, capture, encoding="binary_little_endian", colour="uchar", top=255):
    """With a list element first, and the columns out of order."""
    columns = [("double", "z"), ("double", "x"), ("short", "label"), ("double", "y")]
    columns += [(colour, name) for name in ("red", "green", "blue")]
    header = ["ply", f"format {encoding} 1.0", "comment a, b", "element face 1"]
    header += ["property list uchar uchar corners", f"element vertex {len(capture.points)}"]
    header += [f"property {kind} {name}" for kind, name in columns] + ["end_header\n"]
    order = ">" if "big" in encoding else "<"
    codes = {"double": "f8", "float": "f4", "short": "i2", "uchar": "u1", "ushort": "u2"}
    rows = np.zeros(len(capture.points), [(name, order + codes[kind]) for kind, name in columns])
    for i in range(3):
        rows["xyz"[i]] = capture.points[:, i]
        rows[("red", "green", "blue")[i]] = capture.colours[:, i] * float(top) / 255
    text = "2 7 7\n" + "\n".join(" ".join(map(str, row)) for row in rows.tolist())
    body = text.encode() if encoding == "ascii" else b"\2\7\7" + rows.tobytes()
    path.write_bytes("\n".join(header).encode() + body)


def write_transforms(folder, capture, frames=None, **top):
    """With photographs and points3d.ply. A key that is None is left out."""
    for i, view in enumerate(capture.views):
        save_picture(folder / f"images/{i:03}.png", view.pixels)
    write_cloud(folder / "points3d.ply", capture)
    content = {**intrinsics_of(capture), **top, "frames": frames or frames_of(capture)}
    content = {key: value for key, value in content.items() if value is not None}
    (folder / "transforms.json").write_text(json.dumps(content, indent=1))
    return folder


def write_blender(folder, capture, tests):
    write_transforms(folder, capture)
    (folder / "transforms.json").unlink()
    angle = 2 * np.arctan(capture.centre[0] / capture.focal[0])
    frames = frames_of(capture, "./images/{:03}")
    for name, is_test in [("train", False), ("test", True)]:
        part = [frame for i, frame in enumerate(frames) if (i in tests) == is_test]
        content = {"camera_angle_x": angle, "frames": part}
        (folder / f"transforms_{name}.json").write_text(json.dumps(content))
    return folder
