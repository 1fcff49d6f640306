"""Node, which runs the browser's driver and another project's converter."""

import shutil
import subprocess

import pytest

LEAST_VERSION = 18  # Debian 12's. Every package.json here keeps to packages that run on it.


def require(folder):
    """Skips the test unless the npm packages of `folder` can run."""
    if not shutil.which("node"):
        pytest.skip("needs Node")
    version = subprocess.run(["node", "--version"], capture_output=True, text=True).stdout.strip()
    if int(version.lstrip("v").split(".")[0]) < LEAST_VERSION:
        pytest.skip(f"needs Node {LEAST_VERSION} or later, and this is {version}")
    if not (folder / "node_modules").exists():
        pytest.skip(f"run `npm ci --ignore-scripts` in tests/{folder.name}")
