"""Finds where a log's clock jumps, from the rows before alone."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keras_incnn.data.readers.times import GAP_STEPS

_REMEMBERED_STEPS = 63


class Clock:
    """Measures each step against the median of the last ones.

    >>> Clock().jumps(np.array([0.0, 1, 2, 3, 13, 14, 14, 5, 6])).tolist()
    [0.0, 0.0, 0.0, 0.0, 10.0, 0.0, 0.0, inf, 0.0]
    """

    def __init__(self) -> None:
        self._last = np.array([np.nan])
        self._steps = np.empty(0)

    def jumps(self, times: np.ndarray) -> np.ndarray:
        """For each row: 0, or the length of the gap before it in usual steps, or infinity if time goes back.

        A row whose time is NaN follows the one before, and so does the next.
        """
        steps = times - np.concatenate([self._last, times[:-1]])
        jumps, forward = np.where(steps < 0, np.inf, 0), np.flatnonzero(steps > 0)
        self._last = times[-1:].copy()
        if not len(forward):
            return jumps
        known, history = len(self._steps), np.concatenate([self._steps, steps[forward]])
        self._steps = history[-_REMEMBERED_STEPS:].copy()
        # Few steps are long even against the shortest, so few medians are needed.
        suspects = np.flatnonzero(history[known:] > GAP_STEPS * history.min())
        if len(suspects := suspects[known + suspects > 0]):
            padded = np.concatenate([np.full(_REMEMBERED_STEPS, np.inf), history])
            before = np.sort(sliding_window_view(padded, _REMEMBERED_STEPS)[known + suspects])
            usual = before[np.arange(len(suspects)), np.minimum(known + suspects, _REMEMBERED_STEPS) // 2]
            lengths = history[known + suspects] / usual
            jumps[forward[suspects]] = np.where(lengths > GAP_STEPS, lengths, 0)
        return jumps
