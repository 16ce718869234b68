"""From standardized samples to the features of each column.

A variable's column has ramps of its `summaries`, then the pooled filters of each stage of `shapes`. A pair's
column has ramps of its own summaries, and products of its variables' summaries and of their filters, less
whatever of those the variables give one by one.
Every feature is centred on the training samples, and is 0 where it has nothing to see.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from keras_incnn.bank import shapes, summaries
from keras_incnn.bank.arrays import Weights, ramp
from keras_incnn.bank.gaps import Masked

# Stored models depend on these. The knots are quantiles, and lie close in the tails, where faults are.
KNOTS = (0, 0.01, 0.04, 0.12, 0.3, 0.5, 0.7, 0.88, 0.96, 0.99, 1)
PAIR_KNOTS = (0, 0.05, 0.3, 0.7, 0.95, 1)
MULTIPLIED = 7
OWN_AXES = 20
_SQUASH = 2.5

SUMMARIES = len(summaries.NAMES)
PLAIN = SUMMARIES * len(KNOTS)
"""A variable's first features see one summary each: a line for each, then its ramps between the knots."""
PAIR_PLAIN = summaries.OF_A_PAIR * len(PAIR_KNOTS)
PAIR_SUMMED = PAIR_PLAIN + (MULTIPLIED + 1) ** 2
"""A pair multiplies `MULTIPLIED` summaries of each variable, and how unusual its level is."""


class Part(NamedTuple):
    """Features `(columns, samples, width)` before centring, and 1 where they had something to see."""

    values: Any
    known: Any


class Summed(NamedTuple):
    """Some columns' summaries, step by step and `squashed`; and whether each column saw anything."""

    means: list[summaries.Mean]
    squashed: Any
    seen: Any


def features(xp: Any, series: Masked, weights: Weights, pairs: np.ndarray) -> list[Any]:
    """`(columns, samples, width)` for the variables and, if there are any, for the pairs."""
    singles, both = summed(xp, series, weights, pairs)
    parts = summary_parts(xp, singles, weights) + shape_parts(xp, series, weights)
    found = [xp.concatenate(standardized(parts, weights), axis=2)]
    return found if both is None else [*found, pair_features(xp, series, singles, both, weights, pairs)]


def summed(xp: Any, series: Masked, weights: Weights, pairs: np.ndarray) -> tuple[Summed, Summed | None]:
    """The summaries of the variables, and of the pairs if there are any."""
    basis, seen = summaries.moments(xp, series), xp.max(series.seen, axis=1)[..., None]
    means = summaries.of_variables(xp, series, basis)
    singles = Summed(means, squash(xp, summaries.totals(xp, means), weights["usual"]), seen)
    if not len(pairs):
        return singles, None
    means = summaries.of_pairs(xp, series, basis, pairs, weights["pair_line"])
    seen = xp.multiply(*summaries.sides(xp, seen, pairs))
    return singles, Summed(means, squash(xp, summaries.totals(xp, means), weights["pair_usual"]), seen)


def squash(xp: Any, totals: Any, usual: Any) -> Any:
    """Summaries as distances from their median, in spreads, with the far ones drawn in. Unknown is 0."""
    distance = xp.where(xp.isnan(totals), 0.0, totals - usual[:, :, :1]) * usual[:, :, 1:]
    near = xp.clip(distance, -_SQUASH, _SQUASH)
    beyond = distance - near
    return near + beyond / (1 + xp.abs(beyond) / _SQUASH)


def ramps(xp: Any, squashed: Any, kernel: Any) -> Any:
    """`(columns, samples, width)` from `(columns, summaries, samples)`. The kernel's last row is the bias."""
    rows = xp.concatenate([squashed, xp.ones_like(squashed[:, :1])], axis=1)
    return ramp(xp, xp.transpose(rows, (0, 2, 1)), kernel)


def summary_parts(xp: Any, singles: Summed, weights: Weights) -> list[Part]:
    kernel, missing = weights["summary_kernel"], PLAIN - len(KNOTS) + 1
    # That a variable is absent counts only if it was sometimes absent in training.
    known = singles.seen, xp.maximum(singles.seen, weights["may_be_absent"]), singles.seen
    kernels = kernel[:, :, :missing], kernel[:, :, missing:PLAIN], kernel[:, :, PLAIN:]
    return [Part(ramps(xp, singles.squashed, k), seen) for k, seen in zip(kernels, known, strict=True)]


