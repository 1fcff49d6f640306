"""COLMAP's projections, written from their description. They share no code with the loader."""

import numpy as np

# The parameters after the focal lengths and the centre, and whether there is one focal length.
MODELS = {
    "SIMPLE_RADIAL": ([0.25], True),
    "RADIAL": ([-0.2, 0.1], True),
    "OPENCV": ([0.2, -0.1, 0.03, -0.02], False),
    "OPENCV_FISHEYE": ([0.1, -0.2, 0.3, 0.4], False),
    "FULL_OPENCV": ([0.2, -0.1, 0.03, -0.02, 0.3, 0.1, 0.4, -0.5], False),
    "FOV": ([0.9], False),
    "SIMPLE_RADIAL_FISHEYE": ([0.15], True),
    "RADIAL_FISHEYE": ([0.15, -0.2], True),
    "THIN_PRISM_FISHEYE": ([0.1, -0.2, 0.03, -0.02, 0.3, 0.4, 0.04, -0.03], False),
    "RAD_TAN_THIN_PRISM_FISHEYE": (
        [0.3, -0.2, 0.3, 0.2, 0.1, 0.3, 0.03, -0.02, 0.04, -0.05, -0.03, 0.06],
        False,
    ),
    "SIMPLE_DIVISION": ([-0.3], True),
    "DIVISION": ([0.1], False),
    "SIMPLE_FISHEYE": ([], True),
    "FISHEYE": ([], False),
    "EUCM": ([0.6, 1.2], False),
}


def distort(model, p, u, v):
    def series(ks):
        return 1 + sum(k * (u * u + v * v) ** (i + 1) for i, k in enumerate(ks))

    def tangential(p1, p2):
        r2 = u * u + v * v
        return np.array(
            [2 * p1 * u * v + p2 * (r2 + 2 * u * u), 2 * p2 * u * v + p1 * (r2 + 2 * v * v)]
        )

    r = np.hypot(u, v) + 1e-12
    if "FISHEYE" in model:
        u, v = u * np.arctan(r) / r, v * np.arctan(r) / r
    ray, r2 = np.array([u, v]), u * u + v * v
    if model == "FOV":
        return ray * np.arctan(2 * r * np.tan(p[0] / 2)) / (r * p[0])
    if "DIVISION" in model:
        return 2 * ray / (1 + np.sqrt(1 - 4 * p[0] * r2))
    if model == "EUCM":
        return ray / (p[0] * np.sqrt(p[1] * r2 + 1) + 1 - p[0])
    if "OPENCV" in model and "FISHEYE" not in model:
        return ray * series(p[:2] + p[4:5]) / series(p[5:]) + tangential(*p[2:4])
    if model == "THIN_PRISM_FISHEYE":
        return ray * series(p[:2] + p[4:6]) + tangential(*p[2:4]) + [r2 * p[6], r2 * p[7]]
    if model.startswith("RAD_TAN"):
        u, v = ray = ray * series(p[:6])
        r2 = u * u + v * v
        prism = [p[8] * r2 + p[9] * r2**2, p[10] * r2 + p[11] * r2**2]
        return ray + tangential(p[7], p[6]) + prism
    return ray * series(p)


def rays_of(size, lens):
    """(X/Z, Y/Z) at each pixel's centre, for fx, fy, cx and cy."""
    x, y = np.meshgrid(np.arange(size[0]) + 0.5, np.arange(size[1]) + 0.5)
    return np.array([(x - lens[2]) / lens[0], (y - lens[3]) / lens[1]])


def undistort(model, parameters, bent):
    rays = bent.copy()
    for _ in range(200):
        rays += bent - distort(model, parameters, *rays)
    return rays
