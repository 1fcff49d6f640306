"""train with a daemon of its own. The tiny job kind makes every stage quick or holdable."""

import os
import resource
import signal

import pytest

from support.ctl import has_ended, state_and_parent, tiny
from support.rpc import wait_until


def start_gated(ctl, gate, output):
    """The job stays in its loading stage until `open_gate`."""
    os.mkfifo(ctl.folder / gate)
    return ctl.start(*tiny("train", gate, "-o", output)).wait_for("loading /")


def open_gate(ctl, gate):
    (ctl.folder / gate).write_bytes(b"")


def test_results_land_in_a_deep_folder_and_leave_no_second_copy(tiny_ctl, folder):
    output = folder / "Säule 東" / ("d" * 200) / ("e" * 200)
    job = tiny_ctl(*tiny("train", ".", "-o", output, "--json", steps=4)).json()
    assert (job["state"], job["report"]["sum"]) == ("done", 10)
    assert sorted(os.listdir(output)) == [".gtrain", "pattern.bin", "report.json", "sum.txt"]
    assert list(output.rglob("sum.txt")) == [output / "sum.txt"]


@pytest.mark.parametrize("umask", [0o022, 0o027])
def test_results_have_the_permissions_of_any_new_file(tiny_ctl, folder, umask):
    before = os.umask(umask)
    try:
        tiny_ctl(*tiny("train", ".", "-o", "out"))
    finally:
        os.umask(before)
    files = [path.stat() for path in (folder / "out").iterdir() if path.is_file()]
    assert [(file.st_mode & 0o777, file.st_nlink) for file in files] == [(0o666 & ~umask, 1)] * 3


def test_two_trains_run_at_once_but_not_into_one_folder(tiny_ctl, folder):
    trains = {name: start_gated(tiny_ctl, f"{name}.gate", name) for name in "ab"}
    daemons = [pid for train in trains.values() for pid in train.children()]
    assert len(daemons) == 2
    assert "a.gate" in tiny_ctl("--socket", "a/.gtrain/gtrain.sock", "list").stdout
    assert "already writing to ./a/" in tiny_ctl(*tiny("train", ".", "-o", "./a/"), code=1).stderr
    for name, train in trains.items():
        open_gate(tiny_ctl, f"{name}.gate")
        assert "10 steps" in train.finish().stdout
        assert (folder / name / "sum.txt").read_text() == "55\n"
    assert all(map(has_ended, daemons))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_no_signal_leaves_a_daemon_behind_or_blocks_the_next_run(tiny_ctl, folder, number):
    words = tiny("train", ".", "-o", "out", steps=99, step_seconds=0.3)
    train = tiny_ctl.start(*words).wait_for(r"step \d+/99")
    (daemon,) = train.children()
    train.signal_group(number)
    train.process.wait()
    assert number == signal.SIGKILL or has_ended(daemon)
    tiny_ctl(*tiny("train", ".", "-o", "out"))
    assert (folder / "out/sum.txt").read_text() == "55\n"
    wait_until(lambda: has_ended(daemon))
    train.finish(-number)


def test_a_new_run_waits_for_a_daemon_that_is_slow_to_stop(tiny_ctl):
    first = tiny_ctl.start(*tiny("train", ".", "-o", "out", hold="step")).wait_for("holding")
    (daemon,) = first.children()
    os.kill(daemon, signal.SIGSTOP)
    try:
        first.close()
        second = tiny_ctl.start(*tiny("train", ".", "-o", "out")).wait_for("an earlier daemon")
        wait_until(lambda: state_and_parent(second.process.pid)[0] == "S")
        assert not second.children()
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert "out/sum.txt" in second.finish().stdout


def test_under_nohup_a_hang_up_changes_nothing(tiny_ctl):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        train = start_gated(tiny_ctl, "gate", "out")
    finally:
        signal.signal(signal.SIGHUP, before)
    train.signal_group(signal.SIGHUP)
    open_gate(tiny_ctl, "gate")
    assert "out/sum.txt" in train.finish().stdout


