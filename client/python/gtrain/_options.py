"""A job's options travel as the text of their flags, and the daemon judges them."""

import datetime
import os
from collections.abc import Iterable, Mapping
from typing import Any


def option_text(value: Any) -> str:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars, and PyTorch's.
        value = value.tolist()
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = sorted(value) if isinstance(value, set | frozenset) else value
        return ",".join(option_text(item) for item in items)
    return str(value)


def option_texts(options: Mapping[str, object]) -> dict[str, str]:
    """None stands for the default."""
    return {
        name.replace("-", "_"): option_text(value)
        for name, value in options.items()
        if value is not None
    }
