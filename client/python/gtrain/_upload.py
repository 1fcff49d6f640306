"""Gets a file or folder to the daemon. Keys are gtrainctl's, so the two share uploads."""

import errno
import hashlib
import os
import stat
from collections.abc import Callable, Iterator

from ._connection import Connection, wire_path
from .errors import ConnectionLostError, Error, InputError

PART_BYTES = 1 << 20

OnUpload = Callable[[int, int], object]


def stamp(info: os.stat_result) -> str:
    seconds, nanoseconds = divmod(info.st_ctime_ns, 10**9)
    return f"{info.st_ino}-{info.st_size}-{seconds}.{nanoseconds:09}"


def walk(path: str, above: tuple[os.stat_result, ...] = ()) -> Iterator[tuple[str, os.stat_result]]:
    """Regular files in name order, through links, without hidden ones and loops."""
    try:
        info = os.stat(path)
    except OSError as error:
        if above and error.errno in (errno.ENOENT, errno.ELOOP):
            return
        raise
    if stat.S_ISREG(info.st_mode):
        yield path, info
    elif stat.S_ISDIR(info.st_mode) and not any(os.path.samestat(info, up) for up in above):
        for name in sorted(os.listdir(path), key=os.fsencode):
            if not name.startswith("."):
                yield from walk(os.path.join(path, name), (*above, info))


def key_of(files: list[tuple[str, os.stat_result]]) -> str:
    digest = hashlib.blake2b(digest_size=16)
    for path, info in files:
        digest.update(os.fsencode(f"{path}\0{stamp(info)}\0"))
    return digest.hexdigest()


def read_parts(path: str) -> Iterator[tuple[int, bytes]]:
    """An empty file has one."""
    with open(path, "rb") as file:
        offset = 0
        while (part := file.read(PART_BYTES)) or offset == 0:
            yield offset, part
            offset += PART_BYTES


def upload(connection: Connection, top: str, on_upload: OnUpload | None) -> str:
    files = list(walk(top))
    if not files:
        raise InputError(f"{top} holds no files")
    key, top_name = key_of(files), wire_path(os.path.basename(top))
    sent, total = 0, sum(info.st_size for _, info in files)
    folder = connection.call("upload", key=key, total_bytes=total)["path"]
    if not folder:
        for path, _ in files:
            name = top_name + wire_path(path.removeprefix(top))
            for offset, part in read_parts(path):
                connection.call("upload", part, key=key, file=name, offset=offset, bytes=len(part))
                sent += len(part)
                if on_upload:
                    on_upload(sent, total)
        if key_of(list(walk(top))) != key:
            raise InputError(f"{top} changed while it was being uploaded")
        folder = connection.call("upload", key=key, finish=True)["path"]
    return f"{folder}/{top_name}"


def can_read(connection: Connection, path: str) -> bool:
    try:
        theirs: str = connection.call("probe", path=wire_path(path))["stamp"]
    except ConnectionLostError:
        raise
    except Error:
        return False
    return theirs == stamp(os.stat(path))


def deliver(connection: Connection, path: str, is_forced: bool, on_upload: OnUpload | None) -> str:
    """Returns the daemon's name for `path`. One that this machine lacks is taken to be that."""
    if not is_forced and not os.path.exists(path):
        return wire_path(path)
    folder, name = os.path.split(path)
    if name.lower().endswith(".json") and os.path.isfile(path) and folder != "/":
        # It names files that lie beside it.
        return f"{deliver(connection, folder, is_forced, on_upload)}/{wire_path(name)}"
    if not is_forced and can_read(connection, path):
        return wire_path(path)
    return upload(connection, path, on_upload)
