"""Rank all pairs or triples cheaply, so that only the promising ones need filters of their own."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

_MAX_SAMPLES = 4000
_BLOCK_VALUES = 1 << 21


def rank_pairs(
    X: np.ndarray, residuals: np.ndarray, seed: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """All pairs of variables, best first, by how well they explain an additive model's `residuals`.

    `X` is `(samples, time, variables)` and `residuals` is `(samples, classes)`. Returns the pairs,
    `(pairs, 2)`, and their scores: the largest squared z-score among lagged products of the values and
    their sizes, products of whole-window summaries, and the gap between the two variables. Noise scores
    about 10 to 25. `seed` picks the samples that are used when there are very many.

    >>> X = np.random.default_rng(0).normal(size=(300, 8, 5))
    >>> sign = np.sign((X[:, :, 1] * X[:, :, 3]).sum(axis=1))
    >>> rank_pairs(X, np.stack([sign, -sign], axis=1))[0][0].tolist()
    [1, 3]
    """
    values, scorer = _prepare(X, residuals, seed)
    steps, variables = values.shape[1:]
    within = values - values.mean(axis=1, keepdims=True)
    shapes = _side_by_side(values, np.abs(values))
    levels = values.mean(axis=1, keepdims=True)
    summaries = _side_by_side(levels, np.abs(levels), within.std(axis=1, keepdims=True))
    views = [(shapes[:, lag:], shapes[:, : steps - lag]) for lag in lags(steps)]
    best = np.zeros((variables, variables))
    for left, right in [*views, (summaries, summaries), (within, within)]:
        scores = np.concatenate([scorer(block) for _, block in _products(left, right)])
        bases = len(scores) // variables
        best = np.maximum(best, scores.reshape(bases, variables, bases, variables).max(axis=(0, 2)))
    for series in (values, within):
        best = np.maximum(best, np.concatenate([scorer(block) for block in _gaps(series)]))
    pairs = np.stack(np.triu_indices(variables, 1), axis=1)
    return _best_first(pairs, np.maximum(best, best.T)[pairs[:, 0], pairs[:, 1]])


def rank_triples(
    X: np.ndarray, residuals: np.ndarray, seed: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """As `rank_pairs`, for triples, by the products of their values and of their means."""
    values, scorer = _prepare(X, residuals, seed)
    triples, scores = [], []
    for first in range(values.shape[2] - 2):
        best = np.zeros(1)
        for series in (values, values.mean(axis=1, keepdims=True)):
            later = series[:, :, first + 1 :]
            blocks = _products(later * series[:, :, first, None], later)
            best = np.maximum(best, np.concatenate([scorer(block) for _, block in blocks]))
        second, third = np.triu_indices(len(best), 1)
        triples.append(np.stack([np.full_like(second, -1), second, third], axis=1) + first + 1)
        scores.append(best[second, third])
    return _best_first(np.concatenate(triples), np.concatenate(scores))


def normal_scores(X: np.ndarray) -> np.ndarray:
    """Each variable's values replaced by normal quantiles of their ranks: no units and no outliers."""
    scores = np.empty(X.shape, np.float32)
    for variable in range(X.shape[2]):
        ranks = rankdata(X[:, :, variable]).reshape(X.shape[:2])
        scores[:, :, variable] = ndtri((ranks - 0.5) / ranks.size)
    return scores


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
    """Squared z-scores of per-sample statistics against the residuals, combined over the classes."""

    def __init__(self, residuals: np.ndarray) -> None:
        # Two classes' residuals are each other's negative.
        kept = residuals[:, :1] if residuals.shape[1] == 2 else residuals
        centred = (kept - kept.mean(axis=0)).T
        self.residuals = (centred / (np.abs(centred).max() or 1)).astype(np.float32)
        self.squares = self.residuals**2
        self.mean = np.full(len(kept), 1 / len(kept), np.float32)

    def __call__(self, statistics: np.ndarray) -> np.ndarray:
        flat = statistics.reshape(len(statistics), -1)
        flat -= self.mean @ flat
        sums = self.residuals @ flat
        squared_z = sums**2 / (self.squares @ np.square(flat, out=flat) + 1e-6)
        # Between the sum over classes and their maximum: one odd class among many still stands out.
        return np.linalg.norm(squared_z, axis=0).reshape(statistics.shape[1:])


def _prepare(X: np.ndarray, residuals: np.ndarray, seed: int | None) -> tuple[np.ndarray, _Scorer]:
    if len(X) > _MAX_SAMPLES:
        rows = np.sort(np.random.default_rng(seed).choice(len(X), _MAX_SAMPLES, replace=False))
        X, residuals = X[rows], residuals[rows]
    values = normal_scores(X)
    return values - values.mean(axis=0), _Scorer(residuals)


def _side_by_side(*bases: np.ndarray) -> np.ndarray:
    joined = np.concatenate(bases, axis=2)
    return joined - joined.mean(axis=0)


def _products(left: np.ndarray, right: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Each sample's sums over time of `left` × `right` columns, a few `left` columns at a time."""
    size = max(8, _BLOCK_VALUES // (len(right) * right.shape[2]))
    for start in range(0, left.shape[2], size):
        rows = slice(start, start + size)
        block = left[:, :, rows].transpose(0, 2, 1)
        yield rows, block * right if left.shape[1] == 1 else block @ right


def _gaps(series: np.ndarray) -> Iterator[np.ndarray]:
    """Distances between two variables. Products hide these when the two move closely together."""
    energy = np.square(series).sum(axis=1)
    for rows, products in _products(series, series):
        products *= -2 * np.sign(products.sum(axis=0))
        products += energy[:, rows, None]
        products += energy[:, None, :]
        yield np.sqrt(np.abs(products, out=products), out=products)


def _best_first(terms: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-scores, kind="stable")
    return terms[order], scores[order]
