"""gtrainctl with no daemon, and against one that is already running."""

import fcntl
import json
import os
import pty
import re
import shlex
import signal
import socket
import struct
import termios
from pathlib import Path

import pytest

from support.ctl import tiny

CONTINUES = "and the same command continues it\r\n"
COMMANDS = [
    "train",
    "demo",
    "submit",
    "list",
    "status",
    "wait",
    "logs",
    "metrics",
    "pause",
    "resume",
    "retry",
    "cancel",
    "fetch",
    "view",
    "render",
    "eval",
    "rm",
    "inspect",
    "convert",
    "devices",
    "token",
    "relay",
]


def test_the_manual_names_every_command_and_option(ctl):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    assert re.findall(r"^  (?!gtrainctl)([a-z]+) ", ctl("--help").stdout, re.M) == COMMANDS
    options, rare = set(), set()
    for command in COMMANDS:
        assert f"| `{command}" in manual
        usual, _, seldom = ctl(command, "-h").stdout.partition("Seldom needed")
        rare.update(re.findall(r"^  (--[a-z-]+)", seldom, re.M))
        options.update(re.findall(r"^  (?:-., )?(--[a-z-]+)", usual, re.M))
    assert {"--steps", "--max-gaussians", "--scene-only", "--socket"} <= options
    assert options == set(re.findall(r"`(--[a-z][a-z-]*)", manual)) - rare


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_80_columns_and_its_examples_use_known_options(ctl, command):
    text = ctl("help", command).stdout
    assert max(map(len, text.splitlines())) <= 80
    examples = re.findall(r"^  gtrainctl ([^&\n]*)", text, re.M)
    assert examples
    for example in examples:
        assert ctl(*shlex.split(example), "--help").stdout == text


def test_help_describes_a_borrowed_option_as_its_command_uses_it(ctl):
    def holdout(command):
        return re.search(r"--holdout N.*?\(default: (\d)\)\n  -", ctl("help", command).stdout, re.S)

    assert (holdout("train")[1], holdout("eval")[1]) == ("0", "8")
    assert "preset" not in ctl("help", "convert").stdout


def test_a_mistake_exits_with_2_before_anything_is_written(ctl, folder):
    result = ctl("train", ".", "-o", "out", "--stesp", "5", code=2)
    assert "did you mean --steps?" in result.stderr and "train SCENE -o DIR" in result.stderr
    assert not result.stdout and not (folder / "out").exists()


def test_no_daemon_exits_with_3_and_a_named_one_is_never_started(ctl, folder):
    assert "start gtraind" in ctl("list", code=3).stderr
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        for flag, place in [("--socket", "absent.sock"), ("--host", address)]:
            result = ctl("train", ".", "-o", "out", flag, place, code=3)
            assert f"no daemon is listening at {place}" in result.stderr
    assert not list((folder / "out").iterdir())


def test_a_job_from_submit_to_fetch(ctl, default_daemon, folder):
    size = 9_000_001  # Three chunks.
    assert ctl(*tiny("submit", "home", steps=100, result_bytes=size)).stdout == "1\n"
    job = ctl("wait", "1", "--json").json()
    assert (job["state"], job["step"], job["input"]) == ("done", 100, str(folder / "home"))
    assert ctl("--json", "status", "1").json() == job
    assert ctl("--json", "list").json() == {"jobs": [job]}
    assert re.search(r"^state +done$", ctl("status", "1").stdout, re.M)
    assert re.search(r"^ +1 +done +100/100 .* cpu:0 +home$", ctl("list").stdout, re.M)
    assert re.search(r"^cpu:0 +\d+ .*iB", ctl("devices").stdout, re.M)
    assert re.search(r"^20\d\d-\S+ \S+ +info +loading /", ctl("logs", "1").stdout, re.M)
    followed = [json.loads(line) for line in ctl("logs", "1", "-f", "--json").stdout.splitlines()]
    stored = ctl("logs", "1", "--json").json()["lines"]
    assert [line["text"] for line in followed] == [line["text"] for line in stored]

    assert "8.6 MiB  a/b/pattern.bin" in ctl("fetch", "1", "-o", "a/b").stdout
    assert sorted(os.listdir(folder / "a/b")) == ["pattern.bin", "report.json", "sum.txt"]
    assert (folder / "a/b/sum.txt").read_text() == "5050\n"
    assert (folder / "a/b/pattern.bin").read_bytes() == (bytes(range(251)) * 36000)[:size]


