"""The HTTP API, and whom it lets in."""

import base64
import io
import json
import re
import socket
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from watching import ADA, psnr, sibr_request

from support.renderer import Model
from support.rpc import RpcError, wait_until

RAW = "application/octet-stream"


def link_path(rpc):
    return urlsplit(rpc.call("view")["url"]).path


def test_the_methods_work_over_http(tiny_studio):
    post = tiny_studio.post
    job = post("submit", {"input": "/", "options": {"result_bytes": 1000}}).json()["result"]["id"]
    reply = post("wait", {"id": job}).json()
    assert (reply["id"], reply["result"]["state"]) == (7, "done")
    pattern, which = bytes(i % 251 for i in range(1000)), {"id": job, "file": "pattern.bin"}
    assert base64.b64decode(post("fetch", which).json()["result"]["data"]) == pattern
    raw = post("fetch", which, Accept=RAW)
    assert raw.body == pattern
    assert json.loads(raw.headers["Gtrain-Reply"])["result"]["total_bytes"] == 1000

    key = {"key": "0123456789abcdef"}
    post("upload", key)
    post("upload", key | {"file": "a", "offset": 0, "data": base64.b64encode(b"\0hi").decode()})
    with open(post("upload", key | {"finish": True}).json()["result"]["path"] + "/a", "rb") as file:
        assert file.read() == b"\0hi"


def test_an_empty_file_comes_as_no_bytes(tiny_studio):
    which = {"id": tiny_studio.rpc.run(result_bytes=0)["id"], "file": "pattern.bin"}
    assert tiny_studio.post("fetch", which).json()["result"]["data"] == ""
    raw = tiny_studio.post("fetch", which, Accept=RAW)
    assert raw.body == b"" and json.loads(raw.headers["Gtrain-Reply"])["result"]["bytes"] == 0


def test_a_bad_request_gets_its_cause(tiny_studio):
    http, post = tiny_studio.http, tiny_studio.post
    assert http("/rpc", "{").json()["error"]["code"] == -32700
    assert http("/rpc", "").json()["error"]["code"] == -32700
    assert http("/rpc", "[]").json()["error"]["code"] == -32600
    assert post("stauts").json()["error"]["code"] == -32601
    assert post("status", {"id": 9}).json()["error"]["data"]["code"] == "not_found"
    assert "poll status" in post("wait", {"id": 1, "follow": True}).json()["error"]["message"]
    assert http("/rpc", '{"jsonrpc": "2.0", "method": "list"}').status == 204
    assert (http("/rpc").status, http("/metrics", "x").status) == (405, 405)
    assert (http("/nothing").status, http("/../token").status) == (404, 404)
    assert http("/rpc", "", **{"Content-Length": str(1 << 40)}).status == 413


def test_nothing_but_the_health_is_served_without_a_login(tiny_studio):
    studio, token = tiny_studio, tiny_studio.daemon.token
    assert studio.http("/healthz", Authorization=None).body == b"ok\n"
    ticket = link_path(studio.rpc)
    forged = ticket[:-3] + ("A" if ticket[-3] != "A" else "B") + ticket[-2:]
    for wrong in [None, "Bearer ", f"Bearer {token[:-1]}", f"Bearer {token}0", f"Basic {token}"]:
        for path in ["/", "/main.js", "/metrics", forged, f"/t/{token}/", "/t//"]:
            assert studio.http(path, Authorization=wrong).status == 401
        assert studio.post("submit", {"input": "/"}, Authorization=wrong).status == 401
    assert studio.rpc.call("list")["jobs"] == []
    assert token not in studio.daemon.log and ticket not in studio.daemon.log


