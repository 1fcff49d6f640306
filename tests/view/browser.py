"""Playwright's page, from Python: `page.mouse.move(1, 2)` makes that call in browser.mjs."""

import contextlib
import json
import shutil
import subprocess
from pathlib import Path

from support.rpc import DEADLINE_SECONDS

HERE = Path(__file__).parent


class Remote:
    def __init__(self, process, path=()):
        self._process, self._path = process, path

    def __getattr__(self, name):
        return Remote(self._process, (*self._path, name))

    def __call__(self, *words):
        print(json.dumps([self._path, words]), file=self._process.stdin, flush=True)
        reply = json.loads(self._process.stdout.readline() or '{"error": "the browser has gone"}')
        assert "error" not in reply, reply["error"]
        return reply.get("result")


def find_chromium():
    """The shell is Chromium without its windows, and takes much less CPU time."""
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


@contextlib.contextmanager
def launched():
    command = ["node", HERE / "browser.mjs", find_chromium(), str(DEADLINE_SECONDS)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        yield Remote(node)
