"""A column's score, split over time.

A filter's part goes to the steps under its taps. A summary's goes to the steps that pull it away from what
is usual. Whatever rounding and gaps leave over is spread evenly, so that the cells sum to the score.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from keras_incnn.bank import features, placing, shapes
from keras_incnn.bank.arrays import Weights
from keras_incnn.bank.features import MULTIPLIED, PAIR_PLAIN, Summed
from keras_incnn.bank.gaps import Masked, masked, share_of_total
from keras_incnn.bank.summaries import sides
from keras_incnn.bank.thresholds import spread_out

_USUAL_VALUES = 400_000


def cells(
    xp: Any,
    series: Masked,
    weights: Weights,
    pairs: np.ndarray,
    heads: list[Any],
    pick: Callable[[Any], Any],
    usual: Any = None,
) -> Any:
    """`(columns, samples, time, outputs)`.

    Args:
        heads: `(columns, width, outputs)` for the variables and for the pairs.
        pick: Reduces the last axis of `(columns, samples, any, outputs)` to the outputs that are wanted.
        usual: `(columns, 1 or samples, time, picked outputs)`: cells that all samples have in common.
    """
    singles, both = features.summed(xp, series, weights, pairs)
    parts = features.summary_parts(xp, singles, weights) + features.shape_parts(xp, series, weights)
    found, spans = features.standardized(xp, parts, weights), features.spans(parts)
    seen = _by_sample(xp, series.seen + xp.zeros_like(series.values))
    arose = _where_they_arose(xp, singles, weights["usual"])

    filtered = 0
    for stage, offsets in enumerate(shapes.tap_offsets(series.values.shape[1])):
        span = spans[3 + stage]
        head = heads[0][:, span] * xp.transpose(weights["scale"][:, :, span], (0, 2, 1))
        filtered += _of_filters(
            xp, series, offsets, weights[f"kernel_{stage}"], weights["centre"][..., span], head, pick
        )
    summed, first = xp.concatenate(found[:3], axis=2), spans[2].stop
    credit = _credit(xp, summed, heads[0][:, :first], _owners(xp, weights["summary_kernel"]), pick)
    whole = [filtered * seen + xp.matmul(arose, credit)]
    totals = [pick(xp.matmul(xp.concatenate(found, axis=2), heads[0])[:, :, None])]

    if both is not None:
        values = features.pair_features(xp, singles, both, weights, pairs)
        own = _credit(
            xp, values[..., :PAIR_PLAIN], heads[1][:, :PAIR_PLAIN], _owners(xp, weights["pair_kernel"]), pick
        )
        # A product is half of each of its factors' summaries. The last factor is of the level.
        factors = np.eye(MULTIPLIED, dtype=np.float32)[[*range(MULTIPLIED), 0]] / 2
        owners = np.hstack([np.repeat(factors, len(factors), axis=0), np.tile(factors, (len(factors), 1))])
        shared = _credit(xp, values[..., PAIR_PLAIN:], heads[1][:, PAIR_PLAIN:], owners[None], pick)
        arose = xp.concatenate(
            [_where_they_arose(xp, both, weights["pair_usual"]), *sides(xp, arose[..., :MULTIPLIED], pairs)],
            axis=3,
        )
        whole.append(xp.matmul(arose, xp.concatenate([own, shared], axis=2)))
        totals.append(pick(xp.matmul(values, heads[1])[:, :, None]))
        seen = xp.concatenate([seen, xp.maximum(*sides(xp, seen, pairs)) * both.seen[..., None]], axis=0)

    spread = xp.concatenate(whole, axis=0)
    if usual is not None:
        spread -= usual * seen
    left = xp.concatenate(totals, axis=0) - xp.sum(spread, axis=2, keepdims=True)
    evenly = seen + 1e-9
    return spread + left * evenly / xp.sum(evenly, axis=2, keepdims=True)


def usual_cells(X: np.ndarray, weights: Weights, pairs: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`(outputs, time, terms)`: what the standardized samples `X` clearly have in common. It sums to 0."""
    heads = features.split_kernel(np, kernel, X.shape[2], len(pairs))
    count = min(max(_USUAL_VALUES // (X[0].size * kernel.shape[1]), 12), 48)
    few = X[spread_out(len(X), count)]
    found = [
        cells(np, masked(np, x), weights, pairs, heads, lambda scores: scores) for x in placing.chunks(few)
    ]
    joined = np.concatenate(found, axis=1)
    joined -= joined.mean(axis=2, keepdims=True)
    mean, noise = joined.mean(axis=1), joined.var(axis=1) / len(few)
    mean *= (1 - 9 * noise / (mean**2 + 1e-20)).clip(0)
    return np.asarray(mean - mean.mean(axis=1, keepdims=True), np.float32).T


def _by_sample(xp: Any, array: Any) -> Any:
    """`(columns, samples, time, 1)` from `(columns, time, samples)`."""
    return xp.transpose(array, (0, 2, 1))[..., None]


def _where_they_arose(xp: Any, summed: Summed, usual: Any) -> Any:
    """`(columns, samples, time, summaries)`, summing to 1 over time."""
    shares = []
    for index, (weight, value) in enumerate(summed.means):
        row = slice(index, index + 1)
        pull = (value - usual[:, row, :1]) * xp.sign(summed.squashed[:, row])
        shares.append(share_of_total(xp, weight * (xp.maximum(pull, 0.0) + 1e-9)))
    return xp.transpose(xp.stack(shares, axis=3), (0, 2, 1, 3))


def _owners(xp: Any, kernel: Any) -> Any:
    """`(columns, ramps, summaries)`: how much each ramp is of each summary."""
    return xp.transpose(share_of_total(xp, kernel[:, :-1] * kernel[:, :-1]), (0, 2, 1))


def _credit(xp: Any, values: Any, head: Any, owners: Any, pick: Callable[[Any], Any]) -> Any:
    """`(columns, samples, summaries, outputs)`: each summary's part of `values @ head`."""
    columns, width, outputs = head.shape
    joint = xp.reshape(owners[..., None] * head[:, :, None], (columns, width, -1))
    return pick(xp.reshape(xp.matmul(values, joint), (columns, -1, owners.shape[2], outputs)))


def _of_filters(
    xp: Any,
    series: Masked,
    offsets: np.ndarray,
    kernel: Any,
    centre: Any,
    head: Any,
    pick: Callable[[Any], Any],
) -> Any:
    fired, counted = shapes.activations(xp, series, offsets, kernel), shapes.counted(series, offsets)
    (variables, _, filters), positions, outputs = kernel.shape, fired.shape[1], head.shape[2]
    waves = shapes.profiles(positions)
    # The training mean of each filter at each position, as far as the waves know it.
    typical = xp.matmul(
        waves.T * np.asarray([1, *[2] * (shapes.WAVES - 1)], np.float32),
        xp.reshape(centre, (variables, -1, filters)),
    )
    fired = xp.reshape(fired, (variables, positions, -1, filters)) - typical[:, :, None]
    by_wave = xp.reshape(head, (variables, 1, shapes.WAVES, filters * outputs))
    by_position = xp.reshape(xp.matmul(waves.T, by_wave), (variables, positions, filters, outputs))
    scores = pick(xp.transpose(xp.matmul(fired, by_position), (0, 2, 1, 3)))
    scores *= _by_sample(xp, share_of_total(xp, counted))
    # All filters use the middle taps, and only the longest use the outer ones.
    taper = np.bartlett(len(offsets) + 2)[1:-1]
    return sum(
        xp.pad(scores * float(share), [(0, 0), (0, 0), (offset, int(offsets[-1]) - offset), (0, 0)])
        for offset, share in zip(offsets.tolist(), taper / taper.sum(), strict=True)
    )
