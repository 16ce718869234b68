"""What the classifier relies on overall, and which pairs the data shows to interact."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from keras_incnn.data.terms import Term
from keras_incnn.data.validation import as_names
from keras_incnn.report.rounding import exact
from keras_incnn.results.importances import Importances
from keras_incnn.results.interactions import Interactions

_MOST_TERMS = _MOST_VARIABLES = 12


class PairCell(NamedTuple):
    """`share` is None where the importances have no such term."""

    term: Term
    share: float | None
    significant: bool


def shares_of(clf: Any, target: Any = None) -> Importances:
    """The classifier's importances. Where it relies on nothing they are zero, so that no term leads."""
    found = clf.importances(target=target)
    if found.total:
        return found
    zeros = dict.fromkeys(found.scores, 0.0)
    return replace(found, scores=zeros, intervals=dict.fromkeys(zeros, (0, 0)))


def conditions_of(estimator: Any) -> list[str]:
    """The variables against which the others are measured."""
    return [estimator.variable_names_[i] for i in getattr(estimator.model_, "conditions", ())]


def as_measured(estimator: Any, X: np.ndarray) -> np.ndarray:
    """Samples with each sensor less what its conditions lead one to expect, since those swamp the rest."""
    return estimator.model_.design.readings(X).astype(np.float32) if conditions_of(estimator) else X


def bars(importances: Importances) -> dict[str, Any]:
    """The largest shares with their intervals, and the count and sum of the rest. Terms hold positions."""
    terms = list(importances.scores)
    shown, rest = terms[:_MOST_TERMS], terms[_MOST_TERMS:]
    supported = terms if importances.supported is None else importances.supported
    return {
        "terms": [[importances.variable_names.index(name) for name in term] for term in shown],
        "shares": exact([importances.scores[term] for term in shown]),
        "intervals": exact([importances.intervals[term] for term in shown]),
        "doubtful": [term not in supported and importances.scores[term] > 0 for term in shown],
        "others": len(rest),
        "othersShare": sum(importances.scores[term] for term in rest),
    }


def pair_matrix(importances: Importances, interactions: Interactions | None) -> list[list[PairCell]]:
    """The lower triangle and the diagonal, for the variables that matter most. Empty without pairs.

    Those of a significant pair come first in that choice, whether or not the model uses it.
    """
    names, shares = importances.variable_names, importances.matrix()
    pairs = [term for term in interactions.significant if len(term) == 2] if interactions else []
    if not pairs and not (importances.pairs and importances.method == "purified"):
        return []
    ranked = [name for pair in pairs for name in pair]
    ranked += [names[i] for i in np.argsort(-np.nansum(shares, axis=1), kind="stable")]
    shown = sorted(map(names.index, list(dict.fromkeys(ranked))[:_MOST_VARIABLES]))
    significant = set(map(frozenset, pairs))

    def cell(row: int, column: int) -> PairCell:
        term, share = tuple(dict.fromkeys((names[column], names[row]))), float(shares[row, column])
        return PairCell(term, None if np.isnan(share) else share, frozenset(term) in significant)

    return [[cell(row, column) for column in shown if column <= row] for row in shown]


def under_names(interactions: Interactions, names: tuple[str, ...]) -> Interactions:
    """`interactions` under the classifier's names. Where either has no names, variables match by position."""
    if not isinstance(interactions, Interactions):
        raise TypeError(f"`interactions` must come from `find_interactions`. Received: {type(interactions)}")
    tested = interactions.variable_names
    if set(tested) == set(names):
        return interactions
    if len(tested) != len(names) or as_names(None, len(names)) not in (tested, names):
        raise ValueError(
            f"`interactions` is about the variables {list(tested)}, but the classifier has {list(names)}."
        )
    effects, p_values = (
        {tuple(names[tested.index(name)] for name in term): value for term, value in values.items()}
        for values in (interactions.effects, interactions.p_values)
    )
    return replace(interactions, effects=effects, p_values=p_values, variable_names=names)
