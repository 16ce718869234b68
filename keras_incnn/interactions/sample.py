"""The samples that are tested, in the order in which they are learned from."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from keras_incnn.data.layout import Layout
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import changes
from keras_incnn.interactions.features import Variable
from keras_incnn.interactions.likelihood import Likelihood, OfLabels, OfLimitedNumbers, OfNumbers
from keras_incnn.targets import Target

MAX_VARIABLES = 64
"""Of more variables than this, only the most promising get all their features."""

_SAMPLES = (1000, 20_000)
_FEWEST_THINNED = 4000
_MAX_STEPS = 40_000_000  # About 1 GB of features.
_FIXED_STEPS = 90  # A series' pool of features takes as much memory as this many more steps would.
_FOLD_BOUNDS = (0.15, 0.3, 0.45, 0.62, 0.8, 1.0)

TESTED_SHARE = 1 - _FOLD_BOUNDS[0]
"""The other units are only learned from."""


@dataclass
class Sample:
    """Samples in time within each part of a log, and the parts shuffled so that classes are spread evenly.

    `rows` are their places in the user's data, and `starts` holds each unit's first sample.
    """

    X: np.ndarray
    y: np.ndarray
    target: Target
    rows: np.ndarray
    starts: np.ndarray

    @cached_property
    def variables(self) -> list[Variable]:
        return [Variable(self.X[:, :, i]) for i in range(self.X.shape[2])]

    @property
    def folds(self) -> list[slice]:
        """Each is tested with what the samples before it taught."""
        places = np.round(np.multiply(_FOLD_BOUNDS, len(self.starts))).astype(int)
        return [slice(a, b) for a, b in pairwise(np.append(self.starts, len(self.y))[places])]

    @property
    def constant(self) -> Likelihood:
        """The likelihood of the model that sees no variable."""
        logits = np.tile(self.target.baseline(self.y)[:, None], len(self.y)).astype(float)
        if self.target.num_classes:
            return OfLabels(logits, self.y, np.zeros(len(logits)))
        y, limits = self.target.matrix(self.y)[:, 0], np.array(self.target.limits)
        if np.isinf(limits).all():
            return OfNumbers(logits, y)
        lowest, highest = np.where(np.isinf(limits), limits, [y.min(), y.max()]).tolist()
        return OfLimitedNumbers(logits, y, limits=(lowest, highest))

    def with_units(self, units: np.ndarray) -> Self:
        """The same samples and features, given the unit of each of the user's samples."""
        other = copy(self)
        other.starts = np.flatnonzero(changes(units[self.rows]))
        return other

    @classmethod
    def draw(
        cls,
        X: Series,
        y: np.ndarray,
        target: Target,
        layout: Layout,
        parts: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """All samples, or a random share where they are very many or mostly repeat each other's rows."""
        size = min(X.shape[2], MAX_VARIABLES) * (X.shape[1] + _FIXED_STEPS)
        half_windows = len(np.unique(2 * layout.clock // layout.steps))
        limit = min(int(np.clip(_MAX_STEPS // size, *_SAMPLES)), max(half_windows, _FEWEST_THINNED))
        strata = target.strata(y)
        rows = layout.order[np.isin(layout.order, _thinned(strata, parts, limit, rng))]
        table = pd.DataFrame({"part": parts[rows], "label": strata[rows]})
        labels = table.groupby("part")["label"].first().sample(frac=1, random_state=rng)
        classes = labels.groupby(labels)
        turn = (classes.cumcount() + rng.random(len(labels))) / classes.transform("size")
        rows = rows[np.argsort(turn[parts[rows]].to_numpy(), kind="stable")]
        return cls(np.asarray(X[rows]), y[rows], target, rows, np.flatnonzero(changes(parts[rows])))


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
