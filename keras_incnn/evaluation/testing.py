"""Scoring a fitted estimator on samples of the user's choice."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_incnn.data.layout import Layout
from keras_incnn.data.units import units_of
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import beside, take
from keras_incnn.evaluation.answers import Answers, answer
from keras_incnn.evaluation.artefacts import Artefacts
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.evaluation.standing import (
    Samples,
    by_fingerprints,
    compare,
    fingerprints,
    share_a_source,
)
from keras_incnn.evaluation.verdict import Trial
from keras_incnn.results.evaluation import Evaluation

NO_VALUES = "hold no value"


def score(estimator: Any, X: Any, y: Any = None, groups: Any = None, *, train: Any = None) -> Evaluation:
    """Score one of our fitted estimators on `X`, as `keras-incnn fit`, `predict` and the report do.

    `train` is what it was fitted to: `Windows`, `(X, y)` or `(X, y, groups)`. Samples are called unseen
    only after they were compared with these. A label that is missing, or new, is counted and not scored.
    """
    samples = _checked(estimator, X, y, groups)
    answers = answer(estimator, estimator.target_, samples.X)
    found = score_answers(estimator, samples, answers, training_samples(estimator, train))
    if found is None:
        raise ValueError("No sample has both a value and a label that the estimator knows.")
    return found


def training_samples(estimator: Any, train: Any) -> Samples | None:
    """The argument `train`, checked."""
    if train is None:
        return None
    parts = train if isinstance(train, tuple) else (train,)
    if not 1 <= len(parts) <= 3:
        raise ValueError("`train` must be `Windows`, X, or a tuple (X, y) or (X, y, groups).")
    try:
        return _checked(estimator, *parts)
    except ValueError as error:
        raise ValueError(f"In `train`: {error}") from error


def _checked(estimator: Any, X: Any, y: Any = None, groups: Any = None) -> Samples:
    return Samples.of(estimator.check_input(X), *beside(X, y=y, groups=groups))


def score_answers(
    estimator: Any, samples: Samples, answers: Answers, train: Samples | None
) -> Evaluation | None:
    """`score`, for a caller that has the answers already. None if no sample can be scored."""
    scoring = Scoring.of(estimator.target_)
    labels = np.full(len(samples.X), None) if samples.y is None else samples.y
    truth = scoring.read(labels)
    labelled, answered = ~np.isnan(truth), ~np.isnan(answers.predicted)
    lessons = None if train is None else _Labelled.of(scoring, train)
    # Samples that came as independent may be parts of one log, which shows best in the larger part.
    is_sequence = lessons is not None and lessons.layout.is_sequence and share_a_source(lessons.X, samples.X)
    tested = _Labelled.of(scoring, samples, answered, is_sequence)
    if tested is None:
        return None
    if train is None:
        standing = by_fingerprints(estimator.reading_.get("fingerprints"), samples)
    else:
        standing = compare(train, samples)
        standing = replace(standing, familiar=standing.familiar | is_sequence)
    scored, units = labelled & answered, np.full(len(truth), -1)
    units[scored] = units_of(tested.layout)
    trial = Trial(
        scoring, tested.y, answers.take(scored), tested.layout, units[scored], standing.take(scored)
    )
    X, y, layout = lessons or tested
    return trial.judge(
        y,
        Artefacts.find(scoring.target, X, y, layout, estimator.variable_names_),
        rivals={},
        unscored={
            "have no label": pd.isna(labels).sum(),
            "have a label that the model does not know": (~labelled & ~pd.isna(labels)).sum(),
            NO_VALUES: (labelled & ~answered).sum(),
        },
        truth=truth,
        predicted=answers.predicted,
        outputs=answers.outputs,
        units=units,
    )


def remember(estimator: Any, train: Series, checked: Evaluation) -> None:
    """Keep with the estimator how it fared when it was fitted, and what tells its training data."""
    verdict = {"better_than_chance": checked.better_than_chance, "note": checked.note}
    estimator.reading_ = estimator.reading_ | verdict | {"fingerprints": fingerprints(train)}


def doubts(estimator: Any, checked: Evaluation | None) -> tuple[bool, str]:
    """Whether the estimator's shares must not pass for findings, and what to say before them.

    Where the samples at hand cannot tell, the verdict from its fit stands.
    """
    kept = estimator.reading_
    if "note" in kept and (checked is None or checked.better_than_chance is None):
        note = kept["note"]
        if note and (checked is None or checked.note != note):
            note = f"When it was fitted: {note}"
        return not kept["better_than_chance"], note
    return (False, "") if checked is None else (not checked.better_than_chance, checked.note)


class _Labelled(NamedTuple):
    """The samples that have one of the target's labels, with that encoded."""

    X: Series
    y: np.ndarray
    layout: Layout

    @classmethod
    def of(
        cls, scoring: Scoring, samples: Samples, among: Any = True, is_sequence: bool = False
    ) -> _Labelled | None:
        X, labels, groups = samples
        if labels is None or not (chosen := among & ~np.isnan(truth := scoring.read(labels))).any():
            return None
        # The names that `Windows` bring may be those of mere samples, which `Layout` looks into by itself.
        given = None if groups is None or np.array_equal(groups, getattr(X, "groups", ())) else groups[chosen]
        X, y = X if chosen.all() else take(X, chosen), scoring.encoded(truth[chosen])
        return cls(X, y, Layout(X, y, given, is_sequence=is_sequence))
