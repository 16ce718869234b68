"""What the report's samples have in common with the samples that the classifier was fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.overlap import locate
from keras_incnn.data.validation import Series, chunks
from keras_incnn.data.windows import Windows
from keras_incnn.explainers.protocol import Classifier
from keras_incnn.report.cases import Cases, describing


@dataclass(frozen=True)
class Training:
    """The samples that the classifier was fitted to."""

    X: Series
    y: np.ndarray | None
    groups: np.ndarray | None

    @classmethod
    def check(cls, clf: Classifier, train: Any) -> Self:
        parts = train if isinstance(train, tuple) else (train,)
        if not 1 <= len(parts) <= 3:
            raise ValueError("`train` must be `Windows`, X, or a tuple (X, y) or (X, y, groups).")
        X, y, groups = (*parts, None, None)[:3]
        try:
            X = clf.check_input(X)
            return cls(X, *describing(X, y=y, groups=groups))
        except ValueError as error:
            raise ValueError(f"In `train`: {error}") from error

    def overlap(self, cases: Cases) -> tuple[np.ndarray, np.ndarray]:
        """For each sample: whether it repeats rows of training, and whether its recording took part in it."""
        count, steps = self.X.shape[:2]
        track, start = locate(_join(self.X, cases.X))
        clock = track.astype(np.int64) * (start.max() + steps) + start
        trained, asked = np.sort(clock[:count]), clock[count:]
        near = np.searchsorted(trained, asked - steps, "right") < np.searchsorted(trained, asked + steps)
        seen = near | _identical(self.X, cases.X)
        familiar = seen | np.isin(track[count:], track[:count])
        if self.groups is not None and cases.groups is not None:
            familiar |= pd.Series(cases.groups).isin(self.groups).to_numpy()
        return seen, familiar


@dataclass(frozen=True)
class _Chained:
    """The samples of `first`, then those of `second`, read in slices so that neither is copied whole."""

    first: Series
    second: Series

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), *self.first.shape[1:]

    def __len__(self) -> int:
        return len(self.first) + len(self.second)

    def __getitem__(self, index: slice, /) -> np.ndarray:
        start, stop = (max(end - len(self.first), 0) for end in index.indices(len(self))[:2])
        return np.concatenate([self.first[index], self.second[start:stop]])


def _join(train: Series, X: Series) -> Series:
    if isinstance(train, Windows) and isinstance(X, Windows) and train.rows is X.rows:
        return replace(train, first=np.r_[train.first, X.first])
    return _Chained(train, X)


def _identical(train: Series, X: Series) -> np.ndarray:
    """Whether each sample is in `train` itself. `locate` lets a sample that hardly changes pass as new."""
    if isinstance(train, Windows) and isinstance(X, Windows) and train.rows is X.rows:
        return np.isin(X.first, train.first)
    known, asked = ([hash(x.tobytes()) for chunk in chunks(part) for x in chunk] for part in (train, X))
    return np.isin(asked, known)
