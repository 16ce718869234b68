"""The units of evidence: what an interval, a test or a choice of setting may count as independent."""

from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.data.layout import Layout
from keras_incnn.data.traits import measure
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import changes, take

_ENOUGH_RECORDINGS = 8
_BLOCKS = 32
_LEAST_WINDOWS_A_BLOCK = 3
# So that each of five folds tests a class that has a single stretch.
_LEAST_BLOCKS_A_LONE_STRETCH = 5
_FEW_STRETCHES = 10
# Neighbouring blocks count as independent up to this correlation, or within this many standard errors of 0.
_FORGOTTEN, _REMEMBERED_Z = 0.15, 2.5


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
    return units_of(Layout(X, y, groups))


def units_of(layout: Layout) -> np.ndarray:
    """`evidence_units`, for a caller that has the layout already."""
    return _units(layout, _ENOUGH_RECORDINGS, 1 / _BLOCKS, _LEAST_BLOCKS_A_LONE_STRETCH)


def remembered_units(layout: Layout, X: Series, share: float) -> np.ndarray:
    """As many units as a test may count, where its residuals have a `memory` of this `share` of the data.

    Fewer than 32 recordings are cut into blocks of that length, where the label changes. The residuals of a
    class with a single stretch cannot forget, so there every variable's level must.
    """
    shares = np.full(len(X), float(share))
    for stretch in np.unique(layout.stretch[layout.lone]):
        samples = layout.order[layout.stretch[layout.order] == stretch]
        levels = measure(take(X, samples), ["level"])
        shares[samples] = memory(levels) * len(samples) / len(X)
    return _units(layout, _BLOCKS, shares, 1)


def memory(values: np.ndarray) -> float:
    """The share of `(time, series, parts)` that a block must span to be independent of the next.

    That is where the variance of a block's sum stops growing faster than its length, for the slowest series.
    It is 1 if that is never seen.

    >>> noise = np.random.default_rng(0).normal(size=(1000, 1, 1))
    >>> memory(noise), memory(noise.cumsum(axis=0))
    (0.001, 1.0)
    """
    count = len(values)
    sums = np.nancumsum(
        values - np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1), 0, float
    )
    lengths = np.unique(np.round(2 ** np.arange(0, np.log2(count / 8), 0.5)).astype(int))
    if not len(lengths):
        return 1.0
    single, double = (
        np.array([np.square(sums[n:] - sums[:-n]).sum(axis=2).mean(axis=0) / n / (count - n) for n in sizes])
        for sizes in (lengths, 2 * lengths)
    )
    # Against the largest so far, since the variance of a cycle's sums rises again after each period.
    carried = double / np.maximum.accumulate(single).clip(1e-300) - 1
    sure = carried > np.maximum(_FORGOTTEN, _REMEMBERED_Z * np.sqrt(lengths / count))[:, None]
    beyond = lengths[:, None] >= 2 * (sure * lengths[:, None]).max(axis=0)
    return float(
        np.where(beyond & (carried <= _FORGOTTEN), lengths[:, None], count).min(axis=0).max() / count
    )


def _units(layout: Layout, recordings: int, share: Any, lone_blocks: int) -> np.ndarray:
    """The recordings if there are that many, and otherwise blocks that each hold a `share` of the rows."""
    sizes = np.bincount(layout.recording).astype(float)
    # One long recording among short ones leaves few, however many there are.
    enough = sizes.sum() ** 2 >= (recordings - 0.5) * (sizes**2).sum()
    rows = np.empty(len(layout.order), int)
    rows[layout.order] = np.diff(layout.clock[layout.order], prepend=-layout.steps).clip(0, layout.steps)
    length = np.maximum(rows.sum() * share, np.full(len(rows), _LEAST_WINDOWS_A_BLOCK * layout.steps))
    unit = layout.recording.copy()
    # A recording that a class cannot spare is dealt out by time, however many others there are.
    for chosen in (layout.scarce, ~layout.scarce & (not enough)):
        if chosen.any():
            samples, block = _blocks(layout, chosen, rows, length, lone_blocks)
            unit[samples] = unit.max() + 1 + block
    return np.unique(unit, return_inverse=True)[1]


def _blocks(
    layout: Layout, chosen: np.ndarray, rows: np.ndarray, length: np.ndarray, lone_blocks: int
) -> tuple[np.ndarray, ...]:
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
    count = np.maximum(np.round(total / length[first]), np.where(lone, lone_blocks, 1))
    place = (size.groupby(section).cumsum() - size / 2) / total * count
    block = np.cumsum(changes(section, place.to_numpy(int))) - 1
    return samples, block[np.cumsum(begins) - 1]
