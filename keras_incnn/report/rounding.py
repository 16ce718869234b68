"""Arrays as lists whose numbers are short in JSON."""

from typing import Any

import numpy as np

_DIGITS = 4


def exact(values: np.ndarray) -> Any:
    """The user's own values: each float32 as the shortest decimal that gives it, and others to 12 digits."""
    text = values.astype(str) if values.dtype == np.float32 else np.strings.mod("%.12g", values.astype(float))
    return text.astype(float).tolist()


def rounded(values: np.ndarray) -> Any:
    """Computed values, to a ten-thousandth of the largest or better."""
    values = np.asarray(values, float)
    largest = np.abs(values).max(initial=0) or 1
    return (values.round(_DIGITS - int(np.floor(np.log10(largest)))) + 0.0).tolist()


def largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest, largest first."""
    return np.argsort(-sizes, kind="stable")[:count]
