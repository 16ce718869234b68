"""Each prediction's logit, split exactly by term and time."""

from collections.abc import Callable
from typing import Any

import numpy as np
from keras import ops

from keras_incnn.data.terms import name_terms
from keras_incnn.explainers.columns import reading_once
from keras_incnn.explainers.protocol import Classifier
from keras_incnn.explainers.purification import PurifiedTerms
from keras_incnn.models.incnn import InCNN
from keras_incnn.results.contributions import ContributionMaps

_PREDICTED = -1
_ROUNDING = 1e-5


class Contributions:
    """Explain predictions of an `InCNNClassifier` whose head is `"network"` or `"logistic"`.

    The logit of a class is its mean over the training samples, plus one part for each term and step.
    A part is measured from the training samples' mean at that step, so what all samples have in
    common gets no credit. The terms are the purified ones that `importances()` ranks.

    >>> from keras_incnn import InCNNClassifier
    >>> X = np.random.default_rng(0).normal(size=(80, 6, 3))
    >>> clf = InCNNClassifier(pairs=(), random_state=0).fit(X, X[:, :, 1].mean(axis=1) > 0)
    >>> parts = Contributions(clf).explain(X[:5])
    >>> parts.term_map.shape, np.allclose(parts.baseline + parts.by_term.sum(axis=1), parts.logit, atol=1e-4)
    ((5, 6, 3), True)
    """

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        require_additive(classifier, "Contributions")

    def explain(self, X: Any, target: Any = None) -> ContributionMaps:
        """Explain each sample for its predicted class, or for `target`: one label, or one a sample."""
        clf = self.classifier
        X = clf.check_input(X)
        codes = np.asarray(_PREDICTED) if target is None else clf.class_index(target)
        if codes.shape not in ((), (len(X),)):
            raise ValueError(
                f"`target` must be one label, or one for each of the {len(X)} samples. "
                f"Received shape {codes.shape}."
            )
        runner = clf.runner("contributions", lambda: contribution_graph(clf))
        parts = runner(X, np.broadcast_to(codes, len(X)).astype("int32"))
        if not (finite := np.isfinite(parts["term_map"]).all(axis=(1, 2))).all():
            raise ValueError(
                f"Sample {finite.argmin()} lies so far from the training data that the network overflows. "
                "Check its units, and look for a placeholder such as 1e38."
            )
        parts["target"] = clf.classes_[parts["target"]]
        terms = tuple(name_terms(clf.model_.terms, clf.variable_names_))
        return ContributionMaps(terms=terms, series=np.array(X[:]), **parts)


def contribution_graph(clf: Classifier) -> Callable[..., dict[str, Any]]:
    """A function of raw samples, and optionally of class positions, written in `keras.ops`.

    It returns the arrays of `ContributionMaps`, with `target` as positions in `classes_`.
    """
    require_additive(clf, "Contributions")
    terms, mean_maps = PurifiedTerms(clf.model_, clf.explanations_), clf.explanations_["mean_maps"]
    mean_scores = mean_maps.sum(axis=(1, 2), dtype=float).astype("float32")
    model = terms.model
    head = model.get_layer("logits")

    def explain(x: Any, target: Any = _PREDICTED) -> dict[str, Any]:
        maps = model.column_maps(x)
        logits = head(model.get_layer("features")(maps))
        target = ops.where(target == _PREDICTED, ops.argmax(logits, axis=1), target)
        chosen = ops.one_hot(target, logits.shape[1])
        centred = chosen - 1 / logits.shape[1]
        logit = ops.sum(centred * logits, axis=1)
        baseline = ops.sum(centred * head.bias + chosen * mean_scores, axis=1)
        cells = terms.cells(x, target, maps) - ops.take(mean_maps, target, axis=0)
        return {
            "term_map": _rounded_to(logit - baseline, cells),
            "target": target,
            "probability": ops.sum(chosen * ops.softmax(logits), axis=1),
            "logit": logit,
            "baseline": baseline,
        }

    return reading_once(model, explain)


def is_additive(clf: Classifier) -> bool:
    """Whether the classifier's own logits are a sum over terms."""
    return clf.network_predicts_ and isinstance(clf.model_, InCNN)


def require_additive(clf: Classifier, feature: str) -> None:
    """Raise an error that says which classifiers `feature` serves, unless `clf` is one of them."""
    if not isinstance(clf, Classifier):
        raise TypeError(f"{feature} needs a fitted InCNNClassifier. Received: {clf!r}")
    if not is_additive(clf):
        raise ValueError(
            f'{feature} needs a score that is a sum over terms: InCNNClassifier with head="network" or '
            f'head="logistic". Received {describe(clf)}, which importances() and LASTS can explain.'
        )


def describe(clf: Classifier) -> str:
    """The classifier and its head, so that a result says whose it is."""
    return f"{type(clf).__name__} ({clf.head_name_} head)"


def _rounded_to(total: Any, cells: Any) -> Any:
    """`cells`, each changed by a share `_ROUNDING` at most, so that they sum to `total`.

    The logit and its cells are float32 sums in different orders: near a logit of 100 they differ by 1e-4.
    """
    missing = ops.divide_no_nan(total - ops.sum(cells, axis=(1, 2)), ops.sum(ops.abs(cells), axis=(1, 2)))
    return cells + ops.abs(cells) * ops.clip(missing, -_ROUNDING, _ROUNDING)[:, None, None]
