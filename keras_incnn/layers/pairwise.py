"""The first layer of InCNN: filters over each variable and each pair of variables."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.terms import Columns, column_terms
from keras_incnn.layers.filters import TimeFilters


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
        self.input_spec = keras.InputSpec(ndim=3)

    @property
    def terms(self) -> list[Columns]:
        """The variables that each column sees."""
        return column_terms(self.variables_in, self.pairs)

    @property
    def pair_weights(self) -> list[keras.Variable]:
        """The weights that the first phase of training freezes."""
        return [self.pair_kernel, self.pair_bias] if len(self._pairs) else []

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self._check_shape(input_shape)
        self.variables_in = variables = input_shape[2]
        self.input_spec = keras.InputSpec(ndim=3, axes={2: variables})
        self._pairs = np.array(self.terms[variables:], dtype="int32").reshape(-1, 2)
        self.columns = variables + len(self._pairs)
        shared = self.sharing == "distance"
        self.single_kernel, self.single_bias = self._add_filters("single_", 1 if shared else variables, 1)
        if len(self._pairs):
            distances, self._distance_rank = np.unique(np.diff(self._pairs)[:, 0], return_inverse=True)
            sets = len(distances if shared else self._pairs)
            self.pair_kernel, self.pair_bias = self._add_filters("pair_", sets, 2)

    def call(self, inputs: Any) -> Any:
        parts = [self._convolve(inputs[..., None], self.single_kernel, self.single_bias)]
        if len(self._pairs) and self.active_columns is None:
            kernel, bias = self.pair_kernel, self.pair_bias
            if self.sharing == "distance":
                kernel, bias = (ops.take(w, self._distance_rank, axis=0) for w in (kernel, bias))
            parts.append(self._convolve(ops.take(inputs, self._pairs, axis=2), kernel, bias))
        return self._pad_columns(ops.concatenate(parts, axis=2))

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        columns = len(column_terms(input_shape[2], self.pairs))
        return (input_shape[0], self._steps_out(input_shape[1]), columns, self.filters)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pairs": self.pairs}
