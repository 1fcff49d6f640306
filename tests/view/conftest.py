import pytest
from watching import Studio

from support.captures import Capture


@pytest.fixture(scope="session")
def capture(demo_scene):
    """The demo scene, turned and moved, so that no axis or origin is right by chance."""
    demo = Capture.read_demo(demo_scene("64x48", views=8))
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