def shape_parts(xp: Any, series: Masked, weights: Weights) -> list[Part]:
    return [Part(*shapes.pooled(xp, fired)) for fired in single_stages(xp, series, weights)]


def single_stages(xp: Any, series: Masked, weights: Weights) -> Iterator[shapes.Fired]:
    for stage, offsets in enumerate(shapes.tap_offsets(series.values.shape[1])):
        yield shapes.of_variables(xp, series, offsets, weights[f"kernel_{stage}"])


def pair_stages(
    xp: Any, series: Masked, weights: Weights, pairs: np.ndarray, width: int
) -> Iterator[shapes.Fired]:
    """For pairs' columns of `width` features."""
    stages, start = shapes.tap_offsets(series.values.shape[1]), weights["summary_kernel"].shape[2]
    filters = (width - PAIR_SUMMED) // (shapes.WAVES * len(stages))
    for stage, offsets in enumerate(stages):
        kernel = weights[f"kernel_{stage}"]
        centre = weights["centre"][:, :, start : start + kernel.shape[2]]
        yield shapes.of_pairs(xp, series, offsets, kernel, centre, pairs, filters)
        start += shapes.WAVES * kernel.shape[2]


def pair_shapes(xp: Any, series: Masked, weights: Weights, pairs: np.ndarray, width: int) -> Any:
    stages = pair_stages(xp, series, weights, pairs, width)
    return xp.concatenate([shapes.pooled(xp, fired)[0] for fired in stages], axis=2)


def spans(parts: list[Part]) -> list[slice]:
    """Where each of a column's first parts lies among its features."""
    ends = np.cumsum([part.values.shape[2] for part in parts]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def standardized(parts: list[Part], weights: Weights) -> list[Any]:
    return [
        (part.values - weights["centre"][:, :, span]) * (part.known * weights["scale"][:, :, span])
        for part, span in zip(parts, spans(parts), strict=True)
    ]


def pair_features(
    xp: Any, series: Masked, singles: Summed, both: Summed, weights: Weights, pairs: np.ndarray
) -> Any:
    filtered = pair_shapes(xp, series, weights, pairs, weights["pair_scale"].shape[2])
    additive = xp.matmul(own_axes(xp, singles, weights, pairs), weights["pair_additive"])
    return (impure(xp, singles, both, filtered, weights, pairs) - additive) * (
        both.seen * weights["pair_scale"]
    )


def impure(xp: Any, singles: Summed, both: Summed, filtered: Any, weights: Weights, pairs: np.ndarray) -> Any:
    """The pairs' features, with what their variables could give alone still in them."""
    squashed = xp.transpose(singles.squashed, (0, 2, 1))
    picked = (xp.matmul(xp.take(squashed, side, axis=0), weights["pair_factors"]) for side in pairs.T)
    a, b = (xp.concatenate([own, xp.abs(own[..., :1]) - 0.7], axis=2) / 2 for own in picked)
    products = xp.reshape(a[..., None] * b[:, :, None], (len(pairs), -1, PAIR_SUMMED - PAIR_PLAIN))
    return xp.concatenate([ramps(xp, both.squashed, weights["pair_kernel"]), products, filtered], axis=2)


def own_axes(xp: Any, singles: Summed, weights: Weights, pairs: np.ndarray) -> Any:
    """`(pairs, samples, 2 × OWN_AXES + 1)`: the main axes of each side's plain features, and a 1."""
    used, sides = np.unique(pairs, return_inverse=True)
    kernel = xp.take(weights["summary_kernel"][:, :, :PLAIN], used, axis=0)
    plain = ramps(xp, xp.take(singles.squashed, used, axis=0), kernel)
    a, b = (xp.matmul(xp.take(plain, sides[:, i], axis=0), weights["pair_axes"][:, i]) for i in (0, 1))
    return xp.concatenate([a, b, xp.ones_like(a[..., :1])], axis=2)


def split_kernel(xp: Any, kernel: Any, weights: Weights) -> list[Any]:
    """The last layer's `(features, outputs)` as `(columns, width, outputs)` for variables, and any pairs."""
    (variables, _, width), outputs = weights["scale"].shape, kernel.shape[1]
    heads = [xp.reshape(kernel[: variables * width], (variables, width, outputs))]
    if kernel.shape[0] > variables * width:
        heads.append(xp.reshape(kernel[variables * width :], (-1, weights["pair_scale"].shape[2], outputs)))
    return heads
