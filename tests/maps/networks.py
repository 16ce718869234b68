"""Small networks whose right maps are known."""

import keras
import numpy as np
from keras import layers

SHAPE = (24, 3)
X = np.random.default_rng(0).normal(size=(6, *SHAPE)).astype("float32")


def body():
    """Two stages that users might write, with the same weights at each call."""

    def seeded(seed):
        return {"kernel_initializer": keras.initializers.HeNormal(seed)}

    return [
        layers.Reshape((*SHAPE, 1)),
        layers.Conv2D(4, (5, 1), (2, 1), activation="relu", name="apart", **seeded(0)),
        layers.Reshape((10, 12)),
        layers.Dropout(0.5),
        layers.Conv1D(5, 3, activation="relu", name="joint", **seeded(1)),
        layers.Flatten(),
    ]


def output(units=3, activation=None):
    return layers.Dense(units, activation, kernel_initializer=keras.initializers.HeNormal(2))


def functional(*chain, shape=SHAPE):
    x = inputs = keras.Input(shape)
    for layer in chain:
        x = layer(x)
    return keras.Model(inputs, x)


def summing(weights):
    """A model whose logit for class 1 is `(weights * x).sum()`, and 0 for class 0."""
    model = functional(layers.Flatten(), layers.Dense(2, use_bias=False), shape=weights.shape)
    model.set_weights([np.column_stack([np.zeros(weights.size), weights.ravel()])])
    return model
