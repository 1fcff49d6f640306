"""The ways to a running daemon. Each opens any number of connections."""

import abc
import contextlib
import ipaddress
import os
import shlex
import socket
import subprocess
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

from ._connection import Connection
from .errors import ConnectionLostError, DeniedError, NoDaemonError, UsageError
from .records import StrPath

CONNECT_SECONDS = 10
DEFAULT_PORT = 6009
SYSTEM_SOCKET = "/run/gtrain/gtrain.sock"
MAX_SOCKET_PATH_BYTES = 107


class Endpoint(abc.ABC):
    is_remote = False  # A path that this machine lacks may be one on the daemon's.

    @abc.abstractmethod
    def open(self) -> Connection: ...


def folder_from_environment(variable: str) -> Path | None:
    """The XDG specification has empty and relative values ignored."""
    value = os.environ.get(variable, "")
    return Path(value) if value.startswith("/") else None


def personal_state_folder() -> Path:
    return (folder_from_environment("XDG_STATE_HOME") or Path.home() / ".local/state") / "gtrain"


@contextlib.contextmanager
def socket_address(path: Path) -> Iterator[str]:
    """A long path is reached through a descriptor of its folder."""
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH_BYTES:
        yield str(path)
        return
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)


def unreachable(where: object, error: OSError) -> NoDaemonError:
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):
        return NoDaemonError(f"no daemon is listening at {where}")
    return NoDaemonError(f"cannot reach a daemon at {where}: {error.strerror or error}")


class UnixEndpoint(Endpoint):
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).expanduser().absolute()

    def connect(self) -> socket.socket:
        stream = socket.socket(socket.AF_UNIX)
        try:
            with socket_address(self.path) as address:
                stream.connect(address)
        except OSError as error:
            stream.close()
            raise unreachable(self.path, error) from None
        return stream

    def open(self) -> Connection:
        return Connection(self.connect()).greet(None, CONNECT_SECONDS)


def default_endpoint() -> UnixEndpoint:
    """The user's own daemon, unless only the system's is there."""
    folder = folder_from_environment("XDG_RUNTIME_DIR") or personal_state_folder()
    own = UnixEndpoint(folder / "gtrain.sock")
    shared = os.environ.get("GTRAIN_SYSTEM_SOCKET", SYSTEM_SOCKET)
    try:
        own.connect().close()
    except NoDaemonError:
        if os.path.exists(shared):
            return UnixEndpoint(shared)
    return own


class TcpEndpoint(Endpoint):
    is_remote = True

    def __init__(self, address: str, token: str | None) -> None:
        try:
            parts = urllib.parse.urlsplit("//" + address)
            host, self._port = parts.hostname or "", parts.port or DEFAULT_PORT
        except ValueError:
            host = ""
        if not host or host.isdigit() or "/" in address or "@" in address:
            raise UsageError(f"{address!r} is not HOST:PORT, such as 127.0.0.1:{DEFAULT_PORT}")
        self._address, self._host, self._token = address, host, token

    def _find_token(self, peer: str) -> str:
        """This user's own token is never sent to another machine unasked."""
        token = self._token or os.environ.get("GTRAIN_TOKEN")
        if not token and ipaddress.ip_address(peer).is_loopback:
            with contextlib.suppress(OSError):
                token = (personal_state_folder() / "token").read_text()
        if not token:
            raise DeniedError(
                f"{self._address} needs a token: pass token= or set GTRAIN_TOKEN; "
                "'gtrainctl token' on that machine prints yours"
            )
        return token.strip("\ufeff \t\r\n")

    def open(self) -> Connection:
        try:
            stream = socket.create_connection((self._host, self._port), CONNECT_SECONDS)
        except OSError as error:
            raise unreachable(self._address, error) from None
        with contextlib.ExitStack() as unless_greeted:
            unless_greeted.enter_context(stream)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # These end a wait on a machine that has lost power, after about two minutes.
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 10)
            token = self._find_token(stream.getpeername()[0])
            unless_greeted.pop_all()
        return Connection(stream).greet(token, CONNECT_SECONDS)


class SshEndpoint(Endpoint):
    is_remote = True

    def __init__(self, address: str) -> None:
        host, _, path = address.removeprefix("ssh://").partition("/")
        if not host or host.startswith("-"):
            raise UsageError(f"{address!r} is not ssh://[USER@]HOST[:PORT][/SOCKET]")
        relay = ["gtrainctl", "relay", *(["--socket", "/" + path] if path else [])]
        self._address = address
        self._command = ["ssh", "-T", "--", "ssh://" + host, shlex.join(relay)]

    def open(self) -> Connection:
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                ssh = subprocess.Popen(self._command, stdin=theirs.fileno(), stdout=theirs.fileno())
            except OSError as error:
                ours.close()
                raise NoDaemonError(f"cannot run ssh: {error.strerror}") from None

        def end_ssh() -> None:
            ssh.terminate()
            ssh.wait()

        try:
            return Connection(ours, end_ssh).greet(None, None)  # Someone may be typing a password.
        except ConnectionLostError:
            raise NoDaemonError(
                f"no daemon was reached through {self._address}, which needs gtrainctl on its PATH"
            ) from None
