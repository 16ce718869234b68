"""Keeping a process's mixed-precision setting out of fitted and stored models."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras


@contextmanager
def float32_layers() -> Iterator[None]:
    """Layers that this thread makes inside compute in float32. Raw units would overflow half precision."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
