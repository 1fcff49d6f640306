"""gtrainctl convert and inspect, and the command lines of the original trainer."""

import json

import pytest

pytestmark = pytest.mark.numeric


@pytest.fixture
def scene(demo_scene, folder):
    return demo_scene("40x30", views=9).rename(folder / "scene").name


def test_a_model_is_converted_cropped_and_stood_up(ctl, scene, folder):
    ctl("train", scene, "-o", "out", "--steps", "3", "--sh-degree", "2")
    whole = json.loads(ctl("convert", "out/model.ply", "a.spz", "--json").stdout)
    assert (whole["format"], whole["sh_degree"]) == ("spz", 2)
    assert whole["bytes"] == (folder / "a.spz").stat().st_size
    options = ["--crop", "0,-99,-99,99,99,99", "--sh-degree", "0", "--up", "z", "--json"]
    part = json.loads(ctl("convert", "a.spz", "b.ply", *options).stdout)
    assert 0 < part["gaussians"] == whole["gaussians"] - part["cropped_gaussians"]
    assert part["cropped_gaussians"] > 0 and part["sh_degree"] == 0
    assert part["rotation"][3:6] == pytest.approx([0, 0, -1])
    assert "obj" in ctl("convert", "a.spz", "c.obj", code=2).stderr
    assert "does not take --steps" in ctl("convert", "a.spz", "c.ply", "--steps=4", code=2).stderr
    assert "missing.ply" in ctl("convert", "missing.ply", "c.ply", code=1).stderr


def test_inspect_gives_the_memory_that_training_stays_within(ctl, scene, folder):
    options = ["--steps", "40", "--max-gaussians", "3000"]
    memory = json.loads(ctl("inspect", scene, "--json", *options).stdout)["cpu_memory"]
    ctl("train", scene, "-o", "out", *options)
    peak = json.loads((folder / "out/report.json").read_text())["peak_bytes"]
    assert memory["least_bytes"] / 3 < peak <= memory["wanted_bytes"]
    assert "On a GPU" in ctl("inspect", scene).stdout
    (folder / "scene/sparse/0/images.bin").write_bytes(b"")
    assert "images.bin" in ctl("inspect", scene, code=1).stdout


def test_a_command_line_of_the_original_trainer_gives_its_folder(ctl, scene, folder):
    line = "-s scene -m out -r 2 --random_background -w --eval --iterations 6 --sh_degree 1"
    more = "--save_iterations 2 4 --test_iterations -1 --opacity_lr 0.025 --data_device cpu --quiet"
    result = ctl("train", *line.split(), *more.split())
    assert "--data_device is ignored" in result.stderr
    options = json.loads((folder / "out/report.json").read_text())["options"]
    wanted = {"strategy": "classic", "steps": 6, "holdout": 8, "background": "random"}
    wanted |= {"resolution": 2, "opacity_lr": 0.025, "sh_degree": 1}
    assert {key: options[key] for key in wanted} == wanted
    saved = sorted(path.parent.name for path in folder.glob("out/point_cloud/*/point_cloud.ply"))
    assert saved == ["iteration_2", "iteration_4", "iteration_6"]
    assert "sh_degree=1" in (folder / "out/cfg_args").read_text()
    assert len(json.loads((folder / "out/cameras.json").read_text())) == 9


def test_without_iterations_the_recipe_is_our_own(ctl, scene, folder):
    ctl("train", "-s", scene, "--model_path=out", "--steps", "2")
    options = json.loads((folder / "out/report.json").read_text())["options"]
    assert (options["strategy"], options["resolution"]) == ("default", None)
    assert (folder / "out/point_cloud/iteration_2/point_cloud.ply").exists()


@pytest.mark.parametrize(
    "words, cause",
    [
        ("train -s a -m b --start_checkpoint c.pth", "--init"),
        ("train -s a -m b --optimizer_type sparse_adam", "default optimiser"),
        ("train a -s b -m c", "unexpected argument"),
        ("train -s a -m b --save_iterations", "needs a value"),
        ("list --eval", "does not take --eval"),
    ],
)
def test_what_cannot_be_honoured_is_refused(ctl, words, cause):
    assert cause in ctl(*words.split(), code=2).stderr
