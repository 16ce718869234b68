"""Thousands of features as a few principal axes for each column and family of features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from keras_incnn.bank.placing import Family
from keras_incnn.bank.thresholds import inverse
from keras_incnn.solving.problem import Problem, sums_by

_GRAM_SAMPLES = 1500
_DRIFT = 0.5
_LEAST_SHARE = 1e-5


@dataclass(frozen=True)
class Axes:
    """Arrays with one entry an axis. The axes of a column lie together, and within it those of a family.

    Attributes:
        scores: `(axes, samples)`, scaled so that one prior variance suits every axis.
        column, family, kind: Whose features an axis combines. Pairs count theirs down from -1.
        loading: `features[column[i]] @ loading[i]` is `scores[i]`. Padded with zeros to one width.
    """

    scores: np.ndarray
    column: np.ndarray
    family: np.ndarray
    kind: np.ndarray
    loading: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """The sum of squares of each axis' scores."""
        return np.einsum("pn,pn->p", self.scores, self.scores)

    @property
    def of_pairs(self) -> np.ndarray:
        return self.kind < 0

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(array[chosen] for array in vars(self).values()))

    def largest(self, most: int) -> Self:
        return self.take(np.sort(np.argsort(-self.sizes)[:most]))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        width = max(part.loading.shape[1] for part in parts)
        loadings = [np.pad(part.loading, [(0, 0), (0, width - part.loading.shape[1])]) for part in parts]
        others = ([getattr(part, name) for part in parts] for name in ("scores", "column", "family", "kind"))
        return cls(*map(np.concatenate, [*others, loadings]))

    def blocks(self, by: np.ndarray) -> np.ndarray:
        """Numbers from 0 the runs of one column and one value of `by`."""
        return np.cumsum(np.diff([self.column, by], prepend=np.nan).any(axis=0)) - 1

    def by_column(self) -> dict[int, slice]:
        starts = np.flatnonzero(np.diff(self.column, prepend=-1)).tolist()
        ends = [*starts[1:], len(self.column)]
        return {int(self.column[start]): slice(start, end) for start, end in zip(starts, ends, strict=False)}


def principal_axes(
    features: np.ndarray,
    families: list[Family],
    columns: np.ndarray,
    most: int,
    problem: Problem,
) -> Axes:
    """The `most` largest axes of the centred `features (columns, samples, width)`."""
    _, samples, width = features.shape
    thinned = features[:, :: -(-samples // _GRAM_SAMPLES)]
    found = [_principal(thinned[:, :, start:end], -(-most // len(features))) for start, end, *_ in families]
    variances = np.concatenate([variance for variance, _ in found], axis=1)
    least = max(np.sort(variances, axis=None)[-most:][0], _LEAST_SHARE * variances.sum(axis=1).max(), 1e-12)
    position, axis = np.nonzero(variances >= least)
    starts = np.cumsum([0, *(variance.shape[1] for variance, _ in found)])
    family = np.searchsorted(starts, axis, "right") - 1
    loading, scores = np.zeros((len(axis), width), np.float32), np.empty((len(axis), samples), np.float32)
    for index, ((start, end, *_), (_, directions)) in enumerate(zip(families, found, strict=True)):
        own = family == index
        loading[own, start:end] = directions[position[own], :, axis[own] - starts[index]]
    edges = np.searchsorted(position, np.arange(len(features) + 1))
    for values, start, end in zip(features, edges, edges[1:], strict=False):
        scores[start:end] = loading[start:end] @ values.T
    kind = np.array([each.kind for each in families])[family]
    damping = np.asarray(_wandering(scores, problem) ** (-_DRIFT / 2), np.float32)[:, None]
    return Axes(
        scores * damping, columns[position], np.where(kind < 0, ~family, family), kind, loading * damping
    )


def _principal(features: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Each column's largest variances `(columns, axes)`, and unit directions `(columns, width, axes)`."""
    _, samples, width = features.shape
    if width <= min(samples, 2 * most):
        squares, directions = eigh(features.mT @ features, driver="evd")
        return squares / samples, directions
    if samples > 2 * most:
        # Random mixtures of the features span nearly all that the largest axes do.
        sketch = features @ np.random.default_rng(0).standard_normal((width, most), np.float32)
        features = _orthonormal(sketch.mT)[1].mT @ features
    squares, directions = _orthonormal(features)
    return squares / samples, directions


def _orthonormal(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared singular values of `rows (columns, few, many)`, and its vectors `(columns, many, few)`."""
    squares, turn = eigh(rows @ rows.mT, driver="evd")
    squares *= squares > 1e-6 * squares[:, -1:]  # The rest is rounding.
    return squares, rows.mT @ (turn * inverse(np.sqrt(squares), 1e-12)[:, None])


def _wandering(scores: np.ndarray, problem: Problem) -> np.ndarray:
    """How many samples of a unit count as one on each axis, once the target is allowed for.

    An axis that drifts from unit to unit has few independent values, and fits any labels by chance.
    """
    known = np.column_stack([problem.target.matrix(problem.y), np.ones(len(problem.y), np.float32)])
    left = scores.T - known @ (np.linalg.pinv(known, 1e-5) @ scores.T)
    between = np.square(sums_by(problem.units, left)).sum(axis=0)
    return np.maximum(between / (np.einsum("np,np->p", left, left) + 1e-12), 1)
