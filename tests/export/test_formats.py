"""Files as other programs write them, and ours as another program reads them."""

import gzip
import io
import json
import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from model_files import (
    assert_alike,
    numbered,
    parse_ply,
    ply_bytes,
    random_model,
    stack,
    unit_rotations,
)

from support import node

pytestmark = pytest.mark.numeric

SPLAT_TRANSFORM = Path(__file__).parent / "node_modules/@playcanvas/splat-transform/bin/cli.mjs"


@pytest.fixture
def convert(build, folder):
    """convert(bytes or path, ...) -> the output's path, or the message if it `fails`."""

    def run(source, output="out.ply", *settings, fails=False):
        if isinstance(source, bytes):
            (folder / "input").write_bytes(source)
            source = folder / "input"
        command = [build / "tests/export/convert_driver", source, folder / output, *settings]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == fails, done.stderr
        return done.stderr if fails else folder / output

    return run


@pytest.fixture
def read(convert):
    return lambda source, *settings: parse_ply(convert(source, "out.ply", *settings).read_bytes())


@pytest.fixture
def splat_transform(folder):
    node.require(Path(__file__).parent)

    def run(source, output, *flags):
        command = ["node", SPLAT_TRANSFORM, "-g", "cpu", *flags, source, folder / output]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stderr
        return folder / output

    return run


@pytest.mark.quality
@pytest.mark.parametrize(
    ("name", "degree", "tolerance"),
    [
        ("a.ply", 3, 0),
        ("a.spz", 3, 0.07),
        ("a.sog", 3, 0.04),
        ("a.sog", 0, 0.04),
        ("a.splat", 0, 0.04),
    ],
)
def test_splat_transform_reads_what_we_write(convert, splat_transform, name, degree, tolerance):
    model = random_model(300, degree)
    theirs = splat_transform(convert(ply_bytes(model), name), "theirs.ply")
    assert_alike(parse_ply(theirs.read_bytes()), model, tolerance, tolerance)


@pytest.mark.quality
@pytest.mark.parametrize(
    ("name", "flags", "tolerance"),
    [
        ("a.ply", [], 0),
        ("a.compressed.ply", [], 0.04),
        ("a.spz", [], 0.07),
        ("a.spz", ["--spz-version", "3"], 0.07),
        ("a.sog", ["--max-workers", "0"], 0.04),
    ],
)
def test_we_read_what_splat_transform_writes(folder, read, splat_transform, name, flags, tolerance):
    model = random_model(64 if name == "a.sog" else 300, 3)  # Its clustering is slow.
    (folder / "ours.ply").write_bytes(ply_bytes(model))
    theirs = splat_transform(folder / "ours.ply", name, *flags)
    assert_alike(read(theirs), model, tolerance, tolerance)


def test_spz_and_sog_are_an_eighth_and_a_tenth_of_a_ply_at_degree_3(convert):
    model, rng = random_model(8000, 3), np.random.default_rng(2)
    model |= {name: rng.laplace(0, 0.04, 8000).astype("f4") for name in numbered("f_rest", 45)}
    ply = convert(ply_bytes(model), "a.ply")
    assert ply.stat().st_size >= 8 * convert(ply, "a.spz").stat().st_size
    assert ply.stat().st_size >= 10 * convert(ply, "a.sog").stat().st_size


@pytest.mark.parametrize("encoding", ["ascii", "binary_big_endian", "binary_little_endian"])
def test_a_ply_is_read_by_its_property_names(read, encoding):
    model = random_model(20, 2)
    saved = dict(sorted(model.items())) | {"x": model["x"].astype("f8"), "extra": model["y"]}
    assert_alike(read(ply_bytes(saved, encoding)), model, 0, 0)


def test_a_text_ply_may_come_from_windows(read):
    model = random_model(5, 0)
    saved = b"\xef\xbb\xbf" + ply_bytes(model, "ascii").replace(b"\n", b"\r\n")
    assert_alike(read(saved), model, 0, 0)


