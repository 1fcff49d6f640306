import subprocess
import sys
from pathlib import Path

import pytest

for name in ["splat", "client"]:
    sys.path.insert(0, str(Path(__file__).parents[1] / name))

from captures import Capture  # noqa: E402
from ctl_process import Ctl  # noqa: E402
from watching import Studio  # noqa: E402


@pytest.fixture(scope="session")
def capture(build, tmp_path_factory):
    """The demo scene, turned and moved, so that no axis or origin is right by chance."""
    folder = tmp_path_factory.mktemp("demo")
    command = [build / "client/ctl/gtrainctl", "demo", "--scene-only", "-o", folder]
    command += ["--scene-size", "64x48", "--scene-views", "8"]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    demo = Capture.read_demo(folder / "scene")
    demo.points, demo.colours = demo.points[:400], demo.colours[:400]
    return demo.moved([0.8, 0.3, -0.4, 0.2], 3, [40, -7, 12])


@pytest.fixture(scope="session")
def scene(capture, tmp_path_factory):
    return capture.write(tmp_path_factory.mktemp("moved"))


@pytest.fixture
def start_studio(start_daemon, scene):
    studios = []

    def start(*flags, http="127.0.0.1:0", **settings):
        settings.setdefault("program", "daemon/gtraind")
        studios.append(Studio(start_daemon("--http", http, *flags, **settings), scene))
        return studios[-1]

    yield start
    for studio in studios:
        studio.close()


@pytest.fixture
def studio(start_studio):
    return start_studio()


@pytest.fixture
def tiny_studio(start_studio):
    """Its only kind of job draws nothing."""
    return start_studio(program="tests/jobs/gtraind-tiny")


@pytest.fixture
def ctl(build, folder):
    with Ctl(build / "client/ctl/gtrainctl", folder) as runner:
        yield runner
