"""Run a Keras model layer by layer, to reach its inner activations and its logits."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

_SQUASHES = ("softmax", "logsoftmax", "sigmoid")
_PASS_ON = (keras.layers.Dropout, keras.layers.Flatten, keras.layers.Identity, keras.layers.Reshape)


class Call(NamedTuple):
    """One use of a layer or an operation, with the tensors that went in and the one that came out."""

    layer: Any
    inputs: list[Any]
    output: Any


def trace(model: keras.Model, x: Any) -> list[Call]:
    """Every call that `model` makes on the series `x` at inference, with nested models opened up.

    Reading `layer.output` instead would fail on nested and on reloaded `Sequential` models.
    """
    calls: list[Call] = []

    def run(layer: Any, *args: Any, **kwargs: Any) -> Any:
        if has_graph(layer):
            graph = keras.Function(layer.inputs, layer.outputs)
            outputs = graph._run_through_graph(keras.tree.flatten(args), lambda inner: inner, call_fn=run)
            return outputs[0] if len(outputs) == 1 else outputs
        if "training" in kwargs:
            kwargs["training"] = False
        output = layer(*args, **kwargs)
        tensors = [value for value in keras.tree.flatten((args, kwargs)) if ops.is_tensor(value)]
        calls.append(Call(layer, tensors, keras.tree.flatten(output)[0]))
        return output

    rank = len(model.inputs[0].shape)
    run(model, x if rank == 3 else ops.reshape(x, (-1, *(*x.shape[1:], 1)[: rank - 1])))
    return calls


def probe(model: keras.Model, shape: tuple[int, ...]) -> list[Call]:
    """The calls of a classifier on two series of noise, which show how it is built."""
    noise = np.random.default_rng(0).normal(size=(2, *shape)).astype("float32")
    calls = trace(model, ops.convert_to_tensor(noise))
    if len(found := tuple(calls[-1].output.shape)) != 2:
        raise ValueError(f"The model must give (samples, classes). Its output is {found}.")
    return calls


def has_graph(model: Any) -> bool:
    """Whether `model` is a functional model or a built `Sequential`."""
    return isinstance(model, keras.Model) and bool(getattr(model, "outputs", None))


def scores(calls: list[Call]) -> tuple[Any, Any]:
    """The logits and the probabilities. A single output counts as the second of two classes.

    The gradient of a confident probability is zero, so a final softmax or sigmoid is taken off.
    """
    layer, inputs, logits = _last_change(calls)
    squash = _activation(layer)
    if squash in _SQUASHES and isinstance(layer, keras.layers.Dense):
        logits = ops.matmul(ops.cast(inputs[0], layer.variable_dtype), layer.kernel)
        logits = logits + layer.bias if layer.use_bias else logits
    elif squash in _SQUASHES and not getattr(layer, "weights", None):
        logits = inputs[0]
    logits = ops.reshape(ops.cast(logits, "float32"), (-1, calls[-1].output.shape[-1]))
    if logits.shape[-1] == 1:
        logits = ops.concatenate([-logits / 2, logits / 2], axis=-1)
    elif squash == "sigmoid":
        return logits, ops.sigmoid(logits)
    return logits, ops.softmax(logits)


def hides_logits(calls: list[Call]) -> bool:
    """Whether the model of this `probe` gives probabilities in a way that `scores` cannot take off.

    A mean of several softmaxes does, and so does a sigmoid that is pooled over time.
    """
    logits, output = map(ops.convert_to_numpy, (scores(calls)[0], calls[-1].output))
    if (logits >= 0).all() and np.allclose(logits.sum(axis=1), 1, atol=1e-3):
        return True
    layers = [
        c.layer for c in calls if getattr(c.layer, "weights", None) or _activation(c.layer) == "sigmoid"
    ]
    if not layers or _activation(last := layers[-1]) != "sigmoid":
        return False
    comes_off = isinstance(last, keras.layers.Dense) or not getattr(last, "weights", None)
    return bool(((output >= 0) & (output <= 1)).all()) and not (
        comes_off and last is _last_change(calls).layer
    )


def _last_change(calls: list[Call]) -> Call:
    last = len(calls) - 1
    while last and _passes_on(calls[last]) and calls[last].inputs[0] is calls[last - 1].output:
        last -= 1
    return calls[last]


def _activation(layer: Any) -> str:
    activation = getattr(layer, "activation", type(layer))
    return getattr(activation, "__name__", "").lower().replace("_", "")


def _passes_on(call: Call) -> bool:
    """Whether the call leaves every value as it is."""
    if isinstance(call.layer, keras.layers.Activation):
        return call.layer.activation is keras.activations.linear
    return isinstance(call.layer, _PASS_ON)
