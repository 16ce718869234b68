"""One process of a distributed run: `python -m tests.training.worker mirrored|workers FOLDER NAME`."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from keras_incnn import InCNN, fit_two_phase
from keras_incnn.training import train
from tests.training.tasks import SHAPE, dense, flat, task


def run(checkpoint=None):
    # The replicas cannot split a batch of 7 evenly, and the last batch has one sample.
    X, y = task(50)
    options = {"batch_size": 7, "sample_weight": np.linspace(0, 2, 50)}
    model = InCNN(SHAPE, 3, (3,), (3,), "distance", pooling=None, seed=0)
    if checkpoint:
        fit_two_phase(model, X, y, 1, 1, checkpoint=checkpoint, **options)
    history = fit_two_phase(model, X, y, 1, 2, checkpoint=checkpoint, **options).history

    # Unlike Adam, SGD shows a gradient that is scaled wrongly.
    results = [flat(model), *history.values()]
    plain = dense(kernel_regularizer="l2")
    plain.compile("sgd", "sparse_categorical_crossentropy", metrics=["sparse_categorical_crossentropy"])
    history = train(plain, X, y, epochs=2, learning_rate=0.1, validation_data=task(9, 1), **options).history
    return np.concatenate([*results, flat(plain), *history.values()])


if __name__ == "__main__":
    kind, folder, name = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    if kind == "mirrored":
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    else:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    assert strategy.num_replicas_in_sync == 2
    with strategy.scope():
        np.save(folder / name, run(folder / f"{name}.checkpoint"))
        if kind == "workers":
            with pytest.raises(ValueError, match="workers have different data"):
                train(dense(), *task(seed=int(name)), epochs=1)
