"""Giving a trained network a new target: first frozen, then unfrozen."""

from collections.abc import Callable
from typing import Any

import numpy as np

from keras_incnn.data.windows import take
from keras_incnn.estimators.heads import fit_last_layer
from keras_incnn.models.network import Network
from keras_incnn.training.fit import Fit
from keras_incnn.training.inference import BatchRunner
from keras_incnn.training.task import TrainingData

_LEARNING_RATE = 3e-4


def fine_tuned(
    source: Network,
    data: TrainingData,
    epochs: int,
    train_until_stopped: Callable[..., Any],
) -> Fit:
    """A copy of `source` fitted to `data`. The unfrozen weights stay only if held-out samples gain."""
    model = source.for_outputs(data.target.num_classes).adapt(data.X, data.y)

    train, validation = data.hold_out()
    scores = None
    if validation is not None:
        fit_last_layer(model, train)
        frozen, scores = model.get_weights(), held_out_scores(model, data)
        if epochs:
            train_until_stopped(model, data, patience=5, epochs=epochs, learning_rate=_LEARNING_RATE)
            unfrozen = held_out_scores(model, data)
            if np.nanmean(data.target.loss(data.y, unfrozen)) < np.nanmean(data.target.loss(data.y, scores)):
                scores = unfrozen
            else:
                model.set_weights(frozen)
    fit_last_layer(model, data)
    return Fit(model, scores)


def held_out_scores(model: Network, data: TrainingData) -> np.ndarray:
    """The scores of the samples that `data.hold_out()` holds out, and NaN for the others."""
    scores, held = np.full((len(data.y), data.target.outputs), np.nan, np.float32), data.split()[1]
    if len(held):
        scores[held] = BatchRunner(model.up_to("logits"), data.X.shape[1:], model)(take(data.X, held))
    return scores
