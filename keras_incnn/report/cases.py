"""The samples of a report: their labels, the classifier's answers, and which of them the page shows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import Windows, beside
from keras_incnn.evaluation.answers import Answers, answer, intervals_of
from keras_incnn.evaluation.figures import Scoring
from keras_incnn.evaluation.standing import describing
from keras_incnn.explainers.protocol import Estimator
from keras_incnn.report.rounding import exact, largest
from keras_incnn.results.base import printable

_MOST_CLASSES = 8


@dataclass(frozen=True)
class Cases:
    """Checked samples. `truth` is encoded as the `answers` are, and NaN for a missing or new label."""

    X: Series
    labels: np.ndarray
    truth: np.ndarray
    answers: Answers
    groups: np.ndarray | None
    starts: np.ndarray | None
    times: Any = None
    """`times[i]` holds the time of each step of sample `i`."""
    intervals: Any = None

    @classmethod
    def classify(cls, clf: Estimator, X: Any, y: Any, groups: Any, starts: Any, times: Any = None) -> Self:
        y, groups, starts = beside(X, y=y, groups=groups, starts=starts)
        X = clf.check_input(X)
        y, groups, starts = describing(X, y=y, groups=groups, starts=starts)
        if starts is not None and starts.dtype.kind in "iu" and not starts.any():
            starts = None  # Each sample is a whole recording.
        if times is not None and np.shape(times) != X.shape[:2]:
            rule = f"`times` must hold the time of each step of each sample, {X.shape[:2]}"
            raise ValueError(f"{rule}. Received shape {np.shape(times)}.")
        labels = np.full(len(X), None) if y is None else y
        answers = answer(clf, clf.target_, X)
        if np.isnan(answers.predicted).all():
            raise ValueError("No sample of X holds a value, so there is nothing to explain.")
        intervals = intervals_of(clf, X) if hasattr(clf, "predict_interval") else None
        return cls(X, labels, Scoring.of(clf.target_).read(labels), answers, groups, starts, times, intervals)

    @property
    def scored(self) -> np.ndarray:
        return ~np.isnan(self.truth - self.answers.predicted)

    @property
    def answered(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.answers.predicted))

    @property
    def wrong(self) -> np.ndarray:
        return self.scored & (self.truth != self.answers.predicted)

    def explained(self, clf: Any, index: np.ndarray) -> Any:
        """The `target` that explains the answers at `index`."""
        return clf.classes_[self.answers.predicted[index].astype(int)]

    def outcome(self, i: int) -> dict[str, Any]:
        """Sample `i`'s label and answer, as the page's script reads them."""
        truth, predicted = int(np.nan_to_num(self.truth[i], nan=-1)), int(self.answers.predicted[i])
        entry: dict[str, Any] = {"truth": truth, "predicted": predicted}
        entry |= {"scored": truth >= 0, "wrong": 0 <= truth != predicted}
        if not pd.isna(self.labels[i]):
            entry["label"] = printable(self.labels[i])
        if self.answers.outputs is not None:
            shares = self.answers.outputs[i]
            codes = [*largest(shares, _MOST_CLASSES).tolist(), predicted, truth if truth >= 0 else predicted]
            entry["probabilities"] = [[code, exact(shares[code])] for code in dict.fromkeys(codes)]
        return entry

    def facts(self, clf: Any) -> dict[str, Any]:
        """What the templates say of the answers."""
        unscored, answers = self.labels[np.isnan(self.truth)], self.answers.predicted[self.answered]
        return {
            "numbers": None,
            "has_probabilities": self.answers.outputs is not None,
            "classes": clf.classes_.tolist(),
            "answers": np.bincount(answers.astype(int), minlength=len(clf.classes_)).tolist(),
            "new_labels": pd.unique(unscored[~pd.isna(unscored)]).tolist(),
        }

    def for_script(self, clf: Any) -> dict[str, Any]:
        """What the page's script needs to name and draw them."""
        return {"classes": [printable(name) for name in clf.classes_.tolist()]}

    def has_other_answer(self, clf: Any, i: int) -> bool:
        """Whether the model could ever give `other_answer`."""
        return True

    def other_answer(self, clf: Any, i: int) -> Any:
        """The `target` of sample `i`'s counterfactual: a mistake's label, or else any other class."""
        return clf.classes_[int(self.truth[i])] if self.wrong[i] else None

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
        answered, predicted = self.answered, self.answers.predicted[self.answered]
        truth = np.nan_to_num(self.truth[answered], nan=-1)
        cell = pd.factorize(truth * (predicted.max() + 1) + predicted)[0]
        drawn = sample_classes(cell, count, seed, least=max(1, count // (2 * (cell.max() + 1))))
        drawn = np.random.default_rng(seed).permutation(drawn)
        turn = pd.Series(cell[drawn]).groupby(cell[drawn]).cumcount().to_numpy()
        common, drawn = np.bincount(cell)[cell[drawn]], answered[drawn]
        kept = np.lexsort((-common, self.wrong[drawn], turn))[:count]
        return drawn[kept[np.argsort(~self.wrong[drawn[kept]], kind="stable")]]
