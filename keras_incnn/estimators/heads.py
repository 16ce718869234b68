"""The heads that turn a network's features into a prediction."""

import warnings
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from keras_incnn.data.sampling import sample_classes
from keras_incnn.layers.forest import Forest
from keras_incnn.models.headed import HeadedNetwork
from keras_incnn.models.network import Network
from keras_incnn.training.inference import feature_runner
from keras_incnn.training.task import TrainingData

STORABLE = ("network", "logistic", "forest")
"""The names of the heads that have a Keras form."""

# Exact types: a subclass may predict in a way of its own.
_FORESTS = (RandomForestClassifier, ExtraTreesClassifier, DecisionTreeClassifier, ExtraTreeClassifier)
_LOGISTIC = (LogisticRegression, LogisticRegressionCV)

# scikit-learn holds a head's features in memory: this many values are 512 MB.
_MAX_FEATURE_VALUES = 1 << 27


def make_head(head: Any, data: TrainingData, n_jobs: int | None = None, scaled: bool = False) -> Any:
    """An unfitted, seeded scikit-learn classifier for the argument `head`; None for "network".

    `scaled` features have a length of about 1 together, and sizes that say how likely each is to matter.
    """
    if head == "network":
        return None
    if head == "forest":
        return RandomForestClassifier(random_state=data.seed, n_jobs=n_jobs)
    if head == "logistic" and scaled:
        # A penalty of 1/30, said in a way that scikit-learn 1.9 knows and 1.10 does not deprecate.
        return LogisticRegression(class_weight=dict.fromkeys(range(data.target.outputs), 30), max_iter=1000)
    if head == "logistic":
        return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    if isinstance(head, type) or not (hasattr(head, "__sklearn_tags__") and is_classifier(head)):
        raise ValueError(
            f'`head` must be "network", "forest", "logistic" or a scikit-learn classifier. Received: {head!r}'
        )
    if data.sample_weight is not None and not has_fit_parameter(_steps(head)[-1], "sample_weight"):
        raise ValueError(f"The head {head_name(head)} takes no `sample_weight`. Choose another head.")
    head = clone(head)
    last = _steps(head)[-1]
    # A logistic regression has no use for its `n_jobs`, and warns if it is set.
    if last.get_params().get("n_jobs", 1) is None and type(last) is not LogisticRegression:
        last.set_params(n_jobs=n_jobs)
    unseeded = [k for k, v in head.get_params().items() if k.endswith("random_state") and v is None]
    return head.set_params(**dict.fromkeys(unseeded, data.seed))


def head_name(head: Any) -> str:
    """One of `STORABLE`, or else the name of the head's class."""
    if head is None:
        return "network"
    if type(head) in _FORESTS:
        return "forest"
    *scalers, last = _steps(head)
    if type(last) in _LOGISTIC and all(type(scaler) is StandardScaler for scaler in scalers):
        return "logistic"
    return type(head).__name__


def attach(head: Any, network: Network, data: TrainingData) -> keras.Model:
    """Fit `head` to the network's features. Return the Keras model of both, or else the network."""
    if head is not None:
        _fit(head, network, data)
    if head_name(head) == "logistic":
        _write_linear(head, network.last_layer())
    if head_name(head) == "forest":
        return HeadedNetwork(network, Forest.from_sklearn(head, name="forest"))
    return network


def fit_last_layer(network: Network, data: TrainingData) -> None:
    """Fit the network's own last layer, by logistic or ridge regression."""
    head = make_head("logistic", data)
    if data.target.num_classes is None:
        head = make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 6, 13)))
        data = replace(data, y=data.target.matrix(data.y)[:, 0])
    _fit(head, network, data)
    _write_linear(head, network.last_layer())


def _fit(head: Any, network: Network, data: TrainingData) -> None:
    """Fit `head` to the features of `data`, or of as many samples as fit in memory."""
    features_of = feature_runner(network)
    limit = _MAX_FEATURE_VALUES // network.last_layer().kernel.shape[0]
    if len(data.y) > limit:
        warnings.warn(
            f"The head is fitted to a random {limit} of the {len(data.y)} samples, because scikit-learn "
            'holds their features in memory. head="network" has no such limit.',
            stacklevel=4,
        )
        data = data.take(sample_classes(data.strata, limit, data.seed))
    weights = {}
    if data.sample_weight is not None:
        step = f"{head.steps[-1][0]}__" if isinstance(head, Pipeline) else ""
        weights[f"{step}sample_weight"] = data.sample_weight
    with config_context(enable_metadata_routing=False):  # The weights are addressed by name.
        head.fit(features_of(data.X), data.y, **weights)


def _write_linear(head: Any, logits: keras.layers.Dense) -> None:
    """Make `logits` compute the fitted linear `head`, so that the network is the model that predicts."""
    *scalers, linear = _steps(head)
    kernel = np.atleast_2d(linear.coef_).T.astype(np.float64)
    bias = np.zeros(kernel.shape[1]) + linear.intercept_
    for scaler in reversed(scalers):
        kernel = kernel / scaler.scale_[:, None] if scaler.with_std else kernel
        bias = bias - scaler.mean_ @ kernel if scaler.with_mean else bias
    if kernel.shape[1] < logits.units:
        # Two classes share one score: a softmax of (-s/2, s/2) is its sigmoid.
        kernel, bias = kernel * [-0.5, 0.5], bias * [-0.5, 0.5]
    logits.set_weights([kernel, bias])


def _steps(head: Any) -> list[Any]:
    return [step for _, step in head.steps] if type(head) is Pipeline else [head]
