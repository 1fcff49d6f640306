import dataclasses
import math
from collections.abc import Sequence

from .errors import UsageError
from .records import Json

Vector = Sequence[float]


def cross(a: Vector, b: Vector) -> Vector:
    return [a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)]


def unit(vector: Vector) -> Vector:
    length = math.hypot(*vector)
    if not length > 0:
        raise UsageError("a camera cannot look at its own position, or along its up direction")
    return [value / length for value in vector]


@dataclasses.dataclass(frozen=True)
class Camera:
    """A pinhole in the scene's coordinates: x right, y down, z forward, as in COLMAP."""

    width: int
    height: int
    position: Vector
    rotation: Sequence[Vector]  # 3x3, camera from world
    fx: float
    fy: float | None = None  # fx by default
    cx: float | None = None  # The middle by default; the first pixel's centre is (0.5, 0.5).
    cy: float | None = None
    name: str | None = None  # Of its photograph, if it has one
    held_out: bool = False

    @staticmethod
    def look_at(
        position: Vector,
        target: Vector,
        up: Vector = (0, -1, 0),
        *,
        width: int = 800,
        height: int = 600,
        fov_x_degrees: float = 60,
    ) -> "Camera":
        forward = unit([to - at for at, to in zip(position, target, strict=True)])
        right = unit(cross(forward, up))
        fx = width / 2 / math.tan(math.radians(fov_x_degrees) / 2)
        return Camera(width, height, position, [right, cross(forward, right), forward], fx)

    def resized(self, width: int, height: int) -> "Camera":
        """The same view, in another number of pixels."""
        x, y = width / self.width, height / self.height
        return dataclasses.replace(
            self,
            width=width,
            height=height,
            fx=self.fx * x,
            fy=(self.fy or self.fx) * y,
            cx=None if self.cx is None else self.cx * x,
            cy=None if self.cy is None else self.cy * y,
        )


def camera_to_json(camera: Camera) -> Json:
    numbers = {key: getattr(camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy")}
    return {
        **{key: float(value) for key, value in numbers.items() if value is not None},
        "position": [float(value) for value in camera.position],
        "rotation": [float(value) for row in camera.rotation for value in row],
    }


def camera_from_json(json: Json) -> Camera:
    known = {field.name for field in dataclasses.fields(Camera)}
    values = {key: value for key, value in json.items() if key in known}
    values["rotation"] = [json["rotation"][row : row + 3] for row in (0, 3, 6)]
    return Camera(**values)
