"""The last layer of a model that predicts a number."""

from typing import Any

import keras
import numpy as np

from keras_incnn.targets import Numbers


@keras.saving.register_keras_serializable("keras_incnn")
class TargetUnits(keras.layers.Layer):
    """Turn a standardized score into the target's units. It changes nothing until `adapt` is called.

    >>> float(TargetUnits().adapt([10, 30])(np.ones((1, 1)))[0, 0])
    30.0
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.centre = self.add_weight(name="centre", shape=(), initializer="zeros", trainable=False)
        self.spread = self.add_weight(name="spread", shape=(), initializer="ones", trainable=False)

    def adapt(self, y: Any) -> TargetUnits:
        """Take the mean and the standard deviation of `y`."""
        target = Numbers.of(np.ravel(y))
        self.centre.assign(target.centre)
        self.spread.assign(target.spread)
        return self

    def call(self, scores: Any) -> Any:
        return scores * self.spread + self.centre
