"""Writes the man pages and shell completions, from the tables that drive the two programs.

Usage: manuals.py VERSION DESCRIBE_CLIENT DESCRIBE_DAEMON FOLDER
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

Entry = dict[str, Any]  # A command or a flag, as description.h has it.
PATH_VALUES = ("DIR", "FILE", "PATH")


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def spellings(flag: Entry) -> list[str]:
    return ([f"-{flag['letter']}"] if flag.get("letter") else []) + [f"--{flag['name']}"]


def roff_flag(flag: Entry, note: str = "") -> str:
    default = f" The default is {flag['default']}." if flag["default"] else ""
    label = f"\\fB{roff(', '.join(spellings(flag)))}\\fR \\fI{roff(flag['value'])}\\fR"
    return f".TP\n{label}\n{roff(flag['help'] + '.' + default + note)}"


def man_page(program: str, version: str, sections: dict[str, list[str]]) -> str:
    other = "gtraind" if program == "gtrainctl" else "gtrainctl"
    sections["SEE ALSO"] = [f".BR {other} (1),", "and the pages in share/doc/gtrain."]
    lines = [f'.TH {program.upper()} 1 "" "gtrain {version}"', ".nh", ".ad l"]
    for heading, body in sections.items():
        lines += [f".SH {heading}", *body]
    return "\n".join(lines) + "\n"


def client_page(commands: list[Entry], version: str) -> str:
    flags = {flag["name"]: flag for command in commands for flag in command["flags"]}

    def users(flag: Entry) -> str:
        names = [command["name"] for command in commands if flag in command["flags"]]
        return "" if len(names) == len(commands) else f" For {', '.join(names)}."

    sections = {
        "NAME": ["gtrainctl \\- train 3D Gaussian Splatting models from photographs"],
        "SYNOPSIS": ["\\fBgtrainctl\\fR \\fICOMMAND\\fR [\\fIoptions\\fR]"],
        "COMMANDS": [
            f".TP\n\\fB{roff(c['synopsis'])}\\fR\n{roff(c['summary'] + '. ' + c['details'])}"
            for c in commands
        ],
        "OPTIONS": [roff_flag(f, users(f)) for f in flags.values() if "training" not in f],
        "TRAINING OPTIONS": [roff_flag(f) for f in flags.values() if "training" in f],
        "EXIT STATUS": ["0 done, 1 the job or request failed, 2 usage, 3 no daemon reached."],
        "EXAMPLES": [".nf", *(roff(f"gtrainctl {e}") for c in commands for e in c["examples"])],
    }
    sections["EXAMPLES"].append(".fi")
    return man_page("gtrainctl", version, sections)


def daemon_page(flags: list[Entry], version: str) -> str:
    keys = ", ".join(flag["name"] for flag in flags if flag["in_file"])
    reloaded = ", ".join(flag["name"] for flag in flags if flag["reloads"])
    sections = {
        "NAME": ["gtraind \\- queue and train 3D Gaussian Splatting jobs"],
        "SYNOPSIS": ["\\fBgtraind\\fR [\\fIflags\\fR]"],
        "DESCRIPTION": [
            "Trains the jobs that gtrainctl submits. It stays in the foreground and logs to",
            "stderr. Jobs and their checkpoints outlast a restart or a crash.",
        ],
        "FLAGS": [roff_flag(flag) for flag in flags],
        "CONFIG FILE": [roff(f"Each line is KEY = VALUE. Flags win over it. The keys: {keys}.")],
        "SIGNALS": [
            ".TP\n.B SIGINT, SIGTERM\nClose the sockets, save checkpoints and exit.",
            f".TP\n.B SIGHUP\n{roff(f'Read the config file again, and apply {reloaded}.')}",
        ],
        "EXIT STATUS": ["0 stopped, 1 could not start, 2 a bad flag or config file."],
    }
    return man_page("gtraind", version, sections)


def choices(flag: Entry) -> list[str]:
    """The words in a value such as black|white|R,G,B."""
    return [word for word in flag["value"].split("|") if word.islower()]


def bash_flags(flags: list[Entry]) -> str:
    """Fills COMPREPLY with a value or a flag; the shell offers files if that stays empty."""
    lines = ["case $previous in"]
    for flag in flags:
        if flag["value"] and flag["value"] not in PATH_VALUES:
            words = shlex.quote(" ".join(choices(flag)))
            lines.append(f"{'|'.join(spellings(flag))}) words={words}; compopt +o default ;;")
    names = " ".join(f"--{flag['name']}" for flag in flags)
    return "\n".join([*lines, f"*) [[ $current == -* ]] && words='{names}' ;;", "esac"])


def bash_function(program: str, body: str) -> str:
    return f"""_{program}() {{
local current=$2 previous=$3 words=
[[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
{body}
mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}}
complete -o default -F _{program} {program}
"""


def client_bash(commands: list[Entry]) -> str:
    names = [command["name"] for command in commands]
    cases = "\n".join(f"{c['name']})\n{bash_flags(c['flags'])} ;;" for c in commands)
    body = f"""local word command=
for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
case $word in {"|".join(names)}) command=$word; break ;; esac
done
case $command in
{cases}
*) words='{" ".join(names)}' ;;
esac"""
    return bash_function("gtrainctl", body)


def zsh_flags(flags: list[Entry]) -> str:
    specs = []
    for flag in flags:
        text = flag["help"].replace("[", "\\[").replace("]", "\\]")
        action = "_files" if flag["value"] in PATH_VALUES else f"({' '.join(choices(flag))})"
        for spelling in spellings(flag):
            joint = "=" if flag["value"] and spelling.startswith("--") else ""
            value = f":value:{action}" if flag["value"] else ""
            specs.append(shlex.quote(f"{spelling}{joint}[{text}]{value}"))
    return " \\\n  ".join(["_arguments -S", *specs])


def client_zsh(commands: list[Entry]) -> str:
    names = "|".join(command["name"] for command in commands)
    cases = "\n".join(f"{c['name']}) {zsh_flags(c['flags'])} '*:file:_files' ;;" for c in commands)
    summaries = " ".join(shlex.quote(f"{c['name']}:{c['summary']}") for c in commands)
    return f"""#compdef gtrainctl
case ${{${{words[2,CURRENT-1]}}[(r)({names})]}} in
{cases}
*) local -a names=({summaries})
  _describe command names ;;
esac
"""


def main(version: str, describe_client: str, describe_daemon: str, folder: str) -> None:
    commands, flags = (
        json.loads(subprocess.check_output([Path(program).resolve()]))
        for program in (describe_client, describe_daemon)
    )
    files = {
        "gtrainctl.1": client_page(commands, version),
        "gtraind.1": daemon_page(flags, version),
        "gtrainctl": client_bash(commands),
        "gtraind": bash_function("gtraind", bash_flags(flags)),
        "_gtrainctl": client_zsh(commands),
        "_gtraind": f"#compdef gtraind\n{zsh_flags(flags)}\n",
    }
    for name, text in files.items():
        (Path(folder) / name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
