"""One connection's frames and messages. One thread uses it at a time."""

import contextlib
import json
import os
import select
import socket
import struct
import time
from collections.abc import Callable, Iterator
from typing import Any

from .errors import BY_CODE, ConnectionLostError, Error, UsageError, WaitTimeoutError
from .records import Json, StrPath

PROTOCOL = 1
HEADER = struct.Struct("<I")
MAX_REQUEST_BYTES = 64 << 10
MAX_REPLY_BYTES = 64 << 20


def wire_path(path: StrPath) -> str:
    """The text that travels as a path's own bytes, whatever the locale."""
    return os.fsencode(path).decode(errors="surrogateescape")


def deadline_in(seconds: float | None) -> float | None:
    return None if seconds is None else time.monotonic() + seconds


class Connection:
    def __init__(self, stream: socket.socket, on_close: Callable[[], None] | None = None) -> None:
        self._stream = stream
        self._on_close = on_close
        self._last_id = 0
        self._is_in_step = True  # No reply is due, or half read.
        self.expects_return = False  # If the daemon goes, it will be back with its jobs.

    def close(self) -> None:
        self._stream.close()
        on_close, self._on_close = self._on_close, None
        if on_close:
            on_close()

    def is_reusable(self) -> bool:
        """An idle connection has something to read only when the daemon ends it."""
        if not self._is_in_step or self._stream.fileno() < 0:
            return False
        watcher = select.poll()
        watcher.register(self._stream, select.POLLIN)
        return not watcher.poll(0)

    def still_answers(self) -> bool:
        """A daemon that stops answers each wait with an error before it hangs up."""
        try:
            return bool(self.call("hello"))
        except Error:
            return False

    def greet(self, token: str | None, timeout: float | None) -> "Connection":
        """Closes the connection if it fails."""
        try:
            *_, (_, reply) = self.exchange("hello", {"token": token}, deadline_in(timeout))
            if reply.get("protocol") != PROTOCOL:
                raise Error(
                    f"gtraind {reply.get('version')} speaks protocol {reply.get('protocol')}, "
                    f"and this package speaks {PROTOCOL}"
                )
        except BaseException as error:
            self.close()
            if isinstance(error, WaitTimeoutError):
                raise ConnectionLostError(f"no answer in {timeout} s") from None
            raise
        self.expects_return = bool(reply.get("supervised"))
        return self

    def call(self, method: str, bulk: bytes = b"", /, **params: Any) -> Json:
        *_, (_, result) = self.exchange(method, params, None, bulk)
        return result

    def call_for_bytes(self, method: str, /, **params: Any) -> tuple[Json, bytearray]:
        result = self.call(method, **params)
        self._is_in_step = False
        data = self._read(result.get("bytes", 0), None)
        self._is_in_step = True
        return result, data

    def exchange(
        self, method: str, params: Json, deadline: float | None, bulk: bytes = b""
    ) -> Iterator[tuple[str, Json]]:
        """Yields each notification's name and params, and last ("result", the result)."""
        self._send(method, params, bulk)
        while "method" in (message := self._receive(deadline)):
            self.expects_return |= message["method"] == "restarting"
            yield message["method"], message.get("params", {})
        self._is_in_step = message.get("id") == self._last_id
        if error := message.get("error"):
            raise BY_CODE.get(error.get("data", {}).get("code"), Error)(error["message"])
        if not self._is_in_step or not isinstance(message.get("result"), dict):
            raise self._foreign()
        yield "result", message["result"]

    def _send(self, method: str, params: Json, bulk: bytes) -> None:
        self._last_id += 1
        request = {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}
        try:
            text = json.dumps(request, ensure_ascii=False, allow_nan=False)
            body = text.encode(errors="surrogateescape")
        except ValueError as error:
            raise UsageError(f"cannot send {method}: {error}") from None
        if len(body) > MAX_REQUEST_BYTES:
            raise UsageError(f"the request is over the limit of {MAX_REQUEST_BYTES} bytes")
        self._is_in_step = False
        # If the daemon has hung up, the read that follows gets its last words, or else says so.
        with contextlib.suppress(OSError):
            self._stream.settimeout(None)
            self._stream.sendall(HEADER.pack(len(body)) + body + bulk, socket.MSG_NOSIGNAL)

    def _foreign(self) -> Error:
        self._is_in_step = False
        return Error("the reply is not in gtrain's protocol")

    def _receive(self, deadline: float | None) -> Json:
        (length,) = HEADER.unpack(self._read(HEADER.size, deadline))
        try:
            message = json.loads(self._read(length, deadline).decode(errors="surrogateescape"))
        except ValueError:
            raise self._foreign() from None
        if not isinstance(message, dict):
            raise self._foreign()
        return message

    def _read(self, count: int, deadline: float | None) -> bytearray:
        if not 0 <= count <= MAX_REPLY_BYTES:
            raise self._foreign()
        data = bytearray(count)
        rest = memoryview(data)
        while rest:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise WaitTimeoutError("the time ran out")
            try:
                self._stream.settimeout(left)
                received = self._stream.recv_into(rest)
            except OSError as error:
                if error.errno is None and left is not None:  # Our timeout, not the network's.
                    continue
                raise ConnectionLostError(f"lost the daemon: {error.strerror}") from None
            if not received:
                raise ConnectionLostError("the daemon closed the connection")
            rest = rest[received:]
        return data
