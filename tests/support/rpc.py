"""A client of the control protocol, written from docs/protocol.md. It shares no code with ours."""

import json
import socket
import struct
import time

DEADLINE_SECONDS = 120  # Only a test that fails waits so long.


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.number = error["code"]
        self.code = error["data"]["code"]


def frame(body):
    return struct.pack("<I", len(body)) + body


def wait_until(condition, pause_seconds=0.002):
    """Returns the first true value of condition(), for a change that sends no event."""
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause_seconds)
    return value


def log_of(rpc, job_id):
    return "\n".join(line["text"] for line in rpc.call("logs", id=job_id)["lines"])


class Connection:
    def __init__(self, address):
        """`address` is a socket's path, or (host, port)."""
        is_tcp = isinstance(address, tuple)
        self.socket = socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX)
        self.socket.settimeout(DEADLINE_SECONDS)
        self.socket.connect(address if is_tcp else str(address))
        self.reader = self.socket.makefile("rb")
        self.last_id = 0
        self.others = []  # Notifications, and replies to other requests.

    def close(self):
        self.reader.close()
        self.socket.close()

    def send(self, method, **params):
        """Returns the request's id, for `result`."""
        self.last_id += 1
        request = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        self.socket.sendall(frame(json.dumps(request).encode()))
        return self.last_id

    def receive(self):
        """The next message, or None once the daemon has closed the connection."""
        header = self.reader.read(4)
        return json.loads(self.reader.read(*struct.unpack("<I", header))) if header else None

    def result(self, request_id):
        reply = next((m for m in self.others if m.get("id") == request_id), None)
        while not reply:
            message = self.receive()
            assert message, "the daemon closed the connection"
            if message.get("id") == request_id:
                reply = message
            else:
                self.others.append(message)
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def call(self, method, **params):
        return self.result(self.send(method, **params))

    def notifications(self, method):
        return [message["params"] for message in self.others if message.get("method") == method]

    def submit(self, input="/", **options):
        """Returns the job's id."""
        return self.call("submit", input=str(input), options=options)["id"]

    def run(self, input="/", **options):
        """Returns the job, once it has ended."""
        return self.call("wait", id=self.submit(input, **options))

    def wait_for_stage(self, job_id, stage):
        wait_until(lambda: self.call("status", id=job_id)["stage"] == stage)

    def fetch(self, job_id, name):
        data = b""
        while True:
            part = self.call("fetch", id=job_id, file=name, offset=len(data))
            data += self.reader.read(part["bytes"])
            if len(data) == part["total_bytes"]:
                return data
