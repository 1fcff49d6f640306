"""Arrays are NumPy's where it is installed, and else memoryviews of the same shape."""

import array
import importlib
import math
from typing import Any, Literal

Array = Any


def find_numpy() -> Any:
    try:
        return importlib.import_module("numpy")
    except ImportError:
        return None


def shaped(data: Any, code: Literal["B", "f"], shape: tuple[int, ...]) -> Array:
    if numpy := find_numpy():
        return numpy.frombuffer(data, code).reshape(shape)
    view = memoryview(data).cast("B")
    return view.cast(code, shape) if all(shape) else view.cast(code)


def take_columns(
    table: "array.array[float]", width: int, columns: list[int], shape: tuple[int, ...]
) -> Array:
    """Copies those columns of a table of floats; `shape` is what becomes of one row."""
    rows = len(table) // width
    if find_numpy():
        return shaped(table, "f", (rows, width)).take(columns, 1).reshape(rows, *shape)
    taken = array.array("f", bytes(4 * rows * math.prod(shape)))
    for place, column in enumerate(columns):
        taken[place :: len(columns)] = table[column::width]
    return shaped(taken, "f", (rows, *shape))
