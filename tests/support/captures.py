"""A COLMAP capture in memory: read from the demo's files, changed, and written as text."""

import copy
from dataclasses import dataclass

import numpy as np
from PIL import Image

from support.demo_files import read_demo_files


def quaternion_product(a, b):
    return np.r_[a[0] * b[0] - a[1:] @ b[1:], a[0] * b[1:] + b[0] * a[1:] + np.cross(a[1:], b[1:])]


def rotation_matrices(quaternions):
    """From [..., 4], as w x y z of any length."""
    q = quaternions / np.linalg.norm(quaternions, axis=-1, keepdims=True)
    cross = np.cross(np.eye(3), q[..., None, 1:])
    return np.eye(3) + 2 * q[..., 0, None, None] * cross + 2 * cross @ cross


@dataclass
class View:
    quaternion: np.ndarray
    translation: np.ndarray
    pixels: np.ndarray  # [height][width][3 or 4] bytes


@dataclass
class Capture:
    focal: np.ndarray
    centre: np.ndarray
    views: list
    points: np.ndarray
    colours: np.ndarray

    @staticmethod
    def read_demo(folder):
        camera, shots, points = read_demo_files(folder)
        intrinsics, views = np.array(camera[-4:]), []
        for pose, path in shots:
            with Image.open(path) as image:
                views.append(View(np.array(pose[:4]), np.array(pose[4:]), np.array(image)))
        return Capture(intrinsics[:2], intrinsics[2:], views, points["xyz"], points["rgb"])

    def write(self, folder):
        (folder / "images").mkdir(parents=True)
        (folder / "sparse/0").mkdir(parents=True)
        height, width = self.views[0].pixels.shape[:2]
        files = {
            "cameras": [[1, "PINHOLE", width, height, *self.focal, *self.centre]],
            "images": [],
            "points3D": [
                [i + 1, *point, *self.colours[i], 0] for i, point in enumerate(self.points)
            ],
        }
        for i, view in enumerate(self.views):
            Image.fromarray(view.pixels).save(folder / f"images/{i:03}.png")
            files["images"] += [[i + 1, *view.quaternion, *view.translation, 1, f"{i:03}.png"], []]
        for name, rows in files.items():
            lines = ["# Written by a test", *(" ".join(map(str, row)) for row in rows)]
            (folder / f"sparse/0/{name}.txt").write_text("\n".join(lines) + "\n")
        return folder

    def moved(self, quaternion, scale, shift):
        """The same photographs, of a world at scale * rotation * point + shift."""
        other = copy.deepcopy(self)
        turn = np.array(quaternion) / np.linalg.norm(quaternion)
        other.points = scale * self.points @ rotation_matrices(turn).T + shift
        for view in other.views:
            view.quaternion = quaternion_product(view.quaternion, turn * [1, -1, -1, -1])
            view.translation = scale * view.translation - rotation_matrices(view.quaternion) @ shift
        return other

    def with_pixels(self, change):
        """change(index, pixels) gives each view's new pixels."""
        other = copy.deepcopy(self)
        for i, view in enumerate(other.views):
            view.pixels = np.rint(np.clip(change(i, view.pixels), 0, 255)).astype(np.uint8)
        return other

    def cropped(self, left, top):
        other = self.with_pixels(lambda _, pixels: pixels[top:, left:])
        other.centre = self.centre - [left, top]
        return other

    def halved(self):
        def average(_, pixels):
            return pixels.reshape(len(pixels) // 2, 2, -1, 2, 3).mean(axis=(1, 3))

        other = self.with_pixels(average)
        other.focal, other.centre = self.focal / 2, self.centre / 2
        return other
