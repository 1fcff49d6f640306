"""A client's connections. Each call borrows one, so a wait holds up no other call or thread."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any

from ._connection import Connection, deadline_in, wire_path
from ._endpoints import Endpoint
from ._options import option_texts
from ._private import PrivateDaemon
from ._upload import OnUpload, deliver
from .errors import ConnectionLostError, Error, NoDaemonError, UsageError, WaitTimeoutError
from .records import Json, StrPath

RESTART_SECONDS = 120


class Session:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.private = endpoint if isinstance(endpoint, PrivateDaemon) else None
        self._idle: list[Connection] = []
        self._lock = threading.Lock()
        self._owner = os.getpid()
        self._is_closed = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            idle, self._idle = self._idle, []
        if os.getpid() == self._owner:
            for connection in idle:
                connection.close()
        if self.private:
            self.private.close()

    def _take(self) -> Connection:
        with self._lock:
            if self._is_closed:
                raise UsageError("the client is closed")
            if os.getpid() != self._owner:  # After a fork, the idle ones are the parent's.
                self._owner, self._idle = os.getpid(), []
            while self._idle:
                if (connection := self._idle.pop()).is_reusable():
                    return connection
                connection.close()
        return self.endpoint.open()

    @contextlib.contextmanager
    def borrow(self) -> Iterator[Connection]:
        """One that was interrupted in a call is closed, which drops its pending wait."""
        connection = self._take()
        try:
            yield connection
        except ConnectionLostError:
            if self.private:
                self._await_return(None)  # Which says how it died.
            raise
        finally:
            with self._lock:
                if connection.is_reusable() and not self._is_closed:
                    self._idle.append(connection)
                else:
                    connection.close()

    def call(self, method: str, /, **params: Any) -> Json:
        with self.borrow() as connection:
            return connection.call(method, **params)

    def _await_return(self, deadline: float | None) -> None:
        end = time.monotonic() + RESTART_SECONDS
        while True:
            try:
                with self.borrow():
                    return
            except (NoDaemonError, ConnectionLostError):
                if time.monotonic() > end:
                    raise
            if deadline is not None and time.monotonic() > deadline:
                raise WaitTimeoutError("the time ran out")
            time.sleep(1 if self.endpoint.is_remote else 0.05)

    def wait(self, params: Json, timeout: float | None) -> Iterator[tuple[str, Json]]:
        """As Connection.exchange, across restarts of the daemon."""
        deadline = deadline_in(timeout)
        while True:
            with self.borrow() as connection:
                try:
                    yield from connection.exchange("wait", params, deadline)
                    return
                except Error as error:
                    is_refusal = type(error) not in (Error, ConnectionLostError)
                    if is_refusal or not connection.expects_return or connection.still_answers():
                        raise
                    connection.close()
            self._await_return(deadline)

    def want(self, job_id: int, is_wanted: bool) -> None:
        if self.private:
            (self.private.wanted.add if is_wanted else self.private.wanted.discard)(job_id)

    def deliver(self, path: str, is_forced: bool = False, on_upload: OnUpload | None = None) -> str:
        if self.private and not is_forced:
            return wire_path(path)
        with self.borrow() as connection:
            return deliver(connection, path, is_forced, on_upload)

    def _path_options(self, kind: str | None) -> set[str]:
        """The first kind is the default one. Of an unknown one, `submit` will speak."""
        kinds = [each for each in self.call("kinds")["kinds"] if kind in (None, each["name"])]
        options = kinds[0]["options"] if kinds else []
        return {each["name"].replace("-", "_") for each in options if each["type"] == "path"}

    def deliver_options(
        self, kind: str | None, options: Mapping[str, object], is_forced: bool = False
    ) -> dict[str, str]:
        """Files that the options name get to the daemon as a scene does."""
        texts = option_texts(options)
        paths = {name for name, value in options.items() if isinstance(value, os.PathLike)}
        for name in texts.keys() & (paths | self._path_options(kind)):
            texts[name] = self.deliver(locate(texts[name], self.endpoint.is_remote), is_forced)
        return texts


def locate(path: StrPath, may_be_missing: bool) -> str:
    if not os.fspath(path):
        raise UsageError("the path is empty")
    return os.path.realpath(os.path.expanduser(path), strict=not may_be_missing)
