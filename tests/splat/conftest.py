import subprocess

import pytest
from captures import Capture
from trainers import Trainer


@pytest.fixture(scope="session")
def demo(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    size = ["--scene-size", "64x48", "--scene-views", "8"]
    command = [build / "client/ctl/gtrainctl", "demo", "--scene-only", *size, "-o", folder]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return Capture.read_demo(folder / "scene")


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
