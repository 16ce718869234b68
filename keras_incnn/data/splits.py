"""Splits that keep every row of data on one side.

Whole recordings are held out, and copies of a recording count as one. A recording that holds
almost all of a class is cut into blocks of time instead. Training keeps one window away from all that is
held out.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_incnn.data.layout import Layout
from keras_incnn.data.overlap import near
from keras_incnn.data.units import units_of
from keras_incnn.data.validation import check_count

Split = tuple[np.ndarray, np.ndarray]


class Partition(NamedTuple):
    """Each sample's unit of evidence, and folds that test every unit once."""

    units: np.ndarray
    folds: list[Split]


def split(
    X: Any, y: Any = None, groups: Any = None, fraction: float = 0.2, random_state: Any = None
) -> Split:
    """Indices for training and for testing, with about `fraction` of each class held out.

    Every class stays in training, so one that is too small to split is not tested. If all are, the
    test part is empty. Windows in the gap between two blocks of time are in neither part. Where `y`
    is absent or holds measurements, all samples count as one class.

    >>> X, y = np.random.default_rng(0).normal(size=(10, 4, 2)), [0, 1] * 5
    >>> [len(part) for part in split(X, y, random_state=0)]
    [8, 2]
    """
    if not 0 < fraction < 1:
        raise ValueError(f"`fraction` must lie between 0 and 1. Received: {fraction}")
    layout = Layout(X, y, groups)
    recordings = _shuffled_recordings(layout, random_state)
    strata = recordings.groupby("stratum")["size"]
    # A recording that is most of its class is the last to be held out.
    recordings = recordings.iloc[np.argsort(2 * recordings["size"] > strata.transform("sum"), kind="stable")]
    held = _leading(recordings["stratum"], recordings["size"], fraction)
    if len(recordings) > 1 and not held.any():
        held[0] = True
    test = np.isin(layout.recording, recordings.index[held]) & ~layout.scarce
    samples, begins = layout.pieces(layout.scarce)
    piece = np.cumsum(begins) - 1
    latest_first = _strata(piece, layout.label[samples])[::-1]
    test[samples] = _leading(latest_first["stratum"], latest_first["size"], fraction)[::-1][piece]
    return _separate(layout, test)


def folds(
    X: Any, y: Any = None, groups: Any = None, n_splits: int = 5, random_state: Any = None
) -> list[Split]:
    """Splits for cross-validation, by the rules of `split`. No sample is tested twice.

    Each of the `evidence_units` is tested in one fold. There are fewer than `n_splits` where there are
    fewer recordings or blocks. The list serves as `cv=` in scikit-learn.

    >>> X, y = np.random.default_rng(0).normal(size=(12, 4, 2)), [0, 1] * 6
    >>> [len(test) for _, test in folds(X, y, n_splits=3, random_state=0)]
    [4, 4, 4]
    """
    return partition(X, y, groups, n_splits, random_state).folds


def partition(
    X: Any, y: Any = None, groups: Any = None, n_splits: int = 5, random_state: Any = None
) -> Partition:
    """`evidence_units` and `folds`, from one pass over the data."""
    return partition_of(Layout(X, y, groups), n_splits, random_state)


def partition_of(layout: Layout, n_splits: int = 5, random_state: Any = None) -> Partition:
    """`partition`, for a caller that has the layout already."""
    check_count("n_splits", n_splits, 2)
    recordings = _shuffled_recordings(layout, random_state).sort_values(["stratum", "size"], kind="stable")
    dealt = np.zeros(layout.recording.max() + 1, int)
    dealt[recordings.index] = np.arange(len(recordings)) % n_splits
    fold = dealt[layout.recording]
    # Neighbouring blocks share a fold, so that training lies as far from them as it can.
    units = units_of(layout)
    block = np.unique(units[layout.scarce], return_inverse=True)[1]
    blocks = _strata(block, layout.label[layout.scarce])
    fold[layout.scarce] = (_midpoints(blocks["stratum"], blocks["size"]) * n_splits).astype(int)[block]
    splits = [_separate(layout, fold == k) for k in range(n_splits)]
    return Partition(units, [(train, test) for train, test in splits if len(test)])


def _strata(item: np.ndarray, label: np.ndarray) -> pd.DataFrame:
    """For each item, in rising order: its size, and the rank in rarity of its rarest class."""
    cells = pd.DataFrame({"item": item, "label": label}).value_counts(sort=False).reset_index(name="size")
    rarity = np.argsort(np.argsort(np.bincount(cells["label"]), kind="stable"))
    cells["stratum"] = rarity[cells["label"]]
    return cells.groupby("item").agg({"stratum": "min", "size": "sum"})


def _shuffled_recordings(layout: Layout, random_state: Any) -> pd.DataFrame:
    """The `_strata` of the recordings that can be held out whole."""
    recordings = _strata(layout.recording[~layout.scarce], layout.label[~layout.scarce])
    return recordings.iloc[np.random.default_rng(random_state).permutation(len(recordings))]


def _separate(layout: Layout, test: np.ndarray) -> Split:
    """Train on all that is a window away from `test`, which gives way where a class would be lost."""
    train = ~_near(layout, test)
    lost = np.bincount(layout.label, train)[layout.label] == 0
    if lost.any():
        test = test & ~_near(layout, lost)
        train = ~_near(layout, test)
    return np.flatnonzero(train), np.flatnonzero(test)


def _near(layout: Layout, chosen: np.ndarray) -> np.ndarray:
    return near(layout.clock, layout.clock[chosen], 2 * layout.steps)


def _midpoints(stratum: pd.Series, size: pd.Series) -> np.ndarray:
    """Where the middle of each item lies in its stratum, from 0 to 1."""
    sizes = size.groupby(stratum)
    return ((sizes.cumsum() - size / 2) / sizes.transform("sum")).to_numpy()


def _leading(stratum: pd.Series, size: pd.Series, fraction: float) -> np.ndarray:
    """The first `fraction` of each stratum: at least one item, but never its last."""
    is_first, is_last = (~stratum.duplicated(keep).to_numpy() for keep in ("first", "last"))
    return ((_midpoints(stratum, size) < fraction) | is_first) & ~is_last
