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


def fit_tree(
    candidates: Candidates, kinds: np.ndarray, weights: np.ndarray, labels: tuple[Any, ...], seed: int
) -> Branch | None:
    """A tree that predicts `labels[kinds]`, and is right about the first two series without fail.

    Those are the explained series and its counterfactual. The counterfactual lies on the boundary, so
    they weigh more and more until the tree gets both. `None` if no candidate tells them apart.
    """
    if not candidates.misfits.size:
        return None
    # scikit-learn works in float32 and takes values within 1e-7 as equal, whatever their units.
    unit = np.maximum(candidates.misfits.max(axis=0), 1e-300)
    features = np.asfortranarray(candidates.misfits / unit, "float32")
    weights = weights / weights.sum()
    for weight in (0.03, 0.2, 2.0, 50.0):
        weights[:2] = weight
        tree = DecisionTreeClassifier(
            max_depth=_DEPTH, min_impurity_decrease=_LEAST_GAIN / weights.sum(), random_state=seed
        ).fit(features, kinds, sample_weight=weights)
        if (tree.predict(features[:2]) == kinds[:2]).all():
            root = _named(_node(tree, 0, candidates, unit, labels), iter(ascii_uppercase))
            return root if isinstance(root, Branch) else None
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
