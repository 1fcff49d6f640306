"""The daemon under systemd, whose side of each protocol these tests play."""

import os
import queue
import signal
import socket
import threading
import time

import pytest

from support.rpc import DEADLINE_SECONDS, RpcError, wait_until


@pytest.fixture
def manager(folder, monkeypatch):
    """A queue of what it is told. A thread fills it, since the sender blocks after ten unread."""
    messages = queue.SimpleQueue()

    def listen():
        while message := notify.recv(4096):
            messages.put(message.decode())

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
        notify.bind(str(folder / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
        listener = threading.Thread(target=listen)
        listener.start()
        yield messages
        notify.shutdown(socket.SHUT_RD)
        listener.join()


def hear(manager, text):
    while text not in manager.get(timeout=DEADLINE_SECONDS):
        pass


def falls_silent_after(manager, text):
    if text not in manager.get(timeout=DEADLINE_SECONDS):
        return False
    time.sleep(0.1)  # Ten periods of the watchdog.
    return manager.empty()


def test_it_tells_of_its_readiness_its_jobs_and_its_stop(manager, start_daemon, folder):
    daemon = start_daemon(program="daemon/gtraind", ready=False)
    hear(manager, "READY=1")
    assert (folder / "state/gtrain.sock").is_socket()
    hear(manager, "STATUS=0 running, 0 queued, 0 paused")
    daemon.stop()
    hear(manager, "STOPPING=1")


def test_the_watchdog_is_answered_until_a_step_is_stuck(manager, start_daemon, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "20000")
    daemon = start_daemon("--step-timeout=0.05")
    for _ in range(3):
        hear(manager, "WATCHDOG=1")
    job = daemon.connect().submit(hold="op")
    stuck = "1 running, 0 queued, 0 paused; a step is stuck"
    wait_until(lambda: falls_silent_after(manager, stuck))  # A slow start looks stuck too.
    daemon.connect().call("cancel", id=job)
    hear(manager, "WATCHDOG=1")


def test_it_serves_passed_sockets_and_leaves_them_bound(start_daemon, build, folder):
    with socket.socket(socket.AF_UNIX) as unix, socket.create_server(("127.0.0.1", 0)) as tcp:
        unix.bind(str(folder / "passed.sock"))
        unix.listen()
        fds = [unix.fileno(), tcp.fileno()]
        (folder / "activate").write_text(
            f"#!/bin/bash\nexec 100<&{fds[0]} 101<&{fds[1]} 3<&100 4<&101\n"
            f'LISTEN_PID=$$ LISTEN_FDS=2 exec {build}/daemon/gtraind "$@"\n'
        )
        (folder / "activate").chmod(0o755)
        for _ in range(2):
            daemon = start_daemon(program=folder / "activate", pass_fds=fds)
            assert (daemon.socket, daemon.port) == (folder / "passed.sock", tcp.getsockname()[1])
            assert daemon.connect().call("list") == {"jobs": []}
            assert daemon.connect(tcp=True).call("hello", token=daemon.token)["protocol"] == 1
            assert not (folder / "state/gtrain.sock").exists()
            assert daemon.stop() == 0 and daemon.socket.is_socket()


def test_lines_for_the_journal_have_a_priority_and_no_time(start_daemon, build, folder):
    (folder / "journal").write_text(
        "#!/bin/sh\nJOURNAL_STREAM=$(stat -L -c %d:%i /proc/$$/fd/2) "
        f'exec {build}/tests/jobs/gtraind-tiny "$@"\n'
    )
    (folder / "journal").chmod(0o755)
    daemon = start_daemon(program=folder / "journal")
    daemon.connect().run(log_lines=1, fail="open")
    daemon.wait_for_log(r"(?m)^<6>job 1: loading /\n<4>job 1: line 0\n<3>job 1: failed on request")


def test_sighup_reloads_what_it_can_and_survives_a_bad_file(start_daemon, folder):
    config = folder / "gtraind.conf"
    config.write_text("socket-mode = 660\n")
    daemon = start_daemon("--config", config)
    assert daemon.socket.stat().st_mode & 0o777 == 0o660
    rpc = daemon.connect()
    job = rpc.submit(hold="step")

    config.write_text("user-jobs = 1\n")
    os.kill(daemon.process.pid, signal.SIGHUP)
    daemon.wait_for_log("(?s)'socket-mode' changes only at a restart.*reloaded")
    config.write_text("user-jobs = many\n")
    os.kill(daemon.process.pid, signal.SIGHUP)
    daemon.wait_for_log("the settings stay as they were: .*:1: --user-jobs must be")
    with pytest.raises(RpcError, match="each user may have 1 unfinished"):
        rpc.submit()
    wait_until(lambda: rpc.call("status", id=job)["state"] == "running")
