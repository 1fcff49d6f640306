"""A gtraind process, and what its log says about it."""

import os
import re
import signal
import subprocess
import threading
from pathlib import Path

from support.rpc import DEADLINE_SECONDS, Connection


class Daemon:
    """Once ready, it has `socket`, `state_dir`, `token` and `port` (None without TCP)."""

    def __init__(self, command, **popen):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            **popen,
        )
        self.log = ""
        self._log_ended = False
        self._exit_seen = False
        self._connections = []
        self._changed = threading.Condition()
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._reader.start()

    def _read_log(self):
        for line in self.process.stdout:
            with self._changed:
                self.log += line.decode(errors="replace")
                self._changed.notify_all()
        with self._changed:
            self._log_ended = True
            self._changed.notify_all()

    def wait_for_log(self, pattern):
        """Returns the first match of a regular expression."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._log_ended or re.search(pattern, self.log), DEADLINE_SECONDS
            )
            match = re.search(pattern, self.log)
        assert match, f"no {pattern!r} in the log:\n{self.log}"
        return match

    def wait_until_ready(self):
        self.state_dir = Path(self.wait_for_log(r"is ready, with its state in (.*)")[1])
        self.socket = Path(self.wait_for_log(r"listening on (/.*)")[1])
        tcp = re.search(r"listening on [^/].*:(\d+)\n", self.log)
        self.port = int(tcp[1]) if tcp else None
        self.token = (self.state_dir / "token").read_text().strip()

    def connect(self, tcp=False):
        """Over TCP, the caller has yet to send hello."""
        self._connections.append(Connection(("127.0.0.1", self.port) if tcp else self.socket))
        return self._connections[-1]

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def resident_bytes(self):
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE")

    def wait(self):
        """Returns the exit status, once the log is whole."""
        status = self.process.wait(DEADLINE_SECONDS)
        self._reader.join(DEADLINE_SECONDS)
        self._exit_seen = True
        return status

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait()

    def close(self):
        """Returns whether it ended cleanly, or in a way that the test has seen."""
        try:
            clean = self._exit_seen or self.stop() == 0
        finally:
            self.process.kill()
            self.process.wait()
            self.process.stdout.close()
            for connection in self._connections:
                connection.close()
        return clean and not re.search("Sanitizer|runtime error", self.log)
