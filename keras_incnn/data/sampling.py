"""Choosing the samples that stand for a set too large to hold."""

import numpy as np


def sample_classes(y: np.ndarray, size: int, seed: int, least: int = 1) -> np.ndarray:
    """About `size` sorted positions in `y`, drawn at random, with `least` of each class that has as many.

    >>> y = np.array([0] * 99 + [1])
    >>> y[sample_classes(y, 3, seed=0)].tolist()
    [0, 0, 1]
    """
    order = np.random.default_rng(seed).permutation(len(y))
    by_class = np.argsort(y[order], kind="stable")
    grouped = y[order][by_class]
    owed = np.sort(by_class[np.arange(len(y)) - np.searchsorted(grouped, grouped) < least])
    return np.sort(np.r_[order[owed], np.delete(order, owed)[: max(size - len(owed), 0)]])
