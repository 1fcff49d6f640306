"""gtrainctl view, render and eval."""

import base64
import contextlib
import json
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import time
from socket import create_connection
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from PIL import Image
from watching import ADA, psnr

from support.renderer import Model
from support.rpc import RpcError, wait_until

pytestmark = pytest.mark.numeric

LINK = r"http://127\.0\.0\.1:\d+/t/[\w-]+/"


@pytest.fixture(scope="module")
def trained(build, scene, tmp_path_factory):
    """Folders of the same model: in the scene's coordinates, and turned upright."""
    folder = tmp_path_factory.mktemp("trained")
    for name, flags in [("plain", []), ("upright", ["--upright"])]:
        command = [build / "client/ctl/gtrainctl", "train", scene, "-o", folder / name, *flags]
        command += [
            "--private",
            "--devices=cpu:0",
            "--steps=60",
            "--holdout=4",
            "--background=white",
        ]
        stderr = subprocess.run(command, check=True, capture_output=True, text=True).stderr
        assert re.search(f"watch it at {LINK}#1\n", stderr)
    return folder


@pytest.fixture(scope="module")
def model(trained):
    return Model((trained / "plain/model.ply").read_bytes())


def read(path):
    with Image.open(path) as image:
        return np.array(image)


def ask(link, method, **params):
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    with build_opener(ProxyHandler({})).open(link + "rpc", body) as response:
        return json.load(response)["result"]


@pytest.mark.parametrize("name", ["plain/model.ply", "upright"])
def test_render_draws_a_file_from_the_scenes_cameras(ctl, trained, scene, capture, model, name):
    files = ctl("render", trained / name, scene, "-o", "out", "--json").json()["files"]
    assert files == [f"{i:03}.png" for i in range(8)]
    wanted = model.render(capture, capture.views[3], (1, 1, 1))
    assert psnr(read(ctl.folder / "out/003.png"), wanted) >= 40
    held_out = ctl("render", trained / name, scene, "-o", "few", "--holdout=4", "--json")
    assert held_out.json()["files"] == ["000.png", "004.png"]


def test_render_draws_a_job_and_an_orbit(ctl, studio, capture, trained, folder):
    job, socket = studio.train(), f"--socket={studio.daemon.socket}"
    assert ctl(socket, "render", str(job), "-o", "job").stdout == "8 pictures in job\n"
    wanted = studio.model(job).render(capture, capture.views[6])
    assert psnr(read(folder / "job/006.png"), wanted) >= 40
    for name, source in [("a", str(job)), ("b", trained / "plain")]:
        ctl(socket, "render", source, "-o", name, "--orbit=3", "--size=40x30")
        pictures = [read(folder / name / f"{i:05}.png") for i in range(3)]
        assert all(picture.shape == (30, 40, 3) and picture.std() > 2 for picture in pictures)
        assert len({picture.tobytes() for picture in pictures}) == 3


def test_render_says_how_far_it_is_and_which_options_lack_a_scene(ctl, trained):
    stderr = ctl("render", trained / "plain", "-o", "out", "--orbit=2", "--max-side=32").stderr
    assert "--max-side has no effect without a scene" in stderr and "rendering, 1 of 2" in stderr


def test_depth_is_brighter_where_the_scene_is_nearer(ctl, trained, scene, capture, model):
    ctl("render", trained / "plain", scene, "-o", "out", "--depth", "--holdout=8")
    view, nearness = capture.views[0], Model((trained / "plain/model.ply").read_bytes())
    nearness.colours = lambda eye: (
        np.tile(1 / np.linalg.norm(model.positions - eye, axis=1), (3, 1)).T
    )
    wanted, got = nearness.render(capture, view)[..., 0], read(ctl.folder / "out/000.png")[..., 1]
    assert np.corrcoef(np.log(wanted + 1e-3).ravel(), got.ravel())[0, 1] > 0.6


def test_eval_agrees_with_another_renderer_and_saves_the_pairs(ctl, trained, scene, capture, model):
    everything = ctl(
        "eval", trained / "upright", scene, "--holdout=0", "-o", "out", "--json"
    ).json()
    assert len(everything["views"]) == 8
    every_first = ctl("eval", trained / "upright", scene, "--holdout=1", "--json").json()
    assert every_first["views"] == everything["views"]
    scores = ctl("eval", trained / "plain", scene, "--holdout=4", "-o", "out", "--json").json()
    report = json.loads((trained / "plain/report.json").read_text())
    assert scores["ssim"] == pytest.approx(report["ssim"], abs=1e-3)
    pairs = ctl.folder / "out/test/ours_60"
    assert sorted(os.listdir(pairs / "gt")) == ["00000.png", "00001.png"]
    for number, (score, view) in enumerate(zip(scores["views"], capture.views[::4], strict=True)):
        assert score["psnr"] == pytest.approx(model.psnr(capture, [view], (1, 1, 1)), abs=0.05)
        assert (read(pairs / f"gt/{number:05}.png") == view.pixels).all()
        saved = read(pairs / f"renders/{number:05}.png")
        assert psnr(saved, view.pixels / 255) == pytest.approx(score["psnr"], abs=0.01)


