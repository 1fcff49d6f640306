import io
import shutil
import tarfile
import zipfile

import pytest
from saving import edit, frames_of, move, save_picture, write_transforms


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_with_a_wrapper_and_litter(load, attempt, capture, folder, kind):
    scene = capture.write(folder / "packed/Säule 東")
    edit(scene / "sparse/0/images.txt", "001.png", "001 ä東.png")
    move(scene, "images/001.png", "images/001 ä東.png")
    capture.write(folder / "packed/__MACOSX/Säule 東")
    (scene / "images/._000.png").write_text("litter")
    archive = folder / "upload"
    shutil.move(shutil.make_archive(folder / "a", kind, folder / "packed"), archive)
    assert attempt(archive, "inspect").facts["train_views"] == 6
    first, again = load(archive), load(archive)
    first.assert_is(capture)
    assert first.facts["fingerprint"] == load(scene).facts["fingerprint"]
    assert "unpacking" in first.log and "unpacking" not in again.log
    archive.write_bytes(archive.read_bytes()[:5000])
    assert "truncated or damaged" in attempt(archive).error
    assert len(list((folder / "cache").glob("*unpacked*"))) == 1


@pytest.mark.parametrize("name", ["../../../out.txt", "a/..\\..\\..\\..\\out.txt"])
def test_an_entry_cannot_lead_out(attempt, folder, name):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.writestr(name, "text")
    assert "leads out of the archive" in attempt(folder / "a.zip").error
    assert not list(folder.rglob("out.txt"))


def test_links_and_names_in_an_archive_reach_nothing_outside(load, capture, folder):
    save_picture(folder / "outside/a.png", capture.views[0].pixels)
    frames = frames_of(capture)
    frames[0]["file_path"] = str(folder / "outside/a.png")
    frames[1]["file_path"] = "../../../outside/a.png"
    frames[2]["file_path"] = "link/a.png"
    scene = write_transforms(folder / "s", capture, frames)
    (scene / "link").symlink_to(folder / "outside")
    (scene / "images/004.png").unlink()
    (scene / "images/004.png").hardlink_to(scene / "images/003.png")
    with tarfile.open(folder / "a.tar", "w") as archive:
        archive.add(scene, ".")
        archive.addfile(tarfile.TarInfo("link/new.txt"), io.BytesIO())
    loaded = load(folder / "a.tar")
    assert [view["name"] for view in loaded.views] == [f"images/00{i}.png" for i in (3, 4, 5)]
    assert "left out 1 of the archive's entries" in loaded.log
    assert not (folder / "outside/new.txt").exists()


def test_an_archive_that_holds_too_much_is_refused_at_once(attempt, folder):
    entry = tarfile.TarInfo("large.bin")
    entry.size = 1 << 32
    (folder / "a.tar").write_bytes(entry.tobuf() + bytes(10240))
    assert "the limit for one of its size" in attempt(folder / "a.tar").error
