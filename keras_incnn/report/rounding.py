"""Arrays as lists whose numbers are short in JSON."""

from typing import Any

import numpy as np

_DIGITS = 4


def exact(values: np.ndarray) -> Any:
    """The user's own values, each as the shortest decimal that reads back as it."""
    values = np.asarray(values)
    return (values.astype(str) if values.dtype.kind == "f" else values).astype(float).tolist()


def rounded(values: np.ndarray) -> Any:
    """Computed values, to a ten-thousandth of the largest or better."""
    values = np.asarray(values, float)
    largest = np.abs(values).max(initial=0) or 1
    return (values.round(_DIGITS - int(np.floor(np.log10(largest)))) + 0.0).tolist()


def largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest, largest first."""
    return np.argsort(-sizes, kind="stable")[:count]