def test_eval_takes_a_bare_ply_and_prints_names_as_text(ctl, trained, capture, model, folder):
    scene = capture.write(folder / "scene")
    (scene / "images/000.png").rename(scene / "images/0\x1b[31m.png")
    listing = scene / "sparse/0/images.txt"
    listing.write_text(listing.read_text().replace("000.png", "0\x1b[31m.png"))
    shutil.copy(trained / "plain/model.ply", folder / "point_cloud.ply")
    _, row, mean = ctl("eval", "point_cloud.ply", scene).stdout.splitlines()
    assert row.endswith(r"0\x1b[31m.png") and f"1 view, with {len(model)} Gaussians" in mean
    assert float(row.split()[0]) == pytest.approx(model.psnr(capture, capture.views[:1]), abs=0.05)


def test_a_report_that_cannot_be_read_is_not_passed_over(ctl, trained, scene, folder):
    report = shutil.copytree(trained / "upright", folder / "copy") / "report.json"
    text, wanted = report.read_text(), ctl("eval", "copy", scene).stdout
    report.write_text(text.replace("\n", "\r\n"), "utf-8-sig")
    assert ctl("eval", "copy", scene).stdout == wanted
    report.write_text(text, "utf-16")
    assert "report.json is not JSON" in ctl("eval", "copy", scene).stderr
    for damage in [{"offset": ["1", "2", "3"]}, {"offset": [None, 0, 0]}, {"rotation": [0] * 9}]:
        report.write_text(json.dumps(json.loads(text) | damage))
        assert "'offset' must be 3 numbers" in ctl("eval", "copy", scene, code=1).stderr


def test_mistakes_are_named(ctl, trained, scene, folder):
    (folder / "cut.ply").write_bytes((trained / "plain/model.ply").read_bytes()[:5000])
    good = trained / "plain"
    for words, code, cause in [
        (["eval", "nothing.ply", scene], 1, "cannot open the model nothing.ply"),
        (["eval", "3", scene], 1, "'gtrainctl fetch 3 -o DIR'"),
        (["eval", "cut.ply", scene], 1, "cut.ply"),
        (["eval", good, "home"], 1, "home"),
        (["view", "cut.ply"], 1, "cut.ply"),
        (["render", good, "-o", "out", "--size=9999x10"], 2, "cannot be 9999x10"),
        (["render", good, "-o", "out", "--size=big"], 2, "such as 1920x1080"),
        (["render", "3", scene, "-o", "out"], 2, "a job has its own"),
        (["view", "--port=1"], 2, "goes with --sibr"),
        (["view"], 3, "daemon"),
    ]:
        assert cause in ctl(*words, code=code).stderr


def view_from_a_terminal(ctl, studio, *runs):
    """Returns all that a browser was given on its command line."""
    opener, opened = ctl.folder / "browser", ctl.folder / "opened"
    opener.write_text(f'#!/bin/sh\necho "$@" >> {opened}\n')
    opener.chmod(0o755)
    env = os.environ | {"BROWSER": str(opener)}
    command = [ctl.program, f"--socket={studio.daemon.socket}", "view"]
    subprocess.run(command, capture_output=True, env=env, check=True)
    ends = pty.openpty()
    for words in runs:
        subprocess.run([*command, *words], stdout=ends[1], env=env, check=True)
    for end in ends:
        os.close(end)
    return wait_until(lambda: opened.exists() and opened.read_text())


def visit(address):
    with build_opener(ProxyHandler({})).open(address) as page:
        return page.url


def test_view_prints_a_link_and_opens_it_only_from_a_terminal(ctl, tiny_studio):
    socket = f"--socket={tiny_studio.daemon.socket}"
    link = ctl(socket, "view").stdout.strip()
    assert re.fullmatch(LINK, link) and ask(link, "list") == {"jobs": []}
    assert "no job 1" in ctl(socket, "view", "1", code=1).stderr
    tiny_studio.rpc.run()
    given = view_from_a_terminal(ctl, tiny_studio, ["--no-open"], ["1"])
    port = int(re.fullmatch(r"http://127\.0\.0\.1:(\d+)/\n", given)[1])
    create_connection(("127.0.0.1", port)).close()  # As a browser does, ahead of need.
    assert visit(given) == f"{link}#1"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
