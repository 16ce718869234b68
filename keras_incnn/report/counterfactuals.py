"""A sample's LASTS counterfactual and rules, as the page's script reads them."""

from typing import Any

import numpy as np

from keras_incnn import explainers
from keras_incnn.data.validation import Series
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.report.cases import Cases
from keras_incnn.report.reliance import as_measured, conditions_of
from keras_incnn.report.rounding import exact, largest, rounded
from keras_incnn.report.samples import MOST_VARIABLES, Entry
from keras_incnn.results.base import printable
from keras_incnn.results.lasts_rules import Condition, Rule

_SURE = 0.9


def check_lasts(clf: Estimator, lasts: Any) -> None:
    """Refuse an explainer of another model, whose counterfactuals would pass for this one's."""
    if not isinstance(lasts, explainers.LASTS):
        raise TypeError(f"`lasts` must be a fitted LASTS. Received a {type(lasts).__name__}.")
    if lasts.black_box is not clf:
        raise ValueError("`lasts` explains another model. Fit LASTS(clf), or load it with black_box=clf.")


def fit_lasts(clf: Estimator, background: Series, seed: int) -> Any:
    """A fitted `LASTS`, or None if the background is a single sample."""
    return explainers.LASTS(clf, random_state=seed).fit(background) if len(background) > 1 else None


def describe(clf: Estimator, lasts: Any, cases: Cases, i: int) -> Entry:
    """The variables that change most, and both rules with their shapes; or that the search found nothing.

    That of a mistake leads to the right answer. One that the model is sure of is sought first.
    """
    queries = 0
    for confidence in (_SURE, None) if hasattr(clf, "predict_proba") else (None,):
        why = lasts.explain(cases.X[i], cases.other_answer(clf, i), confidence=confidence)
        queries += why.queries
        if why.found:
            break
    else:
        return {"found": False, "queries": queries}
    before, after = as_measured(clf, np.stack([why.series, why.counterfactual]))
    change = why.saliency / (
        clf.model_.design.intake().spread.clip(1e-30) if conditions_of(clf) else why.spread
    )
    sizes = np.linalg.norm(change, axis=0)
    changed = int(np.count_nonzero(sizes))
    shown = largest(sizes, min(MOST_VARIABLES, changed))
    return {
        "found": True,
        "becomes": why.counterfactual_label if why.of_a_number else printable(why.counterfactual_label),
        "probability": why.probability,
        "words": why.describe(None if cases.times is None else cases.times[i]),
        "changed": changed,
        "variables": shown.tolist(),
        "before": exact(before.T[shown]),
        "after": exact(after.T[shown]),
        "change": rounded(change.T[shown]),
        "fidelity": why.fidelity,
        "rules": [_rule(why.factual_rule, why.series), _rule(why.counterfactual_rule, why.counterfactual)],
    }


def _rule(rule: Rule, x: np.ndarray) -> Entry:
    return {"text": str(rule), "conditions": [_condition(condition, x) for condition in rule.conditions]}


def _condition(condition: Condition, x: np.ndarray) -> Entry:
    shape = condition.shape
    start, values = shape.overlay(x)
    low, high = (exact(np.repeat(end, shape.width)) for end in shape.band)
    return {
        "name": condition.name,
        "present": bool(condition.present),
        "variable": int(shape.variable),
        "series": exact(x[:, shape.variable]),
        "start": start,
        "shape": exact(values.astype(x.dtype)),
        "low": low,
        "high": high,
        "word": shape.word,
        "misfit": float(shape.misfit(x[None])[0]),
        "tolerance": float(shape.tolerance),
    }
