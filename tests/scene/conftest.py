import json
import subprocess

import pytest
from saving import Loaded

from support.captures import Capture


@pytest.fixture(scope="session")
def capture(demo_scene):
    full = Capture.read_demo(demo_scene("32x24", views=6))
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
