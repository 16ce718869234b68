"""The few operations in which NumPy and `keras.ops` differ."""

from collections.abc import Mapping
from typing import Any

import numpy as np

type Weights = Mapping[str, Any]
"""A layer's weights by name, as arrays or as Keras variables."""


def as_float(xp: Any, flags: Any) -> Any:
    return flags.astype(np.float32) if xp is np else xp.cast(flags, "float32")


def ramp(xp: Any, fresh: Any) -> Any:
    """`fresh` clipped to between 0 and 1. NumPy overwrites it."""
    return fresh.clip(0, 1, out=fresh) if xp is np else xp.clip(fresh, 0.0, 1.0)