def test_a_foreign_origin_or_host_gets_nothing(start_studio):
    """These are only headers; every request goes to the test's own daemon."""
    studio = start_studio("--http-names", "proxy.test", program="tests/jobs/gtraind-tiny")
    port = studio.http_port
    for headers in [
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": f"http://127.0.0.1:{port}.other.test"},
        {"Host": f"other.test:{port}", "Origin": f"http://other.test:{port}"},
        {"Host": "localhost.other.test"},
        {"Host": "192.0.2.1"},
    ]:
        assert studio.post("submit", {"input": "/"}, **headers).status == 403, headers
        assert studio.http(link_path(studio.rpc), **headers).status == 403
    assert studio.rpc.call("list")["jobs"] == []
    for headers in [
        {"Origin": f"http://127.0.0.1:{port}"},
        {"Host": "localhost:9000", "Origin": "http://localhost:9000"},
        {"Host": "[::1]:9000"},
        {"Host": "Proxy.test", "Origin": "https://proxy.test"},
    ]:
        assert studio.post("list", **headers).json()["result"] == {"jobs": []}, headers


def test_a_link_shows_its_users_jobs_and_ends_with_their_token(tiny_studio):
    studio, ada = tiny_studio, tiny_studio.daemon.connect(tcp=True)
    token = studio.rpc.call("token", uid=ADA)["token"]
    ada.call("hello", token=token)
    job = studio.rpc.run()["id"]
    own, hers = link_path(studio.rpc), link_path(ada)

    def through(link, method, **params):
        return studio.post(method, params, link + "rpc", Authorization=None).json()

    assert len(through(own, "list")["result"]["jobs"]) == 1
    assert through(hers, "list")["result"]["jobs"] == []
    assert through(hers, "cameras", id=job)["error"]["message"] == f"there is no job {job}"
    assert b"job_info{" not in studio.http("/metrics", Authorization=f"Bearer {token}").body
    for method, params in [
        ("submit", {"input": "/"}),
        ("rm", {"id": job}),
        ("token", {}),
        ("resume", {"id": job, "options": {"steps": 10**6}}),
        ("fetch", {"id": job, "received": True}),
    ]:
        assert through(own, method, **params)["error"]["data"]["code"] == "denied"
    ada.call("token", renew=True)
    assert studio.http(hers, Authorization=None).status == 401
    studio.rpc.call("token")
    assert studio.http(own, Authorization=None).status == 200
    for _ in range(2):
        studio.rpc.call("token", renew=True)
        ended, own = own, link_path(studio.rpc)
        assert [studio.http(link, Authorization=None).status for link in (ended, own)] == [401, 200]


def test_the_metrics_follow_a_job_and_keep_its_name_as_text(tiny_studio):
    studio, name = tiny_studio, '<script>"\\\n\x1b[31m\x9b} 9'
    job = studio.rpc.call("submit", input="/", name=name, options={"hold": "step"})["id"]
    studio.rpc.wait_for_stage(job, "training")
    label = r'[a-z]+="(?:[^"\\\x00-\x1f\x7f-\x9f]|\\["\\])*"'
    for line in studio.http("/metrics").body.decode().split("\n")[:-1]:
        assert re.fullmatch(rf"# (HELP|TYPE) .*|\w+(\{{{label}(,{label})*\}})? [-+.e\d]+", line)
    metrics = studio.metrics()
    (info,) = [key for key in metrics if key.startswith("gtrain_job_info")]
    assert re.search(r'name="<script>\\"\\\\\?\?\[31m\?+} 9",kind="tiny",.*"running"', info)
    assert metrics['gtrain_jobs{state="running"}'] == 1
    assert metrics['gtrain_device_busy{device="cpu:0"}'] == 1
    studio.rpc.call("cancel", id=job)
    done = studio.rpc.run(steps=12)
    metrics = studio.metrics()
    assert metrics['gtrain_job_step{id="2"}'] == 12
    loss = metrics['gtrain_job_metric{id="2",metric="loss"}']
    assert loss == pytest.approx(done["metrics"]["loss"])


