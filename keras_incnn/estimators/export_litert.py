"""Writing an estimator as a LiteRT file for devices, with its names beside it."""

import json
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_incnn.data.atomic import atomic_write
from keras_incnn.estimators.export import Answers, Outputs, metadata, screened, traced, with_constant_weights
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.storage import litert_names


def write_litert(path: Path, estimator: Estimator, model: keras.Model, answers: Answers) -> None:
    """Write a graph of built-in operations for one window, so that a device knows every shape beforehand."""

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
