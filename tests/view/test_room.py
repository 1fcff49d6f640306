"""One user cannot take every connection, or every place for a viewer, from the others."""

import contextlib
import http.client
import resource
import signal
from pathlib import Path

import pytest
from watching import ADA, NO_SIZE

from support.rpc import DEADLINE_SECONDS, RpcError, wait_until

TINY = "tests/jobs/gtraind-tiny"
SHARED = "--socket-mode=666"


def token_of_ada(studio):
    return studio.rpc.call("token", uid=ADA)["token"]


def log_in(studio, token):
    rpc = studio.daemon.connect(tcp=True)
    rpc.call("hello", token=token)
    return rpc


@pytest.fixture
def many_files():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 4096:
        pytest.skip("a process may have too few files open")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


def connect_more(studio, count):
    connections = []
    for left in reversed(range(count)):
        connections.append(studio.daemon.connect())
        if left % 100 == 0:  # A full backlog refuses the next, and some kernels allow only 128.
            connections[-1].call("hello")
    return connections


def refusal_of_next(studio):
    return studio.daemon.connect().receive()["error"]["message"]


def test_a_shared_daemon_keeps_connections_for_others(many_files, start_studio):
    studio = start_studio(SHARED, program=TINY)
    held = connect_more(studio, 1023)
    assert "has 1024 of the daemon's 2048 connections" in refusal_of_next(studio)
    assert log_in(studio, token_of_ada(studio)).run()["state"] == "done"
    before = studio.daemon.descriptors()
    for connection in held[:10]:
        connection.close()
    wait_until(lambda: studio.daemon.descriptors() <= before - 10)
    connect_more(studio, 5)


def test_the_owner_of_a_personal_daemon_may_have_every_connection(many_files, tiny_studio):
    connect_more(tiny_studio, 2047)
    assert "its limit of 2048 connections" in refusal_of_next(tiny_studio)


def test_http_connections_are_kept_for_others(start_studio):
    studio = start_studio(program=TINY)
    ada = {"Authorization": f"Bearer {token_of_ada(studio)}"}

    def get(connection):
        connection.request("GET", "/nothing", headers=ada)
        response = connection.getresponse()
        return response.status, response.read()

    with contextlib.ExitStack() as stack:
        for _ in range(256):
            held = http.client.HTTPConnection("127.0.0.1", studio.http_port, DEADLINE_SECONDS)
            assert get(stack.enter_context(contextlib.closing(held)))[0] == 404
        refused = studio.http("/", **ada)
        assert refused.status == 503 and b"kept for others" in refused.body
        assert (get(held)[0], studio.http("/").status) == (404, 200)
    wait_until(lambda: studio.http("/", **ada).status == 200)


def test_places_for_sibr_viewers_are_kept_for_others(tiny_studio):
    token = token_of_ada(tiny_studio)
    viewers = [log_in(tiny_studio, token) for _ in range(9)]
    for viewer, request in [(v, v.send("sibr", request=NO_SIZE)) for v in viewers[:8]]:
        viewer.result(request)
    with pytest.raises(RpcError, match="has 8 of the daemon's 16 SIBR viewers"):
        viewers[8].call("sibr", request=NO_SIZE)
    tiny_studio.rpc.call("sibr", request=NO_SIZE)


def test_places_in_the_viewers_line_are_kept_for_others(start_studio, scene):
    studio = start_studio(SHARED, f"--data-roots={scene}")
    job = studio.train(steps=1)
    studio.rpc.call("view", id=job, choose=True)  # It stays in memory.
    viewers = connect_more(studio, 40)
    process = studio.daemon.process
    process.send_signal(signal.SIGSTOP)  # So that all ask before any is served.
    try:
        wait_until(lambda: ") T " in Path(f"/proc/{process.pid}/stat").read_text())
        for viewer in viewers:
            viewer.send("cameras", id=job)
    finally:
        process.send_signal(signal.SIGCONT)
    errors = [reply["error"] for viewer in viewers if "error" in (reply := viewer.receive())]
    assert len(errors) == 8 and "has 32 of the daemon's 64" in errors[0]["message"]
