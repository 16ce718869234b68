"""From each column's map over time to its features."""

from typing import Any

import keras
import numpy as np
from keras import ops

POOLINGS = ("mixed", "mean", "max", None)
WAVES = 3


def time_profiles(steps: int, count: int) -> np.ndarray:
    """Weights over time, `(count, steps)`: the mean, early against late, the ends against the middle."""
    phase = np.pi * (np.arange(steps) + 0.5) / steps
    return (np.cos(np.arange(count)[:, None] * phase) / steps).astype("float32")


@keras.saving.register_keras_serializable("keras_incnn")
class ColumnPooling(keras.layers.Layer):
    """Summarize each column over time, and flatten column by column.

    Maps `(samples, time, columns, channels)` to `(samples, columns * features)`.

    Args:
        pooling: `"mean"`; `"max"`; `"mixed"`, the mean and two slow waves that tell early from late and
            the ends from the middle; or `None`, which keeps every step, as the paper does.

    >>> tuple(ColumnPooling(None)(ops.zeros((4, 2, 21, 7))).shape)
    (4, 294)
    """

    def __init__(self, pooling: str | None = "mixed", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if pooling not in POOLINGS:
            raise ValueError(f"`pooling` must be one of {POOLINGS}. Received: pooling={pooling!r}")
        self.pooling = pooling
        self.input_spec = keras.InputSpec(ndim=4)

    def call(self, inputs: Any) -> Any:
        features = self.by_column(inputs)
        return ops.reshape(features, (-1, features.shape[1] * features.shape[2]))

    def by_column(self, maps: Any) -> Any:
        """The features before they are flattened: `(samples, columns, features)`."""
        if self.pooling == "max":
            return ops.max(maps, axis=1)
        if self.pooling is None:
            pooled = ops.transpose(maps, (0, 2, 1, 3))
        else:
            pooled = ops.einsum("ntcf,pt->ncpf", maps, self._profiles(maps.shape[1]))
        return ops.reshape(pooled, (-1, pooled.shape[1], pooled.shape[2] * pooled.shape[3]))

    def spread(self, maps: Any, weights: Any) -> Any:
        """Split `sum(weights * by_column(maps), axis=-1)` over time: `(samples, time, columns)`."""
        _, steps, columns, channels = maps.shape
        if self.pooling == "max":
            peaks = ops.cast(maps == ops.max(maps, axis=1, keepdims=True), maps.dtype)
            by_step = weights[:, None] * peaks / ops.sum(peaks, axis=1, keepdims=True)
        else:
            weights = ops.reshape(weights, (-1, columns, weights.shape[-1] // channels, channels))
            if self.pooling is None:
                by_step = ops.transpose(weights, (0, 2, 1, 3))
            else:
                by_step = ops.einsum("ncpf,pt->ntcf", weights, self._profiles(steps))
        return ops.sum(by_step * maps, axis=-1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pooling": self.pooling}

    def _profiles(self, steps: int) -> np.ndarray:
        return time_profiles(steps, 1 if self.pooling == "mean" else min(WAVES, steps))
