"""Reading an InCNN's class-centred logits column by column, in `keras.ops`."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.layers import BankPooling
from keras_incnn.models.incnn import InCNN


class Columns:
    """The scores of a model's columns, and of its pair columns when each sees one side only.

    A side is one variable of one pair; the other is held at its centre. `sides` lists their variables:
    those that are first in their pair, then those that are second.
    """

    def __init__(self, model: InCNN) -> None:
        self.model, self._pooling = model, model.get_layer("features")
        self.variables = model.input_shape[2]
        self.pairs = np.array(model.terms[self.variables :], "int32").reshape(-1, 2)
        self.sides = self.pairs.T.ravel()
        # A side's score leaves out the bank's blends, which would double the cost of an explanation.
        self.is_bank = isinstance(self._pooling, BankPooling)

    def scores(self, x: Any) -> Any:
        """`(samples, classes, terms)`."""
        return ops.einsum("nkf,kfc->nck", self.model.column_features(x), self._centred_weights())

    def side_scores(self, x: Any) -> Any:
        """`(samples, classes, sides)`."""
        weights, pool = self._centred_weights(), self._pooling.by_column
        if self.is_bank:
            weights = (weights * self._pooling.scale[:, :, None])[:, : -self._pooling.blends]
            pool = self._pooling.pool
        features = [pool(self.model.column_maps(x, side)) for side in (0, 1)]
        return ops.concatenate(
            [ops.einsum("nkf,kfc->nck", f, weights[self.variables :]) for f in features], 2
        )

    def class_weights(self, target: Any) -> Any:
        """`(samples, terms, features)`: the weights of one class a sample."""
        kernel = self.model.get_layer("logits").kernel
        centred = ops.one_hot(target, kernel.shape[1]) - 1 / kernel.shape[1]
        return ops.reshape(
            ops.matmul(centred, ops.transpose(kernel)), (-1, *self.model.head_weights.shape[:2])
        )

    def side_cells(self, x: Any, weights: Any) -> Any:
        """`(samples, time, sides)`: `side_scores` under `class_weights`, spread over time."""
        weights = weights[:, self.variables :]
        maps = [self.model.column_maps(x, side) for side in (0, 1)]
        if not self.is_bank:
            return ops.concatenate([self.model.spread_over_time(side, weights) for side in maps], axis=2)
        by_step = self._pooling.step_weights(weights)
        return ops.concatenate([ops.sum(side * by_step, axis=-1) for side in maps], axis=2)

    def _centred_weights(self) -> Any:
        weights = self.model.head_weights
        return weights - ops.mean(weights, axis=-1, keepdims=True)


def reading_once(model: InCNN, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` with each weight read once, so that its graph shares the work that its passes repeat."""

    def shared(*inputs: Any) -> Any:
        with keras.StatelessScope([(weight, ops.copy(weight)) for weight in model.weights]):
            return function(*inputs)

    return shared
