"""The later layers of InCNN: convolutions that keep the columns apart."""

import math
from typing import Any

import keras
from keras import ops

from keras_incnn.layers.filters import TimeFilters, as_matrices, as_rows, part, reorder

# A banded matrix is mostly zeros. Up to these sizes its one wide product is still the fastest form.
_TALLEST_OWN_BAND = 64  # steps × channels
_LARGEST_SHARED_BAND = 1200  # steps × channels × filters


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
        kwargs: `kernel_initializer`, `kernel_regularizer`, `kernel_constraint`, the same for `bias`, and
            `activity_regularizer`. They treat each set of filters as `Conv1D` treats its own.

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
        self._check_shape(inputs.shape)
        samples, steps, _, channels = ops.shape(inputs)
        columns = self.active_columns or self.columns
        axes = "cntf" if self.sharing == "pair" else "nctf"
        x, kernel, bias = reorder(inputs, "ntcf", axes), self.kernel, self.bias
        if columns < self.columns:
            x, kernel, bias = part(x, axes.index("c"), 0, columns), kernel[:columns], bias[:columns]
        inputs_a_row = steps * channels if isinstance(steps, int) else math.inf
        if self.sharing == "pair":
            banded = inputs_a_row <= _TALLEST_OWN_BAND
            x = ops.matmul(as_rows(x, self.kernel_size, banded), as_matrices(kernel, steps, banded))
            x = ops.add(x, ops.tile(bias, (1, x.shape[2] // self.filters))[:, None])
        elif inputs_a_row * self.filters <= _LARGEST_SHARED_BAND:
            band = ops.reshape(as_matrices(kernel, steps, banded=True), (inputs_a_row, -1))
            x = ops.matmul(ops.reshape(x, (-1, inputs_a_row)), band)
            x = ops.add(x, ops.tile(ops.reshape(bias, (-1,)), (x.shape[1] // self.filters,)))
        else:
            x = ops.add(ops.conv(x, kernel, data_format="channels_last"), ops.reshape(bias, (-1,)))
        sizes = {"n": samples, "t": steps - self.kernel_size + 1, "c": columns, "f": self.filters}
        return self._finish(ops.reshape(x, [sizes[axis] for axis in axes]), axes)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], self._steps_out(input_shape[1]), input_shape[2], self.filters)
