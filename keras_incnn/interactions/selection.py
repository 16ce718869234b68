"""Z-scores that respect the recordings, and the greedy choice of features by them."""

from collections.abc import Mapping

import numpy as np

from keras_incnn.data.terms import Columns
from keras_incnn.interactions.likelihood import Projection

_SHORTLIST = 96


def unit_variance(features: np.ndarray, residuals: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The variance of `features @ residuals.T`, taking each run of samples from `starts` as one draw."""
    if len(starts) == features.shape[1]:
        return features**2 @ residuals.T**2
    return np.stack([(np.add.reduceat(features * row, starts, 1) ** 2).sum(axis=1) for row in residuals], 1)


def select(
    pool: Mapping[Columns, np.ndarray],
    residuals: np.ndarray,
    expected: np.ndarray,
    given: Projection,
    starts: np.ndarray,
    limit: int,
) -> list[tuple[Columns, np.ndarray]]:
    """Up to `limit` features, each with its term, that explain a row of `residuals` beyond `given`.

    `expected` holds the residuals' variances. Their own squares would not do for labels: a small class
    could then never reach the bar, however clearly a feature marks it.

    The bar lets in a few features by chance: one too many costs little, and one too few biases a test.
    """
    sums, variances = residuals.T.astype(np.float32), expected.T.astype(np.float32)
    alone = np.concatenate([(block @ sums) ** 2 / (block**2 @ variances + 1e-3) for block in pool.values()])
    places = [(term, row) for term, block in pool.items() for row in range(len(block))]
    shortlist = [places[place] for place in np.argsort(-_strength(alone, len(starts)))[:_SHORTLIST]]
    features, slack = given.remove(np.array([pool[term][row] for term, row in shortlist]))
    weights = given.weights
    # No squared z-score can exceed the number of units, so with few of them the bar must come down.
    bar = min(2 * np.log(len(places) * len(residuals)) - 5, len(starts) / 4)
    chosen = []
    for _ in range(limit):
        sums = features @ residuals.T
        variances = features**2 @ expected.T
        if len(starts) < features.shape[1]:
            inflation = unit_variance(features, residuals, starts) / (features**2 @ residuals.T**2 + 1e-12)
            variances *= inflation.clip(1)
        squared_z = _strength(sums**2 / (variances + slack[:, None] + 1e-3), len(starts))
        best = int(squared_z.argmax())
        if squared_z[best] < bar:
            break
        term, row = shortlist[best]
        chosen.append((term, pool[term][row]))
        weighted = weights * features[best] / (weights @ features[best] ** 2)
        residuals = residuals - np.outer(sums[best], weighted)
        features = features - np.outer(features @ weighted, features[best])
    return chosen


def _strength(squared_z: np.ndarray, units: int) -> np.ndarray:
    """A feature's evidence in its best row, or in all rows together. Rows may repeat each other once."""
    return np.maximum(squared_z.max(axis=1), squared_z.sum(axis=1) / 2 - min(squared_z.shape[1], units / 4))
