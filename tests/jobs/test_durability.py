"""What outlasts a pause, a stop, a crash, a damaged file and a full disk."""

import json
import os
import random
import re
import resource
import shutil
import signal
import sqlite3
import tarfile
import time

import pytest

from support.rpc import RpcError, log_of, wait_until
from support.settings import LONG, SEED

ENDLESS = {"steps": 10**9, "step_seconds": 0.001}


def sum_to(step):
    return f"{step * (step + 1) // 2}\n".encode()


def paused_job(rpc, input="/", **options):
    """Returns it with two checkpoints."""
    job = rpc.submit(input, checkpoint_every=2, **ENDLESS, **options)
    wait_until(lambda: rpc.call("status", id=job)["step"] > 3)
    return rpc.call("pause", id=job)


def finish(rpc, job, method="resume"):
    steps = job["step"] + 3
    rpc.call(method, id=job["id"], options={"steps": steps})
    return rpc.call("wait", id=job["id"]), sum_to(steps)


def test_records_logs_and_metrics_survive_kill_9(start_daemon):
    first = start_daemon()
    rpc = first.connect()
    name = "Säule'); DROP TABLE jobs; --"
    rpc.call("submit", input="/", name=name, tag="t", priority=7, options={"log_lines": 2})
    rpc.call("wait", id=1)
    rpc.run(fail="export")
    paused_job(rpc)

    def everything():
        asked = [(method, job) for method in ["status", "logs", "metrics"] for job in [1, 2, 3]]
        return [rpc.call("list"), *(rpc.call(method, id=job) for method, job in asked)]

    before = everything()
    first.stop(signal.SIGKILL)
    rpc = start_daemon().connect()
    assert everything() == before
    assert [job["name"] for job in rpc.call("list", tag="t")["jobs"]] == [name]
    history = rpc.call("metrics", id=1)
    assert (history["step"][-1], history["metrics"]["loss"][-1]) == (10, 0.1)


def test_pause_frees_the_device_and_resume_goes_on_also_past_the_end(rpc):
    job = paused_job(rpc)
    assert (job["state"], job["checkpoint_step"], job["error"]) == ("paused", job["step"], None)
    assert rpc.run()["state"] == "done"
    with pytest.raises(RpcError, match="a resumed job keeps its 'allocate'"):
        rpc.call("resume", id=1, options={"allocate": 16})
    for _ in range(2):
        step = job["step"]
        job, expected = finish(rpc, job)
        assert rpc.fetch(1, "sum.txt") == expected
        assert f"continuing from step {step}\n" in log_of(rpc, 1)
    with pytest.raises(RpcError, match="give more with --steps"):
        rpc.call("resume", id=1)


def test_sigterm_saves_a_checkpoint_that_restores_on_other_devices(start_daemon):
    first = start_daemon()
    rpc = first.connect()
    rpc.submit(**ENDLESS)
    seen = wait_until(lambda: rpc.call("status", id=1)["step"])
    assert first.stop() == 0
    second = start_daemon("--devices", "cpu:3")
    assert int(second.wait_for_log(r"continuing from step (\d+)")[1]) >= seen
    assert "died" not in second.log


def test_checkpoints_come_by_time(start_daemon):
    rpc = start_daemon("--checkpoint-interval", "0.01").connect()
    job = rpc.submit(**ENDLESS)
    first = wait_until(lambda: rpc.call("status", id=job)["checkpoint_step"])
    wait_until(lambda: rpc.call("status", id=job)["checkpoint_step"] > first)


@pytest.mark.parametrize("both", [False, True])
def test_a_damaged_checkpoint_falls_back_and_says_so(daemon, rpc, both):
    job = paused_job(rpc)
    for name in ["checkpoint", "checkpoint.previous"][: 1 + both]:
        path = daemon.state_dir / "jobs/1" / name
        data = bytearray(path.read_bytes())
        data[90] ^= 1
        path.write_bytes(data)
    _, expected = finish(rpc, job)
    assert rpc.fetch(1, "sum.txt") == expected
    step = 0 if both else (job["step"] - 1) // 2 * 2
    assert f"is damaged: its checksum is wrong; going back to step {step}\n" in log_of(rpc, 1)


def test_a_changed_input_is_not_resumed_but_can_be_retried(rpc, folder):
    (folder / "photo").write_text("before")
    job = paused_job(rpc, folder, read="photo")
    (folder / "photo").write_text("after")
    assert "retry would start over: the input has changed" in finish(rpc, job)[0]["error"]
    _, expected = finish(rpc, job, "retry")
    assert rpc.fetch(1, "sum.txt") == expected and "continuing" not in log_of(rpc, 1)


