"""The package's exceptions. Trouble with this machine's own files is a plain OSError."""

from .records import Status


class Error(Exception):
    """The base of the others. Itself, a fault of the daemon's disk or process."""


class UsageError(Error, ValueError):
    """A bad option or argument."""


class InputError(Error):
    """A scene or a model cannot be used."""


class NotFoundError(Error):
    """There is no such job, file or view."""


class DeniedError(Error):
    """No right to it, a limit, or a job in the wrong state."""


class OutOfMemoryError(Error):
    """The daemon's host or device memory ran out."""


class DeviceError(Error):
    """A device is missing or failed."""


class NoDaemonError(Error, ConnectionError):
    """No daemon was reached."""


class ConnectionLostError(Error, ConnectionError):
    """The daemon stopped answering. The next call connects anew."""


class WaitTimeoutError(Error, TimeoutError):
    """The time ran out. The job goes on."""


class JobError(Error):
    """A job did not finish. `status` is how it stands."""

    def __init__(self, status: Status) -> None:
        super().__init__(status)  # So that it survives pickling, as out of a process pool.
        self.status = status

    def __str__(self) -> str:
        verb = {"failed": "", "paused": "is "}.get(self.status.state, "was ")
        cause = f": {self.status.error}" if self.status.error else ""
        return f"job {self.status.id} {verb}{self.status.state}{cause}"


class JobFailedError(JobError):
    pass


class JobCancelledError(JobError):
    pass


class JobPausedError(JobError):
    """The daemon paused it, as on a full disk. Mend the cause, and resume it."""


BY_CODE: dict[str, type[Error]] = {
    "usage": UsageError,
    "input": InputError,
    "memory": OutOfMemoryError,
    "device": DeviceError,
    "not_found": NotFoundError,
    "denied": DeniedError,
}

BY_STATE: dict[str, type[JobError]] = {
    "failed": JobFailedError,
    "cancelled": JobCancelledError,
    "paused": JobPausedError,
}
