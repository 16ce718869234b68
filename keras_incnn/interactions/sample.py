"""The samples that are tested, in the order in which they are learned from."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from keras_incnn.data.validation import Series
from keras_incnn.interactions.features import Variable

MAX_VARIABLES = 64
"""Of more variables than this, only the most promising get all their features."""

_SAMPLES = (1000, 20_000)
_MAX_STEPS = 40_000_000  # About 1 GB of features.
_FIXED_STEPS = 90  # A series' pool of features takes as much memory as this many more steps would.
_FOLD_BOUNDS = (0.15, 0.3, 0.45, 0.62, 0.8, 1.0)

TESTED_SHARE = 1 - _FOLD_BOUNDS[0]
"""The other units are only learned from."""


@dataclass(frozen=True)
class Sample:
    """Samples with each unit's side by side, and the units shuffled so that classes are spread evenly.

    `starts` holds each unit's first sample. Each of `folds` is tested with what the samples before
    it taught.
    """

    X: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    folds: list[slice]

    @cached_property
    def variables(self) -> list[Variable]:
        return [Variable(self.X[:, :, i]) for i in range(self.X.shape[2])]

    @classmethod
    def draw(cls, X: Series, y: np.ndarray, units: np.ndarray, rng: np.random.Generator) -> Self:
        """All samples, or a random part where there are very many."""
        size = min(X.shape[2], MAX_VARIABLES) * (X.shape[1] + _FIXED_STEPS)
        rows = _thinned(y, units, int(np.clip(_MAX_STEPS // size, *_SAMPLES)), rng)
        table = pd.DataFrame({"unit": units[rows], "label": y[rows]})
        labels = table.groupby("unit")["label"].first().sample(frac=1, random_state=rng)
        classes = labels.groupby(labels)
        turn = (classes.cumcount() + rng.random(len(labels))) / classes.transform("size")
        rows = rows[np.argsort(turn[units[rows]].to_numpy(), kind="stable")]
        starts = np.flatnonzero(np.diff(units[rows], prepend=-1))
        bounds = np.append(starts, len(rows))[np.round(np.multiply(_FOLD_BOUNDS, len(starts))).astype(int)]
        return cls(np.asarray(X[rows]), y[rows], starts, [slice(a, b) for a, b in pairwise(bounds)])


def _thinned(y: np.ndarray, units: np.ndarray, limit: int, rng: np.random.Generator) -> np.ndarray:
    """At most about `limit` rows. The largest classes give way, which only shifts the intercepts."""
    counts = np.sort(np.bincount(y))
    # With the i smallest classes kept whole, each of the others could have this many.
    shares = (limit - np.cumsum(counts) + counts) / np.arange(len(counts), 0, -1)
    order = rng.permutation(len(y))
    # One row of each unit goes first, so that short recordings are not lost beside long ones.
    order = order[np.argsort(pd.Index(units[order]).duplicated(), kind="stable")]
    place = pd.Series(y[order]).groupby(y[order]).cumcount().to_numpy()
    return order[place < shares.max()]
