"""Classifiers whose weights are set by hand, so that the right explanation is known."""

import numpy as np

import keras_incnn as ki
from keras_incnn.estimators.classifier import SeriesClassifier
from keras_incnn.training.fit import Fit


class HandSet(SeriesClassifier):
    """Fits only the explanations, and any head, to the network that it is given."""

    def __init__(self, network=None, head="network", random_state=0):
        self.network, self.head, self.random_state = network, head, random_state

    def _fit_network(self, data):
        return Fit(self.network)


def noise(samples, steps=6, variables=3, seed=0):
    return np.random.default_rng(seed).standard_normal((samples, steps, variables), dtype=np.float32)


def linear_network(slopes, steps=6):
    """A network without pairs whose logits are `sum over t and v of x[t, v] * slopes[v, class]`."""
    slopes = np.asarray(slopes, "float32")
    model = ki.InCNN((steps, len(slopes)), slopes.shape[1], (2,), (1,), pooling="mean", pairs=())
    # relu(x) - relu(-x) is x.
    model.get_layer("columns").single_kernel.assign(np.tile([1.0, -1.0], (len(slopes), 1, 1, 1)))
    model.get_layer("logits").kernel.assign(
        steps * np.stack([slopes, -slopes], 1).reshape(-1, slopes.shape[1])
    )
    return model


def head_weights(model):
    """The last layer's kernel as `(columns, features, outputs)`."""
    return np.array(model.design.by_column(model.last_layer().kernel))


def score_only(model, term, seed=0):
    """Give the column of `term` random weights in the logits, and every other column none."""
    weights = np.zeros(head_weights(model).shape, "float32")
    weights[model.terms.index(term)] = np.random.default_rng(seed).standard_normal(weights.shape[1:])
    model.get_layer("logits").kernel.assign(weights.reshape(-1, weights.shape[2]))
    return model
