"""One job from its submission to its files, by the rules of `gtrainctl train`."""

import contextlib
import fcntl
import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ._options import option_texts
from ._private import PrivateDaemon
from ._session import locate
from ._upload import walk
from .client import Client, find_running
from .errors import DeniedError, Error, UsageError
from .records import Status, StrPath
from .result import Result, read_report

KEY_BYTES = 16


def make_key(kind: str | None, path: str, options: Mapping[str, object]) -> str:
    """The same as gtrainctl's, so that either continues what the other began."""
    pairs = {"--kind": kind or "splat", "--input": path, **option_texts(options)}
    hashes = (
        hashlib.blake2b(os.fsencode(f"{name}\0{text}"), digest_size=KEY_BYTES).digest()
        for name, text in pairs.items()
    )
    total = sum(int.from_bytes(digest, "little") for digest in hashes)
    return (total % (1 << 8 * KEY_BYTES)).to_bytes(KEY_BYTES, "little").hex()


def find_difference(folder: Path, key: str, scene: str) -> str | None:
    """How a finished result in the folder differs from the one that is asked for."""
    report_path, report = folder / "report.json", read_report(folder)
    has_result = report_path.is_file() or (folder / "model.ply").is_file()
    if not has_result or report.get("unfinished"):
        return None
    if report.get("key") != key:
        return "of another scene or other options"
    made_ns, output = report_path.stat().st_mtime_ns, folder.resolve()
    with contextlib.suppress(OSError):
        for path, info in walk(scene):
            if info.st_mtime_ns > made_ns and not Path(path).resolve().is_relative_to(output):
                return f"from before {path} changed"
    return None


@contextlib.contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Fails before the training, not after it, if the folder cannot be written."""
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DeniedError(f"another run is already writing to {folder}") from None
        except OSError:
            pass  # A file system that has no locks is no reason to refuse the work.
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(b"\0")
        yield
    finally:
        os.close(descriptor)


def train(
    scene: StrPath,
    output: StrPath,
    *,
    kind: str | None = None,
    name: str | None = None,
    tag: str | None = None,
    force: bool = False,
    on_progress: Callable[[Status], object] | None = None,
    client: Client | None = None,
    private: bool = False,
    devices: str | Sequence[str] | None = None,
    memory_limit: str | int | None = None,
    allocator: str | None = None,
    plugin: StrPath | Sequence[StrPath] | None = None,
    **options: object,
) -> Result:
    """Trains a scene and fetches its results into `output`. `options` are as in Client.submit.

    It uses `client`, or the running daemon, or else a private one, which the arguments from
    `devices` to `plugin` configure. If it is interrupted the job stops, and the same call continues
    it. A different finished result in `output` is replaced only with `force`.
    """
    flags = dict(devices=devices, memory_limit=memory_limit, allocator=allocator, plugin=plugin)
    if client and (private or any(flags.values())):
        raise UsageError("a client has its daemon already; give its flags to gtrain.start")
    path = client._locate(scene, kind) if client else locate(scene, kind not in (None, "splat"))
    folder, key = Path(output).expanduser().absolute(), make_key(kind, path, options)
    if not force and (difference := find_difference(folder, key, path)):
        raise DeniedError(
            f"{folder} holds a result {difference}; choose another folder, or pass force=True"
        )
    with claim(folder), contextlib.ExitStack() as ours:
        is_lent = client is not None
        client = client or ours.enter_context(
            (not private and find_running(flags))
            or Client(PrivateDaemon(folder / ".gtrain", flags, outwaits=True))
        )
        params = {"kind": kind, "name": name, "tag": tag, "key": key, "attached": True}
        job = client._submit(path, options, params)
        job._skip_earlier_runs()
        with contextlib.closing(job.progress()) as statuses:
            for status in statuses:
                if on_progress:
                    on_progress(status)
        result = job.fetch(folder)
        if client.is_private and not is_lent:
            with contextlib.suppress(Error):  # Then only a copy stays behind.
                job.remove()
    return result
