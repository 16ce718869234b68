"""The later layers of InCNN: convolutions that keep the columns apart."""

from typing import Any

import keras
from keras import ops

from keras_incnn.layers.filters import Tiling, TimeFilters, part, reorder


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
        columns = self.active_columns or self.columns
        axes = "cntf" if self.sharing == "pair" else "nctf"
        x, kernel, bias = reorder(inputs, "ntcf", axes), self.kernel, self.bias
        if columns < self.columns:
            x, kernel, bias = part(x, axes.index("c"), 0, columns), kernel[:columns], bias[:columns]
        _, _, steps, channels = ops.shape(x)
        tiling = Tiling.of(steps, self.kernel_size, self.filters)
        rows = tiling.rows(ops.reshape(x, (kernel.shape[0], -1, steps, channels)))
        matrices, bias = tiling.matrices(kernel), ops.tile(bias, (1, tiling.tile))[:, None]
        if self.sharing == "distance":  # TensorFlow's plain product is the faster.
            rows, matrices, bias = (ops.squeeze(array, 0) for array in (rows, matrices, bias[0]))
        return self._finish(tiling.maps(ops.add(ops.matmul(rows, matrices), bias), axes, columns), axes)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], self._steps_out(input_shape[1]), input_shape[2], self.filters)