def test_a_retry_that_is_refused_leaves_the_checkpoint(start_daemon):
    rpc = start_daemon("--user-jobs", "1").connect()
    job = paused_job(rpc)
    rpc.call("cancel", id=1)
    other = rpc.submit(hold="step")
    with pytest.raises(RpcError, match="each user may have 1 unfinished"):
        rpc.call("retry", id=1, options={"allocate": 16})
    rpc.call("cancel", id=other)
    finish(rpc, job)
    assert f"continuing from step {job['step']}\n" in log_of(rpc, 1)


def test_fetch_works_mid_run_and_after_a_failure(rpc):
    job = rpc.submit(**ENDLESS)
    seen = wait_until(lambda: rpc.call("status", id=job)["step"])
    step = rpc.call("fetch", id=job)["step"]
    assert step >= seen and rpc.fetch(job, "sum.txt") == sum_to(step)
    report = json.loads(rpc.fetch(job, "report.json"))
    assert (report["steps"], report["unfinished"]) == (step, True)
    assert rpc.call("cancel", id=job)["state"] == "cancelled"

    job = rpc.run(fail="export")["id"]
    assert rpc.call("fetch", id=job)["step"] == 10 and rpc.fetch(job, "sum.txt") == b"55\n"


def test_a_job_that_crashes_the_daemon_five_times_is_paused_and_takes_no_other_along(start_daemon):
    daemon = start_daemon()
    rpc = daemon.connect()
    blocker, guilty, innocent = rpc.submit(hold="step"), rpc.submit(crash="op"), rpc.submit()
    rpc.send("cancel", id=blocker)
    for _ in range(4):
        assert daemon.wait() == -signal.SIGKILL
        daemon = start_daemon(ready=False)
    assert daemon.wait() == -signal.SIGKILL
    rpc = start_daemon().connect()
    job = rpc.call("wait", id=guilty)
    assert job["state"] == "paused" and "died 5 times" in job["error"]
    assert rpc.call("wait", id=innocent)["state"] == "done"


def test_a_full_disk_pauses_the_job_and_refuses_new_ones_until_there_is_room(daemon, rpc):
    job = rpc.submit(checkpoint_every=2, **ENDLESS)
    wait_until(lambda: rpc.call("status", id=job)["checkpoint_step"])
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (50, limits[1]))
    job = rpc.call("wait", id=job)
    assert job["state"] == "paused" and "checkpoint: File too large" in job["error"]
    with pytest.raises(RpcError, match="cannot store the job"):
        rpc.submit()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    _, expected = finish(rpc, job)
    assert rpc.fetch(1, "sum.txt") == expected
    assert [job["id"] for job in rpc.call("list")["jobs"]] == [1]


def test_a_full_disk_pauses_a_job_that_is_still_loading(start_daemon, folder):
    entry = tarfile.TarInfo("scene/images/large.png")
    entry.size = int(0.95 * shutil.disk_usage(folder).free)
    with open(folder / "scene.tar", "wb") as archive:
        archive.write(entry.tobuf(tarfile.GNU_FORMAT))
        archive.truncate(entry.size + 2048)  # A hole, which takes no room.
    job = start_daemon(program="daemon/gtraind").connect().run(folder / "scene.tar")
    assert job["state"] == "paused" and "No space left" in job["error"]


def test_rm_and_retention_free_the_disk_but_spare_unfetched_results(start_daemon):
    first = start_daemon()
    rpc = first.connect()
    unfetched, fetched, removed = (rpc.run()["id"] for _ in range(3))
    rpc.call("fetch", id=fetched, received=True)
    rpc.run(fail="open")
    paused, running = paused_job(rpc)["id"], rpc.submit(hold="step")
    with pytest.raises(RpcError, match="cancel it first"):
        rpc.call("rm", id=running)
    rpc.call("cancel", id=running)
    for job in [removed, running]:
        rpc.call("rm", id=job)
    first.stop()

    rpc = start_daemon("--keep", "0.01").connect()
    wait_until(lambda: [job["id"] for job in rpc.call("list")["jobs"]] == [unfetched, paused])
    assert sorted(os.listdir(first.state_dir / "jobs")) == [str(unfetched), str(paused)]
    assert rpc.submit() == running + 1


