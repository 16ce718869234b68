"""The layers that stand between raw sensors and a network, and the doubt that follows from them."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import keras
import numpy as np
from keras import ops

from keras_incnn.bank import conditions, doubt, familiar
from keras_incnn.data.validation import Series, as_series, check_shape
from keras_incnn.layers.known import NamedWeights


class _Adapted(NamedWeights):
    """A layer whose weights come from data, not from gradients."""

    def _add(self, initial: Mapping[str, np.ndarray]) -> None:
        self.known = {
            name: self.add_weight(
                name=name, shape=value.shape, initializer=keras.initializers.Constant(value), trainable=False
            )
            for name, value in initial.items()
        }

    def _build_for(self, shape: tuple[Any, ...]) -> None:
        self.build(shape)

    def _checked(self, X: Any) -> Series:
        X = as_series(X, gaps=True)
        if not self.built:
            self._build_for(X.shape)
        check_shape(X.shape, (X.shape[1], self.width))
        return X

    def assign(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, value in arrays.items():
            self.known[name].assign(value)


class _Familiar(_Adapted):
    """Holds what was familiar in training."""

    _initial: ClassVar[Mapping[str, float]] = familiar.UNADAPTED

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.width = input_shape[-1]
        self._add({name: np.full(self.width, value) for name, value in self._initial.items()})

    def adapt(self, X: Any) -> Self:
        """Learn a few numbers a variable from the raw training samples `X`."""
        X = self._checked(X)
        self.assign(familiar.fit(X))
        return self

    def marks(self, x: Any) -> Any:
        """`(samples, variables)`, true or false, for the raw batch `x`."""
        return familiar.judge(ops, ops.cast(x, "float32"), self.tensors())[0]


@keras.saving.register_keras_serializable("keras_incnn")
class Familiarity(_Familiar):
    """Turn stuck and impossible readings into NaN, for a network that takes missing values.

    `marks` says which variables are unlike anything in training: far out of range, stuck, of another scale,
    or absent when they never were. Everything is familiar until `adapt` is called.

    >>> layer = Familiarity().adapt(np.random.default_rng(0).uniform(23, 33, (50, 4, 1)))
    >>> x = np.float32([[[30], [9999], [28], [12]]])
    >>> ops.convert_to_numpy(layer(x)).ravel().tolist(), bool(layer.marks(x)[0, 0])
    ([30.0, nan, 28.0, 12.0], True)
    """

    def call(self, inputs: Any) -> Any:
        return familiar.inspect(ops, inputs, self.tensors()).cleaned

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape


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
        if not all(isinstance(p, Integral) and not isinstance(p, bool) for p in positions):
            raise ValueError(
                f"The conditions must be positions, or names in an estimator. Received: {list(positions)}"
            )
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
        return conditions.adjust(ops, inputs, self.tensors(), self.positions)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "positions": list(self.positions)}


@keras.saving.register_keras_serializable("keras_incnn")
class Doubt(_Familiar):
    """Shrink the logits of samples whose unfamiliar variables matter: `Doubt()(logits, series)`.

    The likeliest class stays. A number, and all that is trained on, passes unchanged. Every variable
    matters until `assign({"shares": ...})` gives their shares, and is familiar until `adapt` is called.

    >>> layer = Doubt().adapt(np.random.default_rng(0).uniform(23, 33, (50, 4, 1)))
    >>> round(float(layer(np.float32([[0, 20]]), np.float32([[[12], [11], [13], [12]]]))[0, 1]))
    2
    """

    _initial = familiar.UNADAPTED | {"shares": 1.0}

    def build(self, logits_shape: tuple[Any, ...], series_shape: tuple[Any, ...]) -> None:  # type: ignore[override]
        super().build(series_shape)

    def _build_for(self, shape: tuple[Any, ...]) -> None:
        self.build((None, None), shape)

    def factor(self, logits: Any, series: Any) -> Any:
        """`(samples, 1)`: what the layer multiplies by."""
        logits = ops.stop_gradient(ops.cast(logits, "float32"))
        return doubt.factor(ops, logits, self.marks(series), self.tensors()["shares"])

    def call(
        self, logits: Any, series: Any, probabilities: bool = False, training: bool | None = None
    ) -> Any:
        """With `probabilities`, that is what goes in and comes out: a forest has no logits."""
        if probabilities:
            return doubt.probabilities(ops, logits, self.marks(series), self.tensors()["shares"])
        return logits if training else logits * self.factor(logits, series)

    def compute_output_shape(self, logits_shape: tuple[Any, ...], series_shape: Any) -> tuple[Any, ...]:
        return logits_shape
