"""The samples of a report: their labels, the classifier's answers, and which of them the page shows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import Windows
from keras_incnn.evaluation.answers import Answers, answer
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.evaluation.standing import describing
from keras_incnn.explainers.protocol import Classifier

UNSCORED = -1


@dataclass(frozen=True)
class Cases:
    """Checked samples. `truth` and `predicted` are positions in the classifier's classes.

    `truth` is `UNSCORED` where the label is missing or is none of those classes, and `predicted` where
    the sample holds no value.
    """

    X: Series
    labels: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    groups: np.ndarray | None
    starts: np.ndarray | None
    times: Any = None
    """`times[i]` holds the time of each step of sample `i`."""

    @classmethod
    def classify(cls, clf: Classifier, X: Any, y: Any, groups: Any, starts: Any, times: Any = None) -> Self:
        X = clf.check_input(X)
        y, groups, starts = describing(X, y=y, groups=groups, starts=starts)
        if starts is not None and starts.dtype.kind in "iu" and not starts.any():
            starts = None  # Each sample is a whole recording.
        if times is not None and np.shape(times) != X.shape[:2]:
            raise ValueError(
                f"`times` must hold the time of each step of each sample, {X.shape[:2]}. "
                f"Received shape {np.shape(times)}."
            )
        labels = np.full(len(X), None) if y is None else y
        answers = answer(clf, clf.target_, X)
        if np.isnan(answers.predicted).all():
            raise ValueError("No sample of X holds a value, so there is nothing to explain.")
        coded = Scoring.of(clf.target_).read(labels), answers.predicted
        truth, predicted = (np.nan_to_num(values, nan=UNSCORED).astype(int) for values in coded)
        return cls(X, labels, truth, predicted, answers.outputs, groups, starts, times)

    @property
    def answers(self) -> Answers:
        return Answers(np.where(self.predicted == UNSCORED, np.nan, self.predicted), self.probabilities)

    @property
    def scored(self) -> np.ndarray:
        return (self.truth != UNSCORED) & (self.predicted != UNSCORED)

    @property
    def wrong(self) -> np.ndarray:
        return self.scored & (self.truth != self.predicted)

    def place(self, i: int) -> dict[str, Any]:
        """Where sample `i` lies, under the names of the columns that `keras-incnn predict` writes."""
        place = {} if self.groups is None else {"recording": self.groups[i]}
        if self.starts is not None:
            place["start" if self.starts.dtype.kind in "iu" else "time"] = pd.Series(self.starts[[i]])[0]
        if self.times is not None:
            place["time"] = pd.Series(self.times[i]).iloc[0]
        if isinstance(self.X, Windows) and self.starts is not None:
            place["end"] = self.X.ends[i]
        if self.times is not None:
            place["end_time"] = pd.Series(self.times[i]).iloc[-1]
        return {name: value for name, value in place.items() if not pd.isna(value)}

    def choose(self, count: int, seed: int) -> np.ndarray:
        """About `count` samples, those most worth a look first: mistakes, then the classes in turn.

        Each pair of a label and an answer is among them, as far as there is room, the commonest first.
        """
        answered = np.flatnonzero(self.predicted != UNSCORED)
        cell = pd.factorize(((self.truth + 1) * (self.predicted.max() + 1) + self.predicted)[answered])[0]
        drawn = sample_classes(cell, count, seed, least=max(1, count // (2 * (cell.max() + 1))))
        drawn = np.random.default_rng(seed).permutation(drawn)
        turn = pd.Series(cell[drawn]).groupby(cell[drawn]).cumcount().to_numpy()
        common, drawn = np.bincount(cell)[cell[drawn]], answered[drawn]
        kept = np.lexsort((-common, self.wrong[drawn], turn))[:count]
        return drawn[kept[np.argsort(~self.wrong[drawn[kept]], kind="stable")]]
