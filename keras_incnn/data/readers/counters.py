"""Evidence that a column is a clock or an identifier. As a variable, it would tell when each class ran."""

import re
from typing import Any

import numpy as np

from keras_incnn.data.readers.names import name_key, named_like

_FEWEST_STEPS, _GLANCE = 8, 1000
_COUNTER = re.compile(r"(.+ )?(ticks?|steps?|cycles?|frames?|seq(uence)?|counter)")


def why_no_variable(
    name: str, values: np.ndarray, begins: np.ndarray, times: Any = None, cell: str = ""
) -> str:
    """What `values`, such as `cell`, are if clearly no measurement. `begins` marks each recording's first."""
    like = named_like(name)
    if "an index" in like or ("an identifier" in like and _identifies(values)):
        return "an index or identifier"
    # A current of 101A comes back to its values, and a batch of that name does not.
    may_be_a_name = re.fullmatch(r"\d+[A-Ea-e]", cell)
    if may_be_a_name and np.count_nonzero(np.diff(values)) < 1.02 * len(np.unique(values)):
        return "an index or identifier"
    is_named = "clock" in like or _COUNTER.fullmatch(name_key(name))
    runs = (is_named and is_clock(name, values, begins)) or ticks(values, begins, times)
    return "it runs like a counter or a clock" * bool(runs or is_shuffled(values, begins))


def is_clock(name: str, values: np.ndarray, begins: np.ndarray) -> bool:
    """Whether a column that is named like a clock is one. A temperature `T` may rise too, but unevenly."""
    return ticks(values, begins) if re.fullmatch(r"T\d*|t\d+", name) else only_rises(values, begins)


def only_rises(values: np.ndarray, begins: np.ndarray) -> bool:
    if (_steps(values[:_GLANCE], begins) < 0).any() or ((steps := _steps(values, begins)) < 0).any():
        return False
    return bool((steps > 0).sum() >= max(_FEWEST_STEPS, min(len(steps) / 5, 50 * begins.sum())))


def is_shuffled(values: np.ndarray, begins: np.ndarray) -> bool:
    """Whether `values` are a clock's ticks in another order."""
    first = values[: np.r_[np.flatnonzero(begins), len(values)][1]]
    glance = first[:_GLANCE]
    if len(first) < 2 * _FEWEST_STEPS or len(np.unique(glance)) < len(glance):
        return False
    if not abs(2 * glance.mean() - glance.min() - glance.max()) < 0.2 * np.ptp(glance) < glance.std():
        return False  # Spares most columns the sorting.
    is_even = ticks(np.sort(first), begins[: len(first)])
    return is_even and ticks(values[np.lexsort((values, np.cumsum(begins)))], begins)


def ticks(values: np.ndarray, begins: np.ndarray, times: np.ndarray | None = None) -> bool:
    """Whether `values` rise by one step, from row to row or with `times`, and by the same in all recordings.

    Wear rises too, but unevenly or at each recording's own pace.
    """
    if len(glance := _steps(values[:_GLANCE], begins)) and (glance > 0).mean() < 0.7:
        return False
    steps, recording = _steps(values, begins), np.cumsum(begins)[1:][~begins[1:]]
    if len(steps) < _FEWEST_STEPS or (steps.min() < 0 and ((steps == 1).mean() < 0.8 or (values % 1).any())):
        return False
    with np.errstate(divide="ignore", invalid="ignore"):
        for pace in [steps] if times is None else [steps, steps / _steps(times, begins)]:
            even, rows = np.abs(pace - np.median(pace)) < 0.05 * np.median(pace), np.bincount(recording)
            if even.mean() >= 0.8 and (2 * np.bincount(recording, even) >= rows)[rows >= _FEWEST_STEPS].all():
                return True
    return False


def _steps(values: np.ndarray, begins: np.ndarray) -> np.ndarray:
    return np.diff(values)[~begins[1 : len(values)]]


def _identifies(values: np.ndarray) -> bool:
    """Whole numbers that are all different, stay for long or take turns. A current named `Id` wanders."""
    if (values % 1).any() or values.min() < 0:
        return False
    kinds, runs = len(np.unique(values)), 1 + np.count_nonzero(np.diff(values))
    return bool(runs < max(1.02 * kinds, len(values) / 5) or (values[kinds:] == values[:-kinds]).mean() > 0.9)
