"""Knowing a counter or a clock by its values. As a variable, it would tell when each class ran."""

import numpy as np

_FEWEST_ROWS, _MOST_ROWS = 8, 100_000
_MANY_RISES = 50


def is_index(values: np.ndarray) -> bool:
    """Whether `values` number the rows, in any order."""
    if len(values) < _FEWEST_ROWS or (values[:100] % 1).any() or not np.ptp(values) < 2 * len(values):
        return False
    return bool((np.diff(np.sort(values)) >= 1).all())


def runs_like_a_clock(values: np.ndarray, begins: np.ndarray) -> bool:
    """Whether `values` only rise within recordings, steadily or for long, or count by ones and wrap."""
    steps = np.diff(values[:_MOST_ROWS])[~begins[1:_MOST_ROWS]]
    steps = steps[~np.isnan(steps)]
    if len(steps) < _FEWEST_ROWS:
        return False
    if (steps == 1).mean() >= 0.8 and not (values[:100] % 1 > 0).any():
        return True
    if (steps < 0).any():
        return False
    usual = np.median(steps)
    is_steady = (np.abs(steps - usual) < 0.75 * usual).mean() >= 0.8
    return bool(is_steady or (steps > 0).sum() >= _MANY_RISES * begins[:_MOST_ROWS].sum())


def is_evenly_spaced(values: np.ndarray) -> bool:
    """Whether `values` are a clock's ticks, in any order."""
    if len(values) < 2 * _FEWEST_ROWS or len(np.unique(values[:200])) < len(values[:200]):
        return False
    if not abs(2 * values.mean() - values.min() - values.max()) < 0.1 * np.ptp(values) < values.std() / 2:
        return False  # Spares most columns the sorting.
    steps = np.diff(np.sort(values))
    usual = np.median(steps)
    return bool((np.abs(steps - usual) < 0.25 * usual).mean() > 0.9)
