"""The values that each variable can take, and how fast it can go from one to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from keras_incnn.bank.conditions import adjust, restore
from keras_incnn.bank.snapshot import Intake
from keras_incnn.data.validation import position_of
from keras_incnn.explainers.lasts.goals import as_range

# A variable is a switch if it has at most this many values, each of which recurs this often on average.
_MOST_LEVELS, _RECURRENCE = 16, 8
# The very fastest steps of a log are mostly glitches.
_FASTEST = 0.999
_PLAUSIBLE = 4  # In spreads of a sensor for its conditions.


@dataclass(frozen=True)
class Habits:
    """What the background shows of each variable.

    Attributes:
        rise, fall: The largest step up, and down.
        whole: Whether its values are whole numbers.
        levels: `(variables, levels)`: a switch's values, and NaN after them and for other variables.
        modes: The same number for neighbouring switches of which exactly one is on at a time.
    """

    rise: np.ndarray
    fall: np.ndarray
    whole: np.ndarray
    levels: np.ndarray
    modes: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, filled: np.ndarray) -> Self:
        """Of the series `X`, which are `filled` once their gaps are bridged."""
        rows, steps = X.reshape(-1, X.shape[2]), np.diff(filled.astype(float), axis=1).reshape(-1, X.shape[2])
        rise, fall = (np.array([_fastest(sign * column) for column in steps.T]) for sign in (1, -1))
        whole, levels = np.zeros(X.shape[2], bool), np.full((X.shape[2], _MOST_LEVELS), np.nan)
        for variable, column in enumerate(rows.T):
            values = np.unique(seen := column[~np.isnan(column)])
            whole[variable] = (values == np.rint(values)).all()
            if len(values) <= min(_MOST_LEVELS, len(seen) / _RECURRENCE):
                levels[variable, : len(values)] = values
        return cls(rise, fall, whole, levels, _modes(rows, levels))

    @classmethod
    def unknown(cls, variables: int) -> Self:
        """Any value, at any speed."""
        fast, levels = np.full(variables, np.inf), np.full((variables, 1), np.nan)
        return cls(fast, fast, np.zeros(variables, bool), levels, np.arange(variables))


@dataclass(frozen=True)
class Wishes:
    """The user's limits: which variables are `free` to change, and their `low` and `high` bounds."""

    free: np.ndarray
    low: np.ndarray
    high: np.ndarray
    room: tuple[Any, Any] = (-np.inf, np.inf)
    """The least and the most by which each value may change, `(time, variables)`."""

    def under_conditions(self, x: np.ndarray, intake: Intake) -> Self:
        """A sensor stays plausible for its conditions: its raw range is that of all modes."""
        known, reach = (intake.expected, intake.conditions), _PLAUSIBLE * intake.spread
        own = adjust(np, x[None], *known)
        is_sensor = ~np.isin(np.arange(x.shape[1]), intake.conditions)
        ends = np.fmin(own, intake.centre - reach), np.fmax(own, intake.centre + reach)
        least, most = (restore(np.where(is_sensor, end, own), *known)[0] - x for end in ends)
        return replace(self, room=(np.fmin(least, 0), np.fmax(most, 0)))

    @classmethod
    def check(cls, x: np.ndarray, names: tuple[str, ...], habits: Habits, fixed: Any, bounds: Any) -> Self:
        if not isinstance(bounds, Mapping | None):
            raise TypeError(f"`bounds` must be a dictionary, {{name: (low, high)}}. Received {bounds!r}.")
        free, ends = np.ones(len(names), bool), np.tile([-np.inf, np.inf], (len(names), 1))
        free[[position_of(each, names, "fixed") for each in fixed]] = False
        for key, given in (bounds or {}).items():
            variable = position_of(key, names, "bounds")
            what = f"The `bounds` of {names[variable]!r}"
            low, high = ends[variable] = _inwards(*as_range(given, what), habits, variable, x.dtype)
            if not low <= high:
                raise ValueError(f"{what}, {given!r}, hold none of the values that it takes.")
            if not free[variable] and ((x[:, variable] < low) | (x[:, variable] > high)).any():
                raise ValueError(f"{what}, {given!r}, need it to change, but it is `fixed` or a condition.")
        # No mode can be switched on without another going off.
        free &= ~np.isin(habits.modes, habits.modes[~free])
        if not free.any():
            raise ValueError("`fixed` holds every variable, so nothing may change.")
        return cls(free, *ends.T)


