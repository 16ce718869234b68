"""The layer that takes a model from the user's units to standard ones."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.validation import as_series, check_shape, chunks, rounded_away

_SAMPLED_ROWS, _FEWEST_SAMPLES = 1 << 14, 64
_TAIL = 0.005
_PLACEHOLDER_GAP = 100  # In ranges of all other values.
_PLACEHOLDER_SHARE = 0.2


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
        X = as_series(X, gaps=True)
        if not self.built:
            self.build(X.shape)
        check_shape(X.shape, (X.shape[1], self.centre.shape[0]))
        count = min(len(X), max(_FEWEST_SAMPLES, _SAMPLED_ROWS // X.shape[1]))
        rows = np.asarray(X[np.linspace(0, len(X) - 1, count).astype(int)]).reshape(-1, X.shape[2])
        centre, spread = np.full(X.shape[2], np.nan), np.zeros(X.shape[2])
        for variable, values in enumerate(rows.T):
            if len(values := values[~np.isnan(values)]):
                if values.dtype != np.float32:
                    exact = _clipped(values)
                    if why := rounded_away(np.ptp(exact), exact.mean()):
                        raise ValueError(f"X[:, :, {variable}] {why}, or drop it.")
                values = _clipped(values.astype(np.float32))
                centre[variable], spread[variable] = (
                    (values.mean(), values.std()) if np.ptp(values) else (values[0], 0)
                )
        if (flat := spread == 0).any():
            # Flat or absent but for rare events, or so throughout.
            ends = np.array(
                [[f.reduce(chunk[..., flat], (0, 1)) for f in (np.fmin, np.fmax)] for chunk in chunks(X)]
            )
            least, most = np.nan_to_num([np.fmin.reduce(ends[:, 0]), np.fmax.reduce(ends[:, 1])]).astype(
                float
            )
            centre[flat] = np.where(np.isnan(centre[flat]), least, centre[flat])
            spread[flat] = np.maximum(most - centre[flat], centre[flat] - least)
        self.centre.assign(centre)
        self.spread.assign(spread)
        return self

    def call(self, inputs: Any) -> Any:
        spread = ops.convert_to_tensor(self.spread)  # JAX's `where` takes no variable.
        scaled = (inputs - self.centre) / ops.where(spread > 0, spread, np.inf)
        return ops.where(ops.isnan(inputs), np.nan, scaled)  # LiteRT's arithmetic loses a NaN.

    def invert(self, scaled: Any) -> Any:
        """From standard units back to the user's."""
        return scaled * self.spread + self.centre

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape


def _clipped(values: np.ndarray) -> np.ndarray:
    """`values` in float64, with the placeholders and the tails moved in to the others."""
    values = values.astype(float)
    least, most = values.min(), values.max()
    others = values[(values > least) & (values < most)]
    if len(others) >= (1 - _PLACEHOLDER_SHARE) * len(values) and np.ptp(others):
        low, high, gap = others.min(), others.max(), _PLACEHOLDER_GAP * np.ptp(others)
        values.clip(low if low - least > gap else least, high if most - high > gap else most, out=values)
    return values.clip(*np.quantile(values, [_TAIL, 1 - _TAIL]))
