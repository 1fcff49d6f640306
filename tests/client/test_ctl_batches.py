"""Many jobs at once, scenes that must travel, and a train that is run again."""

import csv
import io
import os
import re
import signal

import pytest

from support.ctl import tiny


@pytest.fixture
def scenes(folder):
    for name in ["a", "b"]:
        (folder / name / "images").mkdir(parents=True)
        (folder / name / "images/photo").write_text(name)


def states(ctl, *words):
    return [job["state"] for job in ctl(*words, "--json").json()["jobs"]]


def test_a_tag_stands_for_a_batch_from_submit_to_rm(ctl, default_daemon, scenes, folder):
    ctl(*tiny("submit", "a", "--name", '=1+1,"x"', hold="prepare"))
    batch = tiny("submit", "a", "b", "--tag", "night", steps=4, nests="true")
    assert ctl(*batch).stdout == "2\n3\n"
    default_daemon.wait_for_log("holding")
    listed = ctl("list").stdout
    assert "(pondering, 25%)" in listed and "b [night] (waiting for its turn)" in listed
    assert states(ctl, "pause", "--tag", "night") == ["paused"] * 2
    assert states(ctl, "resume", "--tag", "night") == ["queued"] * 2
    assert states(ctl, "cancel", "--tag", "night") == ["cancelled"] * 2
    assert states(ctl, "retry", "--tag", "night") == ["queued"] * 2
    ctl("cancel", "1")
    assert ctl("wait", "--tag", "night").stdout == "job 2: done\njob 3: done\n"
    assert "nothing to resume" in ctl("resume", "--tag", "night").stderr
    assert "was cancelled" in ctl("wait", "1", "2", code=1).stderr

    ctl("fetch", "--tag", "night", "-o", "out")
    assert (folder / "out/3-b/sum.txt").read_text() == "10\n"
    assert (folder / "out/2-a/a/b/pattern.bin").is_file()
    rows = list(csv.DictReader(io.StringIO(ctl("list", "--csv").stdout)))
    assert rows[0]["name"] == '\'=1+1,"x"'
    assert (rows[1]["sum"], rows[1]["nests"], rows[1]["devices"]) == ("10", "true", "cpu:0")
    assert float(rows[1]["peak_bytes"]) > 0 and float(rows[1]["train_seconds"]) > 0
    assert re.search(r"^step,.*,loss,never_known\n4,.*,0.25,$", ctl("metrics", "2").stdout)

    ctl("resume", "2", "--steps=5")
    assert ctl("wait", "2", "--json").json()["summary"]["sum"] == 15
    ctl("rm", "--tag", "night")
    assert "no job has the tag 'night'" in ctl("wait", "--tag", "night", code=1).stderr


def test_one_bad_scene_keeps_no_other_out_of_the_queue(ctl, default_daemon, scenes):
    result = ctl(*tiny("submit", "a", "absent", "b", "--upload"), code=1)
    assert result.stdout == "1\n2\n" and "cannot open the scene absent" in result.stderr


def test_fetch_follows_no_link_in_the_output_folder(ctl, default_daemon, folder):
    default_daemon.connect().run(nests=True)
    (folder / "out").mkdir()
    (folder / "out/a").symlink_to(folder / "home")
    assert "cannot write out/a/b" in ctl("fetch", "1", "-o", "out", code=1).stderr
    assert os.listdir(folder / "out") == ["a"] and not os.listdir(folder / "home")


def test_a_scene_that_the_daemon_cannot_read_is_uploaded_once(ctl, daemon, scenes, folder):
    (folder / "token").write_text(ctl("--socket", daemon.socket, "token", "--user=61001").stdout)
    host = ["--host", f"127.0.0.1:{daemon.port}", "--token-file", "token"]
    large = os.urandom(2_500_000)
    (folder / "a/large").write_bytes(large)
    (folder / "a/.hidden").touch()

    def submit(scene="a"):
        reads = {} if "/" in scene else {"read": "images/photo"}
        result = ctl(*host, *tiny("submit", scene, "--json", **reads))
        return "uploading" in result.stderr, folder / result.json()["input"]

    was_sent, copy = submit()
    assert was_sent and (copy / "large").read_bytes() == large
    assert sorted(os.listdir(copy)) == ["images", "large"] and copy.name == "a"
    assert "read a" in ctl(*host, "wait", "1").stderr
    assert submit() == (False, copy)
    (folder / "a/images/photo").write_text("changed")
    assert submit()[0] and "read changed" in ctl(*host, "wait", "3").stderr
    (folder / "b/transforms.json").touch()
    assert (submit("b/transforms.json")[1].parent / "images/photo").read_text() == "b"
    assert submit("a/large")[1].read_bytes() == large


