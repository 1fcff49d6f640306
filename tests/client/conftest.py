import shutil

import pytest

from support.ctl import Ctl


@pytest.fixture
def tiny_ctl(build, folder):
    """A gtrainctl installed beside a gtraind that has only the tiny job kind."""
    (folder / "bin").mkdir()
    shutil.copy(build / "client/ctl/gtrainctl", folder / "bin")
    (folder / "bin/gtraind").symlink_to(build / "tests/jobs/gtraind-tiny")
    with Ctl(folder / "bin/gtrainctl", folder) as runner:
        yield runner


@pytest.fixture
def default_daemon(start_daemon):
    """A daemon with the tiny job kind, where gtrainctl looks for one unasked."""
    return start_daemon(state_dir=None)
