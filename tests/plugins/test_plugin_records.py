"""What is stored of a job with plugins means the same when it is read, with other plugins too."""

import struct
import zlib

import pytest
from plugin_jobs import finish, train
from small_plugin import compile_plugin

from support.rpc import RpcError, log_of, wait_until


@pytest.fixture
def mine(folder):
    return lambda **changes: f"--plugin={compile_plugin(folder, **changes)}"


def test_an_operator_that_is_on_by_default_can_be_turned_off(start_with, mine, scene):
    says = 'job->api->log(job, 0, "took part")'
    flag = mine(ROW='.preset = "0.5"', HOOKS=".is_wanted = has_weight", CALL=says)
    rpc = start_with(flag).connect()
    on, off = train(rpc, "splat", scene, steps=1), train(rpc, "splat", scene, steps=1, weight=0)
    assert "took part" in log_of(rpc, on["id"]) and "took part" not in log_of(rpc, off["id"])


def test_empty_text_does_not_become_the_default(start_with, mine, scene):
    says = 'job->api->log(job, 0, "<%s>", ((const struct options *)job->options)->label)'
    flag = mine(FIELD="label", ROW='.type = GTRAIN_OPTION_TEXT, .preset = "usual"', CALL=says)
    rpc = start_with(flag).connect()
    assert "<>" in log_of(rpc, train(rpc, "splat", scene, steps=1, weight="")["id"])


def test_an_operator_may_be_named_like_an_array_of_the_model(start_with, mine, scene):
    daemon = start_with()
    earlier = train(daemon.connect(), "splat", scene, steps=2)["id"]
    daemon.stop()
    rpc = start_with(mine(HOOKS='.name = "colour"')).connect()
    for job in earlier, train(rpc, "splat", scene, steps=2)["id"]:
        rpc.call("resume", id=job, options={"steps": 4})
        assert finish(rpc, job)["step"] == 4 and "continuing from step 2" in log_of(rpc, job)


def test_a_checkpoint_with_the_first_name_of_a_parts_facts_is_read(start_with):
    daemon = start_with("probe")
    rpc = daemon.connect()
    job = train(rpc, "tally", steps=2)["id"]
    path = daemon.state_dir / f"jobs/{job}/checkpoint"
    header, body = path.read_bytes()[:32], path.read_bytes()[32:-4]
    assert b"tally facts" in body
    body = body.replace(b"tally facts", b"tally" + bytes(6))
    path.write_bytes(header + body + struct.pack("<I", zlib.crc32(body)))
    rpc.call("resume", id=job, options={"steps": 5})
    assert finish(rpc, job)["metrics"]["total"] == 5 and "from step 2" in log_of(rpc, job)


def test_a_job_from_before_a_plugin_keeps_its_options_and_its_key(start_with, scene):
    submission = {"input": str(scene), "key": "k", "options": {"steps": 10**6}}
    daemon = start_with()
    rpc = daemon.connect()
    job = rpc.call("submit", **submission)["id"]
    wait_until(lambda: rpc.call("status", id=job)["step"])
    rpc.call("pause", id=job)
    daemon.stop()
    rpc = start_with("needles").connect()
    with pytest.raises(RpcError, match="keeps its 'needle_penalty'"):
        rpc.call("resume", id=job, options={"needle_penalty": 1})
    assert rpc.call("submit", **submission)["id"] == job


def test_metrics_keep_their_names_as_plugins_come_and_go(start_with, mine, scene):
    daemon = start_with("probe")
    rpc = daemon.connect()
    splat, tally = train(rpc, "splat", scene, steps=3, count=True), train(rpc, "tally", steps=4)
    calls = rpc.call("metrics", id=splat["id"])["metrics"]["calls"]
    daemon.stop()

    daemon = start_with()
    daemon.connect().call("fetch", id=tally["id"], received=True)  # Its record is written again.
    daemon.stop()

    rpc = start_with(mine(HOOKS='.metrics = {"other"}'), "probe").connect()
    history = rpc.call("metrics", id=splat["id"])["metrics"]
    assert calls[-1] == 3 and history["calls"] == calls and set(history["other"]) == {None}
    assert rpc.call("status", id=tally["id"])["metrics"] == {"total": 4}
    assert rpc.call("metrics", id=tally["id"])["metrics"]["total"][-1] == 4
