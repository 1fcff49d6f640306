"""demo and train with the real daemon and trainer, on very small scenes."""

import json

import pytest

SMALL = ["--scene-size", "48x36", "--scene-views", "9"]


def test_demo_trains_scores_and_fetches(ctl, folder):
    result = ctl("demo", *SMALL, "--steps=20")
    output = folder / "gtrain-demo"
    report = json.loads((output / "report.json").read_text())
    assert (report["steps"], report["train_views"]) == (20, 7)
    assert f"{report['gaussians']} Gaussians, 20 steps" in result.stdout
    assert f"PSNR {report['psnr']:.2f} dB, SSIM {report['ssim']:.4f}" in result.stdout
    assert (output / "model.ply").read_bytes().startswith(b"ply\n")
    assert (output / "preview.png").read_bytes().startswith(b"\x89PNG")
    assert list(output.rglob("*.ply")) == [output / "model.ply"]


def test_demo_yields_to_a_given_holdout(ctl):
    job = ctl("demo", *SMALL, "-o", "Säule 東", "--steps=2", "--holdout=0", "--json").json()
    assert (job["report"]["train_views"], job["report"]["psnr"]) == (9, None)


def test_a_scene_without_its_images_fails_and_says_why(ctl, folder):
    ctl("demo", "--scene-only", *SMALL, "-o", ".")
    for image in (folder / "scene/images").iterdir():
        image.unlink()
    result = ctl("train", "scene", "-o", "out", "--steps=2", code=1)
    assert "job 1 failed" in result.stderr and "missing" in result.stderr
    assert not result.stdout and not (folder / "out/model.ply").exists()


def test_scene_only_replaces_an_earlier_demo_but_nobodys_own_scene(ctl, folder):
    assert ctl("demo", "--scene-only", *SMALL, "-o", "a").stdout == "a/scene\n"
    assert ctl("demo", "--scene-only", *SMALL, "--scene-views=3", "-o", "a", "--json").json() == {
        "scene": "a/scene"
    }
    assert len(list((folder / "a/scene/images").iterdir())) == 3
    assert [path.name for path in (folder / "a").iterdir()] == ["scene"]

    (folder / "b/scene/images").mkdir(parents=True)
    assert "not a demo scene" in ctl("demo", "--scene-only", *SMALL, "-o", "b", code=1).stderr
    assert [path.name for path in (folder / "b").rglob("*")] == ["scene", "images"]


@pytest.mark.parametrize("flag", ["--scene-size=48", "--scene-size=9999x48", "--scene-views=0"])
def test_a_bad_scene_shape_is_a_usage_error(ctl, folder, flag):
    assert flag.partition("=")[0] in ctl("demo", flag, code=2).stderr
    assert not (folder / "gtrain-demo").exists()
