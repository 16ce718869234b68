"""The log that some windows were cut from."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.windows import Windows
from keras_incnn.events.logs import Log


@dataclass(frozen=True)
class Behind:
    """The windows' recordings, up to the last row that one holds. Each array has a row of `log` a window."""

    log: Log
    begins: np.ndarray
    """Where the window's recording begins."""
    since: np.ndarray
    """A window owns the rows since the one before, so that none belongs to two."""
    until: np.ndarray
    """The row after the window's last."""
    label_changes: bool
    """Whether neighbouring windows ever differ in their label."""

    @classmethod
    def of(cls, X: Windows, y: Any) -> Self:
        """The rows have labels if `y` are the windows' own."""
        offsets, first, recording = np.unique(X.first - X.starts, return_index=True, return_inverse=True)
        sizes = np.zeros(len(offsets), int)
        np.maximum.at(sizes, recording, X.starts + X.window)
        edges = np.r_[0, sizes.cumsum()]
        index = np.arange(edges[-1]) + (offsets - edges[:-1]).repeat(sizes)
        since = edges[recording] + X.starts
        order, until = np.argsort(since), since + X.window
        follows = np.diff(recording[order]) == 0
        # Rows that are further from any window were left out of `X`, and are none of its business.
        joined = follows & (np.diff(since[order]) <= 2 * max(X.window, X.step))
        since[order[1:][joined]] = until[order[:-1][joined]]
        labels = None
        codes = pd.factorize(pd.Series(y))[0] if y is not None else np.zeros(len(X), int)
        if X.row_labels is not None and pd.Series(X.y, dtype=object).equals(pd.Series(y, dtype=object)):
            labels = X.row_labels[index]
        times = None if X.row_times is None else pd.Index(X.row_times(index))
        rows, among = np.asarray(X.rows[index], np.float32), cover(since, until, len(index))
        log = Log(rows, X.groups[first], edges, times, labels, among, X.legend.step_seconds)
        return cls(log, edges[recording], since, until, bool((follows & (np.diff(codes[order]) != 0)).any()))


def cover(starts: np.ndarray, stops: np.ndarray, rows: int) -> np.ndarray:
    """Whether each of `rows` lies from one of `starts` to before its stop.

    >>> cover(np.array([1, 2]), np.array([3, 4]), 5).tolist()
    [False, True, True, True, False]
    """
    return (np.bincount(starts, minlength=rows + 1) - np.bincount(stops, minlength=rows + 1)).cumsum()[
        :-1
    ] > 0
