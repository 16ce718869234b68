"""A small task and small networks for the tests of training."""

import keras
import numpy as np

from keras_incnn import InCNN

SHAPE = (6, 3)


def task(samples=50, seed=0):
    X = np.random.default_rng(seed).normal(size=(samples, *SHAPE)).astype("float32")
    return X, np.digitize(X[:, :, 0].mean(axis=1), [-0.2, 0.2])


def incnn(sharing="pair", pooling=None):
    return InCNN(SHAPE, 3, (3, 2), (3, 2), sharing, pooling, seed=0)


def dense(*layers, activation="softmax", **options):
    initializer = keras.initializers.GlorotUniform(0)
    output = keras.layers.Dense(3, activation, kernel_initializer=initializer, **options)
    return keras.Sequential([keras.Input(SHAPE), keras.layers.Flatten(), *layers, output])


def flat(model):
    return np.concatenate([weight.ravel() for weight in model.get_weights()])
