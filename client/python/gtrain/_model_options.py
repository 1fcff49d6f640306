"""What the report.json beside a model says of how to draw it, by the rules of `gtrainctl view`."""

from pathlib import Path

from .errors import InputError
from .job import LOGGER
from .records import Json
from .result import read_report

IDENTITY = [1, 0, 0, 0, 1, 0, 0, 0, 1]


def report_beside(model: Path) -> Json:
    """A report speaks only of the files that were written with it."""
    if model.stem != "model":
        return {}
    report, path = read_report(model.parent), model.with_name("report.json")
    if not report and path.exists():
        LOGGER.warning(
            "%s is not JSON in UTF-8, so the model's background and placement are unknown", path
        )
    return report


def read_numbers(report: Json, key: str, default: list[int]) -> list[int] | list[float]:
    numbers = default if report.get(key) is None else report[key]
    if not (
        isinstance(numbers, list)
        and len(numbers) == len(default)
        and all(type(number) in (int, float) for number in numbers)
    ):
        raise InputError(f"in the model's report.json, '{key}' must be {len(default)} numbers")
    return numbers


def model_options(model: Path, has_scene: bool) -> dict[str, object]:
    """For a job of the kind "model". Its input is the scene if there is one, and else the model."""
    report = report_beside(model)
    trained = report["options"] if isinstance(report.get("options"), dict) else {}
    options = {name: trained.get(name) for name in ("background", "antialias")}
    if has_scene:
        rotation = [f"{number:.9g}" for number in read_numbers(report, "rotation", IDENTITY)]
        offset = read_numbers(report, "offset", [0, 0, 0])
        options |= {"model": model, "placement": [*rotation, *offset]}
    return options
