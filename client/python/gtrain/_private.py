"""A daemon that lives as long as its client: it stops when our end of a socket pair closes."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from ._connection import Connection
from ._endpoints import Endpoint, UnixEndpoint, socket_address
from ._programs import find_program
from .errors import Error, NoDaemonError, NotFoundError, UsageError
from .records import StrPath

EXIT_USAGE = 2
EXIT_RESTART = 75
STOP_SECONDS = 70  # Beyond the time that it gives a last checkpoint.


def flag_words(flags: Mapping[str, object]) -> list[str]:
    """A list joins with commas, but each plugin has a flag of its own."""
    words = []
    for name, value in flags.items():
        values = [str(item) for item in (value if isinstance(value, list | tuple) else [value])]
        if value is not None and values:
            for text in values if name == "plugin" else [",".join(values)]:
                words.append(f"--{name.replace('_', '-')}={text}")
    return words


def can_hold_socket(folder: Path) -> bool:
    """FAT, SMB and the Windows drives of WSL cannot."""
    probe = folder / "probe.sock"
    try:
        probe.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as stream, socket_address(probe) as address:
            stream.bind(address)
        probe.unlink()
    except OSError:
        return False
    return True


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"the private daemon stopped, with exit code {status}"
    hint = "; the system may have run out of memory" if status == -signal.SIGKILL else ""
    return f"the private daemon died of signal {-status} ({signal.strsignal(-status)}){hint}"


class PrivateDaemon(Endpoint):
    """With `outwaits`, an earlier daemon in the folder is taken to be on its way out."""

    def __init__(
        self, state_dir: StrPath | None, flags: Mapping[str, object], outwaits: bool = False
    ) -> None:
        self.wanted: set[int] = set()  # Jobs that a restart must not leave cancelled.
        self._words = [find_program("gtraind"), *flag_words(flags)]
        self._outwaits = outwaits
        self._lock = threading.Lock()
        self._owner = os.getpid()
        self._working_folder = os.getcwd()  # Which the flags' relative paths start from.
        with contextlib.ExitStack() as folders:

            def temporary() -> Path:
                return Path(folders.enter_context(tempfile.TemporaryDirectory(prefix="gtrain-")))

            self.state_dir = Path(state_dir).expanduser().absolute() if state_dir else temporary()
            self.state_dir.mkdir(0o700, parents=True, exist_ok=True)
            place = self.state_dir if can_hold_socket(self.state_dir) else temporary()
            self._socket = UnixEndpoint(place / "gtrain.sock")
            self._start()
            self._folders = folders.pop_all()

    def _spawn(self, their_end: int, folder_lock: int) -> None:
        with contextlib.suppress(OSError):  # A live daemon is then named by the new one.
            fcntl.flock(folder_lock, fcntl.LOCK_EX | (0 if self._outwaits else fcntl.LOCK_NB))
        ours = {"state_dir": self.state_dir, "socket": self._socket.path, "private_fd": their_end}
        self._process = subprocess.Popen(
            [*self._words, *flag_words(ours)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            cwd=self._working_folder,
            pass_fds=[their_end, folder_lock],
            env={name: value for name, value in os.environ.items() if name != "NOTIFY_SOCKET"},
            start_new_session=True,  # Ctrl-C reaches only the client, which then stops it.
        )

    def _start(self) -> None:
        self._lifeline, theirs = socket.socketpair()
        with contextlib.ExitStack() as unless_ready:
            unless_ready.enter_context(self._lifeline)
            with theirs, contextlib.ExitStack() as passed:
                folder_lock = os.open(self.state_dir, os.O_RDONLY | os.O_DIRECTORY)
                passed.callback(os.close, folder_lock)
                self._spawn(theirs.fileno(), folder_lock)
            unless_ready.callback(self._stop)
            with self._lifeline.makefile(errors="replace") as lines:
                said = lines.readline().rstrip("\n")
            if said == "ready":
                unless_ready.pop_all()
                return
        status, cause = self._process.returncode, said.removeprefix("error: ")
        if status == EXIT_USAGE and cause:
            raise UsageError(cause)
        raise Error(
            f"the private daemon did not start: {cause}" if cause else describe_exit(status)
        )

    def _stop(self) -> int:
        with self._lifeline, contextlib.suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)  # A forked child may hold a copy.
        try:
            return self._process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()

    def _restart(self) -> Connection:
        """It exits to be restarted after a GPU's fault, and then starts no job unasked."""
        status = self._stop()
        if status != EXIT_RESTART:
            raise Error(describe_exit(status)) from None
        self._start()
        connection = self._socket.open()
        for job_id in sorted(self.wanted):
            with contextlib.suppress(NotFoundError):
                if connection.call("status", id=job_id)["state"] == "cancelled":
                    connection.call("resume", id=job_id)
        return connection

    def open(self) -> Connection:
        with self._lock:
            try:
                connection = self._socket.open()
            except NoDaemonError:
                connection = self._restart()
        connection.expects_return = True  # Or else the next `open` says how it died.
        return connection

    def close(self) -> None:
        if os.getpid() == self._owner:
            with self._lock, self._folders:
                self._stop()
