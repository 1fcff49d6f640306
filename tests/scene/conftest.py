import json
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "splat"))

from captures import Capture  # noqa: E402
from saving import Loaded  # noqa: E402


@pytest.fixture(scope="session")
def make_demo(build, tmp_path_factory):
    def make(size, views):
        folder = tmp_path_factory.mktemp("demo")
        command = [build / "client/ctl/gtrainctl", "demo", "--scene-only", "-o", folder]
        command += ["--scene-size", size, "--scene-views", str(views)]
        subprocess.run(command, check=True, capture_output=True, timeout=600)
        return Capture.read_demo(folder / "scene")

    return make


@pytest.fixture(scope="session")
def capture(make_demo):
    full = make_demo("32x24", 6)
    full.points, full.colours = full.points[:100], full.colours[:100]
    return full


@pytest.fixture
def dump(build, folder):
    """The command that loads a scene with these options, or with the text "inspect"."""
    (folder / "cache").mkdir()
    return lambda scene, asked: [build / "tests/scene/scene_dump", scene, asked, folder / "cache"]


@pytest.fixture
def attempt(dump, folder):
    def run(scene, asked=None, **options):
        command = dump(scene, asked or json.dumps(options))
        done = subprocess.run(command, capture_output=True, errors="replace", timeout=1800)
        assert done.returncode in (0, 1), done.stderr
        return Loaded(json.loads(done.stdout), done.stderr, folder / "cache")

    return run


@pytest.fixture
def load(attempt):
    def run(scene, **options):
        loaded = attempt(scene, **options)
        assert not loaded.error
        return loaded

    return run
