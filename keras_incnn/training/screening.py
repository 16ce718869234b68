"""Rank all pairs or triples cheaply, so that only the promising ones need filters of their own."""

from collections.abc import Iterable, Iterator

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
    `(pairs, 2)`, and their scores: the largest squared z-score among products of the values and their
    sizes, lagged products, products of whole-window summaries, and the gap between the two variables.
    Noise scores about 5 to 25. `seed` picks the samples that are used when there are very many.

    >>> X = np.random.default_rng(0).normal(size=(300, 8, 5))
    >>> sign = np.sign((X[:, :, 1] * X[:, :, 3]).sum(axis=1))
    >>> rank_pairs(X, np.stack([sign, -sign], axis=1))[0][0].tolist()
    [1, 3]
    """
    values, scorer = _prepare(X, residuals, seed)
    steps, variables = values.shape[1:]
    within = values - values.mean(axis=1, keepdims=True)
    shapes = _side_by_side(values, np.abs(values))
    lagged = [(values[:, lag:], values[:, : steps - lag]) for lag in lags(steps)[1:]]
    tables = [
        scorer.of_products(_summaries(values, within)),
        *(scorer.of_blocks(_products(*view)) for view in [(shapes, shapes), (within, within), *lagged]),
        *(scorer.of_blocks(_gaps(series)) for series in (values, within)),
    ]
    by_pair = [table.reshape(-1, variables, len(table) // variables, variables) for table in tables]
    best = np.max([table.max(axis=(0, 2)) for table in by_pair], axis=0)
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
            best = np.maximum(best, scorer.of_blocks(blocks))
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

    def of_blocks(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        """The scores of statistics that come as `(samples, rows, columns)`, a few rows at a time."""
        return np.concatenate([self._of_block(block) for block in blocks])

    def of_products(self, columns: np.ndarray) -> np.ndarray:
        """The scores of all products of two of the centred `columns`, without forming the products."""
        total = np.zeros((columns.shape[1],) * 2, np.float32)
        for residuals in self.residuals[:, :, None]:
            squares = columns**2 * residuals
            total += (((columns * residuals).T @ columns) ** 2 / (squares.T @ squares + 1e-6)) ** 2
        return np.sqrt(total)

    def _of_block(self, statistics: np.ndarray) -> np.ndarray:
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
    joined = np.concatenate(bases, axis=-1)
    return joined - joined.mean(axis=0)


def _summaries(values: np.ndarray, within: np.ndarray) -> np.ndarray:
    """Every variable's level, its size, spread, trend, roughness, and the lean of its peaks and bends."""
    level = values.mean(axis=1)
    summaries = [level, np.abs(level), within.std(axis=1), within.max(axis=1) + within.min(axis=1)]
    if values.shape[1] > 2:
        bends = np.diff(values, 2, axis=1)
        trend = np.linspace(-1, 1, values.shape[1], dtype=np.float32) @ values
        summaries += [trend, bends.std(axis=1), bends.max(axis=1) + bends.min(axis=1)]
    return _side_by_side(*summaries)


def _products(left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    """Each sample's sums over time of `left` × `right` columns, a few `left` columns at a time."""
    size = max(8, _BLOCK_VALUES // (len(right) * right.shape[2]))
    for start in range(0, left.shape[2], size):
        block = left[:, :, start : start + size].transpose(0, 2, 1)
        yield block * right if left.shape[1] == 1 else block @ right


def _gaps(series: np.ndarray) -> Iterator[np.ndarray]:
    """Distances between two variables. Products hide these when the two move closely together."""
    energy = np.square(series).sum(axis=1)
    done = 0
    for products in _products(series, series):
        rows = slice(done, done := done + products.shape[1])
        products *= -2 * np.sign(products.sum(axis=0))
        products += energy[:, rows, None]
        products += energy[:, None, :]
        yield np.sqrt(np.abs(products, out=products), out=products)


def _best_first(terms: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-scores, kind="stable")
    return terms[order], scores[order]
