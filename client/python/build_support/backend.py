"""Builds the package for pip. It needs no download, since GPU nodes often reach no index."""

import base64
import hashlib
import io
import re
import tarfile
import zipfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
SOURCES = [*sorted(TOP.glob("gtrain/*.py")), TOP / "gtrain/py.typed"]
(VERSION,) = re.findall(r'__version__ = "(.*)"', (TOP / "gtrain/__init__.py").read_text("utf-8"))
STEM = f"gtrain-{VERSION}"
WHEEL = b"Wheel-Version: 1.0\nGenerator: gtrain\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
METADATA = f"""\
Metadata-Version: 2.2
Name: gtrain
Version: {VERSION}
Summary: Train 3D Gaussian splats, and other jobs, on the gtrain daemon
License: Apache-2.0
Requires-Python: >=3.10
Provides-Extra: numpy
Requires-Dist: numpy; extra == "numpy"
""".encode()


def write_wheel(folder: str, content: dict[str, bytes]) -> str:
    name, info, record = f"{STEM}-py3-none-any.whl", f"{STEM}.dist-info", ""
    with zipfile.ZipFile(Path(folder, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, data in {**content, f"{info}/METADATA": METADATA, f"{info}/WHEEL": WHEEL}.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            record += f"{path},sha256={digest},{len(data)}\n"
            wheel.writestr(path, data)
        wheel.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
    return name


def build_wheel(wheel_directory: str, *_: object, **__: object) -> str:
    return write_wheel(wheel_directory, {f"gtrain/{s.name}": s.read_bytes() for s in SOURCES})


def build_editable(wheel_directory: str, *_: object, **__: object) -> str:
    return write_wheel(wheel_directory, {"gtrain.pth": bytes(TOP) + b"\n"})


def build_sdist(sdist_directory: str, *_: object, **__: object) -> str:
    with tarfile.open(Path(sdist_directory, f"{STEM}.tar.gz"), "w:gz") as archive:
        for path in [*SOURCES, Path(__file__).resolve(), TOP / "pyproject.toml"]:
            archive.add(path, f"{STEM}/{path.relative_to(TOP)}")
        description = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        description.size = len(METADATA)
        archive.addfile(description, io.BytesIO(METADATA))
    return f"{STEM}.tar.gz"