@pytest.mark.parametrize("stored_as_unfetched", [False, True])
@pytest.mark.parametrize("end", ["cancelled", "failed"])
def test_a_job_that_was_done_and_unfetched_expires_once_it_ends_otherwise(
    start_daemon, end, stored_as_unfetched
):
    first = start_daemon()
    rpc = first.connect()
    spared, job = rpc.run()["id"], rpc.run(fail="restore")["id"]
    blocker = rpc.submit(hold="step")
    wait_until(lambda: "holding" in log_of(rpc, blocker))
    rpc.call("resume", id=job, options={"steps": 20})
    if end == "cancelled":
        rpc.call("cancel", id=job)
    rpc.call("cancel", id=blocker)
    assert rpc.call("wait", id=job)["state"] == end
    first.stop()
    if stored_as_unfetched:  # As older daemons left it.
        database = sqlite3.connect(first.state_dir / "jobs.db")
        flagged = "json_set(particulars, '$.awaits_fetch', json('true'))"
        database.execute(
            f"UPDATE jobs SET expires_from = NULL, particulars = {flagged} WHERE id = ?", [job]
        )
        database.commit()
        database.close()

    rpc = start_daemon("--keep", "0.01").connect()
    wait_until(lambda: [job["id"] for job in rpc.call("list")["jobs"]] == [spared])


def test_a_folder_of_format_1_keeps_its_results_and_a_newer_schema_is_refused(start_daemon, folder):
    results = folder / "state/jobs/4/results"
    results.mkdir(parents=True)
    (folder / "state/jobs/6").mkdir()
    (folder / "state/format_version").write_text("1\n")
    report = {"format_version": 1, "kind": "tiny", "steps": 3, "sum": 6, "options": {"steps": 3}}
    (results / "report.json").write_text(json.dumps(report))
    (results / "sum.txt").write_text("6\n")
    daemon = start_daemon()
    rpc = daemon.connect()
    (job,) = rpc.call("list")["jobs"]
    assert (job["id"], job["state"], job["step"], job["summary"]["sum"]) == (4, "done", 3, 6)
    assert rpc.fetch(4, "sum.txt") == b"6\n" and rpc.run()["id"] == 7
    daemon.stop()

    database = sqlite3.connect(folder / "state/jobs.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    daemon = start_daemon(ready=False)
    assert daemon.wait() == 1 and "schema is version 99" in daemon.log


@pytest.mark.quality
def test_after_kills_at_random_moments_every_model_has_the_bytes_of_an_undisturbed_run(
    start_daemon, demo_scene, folder
):
    scene = demo_scene("48x36", views=6)
    recipes = [
        {"steps": 300, "seed": seed, "strategy": strategy, "max_gaussians": 1500}
        for seed, strategy in enumerate(["default", "mcmc", "classic"] if LONG else ["default"])
    ]
    calm = start_daemon(program="daemon/gtraind", state_dir=folder / "calm").connect()
    undisturbed = [calm.run(scene, **recipe) for recipe in recipes]
    models = [calm.fetch(job["id"], "model.ply") for job in undisturbed]
    job_seconds = min(job["elapsed_seconds"] for job in undisturbed)

    chance = random.Random(SEED)
    acknowledged, checkpoints = {}, {}

    def restart():
        daemon = start_daemon(program="daemon/gtraind")
        rpc = daemon.connect()
        jobs = rpc.call("list")["jobs"]
        assert {job["id"] for job in jobs} == set(acknowledged)
        for job in jobs:
            if job["state"] == "paused":  # The kills fell so that it looked guilty.
                rpc.call("resume", id=job["id"])
        return daemon, rpc, sum(job["state"] != "done" for job in jobs)

    for _ in range(100 if LONG else 6):
        daemon, rpc, unfinished = restart()
        for _ in range(2 - unfinished):
            recipe = chance.randrange(len(recipes))
            every = chance.randrange(10, 40)
            job = rpc.submit(scene, checkpoint_every=every, **recipes[recipe])
            acknowledged[job] = recipe
        time.sleep(chance.uniform(0, 0.6 * job_seconds))  # The moment decides no assertion.
        seen = {job["id"]: job["checkpoint_step"] or 0 for job in rpc.call("list")["jobs"]}
        daemon.stop(signal.SIGKILL)
        for job, step in re.findall(r"job (\d+): continuing from step (\d+)", daemon.log):
            assert int(step) >= checkpoints.get(int(job), 0)
        assert "damaged" not in daemon.log
        checkpoints = {job: max(step, checkpoints.get(job, 0)) for job, step in seen.items()}

    _, rpc, _ = restart()
    for job, recipe in acknowledged.items():
        assert rpc.call("wait", id=job)["state"] == "done"
        assert rpc.fetch(job, "model.ply") == models[recipe], f"job {job}, with seed {SEED}"
    resumed = sum(log_of(rpc, job).count("continuing from") for job in acknowledged)
    print(f"{len(acknowledged)} jobs went on from {resumed} checkpoints")
