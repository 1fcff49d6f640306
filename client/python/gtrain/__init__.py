"""Train 3D Gaussian splats, and other jobs, on the gtrain daemon."""

from .camera import Camera
from .client import Client, connect, connect_or_start, start
from .errors import (
    ConnectionLostError,
    DeniedError,
    DeviceError,
    Error,
    InputError,
    JobCancelledError,
    JobError,
    JobFailedError,
    JobPausedError,
    NoDaemonError,
    NotFoundError,
    OutOfMemoryError,
    UsageError,
    WaitTimeoutError,
)
from .job import Job
from .model import Model, load_model
from .records import Device, LogLine, Status
from .result import Result
from .training import train

__version__ = "0.1.0"

__all__ = [
    "Camera",
    "Client",
    "ConnectionLostError",
    "DeniedError",
    "Device",
    "DeviceError",
    "Error",
    "InputError",
    "Job",
    "JobCancelledError",
    "JobError",
    "JobFailedError",
    "JobPausedError",
    "LogLine",
    "Model",
    "NoDaemonError",
    "NotFoundError",
    "OutOfMemoryError",
    "Result",
    "Status",
    "UsageError",
    "WaitTimeoutError",
    "connect",
    "connect_or_start",
    "load_model",
    "start",
    "train",
]
