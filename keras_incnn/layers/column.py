"""The later layers of InCNN: convolutions that keep the columns apart."""

from typing import Any

import keras

from keras_incnn.layers.filters import TimeFilters


@keras.saving.register_keras_serializable("keras_incnn")
class ColumnConv(TimeFilters):
    """Convolve along time, and never mix columns.

    Maps `(samples, time, columns, channels)` to `(samples, time - kernel_size + 1, columns, filters)`.

    Args:
        filters: Filters a column.
        kernel_size: Steps that a filter spans.
        sharing: `"pair"` gives each column its own filters. `"distance"` is the paper's layer, a `Conv2D`
            of width 1: all columns share one set.
        activation: Applied to each value.
        seed: Seeds the initial weights.

    >>> tuple(ColumnConv(5, 3)(keras.ops.zeros((2, 8, 6, 4))).shape)
    (2, 6, 6, 5)
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int,
        sharing: str = "pair",
        activation: Any = "relu",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(filters, kernel_size, sharing, activation, seed, **kwargs)
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self._check_shape(input_shape)
        self.columns, channels = input_shape[2:]
        self.input_spec = keras.InputSpec(ndim=4, axes={2: self.columns, 3: channels})
        sets = 1 if self.sharing == "distance" else self.columns
        self.kernel, self.bias = self._add_filters("", sets, channels)

    def call(self, inputs: Any) -> Any:
        kernel, bias = self.kernel, self.bias
        if (active := self.active_columns) is not None:
            inputs, kernel, bias = inputs[:, :, :active], kernel[:active], bias[:active]
        return self._pad_columns(self._convolve(inputs, kernel, bias))

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], self._steps_out(input_shape[1]), input_shape[2], self.filters)
