"""The Python client, against a real daemon that has the tiny job kind."""

import datetime
import json
import os
import pickle
import signal
import socket
import struct
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gtrain
import numpy as np
import pytest


def test_a_job_of_any_kind_reports_its_progress_and_its_files(client, files, caplog):
    size = 5_000_000  # Over one reply.
    ahead = client.submit("input", kind="tiny", hold="step")  # Until the job is watched.
    next(s for s in ahead.progress() if s.state == "running")
    job = client.submit(
        "input", kind="tiny", tag="t", steps=5, step_seconds=0.06, log_lines=1, nests=True,
        result_bytes=size,
    )  # fmt: skip
    statuses = job.progress()
    seen = [next(statuses)]
    ahead.cancel()
    seen += statuses
    assert [s.step for s in seen] == sorted(s.step for s in seen)
    assert any(s.state == "running" and 0 < s.step < 5 for s in seen)
    assert job.wait() == seen[-1] and (seen[-1].state, seen[-1].metrics["loss"]) == ("done", 0.2)
    assert [r.message for r in caplog.records if r.levelname == "WARNING"] == ["job 2: line 0"]
    assert job.logs()[-1].text == "done" and job.metrics()["loss"][-1] == 0.2
    result = job.fetch("out")
    assert result.report["sum"] == 15 and sorted(os.listdir("out")) == [
        "a",
        "report.json",
        "sum.txt",
    ]
    assert (
        Path("out/a/b/pattern.bin").read_bytes() == (np.arange(size) % 251).astype("u1").tobytes()
    )
    assert [j.id for j in client.jobs("t")] == [job.id] and client.jobs("other") == []
    assert client.devices()[0].name == "cpu:0"
    job.remove()
    with pytest.raises(gtrain.NotFoundError):
        client.job(job.id)


def test_options_are_taken_as_python_has_them(client, files):
    options = {"steps": 1e1, "need": np.int64(7), "spin": np.False_, "checkpoint_every": None}
    job = client.submit(files, step_seconds=datetime.timedelta(milliseconds=1), **options)
    got = job.wait().options
    assert [got[key] for key in [*options, "step_seconds"]] == [10, 7, False, None, 0.001]


def test_errors_are_exceptions_and_the_client_outlives_them(client, files):
    with pytest.raises(ValueError, match="did you mean --steps"):
        client.submit(files, stepz=1)
    with pytest.raises(gtrain.UsageError, match="not 'nan'"):
        client.submit(files, steps=float("nan"))
    with pytest.raises(gtrain.UsageError, match="over the limit"):
        client.submit(files, name="x" * 70_000)
    with pytest.raises(FileNotFoundError):
        client.submit("absent")
    with pytest.raises(gtrain.JobFailedError, match="it needs"):
        client.submit(files, need=10**14)
    ahead = client.submit(files, hold="step")  # Or the next could fail before `submit` returns.
    next(s for s in ahead.progress() if s.state == "running")
    job = client.submit(files, fail="step")
    ahead.cancel()
    with pytest.raises(gtrain.JobFailedError, match="job 3 failed: failed on request") as caught:
        list(job.progress())
    assert pickle.loads(pickle.dumps(caught.value)).status == job.status()
    job.retry(fail="none", steps=None)
    assert job.wait().step == 10
    client.close()
    with pytest.raises(gtrain.UsageError, match="closed"):
        job.status()
    with pytest.raises(gtrain.NoDaemonError, match="no daemon is listening"):
        gtrain.connect()


def test_a_job_is_managed_from_inside_its_own_loop(client, files):
    job = client.submit(files, hold="step")
    with pytest.raises(TimeoutError, match="job 1 is still"):
        job.wait(0.05)
    for status in job.progress():
        if (status.state, status.step) == ("running", 1) and not os.path.exists("out"):
            assert job.fetch("out").report["unfinished"]
            assert job.pause().state == "paused"
            job.resume(steps=20)
            job.cancel()
    assert (status.state, status.steps) == ("cancelled", 20)
    with pytest.raises(gtrain.JobCancelledError):
        job.wait()
    with pytest.raises(gtrain.JobCancelledError):
        list(client.job(job.id).progress())


def test_threads_and_forks_share_a_client(client, files):
    with ThreadPoolExecutor(4) as pool:
        steps = pool.map(lambda n: client.submit(files, steps=n).wait().step, range(1, 13))
        assert list(steps) == list(range(1, 13))
    if (child := os.fork()) == 0:
        try:
            os._exit(client.job(3).id)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
    assert client.job(4).id == 4


