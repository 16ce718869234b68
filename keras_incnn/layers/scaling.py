"""The layer that takes a model from the user's units to standard ones."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.validation import as_series, chunks

_SAMPLED_VALUES = 1 << 22
_TAIL = 0.005
_PLACEHOLDER_GAP = 100  # In ranges of all other values.
_PLACEHOLDER_SHARE = 0.2
_FEWEST_FLOAT32_STEPS = 4
_FLOAT64_ROUNDING = 1e-12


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

    def adapt(self, X: Any) -> Scaling:
        """Take each variable's mean and standard deviation from `X`, its outer 1% clipped.

        A placeholder such as -9999 is clipped too, in up to a fifth of the readings.
        """
        X = as_series(X)
        if not self.built:
            self.build(X.shape)
        if X.shape[2] != self.centre.shape[0]:
            raise ValueError(
                f"X must have the axis order (samples, time, variables), with {self.centre.shape[0]} "
                f"variables. Received shape {X.shape}."
            )
        count = min(len(X), max(1, _SAMPLED_VALUES // (X.shape[1] * X.shape[2])))
        sample = X[np.linspace(0, len(X) - 1, count).astype(int)]
        exact = np.asarray(sample).reshape(-1, X.shape[2])
        if exact.dtype != np.float32:
            _check_resolution(_clipped(exact))
        rows = _clipped(exact.astype(np.float32))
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


def _clipped(rows: np.ndarray) -> np.ndarray:
    """`rows` in float64, with each variable's placeholders and tails moved in to its other values."""
    rows = rows.astype(float)
    for values in rows.T:
        least, most = values.min(), values.max()
        others = values[(values > least) & (values < most)]
        if len(others) >= (1 - _PLACEHOLDER_SHARE) * len(values) and np.ptp(others):
            low, high, gap = others.min(), others.max(), _PLACEHOLDER_GAP * np.ptp(others)
            values.clip(low if low - least > gap else least, high if most - high > gap else most, out=values)
    return rows.clip(*np.quantile(rows, [_TAIL, 1 - _TAIL], axis=0))


def _check_resolution(rows: np.ndarray) -> None:
    """A variable whose changes float32 rounds away would silently count as constant."""
    level, extent = rows.mean(axis=0), np.ptp(rows, axis=0)
    step = np.spacing(np.abs(level).astype(np.float32))
    lost = (extent < _FEWEST_FLOAT32_STEPS * step) & (extent > _FLOAT64_ROUNDING * np.abs(level))
    if lost.any():
        variable = lost.argmax()
        raise ValueError(
            f"X[:, :, {variable}] changes by {extent[variable]:.3g} around {level[variable]:.12g}. "
            "The network computes in float32, which rounds such changes away. Subtract a fixed offset "
            "from the variable, here and in prediction, or drop it."
        )
