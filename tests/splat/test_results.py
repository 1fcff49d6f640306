"""What a job can start from, and the forms that its model can take."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from trainers import HOLDOUT

from support.captures import rotation_matrices
from support.renderer import Model
from support.rpc import RpcError

pytestmark = pytest.mark.numeric

QUICK = {"steps": 30, "max_gaussians": 300}


def files_of(trainer, result):
    return {file["name"] for file in trainer.rpc.call("fetch", id=result.id)["files"]}


def test_export_adds_formats_beside_the_ply(trainer, demo):
    result = trainer.train(demo, export="splat, SPZ", **QUICK)
    models = {name for name in files_of(trainer, result) if name.startswith("model.")}
    assert models == {"model.ply", "model.spz", "model.splat"}
    assert len(trainer.rpc.fetch(result.id, "model.splat")) == 32 * len(result.model)
    assert result.report["options"]["export"] == "spz,splat"


def test_upright_stands_a_tilted_scene_up_and_reports_the_turn(trainer, demo):
    tilted = demo.moved([0.8, 0.3, -0.4, 0.2], 1, np.zeros(3))
    plain, turned = trainer.train(tilted, **QUICK), trainer.train(tilted, upright=True, **QUICK)
    rotation = np.reshape(turned.report["rotation"], (3, 3))
    assert turned.model.positions == pytest.approx(plain.model.positions @ rotation.T, abs=1e-4)
    down = rotation @ rotation_matrices(np.array([0.8, 0.3, -0.4, 0.2])) @ [0, 1, 0]
    assert down[1] > 0.98


def test_a_crop_keeps_its_box_and_one_that_misses_loses_nothing(trainer, demo):
    whole = trainer.train(demo, **QUICK).model
    part = trainer.train(demo, crop="0,-100,-100,100,100,100", **QUICK).model
    assert 0 < len(part) == (whole.positions[:, 0] >= 0).sum() < len(whole)
    missed = trainer.train(demo, crop="900,0,0,1", **QUICK)
    assert len(missed.model) == len(whole)
    assert "not cropped" in json.dumps(trainer.rpc.call("logs", id=missed.id))


def test_init_continues_from_a_model(trainer, demo, folder):
    first = trainer.train(demo, steps=80, sh_degree=2, max_gaussians=400)
    (folder / "first.ply").write_bytes(first.ply)
    init = {"init": str(folder / "first.ply"), "strategy": "classic", "steps": 1}
    second = trainer.train(demo, **init).report
    assert second["gaussians"] == first.report["gaussians"]
    assert second["psnr"] == pytest.approx(first.report["psnr"], abs=0.2)
    assert len(trainer.train(demo, max_gaussians=50, **init).model) == 50
    elsewhere = replace(demo, views=demo.views[:2]).moved([1, 0, 0, 0], 1, np.array([0, 1e4, 0]))
    assert "cameras see none" in trainer.attempt(elsewhere, **init)["error"]
    (folder / "first.ply").write_bytes(first.ply[:2000])
    assert "--init" in trainer.attempt(demo, **init)["error"]


def test_named_steps_are_saved_and_scored_without_changing_the_model(trainer, demo):
    result = trainer.train(demo, save_iterations="10 7000", test_iterations="10,20", **QUICK)
    assert result.ply == trainer.train(demo, **QUICK).ply
    saved = {f"point_cloud/iteration_{step}/point_cloud.ply" for step in (10, 30)}
    assert files_of(trainer, result) >= saved | {"cameras.json", "cfg_args", "input.ply"}
    early = Model(trainer.rpc.fetch(result.id, "point_cloud/iteration_10/point_cloud.ply"))
    lines = [line["text"] for line in trainer.rpc.call("logs", id=result.id)["lines"]]
    scores = [float(line.split()[4]) for line in lines if "held-out PSNR" in line]
    assert len(scores) == 2
    assert scores[0] == pytest.approx(early.psnr(demo, demo.views[::HOLDOUT]), abs=0.1)


def test_held_out_views_that_are_wholly_masked_give_no_score(trainer, demo, folder):
    scene = demo.write(folder / "masked")
    (scene / "masks").mkdir()
    for held_out in sorted((scene / "images").iterdir())[::HOLDOUT]:
        with Image.open(held_out) as photo:
            Image.new("L", photo.size).save(scene / "masks" / held_out.name)
    job = trainer.rpc.submit(scene, holdout=HOLDOUT, **QUICK)
    assert trainer.rpc.call("wait", id=job)["state"] == "done"
    report = json.loads(trainer.rpc.fetch(job, "report.json"))
    assert report["held_out_views"] > 0 and report["psnr"] is None and report["ssim"] is None


def test_the_originals_settings_take_effect(trainer, demo):
    still = {"strategy": "classic", "position_lr_init": 0, "scaling_lr": 0}
    start = trainer.train(demo, steps=1, **still).model
    later = trainer.train(demo, steps=5, **still).model
    assert (later.positions == start.positions).all() and (later.scales == start.scales).all()
    assert (later.opacities != start.opacities).any()
    grown = trainer.train(demo, steps=5, densify_from_iter=0, densification_interval=2, **still)
    assert len(grown.model) > len(start)


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"export": "ply,obj"}, "some of ply"),
        ({"crop": "1,2"}, "--crop"),
        ({"save_iterations": "7,000"}, "not a list of steps"),
        ({"opacity_lr": 0.1}, "needs --strategy classic"),
        ({"double_buffer": True}, "needs --parallel replicate"),
        ({"images": "x" * 300}, "at most 255 bytes"),
    ],
)
def test_options_that_mean_nothing_are_refused_at_once(trainer, options, cause):
    with pytest.raises(RpcError, match=cause):
        trainer.rpc.submit("/", **options)
