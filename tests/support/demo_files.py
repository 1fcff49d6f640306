"""Reads the COLMAP files that the demo writes: one pinhole camera, and no keypoints or tracks."""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CAMERA = struct.Struct("<QIi2Q4d")  # The count, id and model; the size; fx, fy, cx and cy.
IMAGE = struct.Struct("<I7dI")  # Its id, pose and camera. The name and a count of keypoints follow.
POINT = np.dtype([("id", "<u8"), ("xyz", "<f8", 3), ("rgb", "u1", 3), ("rest", "V16")])


class DemoFiles(NamedTuple):
    camera: tuple[float, ...]  # As CAMERA has it.
    views: list[tuple[list[float], Path]]  # The quaternion and translation, and the photograph.
    points: NDArray[np.void]


def read_demo_files(scene: Path) -> DemoFiles:
    model = scene / "sparse/0"
    data, at, views = (model / "images.bin").read_bytes(), 8, []
    while at < len(data):
        _, *pose, _ = IMAGE.unpack_from(data, at)
        end = data.index(0, at + IMAGE.size)
        views.append((pose, scene / "images" / data[at + IMAGE.size : end].decode()))
        at = end + 9
    points = np.frombuffer((model / "points3D.bin").read_bytes(), POINT, offset=8)
    return DemoFiles(CAMERA.unpack((model / "cameras.bin").read_bytes()), views, points)
