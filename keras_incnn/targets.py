"""What a model predicts: one of several classes, or a number.

A target passes through three forms. `y` is encoded: class positions, or numbers in the user's units.
`scores` are the network's raw `(samples, outputs)`: logits, or standardized numbers. `outputs` are the
scores after the link: probabilities, or numbers in the user's units.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.utils.validation import column_or_1d

from keras_incnn.data.readers.account import MAX_CLASSES
from keras_incnn.data.validation import rounded_away

COVERAGE = 0.9
"""That of the prediction intervals that are shown or served without being asked for."""

# Whole numbers with more values than the first are a measurement, and past the second if few repeat.
_MOST_NUMBERED_CLASSES, _MANY_CLASSES = 100, 20
_FEWEST_FLOAT32_STEPS = 100
# A number has a limit where this share of the samples lies at its end: so many times the usual count.
_PILE_SHARE, _PILE_TIMES = 0.05, 5


class MeasurementError(ValueError):
    """What was given as class labels is a measurement."""


class Target(ABC):
    """A kind of target, as learnt from `y` by `of`. Fitting and explaining are written against this."""

    measures: ClassVar[dict[str, str]]
    """What each method of `importances` measures, in words."""

    continuous: ClassVar[bool]
    """Whether the scores must follow the target closely, and not only part its values."""

    @classmethod
    @abstractmethod
    def check(cls, y: Any) -> np.ndarray:
        """The user's `y` as one checked value a sample."""

    @classmethod
    @abstractmethod
    def of(cls, y: Any) -> Self:
        """The target that the user's `y` shows."""

    @property
    @abstractmethod
    def num_classes(self) -> int | None:
        """The argument of that name for a Keras model."""

    @property
    def outputs(self) -> int:
        """How many scores a sample has."""
        return self.num_classes or 1

    @abstractmethod
    def encode(self, y: Any) -> np.ndarray:
        """The user's `y`, encoded."""

    @abstractmethod
    def decode(self, outputs: np.ndarray) -> np.ndarray:
        """The prediction for each row of `outputs`, in the form in which the user gave `y`."""

    @abstractmethod
    def matrix(self, y: np.ndarray) -> np.ndarray:
        """`(samples, outputs)` for least squares on the scale of the scores: one-hot, or standardized."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """The output that speaks for each sample. Splits and subsamples keep some samples of each."""

    @abstractmethod
    def output_index(self, labels: Any) -> np.ndarray:
        """The output that a user asks to have explained, by one label or by a label a sample."""

    def index_of_each(self, labels: Any, samples: int) -> np.ndarray:
        """`output_index` for each of `samples`."""
        if np.shape(labels) not in ((), (samples,)):
            raise ValueError(
                f"`target` must be one label, or one for each of the {samples} samples. "
                f"Received shape {np.shape(labels)}."
            )
        return np.broadcast_to(self.output_index(labels), samples)

    @abstractmethod
    def name_outputs(self, index: np.ndarray, values: np.ndarray) -> tuple[Any, Any]:
        """The classes and the probabilities of the explained outputs. A number has neither."""

    @abstractmethod
    def link(self, scores: np.ndarray) -> np.ndarray:
        """From scores to outputs."""

    @abstractmethod
    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Each sample's log loss or, within the limits, half its squared error in standard units."""

    @abstractmethod
    def gradient(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """`(samples, outputs)`: the slope of each sample's `loss` in its scores."""

    @abstractmethod
    def hessian_times(self, scores: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """How the `gradient` at `scores` moves with `changes`, which are `(..., samples, outputs)`."""

    def runner_up(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """What each sample's `y` would most likely be if it were wrong. A number has no such rival."""
        return y

    @abstractmethod
    def baseline(self, y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        """`(outputs,)`: the constant scores of least loss."""

    @abstractmethod
    def contrasted(self, scores: Any) -> Any:
        """Explanations split this plus `origin`: class-centred logits, or the user's units. Tensors too."""

    @property
    @abstractmethod
    def origin(self) -> float:
        """See `contrasted`."""

    def within_limits(self, xp: Any, values: Any) -> Any:
        """`values` in the units of explanations, as far as the target can go. Logits have no limits."""
        return values

    @abstractmethod
    def error(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each sample's Brier score, or its squared error in standard units."""

    def credit(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """How right each sample's outputs are. Shapley values divide this among the variables."""
        return -self.error(y, outputs)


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
        labels = _one_a_sample(y, "label", " For one-hot rows, pass y.argmax(axis=1).")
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


@dataclass(frozen=True)
class Numbers(Target):
    """A measurement, under the squared error. A score of 0 stands for `centre`, and 1 for a `spread` more.

    Where many samples lie at the very end, as power does at 0 or a capped life at its cap, the link stops
    there. The scores are then free to go on, and need not bend each term to follow the corner.

    >>> Numbers.of([10, 30]).link(np.array([[0.5]])).tolist()
    [[25.0]]
    >>> Numbers.of(np.arange(-50, 50).clip(0)).limits
    (0.0, inf)
    """

    centre: float
    spread: float
    limits: tuple[float, float] = (-np.inf, np.inf)

    continuous: ClassVar = True
    measures: ClassVar = {
        "purified": "mean absolute contribution to the prediction",
        "shapley": "model-agnostic Shapley value of the squared error, over the target's variance",
        "permutation": "rise in squared error, over the target's variance, when a variable is shuffled",
    }

    @classmethod
    def check(cls, y: Any) -> np.ndarray:
        values = _one_a_sample(y, "number", " Fit one regressor for each target.")
        if values.dtype.kind in "cmM" or any(isinstance(value, str | bytes) for value in values[:1]):
            raise ValueError(
                f"y must hold real numbers. Received {values[0]!r}. Labels need InCNNClassifier."
            )
        values = values.astype(np.float64)
        if (wild := np.abs(values) > np.finfo(np.float32).max).any():
            raise ValueError(
                f"y holds {values[wild][0]} at sample {wild.argmax()}. It must be a finite float32."
            )
        return values

    @classmethod
    def of(cls, y: Any) -> Self:
        values = cls.check(y)
        centre, spread = float(values.mean()), float(values.std())
        if why := rounded_away(spread, centre, _FEWEST_FLOAT32_STEPS):
            raise ValueError(f"y {why}.")
        return cls(centre, spread, _limits(values))

    @property
    def num_classes(self) -> None:
        return None

    def encode(self, y: Any) -> np.ndarray:
        return self.check(y)

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]

    def matrix(self, y: np.ndarray) -> np.ndarray:
        return ((y[:, None] - self.centre) / (self.spread or 1)).astype(np.float32)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), np.int32)

    def output_index(self, labels: Any) -> np.ndarray:
        raise ValueError("`target` names a class, and a regressor has none. Leave it out.")

    def name_outputs(self, index: np.ndarray, values: np.ndarray) -> tuple[Any, Any]:
        return None, None

    def link(self, scores: np.ndarray) -> np.ndarray:
        return self.within_limits(np, self.centre + self.spread * scores)

    def loss(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        # Beyond a limit it goes on in a straight line, so that it stays convex.
        held = self._held(scores)
        errors = held - self.matrix(y)
        return (errors * (errors / 2 + (scores - held)))[..., 0]

    def gradient(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return self._held(scores) - self.matrix(y)

    def hessian_times(self, scores: np.ndarray, changes: np.ndarray) -> np.ndarray:
        return changes * (self._held(scores) == scores)

    def _held(self, scores: np.ndarray) -> np.ndarray:
        return scores.clip(*self.matrix(np.array(self.limits))[:, 0])

    def baseline(self, y: np.ndarray, weight: np.ndarray | None = None) -> np.ndarray:
        return np.average(self.matrix(y), axis=0, weights=weight)

    def contrasted(self, scores: Any) -> Any:
        return scores * self.spread

    @property
    def origin(self) -> float:
        return self.centre

    def within_limits(self, xp: Any, values: Any) -> Any:
        return xp.clip(values, *self.limits)

    def error(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return np.square((outputs[:, 0] - y) / (self.spread or 1))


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


def _one_a_sample(y: Any, noun: str, advice: str) -> np.ndarray:
    if y is None:
        raise ValueError("The estimator requires y to be passed, but the target y is None.")
    # NumPy would turn the list [1, "a"] into text, and the label 1 would come back as "1".
    mixed = isinstance(y, list | tuple) and len({isinstance(value, str) for value in y}) > 1
    values = np.asarray(y, dtype=object if mixed else None)
    if values.dtype.kind == "T":  # NumPy stores its variable-width text only by pickling it.
        values = values.astype(object)
    if values.ndim == 2 and values.shape[1] > 1:
        raise ValueError(f"y must hold one {noun} a sample. Received shape {values.shape}.{advice}")
    values = column_or_1d(values, warn=True)
    if (missing := pd.isna(values)).any():
        raise ValueError(f"y is missing (NaN or None) at sample {missing.argmax()}. Fill it in or drop it.")
    return values


def _limits(values: np.ndarray) -> tuple[float, float]:
    distinct, counts = np.unique(values, return_counts=True)
    piled = counts[[0, -1]] >= max(_PILE_SHARE * len(values), _PILE_TIMES * np.median(counts))
    ends, none = distinct[[0, -1]], np.array([-np.inf, np.inf], np.float32)
    # The network's float32 must not round a limit inwards, or no interval would hold the samples at it.
    rounded = ends.astype(np.float32)
    rounded = np.where((rounded - ends) * [-1, 1] < 0, np.nextafter(rounded, none), rounded)
    lowest, highest = np.where(piled, rounded, none).tolist()
    return lowest, highest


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
