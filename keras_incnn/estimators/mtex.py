"""MTEX-CNN as a scikit-learn classifier."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from scipy.stats import entropy

from keras_incnn.data.validation import check_count
from keras_incnn.estimators.classifier import SeriesClassifier
from keras_incnn.estimators.fine_tuning import held_out_scores
from keras_incnn.models.mtex import MTEXCNN
from keras_incnn.training.fit import Fit
from keras_incnn.training.loop import train
from keras_incnn.training.task import TrainingData

_LEARNING_RATE = 5e-3
_PATIENT_STEPS = 200
_SETTLING_STEPS = 600
_LEAST_GAIN = 0.01
_FACTORS = (1.0, 0.5, 0.25, 0.125)


@dataclass(eq=False, repr=False)
class MTEXClassifier(SeriesClassifier):
    """Classify series with `MTEXCNN`. `LayerCAM(classifier)` then shows where the evidence lies.

    It trains until the loss on held-out recordings stops falling, then on all samples at a fading rate.

    Args:
        architecture: Arguments for `MTEXCNN`, such as `{"dropout": 0.2}` or `MTEXCNN.PUBLISHED`.
        max_epochs: The limit for each of the two runs.
        head: "network", "logistic", "forest" or any scikit-learn classifier.
        random_state: Fixes the result.
        n_jobs: Workers for a forest head.
        verbose: Shows a progress bar.
        class_weight: "balanced" makes all classes count alike; a dictionary gives labels their weights.

    >>> X = np.random.default_rng(0).normal(size=(20, 12, 2))
    >>> MTEXClassifier(max_epochs=1, random_state=0).fit(X, ["a", "b"] * 10).predict_proba(X).shape
    (20, 2)
    """

    architecture: Mapping[str, Any] | None = None
    max_epochs: int = 200
    head: Any = "network"
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0
    class_weight: Any = None

    _kind = "mtex"

    def _fit_network(self, data: TrainingData) -> Fit:
        check_count("max_epochs", self.max_epochs)
        model = MTEXCNN(
            self.input_shape_, data.target.outputs, **{"seed": data.seed, **(self.architecture or {})}
        )
        model.adapt(data.X)
        batch_size = int(np.clip(len(data.y) // 100, 16, 128))
        batches = math.ceil(len(data.y) / batch_size)
        history = self._train_until_stopped(
            model,
            data,
            patience=int(np.clip(_PATIENT_STEPS // batches, 3, 40)),
            min_delta=_LEAST_GAIN,
            epochs=self.max_epochs,
            batch_size=batch_size,
            learning_rate=_LEARNING_RATE,
        ).history
        losses = np.array(history.get("val_loss", history["loss"]))
        epochs = min(_settling_epochs(losses, data, batches), self.max_epochs)
        trust = _trust(held_out_scores(model, data), data)
        with self._stage("Training on all samples"):
            train(
                model,
                data.X,
                data.y,
                epochs=epochs,
                batch_size=batch_size,
                learning_rate=keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, epochs * batches),
                sample_weight=data.sample_weight,
                seed=data.seed,
            )
        model.last_layer().set_weights([trust * weight for weight in model.last_layer().get_weights()])
        return Fit(model)


def _trust(scores: np.ndarray, data: TrainingData) -> float:
    """What to multiply the logits by: less than 1 if the held-out `scores` are worse than guessing.

    Stopping follows a loss with penalties in it, which go on falling while noise is learnt by heart.
    """
    held = ~np.isnan(scores[:, 0])
    if not held.any():
        return 1.0
    weight = np.ones(len(held)) if data.sample_weight is None else data.sample_weight
    each = [data.target.loss(data.y[held], factor * scores[held]) for factor in _FACTORS]
    losses = np.average(each, axis=1, weights=weight[held])
    return 1.0 if losses[0] < entropy(np.bincount(data.y, weight)) else _FACTORS[np.argmin(losses)]


def _settling_epochs(losses: np.ndarray, data: TrainingData, batches: int) -> int:
    """How long to go on with all samples: half as long as training helped, and longer on small data.

    The less the held-out `losses` beat guessing, the shorter the run, so that noise is not learnt by heart.
    """
    useful = np.argmax(losses <= losses.min() + _LEAST_GAIN) + 1
    skill = 1 - losses.min() / entropy(np.bincount(data.y))
    return math.ceil(max(useful / 2, skill * _SETTLING_STEPS / batches))
