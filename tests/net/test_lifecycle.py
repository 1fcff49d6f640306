"""Starting and stopping the daemon."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.rpc import DEADLINE_SECONDS, RpcError

STATE_FILES = {"format_version", "jobs", "jobs.db", "token"}


@pytest.fixture
def busy_address():
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        yield f"127.0.0.1:{occupant.getsockname()[1]}"


def refusal(start_daemon, *flags, status=1, **settings):
    """Returns the one line with which a start fails."""
    daemon = start_daemon(*flags, ready=False, **settings)
    assert daemon.wait() == status, daemon.log
    (line,) = daemon.log.splitlines()
    return line


def names_in(folder):
    return {path.name for path in folder.iterdir()}


def test_help_and_the_manual_name_the_same_flags(build):
    program = build / "tests/jobs/gtraind-tiny"
    manual = (Path(__file__).parents[2] / "docs/daemon.md").read_text()
    flags = re.findall(r"^  (--[a-z-]+)", subprocess.check_output([program, "-h"], text=True), re.M)
    assert flags and flags == re.findall(r"^\| `(--[a-z-]+)", manual, re.M)
    assert re.fullmatch(
        rb"gtraind \d+\.\d+\.\d+\n", subprocess.check_output([program, "--version"])
    )


def test_default_paths_follow_the_environment(start_daemon, folder, home, monkeypatch):
    daemon = start_daemon(state_dir=None, listen="off")
    assert (daemon.state_dir, daemon.socket) == (folder / "xdg/gtrain", folder / "run/gtrain.sock")
    assert daemon.port is None and daemon.state_dir.stat().st_mode & 0o777 == 0o700
    assert start_daemon().socket == folder / "state/gtrain.sock"
    monkeypatch.delenv("XDG_RUNTIME_DIR")
    monkeypatch.setenv("XDG_STATE_HOME", "")
    assert start_daemon(state_dir=None).socket == home / ".local/state/gtrain/gtrain.sock"


def test_a_config_file_sets_up_the_daemon(start_daemon, folder):
    (folder / "gtraind.conf").write_text("socket = s\ndevices = cpu:0,cpu:1\nsync = true\n")
    daemon = start_daemon("--config", folder / "gtraind.conf")
    assert daemon.socket == folder / "s"
    assert len(daemon.connect().call("devices")["devices"]) == 2
    assert daemon.connect().run()["state"] == "done"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_mid_job_and_tells_who_waits(daemon, rpc, how):
    job = rpc.submit(hold="step")
    rpc.submit()
    waiting = rpc.send("wait", id=job)
    rpc.wait_for_stage(job, "training")
    assert daemon.stop(how) == 0
    with pytest.raises(RpcError, match="the daemon was stopped"):
        rpc.result(waiting)
    assert names_in(daemon.state_dir) - {"users"} == STATE_FILES


def test_an_op_that_never_ends_cannot_keep_it_alive(start_daemon):
    daemon = start_daemon("--stop-timeout=0.2", "--step-timeout=0.05")
    rpc = daemon.connect()
    job = rpc.submit(step_seconds=3600)
    daemon.wait_for_log(f"job {job}: no step has ended for .* s, since step 1")
    assert daemon.stop() == 0
    assert not daemon.socket.exists()


def test_a_restart_straight_after_kill_9_has_the_same_port_path_and_token(start_daemon):
    first = start_daemon()
    member = first.connect(tcp=True)
    member.call("hello", token=first.token)
    member.wait_for_stage(member.submit(hold="step"), "training")
    first.process.kill()
    second = start_daemon(listen=f"127.0.0.1:{first.port}")
    assert first.wait() == -signal.SIGKILL
    assert (second.port, second.socket, second.token) == (first.port, first.socket, first.token)
    assert second.connect().call("cancel", id=1)["state"] == "cancelled"
    job = second.connect().run()
    assert (job["id"], job["state"]) == (2, "done")


def test_a_second_daemon_steals_neither_the_state_nor_the_socket(start_daemon, daemon, folder):
    holder = f"already in use by another gtraind (process {daemon.process.pid})"
    assert f"{daemon.state_dir}: {holder}" in refusal(start_daemon, "--socket", folder / "other")
    flags = ["--socket", daemon.socket]
    assert f"{daemon.socket}: {holder}" in refusal(start_daemon, *flags, state_dir=folder / "b")
    assert daemon.connect().run()["state"] == "done"


def test_a_start_that_fails_half_way_takes_back_its_files(start_daemon, folder, busy_address):
    line = refusal(start_daemon, listen=busy_address)
    assert f"cannot listen on {busy_address}: address already in use" in line
    assert names_in(folder / "state") == STATE_FILES


def test_other_failed_starts_name_their_cause(start_daemon, folder):
    (folder / "file").touch()
    assert "a file has that name" in refusal(start_daemon, state_dir=folder / "file/state")
    assert "No such file" in refusal(start_daemon, "--socket", folder / "missing/s")
    assert "No such file" in refusal(start_daemon, "--config", folder / "missing", status=2)
    assert "banana" in refusal(start_daemon, "--devices", "banana", status=2)
    (folder / "state/token").chmod(0o644)
    assert "give it mode 600" in refusal(start_daemon)
    (folder / "state/token").chmod(0o600)
    (folder / "state/token").write_text("short\n")
    assert "under 16 characters" in refusal(start_daemon)
    (folder / "state/format_version").write_text("3\n")
    assert "its format is version 3" in refusal(start_daemon)


@pytest.fixture
def start_private(start_daemon):
    """Returns the daemon, its first line, and the client's end of their socket pair."""
    ours, theirs = socket.socketpair()

    def start(*flags, **settings):
        fd = theirs.fileno()
        daemon = start_daemon(*flags, "--private-fd", fd, pass_fds=[fd], ready=False, **settings)
        theirs.close()
        ours.settimeout(DEADLINE_SECONDS)
        with ours.makefile() as reader:
            return daemon, reader.readline(), ours

    with ours, theirs:
        yield start


def test_a_private_daemon_is_silent_and_ends_with_its_client(start_private, folder, busy_address):
    deep = folder / ("d" * 200) / ".gtrain"
    daemon, line, client = start_private(state_dir=deep, listen=busy_address)
    assert line == "ready\n" and (deep / "gtrain.sock").is_socket()
    client.close()
    assert (daemon.wait(), daemon.log) == (0, "")
    assert not (deep / "gtrain.sock").exists()
    log = (deep / "daemon.log").read_text()
    assert "listening on 127.0.0.1:" in log and f"{busy_address}\n" not in log


def test_a_private_daemon_sends_its_failure_to_its_client(start_private):
    daemon, line, _ = start_private("--allocator", "a\nb")
    assert line == "error: --allocator must be one of grow|reserve|direct, not 'a?b'\n"
    assert (daemon.wait(), daemon.log) == (2, "")
