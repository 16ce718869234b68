"""What the designs share whose pair columns filter both variables, and so need purifying afterwards."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import numpy as np
from keras import ops

from keras_incnn.data.terms import Columns
from keras_incnn.layers import Scaling
from keras_incnn.models.designs.base import Design, Run, Terms
from keras_incnn.models.designs.purification import PurifiedTerms, fit_projection


class Convolutional(Design):
    """`Scaling`, then `filters` that give `(samples, time, columns, channels)`, then `pooling`.

    A side is one variable of one pair, with the other held at its centre.
    """

    waves: ClassVar[int]
    """How finely the pooling can weigh the steps, in waves over the window."""

    def __init__(self, filters: list[keras.Layer], pooling: keras.Layer) -> None:
        self.scaling, self.filters, self.pooling = Scaling(name="scaling"), filters, pooling
        self.layers = [self.scaling, *filters, pooling]

    @property
    def terms(self) -> list[Columns]:
        return self.filters[0].terms

    @property
    def widths(self) -> list[int]:
        return [self.pooling.output.shape[1] // len(self.terms)] * len(self.terms)

    def maps(self, x: Any, side: int | None = None) -> Any:
        """The columns before pooling. With `side`, the pairs alone, on their first (0) or second variable."""
        x = self.filters[0].call(self.scaling(x), only=side)
        for layer in self.filters[1:]:
            x = layer(x)
        pairs = sum(len(term) == 2 for term in self.terms)
        return x if side is None else x[:, :, -pairs:]

    def scores(self, x: Any, kernel: Any) -> Any:
        return ops.einsum("nkf,kfc->nck", self.pooling.by_column(self.maps(x)), self.by_column(kernel))

    def cells(self, x: Any, kernel: Any, output: Any) -> Any:
        return self._spread(self.maps(x), self._weights(kernel, output), x.shape[1])

    def side_scores(self, x: Any, kernel: Any) -> Any:
        """`(samples, outputs, sides)`: the first side of each pair, and then the second."""
        weights = self.by_column(kernel)[x.shape[2] :]
        return ops.concatenate([self._side_scores(self.maps(x, side), weights) for side in (0, 1)], axis=2)

    def side_cells(self, x: Any, kernel: Any, output: Any) -> Any:
        """`(samples, time, sides)`: the `side_scores` of one `output` a sample, spread over time."""
        weights = self._weights(kernel, output)[:, x.shape[2] :]
        return ops.concatenate([self._side_cells(self.maps(x, s), weights, x.shape[1]) for s in (0, 1)], 2)

    def by_column(self, kernel: Any) -> Any:
        """`kernel` as `(columns, features, outputs)`."""
        return ops.reshape(kernel, (len(self.terms), -1, kernel.shape[1]))

    def purify(self, X: np.ndarray, kernel: Any, run: Run) -> tuple[dict[str, np.ndarray], Any]:
        if len(self.terms) == X.shape[2]:
            return super().purify(X, kernel, run)
        return fit_projection(self, X, kernel, run)

    def purified(self, learnt: Mapping[str, np.ndarray]) -> Terms:
        return PurifiedTerms(self, learnt) if "gains" in learnt else self

    def _weights(self, kernel: Any, output: Any) -> Any:
        chosen = ops.matmul(ops.one_hot(output, kernel.shape[1]), ops.transpose(kernel))
        return ops.reshape(chosen, (-1, len(self.terms), self.widths[0]))

    def _spread(self, maps: Any, weights: Any, steps: int) -> Any:
        cells = self.pooling.spread(maps, weights)
        if (field := steps - cells.shape[1] + 1) == 1:
            return cells
        # Without padding, a cell belongs to the `field` steps that start at its own.
        padded = ops.pad(cells, [(0, 0), (field - 1, field - 1), (0, 0)])
        return sum(padded[:, start : start + steps] for start in range(field)) / field

    def _side_scores(self, maps: Any, weights: Any) -> Any:
        return ops.einsum("nkf,kfc->nck", self.pooling.by_column(maps), weights)

    def _side_cells(self, maps: Any, weights: Any, steps: int) -> Any:
        return self._spread(maps, weights, steps)
