"""What a counterfactual must get from the black box: another class, or a number in a range."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import logit, softmax

from keras_incnn.explainers.black_box import BlackBox
from keras_incnn.explainers.contributions import is_additive
from keras_incnn.explainers.protocol import Estimator

_UNSURE = 1e-12


def goal_for(black_box: BlackBox, x: np.ndarray, target: Any, confidence: float | None) -> Goal:
    """The goal for the series `x`. It costs one query."""
    return (RangeGoal if black_box.gives_numbers else ClassGoal)(black_box, x, target, confidence)


class ClassGoal:
    """The class `target`, or any but that of `x`; with at least the probability `confidence`, if given."""

    subject = "its class"

    def __init__(self, black_box: BlackBox, x: np.ndarray, target: Any, confidence: float | None) -> None:
        self.black_box, self.target, self.confidence = black_box, target, confidence
        self.is_additive, self._outputs = (
            _is_additive(black_box),
            _at_once(black_box) or black_box.probabilities,
        )
        self.is_graded = self.is_additive or confidence is not None
        self.answer = self.label = black_box(x[None]).tolist()[0]
        classes = black_box.classes
        if target is not None and classes is not None and target not in list(classes):
            raise ValueError(f"`target` must be one of {np.asarray(classes).tolist()}. Received {target!r}.")
        if target is not None and target == self.label:
            raise ValueError(f"The series already has the class {target!r}. Name another `target`.")
        if confidence is not None and not (isinstance(confidence, Real) and 0 < confidence < 1):
            raise ValueError(f"`confidence` is a probability above 0 and below 1. Received {confidence!r}.")
        if confidence is not None and not black_box.has_probabilities:
            raise ValueError(
                "`confidence` needs a black box that gives probabilities, and this one gives labels only."
            )

    def labels(self, answers: np.ndarray) -> np.ndarray:
        """What the rules tell apart, from the black box's answers."""
        return answers

    def wanted(self, labels: np.ndarray) -> np.ndarray:
        return labels != self.label if self.target is None else labels == self.target

    def margins(self, series: np.ndarray) -> np.ndarray:
        """How far past the goal each series is. Negative where it falls short; ±1 from labels alone."""
        if not self.is_graded:
            return np.where(self.wanted(self.black_box(series)), 1.0, -1.0)
        return self.margins_of(self.scores(self._outputs(series)))

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """The model's outputs on the scale on which an additive model's terms add up."""
        return np.log(np.maximum(outputs, 1e-38))

    def margins_of(self, scores: np.ndarray) -> np.ndarray:
        """`margins`, in logits, of `(..., classes)` scores."""
        classes = self.black_box.classes
        wanted = self.wanted(np.arange(scores.shape[-1]) if classes is None else np.asarray(classes))
        margins = scores[..., wanted].max(axis=-1) - scores[..., ~wanted].max(axis=-1)
        if self.confidence is None:
            return margins
        likeliest = softmax(scores.astype(float), axis=-1)[..., wanted].max(axis=-1)
        return np.minimum(margins, logit(likeliest.clip(_UNSURE, 1 - _UNSURE)) - logit(self.confidence))


class RangeGoal:
    """A number from `low` to `high`. The search aims at the nearer end, so passing the other is no loss."""

    subject, is_graded = "the prediction", True

    def __init__(self, black_box: BlackBox, x: np.ndarray, target: Any, confidence: float | None) -> None:
        if confidence is not None:
            raise ValueError("`confidence` is a class's probability, and a regressor has none. Leave it out.")
        self.black_box, self.confidence, self.is_additive = black_box, None, _is_additive(black_box)
        self._outputs = _at_once(black_box) or (lambda series: black_box(series)[:, None])
        self.low, self.high = as_range(target, "A regressor's `target`")
        self.answer = black_box(x[None]).tolist()[0]
        self.target = range_words(self.low, self.high)
        if isinstance(black_box.model, Estimator):
            lowest, highest = black_box.model.target_.limits
            if self.high < lowest or self.low > highest:
                raise ValueError(
                    f"The prediction stops at {lowest if self.high < lowest else highest:g}, so it is never "
                    f"{self.target}. Name another `target`."
                )
        self.label = self.labels(np.array([self.answer])).tolist()[0]
        if self.label == self.target:
            raise ValueError(
                f"The prediction, {self.answer:g}, is {self.target} already. Name another `target`."
            )

    def labels(self, answers: np.ndarray) -> np.ndarray:
        sides = np.array([f"below {self.low:g}", self.target, f"above {self.high:g}"])
        return sides[(answers >= self.low).astype(int) + (answers > self.high)]

    def wanted(self, labels: np.ndarray) -> np.ndarray:
        return np.asarray(labels == self.target)

    def margins(self, series: np.ndarray) -> np.ndarray:
        return self.margins_of(self._outputs(series))

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def margins_of(self, scores: np.ndarray) -> np.ndarray:
        return scores[..., 0] - self.low if self.answer < self.low else self.high - scores[..., 0]


type Goal = ClassGoal | RangeGoal


def _is_additive(black_box: BlackBox) -> bool:
    return isinstance(black_box.model, Estimator) and is_additive(black_box.model)


def _at_once(black_box: BlackBox) -> Callable[[np.ndarray], np.ndarray] | None:
    """Our default network's outputs, with its weights read once: the search asks in many small batches."""
    model = black_box.model
    if _is_additive(black_box) and (snapshot := model.model_.snapshot()):
        return lambda series: model.target_.link(snapshot.scores(series)[0])
    return None


def as_range(given: Any, what: str) -> tuple[float, float]:
    """`(low, high)`, where None is an open end."""
    ends = list(given) if np.ndim(given) == 1 else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low, high = (
            float(side if end is None else end) for end, side in zip(ends, (-np.inf, np.inf), strict=True)
        )
        if low <= high:
            return low, high
    raise ValueError(f"{what} must be a range (low, high), with None for an open end. Received {given!r}.")


def range_words(low: float, high: float) -> str:
    if np.isinf(low) or np.isinf(high):
        return f"at most {high:g}" if np.isinf(low) else f"at least {low:g}"
    return f"between {low:g} and {high:g}"
