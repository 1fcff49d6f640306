"""gtrain.train, and the private daemons behind it."""

import logging
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

import gtrain
import pytest


def children():
    return Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()


def interrupt_at_step_1(status):
    if status.step == 1:
        raise KeyboardInterrupt


def test_train_starts_a_daemon_with_its_flags_and_leaves_none(tiny, files):
    output = Path("a folder too deep for a socket " * 4, "out")
    result = gtrain.train(files, output, steps=4, devices=["cpu:0", "cpu:1"], device_count=2)
    assert (result.report["sum"], result.report["devices"]) == (10, ["cpu:0", "cpu:1"])
    assert not children() and not os.listdir(output / ".gtrain/jobs")
    with pytest.raises(gtrain.JobFailedError, match="of 1048576"):
        gtrain.train(files, "small", memory_limit="1M", need=2 << 20)
    with pytest.raises(gtrain.UsageError, match="--memory-limit must be"):
        gtrain.train(files, "bad", memory_limit="much")
    with pytest.raises(gtrain.Error, match="died of signal 9"):
        gtrain.train(files, "dead", crash="step")
    assert not children()


def test_train_uses_a_running_daemon_unless_told_not_to(tiny, start_daemon, files, monkeypatch):
    rpc = start_daemon(state_dir=None).connect()
    gtrain.train(files, "shared")
    with pytest.raises(gtrain.UsageError, match="cannot change the daemon"):
        gtrain.train(files, "refused", devices="cpu:0")
    gtrain.train(files, "private", private=True)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    gtrain.train(files, "slurm")
    assert len(rpc.call("list")["jobs"]) == 1 and not os.path.exists("shared/.gtrain")


@pytest.mark.parametrize("shared", [False, True])
def test_an_interrupted_train_continues(tiny, start_daemon, files, caplog, shared):
    rpc = start_daemon(state_dir=None).connect() if shared else None
    caplog.set_level(logging.INFO, "gtrain")

    def interrupt_once_it_continues(_):
        if "job 1: continuing from step 1" in caplog.text:
            raise KeyboardInterrupt

    for on_progress in [interrupt_at_step_1, interrupt_once_it_continues]:
        caplog.clear()
        with pytest.raises(KeyboardInterrupt):
            gtrain.train(files, "out", hold="step", on_progress=on_progress)
        assert caplog.text.count("loading /") == 1
        assert not shared or rpc.call("wait", id=1)["state"] == "cancelled"


def test_another_result_is_replaced_only_with_force(tiny, start_daemon, files, ctl):
    start_daemon(state_dir=None)
    ctl("train", files, "-o", "out", "--kind=tiny", "--set=steps=3", "--set=spin=false")
    gtrain.train(files, "out", kind="tiny", spin=False, steps=3)
    with pytest.raises(gtrain.DeniedError, match="other options"):
        gtrain.train(files, "out", steps=4)
    assert gtrain.train(files, "out", steps=4, force=True).report["sum"] == 10
    os.utime(files / "images/photo", (0, 2**32))
    with pytest.raises(gtrain.DeniedError, match="photo changed"):
        gtrain.train(files, "out", steps=4)
    Path("out/report.json").rename("out/model.ply")
    with pytest.raises(gtrain.DeniedError, match="holds a result"):
        gtrain.train(files, "out", steps=4)
    with pytest.raises(gtrain.DeniedError, match="already writing"):
        gtrain.train(files, "busy", on_progress=lambda _: gtrain.train(files, "busy"))


def test_a_private_daemon_goes_with_a_killed_client(tiny, files):
    script = """if True:
        import gtrain, os
        client = gtrain.start("state")
        client.submit("input", hold="step")
        print(open(f"/proc/self/task/{os.getpid()}/children").read(), flush=True)
        client.job(1).wait()"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as python:
        daemon = os.pidfd_open(int(python.stdout.readline()))
        with pytest.raises(gtrain.Error, match="did not start: state folder"):
            gtrain.start("state")
        python.send_signal(signal.SIGKILL)
    assert select.select([daemon], [], [], 60)[0]
    os.close(daemon)


def test_after_a_gpus_fault_every_job_of_a_private_daemon_goes_on(
    build, use_program, scene, monkeypatch, caplog
):
    if not (build / "tests/cudasim/gtraind-sim").exists():
        pytest.skip("this build has no simulator")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    fault = "mkdir once 2>/dev/null && export CUDASIM_FAIL=kernel:60:700"
    use_program("tests/cudasim/gtraind-sim", fault)
    with gtrain.start() as client:
        jobs = [client.submit(scene, steps=steps, max_gaussians=300) for steps in (8, 2, 2)]
        jobs.pop().cancel()
        assert [job.wait().step for job in jobs] == [8, 2]
        assert client.job(3).status().state == "cancelled"
    assert "the daemon restarts" in caplog.text


def test_a_missing_daemon_says_where_it_is_looked_for(files, monkeypatch):
    monkeypatch.delenv("GTRAIN_BUILD")
    monkeypatch.setenv("PATH", "/nonexistent")
    monkeypatch.setattr(sys, "executable", "/nonexistent/python")
    with pytest.raises(gtrain.NotFoundError, match="put it on PATH"):
        gtrain.train(files, "out")


def test_a_plugins_kind_and_its_file_options_need_no_special_case(build, start_daemon, files, home):
    plugin = build / "tests/plugins/probe.so"
    Path("first").write_text("1000\n")
    asked = {"kind": "tally", "steps": 3}
    plain = gtrain.train(files, "plain", plugin=plugin, **asked)
    start_daemon(
        f"--plugin={plugin}", "--data-roots", home, program="daemon/gtraind", state_dir=None
    )
    started = gtrain.train(files, "started", start="first", **asked)
    assert "/uploads/" in started.report["options"]["start"]
    totals = [float((result.folder / "total.txt").read_text()) for result in (plain, started)]
    assert totals[1] == totals[0] + 1000