def test_a_scene_is_uploaded_once_by_either_client(start_daemon, files, folder, ctl):
    daemon = start_daemon("--data-roots", folder / "home")
    odd = os.fsdecode(b"caf\xe9 \xc3\xa9")
    (files / odd).write_bytes(os.urandom(2 << 20))
    (files / "empty").touch()
    (files / ".hidden").touch()
    (files / "transforms.json").write_text("{}")
    for name, target in [("linked", "images"), ("loop", "."), ("dangling", "absent")]:
        (files / name).symlink_to(target)
    os.mkfifo(files / "pipe")
    sent = []
    with gtrain.connect(socket=daemon.socket) as client:

        def submit(path, **options):
            job = client.submit(path, on_upload=lambda *sizes: sent.append(sizes), **options)
            return Path(job.wait().input)

        there = submit(files, read="linked/photo")
        names = {str(path.relative_to(there)) for path in there.rglob("*") if path.is_file()}
        assert names == {odd, "empty", "transforms.json", "images/photo", "linked/photo"}
        assert (there / odd).read_bytes() == (files / odd).read_bytes()
        assert sent[-1] == ((2 << 20) + 14,) * 2 and there.is_relative_to(daemon.state_dir)
        sent.clear()
        assert submit(files / "transforms.json") == there / "transforms.json" and not sent
        theirs = ctl("--socket", daemon.socket, "--json", "submit", files, "--kind=tiny").stdout
        assert json.loads(theirs)["input"] == str(there)
        (files / "empty").write_text("changed")
        assert submit(files) != there
        assert submit(files.rename(folder / "home/readable")) == folder / "home/readable"
        with pytest.raises(gtrain.JobFailedError) as failure:  # It reads only within its input.
            client.submit(folder / "home", read=Path("state/format_version")).wait()
        assert "/uploads/" in failure.value.status.options["read"]


def test_tcp_needs_the_token(daemon, files, monkeypatch):
    host = f"127.0.0.1:{daemon.port}"
    for token, cause in [(None, "needs a token"), ("0" * 64, "wrong")]:
        with pytest.raises(gtrain.DeniedError, match=cause):
            gtrain.connect(host=host, token=token)
    monkeypatch.setenv("GTRAIN_TOKEN", f"\ufeff{daemon.token}\r\n")
    with gtrain.connect(host=host) as client:
        assert gtrain.train(files, "out", client=client, steps=3).report["sum"] == 6
    with pytest.raises(gtrain.UsageError, match="HOST:PORT"):
        gtrain.connect(host=str(daemon.port))


def test_ssh_runs_the_relay(daemon, build, files, home, monkeypatch):
    (home / "ssh").write_text('#!/bin/sh\nexec sh -c "$4"\n')
    (home / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{build}/client/ctl:{os.environ['PATH']}")
    with gtrain.connect(host=f"ssh://box.invalid{daemon.socket}") as client:
        assert "/uploads/" in client.submit(files, upload=True).wait().input
    with pytest.raises(gtrain.NoDaemonError, match="through ssh://box.invalid"):
        gtrain.connect(host="ssh://box.invalid")


def test_a_lost_daemon_is_an_error_and_the_next_one_is_reached(start_daemon, files):
    daemon = start_daemon()
    with gtrain.connect(socket=daemon.socket) as client:
        job = client.submit(files, hold="step")
        with pytest.raises(gtrain.ConnectionLostError):
            for _ in job.progress():
                daemon.stop(9)
        start_daemon()
        assert job.cancel().state == "cancelled"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_wait_outlasts_a_restart_by_systemd(start_daemon, files, folder, monkeypatch, how):
    monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
    first = start_daemon()
    with gtrain.connect(socket=first.socket) as client:
        statuses = client.submit(files, hold="step").progress()
        next(statuses)
        first.stop(how)
        start_daemon().connect().call("cancel", id=1)
        with pytest.raises(gtrain.JobCancelledError):
            list(statuses)


@pytest.mark.parametrize("name", ["../up", "/absolute", "a/../../b", ".profile", "link/a", "short"])
def test_a_bad_fetch_changes_nothing(folder, name):
    def serve():
        with server.accept()[0] as peer, peer.makefile("rb") as requests:
            while header := requests.read(4):
                request = json.loads(requests.read(struct.unpack("<I", header)[0]))
                size = 0 if request["params"].get("file") == "short" else 3
                files = [{"name": each, "bytes": 3} for each in ["kept", name]]
                result = {"protocol": 1, "id": 1, "files": files, "bytes": size, "total_bytes": 3}
                body = json.dumps({"id": request["id"], "result": result}).encode()
                raw = b"new"[:size] if "file" in request["params"] else b""
                peer.sendall(struct.pack("<I", len(body)) + body + raw)

    (folder / "out").mkdir()
    (folder / "out/kept").write_text("old")
    (folder / "out/link").symlink_to(folder / "home")
    with socket.create_server(str(folder / "mock"), family=socket.AF_UNIX) as server:
        threading.Thread(target=serve, daemon=True).start()
        refusal = pytest.raises((gtrain.Error, OSError), match="plain file|in the way|changed size")
        with gtrain.connect(socket=folder / "mock") as client, refusal:
            client.job(1).fetch("out")
    assert sorted(os.listdir("out")) == ["kept", "link"] and Path("out/kept").read_text() == "old"
