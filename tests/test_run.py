"""The test driver must never count a failure as a pass."""

import os
import subprocess
from collections import Counter

import pytest

import run


@pytest.mark.parametrize(
    ("result", "tap", "expected"),
    [
        ("OK", "ok 1 - a\nok 2 - b # SKIP no AVX-512\n1..2\n", Counter(passed=1, skipped=1)),
        ("ERROR", "ok 1 - a\nnot ok 2 - b\n1..2\n", Counter(passed=1, failed=1)),
        ("ERROR", "ok 1 - a\n", Counter(passed=1, failed=1)),
        ("ERROR", "ok 1 - leaks at exit\n1..1\n", Counter(passed=1, failed=1)),
        ("TIMEOUT", "not ok 1 - a\n", Counter(failed=2)),
        ("FAIL", "", Counter(failed=1)),
        ("SKIP", "1..0\n", Counter(skipped=1)),
    ],
)
def test_a_program_that_crashes_or_hangs_counts_as_failed(result, tap, expected):
    assert run.count_program(result, tap) == expected


def test_errors_outside_a_pytest_case_count_as_failed():
    cases = "".join(
        f"<testcase>{body}</testcase>" for body in ["", "<skipped/>", "<failure/>", "<error/>"]
    )
    assert run.count_junit(f"<testsuite>{cases}</testsuite>") == Counter(
        passed=1, skipped=1, failed=2
    )
    assert run.with_exit_code(Counter(passed=3), 2) == Counter(passed=3, failed=1)


@pytest.mark.parametrize(
    ("sanitizer", "fault", "says"),
    [
        ("address", "overrun", "heap-buffer-overflow"),
        ("address", "leak", "detected memory leaks"),
        ("undefined", "overflow", "signed integer overflow"),
        ("thread", "race", "data race"),
    ],
)
def test_a_report_is_found_though_nobody_watched_the_process(
    build, tmp_path, sanitizer, fault, says
):
    if sanitizer not in run.sanitizers_of(build):
        pytest.skip(f"needs the {sanitizer} sanitizer")
    program = build / "tests/planted_fault"
    env = os.environ | run.sanitizer_environment(tmp_path)
    subprocess.run([program, "none"], env=env, check=True, timeout=60)
    assert run.read_reports(tmp_path) == []
    subprocess.run([program, fault], env=env, capture_output=True, timeout=60)
    assert [says in report for report in run.read_reports(tmp_path)] == [True]


def test_a_descriptor_that_libuv_closed_is_reused_without_a_report(build, tmp_path):
    env = os.environ | run.sanitizer_environment(tmp_path)
    subprocess.run([build / "tests/planted_fault", "reuse"], env=env, check=True, timeout=60)
    assert run.read_reports(tmp_path) == []
