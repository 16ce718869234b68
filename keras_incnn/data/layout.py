"""Where each sample lies: in which recording, in which stretch of one label, and when."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from keras_incnn.data.frames import in_sample_order
from keras_incnn.data.overlap import Tracks, locate
from keras_incnn.data.traits import Signal
from keras_incnn.data.validation import Series, as_series, check_one_a_sample, chunks
from keras_incnn.data.windows import Windows, beside, changes, take

# A class cannot spare a recording, or a stretch of one, that holds more than this share of it.
_INDISPENSABLE = 0.9
_MOST_FLOAT_CLASSES = 30
_PROBED_SAMPLES = 2000
_ALIKE_Z, _ALIKE_CORRELATION = 4.5, 0.5


def independent_units(X: Any, groups: Any = None) -> np.ndarray:
    """Number each sample's recording from 0, counting copies of a recording as one.

    Without `groups`, samples that share rows make up a recording.

    >>> rows = np.random.default_rng(0).normal(size=(20, 2))
    >>> independent_units(np.stack([rows[0:4], rows[2:6], rows[10:14]])).tolist()
    [0, 0, 1]
    """
    groups, X = in_sample_order(X, groups), _as_samples(X)
    return _recordings(X, groups, locate(X))


class Layout:
    """What splits and units of evidence are made from. Each array has one value a sample.

    Attributes:
        label: The class, from 0. It is 0 throughout where `y` is None or holds measurements.
        recording: From 0, with copies as one.
        is_sequence: Whether the samples came as independent, but follow each other in one log.
        clock, order: A time axis on which only samples that share rows are within two windows of each
            other; and the samples by recording, then by time.
        stretch: The run of one label, or of one value of `y`, numbered along `order`.
        scarce: Whether the sample's recording holds almost all of some class, and so is split by time.
        lone: Whether the sample's stretch is almost the whole of its class.
    """

    def __init__(
        self, X: Any, y: Any, groups: Any = None, *, is_sequence: bool = False, wary: bool = False
    ) -> None:
        """With `wary`, any likeness of neighbours that is beyond chance makes a sequence."""
        [y], groups, X = beside(X, y=y), in_sample_order(X, groups), _as_samples(X)
        self.steps = X.shape[1]
        values = np.arange(len(X)) if y is None else _codes(y, "y", len(X))
        self.label = np.zeros(len(X), int) if y is None or _are_measurements(np.asarray(y)) else values
        tracks = locate(X)
        self.recording = _recordings(X, groups, tracks)
        self.is_sequence = (
            groups is None
            and 2 * (self.recording.max() + 1) > len(X)
            and (is_sequence or _neighbours_are_alike(X, self.label, self.recording, wary))
        )
        if self.is_sequence:
            self.recording = np.zeros(len(X), int)
        self.clock = tracks.clock(2 * self.steps)
        self.order = np.lexsort((self.clock, self.recording))
        self.stretch = np.empty(len(X), int)
        self.stretch[self.order] = np.cumsum(changes(values[self.order], self.recording[self.order])) - 1

        most = _INDISPENSABLE * np.bincount(self.label)
        counts = coo_array((np.ones(len(X), int), (self.recording, self.label))).tocsr().tocoo()
        self.scarce = np.isin(self.recording, counts.row[counts.data > most[counts.col]])
        self.lone = np.bincount(self.stretch)[self.stretch] > most[self.label]

    def pieces(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `chosen` samples in order, and at which of them a block of time may begin.

        The parts of a stretch resemble each other for reasons other than their class, so it stays
        whole. Only a class that has no second stretch is cut anywhere.
        """
        samples = self.order[chosen[self.order]]
        return samples, changes(self.stretch[samples]) | (self.lone[samples] & changes(self.clock[samples]))


def _are_measurements(y: np.ndarray) -> bool:
    if y.dtype.kind != "f":
        return False
    values = pd.unique(y[np.isfinite(y)])
    return len(values) > _MOST_FLOAT_CLASSES or bool((values % 1).any())


def _neighbours_are_alike(X: Series, label: np.ndarray, recording: np.ndarray, wary: bool) -> bool:
    """Whether a level, a spread or a correlation carries over from one sample to the next of its class.

    Windows that were cut without overlap share no row, but they still share the drift of their log.
    """
    head = slice(_PROBED_SAMPLES)
    label, recording = label[head], recording[head]
    signals = map(Signal.of, chunks(take(X, head)))
    traits = [
        (s.level, s.spread, np.vecdot(s.centred, np.roll(s.centred, 1, 0), dtype=float)) for s in signals
    ]
    ranks = pd.DataFrame(np.hstack([np.vstack(chunk) for chunk in traits]).T).rank()
    centred = (ranks - ranks.groupby(label).transform("mean")).fillna(0).to_numpy()
    neighbours = (label[1:] == label[:-1]) & (recording[1:] != recording[:-1])
    products = (centred[1:] * centred[:-1])[neighbours]
    variances = pd.DataFrame(centred**2).groupby(label).transform("mean").to_numpy()[1:][neighbours]
    # The products alone understate the spread of a variable that is flat but for a rare alarm.
    spread = np.maximum(np.linalg.norm(products, axis=0), np.linalg.norm(variances, axis=0))
    least = np.maximum(_ALIKE_Z * spread, (not wary) * _ALIKE_CORRELATION * variances.sum(axis=0))
    return bool((products.sum(axis=0) > least + 1e-6).any())


def _recordings(X: Any, groups: Any, tracks: Tracks) -> np.ndarray:
    if groups is None and not isinstance(X, Windows):
        return pd.factorize(tracks.track)[0]
    group = _codes(X.groups if groups is None else groups, "groups", len(X))
    clock = tracks.clock(X.shape[1])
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
    return X if len(getattr(X, "shape", ())) == 3 and len(X) else as_series(X, gaps=True)


def _codes(values: Any, name: str, samples: int) -> np.ndarray:
    check_one_a_sample(samples, **{name: values})
    return pd.factorize(np.asarray(values), use_na_sentinel=False)[0]
