"""Runs a build's C tests and the pytest files, and counts their cases in one closing line.

Usage: run.py BUILD [FOLDER...]; `./dev test` builds first and then calls this.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent
PYTEST_FOUND_NO_TESTS = 5
PYTEST_DEADLINE_SECONDS = 1200
MAX_PYTEST_WORKERS = 8
LONG_FACTOR = 10
SANITIZER_FACTOR = 4

# Running out of memory is a case under test, so a failed allocation must return NULL.
SANITIZER_OPTIONS = {
    "ASAN_OPTIONS": "allocator_may_return_null=1:detect_stack_use_after_return=1",
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "allocator_may_return_null=1:second_deadlock_stack=1",
}
REPORT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|runtime error:|FATAL|CHECK fail")


def count_program(result: str, tap: str) -> Counter[str]:
    """Counts one C program's cases. If it failed outside them, that is one more failure."""
    counts: Counter[str] = Counter()
    for line in tap.splitlines():
        if re.match(r"not ok\b", line):
            counts["failed"] += 1
        elif re.match(r"ok\b", line):
            counts["skipped" if "# SKIP" in line else "passed"] += 1
    finished = re.search(r"^1\.\.\d+", tap, re.MULTILINE)
    if result not in ("OK", "SKIP") and not (finished and counts["failed"]):
        counts["failed"] += 1
    return counts or Counter(["passed" if result == "OK" else "skipped"])


def count_junit(text: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for case in ElementTree.fromstring(text).iter("testcase"):
        tags = {child.tag for child in case}
        outcome = "skipped" if "skipped" in tags else "passed"
        counts["failed" if tags & {"failure", "error"} else outcome] += 1
    return counts


def with_exit_code(counts: Counter[str], code: int) -> Counter[str]:
    """A runner that failed is never counted as all passed."""
    return counts | Counter(failed=1) if code else counts


def is_brief_tsan(build: Path) -> bool:
    return sanitizers_of(build) == "thread" and not os.environ.get("GTRAIN_TEST_LONG")


def run_meson(build: Path, folders: list[str], env: dict[str, str], patience: int) -> Counter[str]:
    log = build / "meson-logs" / "testlog.json"
    log.unlink(missing_ok=True)
    command = ["meson", "test", "-C", str(build), "--print-errorlogs", "-t", str(patience)]
    command += ["--no-suite=numeric"] if is_brief_tsan(build) else []
    code = subprocess.call(command + [f"--suite={folder}" for folder in folders], env=env)
    counts: Counter[str] = Counter()
    for line in log.read_text().splitlines() if log.exists() else []:
        program = json.loads(line)
        counts += count_program(program["result"], program.get("stdout") or "")
    return with_exit_code(counts, code)


def run_pytest(build: Path, folders: list[str], env: dict[str, str], patience: int) -> Counter[str]:
    log = build / "pytest.xml"
    log.unlink(missing_ok=True)
    command = [sys.executable, "-m", "pytest", "-q", "-ra", f"--junitxml={log}"]
    # Many tests mostly wait, so there are more workers than cores.
    workers = min(2 * len(os.sched_getaffinity(0)), MAX_PYTEST_WORKERS)
    command += [f"--numprocesses={workers}"]
    if sanitizers_of(build):
        command += ["-m", "not quality and not numeric" if is_brief_tsan(build) else "not quality"]
    command += [str(TESTS / folder) for folder in folders]
    deadline = PYTEST_DEADLINE_SECONDS * patience
    try:
        code = subprocess.call(command, env=env, cwd=TESTS.parent, timeout=deadline)
    except subprocess.TimeoutExpired:
        print(f"\npytest did not end within {deadline} s")
        return Counter(failed=1)
    counts = count_junit(log.read_text()) if log.exists() else Counter()
    return with_exit_code(counts, 0 if code == PYTEST_FOUND_NO_TESTS else code)


def sanitizer_environment(folder: Path) -> dict[str, str]:
    """Sends reports to files, since no test sees the output or exit code of every process."""
    return {
        name: ":".join(filter(None, [options, os.environ.get(name), f"log_path={folder}/report"]))
        for name, options in SANITIZER_OPTIONS.items()
    }


def read_reports(folder: Path) -> list[str]:
    texts = (path.read_text(errors="replace") for path in sorted(folder.iterdir()))
    return [text for text in texts if REPORT.search(text)]


def sanitizers_of(build: Path) -> str:
    options = json.loads((build / "meson-info" / "intro-buildoptions.json").read_text())
    value = next(option["value"] for option in options if option["name"] == "b_sanitize")
    return ",".join(value) if isinstance(value, list) else "" if value == "none" else str(value)


def main(build: Path, folders: list[str]) -> int:
    patience = SANITIZER_FACTOR if sanitizers_of(build) else 1
    patience *= LONG_FACTOR if os.environ.get("GTRAIN_TEST_LONG") else 1
    with tempfile.TemporaryDirectory(prefix="gtrain-reports-") as name:
        report_folder = Path(name)
        report_folder.chmod(0o1777)  # Some tests run the programs as another user.
        env = os.environ | sanitizer_environment(report_folder) | {"GTRAIN_BUILD": str(build)}
        counts = run_meson(build, folders, env, patience)
        counts += run_pytest(build, folders, env, patience)
        reports = read_reports(report_folder)
    for report in reports:
        print(f"\nSanitizer report:\n{report}")
    counts["failed"] += len(reports)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 0 if counts["passed"] and not counts["failed"] else 1


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
    except KeyboardInterrupt:
        sys.exit(130)
