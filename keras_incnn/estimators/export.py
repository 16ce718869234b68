"""What an export serves, whatever its format."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.explainers.protocol import Estimator

type Outputs = dict[str, tf.Tensor]

# A graph holds 2 GB at most, so the tables of a very large forest stay variables.
_LARGEST_CONSTANT = 1 << 22


class Serving(NamedTuple):
    """How a kind of target is served."""

    of: Callable[[tf.Tensor, tf.Tensor], Outputs]
    """From the samples and the model's outputs to the numbers that are served."""

    score: str
    """The name of what the contributions sum to."""

    names: dict[str, Any]

    worded: Callable[[Outputs], Outputs] = dict
    """From those numbers to what a format that has text serves."""


def class_answers(classes: np.ndarray) -> Serving:
    """`probabilities`, and `class_index` or its `label`."""
    labels, no_label = _labels(classes)

    def of(series: tf.Tensor, outputs: tf.Tensor) -> Outputs:
        return {"probabilities": outputs, "class_index": tf.argmax(outputs, axis=1, output_type=tf.int32)}

    def worded(served: Outputs) -> Outputs:
        label = tf.gather(np.insert(labels, 0, no_label), served["class_index"] + 1)
        return {name: part for name, part in served.items() if name != "class_index"} | {"label": label}

    return Serving(of, "logit", {"classes": labels}, worded)


def metadata(estimator: Estimator, answers: Serving) -> dict[str, Any]:
    """What it takes to cut the input and to read the answer."""
    windowing = {"window": estimator.input_shape_[0], "step": estimator.step_ or 0}
    return answers.names | {"variable_names": estimator.variable_names_} | windowing


def screened(estimator: Estimator, series: tf.Tensor, outputs: tf.Tensor, served: Outputs) -> Outputs:
    """`served` with the unfamiliar variables, and with NaN or -1 for each sample that has no answer."""
    # Comparisons and pooling can swallow a NaN, so the input is checked as well as the output.
    valid = _answerable(series, estimator.model_.takes_gaps) & tf.reduce_all(_is_finite(outputs), 1)
    served = {name: _blanked(valid, part) for name, part in served.items()}
    doubt = estimator.model_.doubt()
    return served if doubt is None else served | {"unfamiliar": doubt.marks(series)}


def with_constant_weights(model: keras.Model, series: tf.Tensor) -> tf.Tensor:
    """`model(series)` in a form whose work on the weights alone is done once, when a server loads it."""
    small = [weight for weight in model.weights if np.prod(weight.shape) <= _LARGEST_CONSTANT]
    with tf.init_scope():
        values = [weight.numpy() for weight in small]
    with keras.StatelessScope(list(zip(small, map(tf.constant, values), strict=True))):
        return model(series)


def traced(function: Callable[..., Outputs], *specs: tf.TensorSpec) -> Any:
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _labels(classes: np.ndarray) -> tuple[np.ndarray, Any]:
    """The classes in a type that TensorFlow serves, and a value of that type that is none of them."""
    if classes.dtype.kind == "f":
        return classes.astype(np.float64), np.nan
    if classes.dtype.kind in "biu" and classes.max() <= np.iinfo(np.int64).max:
        return classes.astype(np.int64), min(int(classes.min()), 0) - 1
    text = classes.astype(str).astype(object)
    return text, next(blank for count in range(len(text) + 1) if (blank := "?" * count) not in text)


def _answerable(series: tf.Tensor, gaps: bool) -> tf.Tensor:
    """Whether each sample has all its values or, with `gaps`, any. An infinity is no gap."""
    finite = _is_finite(series)
    enough = (tf.reduce_any if gaps else tf.reduce_all)(finite, (1, 2))
    return enough & tf.reduce_all(finite | tf.math.is_nan(series), (1, 2))


def _is_finite(x: tf.Tensor) -> tf.Tensor:
    """By comparison, since LiteRT's converter turns an infinite constant into the largest number."""
    return (x >= x.dtype.min) & (x <= x.dtype.max)


def _blanked(valid: tf.Tensor, tensor: tf.Tensor) -> tf.Tensor:
    rows = tf.reshape(valid, (-1, *[1] * (tensor.shape.rank - 1)))
    return tf.where(rows, tensor, tf.constant(np.nan if tensor.dtype.is_floating else -1, tensor.dtype))
