"""Reads a 3DGS PLY and renders it as viewers do. It shares no code with the trainer."""

import numpy as np

from support.captures import rotation_matrices

NEAR, DILATION = 0.2, 0.3


class Model:
    def __init__(self, data):
        header, body = data.split(b"end_header\n", 1)
        lines = header.decode().splitlines()
        self.names = [line.split()[2] for line in lines if line.startswith("property float ")]
        self.values = np.frombuffer(body, "<f4").reshape(-1, len(self.names)).astype(float)
        assert f"element vertex {len(self)}" in lines
        self.positions = self.values[:, [self.names.index(axis) for axis in "xyz"]]
        self.opacities = 1 / (1 + np.exp(-self.columns("opacity")[:, 0]))
        self.scales = np.exp(self.columns("scale_"))
        rest = self.columns("f_rest_")
        rest = rest.reshape(len(self), 3, rest.shape[1] // 3)
        self.harmonics = np.concatenate([self.columns("f_dc_")[:, :, None], rest], axis=2)

    def __len__(self):
        return len(self.values)

    def columns(self, prefix):
        return self.values[:, [name.startswith(prefix) for name in self.names]]

    def colours(self, eye):
        rays = self.positions - eye
        x, y, z = (rays / np.linalg.norm(rays, axis=1, keepdims=True)).T
        # Each is a polynomial, and the square of its factor times pi.
        table = [
            (np.ones_like(x), 1 / 4),
            *[(-y, 3 / 4), (z, 3 / 4), (-x, 3 / 4)],
            *[(x * y, 15 / 4), (-y * z, 15 / 4), (2 * z * z - x * x - y * y, 5 / 16)],
            *[(-x * z, 15 / 4), (x * x - y * y, 15 / 16)],
            *[(-y * (3 * x * x - y * y), 35 / 32), (x * y * z, 105 / 4)],
            (-y * (4 * z * z - x * x - y * y), 21 / 32),
            (z * (2 * z * z - 3 * x * x - 3 * y * y), 7 / 16),
            (-x * (4 * z * z - x * x - y * y), 21 / 32),
            *[(z * (x * x - y * y), 105 / 16), (-x * (x * x - 3 * y * y), 35 / 32)],
        ]
        basis = np.array([term * np.sqrt(square / np.pi) for term, square in table])
        used = basis[: self.harmonics.shape[2]]
        return np.maximum(0.5 + np.einsum("nck,kn->nc", self.harmonics, used), 0)

    def render(self, capture, view, background=(0, 0, 0), antialias=False):
        size = np.array(view.pixels.shape[1::-1])
        rotation = rotation_matrices(view.quaternion)
        points = self.positions @ rotation.T + view.translation
        order = [i for i in np.argsort(points[:, 2], kind="stable") if points[i, 2] > NEAR]
        depths = points[order, 2:]
        centres = points[order, :2] / depths * capture.focal + capture.centre
        jacobians = np.zeros((len(order), 2, 3))
        jacobians[:, [0, 1], [0, 1]] = capture.focal / depths
        jacobians[:, :, 2] = (capture.centre - np.clip(centres, -0.15 * size, 1.15 * size)) / depths
        axes = rotation_matrices(self.columns("rot_")[order]) * self.scales[order, None, :]
        axes = jacobians @ rotation @ axes
        bare = axes @ axes.transpose(0, 2, 1)
        covariances = bare + DILATION * np.eye(2)
        opacities = self.opacities[order]
        if antialias:
            opacities *= np.sqrt(np.maximum(np.linalg.det(bare), 0) / np.linalg.det(covariances))
        colours = self.colours(-rotation.T @ view.translation)[order]
        reaches = 3.4 * np.sqrt(covariances[:, [0, 1], [0, 1]])
        starts = np.clip(centres - reaches, 0, size).astype(int)
        ends = np.clip(centres + reaches + 1, 0, size).astype(int)
        conics = np.linalg.inv(covariances)

        image, clear = np.zeros((size[1], size[0], 3)), np.ones((size[1], size[0]))
        for i in np.flatnonzero((starts < ends).all(axis=1)):
            (left, top), (right, bottom), ((a, b), (_, c)) = starts[i], ends[i], conics[i]
            dx = np.arange(left, right) + (0.5 - centres[i, 0])
            dy = np.arange(top, bottom)[:, None] + (0.5 - centres[i, 1])
            alpha = opacities[i] * np.exp(-(a * dx * dx + c * dy * dy) / 2 - b * dx * dy)
            weight = np.minimum(alpha, 0.99) * (alpha >= 1 / 255) * clear[top:bottom, left:right]
            image[top:bottom, left:right] += weight[..., None] * colours[i]
            clear[top:bottom, left:right] -= weight
        return image + clear[..., None] * np.array(background)

    def psnr(self, capture, views, background=(0, 0, 0), antialias=False):
        """The mean over the views, of renders rounded to 8 bits."""
        scores = []
        for view in views:
            image = self.render(capture, view, background, antialias)
            photo = view.pixels / 255
            if photo.shape[2] == 4:
                photo = photo[..., :3] * photo[..., 3:] + (1 - photo[..., 3:]) * background
            error = np.rint(np.clip(image, 0, 1) * 255) / 255 - photo
            scores.append(-10 * np.log10(np.mean(error**2)))
        return np.mean(scores)
