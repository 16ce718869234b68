"""The layers that stand between raw sensors and a network, and the doubt that follows from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.bank import conditions, doubt, familiar
from keras_incnn.data.validation import Series, as_series


class _Adapted(keras.layers.Layer):
    """A float32 layer whose weights come from data, not from gradients."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def _add(self, initial: Mapping[str, np.ndarray]) -> None:
        self.known = {
            name: self.add_weight(
                name=name, shape=value.shape, initializer=keras.initializers.Constant(value), trainable=False
            )
            for name, value in initial.items()
        }

    def _checked(self, X: Any) -> Series:
        X = as_series(X, gaps=True)
        if not self.built:
            self.build(X.shape)
        if X.shape[2] != self.width:
            raise ValueError(
                f"X must have the axis order (samples, time, variables), with {self.width} "
                f"variables. Received shape {X.shape}."
            )
        return X

    def _tensors(self) -> dict[str, Any]:
        return {name: ops.convert_to_tensor(weight) for name, weight in self.known.items()}

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, value in arrays.items():
            self.known[name].assign(value)

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights by name, for the same arithmetic in NumPy."""
        return {name: ops.convert_to_numpy(weight) for name, weight in self.known.items()}


@keras.saving.register_keras_serializable("keras_incnn")
class Familiarity(_Adapted):
    """Return the samples with NaN for stuck and impossible readings, and `(samples, variables)` marks.

    A mark says that the variable is unlike anything in training: far out of range, stuck, of another scale,
    or absent when it never was. Everything is familiar until `adapt` is called.

    >>> layer = Familiarity().adapt(np.random.default_rng(0).uniform(23, 33, (50, 4, 1)))
    >>> cleaned, marks = layer(np.array([[[30.0], [9999.0], [28.0], [12.0]]]))
    >>> ops.convert_to_numpy(cleaned).ravel().tolist(), bool(marks[0, 0])
    ([30.0, nan, 28.0, 12.0], True)
    """

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.width = input_shape[-1]
        self._add({name: np.full(self.width, value) for name, value in familiar.UNADAPTED.items()})

    def adapt(self, X: Any) -> Familiarity:
        """Learn a few numbers a variable from the raw training samples `X`."""
        X = self._checked(X)
        self.assign(familiar.fit(X))
        return self

    def call(self, inputs: Any) -> tuple[Any, Any]:
        return tuple(familiar.inspect(ops, inputs, self._tensors()))

    def compute_output_spec(self, inputs: Any) -> tuple[Any, Any]:
        samples, _, variables = inputs.shape
        return keras.KerasTensor(inputs.shape, "float32"), keras.KerasTensor((samples, variables), "bool")


@keras.saving.register_keras_serializable("keras_incnn")
class Conditions(_Adapted):
    """Measure each sensor, row by row, against what the operating conditions lead one to expect.

    The result is in the sensor's units, at its average noise. The conditions themselves pass unchanged, and
    so does everything until `adapt` is called.

    Args:
        positions: Which variables are conditions, such as load, speed or weather.

    >>> load = np.linspace(0, 1, 400).reshape(40, 10, 1)
    >>> noise = np.random.default_rng(0).normal(0, 0.1, load.shape)
    >>> layer = Conditions([0]).adapt(np.concatenate([load, 50 * load**2 + noise], axis=2))
    >>> round(float(layer(np.array([[[0.5, 15.5]]]))[0, 0, 1]))
    3
    """

    def __init__(self, positions: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.positions = tuple(int(position) for position in positions)

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.width = input_shape[-1]
        if not 0 < len(self.positions) == len(set(self.positions) & set(range(self.width))) < self.width:
            raise ValueError(
                f"The conditions must be distinct positions from 0 to {self.width - 1}, and leave a "
                f"sensor to measure against them. Received: {list(self.positions)}"
            )
        self._add(conditions.unadapted(self.width, len(self.positions)))

    def adapt(self, X: Any) -> Conditions:
        """Learn what to expect of each sensor from the raw training samples `X`."""
        X = self._checked(X)
        self.assign(conditions.fit(X, self.positions))
        return self

    def call(self, inputs: Any) -> Any:
        return conditions.adjust(ops, inputs, self._tensors(), self.positions)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "positions": list(self.positions)}


@keras.saving.register_keras_serializable("keras_incnn")
class Doubt(_Adapted):
    """Shrink the logits of samples whose marked variables matter: `Doubt()(logits, marks)`.

    The likeliest class stays. Every variable matters until `assign({"shares": ...})` gives their shares.
    """

    def build(self, logits_shape: tuple[Any, ...], marks_shape: tuple[Any, ...]) -> None:
        self._add({"shares": np.ones(marks_shape[-1])})

    def call(self, logits: Any, marks: Any) -> Any:
        return logits * ops.stop_gradient(doubt.factor(ops, logits, marks, self._tensors()["shares"]))

    def compute_output_shape(self, logits_shape: tuple[Any, ...], marks_shape: Any) -> tuple[Any, ...]:
        return logits_shape
