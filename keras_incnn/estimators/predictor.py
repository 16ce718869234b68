"""A fitted network and its head, run as graphs that are traced once."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np

from keras_incnn.data.validation import Series
from keras_incnn.layers.forest import Forest
from keras_incnn.models.headed import HeadedNetwork, feature_model
from keras_incnn.training.inference import BatchRunner


class Predictor:
    """Predicts with `model`, or with a scikit-learn head that has no Keras form on its features."""

    def __init__(self, model: keras.Model, foreign_head: Any = None) -> None:
        self.model, self.foreign_head = model, foreign_head
        network = self.network = model.network if isinstance(model, HeadedNetwork) else model
        self.forest: Forest | None = model.head if isinstance(model, HeadedNetwork) else None
        shape = network.input_shape[1:]
        self.features = BatchRunner(lambda x: feature_model(network)(x), shape)
        self.runners: dict[str, BatchRunner] = {}
        self._whole = BatchRunner(model, shape)

    def codes(self, X: Series) -> np.ndarray:
        """The position of each sample's class."""
        if self.foreign_head is not None:
            return self._through(self.foreign_head.predict, X)
        return self.probabilities(X).argmax(axis=1)

    def probabilities(self, X: Series) -> np.ndarray:
        if self.foreign_head is not None:
            return self._through(self.foreign_head.predict_proba, X)
        return _normalized(self._whole(X))

    def impurity_decrease(self) -> np.ndarray | None:
        if self.forest is not None:
            return self.forest.impurity_decrease()
        shares = getattr(self.foreign_head, "feature_importances_", None)
        return None if shares is None else shares[None]

    def _through(self, method: Callable[[np.ndarray], np.ndarray], X: Series) -> np.ndarray:
        return np.concatenate([method(features) for features in self.features.batches(X)])


def _normalized(probabilities: np.ndarray) -> np.ndarray:
    """In float64 and summing to 1 there, as scikit-learn's metrics demand."""
    exact = probabilities.astype(np.float64)
    totals = exact.sum(axis=1, keepdims=True)
    if not (finite := np.isfinite(totals)).all():
        raise ValueError(
            f"Sample {finite.argmin()} lies so far from the training data that the network overflows. "
            "Check its units, and look for a placeholder such as 1e38."
        )
    exact /= totals
    return exact
