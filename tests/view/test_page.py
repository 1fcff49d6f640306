"""The page, in headless Chromium against a real daemon."""

import base64
import io
import math

import browser
import numpy as np
import pytest
from PIL import Image
from watching import psnr

import run
from support import node, rpc

DESKTOP = {"viewport": {"width": 900, "height": 620}}
PHONE = {"viewport": {"width": 360, "height": 700}, "hasTouch": True, "isMobile": True}
NAME = "<script>alert(1)</script><img src=x onerror=alert(2)>\x1b[31m"

# Notes each frame that the page asks for, and whether it is still on its way.
SPY = """(() => {
  const { fetch, createImageBitmap } = window;
  window.asked = [];
  window.awaits = false;
  window.fetch = (url, init) => {
    const { method, params } = JSON.parse(init.body);
    if (method === "frame") asked.push(params);
    awaits ||= method === "frame";
    return fetch(url, init);
  };
  window.createImageBitmap = (bytes) => createImageBitmap(bytes).finally(() => (awaits = false));
})()"""

# Where frames come quickly, those in motion grow to the full size.
SLOW_FRAMES = """(() => {
  const decode = window.createImageBitmap;
  window.createImageBitmap = (bytes) =>
    new Promise((go) => setTimeout(go, 80)).then(() => decode(bytes));
})()"""


@pytest.fixture(scope="module")
def chromium(build):
    node.require(browser.HERE)
    if not browser.find_chromium():
        pytest.skip("needs Chromium")
    if run.sanitizers_of(build):
        pytest.skip("slow under sanitizers, and the HTTP tests take the same paths")
    with browser.launched() as page:
        yield page


@pytest.fixture
def page(chromium):
    """It may throw nothing, show no alert, and ask nothing of another site."""
    yield chromium
    assert chromium.leave() == []


def wait_until(condition):
    """Each look costs the browser some milliseconds."""
    return rpc.wait_until(condition, pause_seconds=0.06)


def shows(page, selector, text):
    wait_until(lambda: page.isVisible(selector) and text in page.innerText(selector))


def pixels_of(page, canvas):
    url = page.evaluate(f"document.getElementById('{canvas}').toDataURL()")
    return np.array(Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))).convert("RGB"))


def chart_titles(page):
    return page.evaluate("[...document.querySelectorAll('.chart h2')].map((h) => h.textContent)")


def frame_after(page, *actions):
    """What the page asks for once the camera rests again. It returns when that has come."""
    page.evaluate("asked.length = 0")
    for action, *words in actions:
        action(*words)
    sharp = "!awaits && asked.at(-1)?.quality > 90 && asked.at(-1)"
    return wait_until(lambda: page.evaluate(sharp))


def place(frame):
    """The camera's position, and its right and forward axes."""
    return np.array(frame["camera"]["position"]), *np.reshape(frame["camera"]["rotation"], (3, 3))[
        ::2
    ]


def open_finished(page, studio, settings):
    job = studio.train()
    page.open(studio.rpc.call("view", id=job)["url"], settings)
    page.waitForSelector("#notice", {"state": "hidden"})
    page.evaluate(SPY)
    return job


def test_a_job_is_watched_steered_and_saved_across_a_restart(page, start_studio, folder):
    studio = start_studio("--devices", "cpu:0,cpu:1")  # The job leaves the browser some cores.
    page.open(studio.rpc.call("view")["url"], DESKTOP)
    shows(page, "#notice", "gtrainctl demo")
    options = {"steps": 10**6, "holdout": 4}
    job = studio.rpc.call("submit", input=str(studio.scene), name=NAME, options=options)["id"]
    shows(page, "#frame-facts", "step ")
    for selector in ["#job-name", "#jobs b"]:
        assert page.textContent(selector) == NAME.replace("\x1b", "?")
    shows(page, "#devices", "busy")
    assert chart_titles(page) == ["Loss", "Held-out PSNR", "Gaussians", "Steps a second"]
    page.waitForSelector(".chart canvas")

    page.click("#pause")
    shows(page, "#job-state", "paused")
    page.click("#download")
    page.download("#files-list button:has-text('model.ply')", str(folder / "saved.ply"))
    step = studio.status(job)["checkpoint_step"]
    _, ply = studio.call_for_bytes("fetch", id=job, file="model.ply", step=step)
    assert (folder / "saved.ply").read_bytes() == ply
    page.keyboard.press("Escape")

    studio.daemon.stop()
    shows(page, "#notice", "does not answer")
    studio = start_studio(http=f"127.0.0.1:{studio.http_port}")
    page.waitForSelector("#notice", {"state": "hidden"})
    page.click("#resume")
    studio.wait_for_step(job, step + 1)
    page.click("#cancel")
    assert studio.rpc.call("wait", id=job)["state"] == "cancelled"


