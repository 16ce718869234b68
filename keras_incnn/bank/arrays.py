"""The few operations in which NumPy and `keras.ops` differ."""

from collections.abc import Mapping
from typing import Any

import numpy as np

type Weights = Mapping[str, Any]
"""A layer's weights by name, as arrays or as Keras variables."""


def as_float(xp: Any, flags: Any) -> Any:
    return flags.astype(np.float32) if xp is np else xp.cast(flags, "float32")


def ramp(xp: Any, rows: Any, kernel: Any) -> Any:
    """The matrix product, clipped to between 0 and 1."""
    if xp is np:
        return (fresh := rows @ kernel).clip(0, 1, out=fresh)
    return xp.relu6(xp.matmul(rows, 6 * kernel)) / 6  # Its gradient is one operation, and that of `clip` six.


def picked(xp: Any, array: Any, rows: np.ndarray) -> Any:
    """`array[rows]`, which is `array` itself if they are all of its rows."""
    return array if rows.tolist() == list(range(array.shape[0])) else xp.take(array, rows, axis=0)


def anywhere(xp: Any, flags: Any) -> bool:
    """Whether work that matters only where `flags` hold must be done. A graph always does it."""
    return xp is not np or bool(flags.any())


def count(xp: Any, flags: Any) -> Any:
    """How many `flags` hold along the first axis, as float32."""
    if xp is np:
        return flags.view(np.uint8).sum(0, np.min_scalar_type(len(flags))).astype(np.float32)
    return xp.sum(as_float(xp, flags), axis=0)


def samples_last(xp: Any, x: Any) -> Any:
    """`(time, variables, samples)`, the order in which NumPy sums over time fastest."""
    x = xp.transpose(x, (1, 2, 0))
    return np.ascontiguousarray(x) if xp is np else x


def product(xp: Any, left: Any, right: Any) -> Any:
    """A matrix product. NumPy sums it in float64, so that a row's result does not depend on its batch."""
    return np.matmul(left, right, dtype=float).astype(np.float32) if xp is np else xp.matmul(left, right)