def test_a_ply_may_hold_surfels_plain_colours_and_a_fourth_band(read):
    model = random_model(20, 4)
    levels = np.arange(20, dtype="u1") * 13
    saved = {name: column for name, column in model.items() if not name.startswith("f_dc")}
    del saved["scale_2"]
    got = read(ply_bytes(saved | dict.fromkeys(["red", "green", "blue"], levels)))
    assert np.allclose(0.5 + 0.28209479 * got["f_dc_1"], levels / 255, atol=1e-6)
    assert np.allclose(got["scale_2"], np.minimum(model["scale_0"], model["scale_1"]) - 7)
    assert (got["f_rest_44"] == model["f_rest_62"]).all() and "f_rest_45" not in got


def spz_header(version=2, count=1, degree=0, bits=8, flags=0, streams=0):
    return b"NGSP" + struct.pack("<2I4B", version, count, degree, bits, flags, streams)


# At (1, -2, 0.5), with alpha 0.2, log scales -2, -1, 0, and a quarter turn about y.
FIXED_POSITION = bytes.fromhex("000100 00feff 800000")
OLD_ARRAYS = bytes([51, 204, 0, 255, 128, 144, 160, 128, 218, 128])


@pytest.mark.parametrize("version", [1, 2])
def test_old_spz_versions_are_read(read, version):
    position = FIXED_POSITION if version == 2 else np.array([1, -2, 0.5], "<f2").tobytes()
    fourth_degree = bytes(range(128, 200))
    got = read(gzip.compress(spz_header(version, degree=4) + position + OLD_ARRAYS + fourth_degree))
    names = [*"xyz", "opacity", "f_dc_0", "scale_0", "scale_2", "f_rest_0", "f_rest_2", "f_rest_44"]
    wanted = [1, 2, -0.5, np.log(0.25), 2, -2, 0, 0, 6 / 128, 44 / 128]
    assert np.allclose(stack(got, names), wanted, atol=1e-5)
    assert np.allclose(unit_rotations(got), [0.707, 0, -0.707, 0], atol=0.01)


@pytest.mark.parametrize(("system", "position"), [(6, [1, -2, 0.5]), (7, [-1, 2, 0.5])])
def test_an_spz_may_declare_its_axes(read, system, position):
    extensions = struct.pack("<2I3s3I", 1, 3, b"abc", 0xADBE0003, 4, system)
    got = read(gzip.compress(spz_header(flags=2) + FIXED_POSITION + OLD_ARRAYS + extensions))
    assert stack(got, "xyz").tolist() == [position]


