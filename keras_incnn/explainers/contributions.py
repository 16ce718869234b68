"""Each prediction, split exactly by term and time."""

from functools import partial
from typing import Any

import numpy as np

from keras_incnn.data.terms import name_terms
from keras_incnn.explainers.effects.telling import stored_effects
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.explainers.reading import PREDICTED, Reading
from keras_incnn.models.incnn import InCNN
from keras_incnn.results.contributions import ContributionMaps


class Contributions:
    """Explain an `InCNNRegressor`, or an `InCNNClassifier` whose head is `"network"` or `"logistic"`.

    The number, or a class's logit, is its training mean plus one part for each term and step.
    A part is measured from the training samples' mean at that step, so what all samples have in
    common gets no credit. The terms are the purified ones that `importances()` ranks.

    >>> from keras_incnn import InCNNClassifier
    >>> X = np.random.default_rng(0).normal(size=(80, 6, 3))
    >>> clf = InCNNClassifier(pairs=(), random_state=0).fit(X, X[:, :, 1].mean(axis=1) > 0)
    >>> parts = Contributions(clf).explain(X[:5])
    >>> parts.term_map.shape, np.allclose(parts.baseline + parts.by_term.sum(axis=1), parts.logit, atol=1e-4)
    ((5, 6, 3), True)
    """

    def __init__(self, classifier: Estimator) -> None:
        self.classifier = classifier
        require_additive(classifier, "Contributions")

    def explain(self, X: Any, target: Any = None) -> ContributionMaps:
        """Explain each sample for its predicted class, or for `target`: one label, or one a sample."""
        estimator = self.classifier
        X = estimator.check_input(X, empty=False)
        index = (
            np.full(len(X), PREDICTED) if target is None else estimator.target_.index_of_each(target, len(X))
        )
        reading = reading_of(estimator)
        runner = reading.runner(reading.contributions, partial(estimator.runner, "contributions"))
        parts = runner(X, index.astype("int32"))
        refuse_overflow(parts["term_map"])
        index, outputs = parts.pop("index"), estimator.target_.link(parts.pop("scores"))
        labels, probability = estimator.target_.name_outputs(index, outputs[np.arange(len(X)), index])
        terms = tuple(name_terms(estimator.model_.terms, estimator.variable_names_))
        return ContributionMaps(
            terms=terms,
            target=labels,
            probability=probability,
            series=(series := np.array(X[:])),
            effects=stored_effects(estimator),
            readings=estimator.model_.design.readings(series),
            **parts,
        )


def term_scores(estimator: Estimator, X: Any) -> np.ndarray:
    """`(samples, outputs, terms)`: `Contributions` summed over time, for every output at once."""
    reading = reading_of(estimator)
    return reading.runner(reading.term_scores, partial(estimator.runner, "term scores"))(
        estimator.check_input(X)
    )


def reading_of(estimator: Estimator, in_graph: bool = False) -> Reading:
    """The exact scores of an additive estimator."""
    require_additive(estimator, "A split by term")
    return Reading(estimator.model_, estimator.target_, estimator.explanations_, in_graph)


def is_additive(estimator: Estimator) -> bool:
    """Whether the estimator's own scores are a sum over terms."""
    return estimator.network_predicts_ and isinstance(estimator.model_, InCNN)


def require_additive(estimator: Estimator, feature: str) -> None:
    """Raise an error that says which estimators `feature` serves, unless `estimator` is one of them."""
    if not isinstance(estimator, Estimator):
        raise TypeError(
            f"{feature} needs a fitted InCNNClassifier or InCNNRegressor. Received: {estimator!r}"
        )
    if not is_additive(estimator):
        raise ValueError(
            f'{feature} needs a score that is a sum over terms: InCNNClassifier with head="network" or '
            f'head="logistic". Received {describe(estimator)}, which importances() and LASTS can explain.'
        )


def describe(estimator: Estimator) -> str:
    """The estimator and its head, so that a result says whose it is."""
    return f"{type(estimator).__name__} ({estimator.head_name_} head)"


def refuse_overflow(values: np.ndarray) -> None:
    """Raise an error that names the first sample whose `values` are not all finite."""
    if not (finite := np.isfinite(values).reshape(len(values), -1).all(axis=1)).all():
        raise ValueError(
            f"Sample {finite.argmin()} lies so far from the training data that the network overflows. "
            "Check its units, and look for a placeholder such as 1e38."
        )
