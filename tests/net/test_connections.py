"""What a running daemon does with good and bad clients."""

import json
import random
import socket
import struct
import subprocess

import pytest

from support.rpc import Connection, RpcError, frame, wait_until


def request(**fields):
    return frame(json.dumps({"jsonrpc": "2.0", **fields}).encode())


@pytest.mark.parametrize("tcp", [False, True])
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (frame(b"\xff\xfegarbage"), "not JSON"),
        (frame(b"[" * 5000), "not JSON"),
        (frame(b"[]"), "must be one JSON object"),
        (frame(b'{"width": 0}'), 'lacks "jsonrpc"'),
        (request(id=1, result={}), "not a request"),
        (frame(b""), "the frame is empty"),
        (b"\x10\x00", "ended after 2 of its header's 4 bytes"),
        (frame(b"x" * 100)[:14], "ended after 10 of its 100 bytes"),
        (frame(b" " * (1 << 20)), "1048576 bytes is over the limit of 65536"),
        (b"GET / HTTP/1.1\r\n\r\n", "4-byte little-endian length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_frame_gets_one_message_and_harms_nobody(daemon, rpc, tcp, data, message):
    job = rpc.submit(hold="step")
    peer = daemon.connect(tcp)
    peer.socket.sendall(data)
    peer.socket.shutdown(socket.SHUT_WR)
    assert message in peer.receive()["error"]["message"]
    assert peer.receive() is None
    rpc.wait_for_stage(job, "training")
    daemon.stop()
    (warning,) = [line for line in daemon.log.splitlines() if "warning" in line]
    assert message in warning


def test_a_connection_survives_bad_requests(rpc):
    rpc.socket.sendall(frame(b"{"))
    assert rpc.receive()["error"]["code"] == -32700
    for method, params, number, code, message in [
        ("stauts", {}, -32601, "usage", "did you mean 'status'"),
        ("status", {"id": "1"}, -32602, "usage", "'id' must be a whole number"),
        ("status", {"id": 9}, -32000, "not_found", "there is no job 9"),
    ]:
        with pytest.raises(RpcError, match=message) as refusal:
            rpc.call(method, **params)
        assert (refusal.value.number, refusal.value.code) == (number, code)
    assert rpc.call("hello")["protocol"] == 1


def test_frames_may_be_split_joined_or_as_large_as_the_limit(rpc):
    for byte in request(id="text", method="hello"):
        rpc.socket.sendall(bytes([byte]))
    assert rpc.receive()["id"] == "text"
    rpc.socket.sendall(frame(request(id=0, method="hello")[4:].ljust(65536)))
    assert rpc.receive()["id"] == 0

    notification = request(method="submit", params={"input": "/"})
    methods = ["list", "hello", "devices"] * 10
    requests = [request(id=index, method=method) for index, method in enumerate(methods)]
    rpc.socket.sendall(notification + b"".join(requests))
    rpc.socket.shutdown(socket.SHUT_WR)
    replies = list(iter(rpc.receive, None))
    assert [reply["id"] for reply in replies] == list(range(30))
    assert len(replies[0]["result"]["jobs"]) == 1


def test_tcp_needs_the_token_first(daemon, rpc):
    assert (daemon.state_dir / "token").stat().st_mode & 0o777 == 0o600
    for method, params in [
        ("submit", {"input": "/"}),
        ("hello", {}),
        ("hello", {"token": ""}),
        ("hello", {"token": daemon.token[:-1]}),
        ("hello", {"token": daemon.token + "0"}),
    ]:
        stranger = daemon.connect(tcp=True)
        with pytest.raises(RpcError, match="token") as refusal:
            stranger.call(method, **params)
        assert refusal.value.code == "denied"
        assert stranger.receive() is None
    assert rpc.call("list") == {"jobs": []}

    member = daemon.connect(tcp=True)
    member.call("hello", token=daemon.token)
    assert member.run()["state"] == "done"
    assert daemon.token not in daemon.log


def test_a_client_that_does_not_read_is_not_served_ahead(daemon, rpc):
    rpc.run(result_bytes=4 << 20)
    slow = daemon.connect()
    fetches = [slow.send("fetch", id=1, file="pattern.bin") for _ in range(3)]
    submission = slow.send("submit", input="/")
    for _ in range(50):
        assert len(rpc.call("list")["jobs"]) == 1
    for fetch in fetches:
        assert len(slow.reader.read(slow.result(fetch)["bytes"])) == 4 << 20
    assert slow.result(submission)["id"] == 2


def test_pending_waits_are_bounded(rpc):
    job = rpc.submit(hold="step")
    waits = [rpc.send("wait", id=job) for _ in range(256)]
    with pytest.raises(RpcError, match="at most 256 waits"):
        rpc.call("wait", id=job)
    rpc.call("cancel", id=job)
    assert {rpc.result(wait)["state"] for wait in waits} == {"cancelled"}


def test_clients_that_vanish_leave_no_descriptor(daemon, rpc):
    rpc.run(result_bytes=1 << 20)
    job = rpc.submit(hold="step")
    rpc.wait_for_stage(job, "training")
    before = daemon.descriptors()
    script = (
        request(id=1, method="hello", params={"token": daemon.token})
        + request(id=2, method="wait", params={"id": job, "follow": True})
        + request(id=3, method="fetch", params={"id": 1, "file": "pattern.bin"})
        + request(id=4, method="list")
    )
    chance = random.Random(1)
    for index in range(300):
        peer = Connection(("127.0.0.1", daemon.port) if index % 2 else daemon.socket)
        if chance.random() < 0.5:  # Reset instead of closing.
            peer.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        peer.socket.sendall(script[: chance.randrange(len(script) + 50)])
        peer.close()
    wait_until(lambda: daemon.descriptors() <= before)
    assert rpc.call("status", id=job)["state"] == "running"


def test_a_log_that_nobody_reads_holds_nothing_up(build, folder):
    command = [build / "tests/jobs/gtraind-tiny", "--state-dir", folder, "--listen", "off"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert b"listening on" in process.stderr.readline()
            rpc = Connection(folder / "gtrain.sock")
            assert rpc.run(log_lines=20000)["state"] == "done"
            rpc.close()
            process.terminate()
            assert b"lines were dropped" in process.stderr.read()
        finally:
            process.kill()
