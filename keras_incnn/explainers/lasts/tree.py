"""The shapelet tree: a shallow decision tree on which shapes a series contains."""

from collections.abc import Iterator
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from keras_incnn.explainers.lasts.transforms import Candidates
from keras_incnn.results.lasts_rules import Branch, Leaf

_DEPTH = 3
# A question must lower the impurity by this much, or it only lengthens the rule.
_LEAST_GAIN = 0.004
# A short shape says more than the outline of a whole series, so it may be this much less accurate.
_SHORT_BONUS = 0.01


def fit_tree(
    candidates: Candidates, kinds: np.ndarray, weights: np.ndarray, labels: tuple[Any, ...], seed: int
) -> Branch | None:
    """A tree that predicts `labels[kinds]`, and is right about the first two series without fail.

    Those are the explained series and its counterfactual. `None` if no candidate tells them apart.
    """
    if not candidates.misfits.size:
        return None
    # scikit-learn works in float32 and takes values within 1e-7 as equal, whatever their units.
    unit = np.maximum(candidates.misfits.max(axis=0), 1e-300)
    features = np.asfortranarray(candidates.misfits / unit, "float32")
    short = candidates.lengths <= 0.6 * candidates.lengths.max()
    best, best_score = None, 0.0
    for allowed, bonus in ((features * short, _SHORT_BONUS), (features, 0.0)):
        tree = _anchored(allowed, kinds, weights / weights.sum(), seed)
        if tree is not None and (score := tree.score(allowed, kinds, weights) + bonus) > best_score:
            best, best_score = tree, score
    root = best and _named(_node(best, 0, candidates, unit, labels), iter(ascii_uppercase))
    return root if isinstance(root, Branch) else None


def _anchored(
    features: np.ndarray, kinds: np.ndarray, weights: np.ndarray, seed: int
) -> DecisionTreeClassifier | None:
    """The counterfactual lies on the boundary, so it and the series weigh more until the tree gets both."""
    for weight in (0.03, 0.3, 30.0):
        weights[:2] = weight
        tree = DecisionTreeClassifier(
            max_depth=_DEPTH, min_impurity_decrease=_LEAST_GAIN / weights.sum(), random_state=seed
        ).fit(features, kinds, sample_weight=weights)
        if (tree.predict(features[:2]) == kinds[:2]).all():
            return tree
    return None


def _node(
    tree: DecisionTreeClassifier,
    index: int,
    candidates: Candidates,
    unit: np.ndarray,
    labels: tuple[Any, ...],
) -> Branch | Leaf:
    nodes = tree.tree_
    if nodes.children_left[index] < 0:
        return Leaf(labels[tree.classes_[nodes.value[index].argmax()]])
    present = _node(tree, nodes.children_left[index], candidates, unit, labels)
    absent = _node(tree, nodes.children_right[index], candidates, unit, labels)
    if present == absent:
        return present
    candidate = nodes.feature[index]
    return Branch(
        "", candidates.shape(candidate, float(nodes.threshold[index] * unit[candidate])), present, absent
    )


def _named(node: Branch | Leaf, names: Iterator[str]) -> Branch | Leaf:
    if isinstance(node, Leaf):
        return node
    return replace(
        node, name=next(names), present=_named(node.present, names), absent=_named(node.absent, names)
    )
