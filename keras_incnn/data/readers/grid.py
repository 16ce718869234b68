"""Puts readings that come at their own times onto one grid, by a rule that never looks ahead."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.readers.account import Account, DataFileError, check_limit, quote
from keras_incnn.data.readers.numbers import is_number
from keras_incnn.data.readers.times import GAP_STEPS
from keras_incnn.data.windows import changes

_STEADY_SHARE, _DOUBTED_BEATS, _LONGEST_SILENCE = 0.6, 4, 100


def choose_step(
    times: Any, pieces: Any, series: list, every: str | None, unit: float | None, account: Account
) -> tuple[float | None, str | None]:
    """The step in the time's own unit, which has `unit` seconds, and as `every` would give it.

    By default it is the median step of the busiest sensor, or none if all sensors share their times.
    """
    if not every:
        rows = max(series, key=len)
        steps = np.diff(times[rows])[np.diff(pieces[rows]) == 0].round(6)
        if not steps.any() or all(np.array_equal(times[each], times[rows]) for each in series if len(each)):
            return None, None
        step = np.quantile(steps[steps > 0], 0.5, method="lower")
        step = step if (steps == step).mean() > 0.5 else float(f"{step:.2g}")  # Jitter is rounded away.
        every = np.format_float_positional(step * (unit or 1), 9, trim="-") + "s" * bool(unit)
    account.note(f"Grid: a row every {every}, with each sensor's latest reading")
    with suppress(ValueError):
        step = float(every) if is_number(every) else pd.Timedelta(every).total_seconds() / (unit or np.nan)
        if 0 < step < np.inf:
            return step, every
    example = account.option("every", "10s") if unit else f"{account.option('every', '10')}: time has no unit"
    raise DataFileError(f"{quote(every)} is no step for the grid. Write it like {example}.")


class Grid:
    """Rows at the multiples of `step`, or without one at the readings' own times.

    `pieces` number the stretches that no reading outlasts, and `series` are each sensor's rows, by time.
    The grid has a gap where all readings have expired, or a steady one has and nothing comes for long.
    """

    def __init__(self, times: Any, pieces: Any, series: list, step: float | None, advice: str) -> None:
        self._times, self._pieces, self._step = times, pieces, step
        if step is None:
            own, ticks = np.unique(times, return_inverse=True)
        else:
            self._slack = 4 * np.spacing(np.abs(times).max()) / step + 1e-9
            ticks = np.ceil(times / step - self._slack)
        starts = np.flatnonzero(changes(pieces))
        first, last = np.minimum.reduceat(ticks, starts), np.maximum.reduceat(ticks, starts)
        # The pieces are laid end to end on one axis, a gap apart.
        self._ends = np.cumsum(last - first + np.ceil(GAP_STEPS))
        self._shifts = self._ends - last
        self._at, reach = ticks + self._shifts[pieces], np.zeros((2, len(times)))
        for rows in series:
            until, is_steady = self._until(rows)
            until = np.minimum(until, np.r_[self._at[rows[1:]], np.inf][: len(rows)])
            reach[:, rows] = np.maximum(reach[:, rows], [until, until * is_steady])
        order = np.argsort(self._at, kind="stable")
        at, (reach, steady) = self._at[order], np.maximum.accumulate(reach[:, order[:-1]], axis=1)
        is_off = (np.diff(at) > _LONGEST_SILENCE) & (at[:-1] <= steady) & (steady < at[1:])
        begins = np.r_[True, is_off | ((at[1:] > reach) & (np.diff(at) > (GAP_STEPS if step else 1)))]
        lengths = at[np.roll(begins, -1)] - at[begins] + 1
        check_limit("The grid", int(lengths.sum()) * len(series), "values", advice)
        check_limit("The grid", int(lengths.sum()) // len(times), "rows for each reading", advice)
        lengths = lengths.astype(np.int64)
        self._rows = np.arange(lengths.sum()) + np.repeat(at[begins] - np.cumsum(lengths) + lengths, lengths)
        ticks = self._rows - self._shifts[np.searchsorted(self._ends, self._rows)]
        self.times = own[ticks.astype(int)] if step is None else ticks * step

    def fill(self, rows: np.ndarray, values: np.ndarray, empty: float, expires: bool = True) -> np.ndarray:
        """For each row of the grid, the one of the `values` at `rows` that stands there, or `empty`."""
        found = np.searchsorted(self._at[rows], self._rows, side="right") - 1
        until = self._until(rows)[0] if expires else self._ends[self._pieces[rows]]
        found[self._rows > np.r_[until, -1][found]] = -1
        return np.append(values, values.dtype.type(empty))[found]

    def _until(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Until where readings stand, and which had a steady beat. Others may report only on change."""
        if self._step is None or not len(rows):
            return self._at[rows], np.zeros(len(rows), bool)
        times, pieces, number = self._times[rows], self._pieces[rows], np.arange(len(rows))
        beats = np.where(begins := changes(pieces), np.nan, np.diff(times, prepend=0))
        before, start = np.roll(beats, 1), np.maximum.accumulate(number * begins)
        hits = np.cumsum(np.abs(beats - before) < 0.25 * before)
        is_steady = hits - hits[start] > _STEADY_SHARE * (number - start - 1 + _DOUBTED_BEATS)
        expiry = np.floor((times + GAP_STEPS * np.fmin(beats, before)) / self._step + self._slack)
        until = np.where(is_steady, expiry + self._shifts[pieces], np.inf)
        return np.clip(until, self._at[rows], self._ends[pieces]), is_steady
