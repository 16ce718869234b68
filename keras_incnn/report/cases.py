"""The samples of a report: their labels, the classifier's answers, and which of them the page shows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from keras_incnn.data.sampling import sample_classes
from keras_incnn.data.validation import Series
from keras_incnn.data.windows import Windows

if TYPE_CHECKING:  # The command line imports this module before it has started TensorFlow in silence.
    from keras_incnn.explainers.protocol import Classifier

UNSCORED = -1


@dataclass(frozen=True)
class Cases:
    """Checked samples. `truth` and `predicted` are positions in the classifier's classes.

    `truth` is `UNSCORED` where the label is missing or is none of those classes.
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
        # A head such as a support vector machine may not predict its own most probable class.
        probabilities = clf.predict_proba(X) if hasattr(clf, "predict_proba") else None
        if probabilities is not None and clf.network_predicts_:
            predicted = probabilities.argmax(axis=1)
        else:
            predicted = clf.class_index(clf.predict(X))
        return cls(X, labels, class_codes(clf, labels), predicted, probabilities, groups, starts, times)

    @property
    def scored(self) -> np.ndarray:
        return self.truth != UNSCORED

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
        return {name: value for name, value in place.items() if not pd.isna(value)}

    def choose(self, count: int, seed: int) -> np.ndarray:
        """About `count` samples, those most worth a look first: mistakes, then the classes in turn.

        Each pair of a label and an answer is among them, as far as there is room, the commonest first.
        """
        cell = pd.factorize((self.truth + 1) * (self.predicted.max() + 1) + self.predicted)[0]
        drawn = sample_classes(cell, count, seed, least=max(1, count // (2 * (cell.max() + 1))))
        drawn = np.random.default_rng(seed).permutation(drawn)
        turn = pd.Series(cell[drawn]).groupby(cell[drawn]).cumcount().to_numpy()
        kept = np.lexsort((-np.bincount(cell)[cell[drawn]], self.wrong[drawn], turn))[:count]
        return drawn[kept[np.argsort(~self.wrong[drawn[kept]], kind="stable")]]


def describing(X: Series, **given: Any) -> list[np.ndarray | None]:
    """Each of `given` as an array of one value a sample. `Windows` supply those that are None."""
    arrays = []
    for name, values in given.items():
        if values is None and isinstance(X, Windows):
            values = getattr(X, name)
        if values is not None and np.shape(values) != (len(X),):
            raise ValueError(
                f"`{name}` must hold one value for each of the {len(X)} samples. "
                f"Received shape {np.shape(values)}."
            )
        arrays.append(None if values is None else pd.Series(values).to_numpy())
    return arrays


def class_codes(clf: Classifier, labels: np.ndarray) -> np.ndarray:
    """Each label's position in `classes_`. The text 1 matches the number: a file cannot tell them apart.

    Letter case counts only where it tells the classes apart.
    """
    classes = clf.classes_.tolist()
    by_value = {name: i for i, name in enumerate(classes)}
    fold = str.casefold if len({str(name).casefold() for name in classes}) == len(classes) else str
    by_text = {fold(str(name)): i for i, name in enumerate(classes)}
    codes, names = pd.factorize(labels)
    found = [by_value.get(name, by_text.get(fold(str(name)), UNSCORED)) for name in names]
    return np.array([*found, UNSCORED])[codes]
