"""What the loop finds out about any Keras model, by looking and by trying."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """`layer` and every layer inside it, at any depth. Only a model has a list of its `layers`."""
    found = [layer]
    for outer in found:
        held = (
            part for value in vars(outer).values() for part in (value if isinstance(value, list) else [value])
        )
        for inner in getattr(outer, "layers", held):
            if isinstance(inner, keras.Layer) and inner not in found:
                found.append(inner)
    return found


def slopes(model: keras.Model, x: np.ndarray, weights: Sequence[keras.Variable]) -> list[np.ndarray]:
    """The gradient in each of `weights` of an uneven sum of the outputs: a softmax's even sum is fixed."""

    def on_replica() -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            outputs = model(x)
        uneven = tf.cast(np.random.default_rng(0).normal(size=outputs.shape), outputs.dtype)
        found = tape.gradient(outputs, [weight.value for weight in weights], uneven, "zero")
        return [tf.convert_to_tensor(slope) for slope in found]

    strategy = model.distribute_strategy
    return [slope.numpy() for slope in strategy.experimental_local_results(strategy.run(on_replica))[0]]


def takes_gaps(model: keras.Model, x: np.ndarray) -> bool:
    """Whether `model` learns from a missing value. Its output cannot tell: a ReLU may hide NaN."""
    x = np.nan_to_num(np.array(x, keras.config.floatx()))
    x[0, -1, 0] = np.nan
    answers = bool(np.isfinite(np.asarray(model(x), "float32")).all())
    return answers and all(np.isfinite(slope).all() for slope in slopes(model, x, model.trainable_weights))
