"""Which variables follow each other, and along which line."""

import numpy as np

from keras_incnn.bank.thresholds import ENOUGH, inverse, quantiles, spread_out

_TIGHT = 0.5


def tight_pairs(X: np.ndarray) -> np.ndarray:
    """`(pairs, 2)`: the pairs that follow each other, closest first."""
    closeness = np.triu(np.abs(_bulk_moments(X)[2]), 1)
    pairs = np.argwhere(closeness > _TIGHT)
    return pairs[np.argsort(-closeness[*pairs.T], kind="stable")]


def lines(X: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """`(pairs, 3, 1)`: the mixture of each tight pair and a constant that is usually near 0. Else zeros."""
    mean, spread, correlation = _bulk_moments(X)
    a, b = pairs.T
    first, second = inverse(spread[a, b]), -np.sign(correlation[a, b]) * inverse(spread[b, a])
    line = np.stack([first, second, -first * mean[a, b] - second * mean[b, a]], axis=1)
    return (line * (np.abs(correlation[a, b]) > _TIGHT)[:, None])[:, :, None].astype(np.float32)


def _bulk_moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each two variables: the first's mean and spread, and their correlation.

    Rows in which either is in its outer fifth are left out, since faults lie there.
    """
    rows = X.reshape(-1, X.shape[2])
    rows = rows[spread_out(len(rows), 8 * ENOUGH)].T.astype(float)
    low, high = np.split(quantiles(rows, (0.1, 0.9)), 2, axis=1)
    seen = ((low <= rows) & (rows <= high)).astype(float)
    rows, count = np.where(seen, rows, 0), np.maximum(seen @ seen.T, 1)
    mean = rows @ seen.T / count
    spread = np.sqrt((rows**2 @ seen.T / count - mean**2).clip(0))
    covariance = rows @ rows.T / count - mean * mean.T
    return mean, spread, covariance * inverse(spread * spread.T, 1e-10) * (count > 10)
