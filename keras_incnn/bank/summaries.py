"""Numbers that sum up a variable, or a pair, over a whole window.

Each is a weighted mean over time of a value a step. That lets the gaps out of it, and says when it arose.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from keras_incnn.bank.arrays import anywhere, as_float
from keras_incnn.bank.gaps import Masked, share_of_total
from keras_incnn.bank.shapes import profiles

# In the order of `of_variables`. Stored models depend on it.
NAMES = (
    *("level", "spread", "slope", "roughness", "minimum", "maximum", "time of peak"),
    *("memory", "recent level", "end of the line", "first value", "last value", "missing"),
)
LAGS = 6
OF_A_GAP = 4  # They come last.
OF_A_PAIR = 11 + 2 * LAGS + OF_A_GAP
_TINY = 1e-10


class Mean(NamedTuple):
    """Arrays of `(columns, time, samples)`. `weight` sums to 1 over time, or to 0 if nothing is seen."""

    weight: Any
    value: Any


class Moments(NamedTuple):
    """What the summaries of variables and of pairs both start from."""

    weight: Any
    deviation: Any
    spread: Any
    change: Any
    change_seen: Any


def moments(xp: Any, series: Masked) -> Moments:
    values, seen = series.values, series.seen
    weight = share_of_total(xp, seen)
    deviation = values - _weighted_sum(xp, weight, values)
    spread = xp.sqrt(_weighted_sum(xp, weight, deviation * deviation) + _TINY)
    change = values - xp.concatenate([values[:, :1], values[:, :-1]], axis=1)
    return Moments(weight, deviation, spread, change, seen * _delayed(xp, seen, 1))


def of_variables(xp: Any, series: Masked, basis: Moments) -> list[Mean]:
    values, seen, steps = series.values, series.seen, series.values.shape[1]
    weight, deviation, spread, change, change_seen = basis
    clock = np.linspace(-1, 0, steps, dtype=np.float32)[None, :, None]
    middle = _sum(xp, weight * clock)
    offset = xp.subtract(clock, middle)
    slope = deviation * (offset / (_sum(xp, weight * offset * offset) + 1e-3))
    scaled, neighbours = deviation / (spread + 1e-3), share_of_total(xp, change_seen)
    rank = xp.cumsum(seen, axis=1)
    peak = _at_largest(xp, values, series)
    return [
        Mean(weight, values),
        Mean(weight, deviation * deviation / spread),
        Mean(weight, slope),
        Mean(neighbours, xp.abs(change)),
        Mean(_at_largest(xp, -values, series), values),
        Mean(peak, values),
        Mean(peak, offset),
        Mean(neighbours, scaled * _delayed(xp, scaled, 1)),
        Mean(share_of_total(xp, seen * np.exp(5 * clock)), values),
        Mean(weight, values - slope * middle),
        Mean(seen * as_float(xp, rank < 1.5), values),
        Mean(seen * as_float(xp, rank > rank[:, -1:] - 0.5), values),
        Mean(share_of_total(xp, series.inside), 1 - seen),
    ]


def of_pairs(xp: Any, series: Masked, basis: Moments, pairs: np.ndarray, line: Any) -> list[Mean]:
    """Products of something centred from each side, which neither variable could give alone.

    `line (pairs, 3, 1)` weighs the two variables and a constant into their gap from their usual relation.
    """

    def both_of(array: Any) -> tuple[Any, Any]:
        return sides(xp, array, pairs)

    def product(array: Any) -> Any:
        return xp.multiply(*both_of(array))

    steps = series.values.shape[1]
    seen_a, seen_b = both_of(series.seen)
    both = share_of_total(xp, seen_a * seen_b)
    steps_of_both = share_of_total(xp, product(basis.change_seen))
    value = xp.clip(series.values, -4.0, 4.0)
    (a, b), (far_a, far_b) = both_of(value), both_of(xp.minimum(xp.abs(value), 2.0) - 0.78)
    scaled = basis.deviation / (basis.spread + 1e-3)
    moves_a, moves_b = both_of(scaled)
    waves, together = profiles(steps)[:, None, :, None], a * b
    raw_a, raw_b = both_of(series.values)
    apart, opposed = xp.abs(raw_a - raw_b), xp.abs(raw_a + raw_b)
    means = [Mean(both, v) for v in (together, together * waves[1], together * waves[2])]
    means += [Mean(both, v) for v in (a * far_b, far_a * b, far_a * far_b, moves_a * moves_b)]
    means += [
        Mean(both, product(xp.clip(3 * value, -1.0, 1.0))),
        Mean(both, product(xp.abs(scaled) - 0.8)),
        # Near 1 or -1 while the two follow each other closely, so that a slight break shows.
        Mean(both, (opposed - apart) / (opposed + apart + 0.01)),
        Mean(
            steps_of_both,
            product(xp.clip(basis.change / (basis.spread + 1e-3), -3.0, 3.0)),
        ),
    ]
    for lag in _lags(steps):
        early_a, early_b = _delayed(xp, moves_a, lag), _delayed(xp, moves_b, lag)
        means.append(Mean(share_of_total(xp, _delayed(xp, seen_a, lag) * seen_b), early_a * moves_b))
        means.append(Mean(share_of_total(xp, seen_a * _delayed(xp, seen_b, lag)), moves_a * early_b))
    gap = line[:, :1] * raw_a + line[:, 1:2] * raw_b + line[:, 2:]
    wobble = gap - _weighted_sum(xp, both, gap)
    means += [Mean(both, v) for v in (gap, xp.abs(gap), xp.abs(wobble))]
    return [*means, Mean(steps_of_both, xp.abs(gap - _delayed(xp, gap, 1)))]


@cache
def _lags(steps: int) -> np.ndarray:
    return np.geomspace(1, max(LAGS, steps // 4), LAGS).round().clip(np.arange(1, LAGS + 1)).astype(int)


def sides(xp: Any, array: Any, pairs: np.ndarray) -> tuple[Any, Any]:
    """The rows of `array` for the pairs' first and second variables. One row stands for all."""
    if array.shape[0] == 1:
        return array, array
    return xp.take(array, pairs[:, 0], axis=0), xp.take(array, pairs[:, 1], axis=0)


