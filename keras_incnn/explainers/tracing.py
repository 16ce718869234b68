"""Run a Keras model layer by layer, to reach its inner activations and its logits."""

from typing import Any, NamedTuple

import keras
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


def has_graph(model: Any) -> bool:
    """Whether `model` is a functional model or a built `Sequential`."""
    return isinstance(model, keras.Model) and bool(getattr(model, "outputs", None))


def scores(calls: list[Call]) -> tuple[Any, Any]:
    """The logits and the probabilities. A single output counts as the second of two classes.

    The gradient of a confident probability is zero, so a final softmax or sigmoid is taken off.
    """
    last = len(calls) - 1
    while last and _passes_on(calls[last]) and calls[last].inputs[0] is calls[last - 1].output:
        last -= 1
    layer, inputs, logits = calls[last]
    activation = getattr(layer, "activation", type(layer))
    squash = getattr(activation, "__name__", "").lower().replace("_", "")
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


def _passes_on(call: Call) -> bool:
    """Whether the call leaves every value as it is."""
    if isinstance(call.layer, keras.layers.Activation):
        return call.layer.activation is keras.activations.linear
    return isinstance(call.layer, _PASS_ON)