def test_ssh_needs_no_port(ctl, start_daemon, scenes, folder, monkeypatch):
    daemon = start_daemon(listen="off")
    (folder / "home/ssh").write_text(f'#!/bin/sh\necho "$3" >{folder}/asked\nexec sh -c "$4"\n')
    (folder / "home/ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}/home:{ctl.program.parent}:{os.environ['PATH']}")
    host = f"ssh://ada@box.invalid:2222{daemon.socket}"
    ctl("--host", host, *tiny("train", "a", "-o", "out", "--upload", result_bytes=300_000))
    assert (folder / "asked").read_text() == "ssh://ada@box.invalid:2222\n"
    assert (folder / "out/pattern.bin").stat().st_size == 300_000
    assert "cannot reach a daemon" in ctl("--host", "ssh://box.invalid", "list", code=3).stderr


def test_the_systems_daemon_is_found_when_the_user_has_none(ctl, start_daemon, folder):
    start_daemon("--socket", folder / "system.sock")
    assert "cpu:0" in ctl("devices").stdout


@pytest.mark.parametrize("shared", [False, True])
def test_an_interrupted_train_continues(tiny_ctl, start_daemon, scenes, folder, shared):
    if shared:
        start_daemon(state_dir=None)
    words = tiny("train", "a", "-o", "out", hold="step", read="images/photo")

    def interrupt(number):
        train = tiny_ctl.start(*words).wait_for("holding")
        train.signal_group(number)
        return train.finish(-number).stderr

    assert "continuing" not in interrupt(signal.SIGINT)
    shown = interrupt(signal.SIGINT if shared else signal.SIGKILL)
    assert shown.count("continuing from step 1") == shown.count("loading /") == 1
    (folder / "a/images/photo").write_text("changed")
    assert "starting over, and not from step 1: the input has changed" in interrupt(signal.SIGINT)


def test_train_replaces_only_the_same_result_unasked(tiny_ctl, scenes, folder):
    def train(scene, *words, code=0, **options):
        return tiny_ctl(*tiny("train", scene, "-o", "out", *words, **options), code=code).stderr

    train("a", steps=4, spin="false")
    train("./a/", spin="false", steps=4)
    assert "another scene or other options" in train("b", steps=4, spin="false", code=1)
    assert "--force" in train("a", steps=5, code=1)
    os.utime(folder / "out/report.json", (0, 0))
    assert "images/photo changed" in train("a", steps=4, spin="false", code=1)
    assert (folder / "out/sum.txt").read_text() == "10\n"
    train("a", "--force", steps=5)
    assert (folder / "out/sum.txt").read_text() == "15\n"
    (folder / "out/report.json").rename(folder / "out/model.ply")
    assert "--force" in train("a", steps=5, code=1)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_whoever_waits_outlasts_a_restart_by_systemd(
    ctl, start_daemon, scenes, folder, monkeypatch, how
):
    monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
    first = start_daemon(state_dir=None)
    assert "no job 1" in ctl("wait", "1", code=1).stderr
    train = ctl.start(*tiny("train", "a", "-o", "out", hold="step")).wait_for("holding")
    logs = ctl.start("logs", "1", "--follow")
    assert b"loading" in logs.process.stdout.readline()
    wait = ctl.start("wait", "1").wait_for("holding")
    first.stop(how)
    start_daemon(state_dir=None)
    for client in [train, wait]:
        client.wait_for("(?s)holding.*come back.*holding")
    train.signal_group(signal.SIGINT)
    assert "job 1 was cancelled" in wait.finish(1).stderr and wait.stderr.count("holding") == 2
    assert logs.finish().stdout.endswith("cancelled\n")


def test_a_restart_hides_no_line_of_a_log_that_has_dropped_some(
    ctl, start_daemon, folder, monkeypatch
):
    monkeypatch.setenv("NOTIFY_SOCKET", str(folder / "notify"))
    first = start_daemon(state_dir=None)
    first.connect().submit(hold="step", log_lines=1100)
    wait = ctl.start("wait", "1").wait_for("holding")
    wait.signal_group(signal.SIGSTOP)  # So that all that is new comes as the log's past.
    first.stop()
    second = start_daemon(state_dir=None)
    second.wait_for_log("holding")
    second.connect().call("cancel", id=1)
    wait.signal_group(signal.SIGCONT)
    assert wait.finish(1).stderr.count("holding") == 2


@pytest.mark.parametrize("changes", [False, True])
def test_a_train_that_finished_while_its_client_was_away_is_not_trained_again(
    ctl, start_daemon, scenes, folder, changes
):
    words = tiny("train", "a", "-o", "out", step_seconds=0.02, read="images/photo")
    first = start_daemon("--devices=cpu:0", state_dir=None)
    first.connect().submit(hold="step")
    train = ctl.start(*words).wait_for("waiting for")
    first.stop()
    train.finish(1)
    rpc = start_daemon(state_dir=None).connect()
    rpc.call("cancel", id=1)
    assert rpc.call("wait", id=2)["state"] == "done"
    if changes:
        (folder / "a/images/photo").write_text("changed")
    assert ("starting over" if changes else "continuing from step 10") in ctl(*words).stderr
    assert (folder / "out/sum.txt").read_text() == "55\n"
    assert "submitted as job 3" in ctl(*words).stderr
