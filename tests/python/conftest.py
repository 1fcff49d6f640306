import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "client/python"))

import gtrain  # noqa: E402


@pytest.fixture(autouse=True)
def programs(build, home, folder, monkeypatch):
    monkeypatch.setenv("GTRAIN_BUILD", str(build))
    monkeypatch.setenv("PYTHONPATH", str(Path(gtrain.__file__).parents[1]))
    monkeypatch.chdir(folder)


@pytest.fixture
def use_program(build, folder, monkeypatch):
    """Makes another of the build's daemons the private one, after a line of shell."""

    def use(program, prologue=""):
        script = folder / "other/daemon/gtraind"
        script.parent.mkdir(parents=True)
        script.write_text(f'#!/bin/sh\n{prologue}\nexec {build / program} "$@" --listen off\n')
        script.chmod(0o755)
        monkeypatch.setenv("GTRAIN_BUILD", str(folder / "other"))

    return use


@pytest.fixture
def tiny(use_program):
    use_program("tests/jobs/gtraind-tiny")


@pytest.fixture
def client(daemon):
    with gtrain.connect(socket=daemon.socket) as connected:
        yield connected


@pytest.fixture
def files(folder):
    """An input for the tiny kind."""
    (folder / "input/images").mkdir(parents=True)
    (folder / "input/images/photo").write_text("first\n")
    return folder / "input"


@pytest.fixture
def scene(demo_scene, folder):
    return demo_scene("40x24", views=9).rename(folder / "scene")
