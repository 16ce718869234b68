"""The one training loop."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf


def train(
    model: keras.Model,
    X: Any,
    y: Any = None,
    *,
    epochs: int,
    batch_size: int = 32,
    learning_rate: float = 1e-3,
    validation_data: Any = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    sample_weight: Any = None,
    seed: int | None = None,
    verbose: int = 0,
    checkpoint: Any = None,
) -> keras.callbacks.History:
    """Train `model` with Adam on its own loss, or on sparse cross-entropy if it has none."""
    if not model.built:
        model(np.asarray(X[:1], "float32"))
    optimizer = keras.optimizers.Adam(learning_rate)
    weights = model.trainable_weights
    optimizer.build(weights)
    entropy = keras.losses.SparseCategoricalCrossentropy()

    def loss_of(x: Any, t: Any, w: Any, training: bool) -> Any:
        out = model(x, training=training)
        if y is None or model.compiled:
            return model.compute_loss(x, None if y is None else t, out, w)
        return entropy(t, out, w) + sum(model.losses)

    @tf.function
    def run(xs: Any, ts: Any, ws: Any) -> Any:
        total = 0.0
        for i in tf.range(tf.shape(xs)[0]):
            with tf.GradientTape() as tape:
                loss = loss_of(xs[i], ts[i], ws[i], True)
            optimizer.apply(tape.gradient(loss, weights, unconnected_gradients="zero"), weights)
            total += loss
        return total / len(xs)

    evaluate = tf.function(lambda x, t, w: loss_of(x, t, w, False))
    targets = np.zeros(len(X), "int32") if y is None else np.asarray(y)
    mass = np.asarray(np.ones(len(X)) if sample_weight is None else sample_weight, "float32")
    rng = np.random.default_rng(seed)
    batch_size = min(batch_size, len(X))
    listeners = keras.callbacks.CallbackList(list(callbacks), add_history=True, model=model, epochs=epochs)
    previous, model.optimizer, model.stop_training = getattr(model, "optimizer", None), optimizer, False
    listeners.on_train_begin()
    for epoch in range(epochs):
        listeners.on_epoch_begin(epoch)
        order = np.resize(rng.permutation(len(X)), (-(-len(X) // batch_size), batch_size))
        xs = np.asarray(X[order.ravel()], "float32").reshape(*order.shape, *X.shape[1:])
        logs = {"loss": float(run(xs, targets[order], mass[order]))}
        if validation_data is not None:
            held = validation_data if isinstance(validation_data, tuple | list) else (validation_data,)
            x, t, w = (*held, None, None)[:3]
            w = np.asarray(np.ones(len(x)) if w is None else w, "float32")
            logs["val_loss"] = float(evaluate(np.asarray(x[:], "float32"), t, w))
        listeners.on_epoch_end(epoch, logs)
        if model.stop_training:
            break
    listeners.on_train_end()
    model.optimizer = previous
    return model.history