def test_mouse_and_keys_steer_from_an_upright_training_camera(page, studio, capture):
    job = open_finished(page, studio, DESKTOP)
    scene, mouse, keys = studio.rpc.call("cameras", id=job), page.mouse, page.keyboard
    home = frame_after(page, (keys.press, "h"))
    start, right, forward = place(home)
    assert start == pytest.approx(scene["views"][1]["position"])
    assert right @ scene["up"] == pytest.approx(0, abs=1e-9)
    assert np.array(home["camera"]["rotation"][3:6]) @ scene["up"] < -0.5

    def from_home(*actions):
        frame_after(page, (keys.press, "h"))
        return place(frame_after(page, *actions))

    def drag(button):
        press = {"button": button}
        moves = [
            (mouse.move, 500, 200),
            (mouse.down, press),
            (mouse.move, 600, 200),
            (mouse.up, press),
        ]
        return from_home(*moves)

    position, _, ahead = drag("left")
    assert (position - start) @ right < 0 and ahead @ right > 0.3
    assert math.dist(position, scene["centre"]) == pytest.approx(
        math.dist(start, scene["centre"]), 0.1
    )
    position, _, ahead = drag("right")
    assert (position - start) @ right < 0 and ahead == pytest.approx(forward)
    for action in [(mouse.wheel, 0, -200), (keys.press, "w")]:
        way = from_home(action)[0] - start
        assert way / np.linalg.norm(way) == pytest.approx(forward)
    page.click("#tool-fly")
    position, _, ahead = drag("left")
    assert position == pytest.approx(start) and ahead @ right < -0.05

    frame_after(page, (keys.press, "h"), (page.click, "#tool-photos"), (page.click, "#next"))
    shows(page, "#stepper", "002.png")
    photo, render = capture.views[2].pixels, studio.model(job).render(capture, capture.views[2])
    wait_until(lambda: psnr(pixels_of(page, "photo"), photo / 255) > 30)
    wait_until(lambda: psnr(pixels_of(page, "frame"), render) > 35)
    page.press("#wipe-handle", "ArrowRight")
    assert page.getAttribute("#wipe-handle", "aria-valuenow") == "55"
    assert frame_after(page, (page.click, "#tool-depth"))["depth"]
    frame_after(
        page, (page.click, "#tool-cameras"), (mouse.move, 500, 200), *[(mouse.wheel, 0, 300)] * 3
    )
    wait_until(lambda: pixels_of(page, "overlay").any())


def test_fingers_steer_on_a_phone_and_the_frame_sharpens_at_rest(page, studio):
    open_finished(page, studio, PHONE | {"deviceScaleFactor": 2})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    start, right, forward = place(frame_after(page, (page.tap, "#tool-home")))

    def swipe(before, after):
        steps = [("touchStart", before), ("touchMove", after), ("touchEnd", [])]
        return frame_after(page, *[(page.touch, *step) for step in steps])

    pinched = swipe([[150, 250], [210, 250]], [[100, 250], [260, 250]])
    assert (place(pinched)[0] - start) @ forward > 1
    full = 2 * page.evaluate("surface.clientWidth")
    assert pinched["camera"]["width"] == full
    assert place(swipe([[150, 250]], [[220, 250]]))[2] @ right > 0.2

    def motion_is_coarser():
        assert swipe([[150, 250]], [[160, 250]])["camera"]["width"] == full
        return min(frame["camera"]["width"] for frame in page.evaluate("asked")) < full

    page.evaluate(SLOW_FRAMES)
    wait_until(motion_is_coarser)

    options = {"model": str(studio.daemon.state_dir / "jobs/1/results/model.ply")}
    file = studio.rpc.call("submit", kind="model", input=str(studio.scene), options=options)["id"]
    page.evaluate(f"location.hash = '#{file}'")
    shows(page, "#jobs a[aria-current=true]", "model file")


def test_a_kind_that_draws_nothing_gets_charts_of_its_own_metrics(page, tiny_studio):
    daemon = tiny_studio.rpc
    daemon.run(fail="prepare")
    job = daemon.run(steps=30, step_seconds=0.012)["id"]
    url = daemon.call("view", id=job)["url"]
    page.open(url, DESKTOP)
    page.waitForSelector("#stage", {"state": "hidden"})
    page.waitForSelector(".chart canvas")
    assert chart_titles(page) == ["loss", "never_known", "Steps a second"]
    page.click("#jobs a[href='#1']")
    shows(page, "#job-error", daemon.call("status", id=1)["error"][1:])
    page.evaluate("location.hash = '#9'")
    shows(page, "#notice", "There is no job 9")