def test_failed_and_cancelled_jobs_exit_with_1(ctl, default_daemon, folder):
    result = ctl(*tiny("train", ".", "-o", "out", "--json", fail="step"), code=1)
    assert result.stderr.count("failed on request") == 1
    assert (result.json()["state"], result.json()["report"]) == ("failed", None)
    assert "failed on request" in ctl("status", "1").stdout
    assert "no results" in ctl("fetch", "1", "-o", "unmade", code=1).stderr
    assert not (folder / "unmade").exists()

    ctl(*tiny("submit", ".", hold="step"))
    assert ctl("cancel", "2").stdout == "job 2: cancelled\n"
    assert ctl("wait", "2", "--json", code=1).json()["state"] == "cancelled"
    assert "77" in ctl("status", "77", code=1).stderr
    assert "did you mean --steps?" in ctl(*tiny("submit", ".", stesp=1), code=2).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_ending_train_cancels_its_job(ctl, default_daemon, number):
    train = ctl.start(*tiny("train", ".", "-o", "out", hold="step")).wait_for("holding")
    assert not train.children()
    train.signal_group(number)
    train.finish(-number)
    assert default_daemon.connect().call("wait", id=1)["state"] == "cancelled"


def test_ctrl_c_in_wait_leaves_the_job_running(ctl, default_daemon):
    ctl(*tiny("submit", ".", hold="step"))
    wait = ctl.start("wait", "1").wait_for("holding")
    wait.signal_group(signal.SIGINT)
    assert "job 1 carries on" in wait.finish(-signal.SIGINT).stderr
    assert ctl("status", "1", "--json").json()["state"] == "running"


def test_a_daemon_that_dies_mid_job_is_reported(ctl, default_daemon):
    train = ctl.start(*tiny("train", ".", "-o", "out", hold="step")).wait_for("holding")
    default_daemon.stop(signal.SIGKILL)
    assert "the daemon closed the connection" in train.finish(1).stderr


def test_daemon_flags_are_refused_when_a_running_daemon_would_take_the_job(ctl, default_daemon):
    result = ctl(*tiny("train", ".", "-o", "out", "--memory-limit", "1G"), code=2)
    assert "--memory-limit" in result.stderr and "--private" in result.stderr
    assert ctl("list", "--json").json() == {"jobs": []}


def test_tcp_takes_the_token_from_a_file_or_the_environment(ctl, daemon, folder, monkeypatch):
    host = ["--host", f"127.0.0.1:{daemon.port}"]
    assert "needs a token" in ctl(*host, "list", code=1).stderr
    monkeypatch.setenv("GTRAIN_TOKEN", "wrong")
    assert "token is wrong" in ctl(*host, "list", code=1).stderr
    (folder / "saved").write_bytes(f"{daemon.token}\r\n".encode("utf-8-sig"))
    ctl(*host, "--token-file", "saved", "list")
    monkeypatch.setenv("GTRAIN_TOKEN", daemon.token)
    ctl(*host, *tiny("train", ".", "-o", "out", steps=4))
    assert (folder / "out/sum.txt").read_text() == "10\n"


def test_loopback_tcp_finds_the_users_own_token(ctl, default_daemon):
    assert "cpu:0" in ctl("--host", f"127.0.0.1:{default_daemon.port}", "devices").stdout


def test_names_and_paths_reach_the_terminal_as_text(ctl, default_daemon, folder):
    name = b"S\xc3\xa4ule \x1b[2J \xc2\x9b \xff"
    os.mkdir(os.fsencode(folder) + b"/" + name)
    results = [
        ctl(*tiny("train", name, "-o", name, "--name", name)),
        *(ctl(*words) for words in [["list"], ["status", "1"], ["logs", "1"], ["list", "--json"]]),
        ctl(name, code=2),
    ]
    for result in results:
        assert "Säule" in result.stdout + result.stderr
        assert not re.search("[\x1b\x9b]", result.stdout + result.stderr)
    assert "Säule \\x1b[2J \\u009b \\xff" in results[1].stdout


@pytest.mark.parametrize("columns", [100, 30])
def test_a_terminal_gets_one_bar_that_fits_and_is_erased(ctl, default_daemon, monkeypatch, columns):
    for variable, value in [("TERM", "xterm"), ("LC_ALL", "C.UTF-8")]:
        monkeypatch.setenv(variable, value)
    terminal = pty.openpty()
    fcntl.ioctl(terminal[1], termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    words = tiny("train", ".", "-o", "out", steps=99999, step_seconds=0.001)
    train = ctl.start(*words, terminal=terminal).wait_for(r"(?s)(\d/99999.*){3}")
    train.signal_group(signal.SIGINT)
    shown = train.finish(-signal.SIGINT).stderr
    bars = [
        re.sub(r"\x1b\[[\d;]*[mJ]", "", bar) for bar in re.findall(r"[^\r]*/99999[^\r]*", shown)
    ]
    assert all(len(bar) < columns and "─" in bar and "\n" not in bar for bar in bars)
    assert (columns < 80) != bool(re.search(r"loss \S+  \S+ steps/s  \S+ left", bars[-1]))
    assert shown.endswith("\r\x1b[Jgtrainctl: interrupted; the job is cancelled, " + CONTINUES)
