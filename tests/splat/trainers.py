"""Trains captures on a real daemon."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from support.renderer import Model

HOLDOUT = 4
STEPS = 200


@dataclass
class Result:
    id: int
    report: dict
    ply: bytes
    model: Model


class Trainer:
    def __init__(self, daemon, folder):
        self.rpc, self.folder, self.scenes = daemon.connect(), folder, 0
        self.rpc.socket.settimeout(300)  # Sanitizers slow a job many times over.
        folder.mkdir()

    def submit(self, capture, **options):
        self.scenes += 1
        scene = capture.write(self.folder / str(self.scenes))
        return self.rpc.submit(scene, **{"steps": STEPS, "holdout": HOLDOUT, **options})

    def attempt(self, capture, **options):
        return self.rpc.call("wait", id=self.submit(capture, **options))

    def train(self, capture, **options):
        """Also checks what holds for every export."""
        job = self.attempt(capture, **options)
        assert job["state"] == "done", job["error"]
        ply = self.rpc.fetch(job["id"], "model.ply")
        report, model = json.loads(self.rpc.fetch(job["id"], "report.json")), Model(ply)
        assert len(model) == report["gaussians"] <= report["options"]["max_gaussians"]
        assert np.isfinite(model.values).all() and (model.opacities > 1 / 255).all()
        assert (np.linalg.norm(model.columns("rot_"), axis=1) > 0).all()
        return Result(job["id"], report, ply, model)

    def train_and_rescore(self, capture, seen_as=None, behind=(0, 0, 0), **options):
        result = self.train(capture, **options)
        capture = seen_as or capture
        antialias = options.get("antialias", False)
        psnr = result.model.psnr(capture, capture.views[::HOLDOUT], behind, antialias)
        assert result.report["psnr"] == pytest.approx(psnr, abs=0.1)
        return result
