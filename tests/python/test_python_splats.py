"""Splats from Python: pictures and models as arrays, and the installed package."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import gtrain
import numpy as np
import pytest
from PIL import Image

PACKAGE = Path(gtrain.__file__).parents[1]


def test_python_trains_the_model_that_gtrainctl_does(scene, ctl):
    result = gtrain.train(scene, output="ours", steps=20, sh_degree=2, export=["spz"])
    ctl("train", scene, "-o", "theirs", "--steps=20", "--sh-degree=2")
    assert Path("ours/model.ply").read_bytes() == Path("theirs/model.ply").read_bytes()
    model, packed = result.load_model(), gtrain.load_model("ours/model.spz")
    assert len(model) == len(packed) == result.report["gaussians"] and model.sh.shape[1:] == (9, 3)
    assert np.allclose(np.sort(model.positions, 0), np.sort(packed.positions, 0), atol=1e-3)
    again = gtrain.train(scene, "again", steps=1, init="ours/model.spz")
    assert again.report["options"]["init"] == str(result.folder / "model.spz")


@pytest.mark.parametrize("has_numpy", [True, False])
def test_a_models_arrays_hold_its_properties(has_numpy, monkeypatch):
    names = ["x", "y", "z", "nx", "ny", "nz", "f_dc_0", "f_dc_1", "f_dc_2"]
    names += [f"f_rest_{i}" for i in range(9)] + ["opacity", "scale_0", "scale_1", "scale_2"]
    names += [f"rot_{i}" for i in range(4)]
    header = "ply\nformat binary_little_endian 1.0\nelement vertex 2\n"
    header += "".join(f"property float {name}\n" for name in names) + "end_header\n"
    data = header.encode() + np.arange(52, dtype="<f4").tobytes()
    Path("plain.ply").write_bytes(data)
    Path("commented.ply").write_bytes(data.replace(b"element", b"comment by another\nelement"))
    Path("cut.ply").write_bytes(data[:-1])
    if not has_numpy:
        monkeypatch.setitem(sys.modules, "numpy", None)
    for name in ["plain.ply", "commented.ply"]:
        model = gtrain.load_model(name)
        assert isinstance(model.sh, np.ndarray if has_numpy else memoryview)
        assert model.positions.tolist() == [[0, 1, 2], [26, 27, 28]]
        assert model.sh.tolist()[0] == [[6, 7, 8], [9, 12, 15], [10, 13, 16], [11, 14, 17]]
        assert model.opacity_logits.tolist() == [18, 44] and model.sh_degree == 1
        assert model.log_scales.tolist()[0] == [19, 20, 21]
        assert model.rotations.tolist()[1] == [48, 49, 50, 51]
    with pytest.raises(gtrain.InputError, match="cut.ply"):
        gtrain.load_model("cut.ply")


def psnr(a, b):
    return -10 * np.log10(np.mean(((a / 255) - (b / 255)) ** 2) + 1e-12)


def test_a_render_is_the_picture_that_the_report_scored(scene):
    with gtrain.start() as client:
        job = client.submit(scene, steps=40, holdout=100, upright=True, background=(0, 0.5, 1))
        job.wait()
        result, camera = job.fetch("out"), job.cameras()[0]
        picture, photo = job.render(camera.name), job.photo(0)
        assert camera.held_out and picture.shape == (24, 40, 3) and picture.dtype == np.uint8
        assert np.abs(photo - np.array(Image.open(scene / "images" / camera.name), int)).max() <= 2
        assert psnr(picture, photo) == pytest.approx(result.report["psnr"], abs=0.1)

        _, down, forward = np.array(camera.rotation)
        aimed = gtrain.Camera.look_at(camera.position, camera.position + 2 * forward, -down)
        assert psnr(job.render(dataclasses.replace(camera, rotation=aimed.rotation)), picture) > 50
        large = job.render(camera.resized(80, 48))
        assert psnr(large.reshape(24, 2, 40, 2, 3).mean((1, 3)), picture) > 24
        with pytest.raises(gtrain.NotFoundError, match="among its 9"):
            job.render(9)
        with pytest.raises(gtrain.UsageError, match="cannot be"):
            job.render(camera.resized(10_000, 10))

        with client.open_model("out", scene) as opened:
            assert psnr(opened.render(0), picture) > 45
        assert len(client.jobs()) == 1


def test_open_model_passes_over_no_fault_in_the_report(scene, caplog):
    report = gtrain.train(scene, "out", steps=5).report | {"offset": [0.1, 0, 0]}
    path = Path("out/report.json")

    def draw(**changes):
        path.write_text(json.dumps(report | changes))
        with client.open_model("out", scene) as opened:
            return opened.render(0).tobytes()

    with gtrain.start() as client:
        assert draw(rotation=None) == draw(rotation=[1, 0, 0, 0, 1, 0, 0, 0, 1])
        assert draw(rotation=None) != draw(rotation=None, offset=None)
        assert draw(options=None) == draw()
        for damage in [{"offset": [1, 2]}, {"offset": [None, 0, 0]}, {"rotation": "123456789"}]:
            with pytest.raises(
                gtrain.InputError, match=f"'{next(iter(damage))}' must be . numbers"
            ):
                draw(**damage)
        path.write_text(json.dumps(report), "utf-16")
        with client.open_model("out", scene):
            assert "report.json is not JSON" in caplog.text


@pytest.mark.quality
def test_pip_installs_it_and_the_sweep_runs_on_the_standard_library(scene, ctl, monkeypatch):
    pip = ["-m", "pip", "install", "-q", "--no-index", "--no-compile"]
    subprocess.run([sys.executable, *pip, "--target", "site", PACKAGE], check=True, timeout=120)
    version = ctl("--version").stdout.split()[1]
    assert (
        Path(f"site/gtrain-{version}.dist-info").is_dir() and Path("site/gtrain/py.typed").exists()
    )
    monkeypatch.setenv("PYTHONPATH", "site")
    sweep = [sys.executable, "-S", PACKAGE / "examples/sweep.py", scene, "out", "3"]
    assert subprocess.check_output(sweep, text=True, timeout=120).count(" dB in ") == 4
    assert gtrain.load_model("out/10000-sh0").sh_degree == 0
