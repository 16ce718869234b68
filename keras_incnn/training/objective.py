"""What the loop minimises, and the optimizer that it uses."""

import inspect
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.training.batches import Batches


class Objective:
    """A model's own loss. Without one: sparse cross-entropy, or for one output the squared error.

    Attributes:
        counts_hits: Whether the loop reports the accuracy, for a classifier that has no metrics to do so.
    """

    def __init__(self, model: keras.Model, data: Batches) -> None:
        self._model, self._spread = model, data.variance**0.5
        self._overrides = type(model).compute_loss is not keras.Model.compute_loss
        self._own = self._overrides or model.loss is not None
        self._classes = None
        name = str(getattr(model.loss, "name", model.loss))
        if not self._own or "sparse_categorical" in name:
            outputs = np.asarray(model(data.probe), "float32")
            self._classes = outputs.shape[1] if outputs.ndim == 2 and outputs.shape[1] > 1 else None
            self._from_logits = outputs.min() < 0 or not np.allclose(outputs.sum(-1), 1, atol=0.01)
            if not self._own and self._classes is None and outputs.size != len(outputs):
                raise ValueError(f"The model's output has shape {outputs.shape}. Compile it with a loss.")
        config = (model.compiled and model.get_compile_config()) or {}
        self.counts_hits = bool(self._classes) and not (
            config.get("metrics") or config.get("weighted_metrics")
        )

    def targets(self, y: np.ndarray | None) -> np.ndarray | None:
        """A block's targets, checked here because compiled code turns a bad class number into NaN."""
        if y is None and not self._overrides:
            raise ValueError("y is missing. Only a model with its own `compute_loss` trains without labels.")
        if y is None or (self._own and self._classes is None):
            return y if y is None else y.astype(keras.config.floatx())
        if y.shape[2:] not in ((), (1,)):
            what = "class number" if self._classes else "number"
            raise ValueError(f"y must hold one {what} a sample. For other targets, compile the model.")
        if self._classes and (wrong := (y < 0) | (y >= self._classes) | (y % 1 != 0)).any():
            raise ValueError(
                f"The model has {self._classes} outputs, so y must hold class numbers from 0 to "
                f"{self._classes - 1}. Received {y[wrong][0]}. `InCNNClassifier` takes labels of any kind."
            )
        return y.reshape(y.shape[:2]).astype("int32" if self._classes else keras.config.floatx())

    def loss(self, x: Any, y: Any, outputs: Any, weights: Any, training: bool) -> tf.Tensor:
        """This replica's part of the batch's loss."""
        model = self._model
        if self._own:
            takes_mode = "training" in inspect.signature(model.compute_loss).parameters
            loss = model.compute_loss(x, y, outputs, weights, *[training] * takes_mode)
            if model.loss is not None:
                return loss  # Keras has divided it among the replicas.
        else:
            outputs = tf.cast(outputs, weights.dtype)  # Under mixed precision they are narrower.
            if self._classes:
                errors = keras.losses.sparse_categorical_crossentropy(y, outputs, self._from_logits)
            else:
                # In standard units, so that penalties and `min_delta` mean the same for every target.
                errors = tf.square((tf.reshape(outputs, [-1]) - y) / self._spread)
            penalties = sum(tf.cast(tf.reduce_sum(penalty), weights.dtype) for penalty in model.losses)
            loss = tf.reduce_mean(errors * weights) + penalties
        return loss / tf.distribute.get_strategy().num_replicas_in_sync


def fresh_optimizer(compiled: keras.Optimizer | None, learning_rate: Any) -> keras.Optimizer:
    """An unused optimizer like `compiled`, or Adam. Without a `learning_rate` it keeps its own."""
    compiled = compiled or keras.optimizers.Adam(name="optimizer")
    if isinstance(compiled, keras.optimizers.LossScaleOptimizer):
        inner = fresh_optimizer(compiled.inner_optimizer, learning_rate)
        return type(compiled)(inner, compiled.initial_scale, compiled.dynamic_growth_steps)
    rate = {} if learning_rate is None else {"learning_rate": learning_rate}
    # Keras numbers each new optimizer, and TensorFlow keeps some 30 kB for each new name of a variable.
    optimizer = compiled.from_config(compiled.get_config() | rate | {"name": "optimizer"})
    # A config leaves out what was set after construction, as by `exclude_from_weight_decay`.
    for name, value in vars(compiled).items():
        vars(optimizer).setdefault(name, value)
    return optimizer
