"""MTEX-CNN as a scikit-learn classifier."""

from collections.abc import Mapping
from typing import Any

import keras

from keras_incnn.estimators.base import SeriesClassifier
from keras_incnn.estimators.inputs import TrainingData
from keras_incnn.models.mtex import MTEXCNN


class MTEXClassifier(SeriesClassifier):
    """Classify series with `MTEXCNN`. `LayerCAM(classifier)` then shows where the evidence lies.

    Args:
        architecture: Arguments for `MTEXCNN`, such as `{"dropout": 0.2}` or `MTEXCNN.PUBLISHED`.
        max_epochs: Training ends here at the latest, or when the loss on held-out recordings stops falling.
        head: "network", "logistic", "forest" or any scikit-learn classifier.
        random_state: Fixes the result.
        n_jobs: Workers for a forest head.
        verbose: Shows a progress bar.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(20, 12, 2))
    >>> MTEXClassifier(max_epochs=1, random_state=0).fit(X, ["a", "b"] * 10).predict_proba(X).shape
    (20, 2)
    """

    def __init__(
        self,
        architecture: Mapping[str, Any] | None = None,
        max_epochs: int = 200,
        head: Any = "network",
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.architecture = architecture
        self.max_epochs = max_epochs
        self.head = head
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _fit_network(self, data: TrainingData) -> keras.Model:
        model = MTEXCNN(
            self.input_shape_, data.num_classes, **{"seed": data.seed, **(self.architecture or {})}
        )
        model.get_layer("scaling").adapt(data.X)
        self._train_until_stopped(model, data, epochs=self.max_epochs, batch_size=16, learning_rate=3e-3)
        return model