def totals(xp: Any, means: list[Mean]) -> Any:
    """The summaries, `(columns, summaries, samples)`, with NaN for each that had nothing to see."""
    sums = [_weighted_sum(xp, *mean) for mean in means]
    zeros, weights = xp.zeros_like(sums[0]), {id(mean.weight): mean.weight for mean in means}

    def joined(parts: list[Any]) -> Any:
        return xp.concatenate([p if p.shape[::2] == zeros.shape[::2] else p + zeros for p in parts], axis=1)

    # Many summaries share their weights.
    seen = joined([_sum(xp, weight) for weight in weights.values()])
    if not anywhere(xp, unknown := seen < 0.5):
        return joined(sums)
    places = np.array([list(weights).index(id(mean.weight)) for mean in means])
    return xp.where(xp.take(unknown, places, axis=1), np.nan, joined(sums))


def _weighted_sum(xp: Any, weight: Any, value: Any) -> Any:
    if xp is np:
        return np.einsum("...tn,...tn->...n", weight, value)[:, None]
    return _sum(xp, weight * value)


def _sum(xp: Any, array: Any) -> Any:
    return xp.sum(array, axis=1, keepdims=True)


def _delayed(xp: Any, array: Any, lag: int) -> Any:
    if xp is not np:
        return xp.pad(array, [(0, 0), (int(lag), 0), (0, 0)])[:, : array.shape[1]]
    delayed = np.zeros_like(array)
    delayed[:, lag:] = array[:, :-lag]
    return delayed


def _at_largest(xp: Any, values: Any, series: Masked) -> Any:
    if series.has_gaps:
        values = values - 1e6 * (1 - series.seen)
    largest = as_float(xp, values >= xp.max(values, axis=1, keepdims=True))
    return share_of_total(xp, largest * series.seen)
