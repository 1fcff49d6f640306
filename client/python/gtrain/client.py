import contextlib
import os
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._endpoints import Endpoint, SshEndpoint, TcpEndpoint, UnixEndpoint, default_endpoint
from ._model_options import model_options
from ._private import PrivateDaemon, flag_words
from ._session import Session, locate
from ._upload import OnUpload
from .errors import Error, JobFailedError, NoDaemonError, UsageError
from .job import Job
from .records import Device, Json, Status, StrPath, from_json


class Client:
    """One daemon, from `connect`, `start` or `connect_or_start`. Threads may share it."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._session = Session(endpoint)
        self._close = weakref.finalize(self, self._session.close)
        try:
            with self._session.borrow():
                pass
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Jobs go on, but a private daemon saves their checkpoints and stops."""
        self._close()

    @property
    def is_private(self) -> bool:
        return self._session.private is not None

    def call(self, method: str, /, **params: Any) -> Json:
        """Any method of the protocol that has no raw bytes."""
        return self._session.call(method, **params)

    def devices(self) -> list[Device]:
        return [from_json(Device, device) for device in self.call("devices")["devices"]]

    def job(self, job_id: int) -> Job:
        return Job(self, self._session, self.call("status", id=int(job_id))["id"])

    def jobs(self, tag: str | None = None) -> list[Job]:
        """Yours, oldest first."""
        return [Job(self, self._session, job["id"]) for job in self.call("list", tag=tag)["jobs"]]

    def submit(
        self,
        scene: StrPath,
        *,
        kind: str | None = None,
        name: str | None = None,
        tag: str | None = None,
        priority: int = 0,
        upload: bool = False,
        on_upload: OnUpload | None = None,
        **options: object,
    ) -> Job:
        """Queues a job. `options` are its kind's flags, with _ for -.

        A scene that the daemon cannot read, or any with `upload`, is sent to it once;
        `on_upload` gets the bytes sent and their total.
        """
        params = {"kind": kind, "name": name, "tag": tag, "priority": int(priority)}
        return self._submit(self._locate(scene, kind), options, params, upload, on_upload)

    def _locate(self, scene: StrPath, kind: str | None) -> str:
        """Only the daemon knows what a plugin's kind takes for its input."""
        return locate(scene, self._session.endpoint.is_remote or kind not in (None, "splat"))

    def _submit(
        self,
        path: str,
        options: Mapping[str, object],
        params: Json,
        upload: bool = False,
        on_upload: OnUpload | None = None,
    ) -> Job:
        texts = self._session.deliver_options(params.get("kind"), options, upload)
        remote = self._session.deliver(path, upload, on_upload)
        status = from_json(Status, self.call("submit", input=remote, options=texts, **params))
        if status.state == "failed":
            raise JobFailedError(status)
        self._session.want(status.id, True)
        job = Job(self, self._session, status.id)
        job._is_attached = bool(params.get("attached"))
        return job

    @contextlib.contextmanager
    def open_model(
        self, model: StrPath, scene: StrPath | None = None, **options: object
    ) -> Iterator[Job]:
        """Lends a model file or result folder to the daemon, as a job that can `render`.

        With its scene it has that scene's cameras, and else an orbit. The report.json beside it
        gives its placement, `background` and `antialias`.
        """
        path = Path(locate(model, self._session.endpoint.is_remote))
        if (path / "model.ply").is_file():
            path /= "model.ply"
        options = model_options(path, bool(scene)) | options
        source = self._locate(scene, None) if scene else str(path)
        job = self._submit(source, options, {"kind": "model"})
        try:
            yield job
        finally:
            with contextlib.suppress(Error):
                job.cancel()
                job.remove()


def connect(
    *, socket: StrPath | None = None, host: str | None = None, token: str | None = None
) -> Client:
    """Reaches a running daemon: by default your own, or else the system's.

    `host` is HOST:PORT, which takes a `token` or GTRAIN_TOKEN, or ssh://HOST.
    """
    if socket and host:
        raise UsageError("give a socket or a host, not both")
    if host:
        return Client(SshEndpoint(host) if host.startswith("ssh://") else TcpEndpoint(host, token))
    return Client(UnixEndpoint(socket) if socket else default_endpoint())


def start(state_dir: StrPath | None = None, **flags: object) -> Client:
    """Starts a private daemon, which stops with the client. `flags` are gtraind's, with _ for -.

    Without `state_dir`, its jobs are in a temporary folder and go with it.
    """
    return Client(PrivateDaemon(state_dir, flags))


def find_running(flags: Mapping[str, object]) -> Client | None:
    """Under Slurm a running daemon is outside the allocation, and would not use its devices."""
    if os.environ.get("SLURM_JOB_ID"):
        return None
    try:
        client = connect()
    except NoDaemonError:
        return None
    if words := flag_words(flags):
        client.close()
        raise UsageError(
            f"{words[0]} cannot change the daemon that is running; start a private one"
        )
    return client


def connect_or_start(state_dir: StrPath | None = None, **flags: object) -> Client:
    """As `connect` if a daemon runs, and else as `start`."""
    return find_running(flags) or start(state_dir, **flags)
