"""The first layer of InCNN: filters over each variable and each pair of variables."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.terms import Columns, column_terms
from keras_incnn.layers.filters import Tiling, TimeFilters


@keras.saving.register_keras_serializable("keras_incnn")
class PairwiseConv(TimeFilters):
    """Convolve each variable, and each pair of variables, along time.

    Maps `(samples, time, variables)` to `(samples, time - kernel_size + 1, columns, filters)`. The
    columns are the single variables, then the pairs by distance; `terms` says which is which.

    Args:
        filters: Filters a column.
        kernel_size: Steps that a filter spans.
        sharing: `"pair"` gives each term its own filters. `"distance"` is the paper's bank: one set for
            the single variables, and one for all the pairs that lie the same distance apart.
        pairs: Pairs of variable positions. `None` is all of them, and `()` none.
        activation: Applied to each value.
        seed: Seeds the initial weights.
        kwargs: `kernel_initializer`, `kernel_regularizer`, `kernel_constraint`, the same for `bias`, and
            `activity_regularizer`. They treat each set of filters as `Conv1D` treats its own.

    >>> layer = PairwiseConv(4, 3)
    >>> tuple(layer(np.zeros((2, 10, 3))).shape), layer.terms
    ((2, 8, 6, 4), [(0,), (1,), (2,), (0, 1), (1, 2), (0, 2)])
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int,
        sharing: str = "pair",
        pairs: Iterable[Sequence[int]] | None = None,
        activation: Any = "relu",
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(filters, kernel_size, sharing, activation, seed, **kwargs)
        self.pairs = None if pairs is None else np.asarray(list(pairs)).tolist()
        if self.pairs and (np.ndim(self.pairs) != 2 or np.asarray(self.pairs).dtype.kind != "i"):
            raise ValueError(f"`pairs` must hold pairs of positions, as in [(0, 2)]. Received: {self.pairs}")
        self.input_spec = keras.InputSpec(ndim=3)

    @property
    def pair_weights(self) -> list[keras.Variable]:
        """The weights that the first phase of training freezes."""
        return self.weights[2:]

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self._check_shape(input_shape)
        variables = input_shape[2]
        self.input_spec = keras.InputSpec(ndim=3, axes={2: variables})
        # An array, because Keras would track each element of a list.
        self._ends = np.array([(term[0], term[-1]) for term in column_terms(variables, self.pairs)], "int32")
        self.columns = len(self._ends)
        self._set_of_column = np.arange(self.columns)
        if self.sharing == "distance":
            self._set_of_column = np.unique(np.diff(self._ends)[:, 0], return_inverse=True)[1]
        singles = int(self._set_of_column[variables - 1]) + 1
        self.single_kernel, self.single_bias = self._add_filters("single_", singles, 1)
        if pairs := int(self._set_of_column[-1]) + 1 - singles:
            self.pair_kernel, self.pair_bias = self._add_filters("pair_", pairs, 2)

    @property
    def terms(self) -> list[Columns]:
        """The variables that each column sees, once the layer is built."""
        return [(i,) if i == j else (i, j) for i, j in self._ends.tolist()]

    def call(self, inputs: Any, only: int | None = None) -> Any:
        """With `only=0` or `only=1`, each pair sees just its first or its second variable."""
        self._check_shape(inputs.shape)
        _, steps, variables = ops.shape(inputs)
        columns = self.active_columns or self.columns
        tiling = Tiling.of(steps, self.kernel_size, self.filters)
        matrices = self._matrices(tiling, columns > variables, only)
        if matrices.shape[0] != columns:
            matrices = ops.take(matrices, self._set_of_column[:columns], axis=0)
        outputs = ops.matmul(self._rows(inputs, tiling, columns), matrices)
        return self._finish(tiling.maps(outputs, "cntf", columns), "cntf")

    def _rows(self, inputs: Any, tiling: Tiling, columns: int) -> Any:
        """For each column, the rows of its first variable, of its second, and a one for the bias."""
        rows = tiling.rows(ops.transpose(inputs, (2, 0, 1))[..., None])
        variables, _, width = rows.shape
        # Transposed, so that the columns are put together from long runs of memory.
        runs = ops.reshape(ops.swapaxes(rows, 1, 2), (variables * width, -1))
        runs = ops.pad(runs, [(0, 1), (0, 0)], constant_values=1)
        wanted = (self._ends[:columns, :, None] * width + np.arange(width)).reshape(columns, -1)
        wanted = np.c_[wanted, np.full(columns, variables * width)].astype("int32")
        return ops.swapaxes(ops.take(runs, wanted, axis=0), 1, 2)

    def _matrices(self, tiling: Tiling, with_pairs: bool, only: int | None) -> Any:
        """One matrix a set of filters: the rows for its first variable, for its second, and its bias."""
        kernel, bias = ops.pad(self.single_kernel, [(0, 0), (0, 0), (0, 1), (0, 0)]), self.single_bias
        if with_pairs:
            pair_kernel = self.pair_kernel
            if only is not None:
                pair_kernel = ops.multiply(pair_kernel, ops.eye(2, dtype=kernel.dtype)[:, only, None])
            kernel, bias = ops.concatenate([kernel, pair_kernel]), ops.concatenate([bias, self.pair_bias])
        halves = ops.reshape(ops.transpose(kernel, (0, 2, 1, 3)), (-1, self.kernel_size, 1, self.filters))
        halves = tiling.matrices(halves)
        bias = ops.tile(bias, (1, halves.shape[2] // self.filters))[:, None]
        return ops.concatenate([ops.reshape(halves, (bias.shape[0], -1, halves.shape[2])), bias], axis=1)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        columns = len(column_terms(input_shape[2], self.pairs))
        return (input_shape[0], self._steps_out(input_shape[1]), columns, self.filters)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pairs": self.pairs}
