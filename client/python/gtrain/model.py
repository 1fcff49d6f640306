"""Model files as arrays."""

import array
import dataclasses
import math
import os
import re
import subprocess
import tempfile
from pathlib import Path

from ._arrays import Array, take_columns
from ._programs import find_program
from .errors import InputError
from .records import StrPath

MAX_HEADER_BYTES = 4096
HEADER = re.compile(
    rb"ply\nformat binary_little_endian 1\.0\nelement vertex (\d+)\n"
    rb"((?:property float \w+\n)+)end_header\n"
)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Model:
    """N Gaussians as the file stores them, in float32."""

    positions: Array  # [N, 3]
    log_scales: Array  # [N, 3]
    rotations: Array  # [N, 4]: quaternions w, x, y, z, of any length
    opacity_logits: Array  # [N]
    sh: Array  # [N, (sh_degree + 1)**2, 3]; the base colour is 0.5 + 0.2821 * sh[:, 0]
    sh_degree: int

    def __len__(self) -> int:
        return len(self.positions)

    def __repr__(self) -> str:
        return f"<gtrain.Model of {len(self)} Gaussians, of degree {self.sh_degree}>"


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{number}" for number in range(count)]


def property_names(degree: int) -> list[str]:
    colours = numbered("f_dc", 3) + numbered("f_rest", 3 * ((degree + 1) ** 2 - 1))
    shape = numbered("scale", 3) + numbered("rot", 4)
    return ["x", "y", "z", "nx", "ny", "nz", *colours, "opacity", *shape]


def read_plain_ply(path: Path) -> Model | None:
    """None unless it is whole, and in the layout that gtrain and the original trainer write."""
    with open(path, "rb") as file:
        header = HEADER.match(file.read(MAX_HEADER_BYTES))
        names = header[2].decode().split()[2::3] if header else []
        degree = next((d for d in range(4) if names == property_names(d)), None)
        if not header or degree is None:
            return None
        table, floats = array.array("f"), int(header[1]) * len(names)
        if os.fstat(file.fileno()).st_size != header.end() + table.itemsize * floats:
            return None
        file.seek(header.end())
        table.fromfile(file, floats)

    def take(wanted: list[str], *shape: int) -> Array:
        assert len(wanted) == math.prod(shape)
        return take_columns(table, len(names), [names.index(name) for name in wanted], shape)

    rest = (degree + 1) ** 2 - 1  # The file has them channel by channel.
    higher = [f"f_rest_{channel * rest + k}" for k in range(rest) for channel in range(3)]
    return Model(
        positions=take(["x", "y", "z"], 3),
        log_scales=take(numbered("scale", 3), 3),
        rotations=take(numbered("rot", 4), 4),
        opacity_logits=take(["opacity"]),
        sh=take(numbered("f_dc", 3) + higher, rest + 1, 3),
        sh_degree=degree,
    )


def load_model(path: StrPath) -> Model:
    """Reads a model in any format, or a result folder. All but plain PLY need gtrainctl."""
    path = Path(path).expanduser().absolute()
    if (path / "model.ply").is_file():
        path /= "model.ply"
    model = None if path.is_dir() else read_plain_ply(path)
    if model is not None:
        return model
    with tempfile.TemporaryDirectory(prefix="gtrain-") as folder:
        plain = Path(folder, "model.ply")
        command = [find_program("gtrainctl"), "convert", str(path), str(plain)]
        done = subprocess.run(command, capture_output=True, errors="replace")
        model = read_plain_ply(plain) if done.returncode == 0 else None
    if model is None:
        raise InputError(done.stderr.strip().removeprefix("gtrainctl: ") or f"cannot read {path}")
    return model
