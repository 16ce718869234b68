"""Arrays as lists whose numbers are short in JSON."""

from typing import Any

import numpy as np

_DIGITS = 4


def exact(values: Any) -> Any:
    """Each float32 as the shortest decimal that gives it, other values to 12 digits, and None for a gap.

    It is for the user's own values, and for those that the page rounds itself: none is rounded twice.
    """
    values = np.asarray(values)
    text = values.astype(str) if values.dtype == np.float32 else np.strings.mod("%.12g", values.astype(float))
    numbers = text.astype(float)
    return np.ma.masked_invalid(numbers).tolist()


def rounded(values: np.ndarray) -> Any:
    """Computed values, to a ten-thousandth of the largest or better. The page shows them as they are."""
    values = np.nan_to_num(np.asarray(values, float))
    largest = np.abs(values).max(initial=0) or 1
    return (values.round(_DIGITS - int(np.floor(np.log10(largest)))) + 0.0).tolist()


def largest(sizes: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` largest, largest first."""
    return np.argsort(-sizes, kind="stable")[:count]
