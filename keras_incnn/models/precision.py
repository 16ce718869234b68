"""Keeping a process's precision settings out of fitted and stored models."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras


@contextmanager
def float32_layers() -> Iterator[None]:
    """Layers made inside compute in float32. Raw units would overflow half precision."""
    policy, floatx = keras.config.dtype_policy(), keras.config.floatx()
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_floatx(floatx)
        keras.config.set_dtype_policy(policy)
