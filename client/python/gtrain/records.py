"""What the daemon describes. docs/protocol.md gives each field's meaning."""

import dataclasses
import os
from typing import Any, Literal, TypeVar

Json = dict[str, Any]
StrPath = str | os.PathLike[str]
Record = TypeVar("Record", "Status", "LogLine", "Device")


@dataclasses.dataclass(frozen=True)
class Status:
    """A job at one moment."""

    id: int
    kind: str
    name: str
    state: Literal["queued", "running", "paused", "done", "failed", "cancelled"]
    step: int
    steps: int
    metrics: dict[str, float | None]
    error: str | None
    stage: str | None
    waiting_for: str | None
    activity: str | None
    activity_fraction: float | None
    devices: list[str]
    checkpoint_step: int | None
    steps_per_second: float
    elapsed_seconds: float
    remaining_seconds: float | None
    submitted_at: float
    ended_at: float | None
    summary: dict[str, float | None] | None
    tag: str | None
    priority: int
    uid: int
    input: str
    options: Json = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class LogLine:
    time: float
    level: Literal["info", "warning", "error"]
    text: str


@dataclasses.dataclass(frozen=True)
class Device:
    name: str
    model: str
    threads: int
    used_bytes: int
    cached_bytes: int
    peak_bytes: int
    limit_bytes: int
    busy: bool
    job: int | None
    error: str | None


def from_json(record: type[Record], json: Json) -> Record:
    """A newer daemon's extra fields are left out."""
    values: Json = {field.name: json.get(field.name) for field in dataclasses.fields(record)}
    return record(**values)
