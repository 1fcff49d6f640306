"""Models as tables of named columns, and PLY files of them."""

import numpy as np

Columns = dict[str, np.ndarray]


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{i}" for i in range(count)]


def stack(model: Columns, names: list[str] | str) -> np.ndarray:
    return np.stack([model[name] for name in names], 1).astype(float)


def random_model(count: int, degree: int, seed: int = 1) -> Columns:
    """Its Gaussians share sixteen view-dependent colours, so that any palette holds them."""
    rng = np.random.default_rng(seed)
    ranges = dict.fromkeys([*"xyz", "opacity", *numbered("rot", 4)], (-2.0, 2.0))
    ranges |= dict.fromkeys(numbered("scale", 3), (-6.0, -2.0))
    ranges |= dict.fromkeys(numbered("f_dc", 3), (-1.5, 1.5))
    model = {name: rng.uniform(*bounds, count) for name, bounds in ranges.items()}
    for name in numbered("f_rest", 3 * degree * (degree + 2)):
        model[name] = rng.uniform(-0.8, 0.8, 16)[np.arange(count) % 16]
    return {name: column.astype("<f4") for name, column in model.items()}


def ply_bytes(model: Columns, encoding: str = "binary_little_endian") -> bytes:
    types = {"f4": "float", "f8": "double", "u1": "uchar"}
    lines = ["ply", f"format {encoding} 1.0", "comment a test", f"element vertex {len(model['x'])}"]
    lines += [f"property {types[column.dtype.str[1:]]} {name}" for name, column in model.items()]
    header = "\n".join([*lines, "end_header", ""]).encode()
    if encoding == "ascii":
        rows = stack(model, list(model))
        return header + "".join(" ".join(f"{v:.9g}" for v in row) + "\n" for row in rows).encode()
    order = ">" if "big" in encoding else "<"
    layout = [(name, order + column.dtype.str[1:]) for name, column in model.items()]
    return header + np.array(list(zip(*model.values(), strict=True)), layout).tobytes()


def parse_ply(data: bytes) -> Columns:
    """Takes binary files of floats."""
    header, _, body = data.partition(b"end_header\n")
    names = [line.split()[2] for line in header.decode().splitlines() if line.startswith("prop")]
    return dict(zip(names, np.frombuffer(body, "<f4").reshape(-1, len(names)).T, strict=True))


def unit_rotations(model: Columns) -> np.ndarray:
    rotations = stack(model, numbered("rot", 4))
    units: np.ndarray = rotations / np.linalg.norm(rotations, axis=1, keepdims=True)
    return units


def assert_alike(got: Columns, wanted: Columns, tolerance: float, rest_tolerance: float) -> None:
    """Pairs the Gaussians by position, since formats reorder them."""
    gaps = np.abs(stack(got, "xyz")[:, None] - stack(wanted, "xyz")).max(2)
    order = gaps.argmin(0)
    assert sorted(order) == list(range(len(got["x"])))
    assert gaps.min(0).max() <= tolerance / 10
    alignment = np.abs((unit_rotations(got)[order] * unit_rotations(wanted)).sum(1))
    assert alignment.min() >= 1 - tolerance**2 - 1e-12
    for name, column in wanted.items():
        if name.startswith(("f_", "scale", "opacity")):
            most = rest_tolerance if name.startswith("f_rest") else tolerance
            assert np.abs(got[name][order] - column).max() <= most, name
