"""What the daemon makes of plugins' files, and how their options reach gtrainctl."""

import json
import os
import re
import shutil
import subprocess

import pytest
from plugin_jobs import train
from small_plugin import ROOT, compile_plugin

from support.rpc import RpcError


def refusal(start_with, *paths):
    daemon = start_with(*(f"--plugin={path}" for path in paths), ready=False)
    assert daemon.wait() == 1
    assert daemon.log.startswith(f"gtraind: cannot load the plugin {paths[-1]}: ")
    return daemon.log


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"TOP": ".abi = 2"}, "built for plugin ABI 2, and this gtraind has ABI 1"),
        ({"TOP": ".revision = 99"}, "needs revision 99"),
        ({"SYMBOL": "other"}, "does not export the symbol 'gtrain_plugin'"),
        ({"CALL": "nowhere()"}, "undefined symbol: nowhere"),
        ({"HOOKS": ".size = 0"}, "gtrain_operator gives its 'size' as 0"),
        ({"HOOKS": ".options_size = 4"}, "--weight: its field lies beyond"),
        ({"HOOKS": '.metrics = {"loss"}'}, "the metric name 'loss' is taken"),
        ({"HOOKS": '.metrics = {"a", "b", "c", "d", "e", "f"}'}, "room for only 5 more"),
        ({"FIELD": "small"}, "--weight: its field must be of the type double"),
        ({"ROW": '.name = "steps"'}, "'splat' has an option --steps already"),
        ({"ROW": '.name = "My_Weight"'}, "'My_Weight' cannot name an option"),
        ({"ROW": '.preset = "2"'}, "a default: --weight must be a number from 0 to 1"),
        ({"TOP": ".kinds = (const struct gtrain_kind *[]){&kind, 0}"}, "'empty' has no 'open'"),
    ],
)
def test_a_faulty_plugin_is_named_with_its_fault_at_the_start(start_with, folder, change, cause):
    assert cause in refusal(start_with, compile_plugin(folder, **change))
    assert not (folder / "state").exists()


def test_a_file_that_is_no_plugin_is_named(start_with, folder, plugin):
    (folder / "text.so").write_text("not a library\n" * 9)
    os.mkfifo(folder / "pipe.so")
    assert "No such file" in refusal(start_with, folder / "absent.so")
    assert "invalid ELF header" in refusal(start_with, folder / "text.so")
    assert "not a file" in refusal(start_with, folder / "pipe.so")
    assert "another of its name" in refusal(start_with, plugin("probe"), plugin("probe-2"))


def test_flags_and_the_config_file_add_up(start_with, folder, plugin):
    shutil.copy(plugin("needles"), folder / "my needles.so")
    compile_plugin(folder)
    (folder / "conf").write_text(f"plugin = my needles.so\nplugin = {plugin('probe')}\n")
    daemon = start_with("probe", "--plugin=mine.so", "--config=conf", cwd=folder)
    kinds = {kind["name"]: kind for kind in daemon.connect().call("kinds")["kinds"]}
    assert [part["name"] for part in kinds["splat"]["operators"]] == ["probe", "mine", "needles"]
    assert (kinds["tally"]["plugin"], kinds["tally"]["metrics"]) == ("probe", ["total"])
    ratio = kinds["splat"]["options"][-1]
    assert (ratio["name"], ratio["type"], ratio["default"]) == ("needle-ratio", "number", "4")
    assert f"plugin needles 1.0, from {folder}/my needles.so" in daemon.log


def test_a_client_cannot_make_a_daemon_load_one(start_with, ctl, plugin, scene):
    daemon = start_with(state_dir=None)
    with pytest.raises(RpcError, match="unknown option --plugin"):
        daemon.connect().submit(scene, plugin=str(plugin("probe")))
    words = ["train", scene, "-o", "out", "--plugin", plugin("probe"), "--count"]
    assert "cannot change the daemon that is running" in ctl(*words, code=2).stderr


def test_help_shows_the_options_of_the_daemon_that_would_train(start_with, ctl, plugin):
    assert "needle" not in ctl("train", "--help").stdout
    local = ctl(
        "train", "--help", "--plugin", plugin("needles"), "--plugin", plugin("probe")
    ).stdout
    assert "A penalty on needle-shaped Gaussians (needles):" in local
    assert re.search(r"--needle-ratio X +How many times[^-]*\(default: 4\)", local)
    assert re.search(r"--kind tally +Adds up the ranks", local) and "\033" not in local

    start_with("probe", state_dir=None)
    assert "--fail-in none|prepare|" in ctl("submit", "--help").stdout
    kind = ctl("help", "submit", "--kind", "tally").stdout
    assert "--start PATH" in kind and "--double-buffer" in kind and "--holdout" not in kind
    assert "--set size=N" in kind


