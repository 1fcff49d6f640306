import pytest
from trainers import Trainer

from support.captures import Capture


@pytest.fixture(scope="session")
def demo(demo_scene):
    return Capture.read_demo(demo_scene("64x48", views=8))


@pytest.fixture
def start_trainer(start_daemon, folder):
    def start(*flags, name="only", **popen):
        daemon = start_daemon(
            *flags, program="daemon/gtraind", state_dir=folder / f"{name}-state", **popen
        )
        return Trainer(daemon, folder / name)

    return start


@pytest.fixture
def trainer(start_trainer):
    return start_trainer()
