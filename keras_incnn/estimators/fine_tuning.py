"""Giving a trained network new classes: first frozen, then unfrozen."""

from collections.abc import Callable
from typing import Any

import keras
from sklearn.metrics import log_loss

from keras_incnn.data.validation import as_series
from keras_incnn.estimators.inputs import TrainingData
from keras_incnn.estimators.predictor import Predictor

_LEARNING_RATE = 3e-4


def fine_tuned(
    source: keras.Model,
    data: TrainingData,
    epochs: int,
    fit_output: Callable[[keras.Model, TrainingData], None],
    train_until_stopped: Callable[..., Any],
) -> keras.Model:
    """A copy of `source` fitted to `data`. The unfrozen weights stay only if held-out samples gain."""
    as_series(data.X[:1], source.input_shape[1:])
    model = type(source).from_config(source.get_config() | {"num_classes": data.num_classes})
    for layer in source.layers:
        if layer.weights and layer.name != "logits":
            model.get_layer(layer.name).set_weights(layer.get_weights())
    model.get_layer("scaling").adapt(data.X)

    train, validation = data.hold_out()
    if epochs and validation is not None:
        predictor = Predictor(model)

        def held_out_loss() -> float:
            probabilities = predictor.probabilities(validation.X)
            return log_loss(validation.y, probabilities, labels=range(data.num_classes))

        fit_output(model, train)
        frozen, frozen_loss = model.get_weights(), held_out_loss()
        train_until_stopped(model, data, patience=5, epochs=epochs, learning_rate=_LEARNING_RATE)
        if held_out_loss() >= frozen_loss:
            model.set_weights(frozen)
    fit_output(model, data)
    return model
