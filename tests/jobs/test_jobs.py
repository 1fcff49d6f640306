"""Jobs, from submission to their results, through the real daemon."""

import json
import os

import pytest

from support.rpc import RpcError, wait_until

ENDLESS = {"steps": 10**9, "step_seconds": 0.001}


def test_a_job_runs_and_its_results_can_be_fetched(rpc):
    job = rpc.run(steps=100, allocate=1 << 20)
    assert job["id"] == 1
    assert (job["state"], job["stage"], job["error"]) == ("done", None, None)
    assert (job["step"], job["steps"], job["devices"]) == (100, 100, ["cpu:0"])
    assert job["metrics"] == {"loss": 0.01, "never_known": None}
    assert job["uid"] == os.getuid()
    assert job["steps_per_second"] > 0 and job["remaining_seconds"] == 0

    files = {file["name"]: file["bytes"] for file in rpc.call("fetch", id=1)["files"]}
    assert files == {name: len(rpc.fetch(1, name)) for name in files}
    assert list(files) == ["pattern.bin", "report.json", "sum.txt"]
    assert rpc.fetch(1, "sum.txt") == b"5050\n"

    report = json.loads(rpc.fetch(1, "report.json"))
    assert (report["format_version"], report["kind"], report["sum"]) == (1, "tiny", 5050)
    assert (report["steps"], report["devices"]) == (100, ["cpu:0"])
    assert report["peak_bytes"] >= 1 << 20
    assert list(report["op_seconds"]) == ["add"]
    assert 0 < report["op_seconds"]["add"] <= report["train_seconds"]
    assert report["options"] == job["options"]


def test_options_that_the_kind_chose_are_reported(rpc):
    ahead = rpc.submit(hold="prepare")
    job = rpc.call("submit", input="/")
    assert job["options"]["steps"] is None
    rpc.call("cancel", id=ahead)
    assert rpc.call("wait", id=job["id"])["options"]["steps"] == 10
    assert json.loads(rpc.fetch(job["id"], "report.json"))["options"]["steps"] == 10


def test_a_large_result_comes_in_parts(rpc):
    size = (4 << 20) + 1001
    rpc.run(result_bytes=size)
    assert rpc.call("fetch", id=1, file="pattern.bin") == {"bytes": 4 << 20, "total_bytes": size}
    rpc.reader.read(4 << 20)
    assert rpc.fetch(1, "pattern.bin") == (bytes(range(251)) * (size // 251 + 1))[:size]
    with pytest.raises(RpcError, match="past its end"):
        rpc.call("fetch", id=1, file="pattern.bin", offset=size + 1)


@pytest.mark.parametrize("name", ["../../../token", "/etc/passwd", "", ".", "model.ply"])
def test_only_listed_results_can_be_fetched(rpc, name):
    rpc.run()
    with pytest.raises(RpcError, match="has no result named"):
        rpc.call("fetch", id=1, file=name)


def test_fetch_says_why_a_job_has_no_results(rpc):
    rpc.run(fail="open")
    with pytest.raises(RpcError, match="since it failed: failed on request"):
        rpc.call("fetch", id=1)
    rpc.submit(hold="prepare")
    with pytest.raises(RpcError, match="since it is still queued"):
        rpc.call("fetch", id=2, file="sum.txt")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"input": "scene"}, "must be an absolute path"),
        ({"input": "/" + "a" * 5000}, "path is over 4095 bytes"),
        ({"input": "/", "name": "n" * 256}, "name is over 255 bytes"),
        ({"input": "/", "kind": "tiyn"}, "unknown job kind 'tiyn'; did you mean 'tiny'"),
        ({"input": "/", "options": {"stesp": 5}}, "did you mean --steps"),
        ({"input": "/", "options": {"steps": 0}}, "--steps must be a whole number from 1"),
    ],
)
def test_a_bad_submission_is_refused_and_makes_no_job(rpc, params, message):
    with pytest.raises(RpcError, match=message) as refusal:
        rpc.call("submit", **params)
    assert refusal.value.code == "usage"
    assert rpc.call("list") == {"jobs": []}


def test_paths_stay_intact_in_replies_and_harmless_in_the_log(daemon, rpc, folder):
    scene = folder / "Säule 東 \x1b[2J\n\u009b"
    scene.mkdir()
    job = rpc.run(f"{scene}/")
    assert (job["state"], job["input"], job["name"]) == ("done", f"{scene}/", scene.name)
    daemon.wait_for_log("job 1: done")
    assert "Säule 東 ?[2J???/\n" in daemon.log
    assert "\x1b" not in daemon.log


