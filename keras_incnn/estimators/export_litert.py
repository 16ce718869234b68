"""Writing an estimator as a LiteRT file for devices, with its names beside it."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_incnn.data.atomic import atomic_write
from keras_incnn.estimators.export import Outputs, Serving, metadata, screened, traced, with_constant_weights
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.storage import litert_names

_BLOCK = 128


def write_litert(path: Path, estimator: Estimator, model: keras.Model, answers: Serving) -> None:
    """Write a graph of built-in operations for one window, so that a device knows every shape beforehand."""
    last = estimator.model_.last_layer()

    def call(layer: keras.Layer, *inputs: Any, **options: Any) -> Any:
        return _in_blocks(layer, *inputs) if layer is last else layer(*inputs, **options)

    model = keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call)

    def answer(series: tf.Tensor) -> Outputs:
        outputs = with_constant_weights(model, series)
        return screened(estimator, series, outputs, answers.of(series, outputs))

    facts = {key: np.asarray(value).tolist() for key, value in metadata(estimator, answers).items()}
    with atomic_write(litert_names(path)) as names, atomic_write(path) as draft:
        graph = traced(answer, tf.TensorSpec((1, *estimator.input_shape_), tf.float32, "series"))
        module = tf.Module()
        module.weights = list(graph.variables)
        draft.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([graph], module).convert())
        names.write_text(json.dumps(facts, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")


def _in_blocks(dense: keras.layers.Dense, features: Any) -> Any:
    """`dense(features)`. LiteRT adds up a product term by term, and thousands of roundings would show."""
    kernel, bias = dense.get_weights()
    padding = -len(kernel) % _BLOCK
    kernel = np.pad(kernel, [(0, padding), (0, 0)]).reshape(-1, _BLOCK, len(bias))
    blocks = ops.reshape(ops.pad(features, [(0, 0), (0, padding)]), (-1, len(kernel), _BLOCK))
    return ops.sum(ops.matmul(ops.transpose(blocks, (1, 0, 2)), kernel), axis=0) + bias
