"""What each variable was like in training, and which readings of new samples cannot be believed.

A window of a variable is marked if it is far out of range, absent, stuck or of another scale. The last two
count as missing, and so does each impossible reading. No training sample is ever marked or changed.
"""

from typing import Any, NamedTuple

import numpy as np

from keras_incnn.bank.arrays import Weights, anywhere, as_float, count, samples_last
from keras_incnn.data.validation import Series, chunks

FAR = 0.5  # Beyond the training range, in widths of that range.
IMPOSSIBLE = 5.0
_IMPOSSIBLE_IF_MINOR = 1.0
_STRAY = 10.0  # Beyond the bulk of the values, in its widths: a placeholder or a glitch.
_LEAST_PRESENCE = 2 / 3  # Of that in the emptiest training window.
_HELD_MARGIN = 0.1
_OTHER_SCALE = 5.0  # How many times larger or smaller than in any training window the moves are.
_FEWEST = 4  # Readings or moves from which to judge a window.
_RESOLUTION = 1e-5  # A constant may differ by this share of itself.
_SAMPLED_ROWS = 4096

UNADAPTED = {
    "low": -np.inf,  # The range beyond which a reading is far.
    "high": np.inf,
    "lowest": -np.inf,  # The range beyond which it is impossible.
    "highest": np.inf,
    "low_strays_from": np.inf,  # Where training had placeholders or glitches.
    "low_strays_to": -np.inf,
    "high_strays_from": np.inf,
    "high_strays_to": -np.inf,
    "held_from": -np.inf,  # The levels at which the variable is known to rest.
    "held_to": np.inf,
    "stuck_count": np.inf,
    "small_move": 0.0,
    "large_move": np.inf,
    "presence": 0.0,  # The share of rows under which it is absent.
}
"""The weights, each with a value a variable, as they are when everything is familiar."""


class Inspection(NamedTuple):
    cleaned: Any
    """The samples, with NaN for what cannot be believed."""
    marks: Any
    """`(samples, variables)`: true where a variable is unlike anything in training."""


def inspect(xp: Any, x: Any, weights: Weights) -> Inspection:
    """Mark and clean the raw float32 samples `x`."""
    marks, broken = judge(xp, x, weights)
    if anywhere(xp, marks):
        x = xp.where(broken[:, None, :] | _impossible(x, weights), np.nan, x)
    return Inspection(x, marks)


def _impossible(x: Any, weights: Weights) -> Any:
    """Which readings are impossible. The variables are on the last axis of `x`."""
    return ((x < weights["lowest"]) | (x > weights["highest"])) & ~_strays(x, weights)


def judge(xp: Any, x: Any, weights: Weights) -> tuple[Any, Any]:
    """Which variables are marked, and which count as missing throughout. Both are `(samples, variables)`."""
    x = samples_last(xp, x)
    known = {name: xp.reshape(weights[name], (-1, 1)) for name in UNADAPTED}
    rows = _rows(xp, x)
    if anywhere(xp, (known["low_strays_to"] > -np.inf) | (known["high_strays_from"] < np.inf)):
        x = xp.where(_strays(x, known), np.nan, x)
    readings, least, most = _extremes(xp, x)
    far = (least < known["low"]) | (most > known["high"])
    absent = readings < known["presence"] * rows
    believed = readings
    if anywhere(xp, far):
        x = xp.where((x < known["lowest"]) | (x > known["highest"]), np.nan, x)
        believed, least, most = _extremes(xp, x)
    resting = (least >= known["held_from"]) & (most <= known["held_to"])
    stuck = (least == most) & (believed >= known["stuck_count"]) & ~resting
    sizes, moves, travel = _moves(xp, x)
    small = (moves >= _FEWEST) & (travel < known["small_move"] * xp.maximum(moves, 1.0))
    large = count(xp, sizes > known["large_move"]) >= xp.maximum(moves / 3, _FEWEST)
    # Where most readings are impossible, the few that happen to fall in range are no better.
    lost = (4 * believed < readings) | (absent & (readings == 0))
    broken = stuck | small | large | lost
    return xp.transpose(far | absent | broken), xp.transpose(broken)


def fit(X: Series) -> dict[str, np.ndarray]:
    """The weights that describe the training samples `X`: a few numbers a variable."""
    floor, ceiling = (fence[:, None] for fence in fences(sampled_rows(X)))
    strays: list[np.ndarray] = []
    windows = []
    for chunk in chunks(X):
        x = samples_last(np, np.asarray(chunk, np.float32))
        rows = _rows(np, x)
        if (outside := (x < floor) | (x > ceiling)).any():
            strays += [_span(np.where(side, x, np.nan), (0, 2)) for side in (x < floor, x > ceiling)]
            x = np.where(outside, np.nan, x)
        windows.append(_describe(x, rows))
    readings, presence, least, most, move, moves, *held = np.concatenate(windows, axis=2)
    low, high = _span(np.hstack([least, most]), 1)
    width = np.maximum(high - low, _RESOLUTION * np.maximum(np.abs(low), np.abs(high)))
    held_from, held_to = _span(np.hstack(held), 1)
    smallest, largest = _span(np.where(moves >= _FEWEST, move, np.nan), 1)
    learned = {
        "low": low - FAR * width,
        "high": high + FAR * width,
        "lowest": low - IMPOSSIBLE * width,
        "highest": high + IMPOSSIBLE * width,
        "held_from": np.nan_to_num(held_from - _HELD_MARGIN * width, nan=np.inf),
        "held_to": np.nan_to_num(held_to + _HELD_MARGIN * width, nan=-np.inf),
        "stuck_count": np.maximum(np.median(readings, axis=1) / 2, _FEWEST),
        # The more that the training windows differ, the more the next one may.
        "small_move": smallest / np.maximum(_OTHER_SCALE, np.sqrt(largest / smallest)),
        "large_move": _OTHER_SCALE * np.fmax.reduce(move, axis=1),
        "presence": presence.min(axis=1) * _LEAST_PRESENCE,
    }
    if strays:
        below, above = (_span(np.concatenate(strays[side::2], dtype=float), 0) for side in (0, 1))
        # A stray's neighbourhood is familiar too, since it may be a rare state and no fault of the sensor.
        learned |= {
            "low_strays_from": low - (1 + IMPOSSIBLE) * (low - below[0]),
            "low_strays_to": (low + below[1]) / 2,
            "high_strays_from": (high + above[0]) / 2,
            "high_strays_to": high + (1 + IMPOSSIBLE) * (above[1] - high),
        }
    weights = {name: learned.get(name, np.full_like(low, np.nan)) for name in UNADAPTED}
    with np.errstate(over="ignore"):  # The neighbourhood of a placeholder such as 3e38 has no end.
        return {
            name: np.where(np.isnan(w), UNADAPTED[name], w).astype("float32") for name, w in weights.items()
        }


