"""Small fitted classifiers that many tests share."""

from functools import cache

import keras
import numpy as np

import keras_incnn as ki
from keras_incnn.estimators.classifier import SeriesClassifier
from keras_incnn.estimators.heads import fit_last_layer
from keras_incnn.models.network import Network, doubted
from keras_incnn.training.fit import Fit

KINDS = ("incnn", "mtex")
CASES = [("incnn", "network"), ("incnn", "logistic"), ("incnn", "forest"), ("mtex", "network")]
NAMES = ("Drück", "$x_1$", "=flow")
LABELS = np.array(["01A", "Walking ", "walking"])


def unfitted(kind, **arguments):
    arguments = {"random_state": 0} | arguments
    if kind == "mtex":
        return ki.MTEXClassifier(**{"max_epochs": 30} | arguments)
    return (Linear if kind == "linear" else ki.InCNNClassifier)(**arguments)


def levels(samples=60, steps=8, seed=0):
    """Noise in which the first variable's level is the class, 0, 1 or 2."""
    codes = np.arange(samples) % 3
    X = np.random.default_rng(seed).standard_normal((samples, steps, 3), dtype=np.float32)
    X[:, :, 0] += 3 * codes[:, None]
    return X, codes


def windows(samples=60, seed=0):
    """`levels` in large units as named and labelled `Windows`, a recording each."""
    X, codes = levels(samples, seed=seed)
    return ki.data.sliding_windows(list(100 + 20 * X), LABELS[codes], window=8, step=3, variable_names=NAMES)


def fitted(kind, head="network"):
    """Fitted to `windows()`, once. Tests must not change it."""
    return _fitted(kind, head)


@cache
def _fitted(kind, head):
    return unfitted(kind, head=head).fit(windows())


@keras.saving.register_keras_serializable("keras_incnn")
class LinearNetwork(Network):
    def __init__(self, input_shape, num_classes, doubts=True):
        series = keras.Input(input_shape)
        features = keras.layers.Flatten(name="features")(ki.layers.Scaling(name="scaling")(series))
        logits = keras.layers.Dense(num_classes, kernel_initializer="zeros", name="logits")(features)
        super().__init__(series, keras.layers.Softmax(name="probabilities")(doubted(logits, series, doubts)))

    def get_config(self):
        return {"input_shape": self.input_shape[1:], "num_classes": self.output_shape[1], "doubts": True}


class Linear(SeriesClassifier):
    """The cheapest subclass, for testing what the base alone decides: its features are the input."""

    _kind = "linear"

    def __init__(self, head="network", random_state=0, n_jobs=None, verbose=0, class_weight=None):
        self.head, self.random_state, self.n_jobs, self.verbose = head, random_state, n_jobs, verbose
        self.class_weight = class_weight

    def _fit_network(self, data):
        self.data_ = data
        model = LinearNetwork(self.input_shape_, data.target.num_classes).adapt(data.X)
        fit_last_layer(model, data)
        return Fit(model)
