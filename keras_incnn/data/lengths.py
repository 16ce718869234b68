"""Keeps the length of padded samples from telling their target.

A mask is not enough for that: the maximum of 100 readings exceeds that of 60, and their mean varies less.
So each class gets twins of its own samples at the lengths that it lacks, until all have all lengths alike.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import chi2_contingency

from keras_incnn.data.validation import Series, padding_of

_RANGES = 6
_TELLS = 0.01  # The p-value under which length goes with the target.
_MOST_TWINS_A_SAMPLE, _MOST_VALUES = 2, 1 << 25


class Twins(NamedTuple):
    """Samples `X` to fit beside the real ones. Each has the target, unit and fold of its `owner`."""

    X: np.ndarray
    owner: np.ndarray
    weight: np.ndarray


def lengths_of(X: Series) -> np.ndarray:
    """Each sample's rows from its first reading on. One without any counts as whole."""
    return X.shape[1] - padding_of(X) % X.shape[1]


def ranges_of(values: np.ndarray) -> np.ndarray:
    """Number a few ranges that hold about as many of `values` each. Equal values stay together.

    >>> ranges_of(np.array([60, 100, 100, 60])).tolist()
    [0, 1, 1, 0]
    """
    below = np.searchsorted(np.sort(values), values)
    return np.unique(below * _RANGES // len(values), return_inverse=True)[1]


def twins(X: Series, kind: np.ndarray, weight: np.ndarray, fold: np.ndarray) -> Twins | None:
    """The twins that even out the lengths of each `kind` of sample. None if length tells nothing.

    A shorter twin is its owner's last rows. A longer one starts with rows of others of its kind and `fold`.
    """
    lengths, random = lengths_of(X), np.random.default_rng(0)
    if not np.ptp(lengths):
        return None
    span = ranges_of(lengths)
    counts, held = np.zeros((2, kind.max() + 1, span.max() + 1))
    np.add.at(counts, (kind, span), 1)
    np.add.at(held, (kind, span), weight)
    if chi2_contingency(counts).pvalue > _TELLS:
        return None
    totals = held.sum(axis=1, keepdims=True)
    lacking = (held / totals).max(axis=0) * totals - held
    most = min(_MOST_TWINS_A_SAMPLE * len(X), _MOST_VALUES // (X.shape[1] * X.shape[2]))
    wanted = np.ceil(lacking * min(1, most / lacking.sum()) - 1e-6).astype(int)

    owners, sizes, weights = [], [], []
    for own, rows in zip(range(len(wanted)), wanted, strict=True):
        owners.append(np.resize(random.permutation(np.flatnonzero(kind == own)), rows.sum()))
        for at in np.flatnonzero(rows):
            sizes.append(np.resize(random.permutation(lengths[span == at]), rows[at]))
            weights.append(np.full(rows[at], lacking[own, at] / rows[at]))
    owner = np.concatenate(owners)
    made = np.full((len(owner), *X.shape[1:]), np.nan, np.float32)
    for twin, sample, size in zip(made, owner, np.concatenate(sizes), strict=True):
        others = np.flatnonzero((kind == kind[sample]) & (fold == fold[sample]))
        others = random.permutation(others[others != sample])[:size]
        # The owner ends the twin, and comes again only if the others are too few.
        sources = np.resize(np.r_[sample, others], size)
        sources = sources[: np.searchsorted(lengths[sources].cumsum(), size) + 1][::-1]
        pieces = [rows[-length:] for rows, length in zip(X[sources], lengths[sources], strict=True)]
        twin[-size:] = np.concatenate(pieces)[-size:]
    return Twins(made, owner, np.concatenate(weights))
