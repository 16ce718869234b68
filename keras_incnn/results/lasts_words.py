"""A counterfactual's changes, in the words of the named traits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from keras_incnn.data.traits import OF_A_VARIABLE, Signal
from keras_incnn.results.base import amount, printable
from keras_incnn.results.clock import Clock

# Changes that are fewer steps apart are told as one.
_APART = 6
# A trait is named if it accounts for this share of the change.
_TELLING = 0.25
_MOST_TOLD = 4


@dataclass(frozen=True)
class Change:
    """A stretch in which one variable differs, from step `first` to step `last`.

    `traits` holds the one or two traits of the stretch that account for most of that, each with its value
    before and after. If none does it holds `"shape"`, with the two values that lie furthest apart.
    """

    variable: str
    first: int
    last: int
    traits: dict[str, tuple[float, float]]
    switched: bool
    """Whether the stretch goes from one constant value to another."""


def changes_of(
    before: np.ndarray, after: np.ndarray, names: tuple[str, ...], spread: np.ndarray
) -> list[Change]:
    """The changes between two `(time, variables)` series, the largest in units of `spread` first."""
    found, moves = [], np.nan_to_num(after.astype(float) - before)
    for variable in np.flatnonzero(moves.any(axis=0)):
        steps = np.flatnonzero(moves[:, variable])
        readings = np.cumsum(~np.isnan(before[:, variable]))[steps]
        runs = np.split(steps, np.flatnonzero(np.diff(readings) > _APART) + 1)
        for run in (piece for each in runs for piece in _pieces(each, moves[each, variable])):
            old, new = (series[run[0] : run[-1] + 1, variable].astype(float) for series in (before, after))
            switched = all(np.nanmin(values) == np.nanmax(values) for values in (old, new))
            change = Change(names[variable], int(run[0]), int(run[-1]), _traits(old, new), switched)
            found.append((np.linalg.norm(moves[run, variable]) / spread[variable], change))
    return [change for _, change in sorted(found, key=lambda each: -each[0])]


def in_words(changes: list[Change], steps: int, times: Any = None) -> str:
    """Such as "flow 2.3 higher from 10:42:10 on"."""
    ticks = [f"step {step}" for step in range(steps)] if times is None else Clock.of(times).ticks
    if len(ticks) != steps:
        raise ValueError(f"`times` must hold the time of each of the {steps} steps. Received {len(ticks)}.")
    told = [f"{_what(change)} {_when(change, ticks)}" for change in changes[:_MOST_TOLD]]
    if rest := len(changes) - len(told):
        told.append(f"and {rest} smaller change{'s' * (rest > 1)}")
    return printable("; ".join(told))


def _pieces(steps: np.ndarray, move: np.ndarray) -> list[np.ndarray]:
    """The `steps`, cut where the change turns from up to down, if it is mostly a few such shifts."""
    up = median_filter(move, len(move) // 16 * 2 + 1, mode="nearest") > 0
    cuts = np.flatnonzero(np.diff(up)) + 1
    if not 0 < len(cuts) <= _MOST_TOLD:
        return [steps]
    shifts = sum(len(piece) * piece.mean() ** 2 for piece in np.split(move, cuts))
    line = np.polyval(np.polyfit(steps, move, 1), steps)
    return np.split(steps, cuts) if shifts > max(move @ move / 2, 1.25 * line @ line) else [steps]


def _traits(old: np.ndarray, new: np.ndarray) -> dict[str, tuple[float, float]]:
    # The traits are measured in float32, which would lose a small change on a large offset.
    offset = np.nanmean(old)
    signal, move = Signal(np.stack([old, new]) - offset), new - old
    values = {
        name: OF_A_VARIABLE[name].measure(signal).astype(float) for name in ("level", "spread", "slope")
    }
    # The mean square of the change that each trait's difference would make by itself.
    parts = {name: np.nan_to_num(np.square(after - before)) for name, (before, after) in values.items()}
    parts["slope"] *= np.var(np.flatnonzero(~np.isnan(move)))
    # A steeper line is a larger spread too.
    del parts["spread" if 2 * parts["slope"] > parts["spread"] else "slope"]
    values["level"] += offset
    telling = sorted(
        (name for name in parts if parts[name] >= _TELLING * np.nanmean(move**2)),
        key=lambda name: -parts[name],
    )
    peak = np.nanargmax(np.abs(move))
    if not telling:
        for name, extreme in (("maximum", np.nanmax), ("minimum", np.nanmin)):
            if abs(extreme(new) - extreme(old)) >= abs(move[peak]) / 2:
                return {name: (float(extreme(old)), float(extreme(new)))}
        return {"shape": (float(old[peak]), float(new[peak]))}
    return {name: (float(values[name][0]), float(values[name][1])) for name in telling}


def _what(change: Change) -> str:
    parts: list[str] = []
    for trait, (before, after) in change.traits.items():
        size = f"{amount(abs(after - before))}{' per step' * (trait == 'slope')}"
        side = "higher" if after > before else "lower"
        if change.switched:
            return f"{change.variable} {after:.7g} instead of {before:.7g}"
        if trait == "shape":
            return f"{change.variable} in another shape, up to {size} {side},"
        subject = "its" if parts else f"{change.variable}'s"
        if trait == "level" and not parts:
            parts.append(f"{change.variable} {size} {side}")
        else:
            parts.append(f"{subject} {trait} {size} {side}")
    return " and ".join(parts)


def _when(change: Change, ticks: list[str]) -> str:
    first, last = ticks[change.first], ticks[change.last]
    if change.first == change.last:
        return f"at {first}"
    if change.last == len(ticks) - 1:
        return f"from {first} on" if change.first else "throughout"
    return f"from {first} to {last}" if change.first else f"until {last}"
