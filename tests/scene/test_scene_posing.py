"""Photographs and video with no poses. A script stands in for COLMAP; ffmpeg is the real one."""

import os
import re
import select
import shutil
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter
from saving import move, save_picture

from support.rpc import DEADLINE_SECONDS, wait_until


@pytest.fixture
def stand_in(folder, monkeypatch):
    place = folder / "stand-in"
    place.mkdir()
    (place / "colmap").symlink_to(Path(__file__).with_name("stand_in_colmap.sh"))
    monkeypatch.setenv("STAND_IN", str(place))
    monkeypatch.setenv("PATH", f"{place}:{os.environ['PATH']}")
    return place


def write_photos(capture, folder, model="stand-in/model"):
    capture.write(folder / "photos")
    move(folder, "photos/sparse/0", model)
    return folder / "photos/images"


def test_photographs_are_posed_once_on_the_cpu(load, capture, folder, stand_in):
    photos = write_photos(capture, folder)
    (photos / "bad.jpg").write_text("no picture")
    loaded = load(photos)
    loaded.assert_is(capture)
    assert "skipping bad.jpg" in loaded.log and "activity: placing cameras 0.50" in loaded.log
    calls = (stand_in / "calls").read_text()
    assert "--FeatureExtraction.use_gpu 0 --ImageReader.single_camera 1" in calls
    assert str(photos) not in calls

    move(folder, "photos", "elsewhere")
    again = load(shutil.make_archive(folder / "a", "zip", folder / "elsewhere"))
    assert "reusing the poses" in again.log and (stand_in / "calls").read_text() == calls
    save_picture(folder / "elsewhere/images/000.png", capture.views[1].pixels)
    assert "reusing" not in load(folder / "elsewhere").log


@pytest.mark.quality
def test_posing_does_not_count_against_a_time_limit(
    start_daemon, capture, folder, stand_in, monkeypatch
):
    monkeypatch.setenv("STAND_IN_SECONDS", "2")
    rpc = start_daemon(program="daemon/gtraind").connect()
    job = rpc.run(write_photos(capture, folder), time_limit="2s", steps=5)
    assert (job["state"], job["step"]) == ("done", 5)


