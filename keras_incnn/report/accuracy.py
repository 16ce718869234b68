"""How often the classifier is right, and what that figure is worth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from keras_incnn.explainers.protocol import Classifier
from keras_incnn.report.cases import UNSCORED, Cases, class_codes
from keras_incnn.report.training_data import Training

_MOST_CLASSES = 25

Standing = Literal["unknown", "seen", "familiar recordings", "held out", "unseen recordings"]


@dataclass(frozen=True)
class Confusion:
    """Counts by label and answer, for the classes at `codes`. `totals` count every answer to a label."""

    codes: list[int]
    counts: list[list[int]]
    totals: list[int]
    hidden: int


@dataclass(frozen=True)
class Accuracy:
    """Counts among the samples whose label is one of the classifier's classes.

    Attributes:
        commonest, baseline: The class of the trivial baseline, and how many samples it gets right.
        of_training: Whether `commonest` is that of the training data, and not that of these samples.
        seen, right_unseen: How many repeat rows of training, and how many of the others are right.
        familiar: How many come from a recording that took part in training.
    """

    samples: int
    right: int
    commonest: int
    baseline: int
    of_training: bool
    standing: Standing
    recordings: int
    seen: int
    right_unseen: int
    familiar: int
    confusion: Confusion


def measure(clf: Classifier, cases: Cases, train: Training | None) -> Accuracy | None:
    """None if no sample has one of the classifier's labels."""
    scored = cases.scored
    if not scored.any():
        return None
    truth, predicted = cases.truth[scored], cases.predicted[scored]
    trained = np.array([], int) if train is None or train.y is None else class_codes(clf, train.y)
    trained = trained[trained != UNSCORED]
    commonest = int(np.bincount(trained if len(trained) else truth).argmax())

    standing: Standing = "unknown"
    seen = familiar = np.zeros(len(truth), bool)
    if train is not None:
        seen, familiar = (flags[scored] for flags in train.overlap(cases))
        standing = "held out" if train.groups is None or cases.groups is None else "unseen recordings"
        standing = "seen" if seen.any() else "familiar recordings" if familiar.any() else standing
    return Accuracy(
        samples=len(truth),
        right=int((truth == predicted).sum()),
        commonest=commonest,
        baseline=int((truth == commonest).sum()),
        of_training=len(trained) > 0,
        standing=standing,
        recordings=0 if cases.groups is None else len(pd.unique(cases.groups[scored])),
        seen=int(seen.sum()),
        right_unseen=int((truth == predicted)[~seen].sum()),
        familiar=int(familiar.sum()),
        confusion=_confusion(truth, predicted, len(clf.classes_)),
    )


def _confusion(truth: np.ndarray, predicted: np.ndarray, classes: int) -> Confusion:
    counts = np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes)
    present = np.union1d(truth, predicted)
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    codes = np.sort(present[np.argsort(-mistakes[present], kind="stable")[:_MOST_CLASSES]])
    return Confusion(
        codes.tolist(),
        counts[np.ix_(codes, codes)].tolist(),
        counts[codes].sum(axis=1).tolist(),
        len(present) - len(codes),
    )
