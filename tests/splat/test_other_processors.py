"""The kernels on processors that this machine is not, under qemu. Part of ./dev test --long."""

import json
import platform
import shlex
import subprocess
from pathlib import Path

import pytest

from support.settings import LONG

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(
    not LONG or platform.machine() != "x86_64",
    reason="runs with --long, on x86-64",
)


@pytest.fixture
def baseline_flags(build):
    """How the build compiles the baseline variant, which on Arm is NEON."""
    entries = json.loads((build / "compile_commands.json").read_text())
    command = next(e["command"] for e in entries if "-DVARIANT=baseline" in e["command"])
    if "-fsanitize" in command:
        pytest.skip("sanitizers do not run under qemu")
    words = [word for word in shlex.split(command) if word != "-DGTRAIN_CUDA"]
    return [word for word in words if word.startswith(("-D", "-f", "-O", "-std"))]


def variants_that_pass(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert result.returncode == 0, result.stderr
    cases = [line.split()[3] for line in result.stdout.splitlines() if line.startswith("ok ")]
    return {case.split("/")[0] for case in cases}


def test_the_neon_kernels_pass_every_check(baseline_flags, folder):
    patterns = [
        "base/error.c",
        "daemon/runtime/*.c",
        "daemon/runtime/cuda/absent.c",
        "daemon/splat/kernels/choose.c",
        "daemon/splat/kernels/cpu/*.c",
        "daemon/splat/selftest/*.c",
        "tests/splat/kernels_test.c",
        "tests/support/harness.c",
    ]
    sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
    for name in "job_kind.c", "viewing.c":  # They would need cJSON for Arm.
        sources.remove(ROOT / "daemon/runtime" / name)
    sources.remove(ROOT / "daemon/splat/selftest/main.c")
    program = folder / "kernels_test"
    compiler = ["aarch64-linux-gnu-gcc", "-static", "-pthread", f"-I{ROOT}", f"-I{ROOT}/daemon"]
    subprocess.run([*compiler, *baseline_flags, *sources, "-lm", "-o", program], check=True)
    assert variants_that_pass("qemu-aarch64", program) == {"baseline"}


@pytest.mark.usefixtures("baseline_flags")
@pytest.mark.parametrize(
    "processor, variants",
    [("qemu64", {"baseline"}), ("IvyBridge", {"baseline"}), ("Haswell", {"avx2", "baseline"})],
)
def test_an_older_processor_gets_only_the_variants_that_it_can_run(build, processor, variants):
    checks = ["whole_step", "counts_around_tails", "noise", "gather", "edit_and_clamp"]
    program = build / "tests/splat/kernels_test"
    assert variants_that_pass("qemu-x86_64", "-cpu", processor, program, *checks) == variants
