"""From each sample's effects to shares with intervals."""

from typing import NamedTuple

import numpy as np

_DRAWS = 200
_FEWEST_UNITS = 5


class Shares(NamedTuple):
    """Arrays of `(scopes, terms)`, and `total` of `(scopes,)`. Scope 0 is all classes; then each class."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray
    total: np.ndarray


def shares_by_class(
    overall: np.ndarray, own: np.ndarray, y: np.ndarray, classes: int, units: np.ndarray, seed: int
) -> Shares:
    """Shares of the mean effects `(samples, terms)`: `overall` of all samples, and `own` of each class's.

    A class without samples gets NaN, and one with too few to show a spread gets intervals from 0 to 1.
    """
    weights = _bootstrap_weights(y, units, np.random.default_rng(seed))
    means = np.full((1 + classes, len(weights), overall.shape[1]), np.nan)
    means[0] = weights @ overall / len(y)
    for code in np.unique(y):
        rows = y == code
        means[1 + code] = weights[:, rows] @ own[rows] / rows.sum()
    shares = _normalize(means)
    counts = np.bincount(y, minlength=classes)
    # The draws keep each class's size, so one sample of each class does not vary at all.
    unknown = np.r_[len(y) - np.count_nonzero(counts) + 1, counts] < _FEWEST_UNITS
    shares.low[unknown], shares.high[unknown] = 0, 1
    return shares


def shares_of_trees(effects: np.ndarray) -> Shares:
    """Shares of the mean of `effects (trees, terms)`, for all classes only."""
    trees = np.arange(len(effects))
    weights = _bootstrap_weights(np.zeros_like(trees), trees, np.random.default_rng(0))
    return _normalize((weights @ effects / len(trees))[None])


def _bootstrap_weights(y: np.ndarray, units: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """`(1 + draws, samples)`: ones, then Bayesian bootstrap weights by unit that keep each class's size."""
    weights = np.ones((1 + _DRAWS, len(y)))
    units = np.unique(units, return_inverse=True)[1]
    # A recording that holds several classes has one weight in all of them.
    by_unit = generator.exponential(size=(_DRAWS, units.max() + 1))
    for code in np.unique(y):
        rows = np.flatnonzero(y == code)
        drawn = by_unit[:, units[rows]]
        if len(np.unique(units[rows])) < _FEWEST_UNITS:
            # So few recordings show no spread: cut them into blocks of neighbouring windows.
            block = np.argsort(np.argsort(units[rows], kind="stable")) * _FEWEST_UNITS // len(rows)
            drawn = generator.exponential(size=(_DRAWS, _FEWEST_UNITS))[:, block]
        weights[1:, rows] = drawn / drawn.mean(axis=1, keepdims=True)
    return weights


def _normalize(means: np.ndarray) -> Shares:
    """`means` is `(scopes, 1 + draws, terms)`. A term that does harm, which is noise, has no share."""
    means = means.clip(min=0)
    totals = means.sum(axis=-1, keepdims=True)
    shares = means / np.where(totals == 0, 1, totals)
    share = shares[:, 0]
    low, high = np.quantile(shares[:, 1:], [0.025, 0.975], axis=1)
    return Shares(share, np.minimum(low, share), np.maximum(high, share), totals[:, 0, 0])
