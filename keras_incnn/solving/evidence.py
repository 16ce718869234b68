"""Whether a column has anything to say about what a model leaves unexplained, counting units."""

import numpy as np
from scipy.special import gammaincc

from keras_incnn.solving.axes import Axes
from keras_incnn.solving.problem import Problem


def p_values(axes: Axes, residuals: np.ndarray, problem: Problem, columns: int) -> np.ndarray:
    """`(fits, columns)`: the chance of such agreement between units, if a column were irrelevant.

    Each unit says which way it would move the weights of each family of features. A relevant column makes
    different units agree. A drifting one fits each unit well, but each in a way of its own.
    """
    fits = len(problem.training_weight)
    p = np.ones((fits, columns))
    if not len(axes.column):
        return p
    residuals = residuals - np.average(residuals, axis=0, weights=problem.weight)
    residuals = (residuals * problem.weight[:, None]).astype(np.float32)
    members = [np.flatnonzero(problem.bundles == bundle) for bundle in range(problem.bundles.max() + 1)]
    pulls = np.stack([axes.scores[:, rows] @ residuals[rows] for rows in members])
    # An axis counts by its share of the variance, and not by how hard it pulls, which drift inflates.
    size = np.sqrt(axes.sizes)
    pulls *= np.sqrt(size / (np.einsum("gpk,gpk->p", pulls, pulls) + 1e-20))[:, None]
    trained = np.stack([problem.training_weight[:, rows].any(axis=1) for rows in members], axis=1)
    apart = (trained[:, :, None] & trained[:, None]) & ~np.eye(len(members), dtype=bool)

    starts = np.flatnonzero(np.diff(axes.blocks(axes.kind), prepend=-1))
    inverse, count = np.zeros((fits, columns)), np.zeros(columns)
    for start, block in zip(starts, np.split(pulls, starts[1:], axis=1), strict=True):
        block = block.reshape(len(members), -1)
        inverse[:, axes.column[start]] += 1 / _sign_flip_p(apart * (block @ block.T))
        count[axes.column[start]] += 1
    # The harmonic mean is near the best family's p-value, times the number of families.
    return np.divide(count, inverse, out=p, where=count > 0)


def _sign_flip_p(agreement: np.ndarray) -> np.ndarray:
    """The chance that the sum of `agreement (fits, units, units)` is as large if units flip at random.

    A gamma distribution with the exact first three moments stands in for the flips.
    """
    spread = np.sqrt(2 * np.square(agreement).sum(axis=(1, 2), keepdims=True)) + 1e-30
    agreement = agreement / spread
    z = agreement.sum(axis=(1, 2), dtype=float)
    skew = np.maximum(8 * (agreement @ agreement * agreement).sum(axis=(1, 2), dtype=float), 0.1)
    shape = 4 / skew**2
    return gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0)).clip(1e-100)