def test_running_out_of_memory_fails_one_job_and_the_next_runs(start_daemon):
    rpc = start_daemon("--memory-limit", "32M").connect()
    greedy, modest = rpc.submit(allocate=64 << 20), rpc.submit(allocate=8 << 20)
    job = rpc.call("wait", id=greedy)
    assert job["state"] == "failed"
    assert "64" in job["error"] and "32" in job["error"]
    assert rpc.call("wait", id=modest)["state"] == "done"


def test_a_job_that_cannot_fit_fails_at_once_however_long_the_queue(start_daemon):
    rpc = start_daemon("--memory-limit", "32M").connect()
    for _ in range(3):
        rpc.submit(hold="step")
    job = rpc.call("submit", input="/", options={"need": 64 << 20})
    assert (job["state"], job["error"]) == ("failed", f"it needs {64 << 20} bytes, of {32 << 20}")
    assert rpc.call("retry", id=job["id"], options={"need": 1 << 20})["state"] == "queued"


def test_devices_show_their_job_and_give_memory_back_when_idle(start_daemon):
    rpc = start_daemon("--devices", "cpu:0,cpu:1", "--memory-limit", "1.5G").connect()
    job = rpc.submit(allocate=8 << 20, **ENDLESS)
    wait_until(lambda: rpc.call("status", id=job)["step"] > 0)
    busy, idle = rpc.call("devices")["devices"]
    assert (busy["name"], busy["job"], busy["limit_bytes"]) == ("cpu:0", job, 3 << 29)
    assert busy["used_bytes"] >= 8 << 20 and busy["threads"] >= 1 and busy["model"]
    assert (idle["name"], idle["job"], idle["used_bytes"]) == ("cpu:1", None, 0)

    assert rpc.call("cancel", id=job)["state"] == "cancelled"
    freed = rpc.call("devices")["devices"][0]
    assert (freed["job"], freed["used_bytes"]) == (None, 0) and freed["peak_bytes"] >= 8 << 20
    wait_until(lambda: rpc.call("devices")["devices"][0]["cached_bytes"] == 0)


def test_a_load_that_is_stuck_can_be_cancelled_and_holds_up_nobody(rpc, folder):
    os.mkfifo(folder / "stuck")
    stuck = rpc.submit(folder / "stuck")
    wait_until(lambda: rpc.call("logs", id=stuck)["lines"])
    behind = rpc.submit()
    assert rpc.call("cancel", id=stuck)["state"] == "cancelled"
    assert rpc.call("wait", id=behind)["state"] == "done"
    (folder / "stuck").open("w").close()


def test_follow_sends_earlier_lines_then_progress_and_allows_a_cancel(rpc):
    job = rpc.submit(log_lines=3, **ENDLESS)
    rpc.wait_for_stage(job, "training")
    waiting = rpc.send("wait", id=job, follow=True)
    while not any(news["remaining_seconds"] for news in rpc.notifications("progress")):
        rpc.others.append(rpc.receive())
    assert rpc.call("cancel", id=job)["state"] == "cancelled"
    assert rpc.result(waiting)["state"] == "cancelled"
    lines = rpc.notifications("log")
    texts = [line["text"] for line in lines]
    assert texts == ["loading /", "line 0", "line 1", "line 2", "cancelled"]
    assert lines == [{**line, "id": job} for line in rpc.call("logs", id=job)["lines"]]
    assert [line["level"] for line in lines[:2]] == ["info", "warning"]


def test_progress_is_not_sent_for_every_step(rpc):
    job = rpc.call("wait", id=rpc.submit(steps=5000), follow=True)
    assert len(rpc.notifications("progress")) <= 10 + 10 * job["elapsed_seconds"]


def test_a_log_keeps_its_newest_lines_and_says_so(rpc):
    rpc.run(log_lines=1500)
    texts = [line["text"] for line in rpc.call("logs", id=1)["lines"]]
    assert texts[:2] == ["502 earlier lines were dropped", "line 501"]
    assert (len(texts), texts[-1]) == (1001, "done")


def test_only_attached_jobs_end_with_their_connection(daemon, rpc):
    leaver = daemon.connect()
    running = leaver.call("submit", input="/", options=ENDLESS, attached=True)["id"]
    queued = leaver.call("submit", input="/", attached=True)["id"]
    detached = leaver.submit()
    rpc.wait_for_stage(running, "training")
    leaver.close()
    states = [rpc.call("wait", id=job)["state"] for job in (running, queued, detached)]
    assert states == ["cancelled", "cancelled", "done"]
