"""A column's score, split over time.

A filter's part goes to the steps under its taps. A summary's goes to the steps that pull it away from what
is usual. Whatever rounding and gaps leave over is spread evenly, so that the cells sum to the score.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from keras_incnn.bank import features, placing, shapes
from keras_incnn.bank.arrays import Weights
from keras_incnn.bank.features import MULTIPLIED, PAIR_PLAIN, PAIR_SUMMED, Summed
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
    found, spans = features.standardized(parts, weights), features.spans(parts)
    seen = _by_sample(xp, series.seen + xp.zeros_like(series.values))
    arose = _where_they_arose(xp, singles, weights["usual"])

    stages, first = features.single_stages(xp, series, weights), spans[2].stop
    filtered = _of_filters(
        xp, stages, (heads[0] * _down(xp, weights["scale"]))[:, first:], pick, weights["centre"][..., first:]
    )
    summed = xp.concatenate(found[:3], axis=2)
    credit = _credit(xp, summed, heads[0][:, :first], _owners(xp, weights["summary_kernel"]), pick)
    whole = [filtered * seen + xp.matmul(arose, credit)]
    totals = [pick(xp.matmul(xp.concatenate(found, axis=2), heads[0])[:, :, None])]

    if both is not None:
        values = features.pair_features(xp, series, singles, both, weights, pairs)
        own = _credit(
            xp, values[..., :PAIR_PLAIN], heads[1][:, :PAIR_PLAIN], _owners(xp, weights["pair_kernel"]), pick
        )
        # A product is half of each of its factors' summaries. The last factor is of the level.
        factors = np.eye(MULTIPLIED, dtype=np.float32)[[*range(MULTIPLIED), 0]] / 2
        owners = np.hstack([np.repeat(factors, len(factors), axis=0), np.tile(factors, (len(factors), 1))])
        shared = _credit(
            xp, values[..., PAIR_PLAIN:PAIR_SUMMED], heads[1][:, PAIR_PLAIN:PAIR_SUMMED], owners[None], pick
        )
        picked = (xp.matmul(side, weights["pair_factors"][:, None]) for side in sides(xp, arose, pairs))
        arose = xp.concatenate([_where_they_arose(xp, both, weights["pair_usual"]), *picked], axis=3)
        stages = features.pair_stages(xp, series, weights, pairs, heads[1].shape[1])
        filtered = _of_filters(
            xp, stages, (heads[1] * _down(xp, weights["pair_scale"]))[:, PAIR_SUMMED:], pick
        )
        either = xp.maximum(*sides(xp, seen, pairs)) * both.seen[..., None]
        whole.append(filtered * either + xp.matmul(arose, xp.concatenate([own, shared], axis=2)))
        totals.append(pick(xp.matmul(values, heads[1])[:, :, None]))
        seen = xp.concatenate([seen, either], axis=0)

    spread = xp.concatenate(whole, axis=0)
    if usual is not None:
        spread -= usual * seen
    left = xp.concatenate(totals, axis=0) - xp.sum(spread, axis=2, keepdims=True)
    evenly = seen + 1e-9
    return spread + left * evenly / xp.sum(evenly, axis=2, keepdims=True)


def usual_cells(X: np.ndarray, weights: Weights, pairs: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """`(outputs, time, terms)`: what the standardized samples `X` clearly have in common. It sums to 0."""
    heads = features.split_kernel(np, kernel, weights)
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
    xp: Any, stages: Iterable[shapes.Fired], head: Any, pick: Callable[[Any], Any], centre: Any = None
) -> Any:
    """`head` and `centre` are those of the stages' pooled features, the head with their scale in it."""
    total, start, steps = 0, 0, None
    for stage, (values, counted, filters, _) in enumerate(stages):
        columns, positions, _ = values.shape
        # The first stage has a position for every step.
        steps, span = steps or positions, slice(start, start := start + shapes.WAVES * filters)
        values, waves = xp.reshape(values, (columns, positions, -1, filters)), shapes.profiles(positions).T
        if centre is not None:
            # The training mean of each filter at each position, as far as the waves know it.
            by_wave = xp.reshape(centre[..., span], (columns, -1, filters))
            values = values - xp.matmul(waves * np.array([1, 2, 2], np.float32), by_wave)[:, :, None]
        by_position = xp.matmul(waves, xp.reshape(head[:, span], (columns, shapes.WAVES, -1)))
        scores = xp.matmul(values, xp.reshape(by_position, (columns, positions, filters, -1)))
        scores = pick(xp.transpose(scores, (0, 2, 1, 3))) * _by_sample(xp, share_of_total(xp, counted))
        # All filters use the middle taps, and only the longest use the outer ones.
        offsets = shapes.tap_offsets(steps)[stage].tolist()
        taper = np.bartlett(len(offsets) + 2)[1:-1]
        for offset, share in zip(offsets, (taper / taper.sum()).tolist(), strict=True):
            total += xp.pad(scores * share, [(0, 0), (0, 0), (offset, offsets[-1] - offset), (0, 0)])
    return total


def _down(xp: Any, scale: Any) -> Any:
    return xp.transpose(scale, (0, 2, 1))