def limits(weights: Weights, minor: np.ndarray) -> dict[str, np.ndarray]:
    """The weights that give up sooner on the extremes of the `minor` variables.

    Little was learnt from such a variable, so following it far out gains little and risks much.
    """
    width = (weights["high"] - weights["low"]) / (1 + 2 * FAR)
    further = width * np.where(minor, _IMPOSSIBLE_IF_MINOR - FAR, IMPOSSIBLE - FAR).astype(np.float32)
    return {"lowest": weights["low"] - further, "highest": weights["high"] + further}


def sampled_rows(X: Series, most: int = _SAMPLED_ROWS) -> np.ndarray:
    """Up to `most` rows `(rows, variables)` from all over `X`, in order."""
    total = len(X) * X.shape[1]
    chosen = np.sort(np.random.default_rng(0).choice(total, min(most, total), replace=False))
    samples, steps = np.divmod(chosen, X.shape[1])
    parts, first = [], 0
    for chunk in chunks(X):
        here = slice(*np.searchsorted(samples, [first, first + len(chunk)]))
        parts.append(chunk[samples[here] - first, steps[here]])
        first += len(chunk)
    return np.concatenate(parts, dtype=np.float32)


def fences(rows: np.ndarray) -> np.ndarray:
    """`(2, variables)`: the bounds beyond which a reading is a placeholder or a glitch."""
    bounds = np.tile(np.array([[-np.inf], [np.inf]], np.float32), rows.shape[1])
    for variable, values in enumerate(rows.T):
        # A placeholder counts once among the distinct values, however often it is written.
        distinct = np.unique(values[~np.isnan(values)]).astype(float)
        if len(distinct) >= 2 * _FEWEST:
            tail = 1 + len(distinct) // 100
            low, high = distinct[tail], distinct[-1 - tail]
            bounds[:, variable] = low - _STRAY * (high - low), high + _STRAY * (high - low)
    return bounds


def _describe(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`(measures, variables, samples)`, with NaN where a window does not show one."""
    readings, least, most = _extremes(np, x)
    _, moves, travel = _moves(np, x)
    held = []
    # A level at which half a window rests is one at which a whole one may.
    for part in (x[: len(x) // 2 + 1], x[len(x) // 2 :]):
        present, low, high = _extremes(np, part)
        held.append(np.where((low == high) & (present >= 2), low, np.nan))
    least, most = np.where(readings > 0, [least, most], np.nan)
    move = travel / np.where(moves > 0, moves, np.nan)
    return np.stack([readings, readings / rows, least, most, move, moves, *held])


def _span(values: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    return np.stack([np.fmin.reduce(values, axis), np.fmax.reduce(values, axis)])


def _strays(x: Any, known: Weights) -> Any:
    below = (x >= known["low_strays_from"]) & (x <= known["low_strays_to"])
    return below | ((x >= known["high_strays_from"]) & (x <= known["high_strays_to"]))


def _rows(xp: Any, x: Any) -> Any:
    """The rows in which each sample should have readings.

    Padding is no absence, but an outage of all sensors looks like it. So only half a window is excused.
    """
    begun = xp.cumsum(as_float(xp, xp.any(~xp.isnan(x), axis=1)), axis=0) > 0
    return xp.maximum(count(xp, begun), x.shape[0] / 2)


def _extremes(xp: Any, x: Any) -> tuple[Any, Any, Any]:
    """The number of readings, the least and the greatest. `x` is `(time, variables, samples)`."""
    missing = xp.isnan(x)
    low, high = (xp.where(missing, end, x) if anywhere(xp, missing) else x for end in (np.inf, -np.inf))
    return count(xp, ~missing), xp.min(low, axis=0), xp.max(high, axis=0)


def _moves(xp: Any, x: Any) -> tuple[Any, Any, Any]:
    """The size of each change from one row to the next, how many are not zero, and their sum."""
    sizes = xp.abs(x[1:] - x[:-1])
    if anywhere(xp, missing := xp.isnan(x)):
        sizes = xp.where(missing[1:] | missing[:-1], 0.0, sizes)
    return sizes, count(xp, sizes > 0), xp.sum(sizes, axis=0)