def test_options_are_typed_on_the_command_line(start_with, ctl, folder, scene):
    socket = ["--socket", start_with("probe", "needles").socket]
    words = ["--count", "submit", "--needle-penalty", "0.5", scene, "--steps=1", "--json", *socket]
    options = ctl(*words, "--set", "needle_ratio=2").json()["options"]
    assert (options["count"], options["needle_penalty"], options["needle_ratio"]) == (True, 0.5, 2)
    for wrong, cause in [
        (["--needle-ration", "2"], "did you mean --needle-ratio?"),
        (["--needle-ratio", "0"], "--needle-ratio must be a number from 1 to 1000"),
        (["--flood"], "unknown option --flood"),
        (["--kind", "taly", "--flood"], "did you mean 'tally'?"),
    ]:
        assert cause in ctl("submit", scene, *wrong, *socket, code=2).stderr

    (folder / "first.txt").write_text("100")
    words = ["--exposure", "long", "--start", "first.txt", "--steps", "3", "--kind", "tally"]
    job = ctl("submit", "first.txt", *words, "--upload", "--json", *socket).json()
    assert job["options"]["exposure"] == "long" and "uploads" in job["options"]["start"]
    ctl("wait", str(job["id"]), *socket)
    ctl("fetch", str(job["id"]), "-o", "out", *socket)
    assert (folder / "out/total.txt").read_text() == "103"


def test_a_private_daemon_loads_the_plugins_of_the_users_config(ctl, home, folder, plugin):
    config = home / ".config/gtrain/gtraind.conf"
    config.parent.mkdir(parents=True)
    config.write_text(
        f"plugin = {plugin('probe')}\ndevices = cpu:0,cpu:1\nlisten = off\nhttp = off\n"
    )
    words = ["train", "home", "-o", "out", "--kind", "tally", "--steps", "4", "--device-count", "2"]
    assert "total: 12" in ctl(*words).stdout
    assert json.loads((folder / "out/report.json").read_text())["total"] == 12
    assert "unknown job kind 'tally'" in ctl(*words, "--config", "/dev/null", code=2).stderr
    config.write_text("plugin = gone.so\n")
    assert "gtrain/gone.so: No such file" in ctl(*words, code=3).stderr


def test_a_job_needs_only_the_plugins_that_it_uses(start_with, scene):
    daemon = start_with("needles", "probe")
    rpc = daemon.connect()
    plain, tally = train(rpc, "splat", scene, steps=2), train(rpc, "tally", steps=1)
    assert plain["options"]["needle_ratio"] is None
    with pytest.raises(RpcError, match="keeps its 'needle_penalty'"):
        rpc.call("resume", id=plain["id"], options={"steps": 3, "needle_penalty": 1})
    daemon.stop()
    rpc = start_with().connect()
    rpc.call("resume", id=plain["id"], options={"steps": 3})
    assert rpc.call("wait", id=plain["id"])["step"] == 3
    assert rpc.fetch(tally["id"], "total.txt") == b"1"
    assert rpc.call("cameras", id=plain["id"])


def test_the_manuals_operator_builds_and_changes_the_model(start_with, folder, scene):
    source = re.search(r"(?s)```c\n(.*?)```", (ROOT / "docs/plugins.md").read_text())[1]
    command = ["cc", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{ROOT}/include", "-xc", "-"]
    subprocess.run([*command, "-o", folder / "red.so"], input=source.encode(), check=True)
    rpc = start_with(f"--plugin={folder}/red.so").connect()
    jobs = [train(rpc, "splat", scene, steps=3, red_weight=weight) for weight in (0, 0, 10)]
    plain, again, red = (rpc.fetch(job["id"], "model.ply") for job in jobs)
    assert plain == again != red


@pytest.mark.quality
def test_the_examples_build_against_the_installed_header_alone(build, folder, plugin, start_with):
    plugin("perceptron")
    install = ["meson", "install", "-C", build, "--no-rebuild", "--quiet", "--tags", "plugins"]
    subprocess.run([*install, "--destdir", folder / "root"], check=True)
    (pc,) = (folder / "root").rglob("gtrain-plugin.pc")
    (makefile,) = (folder / "root").rglob("Makefile")
    pc.write_text(pc.read_text().replace("prefix=/", f"prefix={folder}/root/", 1))
    environment = os.environ | {"PKG_CONFIG_PATH": str(pc.parent)}
    make = ["make", "-C", makefile.parent, "CFLAGS=-O1 -Wall -Wextra -Werror"]
    subprocess.run(make, env=environment, check=True, capture_output=True)

    daemon = start_with(*(f"--plugin={path}" for path in makefile.parent.glob("*.so")))
    assert "plugin needles" in daemon.log and "plugin perceptron" in daemon.log
    assert (b".nv_fatbin" in (makefile.parent / "needles.so").read_bytes()) == bool(
        shutil.which("nvcc")
    )
