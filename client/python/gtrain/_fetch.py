"""Results arrive under temporary names, and are renamed only once all are on the disk."""

import contextlib
import errno
import os
import tempfile
from pathlib import Path

from ._connection import Connection
from .errors import DeniedError, Error
from .records import Json


def check_place(folder: Path, name: str) -> Path:
    """A daemon's names must stay in the folder, and no result is hidden, like a .profile."""
    parts = name.split("/")
    if any(not part or part.startswith(".") or "\0" in part for part in parts):
        raise DeniedError(f"refusing the result {name!r}: not a plain file name")
    for depth in range(1, len(parts)):
        parent = folder.joinpath(*parts[:depth])
        if parent.is_symlink() or parent.is_file():
            raise NotADirectoryError(errno.ENOTDIR, "A link or file is in the way", str(parent))
    path = folder / name
    if path.is_dir() and not path.is_symlink():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    return path


def download(connection: Connection, params: Json, size: int, path: Path) -> None:
    with open(path, "xb") as file:
        while (offset := file.tell()) < size:
            reply, data = connection.call_for_bytes("fetch", offset=offset, **params)
            if reply["total_bytes"] != size or not 0 < len(data) <= size - offset:
                raise Error(f"{params['file']} changed size while it was being fetched")
            file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # Some network file systems cannot.
            raise
    finally:
        os.close(descriptor)


def fetch(connection: Connection, job_id: int, folder: Path) -> list[Path]:
    listing = connection.call("fetch", id=job_id)
    step = listing.get("step")
    paths = [check_place(folder, file["name"]) for file in listing["files"]]
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".gtrain-", suffix=".part", dir=folder) as staging:
        for number, file in enumerate(listing["files"]):
            params = {"id": job_id, "file": file["name"], "step": step}
            download(connection, params, file["bytes"], Path(staging, str(number)))
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            Path(staging, str(number)).replace(path)
    for inner in {parent for path in paths for parent in path.relative_to(folder).parents}:
        sync_folder(folder / inner)
    if step is None:
        with contextlib.suppress(Error):  # The daemon then only keeps the results for longer.
            connection.call("fetch", id=job_id, received=True)
    return paths
