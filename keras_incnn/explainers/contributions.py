"""Each prediction, split exactly by term and time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from keras_incnn.data.terms import name_terms
from keras_incnn.explainers.effects.telling import stored_effects
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.models.incnn import InCNN
from keras_incnn.results.contributions import ContributionMaps

_PREDICTED = -1
_ROUNDING = 1e-5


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
        X = estimator.check_input(X)
        index = (
            np.full(len(X), _PREDICTED) if target is None else estimator.target_.index_of_each(target, len(X))
        )
        runner = estimator.runner("contributions", lambda: contribution_graph(estimator))
        parts = runner(X, index.astype("int32"))
        refuse_overflow(parts["term_map"])
        labels, probability = estimator.target_.name_outputs(parts.pop("index"), parts.pop("output"))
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
    require_additive(estimator, "Scoring by term")
    model, stored = estimator.model_, estimator.explanations_
    terms = model.design.purified(stored)

    def scores(x: Any) -> Any:
        parts = terms.scores(x, explained_kernel(estimator))
        total = ops.sum(parts, axis=2) + estimator.target_.contrasted(model.last_layer().bias[None])
        return (parts - stored["mean_maps"].sum(axis=1)) * model.trust(total, x)[:, :, None]

    runner = estimator.runner("term scores", lambda: model.reading_once(scores))
    return runner(estimator.check_input(X))


def contribution_graph(estimator: Estimator) -> Callable[..., dict[str, Any]]:
    """A function of raw samples, and optionally of the output to explain for each, in `keras.ops`.

    It returns the arrays of `ContributionMaps`, and the `index` and the value of the explained `output`.
    """
    require_additive(estimator, "Contributions")
    model, target, mean_maps = estimator.model_, estimator.target_, estimator.explanations_["mean_maps"]
    terms, last = model.design.purified(estimator.explanations_), model.last_layer()
    mean_scores = mean_maps.sum(axis=(1, 2), dtype=float).astype("float32")

    def explain(x: Any, index: Any = _PREDICTED) -> dict[str, Any]:
        scores = last(model.design.features(x))
        # Doubt shrinks the baseline and every part alike, so they still sum to the logit.
        scores = scores * (trust := model.trust(scores, x))
        index = ops.where(index == _PREDICTED, ops.argmax(scores, axis=1), index)
        chosen = ops.one_hot(index, target.outputs)
        logit = ops.sum(chosen * target.contrasted(scores), axis=1)
        baseline = ops.sum(chosen * trust * (target.contrasted(last.bias[None]) + mean_scores), axis=1)
        cells = terms.cells(x, explained_kernel(estimator), index) - ops.take(mean_maps, index, axis=0)
        return {
            "term_map": _rounded_to(logit - baseline, cells * trust[:, :, None]),
            "index": index,
            "output": ops.sum(chosen * model.link(scores), axis=1),
            "logit": logit + target.origin,
            "baseline": baseline + target.origin,
        }

    return model.reading_once(explain)


def explained_kernel(estimator: Estimator) -> Any:
    """The last layer's weights in the units of explanations: class-centred logits, or the target's own."""
    return estimator.target_.contrasted(ops.convert_to_tensor(estimator.model_.last_layer().kernel))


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


def _rounded_to(total: Any, cells: Any) -> Any:
    """`cells`, each changed by a share `_ROUNDING` at most, so that they sum to `total`.

    The logit and its cells are float32 sums in different orders: near a logit of 100 they differ by 1e-4.
    """
    missing = ops.divide_no_nan(total - ops.sum(cells, axis=(1, 2)), ops.sum(ops.abs(cells), axis=(1, 2)))
    return cells + ops.abs(cells) * ops.clip(missing, -_ROUNDING, _ROUNDING)[:, None, None]
