"""What the loop minimises and reports, and the optimizer that it uses."""

import inspect
from typing import Any

import keras
import numpy as np
import tensorflow as tf


class Objective:
    """A model's own loss and metrics; for a model without any, sparse cross-entropy and accuracy.

    Attributes:
        counts_hits: Whether the loop counts the accuracy itself, which is far cheaper than a metric.
        has_metrics: Whether the model was compiled with other metrics.
    """

    def __init__(self, model: keras.Model, x: np.ndarray) -> None:
        self._model = model
        config = (model.compiled and model.get_compile_config()) or {}
        self._own_loss = model.loss is not None or _overrides_loss(model)
        self._classes = None
        if not self._own_loss or "sparsecategorical" in str(config.get("loss")).lower().replace("_", ""):
            outputs = np.asarray(model(x), "float32")
            self._classes = outputs.shape[1] if outputs.ndim == 2 else None
            self._from_logits = outputs.min() < 0 or not np.allclose(outputs.sum(-1), 1, atol=0.01)
        metrics = config.get("metrics") or []
        plain = metrics in ([], ["accuracy"]) and not config.get("weighted_metrics")
        self.counts_hits = plain and self._classes is not None
        self.has_metrics = bool(metrics or config.get("weighted_metrics")) and not self.counts_hits

    def targets(self, y: np.ndarray | None) -> np.ndarray | None:
        """A block's targets, checked here because compiled code turns a bad class number into NaN."""
        if y is None and not _overrides_loss(self._model):
            raise ValueError("y is missing. Only a model with its own `compute_loss` trains without labels.")
        if y is None or self._classes is None:
            return y if y is None else y.astype("float32")
        if y.shape[2:] not in ((), (1,)):
            raise ValueError("y must hold one class number a sample. For other targets, compile the model.")
        if (wrong := (y < 0) | (y >= self._classes) | (y % 1 != 0)).any():
            raise ValueError(
                f"The model has {self._classes} outputs, so y must hold class numbers from 0 to "
                f"{self._classes - 1}. Received {y[wrong][0]}. `InCNNClassifier` takes labels of any kind."
            )
        return y.reshape(y.shape[:2]).astype("int32")

    def loss(self, x: Any, y: Any, outputs: Any, weights: Any, training: bool) -> tf.Tensor:
        """This replica's part of the batch's loss."""
        model = self._model
        if self._own_loss:
            options = (
                {"training": training}
                if "training" in inspect.signature(model.compute_loss).parameters
                else {}
            )
            loss = model.compute_loss(x, y, outputs, weights, **options)
            if model.loss is not None or not _overrides_loss(model):
                return loss  # Keras has divided it among the replicas.
        else:
            outputs = tf.cast(outputs, tf.float32)  # Under mixed precision they are narrower.
            entropy = keras.losses.sparse_categorical_crossentropy(y, outputs, self._from_logits)
            loss = tf.reduce_mean(entropy * weights) + sum(map(tf.reduce_sum, model.losses))
        return loss / tf.distribute.get_strategy().num_replicas_in_sync


def fresh_optimizer(model: keras.Model, learning_rate: Any) -> keras.Optimizer:
    """A new optimizer like the one that `model` was compiled with, or Adam, for its trainable weights."""
    compiled = getattr(model, "optimizer", None) or keras.optimizers.Adam()
    if isinstance(compiled, keras.optimizers.LossScaleOptimizer):
        compiled = compiled.inner_optimizer
    config = compiled.get_config() | {"learning_rate": learning_rate}
    fused = type(compiled) is keras.optimizers.Adam and not compiled.amsgrad
    optimizer = (_FusedAdam if fused else type(compiled)).from_config(config)
    optimizer.build(model.trainable_weights)
    return optimizer


class _FusedAdam(keras.optimizers.Adam):
    """Adam in one kernel a weight. Keras uses some twenty, which cost more than a small model does."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = tf.cast(self.iterations + 1, variable.dtype)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=tf.cast(learning_rate, variable.dtype),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


def _overrides_loss(model: keras.Model) -> bool:
    return type(model).compute_loss is not keras.Model.compute_loss
