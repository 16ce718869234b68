"""Stretching series to one length."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keras_incnn.data.validation import check_count
from keras_incnn.data.windows import as_recordings


def resample(series: Sequence[Any], length: int | None = None) -> np.ndarray:
    """Stretch or shrink each `(time, variables)` series to `length` steps, the longest by default.

    Values are interpolated linearly, and the first and last step stay as they are.

    >>> resample([[0, 2], [0, 1, 4]], 3)[..., 0].tolist()
    [[0.0, 1.0, 2.0], [0.0, 1.0, 4.0]]
    """
    arrays = as_recordings(series)
    length = max(map(len, arrays)) if length is None else length
    check_count("length", length)
    result = np.empty((len(arrays), length, arrays[0].shape[1]), np.float32)
    for out, rows in zip(result, arrays, strict=True):
        at = np.linspace(0, len(rows) - 1, length)
        share = (at % 1)[:, None]
        out[:] = rows[np.floor(at).astype(int)] * (1 - share) + rows[np.ceil(at).astype(int)] * share
    return result
