import dataclasses
import json
from pathlib import Path

from .model import Model, load_model
from .records import Json


@dataclasses.dataclass(frozen=True)
class Result:
    """A job's files, on this machine. `report` is the content of report.json."""

    folder: Path
    files: list[Path]
    report: Json

    def load_model(self) -> Model:
        return load_model(self.folder)


def read_report(folder: Path) -> Json:
    """Empty if there is no readable one."""
    try:
        report = json.loads((folder / "report.json").read_text("utf-8-sig", "surrogateescape"))
    except (OSError, ValueError):
        return {}
    return report if isinstance(report, dict) else {}
