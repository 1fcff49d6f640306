"""The least time that each stage of a CPU run could take on this machine.

A stage's floor is the longer of two times: its arithmetic at the measured rate of multiply-adds,
and the bytes that it must read and write once, at the measured bandwidth. Each table gives a cost
for each unit of the report's `work`. Operations are the arithmetic instructions of the AVX-512
kernels, for one lane. Sorting, shuffling, addressing and idle lanes count as free.
"""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

OPERATIONS: dict[str, dict[str, int]] = {
    "project": {"gaussians": 33, "visible": 258, "visible_coefficients": 6},
    "bin": {},
    "blend": {"drawn_pairs": 238, "fragments": 16},  # Culling a pair against 8 rows of cells.
    # For each channel: the errors, SSIM, and 7 blurred maps. The wide window has 8 taps more.
    "loss": {"pixels": 3 * 85, "wide_pixels": 3 * 120},
    "blend_backward": {
        "replayed_pairs": 9 * 15,  # A pair sums 9 vectors, and 2 more for the statistics.
        "weighed_pairs": 2 * 15,
        "replayed_fragments": 31,
        "weighed_fragments": 3,
    },
    "update": {  # Adam takes 14 for a field, and a lean step 1.
        "touched": 400 + 11 * 14,
        "weighed": 15,
        "touched_coefficients": 15 + 3 * 14,
        "lean_coefficients": -3 * 13,
    },
}

RECORD, BOX, PAIR, PIXEL, ADAM_FIELD = 48, 8, 16, 12, 2 * 8
BYTES: dict[str, dict[str, int]] = {
    "project": {"gaussians": 24, "visible": 20 + RECORD + BOX + 4, "visible_coefficients": 12},
    "bin": {"visible": BOX},
    "blend": {"visible": RECORD, "pairs": 4, "replayed_pairs": PAIR, "pixels": PIXEL},
    "loss": {"pixels": 3 + 2 * PIXEL},
    "blend_backward": {"visible": 2 * RECORD, "replayed_pairs": PAIR, "pixels": 2 * PIXEL},
    "update": {
        "visible": RECORD,
        "touched": 11 * ADAM_FIELD + 8,
        "weighed": 4 * 8,
        "touched_coefficients": 3 * ADAM_FIELD,
        "lean_coefficients": -3 * 8,
    },
}


@dataclass
class Rates:
    """For all cores, in a second."""

    operations: float
    bytes: float


@dataclass
class Floor:
    seconds: float
    bound: str


def measure_rates(machine_bench: Path, kernels: str, working_bytes: int) -> dict[str, Rates]:
    """The `peak` and the `sustained` rates."""
    command = [str(machine_bench), kernels, str(working_bytes)]
    measured = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return {name: Rates(**rates) for name, rates in measured.items()}


def floor_of(stage: str, work: dict[str, int], rates: Rates) -> Floor:
    def total(costs: dict[str, int]) -> int:
        return sum(cost * work[unit] for unit, cost in costs.items())

    computing = Floor(total(OPERATIONS[stage]) / rates.operations, "arithmetic")
    moving = Floor(total(BYTES[stage]) / rates.bytes, "memory")
    return computing if computing.seconds > moving.seconds else moving