def test_a_private_daemon_keeps_the_poses_but_not_the_unpacked_archive(
    build, capture, folder, stand_in
):
    archive = shutil.make_archive(folder / "a", "zip", write_photos(capture, folder))

    def train(scene, out):
        command = [build / "client/ctl/gtrainctl", "train", scene, "-o", folder / out]
        command += ["--private", "--steps=2"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    kept = Path(re.search("the scene is kept in (.*)", train(archive, "first"))[1])
    assert list(folder.glob("first/.gtrain/users/*/cache/*")) == [kept.parent]
    assert "COLMAP" not in train(kept, "second")


def test_photographs_out_of_order_get_all_pairs(load, capture, folder, stand_in):
    many = replace(capture, views=capture.views * 6)
    shutil.rmtree(write_photos(replace(many, views=many.views[:9]), folder))
    photos = write_photos(many, folder / "all", "../stand-in/better")
    load(photos).assert_is(many)
    pairs = (stand_in / "pairs").read_text().splitlines()
    assert len(pairs) == len(set(pairs)) == 36 * 35 // 2


def test_colmap_gets_16_bit_photographs_in_8(attempt, capture, folder, stand_in):
    photos = write_photos(capture, folder, "unused")
    grey = capture.views[0].pixels[..., 1]
    Image.fromarray(257 * grey.astype(np.uint16)).save(photos / "000.png")
    attempt(photos)
    with Image.open(stand_in / "images/000.png") as copy:
        assert copy.mode == "RGB" and (np.array(copy) == grey[..., None]).all()


def test_too_few_poses_say_how_many_and_what_helps(attempt, capture, folder, stand_in):
    photos = write_photos(capture, folder, "unused")
    move(photos, "000.png", "a b.png")
    assert "could pose only 0 of the 6 photographs; it helps" in attempt(photos).error
    assert (stand_in / "images/a_b.png").exists() and not list((folder / "cache").iterdir())


def test_a_missing_program_says_what_to_install(attempt, capture, folder, stand_in, monkeypatch):
    photos = write_photos(capture, folder)
    (folder / "a.mp4").write_text("video")
    (photos / "a.HEIC").write_text("picture")
    monkeypatch.setenv("PATH", str(stand_in))
    assert "apt install ffmpeg" in attempt(folder / "a.mp4").error
    assert "apt install libheif-examples" in attempt(photos).error
    (stand_in / "colmap").unlink()
    assert "apt install colmap" in attempt(photos).error


@pytest.mark.parametrize("ending", ["cancel", "kill"])
def test_children_end_with_the_job_and_the_daemon(
    dump, start_daemon, capture, folder, stand_in, ending
):
    photos = write_photos(capture, folder)
    os.mkfifo(stand_in / "stall")
    if ending == "cancel":
        rpc = start_daemon(program="daemon/gtraind").connect()
        job = rpc.submit(photos)
    else:
        process = subprocess.Popen(dump(photos, "{}"), stderr=subprocess.DEVNULL)

    def open_once_it_is_read():
        try:
            return os.open(stand_in / "stall", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None

    pipe = wait_until(open_once_it_is_read)
    if ending == "cancel":
        rpc.call("cancel", id=job)
        assert rpc.call("wait", id=job)["state"] == "cancelled"
    else:
        process.kill()
        process.wait()
    reader_gone = select.poll()
    reader_gone.register(pipe, select.POLLERR)
    assert reader_gone.poll(1000 * DEADLINE_SECONDS)
    os.close(pipe)


def pan(count, step=4):
    """Frames of a textured strip, which passes by."""
    rng = np.random.default_rng(2)
    coarse = rng.integers(40, 200, (6, (64 + count * step) // 8 + 1, 3)).repeat(8, 0).repeat(8, 1)
    strip = (coarse + rng.integers(-30, 30, (*coarse.shape[:2], 1))).astype(np.uint8)
    return [Image.fromarray(strip[:, i * step : i * step + 64]) for i in range(count)]


def chosen_frames(attempt, stand_in, frames, *encoding):
    video = stand_in / "-a video.mov"
    command = [
        "ffmpeg",
        "-v",
        "error",
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        "64x48",
        "-i",
        "-",
    ]
    data = b"".join(frame.tobytes() for frame in frames)
    subprocess.run([*command, *encoding, video], input=data, check=True, capture_output=True)
    if "libx265" in encoding:  # The tag that phones give portrait video: a quarter turn.
        upright = struct.pack(">5i", 65536, 0, 0, 0, 65536)
        turned = struct.pack(">5i", 0, 65536, 0, -65536, 0)
        head, tail = video.read_bytes().split(b"tkhd")
        video.write_bytes(head + b"tkhd" + tail.replace(upright, turned, 1))
    assert "could pose only 0" in attempt(video).error
    return {int(path.stem[6:]): path for path in sorted((stand_in / "images").iterdir())}


needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


@needs_ffmpeg
@pytest.mark.quality
def test_a_phones_video_gives_its_sharp_frames_upright(attempt, stand_in):
    frames = pan(10)
    frames[3] = frames[3].filter(ImageFilter.GaussianBlur(2))
    frames[6:7] = [frames[6]] * 5
    encoding = ["-vf", "setpts=N*N/25/TB", "-vsync", "passthrough", "-c:v", "libx265", "-crf", "8"]
    encoding += ["-preset", "ultrafast", "-pix_fmt", "yuv420p10le", "-color_trc", "arib-std-b67"]
    encoding += ["-color_primaries", "bt2020", "-colorspace", "bt2020nc"]
    chosen = chosen_frames(attempt, stand_in, frames, *encoding)
    assert [n for n in chosen if not 6 <= n <= 10] == [0, 1, 2, 4, 5, 11, 12, 13] and len(
        chosen
    ) == 9
    with Image.open(chosen[0]) as first:
        got, want = np.array(first.convert("L")), np.rot90(frames[0].convert("L"), -1)
    assert np.corrcoef(got.flat, want.flat)[0, 1] > 0.8 and abs(got.mean() - want.mean()) < 25


@needs_ffmpeg
@pytest.mark.quality
def test_a_long_video_gives_the_sharpest_of_even_windows(attempt, stand_in):
    frames = [
        frame if i % 4 == 1 else frame.filter(ImageFilter.BoxBlur(1))
        for i, frame in enumerate(pan(400))
    ]
    assert list(chosen_frames(attempt, stand_in, frames, "-c:v", "png")) == list(range(1, 400, 4))


@needs_ffmpeg
@pytest.mark.quality
def test_a_playlist_is_no_video(attempt, folder, stand_in):
    (folder / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    assert "ffmpeg finds no video" in attempt(folder / "a.mp4").error


@pytest.mark.skipif(not shutil.which("heif-enc"), reason="needs libheif-examples")
@pytest.mark.quality
def test_heic_photographs_are_converted(attempt, folder, stand_in):
    frame = pan(1)[0].resize((128, 96))
    frame.save(folder / "a.png")
    (folder / "photos").mkdir()
    command = ["heif-enc", "-q", "70", folder / "a.png", "-o", folder / "a.heic"]
    subprocess.run(command, check=True, capture_output=True)
    for i in range(3):
        shutil.copy(folder / "a.heic", folder / f"photos/IMG_{i}.HEIC")
    assert "0 of the 3 photographs" in attempt(folder / "photos").error
    with Image.open(stand_in / "images/IMG_2.jpg") as converted:
        assert np.abs(np.array(converted, int) - frame).mean() < 10
