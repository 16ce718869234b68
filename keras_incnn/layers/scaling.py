"""The layer that takes a model from the user's units to standard ones."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.validation import as_series, chunks

_SAMPLED_VALUES = 1 << 22
_TAIL = 0.005


@keras.saving.register_keras_serializable("keras_incnn")
class Scaling(keras.layers.Layer):
    """Compute `(x - centre) / spread` for each variable. It changes nothing until `adapt` is called.

    Unlike `keras.layers.Normalization`, it has no smallest spread, so units do not matter; a few wild
    readings do not flatten the rest; and a variable that never changed always comes out as zero.

    >>> layer = Scaling().adapt(np.array([[[1000.0], [3000.0]]] * 2))
    >>> ops.convert_to_numpy(layer(np.array([[[2000.0], [4000.0]]]))).ravel().tolist()
    [0.0, 2.0]
    """

    def build(self, input_shape: tuple[Any, ...]) -> None:
        shape = (input_shape[-1],)
        self.centre = self.add_weight(name="centre", shape=shape, initializer="zeros", trainable=False)
        self.spread = self.add_weight(name="spread", shape=shape, initializer="ones", trainable=False)

    def adapt(self, X: Any) -> "Scaling":
        """Take each variable's mean and standard deviation from `X`, its outer 1% clipped."""
        X = as_series(X)
        if not self.built:
            self.build(X.shape)
        count = min(len(X), max(1, _SAMPLED_VALUES // (X.shape[1] * X.shape[2])))
        sample = X[np.linspace(0, len(X) - 1, count).astype(int)]
        rows = np.asarray(sample, dtype=np.float32).reshape(-1, X.shape[2]).astype(float)
        rows = rows.clip(*np.quantile(rows, [_TAIL, 1 - _TAIL], axis=0))
        centre, spread = rows.mean(axis=0), rows.std(axis=0)
        if (flat := np.ptp(rows, axis=0) == 0).any():
            # Flat but for rare events, or flat throughout.
            centre[flat] = rows[0, flat]
            reach = np.max([np.abs(chunk - centre).max(axis=(0, 1)) for chunk in chunks(X)], axis=0)
            spread[flat] = reach[flat]
        self.centre.assign(centre)
        self.spread.assign(spread)
        return self

    def call(self, inputs: Any) -> Any:
        return ops.divide_no_nan(inputs - self.centre, self.spread)

    def invert(self, scaled: Any) -> Any:
        """From standard units back to the user's."""
        return scaled * self.spread + self.centre

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape
