"""The units of evidence: what an interval, a test or a choice of setting may count as independent."""

from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.layout import Layout, changes, labels_of

_ENOUGH_RECORDINGS = 8
_BLOCKS = 32
_LEAST_WINDOWS_A_BLOCK = 3
# So that each of five folds tests a class that has a single stretch.
_LEAST_BLOCKS_A_LONE_STRETCH = 5
_FEW_STRETCHES = 10


def evidence_units(X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
    """Number each sample's unit of evidence from 0. Neighbouring blocks of time get neighbouring numbers.

    A unit is a recording where there are about eight or more, and so a sample where samples are
    independent. Fewer recordings are cut into about 32 blocks of time, where the label changes: the
    parts of one stretch are no separate witnesses, so few stretches give few units. Only a class that has
    a single stretch is cut within it. Without classes, a block may end wherever `y` changes.

    >>> from keras_incnn.data import sliding_windows
    >>> log = np.random.default_rng(0).normal(size=(3000, 2))
    >>> int(evidence_units(sliding_windows([log], [np.arange(3000) // 100 % 2], 20)).max()) + 1
    30
    """
    return units_of(Layout(X, labels_of(X, y), groups))


def units_of(layout: Layout) -> np.ndarray:
    """`evidence_units`, for a caller that has the layout already."""
    sizes = np.bincount(layout.recording).astype(float)
    # One long recording among short ones leaves few, however many there are.
    enough = sizes.sum() ** 2 >= (_ENOUGH_RECORDINGS - 0.5) * (sizes**2).sum()
    rows = np.empty(len(layout.order), int)
    rows[layout.order] = np.diff(layout.clock[layout.order], prepend=-layout.steps).clip(0, layout.steps)
    length = max(rows.sum() / _BLOCKS, _LEAST_WINDOWS_A_BLOCK * layout.steps)
    unit = layout.recording.copy()
    # A recording that a class cannot spare is dealt out by time, however many others there are.
    for chosen in (layout.scarce, ~layout.scarce & (not enough)):
        if chosen.any():
            samples, block = _blocks(layout, chosen, rows, length)
            unit[samples] = unit.max() + 1 + block
    return np.unique(unit, return_inverse=True)[1]


def _blocks(layout: Layout, chosen: np.ndarray, rows: np.ndarray, length: float) -> tuple[np.ndarray, ...]:
    """The `chosen` samples in order, and the block of each. `rows` is what each sample adds to the log."""
    samples, begins = layout.pieces(chosen)
    first = samples[begins]
    lone, label, stretch = layout.lone[first], layout.label[first], layout.stretch[first]
    is_new = changes(stretch)
    # The stretches of a class that has few must not end up in one block.
    is_precious = np.bincount(label, is_new)[label] < _FEW_STRETCHES
    section = np.cumsum(changes(layout.recording[first], np.where(lone, stretch, -1)) | is_new & is_precious)

    size = pd.Series(np.add.reduceat(rows[samples], np.flatnonzero(begins))).clip(lower=1)
    total = size.groupby(section).transform("sum")
    count = np.maximum(np.round(total / length), np.where(lone, _LEAST_BLOCKS_A_LONE_STRETCH, 1))
    place = (size.groupby(section).cumsum() - size / 2) / total * count
    block = np.cumsum(changes(section, place.to_numpy(int))) - 1
    return samples, block[np.cumsum(begins) - 1]
