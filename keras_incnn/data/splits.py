"""Splits that keep every row of data on one side.

Whole recordings are held out, and copies of a recording count as one. A class that has a single
recording is cut into blocks of time instead. Training keeps one window away from all that is held out.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from keras_incnn.data.overlap import Timeline, locate
from keras_incnn.data.validation import as_series
from keras_incnn.data.windows import Windows

Split = tuple[np.ndarray, np.ndarray]

# A class cannot spare a recording, or a stretch of one, that holds more than this share of it.
_INDISPENSABLE = 0.9


def independent_units(X: Any, groups: Any = None) -> np.ndarray:
    """Number each sample's recording from 0, counting copies of a recording as one.

    Without `groups`, samples that share rows make up a recording.

    >>> rows = np.random.default_rng(0).normal(size=(20, 2))
    >>> independent_units(np.stack([rows[0:4], rows[2:6], rows[10:14]])).tolist()
    [0, 0, 1]
    """
    X = _as_samples(X)
    return _units(X, groups, locate(X))


def split(X: Any, y: Any, groups: Any = None, fraction: float = 0.2, random_state: Any = None) -> Split:
    """Indices for training and for testing, with about `fraction` of each class held out.

    Every class stays in training, so one that is too small to split is not tested. If all are, the
    test part is empty. Windows in the gap between two blocks of time are in neither part.

    >>> X, y = np.random.default_rng(0).normal(size=(10, 4, 2)), [0, 1] * 5
    >>> [len(part) for part in split(X, y, random_state=0)]
    [8, 2]
    """
    if not 0 < fraction < 1:
        raise ValueError(f"`fraction` must lie between 0 and 1. Received: {fraction}")
    layout = _Layout(X, y, groups)
    units = layout.shuffled_units(random_state)
    strata = units.groupby("stratum")["size"]
    # A recording that is most of its class is the last to be held out.
    units = units.iloc[np.argsort(2 * units["size"] > strata.transform("sum"), kind="stable")]
    held = _leading(units["stratum"], units["size"], fraction)
    if len(units) > 1 and not held.any():
        held[0] = True
    test = np.isin(layout.unit, units.index[held]) & ~layout.scarce
    samples, block, blocks = layout.time_blocks()
    test[samples] = _leading(blocks["label"][::-1], blocks["size"][::-1], fraction)[::-1][block]
    return layout.separate(test)


def folds(X: Any, y: Any, groups: Any = None, n_splits: int = 5, random_state: Any = None) -> list[Split]:
    """Splits for cross-validation, by the rules of `split`. No sample is tested twice.

    There are fewer than `n_splits` where there are fewer recordings. The list serves as `cv=` in
    scikit-learn.

    >>> X, y = np.random.default_rng(0).normal(size=(12, 4, 2)), [0, 1] * 6
    >>> [len(test) for _, test in folds(X, y, n_splits=3, random_state=0)]
    [4, 4, 4]
    """
    if n_splits < 2:
        raise ValueError(f"`n_splits` must be at least 2. Received: {n_splits}")
    layout = _Layout(X, y, groups)
    units = layout.shuffled_units(random_state).sort_values(["stratum", "size"], kind="stable")
    unit_fold = np.zeros(layout.unit.max() + 1, int)
    unit_fold[units.index] = np.arange(len(units)) % n_splits
    fold = unit_fold[layout.unit]
    samples, block, blocks = layout.time_blocks()
    fold[samples] = (_midpoints(blocks["label"], blocks["size"]) * n_splits).astype(int)[block]
    splits = [layout.separate(fold == k) for k in range(n_splits)]
    return [(train, test) for train, test in splits if len(test)]


class _Layout:
    """Where each sample lies: in which class, in which recording, and when."""

    def __init__(self, X: Any, y: Any, groups: Any) -> None:
        X = _as_samples(X)
        self.label = _codes(y, "y", len(X))
        self.timeline = locate(X)
        self.unit = _units(X, groups, self.timeline)
        self.reach = 2 * X.shape[1]
        self.clock = _clock(self.timeline, self.reach)
        self.order = np.argsort(self.clock, kind="stable")
        self.counts = coo_array((np.ones(len(X), int), (self.unit, self.label))).tocsr()
        self.is_scarce = self.counts.max(axis=0).toarray().ravel() > _INDISPENSABLE * np.bincount(self.label)
        self.scarce = self.is_scarce[self.label]

    def shuffled_units(self, random_state: Any) -> pd.DataFrame:
        """The recordings that can be held out whole, each with its size and its rarest class."""
        cells = self.counts.tocoo()
        rarity = np.argsort(np.argsort(np.bincount(cells.col), kind="stable"))
        table = pd.DataFrame({"unit": cells.row, "stratum": rarity[cells.col], "size": cells.data})
        units = table[~self.is_scarce[cells.col]].groupby("unit").agg({"stratum": "min", "size": "sum"})
        return units.iloc[np.random.default_rng(random_state).permutation(len(units))]

    def time_blocks(self) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        """The scarce classes' samples, the block of each, and the blocks' classes and sizes in time order.

        A block is a whole stretch of one label, because the parts of a stretch resemble each other
        for reasons other than their class. Only a class that has no second stretch is cut anywhere.
        """
        label, track = self.label[self.order], self.timeline.track[self.order]
        begins = np.r_[True, (label[1:] != label[:-1]) | (track[1:] != track[:-1])]
        stretch = np.cumsum(begins) - 1
        is_whole_class = np.bincount(stretch)[stretch] > _INDISPENSABLE * np.bincount(label)[label]
        begins |= is_whole_class & (np.diff(self.clock[self.order], prepend=0) > 0)
        scarce = self.scarce[self.order]
        block = np.cumsum(begins[scarce]) - 1
        blocks = pd.DataFrame({"label": label[scarce & begins], "size": np.bincount(block)})
        return self.order[scarce], block, blocks

    def separate(self, test: np.ndarray) -> Split:
        """Train on all that is a window away from `test`, which gives way where a class would be lost."""
        train = ~self._near(test)
        lost = np.bincount(self.label, train)[self.label] == 0
        if lost.any():
            test = test & ~self._near(lost)
            train = ~self._near(test)
        return np.flatnonzero(train), np.flatnonzero(test)

    def _near(self, chosen: np.ndarray) -> np.ndarray:
        clock = self.clock[self.order]
        marks = clock[chosen[self.order]]
        near = np.empty(len(clock), bool)
        near[self.order] = np.searchsorted(marks, clock - self.reach, "right") < np.searchsorted(
            marks, clock + self.reach
        )
        return near


def _midpoints(stratum: pd.Series, size: pd.Series) -> np.ndarray:
    """Where the middle of each item lies in its stratum, from 0 to 1."""
    sizes = size.groupby(stratum)
    return ((sizes.cumsum() - size / 2) / sizes.transform("sum")).to_numpy()


def _leading(stratum: pd.Series, size: pd.Series, fraction: float) -> np.ndarray:
    """The first `fraction` of each stratum: at least one item, but never its last."""
    is_first, is_last = (~stratum.duplicated(keep).to_numpy() for keep in ("first", "last"))
    return ((_midpoints(stratum, size) < fraction) | is_first) & ~is_last


def _clock(timeline: Timeline, reach: int) -> np.ndarray:
    """One time axis for all samples, on which different tracks are out of each other's reach."""
    return timeline.track.astype(np.int64) * (timeline.start.max() + reach) + timeline.start


