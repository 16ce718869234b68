"""InCNN: a network whose score is a sum over single variables and pairs of variables."""

from collections.abc import Iterable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.data.terms import Columns, column_terms
from keras_incnn.layers import ColumnConv, ColumnPooling, PairwiseConv, Scaling

_PAPER_FILTERS = (3, 5, 7)


@keras.saving.register_keras_serializable("keras_incnn")
class InCNN(keras.Model):
    """A classifier with one column for each variable and each pair, and no layer that mixes columns."""

    def __init__(
        self,
        input_shape: Sequence[int],
        num_classes: int,
        filters: Sequence[int] | None = None,
        kernel_sizes: Sequence[int] | None = None,
        sharing: str = "pair",
        pooling: str | None = "mixed",
        pairs: Iterable[Sequence[int]] | None = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        steps, variables = map(int, input_shape)
        terms = column_terms(variables, pairs)
        seeds = [
            None if seed is None else int(s) for s in np.random.default_rng(seed).integers(2**31 - 1, size=9)
        ]
        filters = filters or _PAPER_FILTERS
        kernel_sizes = kernel_sizes or (5, *[3] * (len(filters) - 1))
        inputs = keras.Input((steps, variables), name="series")
        x = Scaling(name="scaling")(inputs)
        for depth, (count, size) in enumerate(zip(filters, kernel_sizes, strict=True)):
            options = {
                "seed": seeds[depth + 1],
                "name": "columns" if depth == len(filters) - 1 else f"conv_{depth + 1}",
            }
            x = (
                ColumnConv(count, size, sharing, **options)
                if depth
                else PairwiseConv(count, size, sharing, terms[variables:], **options)
            )(x)
        features = ColumnPooling(pooling, name="features")(x)
        initializer = keras.initializers.GlorotUniform(seeds[0])
        logits = keras.layers.Dense(num_classes, kernel_initializer=initializer, name="logits")(features)
        super().__init__(inputs, keras.layers.Softmax(name="probabilities")(logits), **kwargs)
        self._arguments = dict(
            input_shape=[steps, variables],
            num_classes=int(num_classes),
            filters=list(filters),
            kernel_sizes=list(kernel_sizes),
            sharing=sharing,
            pooling=pooling,
            pairs=[list(t) for t in terms[variables:]],
            seed=seed,
        )

    @property
    def terms(self) -> list[Columns]:
        return column_terms(self.input_shape[2], self._arguments["pairs"])

    @property
    def head_weights(self) -> Any:
        kernel = self.get_layer("logits").kernel
        return ops.reshape(kernel, (len(self.terms), -1, kernel.shape[1]))

    def column_features(self, x: Any, only: int | None = None) -> Any:
        return self.get_layer("features").by_column(self._maps(x, only))

    def spread_over_time(self, x: Any, weights: Any, only: int | None = None) -> Any:
        cells = self.get_layer("features").spread(self._maps(x, only), weights)
        field = self.input_shape[1] - cells.shape[1] + 1
        lag = np.arange(self.input_shape[1])[:, None] - np.arange(cells.shape[1])
        return ops.einsum("nsc,ts->ntc", cells, (((lag >= 0) & (lag < field)) / field).astype("float32"))

    def get_config(self) -> dict[str, Any]:
        return {"name": self.name, "trainable": self.trainable, **self._arguments}

    def _maps(self, x: Any, only: int | None) -> Any:
        scaling, first, *later = self.layers[1:-3]
        x = first(scaling(x)) if only is None else first(scaling(x), only=only)
        for layer in later:
            x = layer(x)
        return x if only is None else x[:, :, self.input_shape[2] :]
