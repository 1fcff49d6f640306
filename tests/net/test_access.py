"""Users, their tokens, what their jobs may read, and their uploads."""

import fcntl
import os
import resource
import shutil
import struct
import time

import pytest

from support.rpc import RpcError, wait_until

ADA, BOB = 61001, 61002  # Users that the machine does not have.
KEY = "0123456789abcdef"


def log_in(daemon, uid):
    token = daemon.connect().call("token", uid=uid)["token"]
    rpc = daemon.connect(tcp=True)
    assert rpc.call("hello", token=token)["uid"] == uid
    return rpc


def send_file(rpc, name, data, offset=0, key=KEY):
    request = rpc.send("upload", key=key, file=name, offset=offset, bytes=len(data))
    rpc.socket.sendall(data)
    return rpc.result(request)


def upload(rpc, files, key=KEY):
    assert rpc.call("upload", key=key)["path"] is None
    for name, data in files.items():
        send_file(rpc, name, data, key=key)
    return rpc.call("upload", key=key, finish=True)["path"]


def read(rpc, scene, name):
    """What a job makes of a name inside its scene: the file's first line, or the error."""
    job = rpc.run(scene, read=name)
    return job["error"] or rpc.call("logs", id=job["id"])["lines"][1]["text"]


def acl(*entries):
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.fixture
def scene(folder):
    """Under the data root folder/data, and open to everybody; folder/outside is so too."""
    scene = folder / "data/scene"
    scene.mkdir(parents=True)
    for path in [folder, folder / "data", scene]:
        path.chmod(0o755)
    for path in [scene / "photo", folder / "outside", folder / "data-beside"]:
        path.write_text(path.name)
        path.chmod(0o644)
    return scene


@pytest.fixture
def shared(start_daemon, scene):
    return start_daemon("--data-roots", scene.parent)


def test_users_see_and_manage_only_their_own_jobs(daemon, rpc):
    ada, bob = log_in(daemon, ADA), log_in(daemon, BOB)
    stored, running = ada.run()["id"], ada.submit(hold="step")
    ada.wait_for_stage(running, "training")
    methods = [
        "status",
        "wait",
        "logs",
        "metrics",
        "pause",
        "resume",
        "retry",
        "cancel",
        "rm",
        "fetch",
    ]
    for method in methods:
        for job in [stored, running]:
            with pytest.raises(RpcError, match=f"^there is no job {job}$"):
                bob.call(method, id=job)
    assert bob.call("list") == {"jobs": []}
    (device,) = bob.call("devices")["devices"]
    assert (device["busy"], device["job"]) == (True, None)
    assert [job["uid"] for job in rpc.call("list")["jobs"]] == [ADA, ADA]
    with pytest.raises(RpcError, match="only an administrator"):
        bob.call("token", uid=ADA)


def test_a_token_stands_for_one_user_until_it_is_renewed(daemon):
    ada = log_in(daemon, ADA)
    log_in(daemon, BOB)
    old = ada.call("token")["token"]
    new = ada.call("token", renew=True)["token"]
    for wrong in [old, new.replace(str(ADA), str(BOB)), f"u{ADA}-", "u5-"]:
        with pytest.raises(RpcError, match="token is wrong"):
            daemon.connect(tcp=True).call("hello", token=wrong)
    assert daemon.connect(tcp=True).call("hello", token=new)["uid"] == ADA


def test_all_who_ask_at_once_for_a_users_first_token_get_the_same(daemon):
    askers = [daemon.connect() for _ in range(8)]
    for uid in range(ADA, ADA + 20):
        requests = [(rpc, rpc.send("token", uid=uid)) for rpc in askers]
        assert len({rpc.result(request)["token"] for rpc, request in requests}) == 1


def test_no_name_leads_out_of_the_data_roots(shared, scene, folder):
    (scene / "inner").symlink_to("../scene/./photo")
    (scene / "absolute").symlink_to(folder / "outside")
    (scene / "up").symlink_to("../..")
    (scene / "loop").symlink_to("loop")
    os.mkfifo(scene / "pipe", 0o666)
    for rpc in [log_in(shared, ADA), shared.connect()]:
        for name in ["photo", "inner", "../scene/photo", "up/data/scene/photo"]:
            assert read(rpc, scene, name) == "read photo"
        for name in ["../../outside", "absolute", "up/outside", "../../data-beside"]:
            assert "outside the daemon's data roots" in read(rpc, scene, name)
        assert "not a regular file" in read(rpc, scene, "pipe")
        assert "Too many levels" in read(rpc, scene, "loop")
        assert "No such file" in read(rpc, scene, "absent")


def test_the_state_folder_is_never_part_of_a_data_root(start_daemon, scene, folder):
    daemon = start_daemon("--data-roots", folder)
    assert "outside" in read(daemon.connect(), daemon.state_dir, "token")