def test_what_the_browser_is_given_tells_another_user_nothing(ctl, tiny_studio):
    given = view_from_a_terminal(ctl, tiny_studio, [])
    os.seteuid(ADA)
    try:
        with pytest.raises(OSError, match="reset|closed|Broken pipe"):
            visit(given)
    finally:
        os.seteuid(0)
    assert re.fullmatch(LINK, visit(given))


def test_view_of_a_daemon_with_no_page_says_how_to_get_one(ctl, start_daemon):
    daemon = start_daemon("--http", "off")
    assert "--http" in ctl("--socket", daemon.socket, "view", code=1).stderr


def test_view_serves_a_file_until_it_is_interrupted(ctl, trained, scene, capture, model, folder):
    (folder / "tmp").mkdir()
    env = os.environ | {"TMPDIR": str(folder / "tmp")}
    view = ctl.start("view", trained / "upright", scene, env=env).wait_for("Ctrl-C ends it")
    link = re.match(LINK, view.process.stdout.readline().decode())[0]
    frame = ask(link, "frame", id=1, camera=ask(link, "cameras", id=1)["views"][3], quality=0)
    pixels = np.frombuffer(base64.b64decode(frame["data"]), np.uint8).reshape(48, 64, 3)
    assert psnr(pixels, model.render(capture, capture.views[3], (1, 1, 1))) >= 40
    view.signal_group(signal.SIGINT)
    view.finish(-signal.SIGINT)
    assert not list((folder / "tmp").iterdir())


def test_a_viewed_file_waits_for_nothing_is_in_no_list_and_goes_after_a_day(
    ctl, start_studio, trained, scene, folder
):
    studio = start_studio("--devices=cpu:0", "--user-jobs=1")
    socket, training = f"--socket={studio.daemon.socket}", studio.start_training()
    old = int(ctl(socket, "view", trained / "plain").stdout.split("#")[1])
    link = ctl(socket, "view", trained / "plain", scene, "--downscale=2", "--holdout=4").stdout
    new = int(link.split("#")[1])
    view = studio.rpc.call("cameras", id=new)["views"][4]
    assert (studio.status(new)["state"], view["width"], view["held_out"]) == ("done", 32, True)
    assert [job["id"] for job in studio.rpc.call("list", last=1)["jobs"]] == [training]
    assert "only shows a file" in ctl(socket, "fetch", str(new), "-o", "out", code=1).stderr
    (folder / "empty.ply").touch()
    assert "empty" in ctl(socket, "view", "empty.ply", code=1).stderr
    assert "no job" in ctl(socket, "status", str(new + 1), code=1).stderr

    studio.rpc.call("cancel", id=training)
    studio.daemon.stop()
    with contextlib.closing(sqlite3.connect(studio.daemon.state_dir / "jobs.db")) as db, db:
        for job, hours in [(training, 25), (old, 25), (new, 23)]:
            db.execute(
                "UPDATE jobs SET expires_from = :at,"
                " description = json_set(description, '$.ended_at', :at) WHERE id = :id",
                {"at": time.time() - 3600 * hours, "id": job},
            )
    studio = start_studio()
    studio.daemon.wait_for_log(f"job {old}: removed")
    assert [studio.status(job)["state"] for job in (training, new)] == ["cancelled", "done"]


def test_a_shared_daemon_shows_no_file_that_its_user_could_not_read(
    start_studio, trained, scene, folder
):
    folder.chmod(0o755)
    data = shutil.copytree(scene, folder / "data/scene").parent
    for path, mode in [
        ("data/open.ply", 0o644),
        ("data/secret.ply", 0o600),
        ("outside.ply", 0o644),
    ]:
        shutil.copy(trained / "plain/model.ply", folder / path)
        (folder / path).chmod(mode)
    (data / "link.ply").symlink_to(folder / "outside.ply")
    for path in [data, *(data / "scene").rglob("*")]:
        path.chmod(0o755)
    studio = start_studio("--data-roots", data)
    ada = studio.daemon.connect(tcp=True)
    ada.call("hello", token=studio.rpc.call("token", uid=ADA)["token"])

    def look(path, asker=ada, **options):
        job = ada.call("submit", kind="model", input=str(data / path), options=options)["id"]
        return asker.call("cameras", id=job)

    (data / "scene").chmod(0o755)
    assert look("scene", model=str(data / "open.ply"))["photographed"]
    for name, cause in [("secret.ply", "may not read"), ("link.ply", "outside the daemon's")]:
        with pytest.raises(RpcError, match=cause):
            look(name)
        with pytest.raises(RpcError, match=cause):
            look("scene", studio.rpc, model=str(data / name))
    (data / "scene").chmod(0o700)
    assert not look("scene", model=str(data / "open.ply"))["photographed"]