def _units(X: Any, groups: Any, timeline: Timeline) -> np.ndarray:
    if groups is None and not isinstance(X, Windows):
        return pd.factorize(timeline.track)[0]
    group = _codes(X.groups if groups is None else groups, "groups", len(X))
    clock = _clock(timeline, X.shape[1])
    order = np.argsort(clock, kind="stable")
    touching = np.diff(clock[order]) < X.shape[1]
    a, b = np.sort([group[order[:-1]][touching], group[order[1:]][touching]], axis=0)
    sizes = np.bincount(group)
    contacts = coo_array((np.ones(len(a)), (a, b)), (len(sizes),) * 2).tocsr().tocoo()
    # Groups that merely touch at their ends stay apart: the gap keeps their shared rows out of training.
    contacts.data *= 2 * contacts.data >= np.minimum(sizes[contacts.row], sizes[contacts.col])
    contacts.eliminate_zeros()
    return pd.factorize(connected_components(contacts, directed=False)[1][group])[0]


def _as_samples(X: Any) -> Any:
    return X if len(getattr(X, "shape", ())) == 3 and len(X) else as_series(X)


def _codes(values: Any, name: str, samples: int) -> np.ndarray:
    values = np.asarray(values)
    if values.shape != (samples,):
        raise ValueError(
            f"`{name}` needs one value for each of the {samples} samples. Received shape {values.shape}."
        )
    return pd.factorize(values, use_na_sentinel=False)[0]
