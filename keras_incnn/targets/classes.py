"""A target of labels."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax

from keras_incnn.data.readers.account import MAX_CLASSES
from keras_incnn.targets.base import Target, one_a_sample

# Whole numbers with more values than the first are a measurement, and past the second if few repeat.
_MOST_NUMBERED_CLASSES, _MANY_CLASSES = 100, 20


class MeasurementError(ValueError):
    """What was given as class labels is a measurement."""


@dataclass(frozen=True, eq=False)
class Classes(Target):
    """Labels of any kind, under a softmax and the log loss.

    >>> Classes.of(["on", "off", "on"]).encode(["on", "off"]).tolist()
    [1, 0]
    """

    classes: np.ndarray

    continuous: ClassVar = False
    measures: ClassVar = {
        "purified": "mean absolute contribution to the logits",
        "shapley": "model-agnostic Shapley value of the predicted probability",
        "permutation": "rise in Brier score when a variable is shuffled",
        "mdi": "decrease in impurity, which cannot tell an interaction from a sum",
    }

    @classmethod
    def check(cls, y: Any) -> np.ndarray:
        labels = one_a_sample(y, "label", " For one-hot rows, pass y.argmax(axis=1).")
        if labels.dtype == object and pd.api.types.infer_dtype(labels) != "string":
            if any(isinstance(label, str) for label in labels):
                raise ValueError("y mixes text with other labels. Make them all text, or all numbers.")
            return np.array(labels.tolist())
        return labels

    @classmethod
    def of(cls, y: Any) -> Self:
        classes = np.unique(labels := cls.check(y))
        if classes.dtype.kind in "fiu":
            _refuse_a_measurement(classes, len(labels))
        if len(classes) < 2:
            raise ValueError(
                f"y holds one class only, {classes.tolist()[0]!r}. Add samples of at least one other class."
            )
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"y holds {len(classes):,} different labels, and the limit is {MAX_CLASSES:,} classes. "
                "If it is a measurement, predict it with InCNNRegressor."
            )
        return cls(classes)

    @property
    def num_classes(self) -> int:
        return len(self.classes)

    def encode(self, y: Any) -> np.ndarray:
        positions, given = {label: i for i, label in enumerate(self.classes.tolist())}, np.asarray(y)
        try:
            codes = [positions[label] for label in given.ravel().tolist()]
        except KeyError as error:
            raise ValueError(f"{error} is not one of the classes {self.classes.tolist()}.") from None
        return np.array(codes, np.int32).reshape(given.shape)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return self.classes[outputs.argmax(axis=1)]

    def matrix(self, y: np.ndarray) -> np.ndarray:
        return np.eye(self.outputs, dtype=np.float32)[y]

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def output_index(self, labels: Any) -> np.ndarray:
        return self.encode(labels)

    def name_outputs(self, index: np.ndarray, values: np.ndarray) -> tuple[Any, Any]:
        return self.classes[index], values

    def link(self, scores: np.ndarray) -> np.ndarray:
        return softmax(scores, axis=-1)

    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return -log_softmax(scores, axis=-1)[..., np.arange(len(y)), y]

    def gradient(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        slopes = self.link(scores)
        slopes[..., np.arange(len(y)), y] -= 1
        return slopes

    def hessian_times(self, scores: np.ndarray, changes: np.ndarray) -> np.ndarray:
        probabilities = self.link(scores)
        return probabilities * (changes - np.vecdot(changes, probabilities)[..., None])

    def runner_up(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return np.where(np.arange(self.outputs) == y[:, None], -np.inf, scores).argmax(axis=1)

    def baseline(self, y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        counts = np.bincount(y, weight, self.outputs)
        return self.contrasted(np.log(np.maximum(counts / counts.sum(), 1e-12)))

    def contrasted(self, scores: Any) -> Any:
        return scores - scores @ np.full((self.outputs, 1), 1 / self.outputs, np.float32)

    @property
    def origin(self) -> float:
        return 0.0

    def error(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return np.square(outputs - self.matrix(y)).sum(axis=1)

    def credit(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return outputs[np.arange(len(y)), y]


def recognise(labels: Any, classes: np.ndarray) -> np.ndarray:
    """Each label's position in `classes`, or -1.

    The text 1 matches the number, since a file cannot tell them apart. Letter case counts only where it
    tells the classes apart.
    """
    by_value = {name: i for i, name in enumerate(classes.tolist())}
    fold = str.casefold if len({str(name).casefold() for name in by_value}) == len(by_value) else str
    by_text = {fold(str(name)): i for name, i in by_value.items()}
    codes, names = pd.factorize(pd.Series(labels))
    return np.array([*(by_value.get(name, by_text.get(fold(str(name)), -1)) for name in names), -1])[codes]


def _refuse_a_measurement(values: np.ndarray, samples: int) -> None:
    if not np.isfinite(values).all():
        raise ValueError("y holds an infinity, which is no label.")
    if (values % 1).any():  # It starts in scikit-learn's words.
        raise MeasurementError("Unknown label type: continuous. Predict a measurement with InCNNRegressor.")
    if len(values) > min(_MOST_NUMBERED_CLASSES, max(_MANY_CLASSES, 0.75 * samples)):
        raise MeasurementError(
            f"y holds {len(values):,} different whole numbers, from {values[0]:.0f} to {values[-1]:.0f}, "
            "as a measurement does. Predict it with InCNNRegressor. If they are classes, pass them as text."
        )
