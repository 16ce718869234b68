"""Ridge regression from its sums, so that many penalties, folds and choices of features cost one pass.

A `gram` is `(..., features, features)`. `moments` and weights are `(..., features, targets)`. A `penalty` is
a number or `(..., features)`. Leading axes broadcast.
"""

from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve


class Ridge:
    """The regression on some features. `weights(moments)` solves it for any targets.

    >>> design, targets = np.array([[1.0, 1, 1]]), np.array([[2.0, 4, 6]])
    >>> Ridge(design @ design.T, penalty=1).weights(design @ targets.T).tolist()
    [[3.0]]
    """

    def __init__(self, gram: np.ndarray, penalty: Any) -> None:
        matrix = gram + np.asarray(penalty)[..., None] * np.eye(gram.shape[-1])
        # A large one is factored once for all its targets. NumPy is the faster on a stack of small ones.
        if matrix.ndim == 2:
            self.weights = partial(cho_solve, cho_factor(matrix, check_finite=False), check_finite=False)
        else:
            self.weights = partial(np.linalg.solve, matrix)


class Folds(NamedTuple):
    """The sums over each fold of samples. The folds are the third axis from the end."""

    grams: np.ndarray
    moments: np.ndarray

    @classmethod
    def of(cls, design: np.ndarray, targets: np.ndarray, bounds: Any) -> Self:
        """Of `(features, samples)` and `(targets, samples)`, with the samples cut at `bounds`."""
        parts = [(design[:, start:end], targets[:, start:end]) for start, end in pairwise(bounds)]
        return cls(np.array([x @ x.T for x, _ in parts], float), np.array([x @ y.T for x, y in parts], float))

    def weights(self, penalty: Any) -> np.ndarray:
        """Fitted to all folds."""
        return Ridge(self.grams.sum(axis=-3), penalty).weights(self.moments.sum(axis=-3))

    def held_out(self, penalty: Any) -> tuple[np.ndarray, np.ndarray]:
        """The weights without each fold, and `(..., targets)`: the squares that they explain in the folds."""
        gram, moments = (sums.sum(axis=-3, keepdims=True) - sums for sums in self)
        without = Ridge(gram, np.atleast_1d(penalty)[..., None, :]).weights(moments)
        return without, (without * (2 * self.moments - self.grams @ without)).sum(axis=(-3, -2))
