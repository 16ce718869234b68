"""Filters that slide along one variable, each behind a ramp, and their pooling over time.

No filter reaches outside the window, so its response at a row is the same in every window of a log.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from keras_incnn.bank.arrays import picked, ramp
from keras_incnn.bank.gaps import Masked

# Stored models depend on these.
WAVES = 3
_TAPS = 9
_LONGEST = 0.55
_MOST_SPANS = 6


@cache
def tap_offsets(steps: int) -> tuple[np.ndarray, ...]:
    """Where the taps of each stage lie: one step, three neighbours, and then ever longer spans."""
    longest = max(int(_LONGEST * steps), 5)
    count = int(np.clip(round(1.5 * np.log2(longest / 5)), 1, _MOST_SPANS))
    spans = [1, 3, *np.geomspace(longest, 7, count).round()[::-1]]
    return tuple(
        np.linspace(0, span - 1, min(int(span), _TAPS)).round().astype(int) for span in spans if span <= steps
    )


@cache
def profiles(positions: int, dtype: Any = np.float32) -> np.ndarray:
    """`(WAVES, positions)`: the mean, and slow cosines that say when a filter fires."""
    angles = np.pi * np.arange(WAVES)[:, None] * (np.arange(positions) + 0.5) / positions
    return (np.cos(angles) * (np.arange(WAVES)[:, None] < positions)).astype(dtype)


def patches(xp: Any, values: Any, offsets: np.ndarray) -> Any:
    """`(variables, taps + 1, positions, samples)`. The last tap is 1, for the bias."""
    positions = values.shape[1] - int(offsets[-1])
    taps = [values[:, offset : offset + positions] for offset in offsets.tolist()]
    return xp.stack([*taps, xp.ones_like(taps[0])], axis=1)


def counted(series: Masked, offsets: np.ndarray) -> Any:
    """`(variables, positions, samples)`: 1 where the middle tap has a reading, and no tap is on padding."""
    positions, middle = series.seen.shape[1] - int(offsets[-1]), int(offsets[len(offsets) // 2])
    return series.seen[:, middle : middle + positions] * series.inside[:, :positions]


def activations(xp: Any, series: Masked, offsets: np.ndarray, kernel: Any) -> Any:
    """`(variables, positions, samples × filters)`, and 0 where a position is not `counted`."""
    taps = patches(xp, series.values, offsets)
    if series.has_gaps:
        taps = taps * counted(series, offsets)[:, None]
    variables, width, positions, _ = taps.shape
    rows = xp.transpose(xp.reshape(taps, (variables, width, -1)), (0, 2, 1))
    return xp.reshape(ramp(xp, rows, kernel), (variables, positions, -1))


class Fired(NamedTuple):
    """One stage's `values (columns, positions, samples × filters)`, which are 0 unless `counted`."""

    values: Any
    counted: Any
    filters: int
    has_gaps: bool


def of_variables(xp: Any, series: Masked, offsets: np.ndarray, kernel: Any) -> Fired:
    return Fired(
        activations(xp, series, offsets, kernel), counted(series, offsets), kernel.shape[2], series.has_gaps
    )


def of_pairs(
    xp: Any, series: Masked, offsets: np.ndarray, kernel: Any, centre: Any, pairs: np.ndarray, filters: int
) -> Fired:
    """A filter of one variable times another filter of the other, each less its mean `centre`."""
    chosen = np.linspace(0, kernel.shape[2] - 1, filters).round().astype(int)
    # Each variable is filtered once, for both sides of all its pairs.
    used, sides = np.unique(pairs, return_inverse=True)
    own = np.r_[chosen, np.roll(chosen, 3)]
    both = xp.take(picked(xp, xp.concatenate([kernel, centre], axis=1), used), own, axis=2)
    fired = of_variables(xp, series.of(xp, used), offsets, both[:, :-1])
    factors = xp.reshape(fired.values, (*fired.values.shape[:2], -1, 2 * filters)) - both[:, None, -1:]
    mask = fired.counted
    if series.has_gaps:
        factors = factors * mask[..., None]
        mask = xp.multiply(*(picked(xp, mask, side) for side in sides.T))
    first, second = xp.split(factors, 2, axis=3)
    product = picked(xp, first, sides[:, 0]) * picked(xp, second, sides[:, 1])
    return Fired(xp.reshape(product, (*product.shape[:2], -1)), mask, filters, series.has_gaps)


def pooled(xp: Any, fired: Fired) -> tuple[Any, Any]:
    """`(columns, samples, WAVES × filters)`, and `(columns, samples, 1)`: whether anything was seen."""
    columns, positions, _ = fired.values.shape
    waves = (profiles(positions, fired.values.dtype) if xp is np else profiles(positions)) / positions
    sums = xp.reshape(xp.matmul(waves, fired.values), (columns, WAVES, -1, fired.filters))
    by_wave = xp.unstack(sums, axis=1)
    if fired.has_gaps:
        # A wave weighs departures from the mean, or where the gaps lie would pass for when the filter fires.
        cover = xp.unstack(xp.matmul(waves, fired.counted)[..., None], axis=1)
        total = xp.maximum(cover[0], 1e-9)
        mean = by_wave[0] / total
        by_wave = [mean, *((by_wave[w] - mean * cover[w]) / total for w in range(1, WAVES))]
    return xp.concatenate(by_wave, axis=2), xp.max(fired.counted, axis=1)[..., None]
