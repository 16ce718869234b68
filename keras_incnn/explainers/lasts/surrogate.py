"""From a counterfactual to its neighbours, the tree that imitates the black box there, and its rules."""

from typing import Any

import numpy as np

from keras_incnn.explainers.lasts.neighbourhood import draw_distant, draw_neighbours
from keras_incnn.explainers.lasts.transforms import TRANSFORMS
from keras_incnn.explainers.lasts.tree import fit_tree
from keras_incnn.explainers.lasts.vicinity import Vicinity
from keras_incnn.results.lasts_rules import Branch, Rule, bridged, paths

_VARIABLES = 4
# A larger series than this costs more to ask about, so it gets fewer neighbours, down to enough for a tree.
_PLAIN_SIZE, _ENOUGH = 256, 100
# The neighbours are held in memory, so very large series get fewer.
_QUARTER_VALUES, _SMALLEST_QUARTER = 1 << 22, 25


def fit_surrogate(
    vicinity: Vicinity,
    counterfactual: np.ndarray,
    label: Any,
    names: tuple[str, ...],
    transform: str,
    budget: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The fields of a `LASTSExplanation` that follow from the counterfactual, in `budget` queries."""
    affordable = max(budget // 4 * _PLAIN_SIZE // counterfactual.size, _ENOUGH)
    quarter = min(
        budget // 4, affordable, 1000, max(_QUARTER_VALUES // counterfactual.size, _SMALLEST_QUARTER)
    )
    goal, anchors = vicinity.goal, np.stack([vicinity.x, counterfactual])
    neighbours, fresh = np.split(draw_neighbours(vicinity, counterfactual, 3 * quarter, rng), [2 * quarter])
    distant = draw_distant(vicinity, quarter, rng)
    answers = np.split(
        vicinity.labels(np.concatenate([neighbours, distant, fresh])), [2 * quarter, 3 * quarter]
    )
    # The tree tells three kinds apart: the series' class, the counterfactual's, and any other.
    labels = (goal.label, label, None)
    near, far, unseen = (np.select([y == goal.label, y == label], [0, 1], 2) for y in answers)

    X = bridged(np.concatenate([anchors, neighbours, distant]))
    kinds = np.concatenate([[0, 1], near, far])
    weights = np.concatenate([[0, 0], _balance(near), np.full(quarter, 1 / quarter)])
    variables = {variable: names[variable] for variable in _most_changed(vicinity.move_to(counterfactual))}
    tree, transform = _grow(X, kinds, weights, labels, variables, transform, rng)
    rules = [Rule(conditions, end, vicinity.x.shape, goal.subject) for conditions, end in paths(tree)]
    predicted = sum(rule.holds(fresh) * labels.index(rule.label) for rule in rules)

    alike = np.concatenate([anchors[:1], neighbours[near == 0]])
    unlike = np.concatenate([anchors[1:], neighbours[goal.wanted(answers[0])]])
    count = max(1, min(len(alike), len(unlike)) - 1)
    exemplars, counterexemplars = alike[-count:], unlike[-count:]
    return {
        "exemplars": exemplars,
        "counterexemplars": counterexemplars,
        "tree": tree,
        "transform": transform,
        "factual_rule": next(rule for rule in rules if rule.holds(anchors)[0]),
        "counterfactual_rule": next(rule for rule in rules if rule.holds(anchors)[1]),
        "fidelity": float(np.average(predicted == unseen, weights=_balance(unseen))),
        "latent": vicinity.space.encode(np.concatenate([anchors, exemplars, counterexemplars])),
    }


def _grow(
    X: np.ndarray,
    kinds: np.ndarray,
    weights: np.ndarray,
    labels: tuple[Any, ...],
    variables: dict[int, str],
    transform: str,
    rng: np.random.Generator,
) -> tuple[Branch, str]:
    # A small change may alter no SAX word. A shapelet cut from the series itself always sees it.
    for name in (transform, "shapelets"):
        tree = fit_tree(TRANSFORMS[name](X, variables, rng), kinds, weights, labels, int(rng.integers(2**31)))
        if tree is not None:
            return tree, name
    raise ValueError(
        "The series lies so close to the black box's boundary that no shape tells the sides apart."
    )


def _balance(kinds: np.ndarray) -> np.ndarray:
    """Weights that give the series' class one half, and the other classes the other."""
    sides = (kinds > 0).astype(int)
    return 0.5 / np.bincount(sides)[sides]


def _most_changed(move: np.ndarray) -> list[int]:
    """Shapes come from variables that had to change: another might only be correlated with the class."""
    sizes = np.square(move).sum(axis=0)
    return [int(variable) for variable in np.argsort(-sizes)[:_VARIABLES] if sizes[variable] > 0]