class Limits:
    """Makes changes of the gapless series `x` possible ones, by shrinking them.

    Values stay from `low` to `high`, or within the range of `x`, as far as the user's bounds allow.
    A step that `x` itself takes is always allowed.
    """

    def __init__(
        self, x: np.ndarray, low: np.ndarray, high: np.ndarray, habits: Habits, wishes: Wishes
    ) -> None:
        self.habits, self.free, self._room = habits, wishes.free, wishes.room
        self.start = np.where(self.free, np.clip(x.astype(float), wishes.low, wishes.high), x)
        self.low = np.minimum(low, x.min(axis=0)).clip(wishes.low, wishes.high)
        self.high = np.maximum(high, x.max(axis=0)).clip(wishes.low, wishes.high)
        steps, width = np.diff(self.start, axis=0, prepend=self.start[:1]), self.high - self.low
        # How much a change can have grown, and shrunk, since the first step.
        self._up = np.maximum(np.minimum(habits.rise, width) - steps, 0).cumsum(axis=0)
        self._down = np.maximum(np.minimum(habits.fall, width) + steps, 0).cumsum(axis=0)

    def apply(self, wanted: np.ndarray) -> np.ndarray:
        """The possible series nearest to `start + wanted`. A value that is not to change keeps every bit."""
        series, wanted = np.repeat(self.start[None], len(wanted), axis=0), wanted.clip(*self._room)
        moved = np.flatnonzero(self.free & wanted.any(axis=(0, 1)))
        start, up, down = self.start[:, moved], self._up[:, moved], self._down[:, moved]
        change = wanted[..., moved].clip(self.low[moved] - start, self.high[moved] - start)
        rises, falls = change.clip(min=0), (-change).clip(min=0)
        # Each side is shrunk apart, so that it spreads to no other step; then the crossings between them.
        change = _under(_under(rises, up, down) - _under(falls, down, up), up, down).clip(-falls, rises)
        series[..., moved] = np.where(
            change == 0, start, (start + change).clip(self.low[moved], self.high[moved])
        )
        for variable in moved.tolist():
            self._snap(series[..., variable], variable)
        for mode in np.unique(self.habits.modes[moved]):
            if len(switches := np.flatnonzero(self.habits.modes == mode)) > 1:
                series[..., switches] = self._one_of(switches, wanted[..., switches])
        return series

    def _snap(self, values: np.ndarray, variable: int) -> None:
        changed, levels = values != self.start[:, variable], self.habits.levels[variable]
        levels = levels[(levels >= self.low[variable]) & (levels <= self.high[variable])]
        if len(levels):
            values[changed] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, values[changed])]
        elif self.habits.whole[variable]:
            values[changed] = np.floor(values[changed] + 0.5)

    def _one_of(self, switches: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        start = self.start[:, switches]
        pull = np.select([self.low[switches] > 0, self.high[switches] < 1], [np.inf, -np.inf], start + wanted)
        return np.eye(len(switches))[pull.argmax(axis=-1)]


def _under(change: np.ndarray, up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """The largest series under `change` that grows no faster than `up`, nor shrinks faster than `down`."""
    change = np.minimum.accumulate(change - up, axis=1) + up
    return np.minimum.accumulate((change + down)[:, ::-1], axis=1)[:, ::-1] - down


def _fastest(steps: np.ndarray) -> float:
    return float(np.quantile(steps[steps > 0], _FASTEST, method="higher")) if (steps > 0).any() else 0.0


def _modes(rows: np.ndarray, levels: np.ndarray) -> np.ndarray:
    modes, on_off = np.arange(len(levels)), np.all(np.nan_to_num(levels) == np.eye(_MOST_LEVELS)[1], axis=1)
    for first in np.flatnonzero(on_off):
        run = int(np.logical_and.accumulate(on_off[first:]).sum()) if modes[first] == first else 0
        on = rows[:, first : first + run].cumsum(axis=1)
        for last in first + np.flatnonzero(((on == 1) | np.isnan(on)).all(axis=0))[:1]:
            modes[first : last + 1] = first
    return modes


def _inwards(low: float, high: float, habits: Habits, variable: int, dtype: np.dtype) -> tuple[float, float]:
    """The lowest and highest value from `low` to `high` that the variable can take."""
    levels = habits.levels[variable]
    if not np.isnan(levels).all() and np.isfinite(levels[1]):
        inside = levels[(levels >= dtype.type(low)) & (levels <= dtype.type(high))]
        ends = inside.min(initial=np.inf), inside.max(initial=-np.inf)
        return (low if np.isinf(low) else ends[0]), (high if np.isinf(high) else ends[1])
    return (np.ceil(low), np.floor(high)) if habits.whole[variable] else (low, high)
