"""Choosing a bank's weights from standardized samples, without their labels."""

from collections.abc import Iterator
from itertools import pairwise
from math import comb
from typing import Any, NamedTuple

import numpy as np

from keras_incnn.bank import features, relations, shapes, summaries, thresholds
from keras_incnn.bank.features import PAIR_PLAIN, PAIR_SUMMED, PLAIN, Summed
from keras_incnn.bank.gaps import masked
from keras_incnn.bank.thresholds import ENOUGH, spread_out
from keras_incnn.ridge import Ridge

type Arrays = dict[str, np.ndarray]

NO_PAIRS = np.zeros((0, 2), int)

_FILTERS, _FILTERS_A_STEP, _MOST_FILTERS, _FEWEST_FILTERS = 3000, 8, 400, 30
# One sample's filters at all of its steps are in memory at once.
_FILTER_STEPS = 1 << 25
_PAIR_FILTERS = 500
_WAVE_SCALE = 0.7
_CHUNK_VALUES, _CHUNK_ROWS = 160_000, 3000
_FLOOR = 0.2
# A number is often a product of readings in the last row, as power is. The level comes first in any case.
_FACTORS_OF_A_NUMBER = ("level", "spread", "slope", "maximum", "recent level", "first value", "last value")


def sizes(steps: int, variables: int) -> tuple[int, list[int]]:
    """A variable's blends of summaries, and its filters in each stage. Stored models depend on them."""
    filters = min(min(_FILTERS, _FILTER_STEPS // steps) // variables, _FILTERS_A_STEP * steps, _MOST_FILTERS)
    filters, stages = max(filters, _FEWEST_FILTERS), len(shapes.tap_offsets(steps))
    near = [min(max(filters // 12, 8), 24), min(max(filters // 6, 12), 48)]
    far = (filters - sum(near)) // max(stages - 2, 1)
    return min(max(filters // 2, 48), 128), [*near, *[far] * stages][:stages]


class Family(NamedTuple):
    """Features of a column that are alike, from `start` to `end`, and their variance in all."""

    start: int
    end: int
    share: float
    kind: int
    """Families of a kind are tested together. Those of pairs are negative."""


def families(steps: int, variables: int, smooth: bool = False) -> list[Family]:
    """A variable's. The shares were chosen by cross-validation, and the solver moves on from them.

    For a `smooth` target, two thirds of the blends are `thresholds.fans`. Classes lose by them.
    """
    blends, filters = sizes(steps, variables)
    fans = range(PLAIN, PLAIN + 1 + len(thresholds.PLANES) * _fan(blends) * smooth, _fan(blends))
    ends = (PLAIN + blends + shapes.WAVES * np.cumsum([0, *filters])).tolist()
    near = ends[min(2, len(filters))]
    middle = ends[1 + len(filters) // 2] if len(filters) > 4 else ends[-1]
    found = [
        Family(0, 1, 0.3, 0),  # The level as it is, so that a weighted sum of sensors can be exact.
        Family(1, PLAIN, 0.7, 0),
        *(Family(start, end, 2.0, 1) for start, end in pairwise(fans)),
        Family(fans[-1], ends[0], 0.4, 1),  # Blends of summaries.
        Family(ends[0], near, 1.0, 2),  # Filters of up to three steps; then longer ones, and the longest.
        Family(near, middle, ((middle - near) / 300) ** 0.5, 3),
        Family(middle, ends[-1], 0.6 * ((ends[-1] - middle) / 300) ** 0.5, 4),
    ]
    return [family for family in found if family.end > family.start]


def _fan(blends: int) -> int:
    return blends // (len(thresholds.PLANES) + 1)


def pair_families(steps: int, variables: int) -> list[Family]:
    """A pair's. Stored models depend on their sizes."""
    gap = PAIR_PLAIN - summaries.OF_A_GAP * (len(features.PAIR_KNOTS) - 1)
    filters = sizes(steps, variables)[1]
    each = max(min(_PAIR_FILTERS // max(comb(variables, 2), 1), sum(filters) // 2) // len(filters), 4)
    return [
        Family(0, 1, 0.5, -5),  # The plain product.
        Family(1, gap, 0.5, -1),
        Family(gap, PAIR_PLAIN, 2.0, -2),
        Family(PAIR_PLAIN, PAIR_SUMMED, 0.3, -3),
        Family(PAIR_SUMMED, PAIR_SUMMED + shapes.WAVES * each * len(filters), 4.0, -4),
    ]


def chunks(X: Any) -> Iterator[np.ndarray]:
    """Parts of `X` whose filters' outputs stay in the processor's cache."""
    size = max(min(_CHUNK_VALUES // (X.shape[1] * X.shape[2]), 16 + _CHUNK_ROWS // X.shape[1]), 1)
    return (X[start : start + size] for start in range(0, len(X), size))


def place_singles(
    X: np.ndarray, seed: int, variables: np.ndarray, among: int, smooth: bool = False
) -> tuple[Arrays, np.ndarray]:
    """The weights of these `variables`' columns in a bank for `among` of them, and the features of `X`."""
    random, (blends, filters) = np.random.default_rng(seed), sizes(X.shape[1], among)
    batches = [masked(np, x, variables) for x in chunks(X)]
    means = (summaries.of_variables(np, series, summaries.moments(np, series)) for series in batches)
    totals = np.concatenate([summaries.totals(np, batch) for batch in means], axis=2)
    seen, weights = ~np.isnan(totals[:, 0]), {"usual": thresholds.usual(totals)}
    squashed = features.squash(np, totals, weights["usual"])
    plain = thresholds.plain_ramps(squashed + 0 * totals, features.KNOTS)
    kernels = [plain, thresholds.fans(squashed, seen, _fan(blends))] if smooth else [plain]
    kernels.append(
        thresholds.blends(squashed, seen, PLAIN + blends - sum(k.shape[2] for k in kernels), random)
    )
    weights["summary_kernel"] = np.concatenate(kernels, axis=2)
    weights["may_be_absent"] = np.asarray(~seen.all(axis=1), np.float32)[:, None, None]
    few = masked(np, X[spread_out(len(X), min(ENOUGH // 2, 8 + 16 * ENOUGH // X.shape[1]))], variables)
    for stage, (offsets, count) in enumerate(zip(shapes.tap_offsets(X.shape[1]), filters, strict=True)):
        taps = shapes.patches(np, few.values, offsets)[:, :-1]
        counted = np.broadcast_to(shapes.counted(few, offsets) > 0, taps[:, 0].shape).reshape(len(taps), -1)
        weights[f"kernel_{stage}"] = thresholds.filters(
            taps.reshape(*taps.shape[:2], -1), counted, count, random
        )

    kinds = families(X.shape[1], among, smooth)
    values = np.empty((len(seen), len(X), kinds[-1].end), np.float32)
    known, start = np.empty((3 + len(filters), len(seen), len(X), 1), np.float32), 0
    for series in batches:
        rows = slice(start, start := start + series.values.shape[2])
        singles = Summed([], squashed[:, :, rows], np.asarray(seen[:, rows, None], np.float32))
        parts = features.summary_parts(np, singles, weights) + features.shape_parts(np, series, weights)
        for part, span, flags in zip(parts, features.spans(parts), known, strict=True):
            values[:, rows, span], flags[:, rows] = part
    return weights | _standardize(values, known, features.spans(parts), kinds, among), values


def _standardize(
    values: np.ndarray,
    known: np.ndarray,
    spans: list[slice],
    kinds: list[Family],
    variables: int,
) -> Arrays:
    """Centre and scale `values` in place, so that one penalty suits them all."""
    centre, count = np.empty((2, len(values), 1, values.shape[2]), np.float32)
    for span, flags in zip(spans, known, strict=True):
        count[..., span] = np.maximum(flags.sum(axis=1, keepdims=True), 1)
        centre[..., span] = flags.mT @ values[..., span] / count[..., span]
    values -= centre
    for span, flags in zip(spans, known, strict=True):
        if not flags.all():
            values[..., span] *= flags
    spread = np.sqrt(np.einsum("vnf,vnf->vf", values, values)[:, None] / count)
    scale = np.concatenate([_scale(spread[..., span]) for span in spans], axis=2)
    for span in spans[3:]:
        scale[..., span.start + (span.stop - span.start) // shapes.WAVES : span.stop] *= _WAVE_SCALE
    scale *= _shares(kinds, variables)
    values *= scale
    return {"centre": centre, "scale": scale}


def pair_factors(pairs: int, smooth: bool = False) -> np.ndarray:
    """`(pairs, summaries, factors)`: picks the summaries that a pair multiplies."""
    names = _FACTORS_OF_A_NUMBER if smooth else summaries.NAMES[: features.MULTIPLIED]
    return np.tile(np.equal.outer(summaries.NAMES, names), (pairs, 1, 1)).astype(np.float32)


def place_pairs(
    X: np.ndarray, weights: Arrays, pairs: np.ndarray, among: int, smooth: bool = False
) -> tuple[Arrays, np.ndarray]:
    """As `place_singles`, given the variables' `weights`."""
    used, local = np.unique(pairs, return_inverse=True)
    placed = restricted(weights, used) | {"pair_line": relations.lines(X[:, :, used], local)}
    found, filtered, kinds = [], [], pair_families(X.shape[1], among)
    for series in (masked(np, x, used) for x in chunks(X)):
        basis = summaries.moments(np, series)
        joint = summaries.of_pairs(np, series, basis, local, placed["pair_line"])
        found.append([summaries.totals(np, m) for m in (summaries.of_variables(np, series, basis), joint)])
        filtered.append(features.pair_shapes(np, series, placed, local, kinds[-1].end))
    own, totals = (np.concatenate(each, axis=2) for each in zip(*found, strict=True))
    placed["pair_usual"] = thresholds.usual(totals)
    seen = np.asarray(~np.isnan(own[:, 0, :, None]), np.float32)
    singles = Summed([], features.squash(np, own, placed["usual"]), seen)
    both = Summed([], features.squash(np, totals, placed["pair_usual"]), seen[local].prod(axis=1))
    placed["pair_kernel"] = thresholds.plain_ramps(both.squashed + 0 * totals, features.PAIR_KNOTS)
    plain = features.ramps(
        np, singles.squashed[..., spread_out(len(X), 2 * ENOUGH)], placed["summary_kernel"][..., :PLAIN]
    )
    plain -= plain.mean(axis=1, keepdims=True)
    placed["pair_axes"] = np.linalg.eigh(plain.mT @ plain)[1][local, :, -features.OWN_AXES :]

    factors = {"pair_factors": pair_factors(len(pairs), smooth)}
    values = features.impure(np, singles, both, np.concatenate(filtered, axis=1), placed | factors, local)
    values *= both.seen
    alone = features.own_axes(np, singles, placed, local) * both.seen
    count, cross = np.maximum(both.seen.sum(axis=1, keepdims=True), 1), alone.mT @ values
    squares = np.einsum("pnf,pnf->pf", values, values)[:, None] / count - (cross[:, -1:] / count) ** 2
    # With few samples the regression would fit the interaction itself. Centred factors must then suffice.
    penalty = np.r_[np.full(2 * features.OWN_AXES, 3 + 3e4 / len(X)), 1e-6]
    placed["pair_additive"] = Ridge(alone.mT @ alone, penalty).weights(cross).astype(np.float32)
    spreads = np.split(np.sqrt(squares.clip(0)), [PAIR_SUMMED], axis=2)
    placed["pair_scale"] = np.concatenate([_scale(each, least=2e-3) for each in spreads], 2) * _shares(
        kinds, among
    )
    values -= alone @ placed["pair_additive"]
    values *= placed["pair_scale"]
    # Files hold the weights in this order.
    return {name: array for name, array in placed.items() if is_of_pairs(name)} | factors, values


def joined(groups: list[Arrays]) -> Arrays:
    """The weights of several groups of columns, as those of one bank."""
    return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}


def is_of_pairs(name: str) -> bool:
    """Whether a weight has a row for each pair. The others have one for each variable."""
    return name.startswith("pair_")


def restricted(weights: Arrays, variables: Any, pairs: Any = slice(None)) -> Arrays:
    """The weights of these variables' and these pairs' columns."""
    return {name: array[pairs if is_of_pairs(name) else variables] for name, array in weights.items()}


def needed(weights: Arrays, pairs: np.ndarray, variables: Any, kept: Any) -> tuple[Arrays, Any, Any]:
    """What the columns of these `variables` and of the `kept` ones of `pairs` need.

    That is their weights, all the variables that they see, and the pairs as positions among those.
    """
    seen = np.union1d(variables, pairs[kept].ravel()).astype(int)
    seen = seen if len(seen) else np.zeros(1, int)  # One stays in any case, so that no array is empty.
    return restricted(weights, seen, kept), seen, np.searchsorted(seen, pairs[kept])


def _scale(spread: np.ndarray, least: float = 1e-5) -> np.ndarray:
    """A feature that hardly varies here must not explode on new samples."""
    floor = _FLOOR * spread.mean(axis=2, keepdims=True) + 1e-3
    return np.where(spread > least, 1 / (spread + floor), 0).astype(np.float32)


def _shares(kinds: list[Family], variables: int) -> np.ndarray:
    widths = np.array([kind.end - kind.start for kind in kinds])
    return np.repeat(np.sqrt([kind.share for kind in kinds] / widths / variables), widths).astype(np.float32)
