"""Finds gtraind and gtrainctl, which are installed apart from this package."""

import os
import shutil
import sys

from .errors import NotFoundError

IN_BUILD = {"gtraind": "daemon", "gtrainctl": "client/ctl"}


def find_program(name: str) -> str:
    build = os.environ.get("GTRAIN_BUILD")
    folders = [os.path.join(build, IN_BUILD[name])] if build else []
    folders += [*os.get_exec_path(), os.path.dirname(sys.executable)]
    program = shutil.which(name, path=os.pathsep.join(folders))
    if not program:
        raise NotFoundError(
            f"cannot find {name}: put it on PATH, or set GTRAIN_BUILD to gtrain's build folder"
        )
    return os.path.abspath(program)
