import contextlib
import logging
import operator
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

from ._arrays import Array, shaped
from ._fetch import fetch
from ._session import Session
from .camera import Camera, camera_from_json, camera_to_json
from .errors import BY_STATE, NotFoundError, WaitTimeoutError
from .records import LogLine, Status, StrPath, from_json
from .result import Result, read_report

if TYPE_CHECKING:
    from .client import Client

LOGGER = logging.getLogger("gtrain")
RESUMED_LINE = "back in line"  # In a job's log.
RAW_PIXELS = 0  # As a picture's `quality`.


class Job:
    """A handle on one of a daemon's jobs. Get one from a Client."""

    def __init__(self, client: "Client", session: Session, job_id: int) -> None:
        self.client = client  # Which lives as long as its jobs.
        self.id = job_id
        self._session = session
        self._is_attached = False
        self._was_cancelled_here = False
        self._logged: set[LogLine] = set()

    def __repr__(self) -> str:
        return f"<gtrain.Job {self.id}>"

    def _ask(self, method: str, **params: object) -> Status:
        return from_json(Status, self._session.call(method, id=self.id, **params))

    def status(self) -> Status:
        return self._ask("status")

    def logs(self) -> list[LogLine]:
        return [from_json(LogLine, x) for x in self._session.call("logs", id=self.id)["lines"]]

    def metrics(self) -> dict[str, list[float | None]]:
        """The whole run, as lists of one length: step, seconds, steps_per_second and the kind's."""
        history = self._session.call("metrics", id=self.id)
        return {**history.pop("metrics", {}), **history}

    def _log(self, line: LogLine) -> None:
        """Each wait hears the log from its start. An error is left to the exception."""
        if line not in self._logged:
            self._logged.add(line)
            level = logging.WARNING if line.level == "warning" else logging.INFO
            LOGGER.log(level, "job %d: %s", self.id, line.text)

    def _skip_earlier_runs(self) -> None:
        """A job that goes on has the log of its earlier runs, which was heard then."""
        lines = self.logs()
        while lines and lines[-1].text != RESUMED_LINE:
            lines.pop()
        self._logged.update(lines)

    def _follow(self, timeout: float | None) -> Generator[Status, None, None]:
        params = {"id": self.id, "follow": True, "attached": self._is_attached}
        try:
            for name, body in self._session.wait(params, timeout):
                if name == "log":
                    self._log(from_json(LogLine, body))
                elif name in ("progress", "result"):
                    yield from_json(Status, body)
        except WaitTimeoutError:
            status = self.status()
            if status.state in ("queued", "running", "paused"):
                raise WaitTimeoutError(
                    f"job {self.id} is still {status.state} after {timeout:g} s"
                ) from None
            yield status

    def progress(self, timeout: float | None = None) -> Generator[Status, None, None]:
        """Yields the status about ten times a second, and last the one that the job ends with.

        Then it raises as `wait` does, unless this handle cancelled the job. Leaving the loop early
        does not stop the job.
        """
        with contextlib.closing(self._follow(timeout)) as statuses:
            for status in statuses:
                yield status
        if status.state != "done" and not (
            status.state == "cancelled" and self._was_cancelled_here
        ):
            raise BY_STATE[status.state](status)

    def wait(self, timeout: float | None = None) -> Status:
        """Returns once the job is done, and raises a JobError if it ends in any other way."""
        for status in self._follow(timeout):
            last = status
        if last.state != "done":
            raise BY_STATE[last.state](last)
        return last

    def cancel(self) -> Status:
        """Returns once it has ended. A job that finishes first stays done."""
        self._was_cancelled_here = True
        self._session.want(self.id, False)
        return self._ask("cancel")

    def pause(self) -> Status:
        """Returns once it has saved a checkpoint and freed its devices."""
        return self._ask("pause")

    def _come_back(self, method: str, options: dict[str, object]) -> Status:
        texts = self._session.deliver_options(self.status().kind, options)
        status = self._ask(method, options=texts)
        self._was_cancelled_here = False
        self._session.want(self.id, True)
        return status

    def resume(self, **options: object) -> Status:
        """Goes on from its checkpoint. A job that is done needs more `steps`."""
        return self._come_back("resume", options)

    def retry(self, **options: object) -> Status:
        """Queues it again, from the start if these options need that."""
        return self._come_back("retry", options)

    def remove(self) -> None:
        """The daemon forgets the job and removes its files."""
        self._session.call("rm", id=self.id)
        self._session.want(self.id, False)

    def fetch(self, output: StrPath) -> Result:
        """Copies its results into a folder: those of a checkpoint, unless it is done."""
        folder = Path(output).expanduser().absolute()
        with self._session.borrow() as connection:
            files = fetch(connection, self.id, folder)
        return Result(folder, files, read_report(folder))

    def cameras(self, orbit: int | None = None) -> list[Camera]:
        """The scene's views, or else that many on a circle around it."""
        views = self._session.call("cameras", id=self.id, orbit=orbit)["views"]
        return [camera_from_json(view) for view in views]

    def _find_view(self, view: int | str) -> tuple[int, Camera]:
        cameras = self.cameras()
        names = [camera.name for camera in cameras]
        with contextlib.suppress(ValueError, IndexError):
            number = names.index(view) if isinstance(view, str) else operator.index(view)
            return number % len(cameras), cameras[number]
        raise NotFoundError(f"job {self.id} has no view {view!r} among its {len(cameras)}")

    def _picture(self, method: str, **params: object) -> Array:
        with self._session.borrow() as connection:
            reply, data = connection.call_for_bytes(
                method, id=self.id, quality=RAW_PIXELS, **params
            )
        return shaped(data, "B", (reply["height"], reply["width"], 3))

    def render(
        self, view: Camera | int | str = 0, *, scale: float = 1, depth: bool = False
    ) -> Array:
        """Draws the model as it is now, as [height, width, 3] bytes of RGB.

        `view` is a camera, or the index or name of one of `cameras()`. `scale` resizes each
        Gaussian, and `depth` shows distance as colour.
        """
        camera = view if isinstance(view, Camera) else self._find_view(view)[1]
        return self._picture(
            "frame", camera=camera_to_json(camera), scale=float(scale), depth=depth
        )

    def photo(self, view: int | str) -> Array:
        """A view's photograph as it is trained on, in the form that `render` gives."""
        return self._picture("photo", view=self._find_view(view)[0])

    def link(self) -> str | None:
        """The address of its page, for a browser; None if the daemon serves no HTTP."""
        url: str | None = self._session.call("view", id=self.id)["url"]
        return url
