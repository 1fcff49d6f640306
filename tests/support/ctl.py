"""Runs gtrainctl, to its end or in the background."""

import json
import os
import re
import select
import subprocess
from pathlib import Path

from support.rpc import DEADLINE_SECONDS


def tiny(*words, **options):
    """A command line for a job of the tiny kind."""
    return [*words, "--kind", "tiny", *(f"--set={key}={value}" for key, value in options.items())]


def state_and_parent(pid):
    """A process that is gone counts as a zombie."""
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
    except (FileNotFoundError, ProcessLookupError):
        return "Z", 0
    return state.decode(), int(parent)


def has_ended(pid):
    """An orphan stays a zombie where nothing reaps it, as in many containers."""
    return state_and_parent(pid)[0] == "Z"


def children_of(parent):
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [pid for pid in pids if state_and_parent(pid)[1] == parent]


class Running:
    """Leads a process group, like a shell's foreground job. `terminal` is a pty's two ends."""

    def __init__(self, command, terminal=None, **popen):
        reader, writer = terminal or os.pipe()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=writer,
            start_new_session=True,
            **popen,
        )
        os.close(writer)
        self._reader = os.fdopen(reader, "rb", buffering=0)
        self._stderr = b""

    def _read_more(self):
        assert select.select([self._reader], [], [], DEADLINE_SECONDS)[0], self._stderr
        try:
            data = self._reader.read(65536)
        except OSError:  # A pty's end of file.
            data = b""
        self._stderr += data
        return bool(data)

    def wait_for(self, pattern):
        while not re.search(pattern, self._stderr.decode(errors="replace")):
            assert self._read_more(), f"no {pattern!r} in {self._stderr}"
        return self

    def children(self):
        return children_of(self.process.pid)

    def signal_group(self, number):
        os.killpg(self.process.pid, number)

    def finish(self, code=0):
        """Checks the exit code, and sets `stdout` and `stderr`, which must be UTF-8."""
        while self._read_more():
            pass
        self.stdout = self.process.communicate(timeout=DEADLINE_SECONDS)[0].decode()
        self.stderr = self._stderr.decode()
        assert self.process.returncode == code, self.stderr
        assert not re.search("Sanitizer|runtime error", self.stderr), self.stderr
        return self

    def json(self):
        return json.loads(self.stdout)

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self._reader.close()


class Ctl:
    def __init__(self, program, folder):
        self.program = program
        self.folder = folder
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for running in self._started:
            running.close()

    def start(self, *words, **popen):
        self._started.append(Running([self.program, *words], cwd=self.folder, **popen))
        return self._started[-1]

    def __call__(self, *words, code=0, **popen):
        return self.start(*words, **popen).finish(code)