def zip_bytes(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return buffer.getvalue()


@pytest.fixture
def sog_parts(convert):
    with zipfile.ZipFile(convert(ply_bytes(random_model(100, 1)), "a.sog")) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_sog_may_be_unpacked_or_packed_again(folder, read, sog_parts):
    wanted = read(folder / "a.sog")
    indented = json.dumps(json.loads(sog_parts["meta.json"]), indent=2).replace("\n", "\r\n")
    sog_parts["meta.json"] = f"// Edited\r\n{indented[:-1]},}}".encode("utf-8-sig")
    again = {"__MACOSX/a/._meta.json": b"x"} | {f"Säule/{n}": d for n, d in sog_parts.items()}
    assert_alike(read(zip_bytes(again)), wanted, 0, 0)
    for name, data in sog_parts.items():
        (folder / name).write_bytes(data)
    assert_alike(read(folder / "meta.json"), wanted, 0, 0)
    assert_alike(read(folder), wanted, 0, 0)


@pytest.mark.parametrize(
    ("section", "key", "value", "cause"),
    [
        (None, "count", 10**8, "too many for its"),
        (None, "count", 500, "does not suit the counts"),
        (None, "count", -1, "whole number"),
        (None, "version", 3, "only SOG version 2"),
        ("shN", "count", 2, "past the palette"),
        ("shN", "bands", 3, "does not suit the counts"),
        ("quats", "files", ["../quats.webp"], "beside it"),
        ("quats", "files", ["sh0.webp"], "not a rotation"),
        ("quats", "files", ["gone.webp"], "gone.webp"),
        ("means", "mins", [0, 0], "is finite"),
    ],
)
def test_a_sog_that_contradicts_itself_is_refused(convert, sog_parts, section, key, value, cause):
    meta = json.loads(sog_parts["meta.json"])
    (meta[section] if section else meta)[key] = value
    assert cause in convert(zip_bytes(sog_parts | {"meta.json": json.dumps(meta)}), fails=True)


def without(name):
    return ply_bytes({key: column for key, column in random_model(3, 1).items() if key != name})


REFUSALS = {
    "is empty": b"",
    "not a PLY, SPZ, SOG or .splat": b"<html><body>404 not found</body></html>".ljust(64),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\n",
    "points or a mesh": ply_bytes(dict.fromkeys("xyz", np.zeros(3, "f4"))),
    '"opacity"': without("opacity"),
    "8 f_rest": without("f_rest_3"),
    "4000000000": without("").replace(b"vertex 3", b"vertex 4000000000"),
    "too many for its": gzip.compress(spz_header(count=10**8)),
    "holds more than": gzip.compress(spz_header() + FIXED_POSITION + OLD_ARRAYS + b"0"),
    "do not hold 1 Gaussians": spz_header(4, streams=1) + struct.pack("<I12x2Q", 32, 0, 18),
    "version 5": gzip.compress(spz_header(5)),
    "unpack it first": gzip.compress(without("")),
    "not a SOG": zip_bytes({"images/a.jpg": b""}),
    "more bytes than": zip_bytes({"meta.json": bytes(2 << 20)}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause(convert, folder, cause):
    message = convert(REFUSALS[cause], fails=True)
    assert cause in message and str(folder / "input") in message
    assert not (folder / "out.ply").exists()


def colours_seen_from(model, eye):
    """The PLY format's basis, written out apart from the trainer's."""
    rays = stack(model, "xyz") - eye
    x, y, z = (rays / np.linalg.norm(rays, axis=1, keepdims=True)).T
    cone, spread = 1 - 5 * z * z, x * x - y * y
    terms = [-y, z, -x, x * y, -y * z, 3 * z * z - 1, -x * z, spread]
    terms += [y * (y * y - 3 * x * x), x * y * z, y * cone, z * (5 * z * z - 3), x * cone]
    terms += [z * spread, x * (3 * y * y - x * x)]
    squares = np.array([24, 24, 24, 120, 120, 10, 120, 30, 35, 840, 21, 14, 21, 210, 35]) / 32
    basis = np.stack(terms, 1) * np.sqrt(squares / np.pi)
    return np.einsum("nck,nk->nc", stack(model, numbered("f_rest", 45)).reshape(-1, 3, 15), basis)


def turned_by_each(model, vector):
    rotations = unit_rotations(model)
    across = np.cross(rotations[:, 1:], vector)
    return vector + 2 * (rotations[:, :1] * across + np.cross(rotations[:, 1:], across))


@pytest.mark.parametrize(
    ("text", "up"), [("z", [0, 0, 1]), ("y", [0, 1, 0]), ("-y", [0, -1, 0]), ("2,3,-6", [2, 3, -6])]
)
def test_an_upright_model_looks_the_same_to_a_camera_that_turned_with_it(read, text, up):
    model = random_model(30, 3)
    got = read(ply_bytes(model), text)
    turn = np.linalg.lstsq(stack(model, "xyz"), stack(got, "xyz"), rcond=None)[0]
    assert np.allclose(turn @ turn.T, np.eye(3), atol=1e-5) and np.linalg.det(turn) > 0
    assert np.allclose(up @ turn / np.linalg.norm(up), [0, -1, 0], atol=1e-5)
    for eye in np.eye(3) * 3:
        assert np.allclose(
            colours_seen_from(got, eye @ turn), colours_seen_from(model, eye), atol=1e-5
        )
        assert np.allclose(turned_by_each(got, eye), turned_by_each(model, eye) @ turn, atol=1e-5)


def test_a_crop_applies_to_the_upright_model(read):
    model = random_model(50, 0)
    got = read(ply_bytes(model), "z", "-9,-9,-9,9,0,9")
    assert np.allclose(got["y"], -model["z"][model["z"] >= 0], atol=1e-6)
