"""The packages, the units in them, and the manuals that come with the programs."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.quality
TREE = Path(__file__).parents[2]


def run(*command, **popen):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **popen)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def packages(build, tmp_path_factory):
    """A folder with the .deb unpacked into deb/, and the tarball into "some where"/."""
    folder = tmp_path_factory.mktemp("packages")
    tarball, deb = run(TREE / "packaging/make-packages.sh", build, folder).stdout.split()
    run("dpkg-deb", "--raw-extract", deb, folder / "deb")
    (folder / "some where").mkdir()
    run("tar", "-xf", tarball, "-C", folder / "some where", "--strip-components=1")
    return folder


@pytest.fixture(scope="module")
def prefix(packages):
    return next(packages.glob("deb/**/bin/gtraind")).parents[1]


def test_the_demo_runs_from_either_package(packages, prefix, folder):
    small = ["--steps", "5", "--scene-size", "32x24", "--scene-views", "4"]
    for number, place in enumerate([prefix, packages / "some where"]):
        run(place / "bin/gtrainctl", "demo", "-o", str(number), *small, cwd=folder, env=bare())
        assert (folder / f"{number}/model.ply").stat().st_size > 1000


def test_the_c_example_builds_and_trains_from_either_package(
    packages, prefix, start_daemon, folder
):
    (folder / "input").write_text("a scene")
    start_daemon("--data-roots", folder / "home", state_dir=None)
    for name, place in [("deb", prefix), ("tarball", packages / "some where")]:
        description = next(place.glob("lib*/**/gtrain-client.pc"))
        moved = [f"--define-variable=prefix={place}"] if name == "deb" else []
        env = {**os.environ, "PKG_CONFIG_PATH": str(description.parent)}
        asked = run("pkg-config", "--cflags", "--libs", *moved, "gtrain-client", env=env)
        flags = shlex.split(asked.stdout)
        flags += [f"-Wl,-rpath,{description.parents[1]}"] if name == "deb" else []
        example = place / "share/doc/gtrain/examples/train_scene.c"
        run("cc", "-Wall", "-Wextra", "-Werror", example, "-o", folder / "example", *flags)
        run(folder / "example", "input", name, "4", cwd=folder)
        assert (folder / name / "sum.txt").read_text() == "10\n"


def test_the_client_library_exports_its_header_and_no_more(prefix):
    header = prefix / "include/gtrain/client.h"
    run("cc", "-std=c11", "-pedantic-errors", "-fsyntax-only", "-xc", header)
    run("c++", "-pedantic-errors", "-fsyntax-only", "-xc++", header)
    library = next(prefix.glob("lib*/**/libgtrain-client.so.0"))
    exported = re.findall(r" [A-Z] (\w+)", run("nm", "-D", "--defined-only", library).stdout)
    assert sorted(exported) == sorted(re.findall(r"\b(gtrain_\w+)\(", header.read_text()))


def test_the_python_package_is_in_both(packages):
    for place in ["deb/usr/lib/python3/dist-packages", "some where/share/gtrain/python"]:
        script = "import gtrain; print(gtrain.train.__code__.co_filename)"
        assert place in run(sys.executable, "-S", "-c", script, cwd=packages / place).stdout


def bare():
    return {**os.environ, "PATH": "/nonexistent"}


def test_the_tarball_brings_its_own_libraries(packages):
    listing = run("ldd", packages / "some where/bin/gtraind").stdout
    outside = re.findall(r"lib([\w+]+)\S* => /(?!.*some where)", listing)
    assert "libuv" in listing and set(outside) <= {"c", "m", "stdc++", "gcc_s", "resolv"}


def test_both_carry_the_licence_of_the_charts_in_the_daemon(packages, prefix):
    for place in [prefix, packages / "some where"]:
        if b"github.com/danvk/dygraphs" not in (place / "bin/gtraind").read_bytes():
            pytest.skip("built without libjs-dygraphs")
        notice = (place / "share/doc/gtrain/bundled/libjs-dygraphs").read_text()
        assert "Dan Vanderkam" in notice and "Permission is hereby granted" in notice


def test_the_deb_names_its_libraries_and_keeps_the_config(packages):
    assert re.search(r"^Depends: .*libuv1", (packages / "deb/DEBIAN/control").read_text(), re.M)
    assert (packages / "deb/DEBIAN/conffiles").read_text().endswith("etc/gtrain/gtraind.conf\n")


def test_the_units_are_sound_and_hardened(prefix, folder):
    for kind in ["system", "user"]:
        (folder / kind).mkdir()
        for unit in (prefix / "lib/systemd" / kind).iterdir():
            text = re.sub(r"=\S*/bin/gtraind", f"={prefix}/bin/gtraind", unit.read_text())
            (folder / kind / unit.name).write_text(text)
        verify = ["systemd-analyze", "verify", "--recursive-errors=no", "--man=no"]
        assert run(*verify, *(folder / kind).iterdir()).stderr == ""
    service = folder / "system/gtraind.service"
    run("systemd-analyze", "security", "--offline=true", "--threshold=30", service)
    (folder / "etc").mkdir()
    run("systemd-sysusers", "--root", folder, prefix / "lib/sysusers.d/gtrain.conf")
    assert (folder / "etc/passwd").read_text().startswith("gtrain:")


def test_the_config_file_shows_the_defaults(build):
    shown = re.findall(r"^#([a-z-]+) = (.*)", (TREE / "systemd/gtraind.conf").read_text(), re.M)
    manual = run(build / "daemon/gtraind", "--help").stdout
    assert len(shown) > 8
    for key, value in shown:
        default = re.search(rf"--{key}\b.*\n.*?(\(default (.*)\))?$", manual, re.M)[2]
        assert value == (default or "false"), key


def test_the_man_pages_cover_the_help(prefix):
    for program, command in [("gtrainctl", ["train"]), ("gtraind", [])]:
        page = run("man", "--warnings", "-l", prefix / f"share/man/man1/{program}.1.gz")
        flags = re.findall(r"--[a-z-]+", run(prefix / "bin" / program, *command, "--help").stdout)
        assert page.stderr == "" and [flag for flag in flags if flag not in page.stdout] == []


@pytest.mark.parametrize(
    "line, offered",
    [
        ("gtrainctl --json tr", ["train"]),
        ("gtrainctl train garden --pres", ["--preset"]),
        ("gtrainctl train garden --strategy c", ["classic"]),
        ("gtrainctl list --pres", []),
        ("gtraind --state", ["--state-dir"]),
    ],
)
def test_bash_completes(prefix, line, offered):
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                "_$1" "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions" / line.split()[0]
    assert run("bash", "-c", script, completion, *line.split()).stdout.split() == offered


def test_zsh_offers_a_commands_own_flags(prefix):
    script = """_arguments() { print -l -- "$@" }; words=(gtrainctl --json $1 -); CURRENT=4
                source "$0" """
    completion = next(prefix.glob("share/zsh/*/_gtrainctl"))
    assert "--preset=[" in run("zsh", "-fc", script, completion, "train").stdout
    assert "--csv[" in run("zsh", "-fc", script, completion, "list").stdout
