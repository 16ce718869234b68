"""A few plain numbers for each window."""

import numpy as np

from keras_incnn.data.validation import Series, chunks


def summarize(X: Series) -> np.ndarray:
    """All variables' means, then their spreads, minima and maxima. NaN where a variable has no value.

    >>> summarize(np.array([[[1.0], [np.nan], [3.0]]])).tolist()
    [[2.0, 1.0, 1.0, 3.0]]
    """
    parts = []
    for chunk in chunks(X):
        count = (~np.isnan(chunk)).sum(axis=1)
        with np.errstate(invalid="ignore"):
            mean = np.nansum(chunk, axis=1, dtype=np.float64) / count
            spread = np.sqrt(np.nansum((chunk - mean[:, None]) ** 2, axis=1) / count)
        extremes = np.fmin.reduce(chunk, axis=1), np.fmax.reduce(chunk, axis=1)
        parts.append(np.hstack([mean, spread, *extremes], dtype=np.float32))
    return np.concatenate(parts)