def test_a_private_daemon_that_dies_is_reported(tiny_ctl):
    train = tiny_ctl.start(*tiny("train", ".", "-o", "out", hold="step")).wait_for("holding")
    (daemon,) = train.children()
    os.kill(daemon, signal.SIGKILL)
    assert "the private daemon died of signal 9" in train.finish(1).stderr


def test_a_failed_fetch_loses_nothing_and_says_where_the_results_are(tiny_ctl, folder):
    (folder / "out/pattern.bin").mkdir(parents=True)
    (folder / "out/sum.txt").write_text("earlier")
    result = tiny_ctl(*tiny("train", ".", "-o", "out"), code=1)
    assert "cannot write out/pattern.bin" in result.stderr
    assert (folder / "out/sum.txt").read_text() == "earlier"
    kept = folder / result.stderr.rpartition("safe in ")[2].strip()

    (folder / "out/pattern.bin").rmdir()
    tiny_ctl(*tiny("train", ".", "-o", "out", steps=2))
    assert (kept / "sum.txt").read_text() == "55\n"


def test_a_bad_output_or_scene_is_found_before_a_daemon_starts(tiny_ctl, folder, monkeypatch):
    def fill_disk():  # Unlike a folder's mode, this stops root too.
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    monkeypatch.setenv("TMPDIR", str(folder / "absent"))  # TSan would write there, before main.
    (folder / "file").touch()
    for words, popen, message in [
        ([".", "-o", "file/out"], {}, "a file has that name"),
        ([".", "-o", "full"], {"preexec_fn": fill_disk}, "cannot write in the output folder full"),
        (["absent", "-o", "unmade"], {}, "cannot open the scene absent"),
    ]:
        (line,) = tiny_ctl("train", *words, code=1, **popen).stderr.splitlines()
        assert message in line
    assert not list(folder.rglob(".gtrain*")) and not (folder / "unmade").exists()


def test_daemon_flags_are_passed_on(tiny_ctl):
    train = ["train", ".", "-o", "out"]
    result = tiny_ctl(*tiny(*train, "--memory-limit=4M", allocate=8 << 20), code=1)
    assert "memory" in result.stderr
    for flag in ["--devices", "--memory-limit", "--allocator"]:
        assert "nonsense" in tiny_ctl(*tiny(*train, flag, "nonsense"), code=2).stderr


def test_private_and_slurm_pass_a_running_daemon_by(tiny_ctl, default_daemon, monkeypatch):
    tiny_ctl(*tiny("train", ".", "-o", "a", "--private"))
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    tiny_ctl(*tiny("train", ".", "-o", "b"))
    assert tiny_ctl("list", "--json").json() == {"jobs": []}
    tiny_ctl(*tiny("train", ".", "-o", "c", "--socket", default_daemon.socket))
    assert len(tiny_ctl("list", "--json").json()["jobs"]) == 1


def test_gtraind_is_found_on_the_path(tiny_ctl, folder, monkeypatch):
    (folder / "bin/gtraind").rename(folder / "home/gtraind")
    monkeypatch.setenv("PATH", str(folder / "bin"))
    assert "cannot find gtraind" in tiny_ctl(*tiny("train", ".", "-o", "out"), code=3).stderr
    monkeypatch.setenv("PATH", str(folder / "home"))
    tiny_ctl(*tiny("train", ".", "-o", "out"))


def test_an_output_folder_that_cannot_hold_a_socket_still_works(tiny_ctl, folder, monkeypatch):
    (folder / "out/.gtrain/probe.sock").mkdir(parents=True)  # Binding there now fails.
    monkeypatch.setenv("TMPDIR", str(folder / "home"))
    train = start_gated(tiny_ctl, "gate", "out")
    assert not (folder / "out/.gtrain/gtrain.sock").exists() and not os.listdir(folder / "home")
    open_gate(tiny_ctl, "gate")
    assert "out/sum.txt" in train.finish().stdout
