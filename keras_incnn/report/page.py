"""Gathers what the report says, and writes it as one HTML file."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from keras_incnn.data.atomic import atomic_write
from keras_incnn.data.readers.recordings import Recordings
from keras_incnn.data.validation import check_count
from keras_incnn.estimators.fitted import FittedEstimator
from keras_incnn.evaluation.standing import Samples
from keras_incnn.evaluation.testing import doubts, score_answers, training_samples
from keras_incnn.explainers.contributions import is_additive
from keras_incnn.models.incnn import InCNN
from keras_incnn.report import counterfactuals as what_if
from keras_incnn.report import effects, reliance, samples
from keras_incnn.report.cases import Cases
from keras_incnn.report.numbers import NumberCases
from keras_incnn.report.rendering import render
from keras_incnn.report.timeline import Story
from keras_incnn.results.base import printable
from keras_incnn.results.evaluation import Evaluation
from keras_incnn.results.interactions import Interactions

_MOST_CLASSES = 25


def write_report(
    path: str | os.PathLike[str],
    clf: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    starts: Any = None,
    times: Any = None,
    train: Any = None,
    interactions: Interactions | None = None,
    lasts: Any = None,
    background: Any = None,
    counterfactuals: int = 10,
    title: str | None = None,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
    random_state: int = 0,
) -> Path:
    """Write one offline web page that says what `clf` relies on, and why each sample of `X` got its answer.

    The page holds the raw values of the samples that it shows. A file at `path` is replaced.

    Args:
        path: An `.html` file.
        clf: A fitted `InCNNRegressor`, or an `InCNNClassifier` or `MTEXClassifier` with any head.
        X, y, groups, starts: The samples, with their labels, recordings, and first rows or times.
            If they are `Recordings`, or `Windows` of logs, the page opens on a timeline of events.
            `Windows` bring the last three. A label that is missing, or new to `clf`, is not scored.
        times: The time of each step of each sample, `(samples, time)`, for the charts' axes.
        train: What `clf` was fitted to: `Windows`, `(X, y)` or `(X, y, groups)`. The page calls
            samples unseen only after it has compared them with these.
        interactions: What `find_interactions` found, to be marked in the pair matrix.
        lasts: A fitted `LASTS` of `clf`. By default the one that was saved with it, or else a new one.
        background: The samples to fit a new `LASTS` to. By default `train`, or else `X`.
        counterfactuals: How many samples get a counterfactual and rules, mistakes first. That of a mistake
            shows what would have made the answer right.
        title, notes: The page's heading, and lines of your own: under it if they are brief, else at the end.
        warnings: Lines that stand out above the findings.
        random_state: Fixes the choice of samples, the estimates and a new `LASTS`.

    Example:
        ki.write_report("report.html", clf, X_test, y_test, train=(X_train, y_train))
    """
    _check(Path(path), clf, counterfactuals)
    if isinstance(X, Recordings):
        windows = X.windows(clf.input_shape_[0], clf.step_, labelled=False, empty=clf.model_.takes_gaps)
        X, times = windows, X.step_times(windows)
    with atomic_write(path) as draft:
        if lasts is not None:
            what_if.check_lasts(clf, lasts)
        cases = (NumberCases if is_regressor(clf) else Cases).classify(clf, X, y, groups, starts, times)
        training = training_samples(clf, train)
        checked = score_answers(clf, Samples(cases.X, cases.labels, cases.groups), cases.answers, training)
        doubtful, note = doubts(clf, checked)
        if interactions is not None:
            interactions = reliance.under_names(interactions, clf.variable_names_)
        if counterfactuals and lasts is None and background is not None:
            lasts = what_if.fit_lasts(clf, clf.check_input(background), random_state)
        elif counterfactuals and lasts is None:
            lasts = clf.lasts_ or what_if.fit_lasts(clf, (training or cases).X, random_state)

        chosen = cases.choose(max(samples.room(clf.input_shape_), counterfactuals), random_state)
        if story := Story.of(clf, cases):
            chosen = story.with_samples(chosen)
        entries = samples.describe(clf, cases, chosen, random_state)
        hopeful = [entry for entry in entries if cases.has_other_answer(clf, entry["index"])]
        for entry in hopeful[: counterfactuals if lasts is not None else 0]:
            entry["counterfactual"] = what_if.describe(clf, lasts, cases, entry["index"])

        told = effects.groups(clf)
        drawn = {"timeline": story and story.for_script(), "effects": effects.charts(told)}
        facts = _facts(clf, cases, checked, interactions) | {
            "doubtful": doubtful,
            "title": title or "What the model relies on, and why",
            "notes": np.atleast_1d(notes).tolist(),
            "warnings": [*filter(None, [note]), *np.atleast_1d(warnings).tolist()],
            "timeline": story and story.facts(clf),
            "effects": told,
            "data": _for_script(clf, cases, entries) | drawn,
        }
        draft.write_text(render(facts), encoding="utf-8")
    return Path(path)


def _check(path: Path, clf: Any, counterfactuals: int) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page, so `path` must end in .html. Received: {str(path)!r}")
    if not isinstance(clf, FittedEstimator):
        raise TypeError(f"`clf` must be a fitted InCNNClassifier, InCNNRegressor or MTEXClassifier: {clf!r}")
    check_is_fitted(clf)
    check_count("counterfactuals", counterfactuals, 0)


def _facts(
    clf: Any, cases: Cases, checked: Evaluation | None, interactions: Interactions | None
) -> dict[str, Any]:
    """What the template puts into words and tables."""
    importances = reliance.shares_of(clf)
    return cases.facts(clf) | {
        "network": "InCNN" if isinstance(clf.model_, InCNN) else "MTEX-CNN",
        "head": clf.head_name_,
        "additive": is_additive(clf),
        "network_predicts": clf.network_predicts_,
        "steps": clf.input_shape_[0],
        "variables": clf.variable_names_,
        "conditions": reliance.conditions_of(clf),
        "samples": len(cases.X),
        "checked": checked,
        "matrix": checked and checked.confusion is not None and _most_confused(checked.confusion),
        "importances": importances,
        "pairs": reliance.pair_matrix(importances, interactions),
        "interactions": interactions,
        "most_variables": samples.MOST_VARIABLES,
        "version": version("keras-incnn"),
    }


def _most_confused(counts: np.ndarray) -> dict[str, Any]:
    """The part of the confusion matrix that there is room for. `totals` count every answer to a label."""
    involved = counts.sum(axis=0) + counts.sum(axis=1)
    present, mistakes = np.flatnonzero(involved), involved - 2 * counts.diagonal()
    codes = np.sort(present[np.argsort(-mistakes[present], kind="stable")[:_MOST_CLASSES]])
    shown = {"codes": codes, "counts": counts[np.ix_(codes, codes)], "totals": counts[codes].sum(axis=1)}
    return {name: each.tolist() for name, each in shown.items()} | {"hidden": len(present) - len(codes)}


def _for_script(clf: Any, cases: Cases, entries: list[samples.Entry]) -> dict[str, Any]:
    """What the page's script draws. It names variables and classes by position."""
    scopes = [None, *getattr(clf, "classes_", ())]
    return cases.for_script(clf) | {
        "variables": [printable(name) for name in clf.variable_names_],
        "additive": is_additive(clf),
        "conditions": [*map(clf.variable_names_.index, reliance.conditions_of(clf))],
        "importances": [reliance.bars(reliance.shares_of(clf, name)) for name in scopes],
        "first": entries[0]["index"],
        "samples": sorted(entries, key=lambda entry: entry["index"]),
    }
