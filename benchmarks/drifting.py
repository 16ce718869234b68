"""Logs in which sensors drift and the cause is known."""

import numpy as np
from scipy.signal import lfilter

from benchmarks.datasets import Part

DRIFTS = ("random walks", "daily cycles", "steps at maintenance", "an offset a recording")
ROWS, WINDOW, STEP, RECORDINGS = 8000, 20, 10, 16


def remembering(rng: np.random.Generator, rows: int, memory: float = 0.7) -> np.ndarray:
    return lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.standard_normal(rows))


def drift(kind: str, rng: np.random.Generator, rows: int) -> np.ndarray:
    """A slow change of spread 1, under a little noise."""
    if kind == "random walks":
        slow = rng.standard_normal(rows).cumsum()
    elif kind == "daily cycles":
        slow = np.sin(2 * np.pi * (np.arange(rows) / 1440 + rng.random()))
    elif kind == "steps at maintenance":
        slow = rng.standard_normal(9)[np.searchsorted(np.sort(rng.integers(rows, size=8)), np.arange(rows))]
    else:
        slow = rng.standard_normal(RECORDINGS)[np.arange(rows) * RECORDINGS // rows]
    return slow / slow.std() + 0.1 * rng.standard_normal(rows)


def drifting_log(
    kind: str, seed: int | list[int], shifts: tuple[float, ...] = (0.9,), numeric: bool = False
) -> Part:
    """Ten sensors. The first ones move with the target by `shifts` of their spread; the others only drift.

    Two labels alternate in stretches of 100 to 400 rows. A numeric target has a new value in each.
    """
    rng = np.random.default_rng(seed)
    stretch = np.repeat(np.arange(ROWS // 100), rng.integers(100, 401, ROWS // 100))[:ROWS]
    y = rng.normal(0, 0.5, ROWS // 100)[stretch] if numeric else stretch % 2
    causes = [remembering(rng, ROWS) + shift * y for shift in shifts]
    rows = np.column_stack(causes + [drift(kind, rng, ROWS) for _ in range(10 - len(shifts))])
    recording = np.arange(ROWS) * (RECORDINGS if kind == "an offset a recording" else 1) // ROWS
    last = np.arange(WINDOW - 1, ROWS, STEP)
    last = last[recording[last] == recording[last - WINDOW + 1]]
    return Part(rows[last[:, None] + np.arange(1 - WINDOW, 1)].astype("float32"), y[last], recording[last])
