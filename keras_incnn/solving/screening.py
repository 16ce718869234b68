"""Rank all pairs or triples cheaply, so that only the promising ones need filters of their own."""

import numpy as np
from scipy.special import ndtri

from keras_incnn.data.traits import OF_A_VARIABLE, Signal
from keras_incnn.data.validation import Series

_SAMPLES = (500, 4000)
_MOST_PRODUCTS = 1 << 32  # Samples × steps × variables².
_WITNESSES = 48
_MOST_OUTPUTS = 4
_TRAITS = ("level", "spread", "roughness", "maximum", "minimum", "slope")


def rank_pairs(
    X: Series, residuals: np.ndarray, seed: int | None = None, units: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """All pairs of variables, best first, by how well they explain an additive model's `residuals`.

    `X` is `(samples, time, variables)`, with NaN for gaps, and `residuals` is `(samples, outputs)`. Returns
    the pairs, `(pairs, 2)`, and their scores: the largest squared z-score among products of the values and
    their sizes, at lags, in the last row and of summaries, and the gap between the two variables.
    Noise scores about 5 to 25. `seed` picks the samples that are used when there are very many.
    Without each sample's unit of evidence in `units`, sensors that drift would come first.

    >>> X = np.random.default_rng(0).normal(size=(300, 8, 5))
    >>> sign = np.sign((X[:, :, 1] * X[:, :, 3]).sum(axis=1))
    >>> rank_pairs(X, np.stack([sign, -sign], axis=1))[0][0].tolist()
    [1, 3]
    """
    values, scorer = _prepare(X, residuals, seed, units)
    steps, variables = values.shape[1:]
    within = _standardized(values - values.mean(axis=1, keepdims=True))
    shapes = _standardized(np.concatenate([values, np.abs(values)], axis=2))
    traits = _standardized(
        summaries(values.transpose(0, 2, 1)).transpose(1, 0, 2).reshape(len(values), 1, -1)
    )
    lean = within.max(axis=1, keepdims=True) + within.min(axis=1, keepdims=True)
    bends = np.diff(values, 2, axis=1) if steps > 2 else 0 * values
    leans = _standardized(
        np.dstack([lean, bends.max(axis=1, keepdims=True) + bends.min(axis=1, keepdims=True)])
    )
    views = [(shapes, shapes), (traits, traits), (leans, leans), (values[:, -1:], values[:, -1:])]
    views += [(within[:, lag:], within[:, : steps - lag]) for lag in lags(steps)[1:]]
    best = np.maximum(
        scorer.of_products(values, values, gaps=True), scorer.of_products(within, within, gaps=True)
    )
    for view in views:
        table = scorer.of_products(*view)
        best = np.maximum(
            best, table.reshape(-1, variables, len(table) // variables, variables).max(axis=(0, 2))
        )
    pairs = np.stack(np.triu_indices(variables, 1), axis=1)
    return _best_first(pairs, np.maximum(best, best.T)[pairs[:, 0], pairs[:, 1]])


def rank_triples(
    X: Series, residuals: np.ndarray, seed: int | None = None, units: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """As `rank_pairs`, for triples, by the products of their values and of their means."""
    values, scorer = _prepare(X, residuals, seed, units)
    triples, scores = [], []
    for first in range(values.shape[2] - 2):
        best = np.zeros(1)
        for series in (values, values.mean(axis=1, keepdims=True)):
            later = np.ascontiguousarray(series[:, :, first + 1 :])
            best = np.maximum(best, scorer.of_products(later * series[:, :, first, None], later))
        second, third = np.triu_indices(len(best), 1)
        triples.append(np.stack([np.full_like(second, -1), second, third], axis=1) + first + 1)
        scores.append(best[second, third])
    return _best_first(np.concatenate(triples), np.concatenate(scores))


def normal_scores(series: np.ndarray) -> np.ndarray:
    """The values replaced by normal quantiles of their ranks: no units and no outliers. A gap is 0."""
    seen, scores = ~np.isnan(series), np.zeros(series.shape, np.float32)
    _, place, counts = np.unique(series[seen], return_inverse=True, return_counts=True)
    scores[seen] = ndtri((counts.cumsum() - counts / 2) / len(place))[place]
    return scores


def summaries(series: np.ndarray) -> np.ndarray:
    """`(7, ...)` for series `(..., time)`: their named traits, and how far the level is from the usual."""
    signal = Signal(series)
    level, spread, *others = (OF_A_VARIABLE[name].measure(signal) for name in _TRAITS)
    return np.nan_to_num(
        np.stack([level, spread, abs(level - level.mean(axis=0)), *others], dtype=np.float32)
    )


def lags(steps: int) -> list[int]:
    """Every short lag, then ever sparser ones, up to two thirds of the window.

    >>> lags(40)
    [0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 17, 22]
    """
    chosen = [0]
    while (lag := max(chosen[-1] + 1, chosen[-1] * 4 // 3)) <= steps * 2 // 3:
        chosen.append(lag)
    return chosen


class _Scorer:
    """Squared z-scores against the residuals, from the sums of a few groups of samples that lie side by side.

    A group's sums for all pairs are one matrix product, so no sample's products are ever formed.
    """

    def __init__(self, residuals: np.ndarray, groups: np.ndarray) -> None:
        # Pairs are needed among the classes that the singles confuse most.
        directions, sizes, _ = np.linalg.svd(residuals - residuals.mean(axis=0), full_matrices=False)
        kept = min(int(np.sum(sizes > 1e-3 * sizes[0])), _MOST_OUTPUTS)
        self.residuals = (directions[:, : kept or 1] * bool(kept)).astype(np.float32)
        self.groups = np.split(np.arange(len(groups)), np.flatnonzero(np.diff(groups)) + 1)

    def of_products(self, left: np.ndarray, right: np.ndarray, gaps: bool = False) -> np.ndarray:
        """The score of each `left` column times each `right` one, summed over time.

        With `gaps`, of their squared distance if that is better: it shows a break between two variables that
        move closely together, which their product hides.
        """

        def sums(rows: slice, weights: np.ndarray) -> np.ndarray:
            weighted = left[rows] * weights.T[:, :, None, None]
            flat = weighted.reshape(len(weighted), -1, left.shape[2])
            return flat.transpose(0, 2, 1) @ right[rows].reshape(-1, right.shape[2])

        mean = sums(slice(None), np.full((len(left), 1), 1 / len(left), np.float32))
        totals = np.zeros((1 + gaps, self.residuals.shape[1], *mean.shape[1:]), np.float32)
        squares, signs = np.full_like(totals, 1e-9), 2 * np.sign(mean) if gaps else None
        for group in self.groups:
            rows = slice(group[0], group[-1] + 1)
            parts = [
                sums(rows, self.residuals[rows]) - self.residuals[rows].sum(axis=0)[:, None, None] * mean
            ]
            if gaps:
                own = np.diagonal(parts[0], axis1=1, axis2=2)
                parts.append(own[:, :, None] + own[:, None] - signs * parts[0])
            for total, square, part in zip(totals, squares, parts, strict=False):
                total += part
                square += np.square(part, out=part)
        # Between the sum over outputs and their maximum: one odd class among many still stands out.
        return np.linalg.norm(totals**2 / squares, axis=1).max(axis=0)


def _prepare(
    X: Series, residuals: np.ndarray, seed: int | None, units: np.ndarray | None
) -> tuple[np.ndarray, _Scorer]:
    rows = np.arange(len(X))
    if len(X) > (most := int(np.clip(_MOST_PRODUCTS // (X.shape[1] * X.shape[2] ** 2), *_SAMPLES))):
        rows = np.sort(np.random.default_rng(seed).choice(rows, most, replace=False))
    groups = np.unique(rows if units is None else units[rows], return_inverse=True)[1] % _WITNESSES
    order = np.argsort(groups, kind="stable")
    series = np.asarray(X[rows])[order].transpose(2, 0, 1)
    values = np.ascontiguousarray(np.array([normal_scores(each) for each in series]).transpose(1, 2, 0))
    return values - values.mean(axis=0), _Scorer(residuals[rows[order]], groups[order])


def _standardized(columns: np.ndarray) -> np.ndarray:
    centred = columns - columns.mean(axis=0)
    return centred / (np.sqrt(np.einsum("ntc,ntc->c", centred, centred) / centred[..., 0].size) + 1e-4)


def _best_first(terms: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-scores, kind="stable")
    return terms[order], scores[order]