def test_the_callers_own_rights_hold(shared, scene):
    ada, bob = log_in(shared, ADA), log_in(shared, BOB)
    assert ada.call("probe", path=str(scene))["stamp"]
    (scene / "photo").chmod(0o640)
    assert f"user {ADA} may not read it" in read(ada, scene, "photo")
    with pytest.raises(RpcError, match="may not read all"):
        ada.call("probe", path=str(scene))
    (scene / "photo").chmod(0o644)
    scene.chmod(0o744)
    assert "may not read it" in read(ada, scene, "photo")
    scene.chmod(0o755)

    def set_acl(ada_may, mask, others_may):
        entries = [(1, 6, -1), (2, ada_may, ADA), (4, 0, -1), (16, mask, -1), (32, others_may, -1)]
        try:
            os.setxattr(scene / "photo", "system.posix_acl_access", acl(*entries))
        except OSError:
            pytest.skip("this file system has no ACLs")
        return [read(user, scene, "photo") == "read photo" for user in (ada, bob)]

    assert set_acl(4, 4, 0) == [True, False]
    assert set_acl(0, 4, 4) == [False, True]
    assert set_acl(4, 2, 0) == [False, False]


def test_an_upload_is_its_owners_alone_and_goes_with_its_last_job(daemon, scene):
    ada, bob = log_in(daemon, ADA), log_in(daemon, BOB)
    assert "outside the daemon's data roots" in read(ada, scene, "photo")
    path = upload(ada, {"a/photo": b"sent", "empty": b""})
    assert ada.call("upload", key=KEY) == {"path": path}
    assert read(ada, path, "a/photo") == read(ada, path, "a/../a/photo") == "read sent"
    assert "may not read" in read(ada, path, "../../../../token")
    assert "may not read" in read(bob, path, "a/photo")
    assert bob.call("upload", key=KEY) == {"path": None}
    for job in ada.call("list")["jobs"]:
        assert os.path.exists(path)
        ada.call("rm", id=job["id"])
    assert not os.path.exists(path)


def test_a_bad_upload_is_refused_and_the_connection_keeps_its_place(rpc):
    with pytest.raises(RpcError, match="not been begun"):
        send_file(rpc, "a", b"x")
    with pytest.raises(RpcError, match="hexadecimal"):
        send_file(rpc, "a", b"x", key="../" + KEY)
    rpc.call("upload", key=KEY)
    for name in ["../a", "/a", "a/../../b", "", "a/" * 40 + "a"]:
        with pytest.raises(RpcError, match="not a path inside"):
            send_file(rpc, name, b"x" * 100_000)
    with pytest.raises(RpcError, match="past the end"):
        send_file(rpc, "a", b"x", offset=1 << 40)
    rpc.send("upload", key=KEY, file="a", bytes=(1 << 20) + 1)
    assert "at most 1048576 raw bytes" in rpc.receive()["error"]["message"]
    assert rpc.receive() is None


def test_each_user_has_a_share_of_the_disk(start_daemon):
    daemon = start_daemon("--user-disk", "1M")
    ada, bob = log_in(daemon, ADA), log_in(daemon, BOB)
    with pytest.raises(RpcError, match=r"may keep 1\.0 MiB"):
        ada.call("upload", key=KEY, total_bytes=2 << 20)
    with pytest.raises(RpcError, match="may keep"):
        upload(ada, {name: bytes(600_000) for name in "ab"})
    job = bob.run(result_bytes=2 << 20)
    with pytest.raises(RpcError, match="gtrainctl rm"):
        bob.submit()
    bob.call("rm", id=job["id"])
    assert bob.run()["state"] == "done"


def test_an_upload_never_keeps_the_disk_from_the_jobs(daemon, rpc):
    with pytest.raises(RpcError, match="disk can spare"):
        rpc.call("upload", key=KEY, total_bytes=shutil.disk_usage(daemon.state_dir).free)
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (500_000, limits[1]))
    with pytest.raises(RpcError, match="File too large"):
        upload(rpc, {"small": b"x", "large": bytes(600_000)})
    assert not list(daemon.state_dir.glob("users/*/uploads/*"))


def test_an_abandoned_upload_makes_way_for_its_users_next(start_daemon):
    daemon = start_daemon("--user-disk", "1M")
    rpc = daemon.connect()
    rpc.call("upload", key=KEY)
    send_file(rpc, "a", bytes(600_000))
    with pytest.raises(RpcError, match="may keep"):
        rpc.call("upload", key=2 * KEY, total_bytes=600_000)
    os.utime(next(daemon.state_dir.glob("users/*/uploads/*")), (0, time.time() - 120))
    assert rpc.call("upload", key=2 * KEY, total_bytes=600_000) == {"path": None}


def test_an_administrators_fetch_does_not_let_a_users_results_expire(start_daemon):
    first = start_daemon()
    ada = log_in(first, ADA)
    for fetcher in [first.connect(), ada]:
        fetcher.call("fetch", id=ada.run()["id"], received=True)
    first.stop()
    rpc = start_daemon("--keep", "0.01").connect()
    wait_until(lambda: 2 not in [job["id"] for job in rpc.call("list")["jobs"]])
    assert rpc.fetch(1, "sum.txt") == b"55\n"


def test_the_cache_loses_its_oldest_entries_but_none_in_use(start_daemon, folder):
    cache = folder / f"state/users/{os.getuid()}/cache"
    for age, name in enumerate(["new", "old", "in use"]):
        (cache / name).mkdir(parents=True)
        (cache / name / "data").write_bytes(bytes(400_000))
        os.utime(cache / name, (0, 1000 - age))
    held = os.open(cache / "in use", os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_SH)
    start_daemon("--user-cache", "1M")
    wait_until(lambda: sorted(os.listdir(cache)) == ["in use", "new"])
    os.close(held)
