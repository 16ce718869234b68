"""The last layer of a model that predicts a number."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_incnn.targets import Numbers


@keras.saving.register_keras_serializable("keras_incnn")
class TargetUnits(keras.layers.Layer):
    """Turn a standardized score into the target's units, within its limits. It changes nothing until `adapt`.

    >>> float(TargetUnits().adapt([10, 30])(np.ones((1, 1)))[0, 0])
    30.0
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})  # Raw units would overflow half precision.
        self.centre = self.add_weight(name="centre", shape=(), initializer="zeros", trainable=False)
        self.spread = self.add_weight(name="spread", shape=(), initializer="ones", trainable=False)
        self.limits = self.add_weight(name="limits", shape=(2,), initializer="zeros", trainable=False)
        self.limits.assign(Numbers.limits)

    def adapt(self, y: Any) -> TargetUnits:
        """Take the mean and the standard deviation of `y`, and any end at which many of its values lie."""
        target = Numbers.of(np.ravel(y))
        self.centre.assign(target.centre)
        self.spread.assign(target.spread)
        self.limits.assign(target.limits)
        return self

    def call(self, scores: Any, training: bool = False) -> Any:
        free = scores * self.spread + self.centre
        held = ops.minimum(ops.maximum(free, self.limits[0]), self.limits[1])
        if not training:
            return held
        # The gradient passes the limit, as in `Numbers.gradient`, so a sample wrongly beyond it comes back.
        return ops.stop_gradient(held) + (free - ops.stop_gradient(free))

    def load_own_variables(self, store: Any) -> None:
        """A file may hold no limits."""
        super().load_own_variables({"2": Numbers.limits, **store})
