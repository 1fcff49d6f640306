"""Fixtures for the end-to-end tests. GTRAIN_BUILD names the build folder (default: build/)."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.ctl import Ctl
from support.daemon import Daemon

KEPT = ("GTRAIN_BUILD", "GTRAIN_TEST_LONG", "GTRAIN_TEST_SEED", "GTRAIN_KERNELS")

# A run in the background or under nohup ignores these, and its programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
for ignored in signal.SIGHUP, signal.SIGQUIT:
    signal.signal(ignored, signal.SIG_DFL)


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("GTRAIN_BUILD", Path(__file__).parents[1] / "build")).resolve()


@pytest.fixture
def folder():
    """Like tmp_path, but short enough for Python to connect to a socket in it."""
    with tempfile.TemporaryDirectory(prefix="gtrain-") as name:
        yield Path(name)


@pytest.fixture(autouse=True)
def home(folder, monkeypatch):
    """Points every default path into the test's own folder, away from any real daemon."""
    for variable in list(os.environ):
        if variable.startswith(("GTRAIN_", "SLURM_", "NOTIFY_SOCKET")) and variable not in KEPT:
            monkeypatch.delenv(variable)
    for variable, name in [("HOME", "home"), ("XDG_STATE_HOME", "xdg"), ("XDG_RUNTIME_DIR", "run")]:
        (folder / name).mkdir()
        monkeypatch.setenv(variable, str(folder / name))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("GTRAIN_SYSTEM_SOCKET", str(folder / "system.sock"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # The same devices on every machine.
    return folder / "home"


@pytest.fixture(scope="session")
def demo_scene(build, tmp_path_factory):
    """demo_scene("32x24", views=4) -> a new folder with the demo scene."""

    def make(size, views):
        folder = tmp_path_factory.mktemp("demo")
        command = [build / "client/ctl/gtrainctl", "demo", "--scene-only", "-o", folder]
        command += [f"--scene-size={size}", f"--scene-views={views}"]
        subprocess.run(command, check=True, timeout=600)
        return folder / "scene"

    return make


@pytest.fixture
def ctl(build, folder):
    """The build's gtrainctl, run in the test's folder."""
    with Ctl(build / "client/ctl/gtrainctl", folder) as runner:
        yield runner


@pytest.fixture
def start_daemon(build, folder):
    """start_daemon(*flags, ...) -> Daemon. Each is stopped, and must exit cleanly, at the end.

    program: relative to the build folder; "daemon/gtraind" is the one that trains splats.
    state_dir: None leaves out the flag, for the default paths.
    listen: a port of the kernel's choosing by default; None leaves out the flag.
    ready: False returns without waiting, for a start that should fail.
    """
    daemons = []

    def start(
        *flags,
        program="tests/jobs/gtraind-tiny",
        state_dir=folder / "state",
        listen="127.0.0.1:0",
        ready=True,
        **popen,
    ):
        command = [build / program]
        command += ["--state-dir", state_dir] if state_dir else []
        command += ["--listen", listen] if listen else []
        daemons.append(Daemon([*command, *flags], **popen))
        if ready:
            daemons[-1].wait_until_ready()
        return daemons[-1]

    yield start
    unclean = [daemon.log for daemon in daemons if not daemon.close()]
    assert not unclean, "\n".join(unclean)


@pytest.fixture
def daemon(start_daemon):
    """A running daemon with the tiny job kind (tests/jobs/tiny.h) and one device."""
    return start_daemon()


@pytest.fixture
def rpc(daemon):
    """A connection to `daemon` over its Unix socket."""
    return daemon.connect()