def test_a_busy_port_is_named(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        daemon = start_daemon("--http", address, ready=False)
        assert daemon.wait() == 1
    assert f"{address}: address already in use; see --http" in daemon.log


def test_frames_photographs_and_cameras_agree_with_the_scene(studio, capture):
    job = studio.train()
    scene = studio.post("cameras", {"id": job}).json()["result"]
    assert [view["held_out"] for view in scene["views"]] == [True, False, False, False] * 2
    _, photo = studio.call_for_bytes("photo", id=job, view=5, quality=0)
    assert photo == capture.views[5].pixels.tobytes()
    jpeg = studio.post("frame", {"id": job, "camera": scene["views"][5]}, Accept=RAW).body
    wanted = studio.model(job).render(capture, capture.views[5])
    assert psnr(np.array(Image.open(io.BytesIO(jpeg))), wanted) > 35

    camera = scene["views"][0]
    assert studio.rpc.call("frame", id=job, camera=camera, since=60) == {"unchanged": True}
    for method, params, cause in [
        ("photo", {"view": 8}, "no photograph 8"),
        ("cameras", {"orbit": 10**6}, "at most 3600"),
        ("frame", {"camera": {}}, "a frame cannot be"),
        ("frame", {"camera": camera | {"position": [0, None, 0]}}, "position of 3 numbers"),
        ("frame", {"camera": camera | {"fx": 0}}, "focal length"),
        ("frame", {"camera": camera, "quality": 101}, "at most 100"),
        ("sibr_file", {"file": "../../../token"}, "token"),
    ]:
        with pytest.raises(RpcError, match=cause):
            studio.rpc.call(method, id=job, **params)


def test_a_job_whose_scene_has_gone_still_shows(studio, capture, folder):
    job = studio.rpc.run(capture.write(folder / "scene"), steps=20)["id"]
    (folder / "scene").rename(folder / "elsewhere")
    scene = studio.rpc.call("cameras", id=job)
    assert not scene["photographed"] and "scene" in scene["warning"]
    assert any(studio.call_for_bytes("frame", id=job, camera=scene["views"][0], quality=0)[1])


def test_the_running_score_is_near_that_of_the_model(studio, capture):
    job = studio.start_training()
    camera = studio.rpc.call("cameras", id=job)["views"][0]
    studio.wait_for_step(job, 200)  # From here on, a few steps change the score little.
    earlier = studio.status(job)["metrics"]["psnr"]

    def fresh_estimate():
        studio.call_for_bytes("frame", id=job, camera=camera)
        score = studio.status(job)["metrics"]["psnr"]
        return score != earlier and score

    estimate = wait_until(fresh_estimate)
    step = studio.rpc.call("pause", id=job)["step"]
    studio.rpc.call("fetch", id=job)
    _, ply = studio.call_for_bytes("fetch", id=job, file="model.ply", step=step)
    assert estimate == pytest.approx(Model(ply).psnr(capture, capture.views[::4]), abs=1)


def test_simulated_gpus_draw_a_sharded_job_as_the_cpu_draws_its_checkpoint(
    build, start_studio, capture, monkeypatch
):
    program = "tests/cudasim/gtraind-sim"
    if not (build / program).exists():
        pytest.skip("this build has no simulator")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setenv("CUDASIM_DEVICES", "2")
    studio = start_studio("--viewer-share=90", "--allocator=direct", program=program)
    job = studio.start_training(device_count=2, max_gaussians=400, downscale=2)
    camera = studio.rpc.call("cameras", id=job)["views"][1]

    def draw():
        looks = [{}, {"scale": 0.5}, {"depth": True}]
        frames = [
            studio.call_for_bytes("frame", id=job, camera=camera, quality=0, **x) for x in looks
        ]
        return np.array([np.frombuffer(pixels, np.uint8) for _, pixels in frames])

    studio.sibr().ask(sibr_request(capture, train=0))
    wait_until(lambda: studio.status(job)["activity"])
    live = draw()
    assert studio.rpc.call("pause", id=job)["devices"] == ["cuda:0", "cuda:1"]
    stored = draw()
    studio.daemon.stop()
    studio = start_studio("--devices=cpu:0")
    for wanted, *others in zip(draw() / 255, live, stored, strict=True):
        assert wanted.std() > 0.02 and min(psnr(other, wanted) for other in others) >= 40
