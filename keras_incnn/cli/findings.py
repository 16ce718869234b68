"""Accuracy, importances and interactions, as lines for people and as values for scripts."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from keras_incnn.cli.console import Console, indented
from keras_incnn.data.readers.account import listing, quote
from keras_incnn.data.terms import Term, term_label
from keras_incnn.data.windows import Windows
from keras_incnn.report.cases import class_codes
from keras_incnn.report.reliance import shares_of
from keras_incnn.results.interactions import Interactions

_SHOWN_TERMS = 10
_BAR_WIDTH = 30


def score_labelled(
    classifier: Any, windows: Windows, predicted: np.ndarray, console: Console
) -> float | None:
    """The accuracy on those windows that came with one of the classifier's labels."""
    if windows.y is None:
        return None
    codes = class_codes(classifier, windows.y)
    known = codes >= 0
    if unknown := [quote(name) for name in pd.unique(windows.y[~known]) if name is not None]:
        console.remark(f"Labels that the model does not know, and that are not scored: {listing(unknown)}")
    if not known.any():
        return None
    accuracy = float(np.mean(classifier.classes_[codes[known]] == predicted[known]))
    caution = "too high if the model trained on them"
    console.remark(f"Accuracy on the {known.sum():,} labelled windows: {accuracy:.3f} ({caution})")
    return accuracy


def show_accuracy(
    classifier: Any, train: Windows, test: Windows, units: tuple[np.ndarray, np.ndarray], console: Console
) -> dict[str, Any]:
    """Accuracy on `test`, beside that of always naming the commonest class of `train`.

    `units` are the independent recordings of each window of the two.
    """
    truth, trained = (class_codes(classifier, np.asarray(part.y)) for part in (test, train))
    right = classifier.class_index(classifier.predict(test)) == truth
    commonest = np.bincount(trained).argmax()
    baseline = float(np.mean(truth == commonest))
    names = [str(name) for name in classifier.classes_]
    cut = np.unique(truth[np.isin(units[1], units[0])])
    recordings = len(np.unique(units[1]))
    if len(cut) == len(np.unique(truth)):
        where = "held-out blocks of time"
    else:
        where = f"{recordings:,} unseen recording{'s' * (recordings > 1)}"
        where = "unseen recordings and blocks of time" if len(cut) else where
    by_class = {name: float(right[truth == i].mean()) for i, name in enumerate(names) if i in truth}
    lines = [
        f"Accuracy on {where} ({len(test):,} windows): {right.mean():.3f}",
        f"Baseline, always {quote(names[commonest])}: {baseline:.3f}",
        "By class: " + listing([f"{name} {share:.2f}" for name, share in by_class.items()], 30),
    ]
    if len(cut):
        lines.append(
            f"Too few recordings to hold one out of {listing([names[i] for i in cut])}. "
            "The blocks share no row with training, but a new recording may score lower."
        )
    if untested := [name for name in names if name not in by_class]:
        lines.append(f"Too little data to test: {listing(untested)}")
    if right.mean() <= baseline:
        lines.append("The model is no better than the baseline, so what it relies on may mean nothing.")
    console.say("", *indented(lines))
    return {
        "accuracy": float(right.mean()),
        "baseline": baseline,
        "accuracy_by_class": by_class,
        "held_out_by": "time" if len(cut) else "recording",
        "test_windows": len(test),
        "test_recordings": pd.unique(test.groups),
    }


def show_importances(classifier: Any, console: Console) -> dict[str, Any]:
    """The variables, then the pairs, on one scale. A model that relies on nothing gets no ranking."""
    importances = shares_of(classifier)
    scores, longest = importances.scores, max(importances.scores.values()) or 1
    variables, pairs = ([term for term in scores if len(term) == size] for size in (1, 2))
    width = max(len(term_label(term)) for term in variables[:_SHOWN_TERMS] + pairs[:_SHOWN_TERMS])

    def table(title: str, terms: list[Term]) -> list[str]:
        lines = [
            f"{term_label(term):{width}}  {scores[term]:.3f}  "
            + "#" * round(_BAR_WIDTH * scores[term] / longest)
            for term in terms[:_SHOWN_TERMS]
        ]
        if rest := terms[_SHOWN_TERMS:]:
            lines.append(f"and {len(rest):,} more, with {sum(scores[term] for term in rest):.3f} in all")
        return indented([title, *map(str.rstrip, lines)])

    console.say("", replace(importances, pairs=None).title())
    for title, ranked in (("Variables", variables), ("Pairs", pairs)):
        if ranked and importances.total:
            console.say(*table(title, ranked))
    if left_out := importances.left_out:
        lines = [
            f"Pairs left out of the model ({len(left_out):,}): {listing([*map(term_label, left_out)], 15)}",
            "Screening and training drop the pairs that seem to add nothing. They may still interact.",
        ]
        console.say(*indented(lines))
    terms = [
        {"term": term, "share": share, "interval": importances.intervals[term]}
        for term, share in scores.items()
    ]
    return {"importance_method": importances.method, "importances": terms, "pairs_left_out": left_out}


def show_interactions(found: Interactions, console: Console) -> dict[str, Any]:
    """The pairs that the data shows to interact, whichever model was trained."""
    lines = [f"{term_label(term)}  p = {found.p_values[term]:.1g}" for term in found.significant]
    console.say("", *indented([found.title(), *lines]))
    terms = [
        {"term": term, "effect": found.effects[term], "p_value": found.p_values[term]}
        for term in found.significant
    ]
    return {"significant_interactions": terms}
